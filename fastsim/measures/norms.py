"""Norms of the difference of two series: Euclidean, Manhattan, Chebyshev and Minkowski."""

import functools

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..runtime.compiler import Kernel, kernel
from ..simd.lanes import absolute, maximum
from ..simd.norms import Norm, norm_of_order
from ..simd.scaling import is_sound
from ..simd.vectors import as_vectors
from .base import BoundMeasure, Layout


@functools.cache
def _norm_pairs(norm: Norm) -> Kernel:
    """A kernel for the distance from `left[i]` to `right[j]`, for each listed i and j."""
    term, merge, root = norm

    def pairs(
        left: NDArray, i: NDArray, right: NDArray, j: NDArray, p: float, out: NDArray
    ) -> None:
        for index in range(len(out)):
            x, y = left[i[index]], right[j[index]]
            total, unit = 0.0, 1.0
            for n in range(len(x)):
                total = merge(total, term(x[n] - y[n], p))
            if not is_sound(total):  # again, over the largest difference, whose every power is 1
                total = unit = 0.0
                for n in range(len(x)):
                    unit = maximum(unit, absolute(x[n] - y[n]))
                if not 0.0 < unit < np.inf:
                    out[index] = unit
                    continue
                for n in range(len(x)):
                    total = merge(total, term((x[n] - y[n]) / unit, p))
            out[index] = root(total, p) * unit

    return kernel(pairs, *norm)


def norm_of_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, p: float = 2.0) -> NDArray:
    """The p-norm of `left[i] − right[j]`, for each listed pair."""
    keys = np.empty(len(i))
    _norm_pairs(norm_of_order(p))(as_vectors(left), i, as_vectors(right), j, p, keys)
    return keys


class Minkowski(BoundMeasure):
    """(Σ |x − y|ᵖ)^(1/p). The default is the Euclidean distance."""

    def __init__(self, layout: Layout, normalize: bool, p: float = 2) -> None:
        super().__init__(layout, normalize)
        self.p = checks.number("p", p, 1, infinite=True)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        return norm_of_pairs(left, i, right, j, self.p)
