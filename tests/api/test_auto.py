"""`max_distance="auto"`."""

import dask.array
import numpy as np
import pandas as pd
import pytest

import fastsim as fs
from fastsim.traverse import cut

AUTO = {"max_distance": "auto", "normalize": True}


@pytest.mark.parametrize(
    ("length", "copies"), [(20_000, 1), (3000, 2), (50_000, 7), (26_000, 100), (900_000, 3000)]
)
def test_it_finds_exactly_the_planted_copies(length, copies):
    for seed in range(3):
        query, series, planted = fs.datasets.planted_pattern(length, copies, seed=seed)
        found = fs.search(query, series, **AUTO)
        assert sorted(found.start) == list(planted)
        again = fs.search(query, series, max_distance=found.max_distance, normalize=True)
        assert np.array_equal(again.start, found.start)
        assert again.max_distance == found[:1].max_distance == found.max_distance


@pytest.mark.parametrize("metric", ["manhattan", "correlation", "similb", "chebyshev"])
def test_any_metric_and_a_query_cut_from_the_series(metric):
    _, series, planted = fs.datasets.planted_pattern(40_000, 12, seed=1)
    found = fs.search(series[planted[3] :][:256], series, metric, **AUTO)
    assert sorted(found.start) == pytest.approx(planted, abs=2)


@pytest.mark.parametrize("normalize", [False, True])
def test_with_no_gap_only_the_best_is_kept(normalize):
    rng = np.random.default_rng(0)
    for length in 20, 64, 200:
        noise = rng.standard_normal(30_000)
        for series in noise, noise.cumsum():
            query = series[:length], series[length:]
            found = fs.search(*query, max_distance="auto", normalize=normalize)
            assert found.start.tolist() == fs.search(*query, normalize=normalize).start.tolist()
            assert found.max_distance == found.distance[0]


def test_a_calmer_stretch_is_background():
    rng = np.random.default_rng(0)
    query, series = 3 * rng.standard_normal(64), rng.standard_normal(60_000)
    series[15_000:] += 500
    for start in 1000, 5000, 9000:
        series[start : start + 64] += query
    assert sorted(fs.search(query, series, max_distance="auto").start) == [1000, 5000, 9000]


def test_cycles_with_nothing_between_them_are_all_matches():
    noise = np.random.default_rng(0).standard_normal(20_000)
    series = np.sin(np.arange(20_000) * np.pi / 50) + 0.05 * noise
    assert len(fs.search(series[:190], series, **AUTO)) == 199


def test_the_other_options_and_calls_hold(monkeypatch):
    query, series, planted = fs.datasets.planted_pattern(60_000, 40, seed=2)
    series[planted[0] + 5] = np.nan
    found = fs.search(query, series, **AUTO)
    assert sorted(found.start) == list(planted[1:])
    assert fs.search(query, series, k=5, **AUTO).start.tolist() == found.start[:5].tolist()
    close = fs.search(query, series, exclusion=1, **AUTO)
    assert len(close) == (fs.profile(query, series, normalize=True) <= found.max_distance).sum()
    noise = np.random.default_rng(0).standard_normal(50)
    assert [len(each) for each in fs.search_many([noise, query], series, **AUTO)] == [1, 39]
    lazy = fs.search(query, dask.array.from_array(series, 25_000), **AUTO)
    assert np.array_equal(lazy.start, found.start)
    assert len(fs.search(query, series * np.nan, **AUTO)) == 0
    monkeypatch.setattr(cut, "SURVEYED", 8)
    assert np.array_equal(fs.search(query, series, **AUTO).start, found.start)


@pytest.mark.parametrize("exclusion", [None, 180])
def test_heartbeats(data, exclusion):
    lead = np.load(data / "search/mitdb_100/signal.npy")[:, 0]
    labels = pd.read_csv(data / "search/mitdb_100/annotations.csv")
    beats = labels.iloc[:, 0][labels.iloc[:, 1] != "+"].to_numpy()
    found = fs.search(lead[298:478], lead, exclusion=exclusion, **AUTO)
    assert len(found) >= 2260
    assert np.abs(found.start[:, None] + 72 - beats).min(axis=1).max() <= 18
