"""Elastic measures in a long series and on a collection."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...measures.elastic import Elastic
from ...runtime.scratch import Scratch
from ...simd import scaling, sliding
from ...simd.lanes import LANES, PANEL_LANES
from ...simd.special import EPSILON
from ...simd.vectors import Panels, as_vectors
from ...traverse import windows
from ...traverse.brackets import HIGH, LOW
from ...traverse.grid import Grid, Held, Rows
from ...traverse.heaps import Best
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..statistics import NO_STATISTICS, statistics_if
from . import cascade, lanes

_FINISH_COST = 20
_NO_ENVELOPE = np.empty((2, 0, 0))


def have_one_length(features: NDArray) -> bool:
    """Whether no case is padded."""
    return not np.isnan(features[:, 0, -1]).any()


def _rounding(measure: Elastic) -> float:
    """The relative error of a distance, from exact samples.

    A minimum is exact, so a cost is a sum along one path: under 2·length steps of a term for each
    row, or for an edit up to three. No term is negative, so each addition is off by at most ε of
    the whole. The 64 covers the rounding of a term itself, and of the finish.
    """
    return (6 * measure.layout.size + 64) * EPSILON


def _envelope(measure: Elastic, rows: NDArray, empty: Callable[..., NDArray]) -> NDArray:
    """Each row's envelope, with spare columns."""
    radius, length = measure.reach, rows.shape[1]
    envelope = empty((2, len(rows), length + 2 * radius + LANES))
    envelope[:, :, :radius] = envelope[:, :, radius + length :] = np.nan
    envelope[:, :, radius : radius + length] = rows
    cascade.spread(envelope, 2 * radius + 1)
    return envelope


def _query_envelope(measure: Elastic, rows: NDArray) -> NDArray:
    """The ends of a path are fixed, so the envelope closes there. That adds Kim's bound."""
    envelope = _envelope(measure, rows, np.empty)[:, :, : rows.shape[1]].copy()
    envelope[:, :, 0], envelope[:, :, -1] = rows[:, 0], rows[:, -1]
    return envelope


def _work(measure: Elastic, scratch: Scratch) -> tuple[NDArray, NDArray]:
    """Room for a panel of candidates, and for their costs."""
    width = (measure.layout.length + 1) * PANEL_LANES
    return scratch.array("panel", (measure.layout.rows, width)), scratch.array("costs", (2, width))


def _with_panels(measure: Elastic, features: NDArray, panels: NDArray, scratch: Scratch) -> NDArray:
    """One plane with the key of each series and each lane."""
    keys = scratch.array("bounds", (1, len(features), len(panels) * PANEL_LANES))
    panels, costs = panels.reshape(len(panels), measure.layout.rows, -1), _work(measure, scratch)[1]
    lanes.block_kernel(measure.rule)(features, panels, measure.setting, costs, keys[0])
    return keys


class ElasticProbe(Probe):
    """Windows in lanes, abandoned early.

    They are normalised as the definition does it, since under a threshold the last bit can count.
    """

    def __init__(self, job: Scan, measure: Elastic, fewest_in_lanes: int) -> None:
        super().__init__(job)
        self._elastic, self._fewest, self._envelope = measure, fewest_in_lanes, _NO_ENVELOPE
        self.size_tiles(2 * measure.cells)

    def compare(self, features: NDArray) -> NDArray:
        if len(features) < self._fewest:
            return super().compare(features)
        panels = Panels(as_vectors(features)).part(0, len(features))
        with Scratch.borrow() as scratch:
            keys = _with_panels(self._elastic, self.features, panels, scratch)
            keys = keys[0, 0, : len(features)].copy()
        if (unknown := np.isnan(keys)).any():
            keys[unknown] = super().compare(features[unknown])
        return keys

    def _warp(
        self, tile: Tile, candidates: tuple, errors: tuple, limit: float, bounds: NDArray
    ) -> None:
        measure, heap = self._elastic, (np.full(1, limit, float), np.empty(0, np.int64))
        query = self.features[0], self._envelope, measure.reach, measure.setting[1]
        work = _work(measure, tile.scratch)
        lanes.pruning_kernel(measure.rule)(query, candidates, errors, heap, work, bounds)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        series, size, step = tile.rows, self.features.size, tile.span
        if self.measure.normalize:
            step = max(self.job.costs.batch // size // PANEL_LANES, 1) * PANEL_LANES
        order, floors, found = np.arange(step), np.zeros(step), np.empty((2, step))
        errors = np.full(step, _rounding(self._elastic)), 0.0
        for first in range(0, tile.span, step):
            chosen = order[: tile.span - first]
            cases = series.ravel(), 1, series.shape[1], NO_STATISTICS
            if self.measure.normalize:
                batch = tile.array("windows", len(chosen), len(series), self.length)
                windows.gather(series, first + chosen, batch)
                cases = self.measure.features(batch).ravel(), size, self.length, NO_STATISTICS
            self._warp(tile, (cases, chosen, floors), errors, limit, found)
            bounds[:, first : first + step] = found[:, : len(chosen)]


class KeoghProbe(ElasticProbe):
    """Lower bounds on every window, and then the survivors packed into lanes."""

    def __init__(self, job: Scan, measure: Elastic, fewest_in_lanes: int) -> None:
        super().__init__(job, measure, fewest_in_lanes)
        rows = self.features[0]
        self._envelope = _query_envelope(measure, rows)
        # The ends first, then where the envelope lies farthest from the query's mean.
        centred = self._envelope - rows.mean(axis=1, keepdims=True)
        telling = np.maximum(centred[0], -centred[1])
        telling[:, [0, -1]] = np.inf
        self._order = np.argsort(-telling, axis=1)
        # Normalising leaves a sample y off by r·(|y| + 1), and |y| ≤ |x − y| + the query's peak.
        # A path has under 2·size terms, so by the triangle inequality its root sum of squares
        # moves by at most r·(distance + (peak + 1)·√(2·size)).
        self._size = measure.normalize * 2 * (scaling.peak(rows) + 1) * math.sqrt(rows.size)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        measure, rows, series = self._elastic, self.features[0], tile.rows
        around = tile.derive(
            "envelope",
            measure.reach,
            lambda: _envelope(measure, series, lambda shape: tile.array("envelope", *shape)),
        )
        statistics = statistics_if(measure.normalize, tile, self.length)
        errors = _rounding(measure) + sliding.rounding(self.length), self._size
        scan, query = cascade.keogh_scan(measure.normalize), (rows, self._envelope, self._order)
        scan(series, around, query, statistics, errors, limit, bounds)
        survivors = np.flatnonzero(bounds[LOW] < np.inf)
        cases = series.ravel(), 1, series.shape[1], statistics
        self._warp(tile, (cases, survivors, bounds[LOW]), (bounds[HIGH], self._size), limit, bounds)


class FewHeldGrid(Grid):
    """Too few cases are held to fill the lanes, so the cases that meet them go there."""

    def __init__(self, job: Held, measure: Elastic, fewest_in_lanes: int) -> None:
        super().__init__(job)
        self._elastic, self._fewest = measure, fewest_in_lanes
        self.cost = 2 * measure.cells + _FINISH_COST

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        count = len(rows.features)
        if count < self._fewest or not have_one_length(rows.features):
            return super().estimate(rows, first, last)
        panels = Panels(as_vectors(rows.features)).part(0, count)
        keys = _with_panels(self._elastic, self.features[first:last], panels, rows.scratch)
        return keys[:, :, :count].transpose(0, 2, 1).copy()


class ElasticGrid(Grid):
    """Held cases in lanes. If it `prunes`, neighbours are sought likeliest first."""

    grain = PANEL_LANES

    def __init__(self, job: Held, measure: Elastic, prunes: bool) -> None:
        super().__init__(job)
        self._elastic, self._prunes = measure, prunes
        self.cost, self._panels = 2 * measure.cells + _FINISH_COST, Panels(as_vectors(job.features))

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        panels = self._panels.part(first, last - first)
        return _with_panels(self._elastic, rows.features, panels, rows.scratch)

    def estimate_nearest(
        self, rows: Rows, first: int, last: int, best: Best, own: int | None
    ) -> NDArray:
        queries, measure, (_, height, length) = rows.features, self._elastic, self.features.shape
        if not (self._prunes and queries.shape[2] == length and have_one_length(queries)):
            return self.estimate(rows, first, last)
        keys, work = rows.room(1, last - first), _work(measure, rows.scratch)
        width, warp = keys.shape[2], lanes.pruning_kernel(measure.rule)
        cases = self.features[first:last].ravel(), height * length, length, NO_STATISTICS
        # The envelopes of all queries are made at once, as if they were the rows of one. Without
        # any, the query itself gives the Euclidean distance, which orders but does not bound.
        stacked = queries.reshape(-1, length)
        edges = _query_envelope(measure, stacked) if measure.has_envelope else (stacked, stacked)
        envelopes = np.reshape(edges, (2, len(queries), -1))
        floors, found = np.empty(keys.shape[1:]), np.empty((len(queries), 2, width))
        cascade.keogh_block(envelopes, self._panels.part(first, width), floors)
        orders, found[:] = floors[:, : last - first].argsort(axis=1), np.inf
        if not measure.has_envelope:
            envelopes, floors[:], height = envelopes[:, :, :0], 0.0, 0
        errors, params = (np.full(width, _rounding(measure)), 0.0), measure.setting[1]
        for i, order in enumerate(orders):
            order = order if own is None else order[order != own + i]
            envelope = envelopes[:, i].reshape(2, height, length).copy()
            query = queries[i], envelope, measure.reach, params
            heap = best.keys[i].copy(), np.zeros(best.keys.shape[1], np.int64)
            warp(query, (cases, order, floors[i]), errors, heap, work, found[i])
        keys[0] = np.where(found[:, LOW] == found[:, HIGH], found[:, LOW], np.nan)
        return keys
