"""The elementwise family: p-norms of a difference, for one pair and for a sliding query."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import (
    LANE_BYTES,
    Value,
    absolute,
    add,
    every,
    fill,
    load,
    load_like,
    maximum,
    sqrt,
    store,
    where,
    widen,
)
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT
from ...simd.special import EPSILON, HUGE, SAFE_RANGE, TINY, power
from ...traverse.brackets import LOW, store_bracket

RUN = 32
"""Samples summed between two looks at the limit. Summing in runs also bounds the rounding."""
_COARSE_RUN = 4


class Norm(NamedTuple):
    """A distance that is `root` of the `merge` of each sample difference's `term`."""

    term: Kernel
    merge: Kernel
    root: Kernel


@inline
def _magnitude(difference: Value, p: float) -> Value:
    return absolute(difference)


@inline
def _square(difference: Value, p: float) -> Value:
    return difference * difference


@inline
def _cube(difference: Value, p: float) -> Value:
    return absolute(difference) * (difference * difference)


@inline
def _whole_power(difference: Value, p: float) -> Value:
    square = difference * difference
    result = absolute(difference) if int(p) & 1 else square
    for _ in range((int(p) - 1) >> 1):
        result = result * square
    return result


@inline
def _real_power(difference: Value, p: float) -> Value:
    size = absolute(difference)
    return where(size < np.inf, power(size, p), np.inf)


@inline
def _sum(total: Value, term: Value) -> Value:
    return add(total, term)


@inline
def _largest(total: Value, term: Value) -> Value:
    return maximum(total, term)


@inline
def _same(total: Value, p: float) -> Value:
    return total


@inline
def _square_root(total: Value, p: float) -> Value:
    return sqrt(total)


@inline
def _pth_root(total: Value, p: float) -> Value:
    return power(total, 1.0 / p)


PLAIN_SUM = Norm(_same, _sum, _same)
SUM_OF_ROOTS = Norm(_square_root, _sum, _same)


@functools.lru_cache(maxsize=32)
def norm_of_order(p: float) -> Norm:
    if p == np.inf:
        return Norm(_magnitude, _largest, _same)
    if p == 1:
        return Norm(_magnitude, _sum, _same)
    if p == 2:
        return Norm(_square, _sum, _square_root)
    term = _cube if p == 3 else _whole_power if p.is_integer() and p <= 24 else _real_power
    return Norm(term, _sum, _pth_root)


@functools.cache
def norm_pairs(norm: Norm) -> Kernel:
    """A kernel for the distance from `left[i]` to `right[j]`, for each listed i and j."""
    term, merge, root = norm

    def pairs(
        left: NDArray, i: NDArray, right: NDArray, j: NDArray, p: float, out: NDArray
    ) -> None:
        for index in range(len(out)):
            x, y = left[i[index]], right[j[index]]
            total, unit = 0.0, 1.0
            for n in range(len(x)):
                total = merge(total, term(x[n] - y[n], p))
            if not TINY < total < HUGE:
                total = unit = 0.0
                for n in range(len(x)):
                    unit = maximum(unit, absolute(x[n] - y[n]))
                if not 0.0 < unit < np.inf:
                    out[index] = unit
                    continue
                for n in range(len(x)):
                    total = merge(total, term((x[n] - y[n]) / unit, p))
            out[index] = root(total, p) * unit

    return kernel(pairs, *norm)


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
        cutoff = maximum(
            term((limit + relative * size) * (1.0 + 2.0 * relative) * (1 / gain), p), tiny
        )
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
                    reach = (limit + relative * size) * (1.0 + 2.0 * relative) * (1 / gain)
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
