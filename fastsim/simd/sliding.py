"""Sums over every window in O(n), with no subtraction, so a spike or a gap cannot leak.

The starts are cut into blocks shorter than a window. All windows of a block share a middle part,
so each sum is a suffix sum before that part, its total, and a prefix sum after it. Moments are
taken about a *pivot*, a sample in the shared part: that removes any offset, and a flat window
gives exactly 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel
from .lanes import (
    LANES,
    Value,
    absolute,
    add,
    every,
    fill,
    lane,
    load,
    load_like,
    maximum,
    prefix_sums,
    sqrt,
    store,
    suffix_sums,
    where,
)
from .special import EPSILON, HUGE, TINY

PIVOT, SHIFT, SPREAD, SCALE, CONDITION = range(5)
"""The planes of the window statistics.

A window's mean is PIVOT + SHIFT, and SPREAD is its sum of squared deviations. SCALE is one over
its deviation, or 0 if it is flat. CONDITION multiplies `rounding` to give the relative error of
SCALE, and is NaN where under- or overflow leaves that unknown.
"""
STATISTICS = 5
NO_PIVOTS = np.empty(0)


class WindowStatistics(NamedTuple):
    pivot: Value
    shift: Value
    spread: Value
    scale: Value
    condition: Value


@inline
def load_statistics(planes: NDArray, row: int, i: int, like: Value) -> WindowStatistics:
    """Of the windows from `i` on, as many as `like` has lanes. A field left unused is not read."""
    return WindowStatistics(
        load_like(planes, (PIVOT, row, i), like),
        load_like(planes, (SHIFT, row, i), like),
        load_like(planes, (SPREAD, row, i), like),
        load_like(planes, (SCALE, row, i), like),
        load_like(planes, (CONDITION, row, i), like),
    )


def rounding(width: int) -> float:
    """Twice a bound on the error of a window's sum, relative to the sum of its terms' magnitudes.

    A running total takes one addition for each set of lanes, and fewer than 64 other operations
    form a term, sum across the lanes and join the parts. Each errs by at most EPSILON / 2. (The
    shared part is a plain loop, which we count on the compiler to spread over as many lanes.)

    With Q the sum of squares about the pivot, SPREAD = Q − (Σ deviations)² / width then errs by
    1.5·rounding·Q. Its root halves that, so SCALE errs by under rounding·Q / SPREAD, relatively,
    and CONDITION is Q / SPREAD.
    """
    return (width / LANES + 64) * EPSILON


@inline
def _values(u: Value, v: Value, u_pivot: Value, v_pivot: Value) -> tuple[Value, Value]:
    return u, v


@inline
def _deviations(u: Value, v: Value, u_pivot: Value, v_pivot: Value) -> tuple[Value, Value]:
    return u - u_pivot, (u - u_pivot) * (v - v_pivot)


def _window_sums(terms: Kernel) -> Kernel:
    """A kernel that sums the two `terms` of two signals over the window at each start.

    The outputs' length is a whole number of lanes, and the signals are `width` - 1 longer.
    `pivots` gets u's pivots, unless it is empty.
    """

    def sums(
        u: NDArray, v: NDArray, width: int, first: NDArray, second: NDArray, pivots: NDArray
    ) -> None:
        zero = fill(first, 0.0)
        if width <= LANES:
            for i in range(0, len(first), LANES):
                u_lanes, v_lanes, a, b = load(u, (i,)), load(v, (i,)), zero, zero
                for j in range(i, i + width):
                    a_terms, b_terms = terms(load(u, (j,)), load(v, (j,)), u_lanes, v_lanes)
                    a, b = a + a_terms, b + b_terms
                store(first, (i,), a)
                store(second, (i,), b)
                if len(pivots):
                    store(pivots, (i,), u_lanes)
            return
        size = (width - 1) // LANES * LANES
        for block in range(0, len(first), size):
            end = min(block + size, len(first))
            u_pivot, v_pivot = u[end], v[end]
            a_total = b_total = 0.0
            for j in range(np.uint64(end), np.uint64(block + width - 1)):
                a_term, b_term = terms(u[j], v[j], u_pivot, v_pivot)
                a_total, b_total = add(a_total, a_term), add(b_total, b_term)
            for i in range(end - LANES, block - 1, -LANES):
                a, b = terms(load(u, (i,)), load(v, (i,)), u_pivot, v_pivot)
                a, b = suffix_sums(a), suffix_sums(b)
                store(first, (i,), a + a_total)
                store(second, (i,), b + b_total)
                a_total, b_total = a_total + lane(a, 0), b_total + lane(b, 0)
            a_total = b_total = 0.0
            for i in range(block, end, LANES):
                a, b = terms(load(u, (i + width - 1,)), load(v, (i + width - 1,)), u_pivot, v_pivot)
                a, b = prefix_sums(a), prefix_sums(b)
                store(first, (i,), load(first, (i,)) + (a + a_total))
                store(second, (i,), load(second, (i,)) + (b + b_total))
                a_total, b_total = a_total + lane(a, LANES - 1), b_total + lane(b, LANES - 1)
                if len(pivots):
                    store(pivots, (i,), zero + u_pivot)

    return kernel(sums, terms)


value_sums = _window_sums(_values)
"""Σ u and Σ v."""
deviation_sums = _window_sums(_deviations)
"""Σ u and Σ u·v, each signal less its pivot."""


@kernel
def sum_deviations(rows: NDArray, width: int, statistics: NDArray) -> None:
    """Fill PIVOT, and put each row's `deviation_sums` in SHIFT and SPREAD."""
    for row in range(len(rows)):
        shift, spread = statistics[SHIFT, row], statistics[SPREAD, row]
        deviation_sums(rows[row], rows[row], width, shift, spread, statistics[PIVOT, row])


@kernel
def window_covariances(
    rows: NDArray, width: int, statistics: NDArray, scaled: bool, work: NDArray, out: NDArray
) -> None:
    """Each window's covariance matrix, perhaps of its `scaled` rows. `work` has two rows."""
    for a in range(np.uint64(len(rows))):
        for b in range(a + np.uint64(1)):
            deviation_sums(rows[a], rows[b], width, work[0], work[1], work[0, :0])
            for i in range(np.uint64(len(out))):
                centred = work[1, i] - width * statistics[SHIFT, a, i] * statistics[SHIFT, b, i]
                if scaled:
                    centred = centred * statistics[SCALE, a, i] * statistics[SCALE, b, i]
                work[1, i] = centred / (width - 1)
            for i in range(np.uint64(len(out))):
                out[i, a, b] = out[i, b, a] = work[1, i]


@inline
def _has_minute_samples(rows: NDArray) -> bool:
    """Whether two samples could differ by so little that the square of it underflows."""
    found = False
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            found |= (rows[row, i] != 0.0) & (absolute(rows[row, i]) < 1e-130)
    return found


@kernel
def finish_statistics(
    rows: NDArray, width: int, parts: int, scaled: bool, statistics: NDArray
) -> bool:
    """Turn the `deviation_sums` into SHIFT and SPREAD, and if `scaled` fill the other planes.

    Each `parts` rows are one channel (two if it is complex), and share one scale. Returns whether
    every window is known to vary.
    """
    all_vary, flat_squares, inverse = True, 0.0, 1.0 / width
    for channel in range(0, len(rows), parts):
        for i in range(0, statistics.shape[2], LANES):
            squares = spread = fill(statistics, 0.0)
            for row in range(channel, channel + parts):
                total = load(statistics, (SHIFT, row, i))
                about_pivot = load(statistics, (SPREAD, row, i))
                about_mean = maximum(0.0, about_pivot - total * (total * inverse))
                store(statistics, (SHIFT, row, i), total * inverse)
                store(statistics, (SPREAD, row, i), about_mean)
                squares += about_pivot
                spread += about_mean
            if not scaled:
                continue
            known = (spread > TINY) & (squares < HUGE)
            if all_vary and not every(known):
                all_vary = False
                if _has_minute_samples(rows):  # then a sum of squares of 0 proves nothing
                    flat_squares = np.nan
            scale = where(known, sqrt(width / spread), 0.0)
            condition = squares * scale * (scale * inverse)
            condition = where(known | (squares == flat_squares), condition, np.nan)
            for row in range(channel, channel + parts):
                store(statistics, (SCALE, row, i), scale)
                store(statistics, (CONDITION, row, i), condition)
    return all_vary


@kernel
def segment_means(rows: NDArray, width: int, means: NDArray) -> None:
    """The mean of `width` samples, a power of two, from each index. Row ends hold no such mean."""
    for row in range(len(rows)):
        source, step = rows, 1
        while step < width:
            quads = 4 * step <= width  # two doublings in one pass over memory
            for i in range(0, rows.shape[1] - (3 if quads else 1) * step - LANES + 1, LANES):
                mean = 0.5 * (load(source, (row, i)) + load(source, (row, i + step)))
                if quads:
                    later = load(source, (row, i + 2 * step)) + load(source, (row, i + 3 * step))
                    mean = 0.5 * mean + 0.25 * later
                store(means, (row, i), mean)
            source, step = means, step * (4 if quads else 2)


@kernel
def differences(rows: NDArray, out: NDArray) -> None:
    """Each sample less an earlier one, as far back as `out` is shorter."""
    lag = np.uint64(rows.shape[1] - out.shape[1])
    for row in range(np.uint64(len(out))):
        for i in range(np.uint64(out.shape[1])):
            out[row, i] = rows[row, i + lag] - rows[row, i]
