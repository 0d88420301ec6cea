"""Sums over every window in O(n), with no subtraction, so a spike or a gap cannot leak.

The starts are cut into blocks of one window length. Every window of a block holds the block's
last sample, its pivot, so its sum is a suffix sum up to the pivot plus a prefix sum after it.
Moments are taken about the pivot: that removes any offset, and a flat window gives exactly 0.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from .compiler import Kernel, inline, kernel
from .lanes import LANES, absolute, every, fill, load, maximum, sqrt, store, where
from .special import EPSILON, HUGE, TINY

PIVOT, SHIFT, SPREAD, SCALE, CONDITION = range(5)
"""The planes of the window statistics.

A window's mean is PIVOT + SHIFT, and SPREAD is its sum of squared deviations. SCALE is one over
its deviation, or 0 if it is flat. CONDITION multiplies `rounding` to give the relative error of
SCALE, and is NaN where under- or overflow leaves that unknown.
"""
STATISTICS = 5

_RUN = 256  # running sums restart this often, which keeps their rounding small in long windows


def rounding(width: int) -> float:
    """A bound on the relative error of a window's sum, with room for a few more operations."""
    return (min(width, _RUN) + width / _RUN + 16) * EPSILON


@inline
def values(u: float, v: float, u_pivot: float, v_pivot: float) -> tuple[float, float]:
    return u, v


@inline
def deviations(u: float, v: float, u_pivot: float, v_pivot: float) -> tuple[float, float]:
    return u - u_pivot, (u - u_pivot) * (v - v_pivot)


@functools.cache
def window_sums(terms: Kernel) -> Kernel:
    """A kernel that sums the two `terms` of two signals over the window at each start."""

    def sums(u: NDArray, v: NDArray, width: int, first: NDArray, second: NDArray) -> None:
        count = len(first)
        for block in range(0, count, width):
            pivot = block + width - 1
            u_pivot, v_pivot = u[pivot], v[pivot]
            a_before = b_before = 0.0
            for run in range(pivot, block - 1, -_RUN):
                a = b = 0.0
                for step in range(min(_RUN, run - block + 1)):
                    i = np.uint64(run - step)
                    a_term, b_term = terms(u[i], v[i], u_pivot, v_pivot)
                    a, b = a + a_term, b + b_term
                    if run - step < count:
                        first[i], second[i] = a_before + a, b_before + b
                a_before, b_before = a_before + a, b_before + b
            stop = min(block + width, count)
            a_before = b_before = 0.0
            for run in range(block + 1, stop, _RUN):
                a = b = 0.0
                for step in range(min(_RUN, stop - run)):
                    i, last = np.uint64(run + step), np.uint64(run + step + width - 1)
                    a_term, b_term = terms(u[last], v[last], u_pivot, v_pivot)
                    a, b = a + a_term, b + b_term
                    first[i] += a_before + a
                    second[i] += b_before + b
                a_before, b_before = a_before + a, b_before + b

    return kernel(sums, terms)


@kernel
def finish_statistics(rows: NDArray, width: int, parts: int, statistics: NDArray) -> bool:
    """Fill all planes, given the sums of `deviations` in SHIFT and SPREAD.

    Each `parts` rows are one channel (two if it is complex), and share one scale. Returns whether
    every window is known to vary.
    """
    all_vary, underflows = True, False
    count = statistics.shape[2]
    for row in range(len(rows)):
        for block in range(0, count, width):
            pivots, pivot = (
                statistics[PIVOT, row, block : block + width],
                rows[row, block + width - 1],
            )
            for i in range(len(pivots)):
                pivots[i] = pivot
        for i in range(rows.shape[1]):
            underflows |= (rows[row, i] != 0.0) & (absolute(rows[row, i]) < 1e-130)
    # Among minute samples, a sum of squares of 0 does not prove that a window is flat.
    flat_squares = np.nan if underflows else 0.0
    inverse = 1.0 / width
    for channel in range(0, len(rows), parts):
        for i in range(0, count, LANES):
            squares = spread = fill(statistics, 0.0)
            for row in range(channel, channel + parts):
                total, about_pivot = (
                    load(statistics, (SHIFT, row, i)),
                    load(statistics, (SPREAD, row, i)),
                )
                about_mean = maximum(about_pivot - total * (total * inverse), 0.0)
                store(statistics, (SHIFT, row, i), total * inverse)
                store(statistics, (SPREAD, row, i), about_mean)
                squares += about_pivot
                spread += about_mean
            known = (spread > TINY) & (squares < HUGE)
            reciprocal = where(known, 1.0 / spread, 0.0)
            condition = where(known | (squares == flat_squares), squares * reciprocal, np.nan)
            all_vary &= every(known)
            for row in range(channel, channel + parts):
                store(statistics, (SCALE, row, i), sqrt(reciprocal * width))
                store(statistics, (CONDITION, row, i), condition)
    return all_vary


@kernel
def segment_means(rows: NDArray, width: int, means: NDArray) -> None:
    """The mean of `width` samples, a power of two, from each index. Row ends hold no such mean."""
    for row in range(len(rows)):
        source, step = rows, 1
        while step < width:
            for i in range(0, rows.shape[1] - step - LANES + 1, LANES):
                pair = load(source, (row, i)) + load(source, (row, i + step))
                store(means, (row, i), 0.5 * pair)
            source, step = means, 2 * step
