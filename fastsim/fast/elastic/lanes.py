"""One query against many candidates of one length, each in a lane of a (row, time·lane) panel."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...measures.warping import (
    Rule,
    Series,
    Setting,
    band,
    by_rows,
    put,
    sample,
    top_border,
    unpadded_length,
)
from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import (
    PANEL_LANES,
    Value,
    every,
    fill,
    lane,
    load_like,
    panel_zeros,
    store,
    where,
)
from ...simd.scaling import is_sound
from ...simd.sliding import PIVOT, SCALE, SHIFT, load_statistics
from ...traverse.brackets import HIGH, LOW, cutoff_distance
from ...traverse.heaps import offer
from .cascade import outside, squared_cutoff


@functools.cache
def block_kernel(rule: Rule) -> Kernel:
    """A kernel for the distance from each query to each lane, or NaN if it may be out of range."""
    border, cell, finish, squares, by_channel = rule

    def warp_block(
        queries: NDArray, panels: NDArray, setting: Setting, work: NDArray, out: NDArray
    ) -> None:
        zero, m, (radius, params) = panel_zeros(work), panels.shape[2] // PANEL_LANES, setting
        costs = work, 0, PANEL_LANES, zero
        for panel in range(len(panels)):
            for i in range(len(queries)):
                n, cost = unpadded_length(queries[i]), zero
                for row in range(queries.shape[1] if by_channel else 1):
                    x = queries[i][row:], 0, 1, 0.0
                    y = panels[panel][row:], 0, PANEL_LANES, zero
                    pair = x, y, m, band(n, m, radius), params
                    cost += by_rows(border, cell, pair, 0, n, costs, None)
                if squares:
                    cost = where(is_sound(cost), cost, np.nan)
                store(out, (i, panel * PANEL_LANES), finish(cost, n, m, params))

    return kernel(warp_block, *rule)


@kernel
def _pack(cases: tuple, batch: NDArray, m: int, panel: NDArray) -> None:
    """Put the candidates of a `batch` into the panel's lanes, with the last one repeated."""
    (source, hop, row_hop, statistics), zero = cases, panel_zeros(panel)
    are_adjacent = hop == 1 and len(batch) == PANEL_LANES
    for slot in range(1, len(batch)):
        are_adjacent &= batch[slot] == batch[0] + slot
    for row in range(len(panel)):
        if are_adjacent:
            pivots, scales, shifts = zero, zero + 1.0, zero
            if len(statistics):
                known = load_statistics(statistics, row, batch[0], zero)
                pivots, scales, shifts = known.pivot, known.scale, known.shift * known.scale
            for j in range(m):
                samples = load_like(source, (batch[0] + row * row_hop + j,), zero)
                store(panel, (row, j * PANEL_LANES), (samples - pivots) * scales - shifts)
            continue
        for slot in range(PANEL_LANES):
            at, pivot, scale, shift = batch[min(slot, len(batch) - 1)], 0.0, 1.0, 0.0
            if len(statistics):
                pivot, scale = statistics[PIVOT, row, at], statistics[SCALE, row, at]
                shift = statistics[SHIFT, row, at] * scale
            values, target = source[at * hop + row * row_hop :], panel[row, slot:]
            for j in range(m):
                target[j * PANEL_LANES] = (values[j] - pivot) * scale - shift


@inline
def _allow(ceiling: Value, y: Series, m: int, envelope: NDArray, costs: Series) -> None:
    """Put beside each cost the most that it may be: less Keogh's bound on the later columns.

    An envelope with no rows gives no bound.
    """
    put(costs, 1, m, ceiling)
    for j in range(m - 1, -1, -1):
        for row in range(envelope.shape[1]):
            ceiling -= outside(sample(y, row, j), envelope[0, row, j], envelope[1, row, j])
        put(costs, 1, j, ceiling)


@inline
def _is_dead(costs: Series, at: int) -> bool:
    return every(sample(costs, 0, at) > sample(costs, 1, at))


@inline
def _by_live_cells(border: Kernel, cell: Kernel, pair: tuple, costs: Series) -> Value:
    """`by_rows`, without the cells at a row's ends that cost more than is allowed in every lane.

    No path within the ceiling crosses those, so such a path's cost is exact. Where candidates
    nearly tie, few can be abandoned, but the cells left are a narrow corridor.
    """
    x, y, m, (radius, _), params = pair
    never = fill(costs[3], np.inf)
    top_border(border, pair, costs)
    first, last = 0, min(radius, m)  # the live part of `costs`, after which all is `never`
    for i in range(m):
        first = j = max(first - 1, i - radius, 0)
        diagonal = sample(costs, 0, j)
        left = fill(never, border(diagonal, x, i, params)) if j == 0 and i < radius else never
        put(costs, 0, j, left)
        while j < min(m, i + radius + 1) and (j <= last or not _is_dead(costs, j)):
            up = sample(costs, 0, j + 1)
            left, diagonal = cell(diagonal, up, left, x, i, y, j, params), up
            j += 1
            put(costs, 0, j, left)
        last = j
        while _is_dead(costs, first):
            first += 1
            if first > last:
                return never
        while _is_dead(costs, last):
            put(costs, 0, last, never)
            last -= 1
    return sample(costs, 0, m)


@functools.cache
def pruning_kernel(rule: Rule) -> Kernel:
    """A kernel that brackets the candidates in `order`, which are as long as the query.

    Candidate c starts at `c·hop` in `source`. If there are `statistics` it is normalised by them,
    and its error is `relative[c]·(distance + size)`. The limit is the top of the `heap`, which the
    results enter if it has indices. The kernel stops at the first of the lower bounds on the cost,
    in `floors`, that passes the limit.
    """
    border, cell, finish, squares, by_channel = rule

    def warp_candidates(
        query: tuple, candidates: tuple, errors: tuple, heap: tuple, work: tuple, bounds: NDArray
    ) -> None:
        (samples, envelope, radius, params), (relative, size), (keys, indices) = query, errors, heap
        (cases, order, floors), (panel, table) = candidates, work
        zero, m = panel_zeros(panel), samples.shape[1]
        costs = table, 0, PANEL_LANES, zero
        for start in range(0, len(order), PANEL_LANES):
            batch, worst = order[start : start + PANEL_LANES], 0.0
            for at in batch:
                worst = max(worst, relative[at]) if relative[at] < 0.5 else worst
            if squares:
                ceiling = squared_cutoff(keys[0], worst, size)
            else:
                ceiling = cutoff_distance(keys[0], worst, size) / finish(1.0, m, m, params)
            if floors[batch[0]] > ceiling:
                return
            _pack(cases, batch, m, panel)
            totals = zero
            for row in range(len(samples) if by_channel else 1):
                y = panel[row:], 0, PANEL_LANES, zero
                _allow(ceiling - totals, y, m, envelope, costs)
                pair = (samples[row:], 0, 1, 0.0), y, m, (radius, radius), params
                totals += _by_live_cells(border, cell, pair, costs)
            for slot in range(len(batch)):
                at, cost, lower, upper = batch[slot], lane(totals, slot), 0.0, np.inf
                if relative[at] < 0.5 and cost > ceiling:
                    lower = np.inf
                elif relative[at] < 0.5 and (is_sound(cost) or not squares):
                    distance = finish(cost, m, m, params)
                    error = relative[at] * (distance + size) if len(cases[3]) else 0.0
                    lower, upper = max(distance - error, 0.0), distance + error
                bounds[LOW, at], bounds[HIGH, at] = lower, upper
                if len(indices):
                    offer(keys, indices, upper, 0)

    return kernel(warp_candidates, *rule)
