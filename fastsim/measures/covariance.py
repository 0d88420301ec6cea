"""The covariance family, which compares how channels move together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.gaps import has_gaps
from ..data.numbers import as_numbers
from ..runtime.compiler import kernel
from ..simd import scaling
from ..simd.eigen import decomposed
from ..simd.lanes import add
from ..simd.vectors import as_vectors
from .base import Layout
from .matrix_norms import MatrixNorm

_FEW_CHANNELS = 16  # with more, BLAS is quicker than our loop


@kernel
def _row_products(cases: NDArray, divisor: float, out: NDArray) -> None:
    """Each case times its transpose, over `divisor`. It sums in runs that stay in the cache."""
    zero, depth, length = np.uint64(0), np.uint64(512), np.uint64(cases.shape[2])
    for case in range(np.uint64(len(cases))):
        for first in range(zero, length, depth):
            stop = min(first + depth, length)
            for a in range(np.uint64(cases.shape[1])):
                for b in range(a + np.uint64(1)):
                    total = out[case, a, b] if first else 0.0
                    for n in range(first, stop):
                        total = add(total, cases[case, a, n] * cases[case, b, n])
                    total = total / divisor if stop == length else total
                    out[case, a, b] = out[case, b, a] = total


class Covariance(MatrixNorm):
    """A norm of the difference of two series' covariance matrices."""

    scale_free = False
    """Whether scaling a series leaves its features as they are."""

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
        centred = self.normalized(cases) if self.normalize else cases.copy()
        scaling.centre(centred, self.scale_free)
        count, rows, length = centred.shape
        covariances = np.empty((count, rows, rows))
        if rows <= _FEW_CHANNELS:
            _row_products(centred, length - 1.0, covariances)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                np.divide(centred @ centred.transpose(0, 2, 1), length - 1, out=covariances)
        if has_gaps(covariances.reshape(1, -1)):
            raise ValueError("A covariance overflows float64. Scale the series down.")
        return covariances

    def features(self, cases: NDArray) -> NDArray:
        return self.covariances(cases)


class Eigenvectors(Covariance):
    """A norm of the difference of their eigenvectors, each with the sign that brings it nearer."""

    scale_free = True

    def __init__(self, layout: Layout, normalize: bool, ord: Any = "fro") -> None:
        super().__init__(layout, normalize, ord)
        self.column_weights = np.ones(layout.channels)

    def features(self, cases: NDArray) -> NDArray:
        return decomposed(self.covariances(cases), with_vectors=True)[1]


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

    def fit(self, batches: Iterator[NDArray]) -> None:
        """The weights are the eigenvalues of each rank, summed over the series."""
        plain, sums, exponents = Covariance(self.layout, False), [], []
        for batch in map(self.normalized, batches):
            [batch], exponent = scaling.in_range(scaling.peak(as_vectors(batch)), batch)
            sums.append(decomposed(plain.covariances(batch), with_vectors=False)[0].sum(axis=0))
            exponents.append(exponent)
        equal = np.ones(self.layout.channels)
        self._set_weights(scaling.total_of_squares(sums, exponents) if sums else equal)
