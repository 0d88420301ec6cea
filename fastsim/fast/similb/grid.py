"""SimilB on a collection."""

import math

import numpy as np
from numpy.typing import NDArray

from ...aligned.stencil import Stencil
from ...runtime.scratch import Scratch
from ...simd import blocks, norms
from ...simd.special import EPSILON
from ...simd.vectors import hold, padded
from ...traverse.brackets import HIGH, LOW
from ...traverse.grid import Grid, Held, Rows
from .kernels import LARGEST, SMALLEST
from .weights import (
    LEAST_NORM,
    ROOT_COST,
    TOTAL,
    TOTAL_SIZE,
    WEIGHT_NORM,
    numerator_weights,
    psi_by_case,
)


class SimilBGrid(Grid):
    """The numerator is one product, and the denominator a sum of roots by the same loop.

    Each sum errs by `rounding` of its terms' magnitudes. By Cauchy-Schwarz, the numerator's are at
    most ‖weights‖·‖centred samples‖, plus the size of the weights' sum times the largest mean. The
    denominator's terms are positive, so it adds `rounding` of the ratio. A factor of 2 covers the
    √2 and the rounding of the weights.
    """

    def __init__(self, job: Held, stencil: Stencil) -> None:
        super().__init__(job)
        self._stencil, features = stencil, job.features
        self.cost, self.row_cost = features.shape[2] * ROOT_COST, job.costs.window
        # Each row is centred, and its mean meets the weights' sum as one more element.
        means = features.mean(axis=2)
        centred = (features - means[:, :, None]).reshape(len(features), -1)
        self._samples = hold(np.concatenate((centred, means), axis=1), job.few)
        self._sizes = padded(
            np.array([np.linalg.norm(centred, axis=1) + LEAST_NORM, np.abs(means).max(axis=1)])
        )
        self._squares = hold(psi_by_case(stencil, features, features) ** 2, job.few)
        self.grain = self._samples.width

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, ...]:
        weights, summary = numerator_weights(self._stencil, features)
        vectors = np.concatenate((weights.reshape(len(weights), -1), summary[TOTAL]), axis=1)
        sizes = summary[[WEIGHT_NORM, TOTAL_SIZE]].sum(axis=2, keepdims=True)
        return vectors, sizes, psi_by_case(self._stencil, features, features) ** 2

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        (vectors, sizes, squares), bounds = rows.prepared, rows.room(2, last - first)
        above = self._samples.sums(vectors, first, bounds[LOW])
        below = self._squares.sums(squares, first, bounds[HIGH], blocks.total, norms.SUM_OF_ROOTS)
        own = self._sizes[:, first : first + bounds.shape[2]]
        ratio = math.sqrt(2) * above / below
        size = (sizes[0] * own[0] + sizes[1] * own[1]) / below + np.abs(ratio)
        error = 2 * self._samples.rounding * size + EPSILON
        known = (below > SMALLEST) & (below < LARGEST) & (error < np.inf)
        bounds[LOW] = np.where(known, 1 - ratio - error, -np.inf)
        bounds[HIGH] = np.where(known, 1 - ratio + error, np.inf)
        return bounds
