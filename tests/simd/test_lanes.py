"""Each operation on lanes against NumPy, at whatever width this machine has."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastsim.simd import lanes as v
from fastsim.simd.lanes import load, store

precisions = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def operands(dtype):
    """Two rows of whole numbers, so that sums are exact in any order. Some lanes tie."""
    count = v.LANE_BYTES // np.dtype(dtype).itemsize
    a, b = np.random.default_rng(0).integers(1, 9, (2, count)) * np.resize([1, -1, 1], count)
    b[::4] = a[::4]
    return a.astype(dtype), b.astype(dtype)


@numba.njit
def _lane_by_lane(x, y, out):
    a, b = load(x, (0,)), load(y, (0,))
    total = a
    total += b
    total *= 2
    total -= 1.0
    arithmetic = a + b, a - b, a * b, a / b, 3.0 - a, a / 2, total, v.add(a, b), v.fill(x, 7)
    functions = v.absolute(a), v.sqrt(v.absolute(a)), v.maximum(a, b), v.minimum(a, 2.0)
    moves = v.where(a < b, a, 0.0), v.swap_pairs(a), v.prefix_sums(a), v.suffix_sums(a)
    for row, result in enumerate(arithmetic + functions + moves):
        store(out, (row, 0), result)


@precisions
def test_results_in_lanes(dtype):
    a, b = operands(dtype)
    want = [a + b, a - b, a * b, a / b, 3 - a, a / 2, 2 * (a + b) - 1, a + b, np.full_like(a, 7)]
    want += [abs(a), np.sqrt(abs(a)), np.maximum(a, b), np.minimum(a, 2), np.where(a < b, a, 0)]
    want += [a.reshape(-1, 2)[:, ::-1].ravel(), a.cumsum(), a[::-1].cumsum()[::-1]]
    out = np.empty_like(want)
    _lane_by_lane(a, b, out)
    assert_array_equal(out, want)


@numba.njit
def _compared(x, y):
    a, b = load(x, (0,)), load(y, (0,))
    tests = a < b, a <= b, a > b, a >= b, a == b, (a > 0) & (b < 5), (a < 0) | (b > 5), a == a
    return [(v.lane_bits(each), v.every(each)) for each in tests]


@precisions
@pytest.mark.parametrize("gap", [False, True])
def test_comparisons_fail_on_nan(dtype, gap):
    a, b = operands(dtype)
    if gap:
        a[-1] = np.nan
    want = a < b, a <= b, a > b, a >= b, a == b, (a > 0) & (b < 5), (a < 0) | (b > 5), a == a
    for (bits, every), each in zip(_compared(a, b), want, strict=True):
        assert [bits >> lane & 1 for lane in range(len(a))] == list(each)
        assert every == each.all()


@precisions
def test_results_across_lanes(dtype):
    @numba.njit
    def reduced(x, index):
        a = load(x, (0,))
        return v.lane_sum(a), v.lane_max(a), v.lane(a, index)

    a, _ = operands(dtype)
    for index in range(len(a)):
        a[index] += 20 + index
        assert reduced(a, index) == (a.sum(), a.max(), a[index])


def test_an_extreme_of_nan_is_the_second_operand():
    a, b = operands(np.float64)
    a[0] = b[1] = np.nan
    out = np.empty((17, len(a)))
    _lane_by_lane(a, b, out)
    assert_array_equal(out[11, :2], b[:2])
    assert out[12, 0] == 2


def test_scalars_take_the_same_functions():
    @numba.njit
    def each(a, b):
        chosen = v.where(v.expected(a < b), a, b)
        return v.absolute(a), v.sqrt(b), v.maximum(a, b), v.minimum(a, b), v.add(a, b), chosen

    assert each(-3.0, 4.0) == (3, 2, 4, -3, 1, -3)


def test_loads_and_stores_are_unaligned_and_convert():
    @numba.njit
    def thirds(source, wide, narrow):
        values = v.widen(load(source, (1, 3))) / 3
        store(wide, (1,), values)
        store(narrow, (1,), values)

    count = 2 * v.LANES
    source = np.arange(2 * (count + 3), dtype=np.float32).reshape(2, -1)
    wide, narrow = np.zeros(count + 2), np.zeros(count + 2, np.float32)
    thirds(source, wide, narrow)
    assert_allclose(wide, [0, *source[1, 3:].astype(float) / 3, 0], rtol=1e-15)
    assert_array_equal(narrow, wide.astype(np.float32))


@precisions
def test_the_narrower_kinds_of_lanes(dtype):
    @numba.njit
    def counts(ones):
        panel, register, sixteen = (
            v.panel_zeros(ones),
            v.register_zeros(ones),
            v.sixteen_zeros(ones),
        )
        return (
            v.lane_sum(panel + v.load_like(ones, (0,), panel)),
            v.lane_sum(register + v.load_like(ones, (0,), register)),
            v.lane_sum(sixteen + v.load_like(ones, (0,), sixteen)),
        )

    per_double = 8 // np.dtype(dtype).itemsize
    want = v.PANEL_LANES * per_double, v.REGISTER_LANES * per_double, 16
    assert counts(np.ones(64, dtype)) == want


def test_the_bounds_check_covers_the_last_lane():
    total = numba.njit(boundscheck=True)(lambda x, start: v.lane_sum(load(x, (start,))))
    assert total(np.ones(v.LANES), 0) == v.LANES
    with pytest.raises(IndexError):
        total(np.ones(v.LANES), 1)


def test_whole_lanes_are_alike_on_every_machine():
    assert list(map(v.whole_lanes, [0, 1, 64, 65])) == [0, 64, 64, 128]
    assert v.whole_lanes(1) % (2 * v.LANES) == 0
