"""The distance from a query to every window of a series."""

from functools import cache

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs

Q = np.array([1.0, 3, 2, 5])
T = np.array([4.0, 0, 1, 3, 2, 5, 0, 2])
Z = [2.97577, 2.23076, 0, 3.79154, 2.50915]
PLAIN = [4.79583, 3.87298, 0, 6.24500, 4.24264]

every_metric = pytest.mark.parametrize("metric", oracles.METRICS)
both_ways = pytest.mark.parametrize("normalize", [False, True], ids=["plain", "normalized"])
needs_long_double = pytest.mark.skipif(not oracles.HAS_LONG_DOUBLE, reason="no long double")


def walks(length=24, total=400, channels=()):
    rng = np.random.default_rng(length)
    return [0.3 * rng.normal(size=(*channels, n)).cumsum(axis=-1) for n in (length, total)]


def check(query, series, metric="euclidean", normalize=False, **params):
    got = fs.profile(query, series, metric, normalize=normalize, **params)
    oracles.assert_within(got, oracles.bounds(query, series, metric, normalize, **params))
    return got


@pytest.mark.parametrize(("normalize", "want"), [(False, PLAIN), (True, Z)])
@pytest.mark.parametrize("source", [fs, oracles], ids=["package", "oracle"])
def test_known_values(path, source, normalize, want):
    assert_allclose(source.profile(Q, T, normalize=normalize), want, rtol=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "correlation", "similb"])
def test_the_bounds_reject_a_small_error(metric):
    query, series = walks()
    limits, exact = oracles.bounds(query, series, metric), oracles.profile(query, series, metric)
    oracles.assert_within(exact, limits)
    with pytest.raises(AssertionError):
        oracles.assert_within(exact * (1 + 1e-7), limits)


DISGUISES = {
    "tiny": lambda x: x * 1e-9,
    "offset": lambda x: x + 1e9,
    "float32 offset": lambda x: (x + 1e4).astype(np.float32),
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
@pytest.mark.parametrize("margin", [0, 40_000])
def test_known_values_in_disguise(path, disguise, margin):
    series = np.insert(np.random.default_rng(0).normal(size=2 * margin), margin, T)
    got = fs.profile(disguise(Q), disguise(series), normalize=True)
    assert_allclose(got[margin : margin + 5], Z, rtol=1e-4)


@every_metric
@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_normalizing_removes_scale_and_offset(path, metric, disguise):
    series = np.tile(T, 30)
    got = fs.profile(disguise(Q), disguise(series), metric, normalize=True)
    want = oracles.profile(Q, series, metric, True)
    assert_allclose(got, want, rtol=1e-4 if got.dtype == np.float32 else 1e-8, atol=1e-6)


def test_known_values_after_a_spike_and_a_gap(path):
    assert_allclose(fs.profile(Q, [1e12, *T], normalize=True)[1:], Z, rtol=1e-5)
    got = fs.profile(Q, [T[0], np.nan, *T[2:]], normalize=True)
    assert_allclose(got, [np.inf, np.inf, *Z[2:]], rtol=1e-5)


def test_known_values_of_a_flat_query(path):
    got = fs.profile([7, 7, 7], [0.1, 0.1, 0.1, 0.1, 2, 5], normalize=True)
    assert_allclose(got, [0, 0, np.sqrt(3), np.sqrt(3)], rtol=1e-8)


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("repeats", [1, 200])
def test_a_high_power_neither_overflows_nor_vanishes(path, scale, repeats):
    got = fs.profile([0, 0], scale * np.tile([3, 4], repeats), "minkowski", p=1000)
    assert_allclose(got, np.full(2 * repeats - 1, 4 * scale), rtol=1e-8)


@cache
def case(metric, normalize, channels, gaps, length):
    """Cached, since the oracle takes far longer than the package and serves three paths."""
    query, series = walks(length, length + 200, channels)
    if gaps:
        np.atleast_2d(series)[-1, [0, 20, 21, -30]] = np.nan, np.inf, -np.inf, np.nan
    return query, series, oracles.bounds(query, series, metric, normalize)


@every_metric
@both_ways
@pytest.mark.parametrize("channels", [(), (3,)], ids=["1ch", "3ch"])
@pytest.mark.parametrize("gaps", [False, True], ids=["whole", "gaps"])
def test_agrees_with_oracle(path, metric, normalize, channels, gaps):
    for length in (3, 8, 37, 301):
        query, series, limits = case(metric, normalize, channels, gaps, length)
        oracles.assert_within(fs.profile(query, series, metric, normalize=normalize), limits)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("cityblock", {}),
        *[("minkowski", {"p": p}) for p in (1, 1.5, 2, 3, 4, 7, 50, np.inf)],
        *[("similb", {"scheme": s, "spacing": k}) for s in oracles.SCHEMES for k in (1, 3)],
        ("similb_kernel", {"spacing": 4}),
        ("polynomial", {"degree": 1}),
        ("polynomial", {"degree": 2, "gamma": 0.3, "coef0": 0}),
        ("polynomial", {"degree": 5, "gamma": 0.01, "coef0": 2.5}),
        ("rbf", {"gamma": 1e-6}),
        ("rbf", {"gamma": 3}),
        ("sigmoid", {"gamma": 0.01, "coef0": -0.5}),
    ],
    ids=str,
)
@both_ways
def test_parameters(path, metric, params, normalize):
    check(*walks(total=200, channels=(2,)), metric, normalize, **params)


@pytest.mark.parametrize("metric", ["euclidean", "similb", "similb_kernel"])
@pytest.mark.parametrize("channels", [(), (2,)])
@both_ways
def test_complex(path, metric, normalize, channels):
    query, series = (x + 3j * x[..., ::-1] for x in walks(channels=channels))
    assert check(query, series, metric, normalize).dtype == np.float64


@needs_long_double
@every_metric
@both_ways
@pytest.mark.parametrize("trouble", ["offset", "series offset", "spike", "step", "quiet"])
def test_accuracy_in_hard_places(path, metric, normalize, trouble):
    query, series = walks()
    if trouble == "offset":
        query, series = query + 1e8, series + 1e8
    elif trouble == "series offset":
        series += 1e8
    elif trouble == "spike":
        series[[0, 170]] = 1e12, -1e12
    elif trouble == "step":
        series[200:] += 1e7
    else:
        series[100:300] *= 1e-9
    check(query, series, metric, normalize)


@needs_long_double
@every_metric
@both_ways
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e-200), ("f8", 1e200), ("f4", 1e-25), ("f4", 1e25)]
)
def test_extreme_amplitudes(path, metric, normalize, dtype, scale):
    if metric == "polynomial" and scale > 1 and not normalize:
        scale **= 0.1  # Or the answer itself would overflow.
    check(*((scale * x).astype(dtype) for x in walks(total=200)), metric, normalize)


@every_metric
@both_ways
@pytest.mark.parametrize("level", [None, 0, 7], ids=["shaped", "zero", "flat"])
def test_flat_stretches(path, metric, normalize, level):
    query, series = walks(channels=(2,))
    series[:, 50:100], series[:, 150:200], series[0, 250:300] = 0.1, 0, -3
    check(query if level is None else np.full_like(query, level), series, metric, normalize)


@every_metric
def test_the_least_wobble_is_not_flat(path, metric):
    series = np.ones(200)
    series[::7] = np.nextafter(1, 2)
    check(walks()[0], series, metric, normalize=True)


@pytest.mark.parametrize("metric", [m for m in oracles.METRICS if m != "similb"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@both_ways
def test_a_copy_is_at_exactly_zero(path, metric, normalize, dtype):
    series = (walks(total=2000, channels=(2,))[1] + 100).astype(dtype)
    for start, length in [(0, 5), (777, 100), (1700, 300)]:
        query = series[:, start : start + length]
        assert fs.profile(query, series, metric, normalize=normalize)[start] == 0


@every_metric
@both_ways
def test_near_copies(path, metric, normalize):
    query, series = walks()
    for start, error in [(30, 1e-3), (130, 1e-6), (230, 1e-9)]:
        series[start : start + 24] = query + error * np.cos(np.arange(24))
    check(query, series, metric, normalize)


@every_metric
@both_ways
def test_query_as_long_as_the_series(path, metric, normalize):
    assert check(*walks(100, 100), metric, normalize).shape == (1,)


@pytest.mark.parametrize("metric", [m for m in oracles.METRICS if "similb" not in m])
@pytest.mark.parametrize("length", [1, 2])
@both_ways
def test_shortest_queries(path, metric, normalize, length):
    check(*walks(length, 100), metric, normalize)


@every_metric
def test_nothing_but_gaps(path, metric):
    assert_array_equal(fs.profile(Q, np.full(200, np.nan), metric), np.full(197, np.inf))


@every_metric
@both_ways
def test_long_series(metric, normalize):
    query, series = walks(100, 200_000)
    got = fs.profile(query, series, metric, normalize=normalize, workers=3)
    assert_array_equal(got, fs.profile(query, series, metric, normalize=normalize, workers=1))
    for start in (0, 2**16 - 150, 199_701):
        limits = oracles.bounds(query, series[start : start + 299], metric, normalize)
        oracles.assert_within(got[start : start + 200], limits)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_out(path, tmp_path, dtype):
    query, series = (x.astype(dtype) for x in walks())
    series[100] = np.nan
    for out in (np.zeros(377, dtype), np.memmap(tmp_path / "out", dtype, "w+", shape=377)):
        assert fs.profile(query, series, out=out) is out
        assert_array_equal(out, fs.profile(query, series))


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2", ">f4", ">f8", "f4"]
)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "similb"])
def test_sample_types(path, metric, dtype):
    # Integers span their range, so that a difference or a product in their own type would wrap.
    low, high = (-100, 100) if "f" in dtype else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    series = np.random.default_rng(0).uniform(low, high, 220).astype(dtype)
    got = check(series[:20], series[20:], metric)
    assert got.dtype == (np.float32 if "f4" in dtype else np.float64)


def test_mixed_precision_gives_float64():
    query, series = walks()
    assert check(query.astype("f4"), series).dtype == np.float64
    assert check(query, series.astype("f4")).dtype == np.float64


def read_only(x, _):
    x = x.copy()
    x.flags.writeable = False
    return x


def mapped(x, folder):
    np.save(folder / f"{x.size}.npy", x)
    return np.load(folder / f"{x.size}.npy", mmap_mode="r")


def pandas(x, _):
    pd = pytest.importorskip("pandas")
    # The index must play no part in slicing.
    index = np.arange(x.shape[-1])[::-1]
    return pd.Series(x, index) if x.ndim == 1 else pd.DataFrame(x.T, index)


LAYOUTS = {
    "list": lambda x, _: x.tolist(),
    "strided": lambda x, _: np.repeat(x, 3, axis=-1)[..., ::3],
    "reversed": lambda x, _: x[..., ::-1].copy()[..., ::-1],
    "fortran": lambda x, _: np.asfortranarray(x),
    "unaligned": lambda x, _: np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape),
    "unmasked": lambda x, _: np.ma.masked_array(x),
    "read-only": read_only,
    "mapped": mapped,
    "pandas": pandas,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("channels", [(), (2,)])
def test_layouts(path, tmp_path, layout, channels):
    query, series = walks(channels=channels)
    got = fs.profile(layout(query, tmp_path), layout(series, tmp_path), normalize=True)
    assert type(got) is np.ndarray
    oracles.assert_within(got, oracles.bounds(query, series, normalize=True))


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_masked_samples_are_gaps(path, dtype):
    query, series = walks()
    got = check(query, np.ma.masked_array((10 * series).astype(dtype), np.arange(400) == 150))
    assert_array_equal(np.flatnonzero(np.isinf(got)), np.arange(127, 151))


@every_metric
@both_ways
def test_input_is_left_alone(path, metric, normalize):
    query, series = walks()
    series[9] = np.inf
    before = np.r_[query, series]
    fs.profile(query, series, metric, normalize=normalize)
    assert_array_equal(np.r_[query, series], before)
