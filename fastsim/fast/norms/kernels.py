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
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT
from ...simd.special import EPSILON, SAFE_RANGE
from ...traverse.brackets import LOW, cutoff_distance, store_bracket

RUN = 32
"""Samples summed between two looks at the limit. Summing in runs also bounds the rounding."""
_COARSE_RUN = 4
PLAIN_ORDERS = 1, 2, math.inf


def term_cost(p: float) -> int:
    return 1 if p in PLAIN_ORDERS else 2 if p.is_integer() else 16


def suits_single(p: float, peak: float) -> bool:
    """float32 runs twice as fast, if the powers of typical differences stay in its range."""
    power = 1.0 if p == math.inf else p
    return power.is_integer() and (abs(math.log10(peak or 1.0)) + 1) * power < 20


@functools.cache
def norm_scan(norm: Norm, precision: type, normalized: bool) -> Kernel:
    """A kernel that brackets the distance of every window, with neighbouring windows in lanes.

    The query's samples meet every `stride`-th sample of a window, and the norm is multiplied by
    `gain`. The error is `rounding` relative to the distance plus `size`. If `resume`, `bounds`
    holds lower bounds already. Lanes that are all past `limit` are dropped. Returns how many
    windows are left.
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
                    relative += rounding * (1.0 + load_like(statistics, (CONDITION, row, i), zero))
                    scale = load_like(statistics, (SCALE, row, i), zero)
                    if is_single:
                        in_range = (scale == 0.0) | ((scale > tiny) & (scale < huge))
                        relative = where(in_range, relative, np.nan)
                    elif stride > 1:  # segment means are rounded at the level of the offset
                        level = load_like(statistics, (PIVOT, row, i), zero)
                        relative += 32 * EPSILON * absolute(level) * scale
                if limit < np.inf:
                    reach = cutoff_distance(limit, relative, size) * (1 / gain)
                    cutoff = where(relative < 0.5, maximum(term(reach, p), tiny), np.inf)
            may_drop = limit < np.inf and every(cutoff < huge)
            total, dropped = nothing, False
            for row in range(len(rows)):
                if normalized:
                    wide_scale = load_like(statistics, (SCALE, row, i), zero)
                    shift = fill(zero, load_like(statistics, (SHIFT, row, i), zero) * wide_scale)
                    pivot = fill(zero, load_like(statistics, (PIVOT, row, i), zero))
                    factor = fill(zero, wide_scale)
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
            store_bracket(
                bounds, i, distance, where(trusted, relative * (distance + size), np.nan), 0.0
            )
            left += width
        return left

    return kernel(scan, *norm, precision, normalized)
