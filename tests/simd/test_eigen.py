"""Jacobi's rotations in lanes, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsim.simd import eigen
from fastsim.simd.lanes import REGISTER_LANES


def decompose(matrices):
    values, vectors = np.empty(matrices.shape[:2]), np.empty(matrices.shape)
    work = np.empty((2, *matrices.shape[1:], REGISTER_LANES))
    eigen.decompose(matrices, work, values, vectors)
    return values, vectors


def covariances(size):
    """Well and badly conditioned, singular, diagonal, with equal eigenvalues, and zero."""
    rng = np.random.default_rng(size)
    factors = rng.normal(size=(21, size, size + 3))
    factors[1] *= 1e-6 ** rng.random((size, 1))
    factors[2, :, 2:] = factors[3, 0] = factors[4] = 0
    factors[5], factors[6] = np.eye(size, size + 3), 1
    factors[7] = np.linalg.qr(factors[7].T)[0].T
    return factors @ factors.transpose(0, 2, 1)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 16])
@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_the_vectors_are_orthonormal_and_give_the_matrix_back(size, scale):
    matrices = covariances(size)
    values, vectors = decompose(matrices * scale)
    unit = np.abs(matrices).max(axis=(1, 2))[:, None] + 1e-9
    values, want = values / scale, np.linalg.eigvalsh(matrices)[:, ::-1]
    assert_allclose(values / unit, want / unit, atol=1e-13)
    assert (np.diff(values) <= 0).all()
    transposed = vectors.transpose(0, 2, 1)
    assert np.abs(transposed @ vectors - np.eye(size)).max() < 1e-13
    assert np.abs((vectors * values[:, None] @ transposed - matrices) / unit[:, None]).max() < 1e-13


@pytest.mark.parametrize("size", [2, 5, 16])
def test_no_result_depends_on_the_matrices_beside_it(size):
    matrices = covariances(size)
    for matrix, *together in zip(matrices, *decompose(matrices), strict=True):
        for alone, want in zip(decompose(matrix[None]), together, strict=True):
            assert_array_equal(alone[0], want)
