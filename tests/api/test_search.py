"""The best matches of a query in a series."""

import dataclasses
import tracemalloc
from functools import cache

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.runtime import tiling

Q = np.array([1.0, 3, 2, 5])
T = np.array([4.0, 0, 1, 3, 2, 5, 0, 2])
# An exact copy need not be the best match under similb, nor is it at distance 0.
TRUE_METRICS = [m for m in oracles.METRICS if m != "similb"]

every_metric = pytest.mark.parametrize("metric", oracles.METRICS)
both_ways = pytest.mark.parametrize("normalize", [False, True], ids=["plain", "normalized"])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("metric", TRUE_METRICS)
@pytest.mark.parametrize("margin", [0, 5000])
def test_a_tiny_copy_passes_a_tight_limit(path, metric, margin):
    # Whole numbers far apart, so that nothing in the margin comes near the query's shape.
    series = np.insert(np.tile([0.0, 100], margin), margin, T)
    got = fs.search(1e-6 * Q, 1e-6 * series, metric, normalize=True, max_distance=1e-8)
    assert_array_equal(got.start, [margin + 2])
    assert_array_equal(got.stop, [margin + 6])
    assert_array_equal(got.distance, [0])


@every_metric
@pytest.mark.parametrize(("length", "want"), [(9, [0, 2, 4]), (3000, [0, 2, 4, 6, 8])])
def test_a_ramp_ties_everywhere(path, metric, length, want):
    got = fs.search(np.arange(4), np.arange(length), metric, normalize=True, k=5)
    assert_array_equal(got.start, want)


@pytest.mark.parametrize(
    ("query", "series", "options"),
    [(Q + 100, T, {"max_distance": 1}), (Q, np.full(200, np.nan), {"k": 3})],
)
def test_no_match(path, query, series, options):
    got = fs.search(query, series, **options)
    assert got.start.shape == got.stop.shape == got.distance.shape == (0,)
    assert got.start.dtype.kind == "i"


def assert_found_at(starts, total, metric, normalize):
    query, background = noise(8, seed=1), noise(total)
    want = oracles.distance(query, query, metric, normalize)
    for start in starts:
        series = background.copy()
        series[start : start + 8] = query
        # Under similb and sigmoid other windows can do as well as a copy, so ask for them all.
        got = fs.search(
            query, series, metric, normalize=normalize, max_distance=want + 1e-9, exclusion=1
        )
        assert_allclose(got.distance[got.start == start], [want], atol=1e-9, err_msg=f"{start=}")


@every_metric
@both_ways
def test_a_copy_at_every_start(force, metric, normalize):
    force(fast=True, tile_length=64)
    assert_found_at(range(143), 150, metric, normalize)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "similb"])
@both_ways
def test_a_copy_round_a_full_sized_seam(metric, normalize):
    seam = tiling.TILE_LENGTH
    assert_found_at([0, *range(seam - 9, seam + 9), seam + 92], seam + 100, metric, normalize)


@every_metric
def test_query_as_long_as_the_series(path, metric):
    got = fs.search(Q, T[:4], metric, k=3)
    assert_array_equal(got.start, [0])
    assert_allclose(got.distance, [oracles.distance(Q, T[:4], metric)], rtol=1e-8)


@cache
def case(metric, normalize, channels, length):
    """A walk with gaps and noisy copies. Cached, since the oracle is slow and serves all paths."""
    query = 0.2 * noise(channels, length, seed=1).cumsum(axis=1)
    series = 0.2 * noise(channels, 3 * length + 400).cumsum(axis=1)
    for start in (60, length + 250):
        series[:, start : start + length] = query + 0.05 * noise(channels, length, seed=start)
    series[-1, [10, length + 200]] = np.nan, np.inf
    return query, series, oracles.bounds(query, series, metric, normalize)


@every_metric
@both_ways
@pytest.mark.parametrize(("channels", "length"), [(1, 3), (1, 32), (3, 21), (1, 290)])
def test_agrees_with_oracle(path, metric, normalize, channels, length):
    query, series, limits = case(metric, normalize, channels, length)
    limit = max(float(np.sort(limits[1])[40]), 0)
    for choice in [
        {},
        {"k": 5},
        {"k": 10_000},
        {"k": 7, "exclusion": 1},
        {"k": 3, "exclusion": 100},
        {"max_distance": limit},
        {"max_distance": limit, "k": 3, "exclusion": 2},
    ]:
        got = fs.search(query, series, metric, normalize=normalize, **choice)
        oracles.assert_greedy(got, limits, length, **choice)


@pytest.mark.parametrize("seed", range(40))
def test_a_limit_from_the_first_tile_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    length, k = rng.choice([3, 20, 100]), int(rng.choice([1, 2, 7, 60]))
    exclusion = int(rng.choice([1, 5, 100, 1500]))
    steps = rng.integers(-1, 2, rng.choice([5000, 50_000]) + length).astype(float)
    both = steps.cumsum() if seed % 2 else steps  # whole numbers, so ties are exact and many
    query, series = both[:length], both[length:]
    series[rng.integers(len(series), size=seed % 3 * 20)] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(series, length)
    distances = np.nan_to_num(abs(windows - query).sum(axis=1), nan=np.inf)
    found = fs.search(query, series, "manhattan", k=k, exclusion=exclusion)
    assert_array_equal(found.start, oracles.greedy(distances, exclusion, k))


@every_metric
@both_ways
def test_pruning_loses_nothing_in_a_long_series(metric, normalize):
    walk = 0.02 * noise(150_128).cumsum()
    query, series = walk[:128], walk[128:]
    distances = fs.profile(query, series, metric, normalize=normalize)
    slack = 1e-7 * (1 + abs(distances))
    one, three = (
        fs.search(query, series, metric, normalize=normalize, k=10, workers=n) for n in (1, 3)
    )
    oracles.assert_greedy(one, (distances - slack, distances + slack), 128, k=10)
    assert_array_equal(one.start, three.start)
    assert_array_equal(one.distance, three.distance)


@every_metric
@both_ways
@pytest.mark.parametrize("period", [1, 7, 50])
@pytest.mark.parametrize("copy", [False, True], ids=["stranger", "copy"])
def test_the_lowest_start_wins_a_tie(path, metric, normalize, period, copy):
    series = np.resize(noise(period), 1500)
    query = series[3:23] if copy else noise(20, seed=1)
    # Windows a period apart are the same, so one period gives the whole profile.
    first = oracles.profile(query, series[: period + 19], metric, normalize)
    want = oracles.greedy(np.resize(first, 1481), 10, k=6)
    assert_array_equal(fs.search(query, series, metric, normalize=normalize, k=6).start, want)


@every_metric
@both_ways
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_max_distance_is_inclusive(path, metric, normalize, dtype):
    query, series = noise(20, seed=1).astype(dtype), noise(600).astype(dtype)
    best = fs.search(query, series, metric, normalize=normalize, k=4)
    assert best.distance.dtype == dtype
    limit = best.distance[-1]
    got = fs.search(query, series, metric, normalize=normalize, max_distance=float(limit))
    assert_array_equal(got.start[:4], best.start)
    assert got.distance.max() == limit


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, [3]),
        ({"k": 3}, [3, 2, 4]),
        ({"k": 3, "exclusion": 0}, [3, 2, 4]),
        ({"k": 9, "exclusion": 2}, [3, 6, 0]),
        ({"k": 9, "exclusion": 3}, [3, 6, 0]),
        ({"k": 9, "exclusion": 4}, [3]),
        ({"k": np.int64(2), "exclusion": np.int32(2)}, [3, 6]),
        ({"k": 2**40, "exclusion": 2**40}, [3]),
        ({"max_distance": 2}, [3, 2, 4]),
        ({"max_distance": np.nextafter(2, 0)}, [3]),
        ({"max_distance": 2, "k": 2}, [3, 2]),
        ({"max_distance": 3, "k": 9}, [3, 2, 4, 6]),
        ({"max_distance": np.inf}, [3, 2, 4, 6, 0, 1]),
        ({"max_distance": 0}, []),
    ],
    ids=str,
)
def test_choice(path, options, want):
    # Against a query of one zero, the series is its own profile.
    series = [4, 5, 2, 1, 2, np.nan, 3]
    assert_array_equal(fs.search([0], series, **options).start, want)
    assert_array_equal(oracles.search([0], series, **options)[0], want)


def test_a_later_match_can_knock_out_two_earlier_ones(path):
    # 1 removes both 2 and 3, so the second match is worse than either. Slid over tile seams.
    for middle in range(20, 180):
        series = np.full(400, 50.0)
        series[[middle - 9, middle, middle + 9, 390]] = 2, 1, 3, 9
        assert_array_equal(fs.search([0], series, k=2, exclusion=10).start, [middle, 390])


def test_a_chain_of_exclusions_crosses_every_tile(path):
    # Ever better to the right: the last window decides every pick before it.
    got = fs.search([0], np.arange(1000, 0, -1), max_distance=2000, exclusion=7)
    assert_array_equal(got.start, np.arange(999, -1, -7))


@pytest.mark.parametrize("metric", TRUE_METRICS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_a_copy_beside_a_spike_at_any_scale(path, metric, scale, offset):
    series = noise(1000)
    series[499] = 1e12
    series = scale * series + offset
    got = fs.search(series[500:540], series, metric, normalize=True)
    assert_array_equal(got.start, [500])
    assert_array_equal(got.distance, [0])


@pytest.mark.parametrize("metric", ["euclidean", "similb", "similb_kernel"])
@both_ways
def test_complex(path, metric, normalize):
    signal = noise(530) + 1j * noise(530, seed=1)
    got = fs.search(signal[:30], signal[30:], metric, normalize=normalize, k=4)
    starts, distances = oracles.search(signal[:30], signal[30:], metric, normalize=normalize, k=4)
    assert_array_equal(got.start, starts)
    assert_allclose(got.distance, distances, rtol=1e-8)


def test_matches_describe_themselves():
    got = fs.search(Q, T, "manhattan", normalize=True)
    assert "manhattan" in repr(got)
    assert "normali" in repr(got)
    assert repr(got) != repr(fs.search(Q, T, "manhattan"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        got.start = None


def test_to_frame():
    pytest.importorskip("pandas")
    frame = fs.search(Q, T).to_frame()
    assert frame.to_dict("list") == {"start": [2], "stop": [6], "distance": [0]}


def peak_memory(query, series, **options):
    fs.search(query, series[:100_000], **options)  # The compiler's memory does not count.
    tracemalloc.start()
    try:
        return fs.search(query, series, workers=1, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("period", [1, 4])
@both_ways
def test_millions_of_ties_take_less_memory_than_a_profile(period, normalize):
    series = np.tile(noise(period), 4_000_000 // period)
    got, peak = peak_memory(series[:16], series, k=3, normalize=normalize)
    assert_array_equal(got.start, [0, 8, 16])
    assert peak < series.nbytes


@both_ways
def test_a_long_query_takes_little_memory(normalize):
    series = noise(1_000_000)
    got, peak = peak_memory(series[654_321:664_321], series, normalize=normalize)
    assert_array_equal(got.start, [654_321])
    assert peak < 10 * series.nbytes


def test_robot_dog(data, path):
    folder = data / "search" / "robot_dog"
    query, series = np.loadtxt(folder / "carpet_query.txt"), np.loadtxt(folder / "robot_dog.txt")
    got = fs.search(query, series, normalize=True, k=3)
    assert_array_equal(got.start, [7479, 6999, 7719])
    assert_allclose(got.distance, [3.954503, 4.103417, 4.331618], atol=1e-6)


def test_heartbeats(data):
    folder = data / "search" / "mitdb_100"
    lead = np.load(folder / "signal.npy", mmap_mode="r")[:, 0]
    labels = np.loadtxt(folder / "annotations.csv", str, delimiter=",", skiprows=1)
    beats = labels[labels[:, 1] != "+", 0].astype(int)
    got = fs.search(lead[298:478], lead, normalize=True, max_distance=8)
    assert len(got.start) == 2271
    # The query's own beat is 72 samples in.
    assert abs(got.start[:, None] + 72 - beats).min(axis=1).max() <= 18


def test_back_to_back_heartbeats(data):
    lead = np.load(data / "search" / "mitdb_100" / "signal.npy", mmap_mode="r")[:, 0]
    assert len(fs.search(lead[280:568], lead, "correlation", max_distance=0.3)) == 2265


@pytest.mark.parametrize(("length", "step"), [(1, 1), (4, 2), (5, 3)])
def test_matches_are_half_a_query_apart_by_default(length, step):
    query, series = np.zeros(length), np.zeros(20)
    want = list(range(0, 21 - length, step))
    assert fs.search(query, series, max_distance=0).start.tolist() == want
    assert fs.search_many([query], series, max_distance=0)[0].start.tolist() == want
    assert [match.start for match in fs.watch(query, [series], max_distance=0)] == want
