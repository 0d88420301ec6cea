"""Matrix norms, and the covariance family, which compares how channels move together."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.numbers import as_numbers
from ..fast.sums.vectors import hold
from ..runtime.scratch import Scratch
from ..simd import eigen, samples, sliding
from ..simd.lanes import REGISTER_LANES, whole_lanes
from ..simd.special import HUGE, TINY
from ..traverse import tiles
from ..traverse.brackets import HIGH, LOW
from ..traverse.grid import Grid, Needs
from ..traverse.tiles import Tile
from . import matrix_norms
from .base import Layout, Measure, Probe, Reference
from .dot import Euclidean
from .elementwise import Minkowski, NormGrid, norm_of_pairs

_KINDS = {
    1: matrix_norms.COLUMNS,
    2: matrix_norms.SPECTRAL,
    math.inf: matrix_norms.ROWS,
    "fro": matrix_norms.FROBENIUS,
}
_NO_WEIGHTS = np.empty(0)
_BATCH_VALUES = 1 << 17
_FEW_CHANNELS = 16  # with more, BLAS and LAPACK are quicker than our loops
_EIGEN_COST = 3000  # for each channel, in vector-speed operations


def _kind(order: Any) -> int:
    if (
        isinstance(order, bool)
        or not isinstance(order, str | int | float | np.number)
        or order not in _KINDS
    ):
        raise ValueError(f'ord must be 1, 2, inf or "fro", not {order!r:.40}.')
    return _KINDS[order]


def _decomposed(matrices: NDArray, *, with_vectors: bool) -> tuple[NDArray, NDArray]:
    """The falling eigenvalues of symmetric matrices, and perhaps their vectors as columns."""
    count, size = matrices.shape[:2]
    values, vectors = np.empty((count, size)), np.empty((count * with_vectors, size, size))
    if size <= _FEW_CHANNELS:
        eigen.decompose(matrices, np.empty((2, size, size, REGISTER_LANES)), values, vectors)
    elif with_vectors:
        values[:, ::-1], vectors[:, :, ::-1] = np.linalg.eigh(matrices)
    else:
        values[:, ::-1] = np.linalg.eigvalsh(matrices)
    return values, vectors


class MatrixNorm(Measure):
    """A norm of the difference of two series' feature matrices."""

    column_weights = _NO_WEIGHTS

    def __init__(self, layout: Layout, normalize: bool, ord: Any = "fro") -> None:
        super().__init__(layout, normalize)
        self.kind = _kind(ord)
        if self.kind == matrix_norms.SPECTRAL:
            self.direct_cost += layout.channels * (_EIGEN_COST + layout.size)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        if self.kind == matrix_norms.FROBENIUS and not len(self.column_weights):
            return norm_of_pairs(left, i, right, j)
        keys, (rows, columns) = np.empty(len(i)), left.shape[1:]
        work, batch = np.empty((rows + 1, columns)), max(_BATCH_VALUES // rows**2, 1)
        is_spectral = self.kind == matrix_norms.SPECTRAL
        for first in range(0, len(i), batch):
            part = slice(first, first + batch)
            grams = np.zeros((len(keys[part]) * is_spectral, rows, rows))
            matrix_norms.difference_norms(
                left,
                i[part],
                right,
                j[part],
                self.kind,
                self.column_weights,
                work,
                grams,
                keys[part],
            )
            if is_spectral:
                keys[part] *= np.sqrt(_decomposed(grams, with_vectors=False)[0][:, 0])
        return keys


def matrix(layout: Layout, normalize: bool, ord: Any = "fro") -> Measure:
    kind = _kind(ord)
    if kind == matrix_norms.FROBENIUS or (layout.channels == 1 and kind == matrix_norms.SPECTRAL):
        return Euclidean(layout, normalize)
    if layout.channels == 1:
        return Minkowski(layout, normalize, 1 if kind == matrix_norms.ROWS else math.inf)
    return MatrixNorm(layout, normalize, ord)


class Covariance(MatrixNorm):
    scale_free = False

    def __init__(self, layout: Layout, normalize: bool, ord: Any = "fro") -> None:
        super().__init__(layout, normalize, ord)
        # One channel has only a variance, and without its scale every distance would be 0.
        if layout.channels == 1 and (self.scale_free or normalize):
            name = type(self).__name__.lower() + ("" if self.scale_free else " with normalize=True")
            raise ValueError(
                f"{name} compares channels with each other, and these series have only one. "
                "Pass series of shape (channels, time), or use a metric such as euclidean."
            )

    def covariances(self, cases: NDArray) -> NDArray:
        if cases.shape[2] < 2:
            raise ValueError("A covariance needs series of at least 2 samples, not 1.")
        centred = super().features(cases)
        samples.centre(centred, self.scale_free)
        count, rows, length = centred.shape
        covariances = np.empty((count, rows, rows))
        if rows <= _FEW_CHANNELS:
            matrix_norms.row_products(centred, length - 1.0, covariances)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                np.divide(centred @ centred.transpose(0, 2, 1), length - 1, out=covariances)
        if samples.has_gaps(covariances.reshape(1, -1)):
            raise ValueError("A covariance overflows float64. Scale the series down.")
        return covariances

    def from_covariances(self, covariances: NDArray) -> tuple[NDArray, NDArray | float]:
        """Features, and by how much they magnify an error in the covariances."""
        return covariances, 1.0

    def features(self, cases: NDArray) -> NDArray:
        return self.covariances(cases)

    @property
    def block_cost(self) -> float:
        rows = self.layout.rows
        return 30 * rows**2 + 200 + (self.kind == matrix_norms.SPECTRAL) * rows * _EIGEN_COST

    def is_steady(self, query: NDArray, features: NDArray) -> NDArray | bool:
        """Where a small error in the features makes only a small one in the key."""
        return True

    def window_covariances(self, tile: Tile) -> tuple[NDArray, NDArray]:
        """Every window's covariances in O(1) each, and a bound on their error; NaN if unknown."""
        length, planes = self.layout.length, tile.statistics(self.layout.length).planes
        covariances = tile.array("covariances", tile.span, len(tile.rows), len(tile.rows))
        sums = tile.array("cross sums", 2, tile.span)
        sliding.window_covariances(tile.rows, length, planes, self.normalize, sums, covariances)
        spreads, scales = planes[sliding.SPREAD], planes[sliding.SCALE] if self.normalize else 1.0
        with np.errstate(all="ignore"):
            reach = (spreads * scales**2 * planes[sliding.CONDITION]).sum(axis=0) / (length - 1)
            error = np.where(reach < HUGE, 4 * sliding.rounding(length) * reach + TINY, np.nan)
        covariances[np.isnan(error)] = 0
        return covariances, error

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return CovarianceProbe(self, query, count, single)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        if self.kind != matrix_norms.FROBENIUS:
            return Grid(self, features, needs)
        if len(self.column_weights):
            return EigenvectorGrid(self, features, needs)
        return NormGrid(self, features, needs._replace(single=False), 2.0)


class EigenvectorGrid(Grid):
    """The square of the Frobenius norm is 2·Σ w·(1 − |⟨a, b⟩|): one product for each rank."""

    def __init__(self, measure: Covariance, features: NDArray, needs: Needs) -> None:
        super().__init__(measure, features, needs)
        self.cost, self._weights = (
            16 * features.shape[1] + features[0].size,
            2 * measure.column_weights**2,
        )
        self._ranks = [
            hold(np.ascontiguousarray(vectors), needs.few)
            for vectors in features.transpose(2, 0, 1)
        ]
        self.grain = self._ranks[0].width

    def prepare(self, features: NDArray, scratch: Scratch) -> NDArray:
        return np.ascontiguousarray(features.transpose(2, 0, 1) * self._weights[:, None, None])

    def bracket(self, prepared: NDArray, first: int, bounds: NDArray) -> None:
        total = self._weights.sum()
        error, last = 4 * total * self._ranks[0].rounding, len(prepared) - 1
        for rank, (held, vectors) in enumerate(zip(self._ranks, prepared, strict=True)):
            held.sums(vectors, first, bounds[HIGH])
            matrix_norms.subtract_agreements(
                total, error, rank == 0, rank == last, bounds.reshape(2, -1)
            )


class CovarianceProbe(Probe):
    def __init__(self, measure: Covariance, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        rows = len(query)
        self.size_tiles(
            measure.block_cost + 100 * rows**2 + measure.scale_free * rows * _EIGEN_COST
        )
        in_cache = max(2 * tiles.TILE_LENGTH // rows**2, self.length // 8, 1)
        self.tile_length = whole_lanes(min(self.tile_length, in_cache))

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        covariances, error = self.measure.window_covariances(tile)
        with np.errstate(all="ignore"):
            features, magnification = self.measure.from_covariances(covariances)
            index = np.arange(tile.span)
            keys = self.measure.compare(self.features, 0 * index, features, index)
            error = error * magnification * len(tile.rows) + 1e-13 * keys
            known = (error < np.inf) & self.measure.is_steady(self.features, features)
            bounds[LOW] = np.where(known, np.maximum(keys - error, 0), 0)
            bounds[HIGH] = np.where(known, keys + error, np.inf)


class Eigenvectors(Covariance):
    scale_free = True
    batch_samples = 1 << 18  # so that long windows too fill the lanes of their rotations

    def __init__(self, layout: Layout, normalize: bool, ord: Any = "fro") -> None:
        super().__init__(layout, normalize, ord)
        self.column_weights = np.ones(layout.channels)

    def from_covariances(self, covariances: NDArray) -> tuple[NDArray, NDArray | float]:
        values, vectors = _decomposed(covariances, with_vectors=True)
        with np.errstate(divide="ignore", over="ignore"):
            gaps = np.diff(values.T[::-1].copy(), axis=0)
            return vectors, 2 / gaps.min(axis=0, initial=np.inf)

    def features(self, cases: NDArray) -> NDArray:
        return _decomposed(self.covariances(cases), with_vectors=True)[1]

    def is_steady(self, query: NDArray, features: NDArray) -> NDArray | bool:
        # Rounding picks the sign of two vectors at right angles, and these norms jump with it.
        return (
            self.kind == matrix_norms.FROBENIUS
            or np.abs((query * features).sum(axis=1)).min(axis=1) > 1e-6
        )


class Eros(Eigenvectors):
    """With weights that sum to 1, 2 − 2·Σ w·|⟨a, b⟩| is Σ w·|a ∓ b|², which does not cancel."""

    def __init__(self, layout: Layout, normalize: bool, weights: ArrayLike | None = None) -> None:
        super().__init__(layout, normalize)
        self.unfitted = "weights" if weights is None else None
        if weights is not None:
            given = as_numbers(weights, "weights")
            if given.shape != (layout.channels,):
                raise ValueError(
                    f"weights must have shape {(layout.channels,)}, one for each channel, "
                    f"not {given.shape}."
                )
            if given.dtype.kind == "c" or not (0 < given.sum() < np.inf and given.min() >= 0):
                raise ValueError(f"weights must be finite, at least 0 and not all 0, not {given}.")
            self._set_weights(given.astype(float))

    def _set_weights(self, weights: NDArray) -> None:
        weights = np.maximum(weights, 0) if weights.max() > 0 else np.ones(len(weights))
        self.column_weights, self.unfitted = np.sqrt(weights / weights.sum()), None

    def fit(self, reference: Reference) -> None:
        total, unit = np.zeros(self.layout.channels), 0.0
        plain = Covariance(self.layout, False)
        for batch in reference.batches(Measure(self.layout, self.normalize)):
            if (peak := float(np.abs(batch).max())) > unit:
                total, unit = total * (unit / peak) ** 2, peak
            covariances = plain.covariances(batch / (unit or 1))
            total += _decomposed(covariances, with_vectors=False)[0].sum(axis=0)
        self._set_weights(total)
