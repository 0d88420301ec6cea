"""The Mahalanobis distance: Euclidean, after whitening by a covariance matrix."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.numbers import as_numbers
from ..runtime.compiler import kernel
from ..simd import moments, scaling
from ..simd.vectors import Panels, as_vectors
from .base import BoundMeasure, Layout
from .norms import norm_of_pairs

MOST_VALUES = 8192
"""In a series, since factoring the covariance takes their number cubed."""
_BATCH_VALUES = 1 << 15
_LEAST_BATCH = 256  # pairs, to repay reading the whitening matrix
_ROUNDING = 1e-13  # of a deviation, relative to the largest in its channel


@kernel
def _subtract_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    for index in range(len(i)):
        x, y, target = left[i[index]], right[j[index]], out[index]
        for n in range(len(x)):
            target[n] = x[n] - y[n]


class Mahalanobis(BoundMeasure):
    """‖W·(x − y)‖, where the whitening W is the inverse of the covariance's Cholesky factor."""

    def __init__(
        self, layout: Layout, normalize: bool, cov: ArrayLike | None = None, shrinkage: float = 0
    ) -> None:
        super().__init__(layout, normalize)
        if layout.size > MOST_VALUES:
            raise ValueError(
                f"mahalanobis takes series of up to {MOST_VALUES} values, not {layout.size}. "
                "Shorten them, as transform does with keep."
            )
        self._shrinkage = checks.number("shrinkage", shrinkage, 0)
        if self._shrinkage > 1:
            raise ValueError(f"shrinkage must lie between 0 and 1, not {shrinkage}.")
        self.unfitted = "cov" if cov is None else None
        if cov is not None:
            self._factor(self._checked(cov), 0)

    def _checked(self, cov: ArrayLike) -> NDArray:
        matrix, size = np.atleast_2d(as_numbers(cov, "cov")), self.layout.size
        if matrix.shape != (size, size):
            raise ValueError(f"cov must have shape {(size, size)}, not {matrix.shape}.")
        if matrix.dtype.kind == "c" or not np.isfinite(matrix).all():
            raise ValueError("cov must hold finite real numbers.")
        matrix = matrix.astype(float)
        if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
            raise ValueError("cov must be symmetric.")
        return matrix

    def fit(self, batches: Iterator[NDArray]) -> None:
        total = moments.pooled(_moments(as_vectors(self.normalized(batch))) for batch in batches)
        count = 0 if total is None else int(total[moments.COUNT, 0])
        if total is None or count < 2:
            raise ValueError(
                f"The covariance of {count} gap-free series is singular at any shrinkage=. "
                "Pass cov=."
            )
        cov = total[moments.SCATTER :] / (count - 1)
        # A channel's samples share a unit, so one that varies far less than others is constant
        # but for rounding, as is the first coefficient of a normalised series' transform.
        variances = np.diag(cov).reshape(self.layout.rows, -1)
        varies = (variances > _ROUNDING**2 * variances.max(axis=1, keepdims=True)).ravel()
        cov[~varies] = cov[:, ~varies] = 0
        self._factor(cov, int(total[moments.EXPONENT, 0]))

    def _factor(self, cov: NDArray, exponent: int) -> None:
        """Set the whitening from the covariance of the series over 2 ** `exponent`."""
        from scipy.linalg import lapack

        if self._shrinkage:
            target = np.diag(cov).mean() * np.eye(len(cov))
            cov = (1 - self._shrinkage) * cov + self._shrinkage * target
        # Judged as correlations, so that units do not make a matrix singular.
        gains = np.where(np.diag(cov) > 0, np.diag(cov), 1) ** -0.5
        correlations = cov * gains * gains[:, None]
        norm = np.abs(correlations).sum(axis=0).max()
        # LAPACK takes the transpose with no copy, and its upper factor is our lower one.
        factor, failed = lapack.dpotrf(correlations.T, overwrite_a=True)
        if failed or not lapack.dpocon(factor, norm)[0] > 16 * np.finfo(float).eps:
            why = " Normalised series always need shrinkage." if self.normalize else ""
            raise ValueError(
                "The covariance matrix is singular, or not positive. Pass another as cov=, or mend "
                f"it with a larger shrinkage=, such as 0.1; it is {self._shrinkage:g}.{why}"
            )
        whitening = lapack.dtrtri(factor, overwrite_c=True)[0].T * np.ldexp(gains, -exponent)
        self._whitening, self.unfitted = np.ascontiguousarray(whitening), None

    @functools.cached_property
    def _panels(self) -> Panels:
        return Panels(self._whitening, triangular=True)

    def __getstate__(self) -> dict[str, Any]:
        """Panels are as wide as this machine's registers, so each worker packs its own."""
        return {name: value for name, value in vars(self).items() if name != "_panels"}

    def _whitened(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        """The whitened difference of each listed pair."""
        steps = np.empty((len(i), self.layout.size))
        _subtract_pairs(as_vectors(left), i, as_vectors(right), j, steps)
        room = np.empty((len(i), self.layout.size + -self.layout.size % self._panels.width))
        return np.ascontiguousarray(self._panels.sums(steps, 0, room)[:, : self.layout.size])

    def whitening_about(self, origin: NDArray) -> Callable[[NDArray], NDArray]:
        """What gives vectors whose Euclidean distances are this measure's."""
        return lambda cases: self._whitened(
            cases, np.arange(len(cases)), origin[None], np.zeros(len(cases), np.int64)
        )

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys, origin = np.empty(len(i)), np.zeros((1, self.layout.size))
        size = max(_BATCH_VALUES // self.layout.size, _LEAST_BATCH)
        for first in range(0, len(i), size):
            batch = slice(first, first + size)
            # Whitening the difference, not each series, keeps near twins accurate.
            steps = self._whitened(left, i[batch], right, j[batch])
            index = np.arange(len(steps))
            keys[batch] = norm_of_pairs(steps, index, origin, 0 * index)
        keys[np.isnan(keys)] = np.inf  # a difference overflowed, and met a zero
        return keys


def _moments(vectors: NDArray) -> NDArray:
    [vectors], exponent = scaling.in_range(scaling.peak(vectors), vectors)
    count, size = vectors.shape
    part, centred = np.empty((moments.SCATTER + size, size)), vectors - vectors[0]
    part[moments.COUNT], part[moments.EXPONENT], part[moments.ORIGIN] = count, exponent, vectors[0]
    centred -= centred.mean(axis=0, out=part[moments.SHIFT])
    np.matmul(centred.T, centred, out=part[moments.SCATTER :])
    return part
