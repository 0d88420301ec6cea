"""Norms on a collection."""

import math

import numpy as np
from numpy.typing import NDArray

from ...runtime.scratch import Scratch
from ...simd import blocks, scaling
from ...simd.norms import norm_of_order
from ...simd.special import SAFE_RANGE
from ...simd.vectors import Panels, Vectors, as_vectors, roots
from ...traverse.grid import ANOTHER_ORDER, Grid, Held, Rows, ToVectors
from .kernels import suits_single, term_cost

_SUM_COST = 20  # of starting and finishing one pair's sum


class NormGrid(Grid):
    """Sums the powers of differences, which do not cancel and so need no brackets.

    The key is `gain` times the norm. A sum below `least` leaves it open.
    """

    def __init__(
        self,
        job: Held,
        p: float = 2.0,
        gain: float = 1.0,
        to_vectors: ToVectors = as_vectors,
        least: float = 0.0,
    ) -> None:
        super().__init__(job)
        self._p, self._gain, self._to_vectors = p, gain, to_vectors
        vectors, is_raw = to_vectors(job.features), job.are_samples and to_vectors is as_vectors
        self.cost, self.slack = vectors.shape[1] * term_cost(p) / 2, ANOTHER_ORDER
        if job.few:
            self._held, self.cost = Vectors(vectors), self.cost + _SUM_COST
            self.shows_gaps = is_raw and p < math.inf  # a maximum skips NaN
        else:
            # Only the samples themselves are exact in float32. Near twins of others would cancel.
            single = job.single and is_raw and suits_single(p, scaling.peak(vectors))
            self._held = Panels(vectors, np.float32 if single else np.float64)
            self.grain, self.slack = self._held.width, max(3 * self._held.rounding, ANOTHER_ORDER)
        tiny, huge = SAFE_RANGE[self._held.precision]
        self._limits = max(tiny, least), huge

    def prepare(self, features: NDArray, scratch: Scratch) -> NDArray:
        return self._to_vectors(features).astype(self._held.precision, copy=False)

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        sums, norm = rows.room(1, last - first), norm_of_order(self._p)
        self._held.sums(rows.prepared, first, sums[0], blocks.difference, norm, self._p)
        return roots(sums, self._p, self._gain, self._limits)
