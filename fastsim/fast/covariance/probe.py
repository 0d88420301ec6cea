"""The covariance family in a long series."""

import numpy as np
from numpy.typing import NDArray

from ...measures.covariance import Covariance, Eigenvectors
from ...measures.matrix_norms import FROBENIUS
from ...runtime import tiling
from ...simd import sliding
from ...simd.eigen import decomposed
from ...simd.lanes import whole_lanes
from ...simd.special import HUGE, TINY
from ...traverse.brackets import HIGH, LOW
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..statistics import window_statistics


def _window_covariances(tile: Tile, length: int, normalize: bool) -> tuple[NDArray, NDArray]:
    """Every window's covariances in O(1) each, and a bound on their error; NaN if unknown.

    With Q a row's squares about its pivot, an entry errs by 1.5·rounding·√(Qa·Qb) / (length − 1),
    as a spread does in `sliding.rounding`. So the Frobenius norm of the error is at most
    1.5·rounding·Σ Q / (length − 1). The error of the scales adds as much again to an entry.
    """
    planes = window_statistics(tile, length).planes
    covariances = tile.array("covariances", tile.span, len(tile.rows), len(tile.rows))
    sums = tile.array("cross sums", 2, tile.span)
    sliding.window_covariances(tile.rows, length, planes, normalize, sums, covariances)
    spreads, scales = planes[sliding.SPREAD], planes[sliding.SCALE] if normalize else 1.0
    with np.errstate(all="ignore"):
        squares = (spreads * scales**2 * planes[sliding.CONDITION]).sum(axis=0) / (length - 1)
        error = np.where(squares < HUGE, 4 * sliding.rounding(length) * squares + TINY, np.nan)
    covariances[np.isnan(error)] = 0
    return covariances, error


class CovarianceProbe(Probe):
    """Compares the features of sliding covariances, and carries their error through."""

    def __init__(self, job: Scan, measure: Covariance, decomposition_cost: float) -> None:
        super().__init__(job)
        self._has_vectors, rows = isinstance(measure, Eigenvectors), measure.layout.rows
        self._has_signs = self._has_vectors and measure.kind != FROBENIUS
        self.size_tiles(job.costs.pair + 100 * rows**2 + decomposition_cost)
        in_cache = max(2 * tiling.TILE_LENGTH // rows**2, self.length // 8, 1)
        self.tile_length = whole_lanes(min(self.tile_length, in_cache))

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        features, error = _window_covariances(tile, self.length, self.measure.normalize)
        with np.errstate(all="ignore"):
            if self._has_vectors:
                # By Davis and Kahan, an eigenvector turns by at most twice the matrix's error
                # over the gap to the next eigenvalue.
                values, features = decomposed(features, with_vectors=True)
                error *= 2 / np.diff(values.T[::-1].copy(), axis=0).min(axis=0, initial=np.inf)
            index = np.arange(tile.span)
            keys = self.measure.compare(self.features, 0 * index, features, index)
            # No norm of a matrix exceeds its rows times the largest column's length. The second
            # term is the rounding of the comparison itself.
            error = error * len(tile.rows) + 1e-13 * keys
            known = error < np.inf
            if self._has_signs:  # rounding picks them for vectors at right angles, and keys jump
                known &= np.abs((self.features * features).sum(axis=1)).min(axis=1) > 1e-6
            bounds[LOW] = np.where(known, np.maximum(keys - error, 0), 0)
            bounds[HIGH] = np.where(known, keys + error, np.inf)
