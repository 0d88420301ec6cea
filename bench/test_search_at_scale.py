"""Many files, many cases, and stored or lazy forms that once cost many times the plain one."""

import dask.array
import numpy as np
import pytest
import zarr
from jobs import make_series
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs


def same_starts(ours, theirs):
    assert_array_equal(ours.start, theirs.start)


@pytest.mark.parametrize(("kind", "target"), [("walks", 3), ("noise", 1), ("real", None)])
def test_neighbours_beside_faiss(race, scaled, rng, kind, target):
    faiss = pytest.importorskip("faiss")
    queries, cases = scaled(2000, 2), scaled(50_000, 2)
    X, Y = np.split(make_series(kind, rng, (queries + cases, 256)).astype(np.float32), [queries])

    def agree(ours, theirs):  # FAISS's squares cancel in float32
        assert kind == "real" or (ours.index == theirs[1]).mean() > 0.98
        assert_allclose(ours.distance**2, theirs[0], rtol=1e-2, atol=1e-3)

    race(
        f"5 neighbours of {queries:,} in {cases:,}: {kind}",
        lambda: fs.neighbors(X, Y, k=5),
        {"FAISS": lambda: faiss.knn(X, Y, 5)},
        agree,
        items=queries * cases,
        unit="pairs",
        target=target,
    )


@pytest.mark.parametrize("kind", ["walks", "noise"])
@pytest.mark.parametrize("length", [100_000, 500_000])
def test_200_files(race, scaled, rng, tmp_path, kind, length):
    length = scaled(length)
    query, series = make_series(kind, rng, (256,)), make_series(kind, rng, (200 * length,))
    series[length - 1 :: length] = np.nan  # so that no window of the whole spans two files
    paths = [tmp_path / f"{at}.npy" for at in range(200)]
    for path, part in zip(paths, series.reshape(200, -1), strict=True):
        np.save(path, part)
    race(
        f"search_across: 200 files of {length:,}, {kind}",
        lambda: fs.search_across(query, paths, k=10, normalize=True),
        {"one array": lambda: fs.search(query, series, k=10, normalize=True)},
        lambda ours, theirs: assert_array_equal(ours.source * length + ours.start, theirs.start),
        items=len(series),
        target=0.7,
    )
    for path in paths:
        path.unlink()


def test_auto_on_heartbeats(race, data):
    lead = np.load(data / "search/mitdb_100/signal.npy")[:, 0]
    race(
        'search: max_distance="auto" on an ECG',
        lambda: fs.search(lead[298:478], lead, max_distance="auto", normalize=True),
        {"a known limit": lambda: fs.search(lead[298:478], lead, max_distance=8, normalize=True)},
        same_starts,
        items=len(lead),
    )


def test_dask_with_a_generous_limit(race, scaled, rng):
    query, series = (make_series("walks", rng, (n,)) for n in (2048, scaled(8_000_000)))
    lazy, options = dask.array.from_array(series, 1 << 20, name=False), {"max_distance": 1e9}
    race(
        "Dask: a generous max_distance, query 2,048",
        lambda: fs.search(query, lazy, normalize=True, **options),
        {"in memory": lambda: fs.search(query, series, normalize=True, **options)},
        same_starts,
        items=len(series),
        target=0.33,
    )


def test_zarr_with_a_chunk_for_each_channel(race, scaled, rng, tmp_path):
    series = make_series("walks", rng, (128, scaled(500_000))).astype(np.float32)
    query = series[:, 1000:1064]
    long, short = (
        zarr.create_array(tmp_path / name, data=series, chunks=chunks)
        for name, chunks in [("long", (1, series.shape[1])), ("short", (128, 4096))]
    )
    race(
        "Zarr: one chunk for each of 128 channels",
        lambda: fs.search(query, long, k=3),
        {"short chunks": lambda: fs.search(query, short, k=3)},
        same_starts,
        items=series.size,
        target=0.33,
    )
