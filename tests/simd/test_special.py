"""The vectorised special functions against NumPy's, on scalars and in lanes."""

import functools

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsim.simd import special
from fastsim.simd.lanes import LANES, load, store

COUNT = 4096


@functools.cache
def _loop(in_lanes):
    @numba.njit
    def results(a, b, exponent):
        exp, less_one = special.exp_and_less_one(a)
        return exp, less_one, special.tanh(a), special.hypot(a, b), special.power(a, exponent)

    @numba.njit
    def loop(x, y, exponent, out):
        for i in range(0, len(x), LANES if in_lanes else 1):
            if in_lanes:
                for row, each in enumerate(results(load(x, (i,)), load(y, (i,)), exponent)):
                    store(out, (row, i), each)
            else:
                for row, value in enumerate(results(x[i], y[i], exponent)):
                    out[row, i] = value

    return loop


@pytest.fixture(params=[False, True], ids=["scalars", "lanes"])
def apply(request):
    def apply(name, x, y=0.0, exponent=1.0):
        out = np.empty((5, COUNT))
        _loop(request.param)(np.resize(x, COUNT), np.resize(y, COUNT), exponent, out)
        return out[["exp", "expm1", "tanh", "hypot", "power"].index(name), : len(x)]

    return apply


def magnitudes(low, high, seed=0):
    return 10 ** np.random.default_rng(seed).uniform(low, high, COUNT)


@pytest.mark.parametrize("name", ["exp", "expm1", "tanh"])
@pytest.mark.parametrize("least", [-300, -2])
def test_exponentials(apply, name, least):
    x = magnitudes(least, np.log10(700)) * np.resize([1, -1], COUNT)
    assert_allclose(apply(name, x), getattr(np, name)(x), rtol=2e-13)


def test_exponentials_at_their_ends(apply):
    assert_array_equal(apply("exp", [0.0, -701, -1e300, -np.inf]), [1, 0, 0, 0])
    assert_array_equal(apply("expm1", [0.0, -701, -np.inf]), [0, -1, -1])
    assert_array_equal(apply("tanh", [0.0, 400, np.inf, -400, -np.inf]), [0, 1, 1, -1, -1])


@pytest.mark.parametrize("exponent", [0.01, 0.4, 1.0, 2.5, 7.0, 100.0])
def test_power(apply, exponent):
    reach = min(280 / exponent, 300)
    x = magnitudes(-reach, reach)
    assert_allclose(apply("power", x, exponent=exponent), x**exponent, rtol=1e-12)


@pytest.mark.parametrize("exponent", [1.0, 2.5, 100.0])
def test_a_power_out_of_range_stays_out_of_range(apply, exponent):
    zero, small, one, large = apply("power", [0.0, 1e-300, 1, 1e300], exponent=exponent)
    assert 0 <= zero <= small < special.TINY
    assert one == 1
    assert large > special.HUGE


@pytest.mark.parametrize("apart", [1, 300])
def test_hypot(apply, apart):
    x = magnitudes(-300, 300)
    y = -x * magnitudes(-apart, 0, seed=1)
    assert_allclose(apply("hypot", x, y), np.hypot(x, y), rtol=1e-15)
    assert_array_equal(apply("hypot", [0.0, np.nan, np.inf], [0.0, 1, 1]), [0, np.nan, np.inf])


def test_unit_gain_is_a_power_of_two():
    gain = numba.njit(lambda peak: special.unit_gain(peak))
    peaks = magnitudes(-307, 307)
    gains = np.array(list(map(gain, peaks)))
    assert_array_equal(np.frexp(gains)[0], 0.5)
    assert ((peaks * gains >= 1) & (peaks * gains < 2)).all()
    assert all(0 < gain(peak) < np.inf for peak in (0.0, 5e-324, 1.7e308))
