"""The dot-product family on collections: one product a block, finished while it is in cache."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.scratch import Scratch
from ..jit import products, samples
from ..jit.brackets import HIGH
from ..jit.lanes import whole_lanes
from .grids import Grid, Panels, Rows, padded


def _unit_gain(vectors: NDArray) -> float:
    return 2.0 ** -min(max(math.frexp(samples.peak(vectors))[1], -500), 500)


def middle(vectors: NDArray) -> NDArray:
    """The median of three of the vectors, by element: a centre that no one spike moves."""
    a, b, c = (vectors[len(vectors) * share // 6] for share in (1, 3, 5))
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


class ProductGrid(Grid):
    """Brackets a measure's formula. For a `shortlist`, float32 products are enough."""

    def __init__(
        self,
        measure: Any,
        features: NDArray,
        to_vectors: Callable[[NDArray], NDArray],
        single: bool,
        shortlist: bool,
    ) -> None:
        super().__init__(measure, features, single)
        self._to_vectors, vectors = to_vectors, to_vectors(features)
        self.cost = vectors.shape[1] / 4
        # Products about the collection's middle do not cancel on an offset.
        self._centre = middle(vectors)
        self._gain = (
            _unit_gain(vectors[:: len(vectors) // 4 + 1] - self._centre) if shortlist else 1.0
        )
        self._precision = np.float32 if shortlist else np.float64
        centred, norms = self._centred(vectors, np.empty(vectors.shape, self._precision))
        self._panels, self._norms = Panels(centred, self._precision), padded(norms)

    def _centred(self, vectors: NDArray, out: NDArray) -> tuple[NDArray, NDArray]:
        norms = np.empty((products.NORMS, len(vectors)))
        products.centre_vectors(out.dtype.name)(vectors, self._centre, self._gain, out, norms)
        return out, norms

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors = self._to_vectors(features)
        return self._centred(vectors, scratch.array("centred", vectors.shape, self._precision))

    def bracket(self, prepared: tuple[NDArray, NDArray], first: int, bounds: NDArray) -> None:
        self._panels.sums(prepared[0], first, bounds[HIGH])
        unit = self._gain**-2
        underflow = 1e-30 * unit if self._precision is np.float32 else 0.0
        scalars = unit, 2 * self._panels.rounding, underflow
        finish = products.product_matrix(self.measure.formula)
        finish(prepared[1], self._norms, first, scalars, self.measure.params, bounds.reshape(2, -1))


class KernelGrid(Grid):
    """Gives the kernel's own values, for a kernel that is a function of plain dot products."""

    def __init__(self, measure: Any, features: NDArray, single: bool, scale_free: bool) -> None:
        super().__init__(measure, features, single)
        vectors = features.reshape(len(features), -1)
        self.cost = vectors.shape[1] / 4
        self._gain = _unit_gain(vectors) if scale_free else 1.0
        vectors, self._squares = self.prepare(features, Scratch())
        self._panels = Panels(vectors)

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors = features.reshape(len(features), -1)
        vectors = vectors if self._gain == 1 else vectors * self._gain
        return vectors, np.einsum("ij,ij->i", vectors, vectors)

    def values(self, rows: Rows, count: int, first: int, last: int, scratch: Scratch) -> NDArray:
        vectors, squares = rows.prepared
        dots = self._panels.sums(
            vectors, first, scratch.array("bounds", (count, whole_lanes(last - first)))
        )
        return self.measure.kernel(
            dots[:, : last - first], squares[:, None], self._squares[first:last]
        )
