"""The p-norm of a query less every window."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, kernel
from ...simd.lanes import (
    LANE_BYTES,
    absolute,
    every,
    fill,
    load,
    load_like,
    maximum,
    store,
    where,
    widen,
)
from ...simd.norms import Norm
from ...simd.sliding import load_statistics
from ...simd.special import EPSILON, SAFE_RANGE
from ...traverse.brackets import LOW, cutoff_distance, store_bracket

RUN = 32
"""Samples summed between two looks at the limit. Summing in runs also bounds the rounding."""
_COARSE_RUN = 4
PLAIN_ORDERS = 1, 2, math.inf


def term_cost(p: float) -> int:
    """Of one p-th power, in operations at vector speed."""
    return 1 if p in PLAIN_ORDERS else 2 if p.is_integer() else 16


def suits_single(p: float, peak: float) -> bool:
    """float32 runs twice as fast, if the powers of typical differences stay in its range."""
    power = 1.0 if p == math.inf else p
    return power.is_integer() and (abs(math.log10(peak or 1.0)) + 1) * power < 20


@functools.cache
def norm_scan(norm: Norm, precision: type, normalized: bool) -> Kernel:
    """A kernel that brackets the distance of every window, with neighbouring windows in lanes.

    The query's samples meet every `stride`-th sample of a window, and the norm is multiplied by
    `gain`. If `resume`, `bounds` holds lower bounds already. Lanes that are all past `limit` are
    dropped. Returns how many windows are left.

    Differences of plain samples do not cancel, so their norm errs by `rounding` of itself. A
    normalised sample z is off by relative·(|z| + 1), from its window's scale and mean, where
    `relative` is rounding·(1 + CONDITION). By the triangle inequality, the norm then moves by at
    most relative·(distance + size), where `size` is at least ‖query‖ + ‖1‖.
    """
    term, merge, root = norm
    width = LANE_BYTES // np.dtype(precision).itemsize
    is_single = precision is np.float32
    tiny, huge = SAFE_RANGE[precision]

    def scan(
        rows: NDArray,
        query: NDArray,
        stride: int,
        statistics: NDArray,
        scalars: tuple[float, float, float, float],
        limit: float,
        resume: bool,
        bounds: NDArray,
    ) -> int:
        p, gain, rounding, size = scalars
        zero = fill(rows, 0.0)
        nothing = widen(zero)
        relative = nothing + rounding
        cutoff = maximum(term(cutoff_distance(limit, relative, size) * (1 / gain), p), tiny)
        left, run_length = 0, RUN if stride == 1 else _COARSE_RUN
        for i in range(0, bounds.shape[1], width):
            if resume and every(load_like(bounds, (LOW, i), zero) >= limit):
                continue
            if normalized:
                relative = nothing
                for row in range(len(rows)):
                    pivots, _, _, scale, condition = load_statistics(statistics, row, i, zero)
                    relative += rounding * (1.0 + condition)
                    if is_single:
                        in_range = (scale == 0.0) | ((scale > tiny) & (scale < huge))
                        relative = where(in_range, relative, np.nan)
                    elif stride > 1:  # segment means are rounded at the level of the offset
                        relative += 32 * EPSILON * absolute(pivots) * scale
                if limit < np.inf:
                    reach = cutoff_distance(limit, relative, size) * (1 / gain)
                    cutoff = where(relative < 0.5, maximum(term(reach, p), tiny), np.inf)
            may_drop = limit < np.inf and every(cutoff < huge)
            total, dropped = nothing, False
            for row in range(len(rows)):
                if normalized:
                    window = load_statistics(statistics, row, i, zero)
                    pivot, factor = fill(zero, window.pivot), fill(zero, window.scale)
                    shift = fill(zero, window.shift * window.scale)
                for run in range(0, query.shape[1], run_length):
                    partial = zero
                    for j in range(run, min(run + run_length, query.shape[1])):
                        samples = load(rows, (row, i + j * stride))
                        if normalized:
                            samples = (samples - pivot) * factor - shift
                        partial = merge(partial, term(samples - query[row, np.uint64(j)], p))
                    total = merge(total, widen(partial))
                    dropped = may_drop and every(total > cutoff)
                    if dropped:
                        break
                if dropped:
                    break
            if dropped:
                store(bounds, (LOW, i), nothing + np.inf)
                continue
            distance = root(total, p) * gain
            trusted = (total > tiny) & (total < huge) & (relative < 0.5)
            error = where(trusted, relative * (distance + size), np.nan)
            store_bracket(bounds, i, distance, error, 0.0)
            left += width
        return left

    return kernel(scan, *norm, precision, normalized)
