"""The root of one less the cosine, on vectors as they lie."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import REGISTER_LANES, add, sqrt, where
from ..simd.samples import gains_to, squares_by_row
from ..simd.special import EPSILON, HUGE, TINY

_ACCURACY = 2e-9


@kernel
def cosine_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    """By the distance between the unit vectors, which does not cancel for near twins."""
    y_gain = y_scale = 0.0
    for index in range(len(out)):
        x, y = left[i[index]], right[j[index]]
        (x_gain, x_scale), total = gains_to(x, 0.5), 0.0
        if index == 0 or j[index] != j[index - 1]:
            y_gain, y_scale = gains_to(y, 0.5)
        for row in range(x.shape[0]):
            for n in range(x.shape[1]):
                step = x[row, n] * x_gain * x_scale - y[row, n] * y_gain * y_scale
                total = add(total, step * step)
        out[index] = 1.0 if (x_scale == 0.0) != (y_scale == 0.0) else sqrt(total)


@kernel
def with_flat_axes(cases: NDArray, gain: float, out: NDArray) -> None:
    """Each case times `gain`, and then a value for each row: its root length if it is all zeros."""
    rows, length = np.uint64(cases.shape[1]), np.uint64(cases.shape[2])
    for case in range(np.uint64(len(cases))):
        for row in range(rows):
            varies = False
            for n in range(length):
                out[case, row * length + n] = cases[case, row, n] * gain
                varies |= cases[case, row, n] != 0.0
            out[case, rows * length + row] = 0.0 if varies else sqrt(length) * gain


@inline
def _inverse_norms(vectors: NDArray, out: NDArray) -> None:
    squares_by_row(vectors, out)
    for i in range(len(out)):
        out[i] = where((out[i] > TINY) & (out[i] < HUGE), 1.0 / sqrt(out[i]), np.nan)


@inline
def _key(cosine: float, least: float) -> float:
    return where(1.0 - cosine > least, sqrt(1.0 - cosine), np.nan)


@kernel
def from_products(left: NDArray, right: NDArray, work: NDArray, products: NDArray) -> None:
    """Turn dot products into keys in place, or into NaN where they would cancel or overflow.

    `work` has room for a value for each vector.
    """
    rows, columns = work[: len(left)], work[len(left) :]
    _inverse_norms(left, rows)
    _inverse_norms(right, columns)
    least = (left.shape[1] + 8) * EPSILON / _ACCURACY
    if len(columns) < REGISTER_LANES:  # the inner loop must be long enough for the lanes
        for j in range(np.uint64(len(columns))):
            for i in range(np.uint64(len(rows))):
                products[i, j] = _key(products[i, j] * rows[i] * columns[j], least)
    else:
        for i in range(np.uint64(len(rows))):
            for j in range(np.uint64(len(columns))):
                products[i, j] = _key(products[i, j] * rows[i] * columns[j], least)
