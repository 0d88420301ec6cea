"""The dot-product family on collections: one product a block, finished while it is in cache."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...data.gaps import has_gaps
from ...measures import formulas
from ...runtime.compiler import Kernel
from ...runtime.scratch import Scratch
from ...simd import scaling, sliding
from ...simd.special import SAFE_RANGE
from ...simd.vectors import Panels, Vectors, as_vectors, hold, middle, padded
from ...traverse.brackets import HIGH
from ...traverse.grid import Grid, Held, Rows, ToVectors
from .kernels import NORMS, centre_vectors, product_matrix

_BRACKETS_COST = 400  # for one row, which meets whole lanes however few cases are held


def _unit_gain(vectors: NDArray) -> float:
    """A power of two that brings the peak near 1, as far as its own square stays in range."""
    return 2.0 ** -min(max(scaling.unit_exponent(vectors), -500), 500)


class ProductGrid(Grid):
    """Brackets a formula from products about the collection's middle, where no offset cancels."""

    def __init__(
        self,
        job: Held,
        precision: type,
        formula: Kernel = formulas.euclidean,
        params: formulas.Parameters = (1.0, 0.0, 0.0),
        to_vectors: ToVectors = as_vectors,
    ) -> None:
        super().__init__(job)
        self._finish, self._params = product_matrix(formula), params
        self._to_vectors, self._precision, vectors = to_vectors, precision, to_vectors(job.features)
        self.cost, self.row_cost = vectors.shape[1] / 4, job.costs.window + _BRACKETS_COST
        self._centre, self._gain = middle(vectors), 1.0
        if precision is np.float32:
            self._gain = _unit_gain(vectors[:: len(vectors) // 4 + 1] - self._centre)
        centred = np.empty(vectors.shape) if job.few else None
        self._norms = padded(self._squares(vectors, centred))
        self._held = (
            Panels(vectors, precision, self._centre, self._gain)
            if centred is None
            else Vectors(centred)
        )
        self.grain = self._held.width
        # The products are summed in runs, and the squares in one loop as a window's are.
        rounding = max(2 * self._held.rounding, sliding.rounding(vectors.shape[1]))
        unit = self._gain**-2
        underflow = SAFE_RANGE[np.float32][0] * unit if precision is np.float32 else 0.0
        self._scalars = unit, rounding, underflow

    def _squares(self, vectors: NDArray, centred: NDArray | None) -> NDArray:
        squares = np.empty((NORMS, len(vectors)))
        precision, out = (None, vectors) if centred is None else (self._precision, centred)
        centre_vectors(precision)(vectors, self._centre, self._gain, out, squares)
        return squares

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors = self._to_vectors(features)
        centred = scratch.array("centred", vectors.shape, self._precision)
        return centred, self._squares(vectors, centred)

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        (centred, squares), bounds = rows.prepared, rows.room(2, last - first)
        self._held.sums(centred, first, bounds[HIGH])
        flat = bounds.reshape(2, -1)
        self._finish(squares, self._norms, first, self._scalars, self._params, flat)
        return bounds


def _mend_overflows(dots: NDArray, left: NDArray, right: NDArray) -> None:
    """A sum that overflowed on the way has any sign, or none. Take it again at unit scale."""
    sides = left, as_vectors(right)
    a, b = (np.frexp(np.abs(each).max(axis=1, keepdims=True))[1] for each in sides)
    scaled = np.ldexp(sides[0], -a) @ np.ldexp(sides[1], -b).T
    np.ldexp(scaled, a + b.T, out=dots, where=~np.isfinite(dots))


class KernelGrid(Grid):
    """Gives the values of a `kernel` of dot products, or of the products themselves.

    Only one that is `scale_free` divides by the vectors' squares, and so needs them.
    """

    is_exact = True

    def __init__(
        self, job: Held, kernel: Callable[..., NDArray] | None = None, scale_free: bool = False
    ) -> None:
        super().__init__(job)
        self._kernel, self._scale_free = kernel, scale_free
        self.cost = job.features[0].size / 4
        gain = _unit_gain(as_vectors(job.features)) if scale_free else 1.0
        self._gain = 1.0 if 1e-20 < gain < 1e20 else gain
        vectors, squares = self.prepare(job.features, Scratch())
        self._held, self._squares = hold(vectors, job.few), padded(squares)
        self.grain = 1 if job.few else self._held.width  # no kernel here needs whole lanes

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, NDArray]:
        vectors, squares = as_vectors(features), np.zeros(len(features))
        if self._scale_free:
            vectors = vectors if self._gain == 1 else vectors * self._gain
            scaling.squares_by_row(vectors, squares)
        return vectors, squares

    def estimate(self, rows: Rows, first: int, last: int) -> NDArray:
        vectors, squares = rows.prepared
        dots = self._held.sums(vectors, first, rows.room(1, last - first)[0])
        if not self._scale_free and has_gaps(dots):
            _mend_overflows(dots[:, : last - first], vectors, self.features[first:last])
            dots[:, last - first :] = 0
        return (self._kernel(dots, squares, self._squares[first:]) if self._kernel else dots)[None]
