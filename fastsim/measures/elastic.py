"""The elastic family: dynamic time warping."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..fast.elastic import cascade as warping_search
from ..fast.sums.vectors import Panels, as_vectors
from ..runtime.pool import checkpoint
from ..runtime.scratch import Scratch
from ..simd import samples, sliding
from ..simd.lanes import PANEL_LANES
from ..simd.special import EPSILON, HUGE, TINY
from ..traverse import tiles
from ..traverse.grid import Grid, Needs
from ..traverse.matrix import Best
from ..traverse.tiles import Tile
from . import warping
from .base import ANOTHER_ORDER, NO_STATISTICS, Layout, Measure, Probe
from .elementwise import roots

MOST_CELLS = 10**13
"""In the band of one pair: about an hour's work."""
_PAIR_COST, _ROOT_COST = 1000, 20  # besides the cells: of a pair on its own, and of one in a lane
_WORTH_PRUNING = 1 << 17  # the cost of one query against all cases
_CELLS_A_CALL = 1 << 28  # so that Ctrl-C is seen soon
_MOST_CELLS_IN_LANES = 1 << 23
_WORTH_A_PANEL = max(PANEL_LANES // 8, 2)  # cases
_LONGEST_IN_A_PANEL = 1 << 14  # values in a series, since each worker pads a panel of its own


class Dtw(Measure):
    prunes_by_query = leaves_samples = True
    block_slack = ANOTHER_ORDER

    def __init__(self, layout: Layout, normalize: bool, radius: float | None = None) -> None:
        super().__init__(layout, normalize)
        self.radius = layout.length, 0.0  # in samples, or if that is negative as a fraction
        if isinstance(radius, float | np.floating):
            if not 0 <= radius < 1:
                raise ValueError(
                    f"radius must be an integer, or a fraction from 0 to below 1; not {radius}."
                )
            self.radius = -1, float(str(radius))  # a float32 0.07 is meant as 0.07 too
        elif radius is not None:
            self.radius = min(checks.count("radius", radius, 0), layout.length), 0.0
        self.reach = self.band(layout.length, layout.length)[0]
        self.cells = layout.size * min(2 * self.reach + 1, layout.length)
        self._fits_a_panel = (
            self.cells <= _MOST_CELLS_IN_LANES and layout.size <= _LONGEST_IN_A_PANEL
        )
        self.direct_cost += 12 * self.cells + _PAIR_COST
        self.rounding = (2 * layout.size + 64) * EPSILON

    def band(self, x_length: int, y_length: int) -> tuple[int, int]:
        return warping.band(x_length, y_length, *self.radius)

    def stack(self, features: list[NDArray]) -> NDArray:
        stacked = np.full((len(features), self.layout.rows, self.layout.length), np.nan)
        for target, [rows] in zip(stacked, features, strict=True):
            target[:, : rows.shape[1]] = rows
        return stacked

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys, length = np.empty(len(i)), self.layout.length
        work = np.empty((2, self.layout.rows, length)), np.empty((4, length + 2))
        if self.layout.size * length > _CELLS_A_CALL:
            return np.array(
                [self._long_pair(left[a], right[b], *work) for a, b in zip(i, j, strict=True)]
            )
        batch = _CELLS_A_CALL // (self.layout.size * length)
        for first in range(0, len(i), batch):
            checkpoint()
            part = slice(first, first + batch)
            warping.warp_pairs(left, i[part], right, j[part], self.radius, work, keys[part])
        return keys

    def compare_all(self, left: NDArray, right: NDArray) -> NDArray:
        """Too few cases to fill the lanes meet many, so those go in the lanes."""
        work = len(left) * len(right) * self.direct_cost
        is_worth_it = len(left) >= _WORTH_A_PANEL and work > 4 * tiles.DIRECT_WORK
        if not (is_worth_it and self._fits_a_panel and all(map(self.fits_lanes, (left, right)))):
            return super().compare_all(left, right)
        with Scratch.borrow() as scratch:
            panels = Panels(as_vectors(left)).part(0, len(left))
            return self.with_panels(right, panels, scratch)[:, : len(left)].T.copy()

    def with_panels(self, features: NDArray, panels: NDArray, scratch: Scratch) -> NDArray:
        """The keys of each series with each lane, as `roots` gives them."""
        sums = scratch.array("bounds", (len(features), len(panels) * PANEL_LANES))
        warping.warp_block(features, panels, self.reach, self._lane_costs(scratch), sums)
        return roots(sums)

    @property
    def block_cost(self) -> float:
        return 2 * self.cells + _ROOT_COST if self._fits_a_panel else self.direct_cost

    def _long_pair(self, x: NDArray, y: NDArray, copies: NDArray, diagonals: NDArray) -> float:
        for rescale in False, True:
            n, m, gain = warping.stage(x, y, rescale, copies)
            reach = self.band(n, m)
            if (cells := len(x) * min(n, m) * min(sum(reach) + 1, max(n, m))) > MOST_CELLS:
                raise ValueError(
                    f"dtw on {n:,} and {m:,} samples fills {cells:.0e} cells, and the limit is "
                    f"{MOST_CELLS:.0e}. Set a smaller radius."
                )
            step = max(_CELLS_A_CALL // (len(x) * min(sum(reach) + 1, n, m)), 1)
            for first in range(0, n + m - 1, step):
                checkpoint()
                cost = warping.sweep(
                    copies[0],
                    copies[1],
                    (n, m),
                    reach,
                    first,
                    min(first + step, n + m - 1),
                    diagonals,
                )
            if TINY < cost < HUGE:
                break
        return math.sqrt(cost) / gain

    def path(self, x: NDArray, y: NDArray) -> NDArray:
        """The indices into two series' features that the best alignment pairs, as two rows."""
        (n, m), (before, after) = (x.shape[1], y.shape[1]), self.band(x.shape[1], y.shape[1])
        moves = checks.allocate((n, min(before + after + 1, m)), np.int8, "Set a smaller radius.")
        exponent = math.frexp(max(samples.peak(x), samples.peak(y)))[1]
        x, y, costs = np.ldexp(x, -exponent), np.ldexp(y, -exponent), np.full((2, m + 1), np.inf)
        costs[0, 0], step = 0.0, max(_CELLS_A_CALL // 8 // moves.shape[1], 1)
        for first in range(0, n, step):
            warping.record_moves(x, y, before, after, first, min(first + step, n), costs, moves)
        path = np.empty((2, n + m), np.int64)
        return path[:, warping.trace_back(moves, before, m, path) :]

    def envelope(self, rows: NDArray) -> NDArray:
        """Keogh's envelope of a query. The ends must meet, which adds Kim's bound to his."""
        envelope = np.empty((3, *rows.shape))
        warping_search.fill_envelope(rows, self.reach, envelope)
        envelope[:2, :, 0], envelope[:2, :, -1] = rows[:, 0], rows[:, -1]
        return envelope

    def _lane_costs(self, scratch: Scratch) -> NDArray:
        return scratch.array("costs", (2, self.layout.length + 1, PANEL_LANES))

    def lane_work(self, scratch: Scratch) -> tuple[NDArray, NDArray, NDArray]:
        """Room to pack a search's survivors into lanes, to warp them, and to number them."""
        panel = scratch.array("panel", (self.layout.size, PANEL_LANES))
        return panel, self._lane_costs(scratch), np.empty(PANEL_LANES, np.int64)

    def fits_lanes(self, features: NDArray) -> bool:
        """Whether all these series have the full length."""
        is_full = features.shape[2] == self.layout.length and not np.isnan(features[:, 0, -1]).any()
        return is_full and self.cells <= _MOST_CELLS_IN_LANES

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return (DtwProbe if self.fits_lanes(query[None]) else Probe)(self, query, count, single)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        return (DtwGrid if self.fits_lanes(features) else Grid)(self, features, needs)


class DtwProbe(Probe):
    def __init__(self, measure: Dtw, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        rows = self.features[0]
        self._envelope = measure.envelope(rows)
        # The ends first, then where the envelope lies farthest from the query's mean.
        centred = self._envelope[:2] - rows.mean(axis=1, keepdims=True)
        telling = np.maximum(centred[0], -centred[1])
        telling[:, [0, -1]] = np.inf
        self._order = np.argsort(-telling, axis=1)
        self._size = measure.normalize * 2 * (samples.peak(rows) + 1) * math.sqrt(rows.size)
        self.size_tiles(2 * measure.cells)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        measure, rows = self.measure, self.features[0]

        def envelope() -> NDArray:
            around = tile.array("envelope", 3, *tile.rows.shape)
            warping_search.fill_envelope(tile.rows, measure.reach, around)
            return around

        around = tile.derive("envelope", measure.reach, envelope)
        statistics = tile.statistics(self.length).planes if measure.normalize else NO_STATISTICS
        scalars = measure.rounding + sliding.rounding(self.length), self._size
        scan = warping_search.keogh_scan(measure.normalize)
        scan(
            tile.rows,
            around,
            (rows, self._envelope, self._order),
            statistics,
            scalars,
            limit,
            bounds,
        )
        query, work = (rows, self._envelope, measure.reach), measure.lane_work(tile.scratch)
        warping_search.warp_windows(tile.rows, query, statistics, self._size, limit, work, bounds)


class DtwGrid(Grid):
    def __init__(self, measure: Dtw, features: NDArray, needs: Needs) -> None:
        super().__init__(measure, features, needs)
        self.cost = 2 * measure.cells + _ROOT_COST
        self._vectors = as_vectors(features)
        self._prunes = needs.shortlist and (
            not tiles.DIRECT_WORK or self.count * self.cost > _WORTH_PRUNING
        )
        self._panels, self.grain = Panels(self._vectors), PANEL_LANES

    def block(self, features: NDArray, first: int, last: int, scratch: Scratch) -> NDArray:
        if not self.measure.fits_lanes(features):
            return super().block(features, first, last, scratch)
        return self.measure.with_panels(features, self._panels.part(first, last - first), scratch)

    def prepare(self, features: NDArray, scratch: Scratch) -> Any:
        if self._prunes and self.measure.fits_lanes(features):
            return features, self.measure.lane_work(scratch)
        return None

    def bracket_nearest(
        self, prepared: Any, first: int, bounds: NDArray, best: Best, own: int | None
    ) -> None:
        (queries, work), measure = prepared, self.measure
        cases = self._vectors[first : first + bounds.shape[2]]
        # Each row's envelope is made at once for all queries, as if they were one's channels.
        envelopes = measure.envelope(queries.reshape(-1, queries.shape[2])).reshape(
            3, *queries.shape
        )
        floors, found = np.empty(bounds.shape[1:]), np.empty((2, bounds.shape[2]))
        warping_search.keogh_block(
            envelopes.reshape(3, len(queries), -1),
            self._panels.part(first, bounds.shape[2]),
            floors,
        )
        for i, order in enumerate(floors[:, : len(cases)].argsort(axis=1)):
            order = order if own is None else order[order != own + i]
            query, found[:] = (queries[i], envelopes[:, i].copy(), measure.reach), np.inf
            heap = best.keys[i].copy(), np.zeros(best.keys.shape[1], np.int64)
            warping_search.warp_nearest(
                query, cases, order, floors[i], heap, work, measure.rounding, found
            )
            bounds[:, i] = found
