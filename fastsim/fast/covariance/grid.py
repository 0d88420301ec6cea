"""Eigenvectors on a collection."""

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...runtime.scratch import Scratch
from ...simd.lanes import REGISTER_LANES, absolute, load_like, maximum, register_zeros, sqrt, store
from ...simd.vectors import hold
from ...traverse.brackets import HIGH, LOW
from ...traverse.grid import Grid, Held, Rows


@kernel
def _subtract_agreements(
    total: float, error: float, is_first: bool, is_last: bool, bounds: NDArray
) -> None:
    """One step of `total` − Σ |product|. The products are in HIGH, and what is left so far in LOW.

    The last step brackets the root.
    """
    zero = register_zeros(bounds)
    for i in range(0, bounds.shape[1], REGISTER_LANES):
        left = zero + total if is_first else load_like(bounds, (LOW, i), zero)
        left -= absolute(load_like(bounds, (HIGH, i), zero))
        if is_last:
            store(bounds, (HIGH, i), sqrt(left + error))
            left = sqrt(maximum(left - error, 0.0))
        store(bounds, (LOW, i), left)


class EigenvectorGrid(Grid):
    """The square of the Frobenius norm is 2·Σ w·(1 − |⟨a, b⟩|): one product for each rank.

    The vectors have unit length, so a weighted product errs by `rounding` of its weight. As much
    again is allowed for each of the subtractions and the two vectors' own lengths.
    """

    def __init__(self, job: Held, column_weights: NDArray) -> None:
        super().__init__(job)
        self.cost = 16 * len(column_weights) + job.features[0].size
        self._weights, by_rank = 2 * column_weights**2, job.features.transpose(2, 0, 1)
        self._ranks = [hold(np.ascontiguousarray(vectors), job.few) for vectors in by_rank]
        self.grain = self._ranks[0].width

    def prepare(self, features: NDArray, scratch: Scratch) -> NDArray:
        return np.ascontiguousarray(features.transpose(2, 0, 1) * self._weights[:, None, None])

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        bounds, total = rows.room(2, last - first), self._weights.sum()
        error, final = 4 * total * self._ranks[0].rounding, len(self._ranks) - 1
        for rank, (held, vectors) in enumerate(zip(self._ranks, rows.prepared, strict=True)):
            held.sums(vectors, first, bounds[HIGH])
            _subtract_agreements(total, error, rank == 0, rank == final, bounds.reshape(2, -1))
        return bounds
