"""The dot-product family on collections: one product a block, finished while it is in cache."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.scratch import Scratch
from ...simd import samples
from ...traverse.brackets import HIGH
from ...traverse.grid import Grid, Needs, Rows
from ..norms import kernels as norms
from ..sums import blocks
from ..sums.vectors import SHORT, Panels, Vectors, as_vectors, hold, padded
from . import kernels as products

_BRACKETS_COST = 400  # for one row, which meets whole lanes however few cases are held
_OFFSET = 16  # how many times smaller the squares must be about the middle


def _unit_gain(vectors: NDArray) -> float:
    return 2.0 ** -min(max(math.frexp(samples.peak(vectors))[1], -500), 500)


def middle(vectors: NDArray) -> NDArray:
    """The median of three of the vectors, by element: a centre that no one spike moves."""
    centre = np.empty(vectors.shape[1])
    samples.median_of_three(*(vectors[len(vectors) * share // 6] for share in (1, 3, 5)), centre)
    return centre


def _share_an_offset(squares: NDArray) -> bool:
    """Sums that overflowed count as one."""
    return not squares[products.WHOLE].sum() < _OFFSET * squares[products.CENTRED].sum()


class ProductGrid(Grid):
    """Brackets a measure's formula. For a shortlist, float32 products are enough.

    Products about the collection's middle do not cancel on an offset. A few vectors are not worth
    a centred copy: if they share an offset, their differences are summed, at twice the work.
    """

    def __init__(
        self,
        measure: Any,
        features: NDArray,
        to_vectors: Callable[[NDArray], NDArray],
        needs: Needs,
    ) -> None:
        super().__init__(measure, features, needs)
        self._to_vectors, self._few, vectors = to_vectors, needs.few, to_vectors(features)
        self.cost, self.row_cost = vectors.shape[1] / 4, measure.direct_cost + _BRACKETS_COST
        self._centre, self._gain = middle(vectors), 1.0
        self._precision: type = np.float64
        if needs.shortlist and not needs.few and vectors.shape[1] > SHORT:
            self._precision = np.float32
            self._gain = _unit_gain(vectors[:: len(vectors) // 4 + 1] - self._centre)
        squares = self._squares(vectors)
        self._by_differences = needs.few and _share_an_offset(squares)
        if needs.few and not self._by_differences:
            self._centre[:], squares[:] = 0.0, squares[products.WHOLE]
        self._held = (
            Vectors(vectors)
            if needs.few
            else Panels(vectors, self._precision, self._centre, self._gain)
        )
        self._norms, self.grain = padded(squares), self._held.width

    def _squares(self, vectors: NDArray, centred: NDArray | None = None) -> NDArray:
        squares = np.empty((products.NORMS, len(vectors)))
        precision, out = (None, vectors) if centred is None else (self._precision, centred)
        products.centre_vectors(precision)(vectors, self._centre, self._gain, out, squares)
        return squares

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors = self._to_vectors(features)
        if self._few:
            return vectors, self._squares(vectors)
        centred = scratch.array("centred", vectors.shape, self._precision)
        return centred, self._squares(vectors, centred)

    def bracket(self, prepared: tuple[NDArray, NDArray], first: int, bounds: NDArray) -> None:
        terms = (blocks.difference, norms.norm_of_order(2.0)) if self._by_differences else ()
        self._held.sums(prepared[0], first, bounds[HIGH], *terms)
        unit = 0.0 if self._by_differences else self._gain**-2
        underflow = 1e-30 * unit if self._precision is np.float32 else 0.0
        scalars = unit, 2 * self._held.rounding, underflow
        finish = products.product_matrix(self.measure.formula)
        finish(prepared[1], self._norms, first, scalars, self.measure.params, bounds.reshape(2, -1))


def _mend_overflows(dots: NDArray, left: NDArray, right: NDArray) -> None:
    """A sum that overflowed on the way has any sign, or none. Take it again at unit scale."""
    sides = left, as_vectors(right)
    a, b = (np.frexp(np.abs(each).max(axis=1, keepdims=True))[1] for each in sides)
    scaled = np.ldexp(sides[0], -a) @ np.ldexp(sides[1], -b).T
    np.ldexp(scaled, a + b.T, out=dots, where=~np.isfinite(dots))


class KernelGrid(Grid):
    """Gives the kernel's own values, for a kernel that is a function of plain dot products."""

    def __init__(self, measure: Any, features: NDArray, needs: Needs, scale_free: bool) -> None:
        super().__init__(measure, features, needs)
        vectors = as_vectors(features)
        self.cost = vectors.shape[1] / 4
        gain = _unit_gain(vectors) if scale_free else 1.0
        self._scale_free, self._gain = scale_free, 1.0 if 1e-20 < gain < 1e20 else gain
        vectors, squares = self.prepare(features, Scratch())
        self._held, self._squares = hold(vectors, needs.few), padded(squares)
        self.grain = 1 if needs.few else self._held.width  # no kernel here needs whole lanes

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors = as_vectors(features)
        if not self._scale_free:
            return vectors, np.zeros(len(vectors))  # only a kernel that divides reads the squares
        vectors = vectors if self._gain == 1 else vectors * self._gain
        squares = np.empty(len(vectors))
        samples.squares_by_row(vectors, squares)
        return vectors, squares

    def values(self, rows: Rows, first: int, last: int) -> NDArray:
        vectors, squares = rows.prepared
        dots = self._held.sums(vectors, first, rows.room(last - first))
        if not self._scale_free and samples.has_gaps(dots):
            _mend_overflows(dots[:, : last - first], vectors, self.features[first:last])
            dots[:, last - first :] = 0
        return self.measure.kernel(dots, squares, self._squares[first:])
