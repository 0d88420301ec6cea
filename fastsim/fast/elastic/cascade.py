"""Keogh's lower bound, which spares most candidates their warping.

A path pairs each sample of one series with some sample of the other within the radius. That one
lies in the *envelope*, between the least and the greatest of them, so the squared distances from
the envelope sum to at most DTW's cost.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import (
    LANES,
    Value,
    every,
    fill,
    load,
    load_like,
    maximum,
    minimum,
    panel_zeros,
    store,
    where,
)
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT
from ...simd.special import TINY
from ...traverse.brackets import HIGH, LOW, cutoff_distance

_RUN = 8  # terms between two looks at the limit


@inline
def outside(value: Value, low: Value, high: Value) -> Value:
    """The squared distance from an envelope: one term of the bound."""
    excess = maximum(maximum(value - high, low - value), 0.0)
    return excess * excess


@inline
def squared_cutoff(limit: float, relative: Value, size: float) -> Value:
    """The square of `cutoff_distance`, with room for what underflow takes from a sum."""
    reach = cutoff_distance(limit, relative, size)
    return where(relative < 0.5, reach * reach + TINY, np.inf)


@kernel
def spread(envelope: NDArray, width: int) -> None:
    """Replace each sample by the least (plane 0) or greatest (plane 1) of the `width` from it on.

    Each pass doubles the samples covered. NaN is passed over, and the last LANES columns are spare.
    """
    for row in range(envelope.shape[1]):
        covered = 1
        while covered < width:
            step = min(covered, width - covered)
            covered += step
            for i in range(0, envelope.shape[2] - LANES - covered + 1, LANES):
                low = minimum(load(envelope, (0, row, i + step)), np.inf)
                high = maximum(load(envelope, (1, row, i + step)), -np.inf)
                store(envelope, (0, row, i), minimum(load(envelope, (0, row, i)), low))
                store(envelope, (1, row, i), maximum(load(envelope, (1, row, i)), high))


@functools.cache
def keogh_scan(normalized: bool) -> Kernel:
    """A kernel that sets LOW to inf for the windows that a lower bound puts past `limit`.

    It holds each window against the query's `envelope`, then the query against the window's, each
    in the `order` that is likeliest to end early. HIGH gets each window's relative error.
    """

    def scan(
        rows: NDArray,
        around: NDArray,
        query: tuple[NDArray, NDArray, NDArray],
        statistics: NDArray,
        scalars: tuple[float, float],
        limit: float,
        bounds: NDArray,
    ) -> None:
        (samples, envelope, order), (rounding, size) = query, scalars
        zero = fill(bounds, 0.0)
        for i in range(0, bounds.shape[1], LANES):
            relative = zero + rounding
            if normalized:
                for row in range(len(rows)):
                    relative += rounding * load(statistics, (CONDITION, row, i))
            cutoff = squared_cutoff(limit, relative, size)
            dropped = zero > 0.0
            for side in range(2 if limit < np.inf else 0):
                total = zero
                for row in range(len(rows)):
                    pivot, scale, shift = zero, zero + 1.0, zero
                    if normalized:
                        pivot = load(statistics, (PIVOT, row, i))
                        scale = load(statistics, (SCALE, row, i))
                        shift = load(statistics, (SHIFT, row, i)) * scale
                    for step in range(order.shape[1]):
                        j = np.uint64(order[row, step])
                        at = i + order[row, step]
                        if side:
                            low = (load(around, (0, row, at)) - pivot) * scale - shift
                            high = (load(around, (1, row, at)) - pivot) * scale - shift
                            total += outside(zero + samples[row, j], low, high)
                        else:
                            value = (load(rows, (row, at)) - pivot) * scale - shift
                            total += outside(value, envelope[0, row, j], envelope[1, row, j])
                        if step % _RUN == 1 and every(dropped | (total > cutoff)):
                            break
                dropped = dropped | (total > cutoff)
                if every(dropped):
                    break
            store(bounds, (LOW, i), where(dropped, np.inf, zero))
            store(bounds, (HIGH, i), relative)

    return kernel(scan, normalized)


@kernel
def keogh_block(envelopes: NDArray, panels: NDArray, out: NDArray) -> None:
    """Keogh's squared bound from each query's (side, query, row·length + time) envelope."""
    zero = panel_zeros(panels)
    for panel in range(len(panels)):
        for i in range(len(out)):
            total = zero
            for n in range(panels.shape[1]):
                total += outside(
                    load_like(panels, (panel, n, 0), zero), envelopes[0, i, n], envelopes[1, i, n]
                )
            store(out, (i, panel * panels.shape[2]), total)
