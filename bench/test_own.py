"""A user's compiled function, beside the parallel loop that they would write for it."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastsim as fs


def canberra(x, y):
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i] - y[i]) / (abs(x[i]) + abs(y[i]) + 1e-9)
    return total


def manhattan(x, y):
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i] - y[i])
    return total


def whole_arrays(x, y):
    return np.sqrt(np.abs(x - y)).sum()


FUNCTIONS = {
    "a loop": numba.njit(canberra),
    "a loop with fastmath": numba.njit(manhattan, fastmath=True),
    "array expressions": numba.njit(whole_arrays),
}
every_function = pytest.mark.parametrize("kind", FUNCTIONS)


@every_function
@pytest.mark.parametrize("shape", [(1000, 1000), (1, 100_000)], ids=str)
def test_matrix(race, scaled, rng, kind, shape):
    function, (X, Y) = FUNCTIONS[kind], (rng.standard_normal((scaled(n), 256)) for n in shape)

    @numba.njit(parallel=True)
    def by_prange(X, Y):
        out = np.empty((len(X), len(Y)))
        for j in numba.prange(len(Y)):
            for i in range(len(X)):
                out[i, j] = function(X[i], Y[j])
        return out

    race(
        f"Own measure, {kind}: {len(X):,} × {len(Y):,} series",
        lambda: fs.pairwise(X, Y, function),
        {"prange": lambda: by_prange(X, Y)},
        assert_allclose,
        items=len(X) * len(Y),
        unit="pairs",
        target=0.8,
    )


@every_function
def test_profile(race, scaled, rng, kind):
    function, query, series = FUNCTIONS[kind], rng.random(256), rng.random(scaled(1_000_000))

    @numba.njit(parallel=True)
    def by_prange(query, series):
        out = np.empty(len(series) - len(query) + 1)
        for start in numba.prange(len(out)):
            out[start] = function(query, series[start : start + len(query)])
        return out

    race(
        f"Own measure, {kind}: a profile",
        lambda: fs.profile(query, series, function),
        {"prange": lambda: by_prange(query, series)},
        assert_allclose,
        items=len(series),
        target=0.8,
    )
