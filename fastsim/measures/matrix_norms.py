"""Norms of the difference of two matrices."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.eigen import decomposed
from ..simd.lanes import absolute, add, maximum, sqrt
from ..simd.special import unit_gain
from .base import BoundMeasure, Layout
from .norms import Minkowski, norm_of_pairs

COLUMNS, ROWS, SPECTRAL, FROBENIUS = range(4)
_KINDS = {1: COLUMNS, 2: SPECTRAL, math.inf: ROWS, "fro": FROBENIUS}
_NO_WEIGHTS = np.empty(0)
_BATCH_VALUES = 1 << 17


@kernel
def _difference_norms(
    left: NDArray,
    i: NDArray,
    right: NDArray,
    j: NDArray,
    kind: int,
    column_weights: NDArray,
    work: NDArray,
    grams: NDArray,
    out: NDArray,
) -> None:
    """The norm of `left[i] − right[j]` for each listed pair.

    With `column_weights`, each column of the right takes the sign that brings it nearer, and the
    difference is weighted. For SPECTRAL, the norm is `out` times the root of the largest
    eigenvalue of `grams`. `work` has room for one more row than a matrix has.
    """
    rows, columns = left.shape[1:]
    for index in range(len(out)):
        x, y, column_sums = left[i[index]], right[j[index]], work[rows]
        for column in range(len(column_weights)):
            agreement = 0.0
            for row in range(rows):
                agreement += x[row, column] * y[row, column]
            sign = -1.0 if agreement < 0.0 else 1.0
            for row in range(rows):
                step = x[row, column] - sign * y[row, column]
                work[row, column] = column_weights[column] * step
        peak = result = 0.0
        for row in range(rows):
            if not len(column_weights):
                for n in range(columns):
                    work[row, n] = x[row, n] - y[row, n]
            total = 0.0
            for n in range(columns):
                size = absolute(work[row, n])
                peak, total = maximum(peak, size), add(total, size)
                column_sums[n] = column_sums[n] + size if row else size
            result = max(result, total)
        if kind == COLUMNS:
            result = 0.0
            for n in range(columns):
                result = maximum(result, column_sums[n])
        elif kind != ROWS:
            gain, squares = unit_gain(peak), 0.0
            for row in range(rows):
                for other in range(0 if kind == SPECTRAL else row, row + 1):
                    total = 0.0
                    for n in range(columns):
                        total = add(total, (work[row, n] * gain) * (work[other, n] * gain))
                    squares += total
                    if kind == SPECTRAL:
                        grams[index, row, other] = total if peak < np.inf else 1.0
            result = (1.0 if kind == SPECTRAL else sqrt(squares)) / gain
        out[index] = result if peak < np.inf else np.inf


def _kind(order: Any) -> int:
    is_scalar = isinstance(order, str | int | float | np.number) and not isinstance(order, bool)
    if not is_scalar or order not in _KINDS:
        raise ValueError(f'ord must be 1, 2, inf or "fro", not {order!r:.40}.')
    return _KINDS[order]


class MatrixNorm(BoundMeasure):
    """A norm of the difference of two series' feature matrices."""

    column_weights = _NO_WEIGHTS

    def __init__(self, layout: Layout, normalize: bool, ord: Any = "fro") -> None:
        super().__init__(layout, normalize)
        self.kind = _kind(ord)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        if self.kind == FROBENIUS and not len(self.column_weights):
            return norm_of_pairs(left, i, right, j)
        keys, (rows, columns) = np.empty(len(i)), left.shape[1:]
        work, batch = np.empty((rows + 1, columns)), max(_BATCH_VALUES // rows**2, 1)
        is_spectral = self.kind == SPECTRAL
        for first in range(0, len(i), batch):
            part = slice(first, first + batch)
            pairs, out = (left, i[part], right, j[part]), keys[part]
            grams = np.zeros((len(out) if is_spectral else 0, rows, rows))
            _difference_norms(*pairs, self.kind, self.column_weights, work, grams, out)
            if is_spectral:
                out *= np.sqrt(decomposed(grams, with_vectors=False)[0][:, 0])
        return keys


def matrix(layout: Layout, normalize: bool, ord: Any = "fro") -> BoundMeasure:
    """The measure for a matrix norm, which is a norm of vectors where it can be."""
    kind = _kind(ord)
    if kind == FROBENIUS or (layout.channels == 1 and kind == SPECTRAL):
        return Minkowski(layout, normalize)
    if layout.channels == 1:
        return Minkowski(layout, normalize, 1 if kind == ROWS else math.inf)
    return MatrixNorm(layout, normalize, ord)
