"""Cosine and correlation, as Euclidean distances between scaled vectors.

A flat row is all zeros when it is scaled. Against a row that varies it must count twice what its
distance does, and against another flat one not at all. So with c channels, of which l are flat on
one side and d on both, a key k becomes √((k² + l / 2c) · c / (c − d)). That only ever raises it,
so bounds that prune stay true.
"""

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import inline, kernel
from ...runtime.scratch import Scratch
from ...simd import scaling
from ...simd.lanes import REGISTER_LANES, sqrt, where
from ...simd.scaling import is_sound, squares_by_row
from ...simd.sliding import SCALE
from ...simd.special import EPSILON
from ...simd.vectors import Vectors, as_vectors
from ...traverse.brackets import HIGH, LOW
from ...traverse.grid import ANOTHER_ORDER, Grid, Held, Rows
from ...traverse.probe import Scan
from ...traverse.tiles import Tile
from ..statistics import window_statistics
from .scans import EuclideanProbe, Route

_ACCURACY = 2e-9  # of 1 − cos, relatively


@inline
def _inverse_norms(vectors: NDArray, out: NDArray) -> None:
    squares_by_row(vectors, out)
    for i in range(len(out)):
        out[i] = where(is_sound(out[i]), 1.0 / sqrt(out[i]), np.nan)


@inline
def _key(cosine: float, least: float) -> float:
    return where(1.0 - cosine > least, sqrt(1.0 - cosine), np.nan)


@kernel
def _from_products(left: NDArray, right: NDArray, work: NDArray, products: NDArray) -> None:
    """Turn dot products into keys in place, or into NaN where they would cancel or overflow.

    `work` has room for a value for each vector.
    """
    rows, columns = work[: len(left)], work[len(left) :]
    _inverse_norms(left, rows)
    _inverse_norms(right, columns)
    # In any order of summing, the product and the norms put (length + 8)·EPSILON on a cosine.
    least = (left.shape[1] + 8) * EPSILON / _ACCURACY
    if len(columns) < REGISTER_LANES:  # the inner loop must be long enough for the lanes
        for j in range(np.uint64(len(columns))):
            for i in range(np.uint64(len(rows))):
                products[i, j] = _key(products[i, j] * rows[i] * columns[j], least)
    else:
        for i in range(np.uint64(len(rows))):
            for j in range(np.uint64(len(columns))):
                products[i, j] = _key(products[i, j] * rows[i] * columns[j], least)


class FewCosines(Grid):
    """Takes the products of the samples where they lie: a scaled copy would cost as much again."""

    slack = ANOTHER_ORDER

    def __init__(self, job: Held) -> None:
        super().__init__(job)
        self._vectors, self.shows_gaps = as_vectors(job.features), job.are_samples
        self.cost = self._vectors.shape[1] / 2 + 20

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        left, right = as_vectors(rows.features), self._vectors[first:last]
        keys = rows.room(1, last - first)
        Vectors(right).sums(left, 0, keys[0])
        _from_products(left, right, np.empty(len(left) + len(right)), keys[0])
        return keys


def unit_vectors(features: NDArray) -> NDArray:
    """Each series as one vector with a mean square of 1."""
    scaled = features.reshape(len(features), 1, -1).copy()
    scaling.standardise(scaled, False, float(scaled.shape[2]))
    return scaled[:, 0]


def _flat_rows(rows: NDArray) -> NDArray:
    """Which of `(cases, rows, length)` are all zeros. Their first samples rule out nearly all."""
    flat = rows[:, :, 0] == 0
    if flat.any():
        flat[flat] = ~rows[flat].any(axis=1)
    return flat


def _count_flat_rows(keys: NDArray, x_flat: NDArray, y_flat: NDArray) -> None:
    """Correct `(planes, x, y)` keys, given which rows of each `(case, row)` are flat."""
    channels, dead = x_flat.shape[1], x_flat.astype(float) @ y_flat.T
    lone = x_flat.sum(axis=1)[:, None] + y_flat.sum(axis=1) - 2 * dead
    gain = channels / np.maximum(channels - dead, 1)
    keys[...] = np.sqrt((keys * keys + lone / (2 * channels)) * gain)


class FlatAwareGrid(Grid):
    """Corrects a Euclidean grid for flat rows. Under cosine, all of a series is one row."""

    def __init__(self, job: Held, inner: Grid, channels: int) -> None:
        super().__init__(job)
        self.inner, self._channels = inner, channels
        self.cost, self.row_cost = inner.cost, inner.row_cost
        self.grain, self.slack, self.sifts = inner.grain, inner.slack, inner.sifts
        self._flat = self._flat_rows(job.features)

    def prepare(self, features: NDArray, scratch: Scratch) -> object:
        return self.inner.prepare(features, scratch)

    def sift(
        self, rows: Rows, first: int, last: int, limits: NDArray, by_column: bool
    ) -> NDArray | None:
        return self.inner.sift(rows, first, last, limits, by_column)

    def _flat_rows(self, features: NDArray) -> NDArray:
        return _flat_rows(features.reshape(len(features), self._channels, -1))

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        keys = self.inner.estimate(rows, first, last)
        left, right = self._flat_rows(rows.features), self._flat[first:last]
        # Only the cases with a flat row need it, which in most collections are few.
        x_has, y_has = left.any(axis=1), right.any(axis=1)
        for i, j in (x_has, np.ones_like(y_has)), (~x_has, y_has):
            if i.any() and j.any():
                at, to = np.ix_(i, j)
                block = keys[:, at, to]
                _count_flat_rows(block, left[i], right[j])
                keys[:, at, to] = block
        return keys


class CorrelationProbe(EuclideanProbe):
    """Corrects the brackets of the normalised Euclidean distance for flat rows."""

    def __init__(self, job: Scan, gain: float, route: Route) -> None:
        super().__init__(job, gain, route)
        self._flat = _flat_rows(self.features)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        super().bracket(tile, limit, bounds)
        planes, all_vary = window_statistics(tile, self.length)
        if self._flat.any() or not all_vary:
            # An unknown scale is 0 too. The bracket is then open, and any count might overshoot.
            is_flat = planes[SCALE] == 0
            unsure = np.flatnonzero(is_flat.any(axis=0) & (bounds[HIGH] == np.inf))
            low = bounds[LOW, unsure]
            _count_flat_rows(bounds[:, None], self._flat, is_flat.T)
            bounds[LOW, unsure] = low
