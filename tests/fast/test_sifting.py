"""The bounds that list windows must keep every one within the limit, and should keep few others."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.data.series import Series
from fastsim.fast import plan
from fastsim.fast.products.coarse import CoarseBound
from fastsim.fast.products.recheck import recheck
from fastsim.fast.products.sieve import Sieve
from fastsim.measures.angles import Correlation
from fastsim.measures.base import Layout
from fastsim.measures.norms import Minkowski
from fastsim.runtime.scratch import Scratch
from fastsim.simd import lane_fft, sliding
from fastsim.traverse.probe import Probe
from fastsim.traverse.tiles import Tile

MEASURES = {
    "plain": lambda layout: Minkowski(layout, False),
    "normalised": lambda layout: Minkowski(layout, True),
    "correlation": lambda layout: Correlation(layout, True),
}
TRENDS = ["meter", "ramp", "decay"]
KINDS = [*TRENDS, "noise", "walk", "offset", "spike", "bursts", "clipped", "dead", "tone", "line"]


def signal(kind, rows, length, seed=0):
    noise = np.random.default_rng(seed).standard_normal((rows, length))
    time = np.arange(length) + 100.0 * np.arange(rows)[:, None]
    return {
        "meter": (1 + 0.05 * noise).cumsum(axis=1) + 1e6,
        "ramp": time + 0.1 * noise,
        "decay": 100 * np.exp(-time / length) + 1e-3 * noise,
        "noise": noise,
        "walk": noise.cumsum(axis=1),
        "offset": noise.cumsum(axis=1) + 1e12,
        "spike": noise + 1e9 * (time == 700),
        "bursts": noise * 10.0 ** (time // 400 % 3 * 4),
        "clipped": np.clip(noise.cumsum(axis=1), -9, 9),
        "dead": noise * ((time < 3000) | (np.arange(rows) > 0)[:, None]),
        "tone": np.sin(time / 9),
        "line": time / 3,
    }[kind]


def prepared(measure, query, series):
    count = series.shape[1] - query.shape[1] + 1
    tile = Tile.read(Series(series, "series"), 0, count, query.shape[1] - 1, Scratch())
    probe = plan.probe(measure, query.copy(), count, False)
    return probe, tile, probe.keys(tile.rows, np.arange(count))


@pytest.mark.parametrize("size", [128, 256, 512, 1024, 2048])
def test_products_in_lanes(size):
    rng = np.random.default_rng(size)
    blocks, weights = rng.standard_normal((lane_fft.BLOCKS, size), "f4"), rng.standard_normal(50)
    spectra, roots = blocks.T.copy(), lane_fft.roots_of_unity(size)
    products = np.empty_like(spectra)
    lane_fft.transform(spectra, roots)
    lane_fft.dot_products(spectra, lane_fft.filter_spectra(weights[None], size)[0], roots, products)
    assert_allclose(products[:-49].T, sliding_window_view(blocks, 50, 1) @ weights, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("seed", range(4))
def test_no_window_within_the_limit_is_lost(force, kind, name, seed):
    force(fast=True)
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    rows, length, size = map(int, (rng.choice([1, 3]), rng.integers(16, 200), 256 << seed % 2))
    series = signal(kind, rows, 6000, seed) * 2.0 ** rng.choice([0, 0, -530, -90, 90, 500])
    query = series[:, rng.integers(5000) :][:, :length]
    measure = MEASURES[name](Layout(rows, length))
    probe, tile, keys = prepared(measure, query, series)
    features, normalize = probe.features[0], measure.normalize
    unit = getattr(measure, "gain", 1) * (length**0.5 if normalize else 1)
    sieve = Sieve(features, normalize, size, float(name == "correlation"))
    for limit in np.sort(keys)[[1, 5, 50, 500, 3000]]:
        within, reach = np.flatnonzero(keys < limit * (1 + 1e-15)), float(limit / unit)
        starts = np.empty(len(keys), np.int64)
        for bound in sieve, CoarseBound(features, normalize, max(length // 16, 2)):
            found = bound(tile, len(keys), reach, np.empty(0, bool), starts)
            if found >= 0:
                assert np.isin(within, starts[:found]).all()
                assert len(np.unique(starts[:found])) == found
    starts, bounds = np.arange(len(keys)), np.empty((2, len(keys)))
    scalars = np.inf, float(unit), sliding.rounding(features.size)
    assert recheck(tile.rows, features, normalize, scalars, starts, bounds) == len(keys)
    assert (bounds[0] <= keys).all()
    assert (keys <= bounds[1]).all()


@pytest.mark.parametrize("kind", [*TRENDS, "noise", "walk", "offset", "dead"])
@pytest.mark.parametrize("name", MEASURES)
def test_few_windows_are_left(kind, name):
    series = signal(kind, 2, 30_000)
    probe, tile, keys = prepared(MEASURES[name](Layout(2, 100)), series[:, 900:1000], series)
    limit = np.sort(keys)[20]
    starts = probe.sift(tile, len(keys), limit).start
    assert 20 <= len(starts) < 400
    assert_array_equal(starts[keys[starts] < limit], np.flatnonzero(keys < limit))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["normalised", "correlation"])
def test_brackets_about_a_straight_query_hold_the_definition(kind, name):
    query = signal(kind if kind in [*TRENDS, "line"] else "ramp", 2, 4000, 1)[:, 500:800]
    probe, tile, keys = prepared(MEASURES[name](Layout(2, 300)), query, signal(kind, 2, 4000))
    bounds = np.empty((2, tile.span))
    probe.bracket(tile, np.inf, bounds)
    low, high = bounds[:, : len(keys)]
    assert (low <= keys * (1 + 1e-14)).all()
    assert (keys * (1 - 1e-14) <= high).all()


@pytest.mark.parametrize("kind", TRENDS)
@pytest.mark.parametrize("length", [256, 10_000])
def test_the_profile_of_a_trend_keeps_the_fast_path(kind, length, monkeypatch):
    series = signal(kind, 1, 200_000)[0]
    query, direct, computed = series[70_000:][:length], Probe.keys, []
    monkeypatch.setattr(Probe, "keys", lambda *a: computed.append(len(a[2])) or direct(*a))
    got = fs.profile(query, series, normalize=True)[::4999]
    assert sum(computed) < 0.01 * len(series)
    windows = sliding_window_view(series, length)[::4999]
    assert_allclose(got, [fs.distance(query, w, normalize=True) for w in windows], rtol=1e-8)


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("choice", [{"k": 1}, {"k": 7}, {"k": 4000}])
def test_long_searches_with_gaps_match_the_profile(name, choice):
    series = np.hstack(
        [
            signal(kind, 1, 150_000, i)[0]
            for i, kind in enumerate(("noise", "walk", "meter", "noise"))
        ]
    )
    queries = [series[200_000:200_100] + signal("noise", 1, 100)[0], signal("noise", 1, 70, 1)[0]]
    series[[160_000, 310_000, 310_300]] = np.nan
    options = {"metric": "correlation"} if name == "correlation" else {"normalize": name != "plain"}
    before = series.copy()
    found = fs.search_many(queries, series, exclusion=1, **choice, **options)
    for query, matches in zip(queries, found, strict=True):
        profile = fs.profile(query, series, **options)
        assert_array_equal(matches.start, profile.argsort(kind="stable")[: choice["k"]])
    assert_array_equal(series, before)


@pytest.mark.parametrize("k", [1, 4])
def test_ties_that_cannot_be_picked_are_not_computed(k, monkeypatch):
    bump, length = np.abs(signal("noise", 1, 1000)[0]), 20_000
    query, series = np.r_[bump, np.zeros(length - 1000)], np.zeros(700_000)
    series[19_000:20_000] = bump[::-1]
    planted = [300_000, 400_000, 500_000, 600_000]
    for rank, start in enumerate(planted):
        series[start : start + 1000] = bump + 0.1 * rank * bump[::-1]
    direct, computed = Probe.keys, []
    monkeypatch.setattr(Probe, "keys", lambda *a: computed.append(len(a[2])) or direct(*a))
    assert fs.search(query, series, k=k, normalize=True).start.tolist() == planted[:k]
    assert sum(computed) < 100


@pytest.mark.parametrize("length", [8, 100])
@pytest.mark.parametrize("scale", [1, 1e-160, 1e200])
@pytest.mark.parametrize("live", [0, 2])
def test_correlation_finds_windows_that_are_flat_where_the_query_is(length, scale, live):
    series = scale * signal("walk", 3, 3000)
    series[live:, 1000:2000] = scale
    query = series[:, 1500 : 1500 + length]
    windows = sliding_window_view(series, length, 1).swapaxes(0, 1)
    distances = np.array([fs.distance(query, each, "correlation") for each in windows])
    for limit in 0, 0.1:
        found = fs.search(query, series, "correlation", max_distance=limit, exclusion=1)
        assert_array_equal(np.sort(found.start), np.flatnonzero(distances <= limit))
