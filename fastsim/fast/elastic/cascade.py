"""The cascade that spares most candidates their warping: Kim's and Keogh's lower bounds."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import LANES, every, fill, lane, load, load_like, panel_zeros, sqrt, store, where
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT
from ...simd.special import HUGE, TINY
from ...traverse.brackets import HIGH, LOW, cutoff_distance
from ...traverse.heaps import offer
from .lanes import outside, warp_lanes

_RUN = 8  # terms between two looks at the limit


@kernel
def fill_envelope(rows: NDArray, radius: int, envelope: NDArray) -> None:
    """The least and the greatest sample within `radius` of each, by doubling the reach."""
    length = rows.shape[1]
    for row in range(len(rows)):
        low, high, spare = envelope[0, row], envelope[1, row], envelope[2, row]
        for sign, target in ((-1.0, low), (1.0, high)):
            for i in range(length):
                target[i] = sign * rows[row, i]
            reach = 0
            while reach < min(radius, length - 1):
                step = min(reach + 1, radius - reach, length - 1)
                for i in range(length):
                    spare[i] = target[i]
                later, shifted = spare[step:], target[step:]
                for i in range(length - step):
                    target[i] = max(target[i], later[i])
                for i in range(length - step):
                    shifted[i] = max(shifted[i], spare[i])
                reach += step
            for i in range(length):
                target[i] *= sign


@functools.cache
def keogh_scan(normalized: bool) -> Kernel:
    """A kernel that sets LOW to inf for the windows that a lower bound puts past `limit`.

    It holds each window against the query's `envelope`, then the query against the window's, each
    in the `order` that is likeliest to end early. HIGH gets each window's relative rounding.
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
            reach = cutoff_distance(limit, relative, size)
            cutoff = where(relative < 0.5, reach * reach + TINY, np.inf)
            dropped = zero > 0.0
            for side in range(2 if limit < np.inf else 0):
                total = zero
                for row in range(len(rows)):
                    pivot, scale, shift = zero, zero + 1.0, zero
                    if normalized:
                        pivot, scale = (
                            load(statistics, (PIVOT, row, i)),
                            load(statistics, (SCALE, row, i)),
                        )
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


@inline
def _set_bracket(
    bounds: NDArray, at: int, cost: float, cutoff: float, relative: float, size: float
) -> None:
    distance, low, high = sqrt(cost), 0.0, np.inf
    if relative < 0.5 and cost > cutoff:
        low = np.inf
    elif relative < 0.5 and TINY < cost < HUGE:
        error = relative * (distance + size)
        low, high = max(distance - error, 0.0), distance + error
    bounds[LOW, at], bounds[HIGH, at] = low, high


@kernel
def warp_windows(
    rows: NDArray,
    query: tuple[NDArray, NDArray, int],
    statistics: NDArray,
    size: float,
    limit: float,
    work: tuple[NDArray, NDArray, NDArray],
    bounds: NDArray,
) -> None:
    """Bracket the windows that `keogh_scan` has left, packed into full lanes."""
    (samples, envelope, radius), (panel, costs, chosen) = query, work
    length, count, worst = samples.shape[1], 0, 0.0
    for i in range(bounds.shape[1]):
        if bounds[LOW, i] < np.inf:
            for row in range(len(rows)):
                pivot, scale, shift = 0.0, 1.0, 0.0
                if len(statistics):
                    pivot, scale = statistics[PIVOT, row, i], statistics[SCALE, row, i]
                    shift = statistics[SHIFT, row, i] * scale
                source, target = rows[row, i:], panel[row * length :]
                for j in range(length):
                    target[j, count] = (source[j] - pivot) * scale - shift
            chosen[count], count = i, count + 1
            worst = max(worst, bounds[HIGH, i]) if bounds[HIGH, i] < 0.5 else worst
        if count == len(chosen) or (count and i == bounds.shape[1] - 1):
            cutoff = cutoff_distance(limit, worst, size) ** 2 + TINY
            lanes = warp_lanes(samples, panel, radius, cutoff, envelope, costs)
            for slot in range(count):
                at = chosen[slot]
                _set_bracket(bounds, at, lane(lanes, slot), cutoff, bounds[HIGH, at], size)
            count, worst = 0, 0.0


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


@kernel
def warp_nearest(
    query: tuple[NDArray, NDArray, int],
    cases: NDArray,
    order: NDArray,
    floors: NDArray,
    heap: tuple[NDArray, NDArray],
    work: tuple[NDArray, NDArray, NDArray],
    rounding: float,
    bounds: NDArray,
) -> None:
    """Bracket the cases in `order` of their `floors`, until those pass the worst in the `heap`."""
    (samples, envelope, radius), (panel, costs, chosen), (keys, indices) = query, work, heap
    for first in range(0, len(order), len(chosen)):
        cutoff = cutoff_distance(keys[0], rounding, 0.0) ** 2 + TINY
        if floors[order[first]] > cutoff:
            return
        batch = order[first : first + len(chosen)]
        for slot in range(len(chosen)):
            source = cases[batch[min(slot, len(batch) - 1)]]
            for n in range(len(source)):
                panel[n, slot] = source[n]
        lanes = warp_lanes(samples, panel, radius, cutoff, envelope, costs)
        for slot in range(len(batch)):
            _set_bracket(bounds, batch[slot], lane(lanes, slot), cutoff, rounding, 0.0)
            offer(keys, indices, bounds[HIGH, batch[slot]], 0)
