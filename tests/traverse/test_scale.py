"""Stored arrays, many queries and streams give what a search of the array in memory gives."""

import itertools
import os
import tracemalloc

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scale_cases import assert_same, random_search, random_sizes

import fastsim as fs
from fastsim.runtime import scratch


@pytest.fixture(scope="module")
def recording():
    """Two int16 channels, of which the second is the first 9 samples later."""
    source = (1000 * np.random.default_rng(0).standard_normal(400_009)).astype(np.int16)
    return np.array([source[9:], source[:-9]])


@pytest.fixture(params=["map", "transposed map", "hdf5", "chunked hdf5", "zarr"])
def store(request, tmp_path):
    names = (tmp_path / str(index) for index in itertools.count())

    def save(array):
        path, chunks = next(names), (*array.shape[:-1], 30_011)
        if "map" in request.param:
            order = np.transpose if "transposed" in request.param else np.asarray
            np.save(path, np.ascontiguousarray(order(array)))
            return order(np.load(path.with_suffix(".npy"), mmap_mode="r+"))
        if request.param == "zarr":
            return zarr.create_array(path, data=array, chunks=chunks)
        chunks = chunks if "chunked" in request.param else None
        return h5py.File(path, "w").create_dataset("x", data=array, chunks=chunks)

    return save


def test_stored_arrays(store, recording):
    query, stored = recording[:, 131_000:131_200], store(recording)
    assert_same(fs.search(query, stored, k=5), fs.search(query, recording, k=5))
    out = fs.profile(query, stored, out=store(np.zeros(399_801)))
    assert_array_equal(out[:], fs.profile(query, recording))
    x, y = store(recording[0]), store(recording[1])
    assert fs.delay(x, y, max_lag=50).lag == fs.delay(*recording, max_lag=50).lag
    assert_allclose(fs.delay_matrix(stored, max_lag=50).lag[0], [0, 9], atol=0.01)
    assert_allclose(fs.track_delay(x, y, window=100_000, max_lag=50).lag, 9, atol=0.01)


class Endless:
    """A long series that is made as it is read, and may fail or end early."""

    shape, dtype = (2**31 + 10**6,), np.dtype(np.int16)

    def __init__(self, fail_at=None, short_at=None):
        self.fail_at, self.short_at = fail_at, short_at

    def __getitem__(self, time):
        if self.fail_at and time.stop > self.fail_at:
            raise OSError("bad sector")
        stop = min(time.stop, self.short_at or time.stop)
        return (np.arange(time.start, stop) * 7919 % 1009).astype(np.int16)


@pytest.mark.parametrize(("fault", "error"), [("fail_at", OSError), ("short_at", ValueError)])
def test_a_bad_read_names_its_position(fault, error):
    with pytest.raises(error, match=r"series .* samples \d{6} to \d{6}"):
        fs.search(np.arange(50), Endless(**{fault: 500_000}))


def test_a_truncated_map_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(100_000))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    os.truncate(tmp_path / "x.npy", 128 + 8 * 60_000)
    with pytest.raises(OSError, match="60000 of 100000"):
        fs.search([1, 2, 3], mapped[10:])


def test_a_match_past_two_to_the_31(tmp_path):
    series = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.int16, (2**31 + 10**6,))
    series[2**31 + 5 :][:100] = query = np.arange(100)
    fs.search(query, series[-(10**6) :])
    tracemalloc.start()
    found = fs.search(query, series)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.start[0], found.distance[0]) == (2**31 + 5, 0)
    assert peak < 200 << 20


@pytest.mark.parametrize("seed", range(40))
def test_many_queries(path, seed):
    query, series, options = random_search(seed)
    queries = [query, query[..., :5], series[..., -9:], query[..., ::-1]]
    queries = [np.nan_to_num(each) for each in queries]
    for got, each in zip(fs.search_many(queries, series, **options), queries, strict=True):
        assert_same(got, fs.search(each, series, **options))


def test_no_queries_and_not_a_list():
    assert fs.search_many([], [1, 2, 3]) == []
    with pytest.raises(ValueError, match="use search"):
        fs.search_many([1, 2], [1, 2, 3])


@pytest.mark.parametrize("seed", range(60))
def test_a_stream_in_blocks_of_any_size(path, seed):
    query, series, options = random_search(seed, threshold=True)
    edges = np.cumsum(random_sizes(seed, series.shape[-1]))[:-1]
    want = fs.search(query, series, **options)
    got = list(fs.watch(query, np.split(series, edges, axis=-1), **options))
    assert got == sorted(want, key=lambda match: match.start)


def test_a_match_comes_as_soon_as_it_is_settled():
    series = np.random.default_rng(0).standard_normal(3000)
    given = []
    blocks = (given.append(sample) or [sample] for sample in series)
    match = next(fs.watch(series[1000:1050] + 0.01, blocks, max_distance=1))
    # The last window that could remove it starts 24 later, and is 50 long.
    assert (match.start, len(given)) == (1000, 1074)


@pytest.mark.parametrize("fault", [OSError("unplugged"), np.ones((2, 5)), "text"])
def test_a_stream_that_breaks_has_yielded_what_was_settled(fault):
    def blocks():
        yield [0, 1, 2, 3, 0, 0, 0]
        if isinstance(fault, Exception):
            raise fault
        yield fault

    matches = fs.watch([1, 2, 3], blocks(), max_distance=0.1)
    assert next(matches).start == 1
    with pytest.raises((OSError, ValueError, TypeError), match="sample 7"):
        next(matches)


def test_a_stream_needs_constant_memory():
    block = np.random.default_rng(0).standard_normal(4096)

    def peak(count):
        tracemalloc.start()
        found = sum(1 for _ in fs.watch(block[:64], itertools.repeat(block, count), max_distance=1))
        assert found == count
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(3)
    assert peak(2000)[0] < peak(100)[0] + 100_000


def test_watch_checks_its_arguments_at_once():
    with pytest.raises(ValueError, match="cov="):
        fs.watch([1, 2], [], "mahalanobis", max_distance=1)
    with pytest.raises(TypeError, match="max_distance"):
        fs.watch([1, 2], [], max_distance=None)


@pytest.mark.parametrize("library", ["hdf5", "zarr"])
def test_time_first_data(library, recording, tmp_path):
    if library == "zarr":
        stored = zarr.create_array(tmp_path / "x", data=recording.T, chunks=(50_000, 1))
    else:
        stored = h5py.File(tmp_path / "x", "w").create_dataset("x", data=recording.T)
    with pytest.raises(ValueError, match=r"transposed\(series\)"):
        fs.search(recording[:, :99], stored)
    assert fs.search(recording[:, 5000:5099], fs.transposed(stored)).start == [5000]
    assert_allclose(fs.delay_matrix(fs.transposed(stored), max_lag=50).lag[0], [0, 9], atol=0.01)


def test_a_damaged_collection(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2000, 64)))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    os.truncate(tmp_path / "x.npy", 4096)
    with pytest.raises(OSError, match="X is truncated"):
        fs.neighbors(mapped)

    class OneRow:
        shape, dtype = (6, 4), np.dtype(float)

        def __getitem__(self, cases):
            return np.ones((1, 4))

    with pytest.raises(ValueError, match="cases 0 to 6"):
        fs.pairwise(OneRow())


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    return tracemalloc.get_traced_memory()[1], tracemalloc.stop()


def test_many_queries_need_little_memory_each():
    rng = np.random.default_rng(0)
    queries, series = rng.standard_normal((500, 64)), rng.standard_normal(100_000)
    assert peak_bytes(lambda: fs.search_many(queries, series, normalize=True))[0] < 60 << 20


def test_neighbors_do_not_hold_a_far_larger_reference_set():
    Y = np.random.default_rng(0).integers(-99, 99, (30_000, 128), np.int16)

    def peak_with(count):
        def call():
            scratch.release()  # or the peak would depend on what earlier tests left
            fs.neighbors(Y[:1100], Y[:count], workers=1)

        return peak_bytes(call)[0]

    assert peak_with(30_000) - peak_with(10_000) < Y[10_000:].nbytes / 10
    assert_array_equal(fs.neighbors(Y[-1100:], Y, k=2).index[:, 0], np.arange(28_900, 30_000))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **how: fs.psi(x, **how),
        lambda x, **how: fs.search(x[:50], x, **how),
        lambda x, **how: list(fs.watch(x[:50], [x], max_distance=1, **how)),
        lambda x, **how: fs.pairwise(x.reshape(-1, 50), **how),
        lambda x, **how: fs.delay(x[9:], x, **how),
        lambda x, **how: fs.track_delay(x[9:], x, window=2000, max_lag=20, **how),
        lambda x, **how: fs.matrix_profile(x, 50, **how),
    ],
)
def test_progress_shows_one_bar_with_a_rate_on_standard_error(call, capsys):
    series = np.random.default_rng(0).standard_normal(5000)
    call(series)
    assert capsys.readouterr() == ("", "")
    call(series, progress=True)
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), "/s" in err) == ("", 1, True)
