"""One query against many candidates of one length, each in a lane of a (row, time·lane) panel."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...measures.warping import Rule, Setting, band, by_rows, put, sample, unpadded_length
from ...runtime.compiler import Kernel, kernel
from ...simd.lanes import PANEL_LANES, every, lane, minimum, panel_zeros, store, where
from ...simd.scaling import is_sound
from ...simd.sliding import PIVOT, SCALE, SHIFT
from ...traverse.brackets import HIGH, LOW
from ...traverse.heaps import offer
from .cascade import outside, squared_cutoff

_RUN = 4  # rows between two looks at the limit


@functools.cache
def block_kernel(rule: Rule) -> Kernel:
    """A kernel for the distance from each query to each lane, or NaN if it may be out of range."""
    border, cell, finish, _ = rule

    def warp_block(
        queries: NDArray, panels: NDArray, setting: Setting, work: NDArray, out: NDArray
    ) -> None:
        zero, m, params = panel_zeros(work), panels.shape[2] // PANEL_LANES, setting[2]
        for panel in range(len(panels)):
            y, costs = (panels[panel], 0, PANEL_LANES, zero), (work, 0, PANEL_LANES, zero)
            for i in range(len(queries)):
                n = unpadded_length(queries[i])
                pair = (queries[i], 0, 1, 0.0), y, m, band(n, m, setting), params
                key = finish(by_rows(border, cell, pair, 0, n, costs, None), n, m, params)
                store(out, (i, panel * PANEL_LANES), where(is_sound(key * key), key, np.nan))

    return kernel(warp_block, *rule)


@functools.cache
def pruning_kernel(rule: Rule, offers: bool) -> Kernel:
    """A kernel that brackets the candidates in `order`, which are as long as the query.

    Candidate c starts at `c·hop` in `source`, and is normalised by its `statistics` if there are
    any. Its error is `relative[c]·(distance + size)`. The limit is the top of the `heap`, which the
    results enter if it `offers` them. The kernel stops at the first of the squared lower bounds in
    `floors` that passes the limit.
    """
    border, cell, finish, _ = rule

    def warp_candidates(
        query: tuple, candidates: tuple, errors: tuple, heap: tuple, work: tuple, bounds: NDArray
    ) -> None:
        (samples, envelope, radius, params), (relative, size), (keys, indices) = query, errors, heap
        (source, hop, row_hop, statistics, order, floors), (panel, table) = candidates, work
        zero, m = panel_zeros(panel), samples.shape[1]
        y, costs = (panel, 0, PANEL_LANES, zero), (table, 0, PANEL_LANES, zero)
        pair = (samples, 0, 1, 0.0), y, m, (radius, radius), params
        for start in range(0, len(order), PANEL_LANES):
            batch, worst = order[start : start + PANEL_LANES], 0.0
            for at in batch:
                worst = max(worst, relative[at]) if relative[at] < 0.5 else worst
            cutoff = squared_cutoff(keys[0], worst, size)
            if floors[batch[0]] > cutoff:
                return
            for slot in range(PANEL_LANES):
                at = batch[min(slot, len(batch) - 1)]
                for row in range(len(samples)):
                    pivot, scale, shift = 0.0, 1.0, 0.0
                    if len(statistics):
                        pivot, scale = statistics[PIVOT, row, at], statistics[SCALE, row, at]
                        shift = statistics[SHIFT, row, at] * scale
                    values, target = source[at * hop + row * row_hop :], panel[row, slot:]
                    for j in range(m):
                        target[j * PANEL_LANES] = (values[j] - pivot) * scale - shift

            # Beside the costs goes Keogh's bound on the columns from each j on.
            rest, run = zero, _RUN if cutoff < np.inf else m
            put(costs, 1, m, rest)
            for j in range((m if run < m else 0) - 1, -1, -1):
                for row in range(len(samples)):
                    rest += outside(sample(y, row, j), envelope[0, row, j], envelope[1, row, j])
                put(costs, 1, j, rest)
            distances = zero
            for first in range(0, m, run):
                last = min(first + run, m)
                least = by_rows(border, cell, pair, first, last, costs, None)
                # Every path crosses this row, and then all the columns beyond its band.
                high = min(last + radius, m)
                for j in range(max(last - 1 - radius, 0), high if last < m else 0):
                    least = minimum(least, sample(costs, 0, j))
                distances = finish(least + sample(costs, 1, high), m, m, params)
                if every(distances * distances > cutoff):
                    break

            for slot in range(len(batch)):
                at, distance, lower, upper = batch[slot], lane(distances, slot), 0.0, np.inf
                if relative[at] < 0.5 and distance * distance > cutoff:
                    lower = np.inf
                elif relative[at] < 0.5 and is_sound(distance * distance):
                    error = relative[at] * (distance + size)
                    lower, upper = max(distance - error, 0.0), distance + error
                bounds[LOW, at], bounds[HIGH, at] = lower, upper
                if offers:
                    offer(keys, indices, upper, 0)

    return kernel(warp_candidates, *rule, offers)
