"""Eigenvalues and eigenvectors of small symmetric matrices, by Jacobi's rotations.

Each lane holds a matrix of its own. A lane with nothing to rotate is left exactly as it is, so no
result depends on the matrices beside it.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from .lanes import (
    REGISTER_LANES,
    Value,
    absolute,
    every,
    load_like,
    register_zeros,
    sqrt,
    store,
    where,
)
from .scaling import largest
from .special import EPSILON, TINY, unit_gain

_MATRIX, _VECTORS = range(2)
_LARGEST = 16  # rows. With more, LAPACK is quicker
_MOST_SWEEPS = 40  # they converge quadratically, in about 8


@inline
def _turn(work: NDArray, a: tuple, b: tuple, cosine: Value, sine: Value) -> None:
    x, y = load_like(work, a, sine), load_like(work, b, sine)
    store(work, a, cosine * x - sine * y)
    store(work, b, sine * x + cosine * y)


@inline
def _rotate(work: NDArray, p: int, q: int, with_vectors: bool) -> bool:
    """Clear the element (q, p) of the lower triangle. Returns whether any lane had to."""
    zero = register_zeros(work)
    first = load_like(work, (_MATRIX, p, p, 0), zero)
    second = load_like(work, (_MATRIX, q, q, 0), zero)
    between = load_like(work, (_MATRIX, q, p, 0), zero)
    # At the scale of these three, no square underflows however quiet their channels are.
    gain = 1.0 / (absolute(first) + absolute(second) + absolute(between) + TINY)
    off, half = between * gain, 0.5 * (second - first) * gain
    is_clear = off * off <= EPSILON**2 * absolute((first * gain) * (second * gain)) + TINY
    if every(is_clear):
        return False
    reach = sqrt(half * half + off * off)
    tangent = where(is_clear, 0.0, off / where(half < 0.0, half - reach, half + reach))
    cosine = 1.0 / sqrt(1.0 + tangent * tangent)
    sine = tangent * cosine
    store(work, (_MATRIX, p, p, 0), first - tangent * between)
    store(work, (_MATRIX, q, q, 0), second + tangent * between)
    store(work, (_MATRIX, q, p, 0), where(is_clear, between, 0.0))
    for k in range(work.shape[1]):
        if k != p and k != q:
            with_p, with_q = (_MATRIX, max(k, p), min(k, p), 0), (_MATRIX, max(k, q), min(k, q), 0)
            _turn(work, with_p, with_q, cosine, sine)
        if with_vectors:
            _turn(work, (_VECTORS, k, p, 0), (_VECTORS, k, q, 0), cosine, sine)
    return True


@kernel
def decompose(matrices: NDArray, work: NDArray, values: NDArray, vectors: NDArray) -> None:
    """Fill the falling `values`, and unless it is empty `vectors`, as columns in that order.

    They make a rotation, never a reflection, so two sets at right angles compare as those nearly
    so do. It reads the lower triangles. `work` has the shape (2, size, size, REGISTER_LANES).
    """
    size, with_vectors = np.uint64(matrices.shape[1]), len(vectors) > 0
    for first in range(0, len(matrices), REGISTER_LANES):
        for lane in range(REGISTER_LANES):
            matrix = matrices[min(first + lane, len(matrices) - 1)]
            gain = unit_gain(largest(matrix))
            for i in range(size):
                for j in range(size):
                    work[_MATRIX, i, j, lane] = matrix[i, j] * gain
                    work[_VECTORS, i, j, lane] = i == j
        for _ in range(_MOST_SWEEPS):
            moved = False
            for p in range(work.shape[1]):
                for q in range(p + 1, work.shape[1]):
                    moved |= _rotate(work, p, q, with_vectors)
            if not moved:
                break
        for lane in range(min(REGISTER_LANES, len(matrices) - first)):
            gain = unit_gain(largest(matrices[first + lane]))
            for j in range(size):
                value, rank, sign = work[_MATRIX, j, j, lane], 0, 1.0
                for i in range(size):
                    other = work[_MATRIX, i, i, lane]
                    is_before = (other > value) | ((other == value) & (i > j))
                    rank += is_before
                    sign = where(is_before & (i > j), -sign, sign)  # each swap of two reflects
                values[first + lane, rank] = value / gain
                if with_vectors:
                    for i in range(size):
                        vectors[first + lane, i, rank] = sign * work[_VECTORS, i, j, lane]


def decomposed(matrices: NDArray, *, with_vectors: bool) -> tuple[NDArray, NDArray]:
    """The falling eigenvalues of symmetric matrices, and perhaps their vectors as columns."""
    count, size = matrices.shape[:2]
    values, vectors = np.empty((count, size)), np.empty((count if with_vectors else 0, size, size))
    if size <= _LARGEST:
        decompose(matrices, np.empty((2, size, size, REGISTER_LANES)), values, vectors)
    elif with_vectors:
        values[:, ::-1], vectors[:, :, ::-1] = np.linalg.eigh(matrices)
    else:
        values[:, ::-1] = np.linalg.eigvalsh(matrices)
    return values, vectors
