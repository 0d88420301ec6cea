"""Dynamic time warping in a long series and on a collection."""

import math

import numpy as np
from numpy.typing import NDArray

from ...measures.elastic import Dtw
from ...runtime.scratch import Scratch
from ...simd import scaling, sliding
from ...simd.lanes import PANEL_LANES
from ...simd.special import EPSILON
from ...simd.vectors import Panels, as_vectors, roots
from ...traverse.grid import ANOTHER_ORDER, Grid, Held, Rows
from ...traverse.heaps import Best
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..statistics import statistics_if
from . import cascade
from .lanes import warp_block

_ROOT_COST = 20


def have_full_length(measure: Dtw, features: NDArray) -> bool:
    return features.shape[2] == measure.layout.length and not np.isnan(features[:, 0, -1]).any()


def _rounding(measure: Dtw) -> float:
    """A path has fewer than twice the length in steps, and each adds a square for each row."""
    return (2 * measure.layout.size + 64) * EPSILON


def _envelope(rows: NDArray, reach: int) -> NDArray:
    """Keogh's envelope of a query. The ends must meet, which adds Kim's bound to his."""
    envelope = np.empty((3, *rows.shape))
    cascade.fill_envelope(rows, reach, envelope)
    envelope[:2, :, 0], envelope[:2, :, -1] = rows[:, 0], rows[:, -1]
    return envelope


def _lane_work(measure: Dtw, scratch: Scratch) -> tuple[NDArray, NDArray, NDArray]:
    """Room to pack a search's survivors into lanes, to warp them, and to number them."""
    panel = scratch.array("panel", (measure.layout.size, PANEL_LANES))
    costs = scratch.array("costs", (2, measure.layout.length + 1, PANEL_LANES))
    return panel, costs, np.empty(PANEL_LANES, np.int64)


def _with_panels(measure: Dtw, features: NDArray, panels: NDArray, scratch: Scratch) -> NDArray:
    """One plane with the key of each series and each lane."""
    sums = scratch.array("bounds", (1, len(features), len(panels) * PANEL_LANES))
    warp_block(features, panels, measure.reach, _lane_work(measure, scratch)[1], sums[0])
    return roots(sums)


class DtwProbe(Probe):
    """Kim's and Keogh's bounds on every window, and then the survivors packed into lanes."""

    def __init__(self, job: Scan, measure: Dtw) -> None:
        super().__init__(job)
        self._dtw, rows = measure, self.features[0]
        self._envelope = _envelope(rows, measure.reach)
        # The ends first, then where the envelope lies farthest from the query's mean.
        centred = self._envelope[:2] - rows.mean(axis=1, keepdims=True)
        telling = np.maximum(centred[0], -centred[1])
        telling[:, [0, -1]] = np.inf
        self._order = np.argsort(-telling, axis=1)
        self._size = measure.normalize * 2 * (scaling.peak(rows) + 1) * math.sqrt(rows.size)
        self.size_tiles(2 * measure.cells)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        measure, rows = self._dtw, self.features[0]

        def envelope() -> NDArray:
            around = tile.array("envelope", 3, *tile.rows.shape)
            cascade.fill_envelope(tile.rows, measure.reach, around)
            return around

        around = tile.derive("envelope", measure.reach, envelope)
        statistics = statistics_if(measure.normalize, tile, self.length)
        scalars = _rounding(measure) + sliding.rounding(self.length), self._size
        scan = cascade.keogh_scan(measure.normalize)
        scan(
            tile.rows,
            around,
            (rows, self._envelope, self._order),
            statistics,
            scalars,
            limit,
            bounds,
        )
        query, work = (rows, self._envelope, measure.reach), _lane_work(measure, tile.scratch)
        cascade.warp_windows(tile.rows, query, statistics, self._size, limit, work, bounds)


class FewHeldGrid(Grid):
    """Too few cases are held to fill the lanes, so the cases that meet them go there."""

    slack = ANOTHER_ORDER

    def __init__(self, job: Held, measure: Dtw, fewest_in_lanes: int) -> None:
        super().__init__(job)
        self._dtw, self._fewest = measure, fewest_in_lanes
        self.cost = 2 * measure.cells + _ROOT_COST

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        count = len(rows.features)
        if count < self._fewest or not have_full_length(self._dtw, rows.features):
            return super().estimate(rows, first, last)
        panels = Panels(as_vectors(rows.features)).part(0, count)
        keys = _with_panels(self._dtw, self.features[first:last], panels, rows.scratch)
        return keys[:, :, :count].transpose(0, 2, 1).copy()


class DtwGrid(Grid):
    """Held cases in lanes. If it `prunes`, neighbours are sought in the order of Keogh's bound."""

    slack, grain = ANOTHER_ORDER, PANEL_LANES

    def __init__(self, job: Held, measure: Dtw, prunes: bool) -> None:
        super().__init__(job)
        self._dtw, self._prunes, self._vectors = measure, prunes, as_vectors(job.features)
        self.cost, self._panels = 2 * measure.cells + _ROOT_COST, Panels(self._vectors)

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        if not have_full_length(self._dtw, rows.features):
            return super().estimate(rows, first, last)
        panels = self._panels.part(first, last - first)
        return _with_panels(self._dtw, rows.features, panels, rows.scratch)

    def estimate_nearest(
        self, rows: Rows, first: int, last: int, best: Best, own: int | None
    ) -> NDArray:
        queries, measure = rows.features, self._dtw
        if not (self._prunes and have_full_length(measure, queries)):
            return self.estimate(rows, first, last)
        bounds, work = rows.room(2, last - first), _lane_work(measure, rows.scratch)
        cases = self._vectors[first : first + bounds.shape[2]]
        # Each row's envelope is made at once for all queries, as if they were one's channels.
        envelopes = _envelope(queries.reshape(-1, queries.shape[2]), measure.reach).reshape(
            3, *queries.shape
        )
        floors, found = np.empty(bounds.shape[1:]), np.empty((2, bounds.shape[2]))
        cascade.keogh_block(
            envelopes.reshape(3, len(queries), -1),
            self._panels.part(first, bounds.shape[2]),
            floors,
        )
        for i, order in enumerate(floors[:, : len(cases)].argsort(axis=1)):
            order = order if own is None else order[order != own + i]
            query, found[:] = (queries[i], envelopes[:, i].copy(), measure.reach), np.inf
            heap = best.keys[i].copy(), np.zeros(best.keys.shape[1], np.int64)
            cascade.warp_nearest(
                query, cases, order, floors[i], heap, work, _rounding(measure), found
            )
            bounds[:, i] = found
        return bounds
