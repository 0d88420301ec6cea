"""Norms of the difference of two matrices, and the products that make covariances."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import (
    REGISTER_LANES,
    absolute,
    add,
    load_like,
    maximum,
    register_zeros,
    sqrt,
    store,
)
from ..simd.special import unit_gain
from ..traverse.brackets import HIGH, LOW

COLUMNS, ROWS, SPECTRAL, FROBENIUS = range(4)


@kernel
def row_products(cases: NDArray, divisor: float, out: NDArray) -> None:
    """Each case times its transpose, over `divisor`."""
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


@kernel
def difference_norms(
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
        x, y, spare = left[i[index]], right[j[index]], work[rows]
        for column in range(len(column_weights)):
            agreement = 0.0
            for row in range(rows):
                agreement += x[row, column] * y[row, column]
            sign = -1.0 if agreement < 0.0 else 1.0
            for row in range(rows):
                work[row, column] = column_weights[column] * (
                    x[row, column] - sign * y[row, column]
                )
        peak = result = 0.0
        for row in range(rows):
            if not len(column_weights):
                for n in range(columns):
                    work[row, n] = x[row, n] - y[row, n]
            total = 0.0
            for n in range(columns):
                size = absolute(work[row, n])
                peak, total = maximum(peak, size), add(total, size)
                spare[n] = spare[n] + size if row else size
            result = max(result, total)
        if kind == COLUMNS:
            result = 0.0
            for n in range(columns):
                result = maximum(result, spare[n])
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


@kernel
def subtract_agreements(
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
