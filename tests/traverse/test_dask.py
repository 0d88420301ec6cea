import os
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scale_cases import assert_same, random_search, random_sizes

import fastsim as fs
from fastsim.runtime import cluster


def chunked(array, seed):
    return da.from_array(array, (*[1] * (array.ndim - 1), random_sizes(seed, array.shape[-1])))


@pytest.mark.parametrize("seed", range(70))
def test_search_in_chunks_of_any_size(seed, force):
    force(tile_length=256)
    query, series, options = random_search(seed)
    queries, lazy = [query, query[..., :5]], chunked(series, seed % 50 * 2)
    for got, each in zip(fs.search_many(queries, lazy, **options), queries, strict=True):
        assert_same(got, fs.search(each, series, **options))


@pytest.mark.parametrize("seed", range(6))
def test_a_profile_is_lazy(seed, force):
    force(tile_length=256)
    query, series, _ = random_search(seed)
    want = fs.profile(query, series)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = fs.profile(query, chunked(series, seed))
    assert lazy.dtype == want.dtype
    assert_allclose(lazy.compute(), want, rtol=1e-4 if want.dtype == "f4" else 1e-8)
    assert_array_equal(fs.profile(query, chunked(series, seed), out=np.empty_like(want)), lazy)


@pytest.mark.parametrize("options", [{"k": 10}, {"max_distance": np.inf}])
@pytest.mark.parametrize(
    "series", [np.random.default_rng(0).standard_normal(400_000), np.ones(400_000)]
)
def test_only_candidates_come_back(options, series, monkeypatch):
    if series.std() == 0 and "k" not in options:
        pytest.skip("every window ties, so what is picked depends on the chunks before")
    compute, sizes = cluster.compute, []

    def counted(tasks):
        results = compute(tasks)
        sizes.extend(len(found[0].start) for found in results)
        return results

    monkeypatch.setattr(cluster, "compute", counted)
    fs.search(np.arange(50), da.from_array(series, 100_000), exclusion=50, **options)
    assert 0 < sum(sizes) < len(series) / 40


@pytest.mark.parametrize("method", ["coherence", "cc", "psi", "similb"])
def test_delay(method):
    rng = np.random.default_rng(0)
    source = rng.standard_normal(500_030)
    x, y = source[30:], source[:-30] + 20 * rng.standard_normal(500_000)
    want = fs.delay(x, y, method=method, max_lag=(-10, 60))
    for other in chunked(y, 3), y:
        got = fs.delay(da.from_array(x, 70_001), other, method=method, max_lag=(-10, 60))
        assert (got.lag, got.found) == (pytest.approx(want.lag, abs=1e-6), want.found)
        assert_allclose(got.curve, want.curve, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "similb", "mahalanobis"])
def test_collections(metric):
    X, Y = np.random.default_rng(0).integers(0, 4, (2, 150, 2, 6)).astype(float)
    lazy_x, lazy_y = da.from_array(X, ((70, 0, 1, 79), 1, 4)), da.from_array(Y, (60, 2, 6))
    for (left, right), plain in ((lazy_x, None), None), ((lazy_x, lazy_y), Y), ((X, lazy_y), Y):
        matrix = fs.pairwise(left, right, metric).compute()
        assert_allclose(matrix, fs.pairwise(X, plain, metric), rtol=1e-8, atol=1e-12)
        got, want = fs.neighbors(left, right, metric, k=4), fs.neighbors(X, plain, metric, k=4)
        assert_array_equal(got.index, want.index)
        assert_array_equal(got.distance, want.distance)


def test_a_chunk_of_the_wrong_shape_names_its_position():
    lazy = da.ones(30_000, chunks=10_000).map_blocks(lambda block: block[:-1], dtype=float)
    with pytest.raises(ValueError, match=r"samples \d+ to \d+"):
        fs.search([1, 2, 3], lazy)


def test_a_worker_that_ends_during_a_search(tmp_path):
    series = np.random.default_rng(0).standard_normal(600_000).cumsum()
    query, marker = series[299_950:300_050] + 0.01, tmp_path / "ended"

    def end_once(block, block_id):
        time.sleep(0.05)
        if block_id == (5,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as local, distributed.Client(local):
        lazy = da.from_array(series, 50_000)
        got = fs.search(query, lazy.map_blocks(end_once, meta=series[:0]), k=5, normalize=True)
        assert marker.exists()
        assert_same(got, fs.search(query, series, k=5, normalize=True))
        assert round(fs.delay(lazy[40:], lazy, max_lag=99).lag) == 40
        cases = lazy.reshape(-1, 100)[:1200]
        assert_array_equal(fs.neighbors(cases).index, fs.neighbors(cases.compute()).index)


@pytest.mark.parametrize("kind", [float, complex])
def test_a_short_delay_is_the_same_as_in_memory(kind):
    parts = np.random.default_rng(0).standard_normal((2, 2540)).cumsum(axis=1)
    source = parts[0] + 1j * parts[1] if kind is complex else parts[0]
    x, y = source[40:] + np.sin(np.arange(2500) ** 2), source[:-40]
    got = fs.delay(da.from_array(x, 700), da.from_array(y, 900))
    np.testing.assert_allclose(got.curve, fs.delay(x, y).curve, atol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation", "dtw"])
def test_a_twin_in_a_small_last_chunk_loses_the_tie(metric):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(303, 100))
    Y[-1], X = Y[0], Y[0] + 0.1 * rng.normal(size=(200, 100))
    assert not fs.neighbors(X, da.from_array(Y, (300, 100)), metric).index.any()


def test_a_generous_limit_computes_few_windows(monkeypatch):
    from fastsim.traverse.probe import Probe

    keys, counts = Probe.keys, []
    monkeypatch.setattr(Probe, "keys", lambda *args: counts.append(len(args[2])) or keys(*args))
    query, series = np.split(np.random.default_rng(0).standard_normal(400_500).cumsum(), [500])
    options = {"max_distance": 1e9, "normalize": True}
    found = fs.search(query, da.from_array(series, 100_000), **options)
    assert sum(counts) < len(series) / 20
    assert_same(found, fs.search(query, series, **options))
