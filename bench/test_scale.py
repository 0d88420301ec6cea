import shutil

import dask.array
import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import signal

import fastsim as fs


@pytest.fixture(params=["a walk", "noise"])
def make(request, rng):
    shape = np.cumsum if request.param == "a walk" else np.asarray

    def make(length):
        return shape(rng.standard_normal(length))

    make.kind = request.param
    return make


def test_100_queries(race, scaled, make):
    series, queries = make(scaled(1_000_000)), [make(256) for _ in range(100)]
    race(
        f"search_many: 100 queries in {make.kind}",
        lambda: fs.search_many(queries, series, normalize=True),
        {"100 searches": lambda: [fs.search(query, series, normalize=True) for query in queries]},
        lambda *found: assert_array_equal(*([each.start for each in side] for side in found)),
        items=100 * len(series),
        target=2,
    )


@pytest.mark.parametrize("normalize", [True, False], ids=["z-normalised", "plain"])
def test_watch_blocks_of_4096(race, scaled, make, normalize):
    series = make(scaled(4_000_000))
    query, options = (
        series[1000:1256] + 0.01 * make(256),
        {"max_distance": 3, "normalize": normalize},
    )

    def watch():
        blocks = (series[start : start + 4096] for start in range(0, len(series), 4096))
        return [match.start for match in fs.watch(query, blocks, **options)]

    race(
        f"watch: blocks of 4096, {make.kind}" + ", z-normalised" * normalize,
        watch,
        {"search": lambda: fs.search(query, series, **options)},
        lambda ours, theirs: assert_array_equal(ours, np.sort(theirs.start)),
        items=len(series),
        target=0.5,
    )


def stored_search(kind, path, series):
    """A search of the series as it is stored in one way."""
    if kind == "stream":
        starts = range(0, len(series), 1 << 20)
        return lambda query, **how: max(
            fs.watch(query, (series[i : i + (1 << 20)] for i in starts), **how),
            key=lambda m: m.start,
        )
    if kind == "HDF5":
        series = h5py.File(path / "series.h5", "w").create_dataset("x", data=series)
    elif kind == "Zarr":
        series = zarr.create_array(path / "series.zarr", data=series, chunks=(1 << 20,))
    elif kind == "Dask":
        series = dask.array.from_array(series, 1 << 22, name=False)
    return lambda query, **how: fs.search(query, series, **how)[0]


def recording(path, length, rng):
    """A memory map of int16 noise that wanders, with a query planted near its end."""
    series = np.lib.format.open_memmap(path / "series.npy", "w+", np.int16, (length,))
    piece = signal.lfilter([40], [1, -0.999], rng.standard_normal(min(length, 10_000_019)))
    for start in range(0, length, len(piece)):
        series[start : start + len(piece)] = piece[: length - start]
    series[-1000:-744] = query = (40 * rng.standard_normal(256).cumsum()).astype(np.int16)
    return query, series


@pytest.mark.parametrize("kind", ["memory map", "HDF5", "Zarr", "Dask", "stream"])
@pytest.mark.parametrize("power", [7, 8, 9])
def test_stored(race, size, scaled, rng, tmp_path, kind, power):
    if power > 7 and size != "full":
        pytest.skip("too long for this size")
    query, series = recording(tmp_path, scaled(10**power), rng)
    search = stored_search(kind, tmp_path, series)
    race(
        f"Stored: {kind}, 1e{power} samples",
        lambda: search(query, normalize=True, max_distance=1),
        {},
        lambda ours: assert_array_equal(ours.start, len(series) - 1000),
        items=len(series),
    )
    shutil.rmtree(tmp_path)


def test_three_billion_samples(race, size, rng, tmp_path):
    query, series = recording(tmp_path, 3 * 10**9 if size == "full" else 10**6, rng)
    in_memory = np.array(series)
    race(
        f"Stored: memory map, {len(series):.0e} samples".replace("+0", ""),
        lambda: fs.search(query, series, normalize=True).start,
        {"the same in memory": lambda: fs.search(query, in_memory, normalize=True).start},
        lambda ours, theirs: assert_array_equal([ours, theirs], len(series) - 1000),
        items=len(series),
        target=0.8,
    )
    shutil.rmtree(tmp_path)
