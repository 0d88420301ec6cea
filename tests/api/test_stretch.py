import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.api.stretching import Stretch


def resampled(x, length):
    times = np.linspace(0, 1, length), np.linspace(0, 1, x.shape[-1])
    return np.apply_along_axis(lambda row: np.interp(*times, row), -1, x)


def gesture(length):
    time = np.linspace(0, 1, length)
    return np.sin(9 * time**2) + 2 * time


def with_gestures(places, length=6000):
    series = 0.02 * np.random.default_rng(length).standard_normal(length)
    for start, size in places:
        series[start : start + size] += gesture(size)
    return series


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "dtw"])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_against_a_profile_for_each_length(path, metric, normalize, seed):
    rng, lengths = np.random.default_rng(seed), np.arange(7, 14)
    query, series = (rng.standard_normal((1 + seed % 2, n)).cumsum(axis=1) for n in (10, 400))
    series[:, -8:], series[:, 92:100] = (
        resampled(query, 8) + 0.01 * n * query[:, :8] for n in (1, 2)
    )
    series[0, 100] = np.nan
    how = {"normalize": normalize} | ({"radius": 2} if metric == "dtw" else {})
    table = np.full((len(lengths), 400), np.inf)
    for row, length in zip(table, lengths, strict=True):
        row[: 401 - length] = oracles.profile(resampled(query, length), series, metric, **how)
        row *= 1 if metric == "correlation" else np.sqrt(10 / length)
    best = table.min(axis=0)
    for choice in {"k": 1}, {"k": 6}, {"max_distance": np.sort(best)[60:62].mean()}:
        found = fs.search(query, series, metric, stretch=(0.7, 1.3), **choice, **how)
        starts = oracles.greedy(best, 5, **choice)
        assert_array_equal(found.start, starts)
        assert_array_equal(found.stop, starts + lengths[table[:, starts].argmin(axis=0)])
        assert_allclose(found.distance, best[starts], rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("own", [1, 2, 49, 256, 10_000])
@pytest.mark.parametrize("factors", [(0.7, 1.3), (1.5, 2), (0.1, 0.2), (1, 1)])
def test_the_lengths_span_the_range_in_small_steps(own, factors):
    lengths = np.array(Stretch(*factors, 0).lengths(own, 10**9))
    assert lengths[[0, -1]].tolist() == [max(round(own * f), min(own, 2)) for f in factors]
    assert (np.diff(lengths) <= np.maximum(0.02 * lengths[:-1], 1)).all()
    assert own in lengths or not lengths[0] <= own <= lengths[-1]


@pytest.mark.parametrize("lazy", [False, True])
def test_gestures_at_three_speeds(force, lazy):
    force(tile_length=1024)
    places = [(950, 250), (3000, 200), (5855, 145)]
    series = with_gestures(places)
    if lazy:
        series = pytest.importorskip("dask.array").from_array(series, chunks=1000)
    for choice in {"k": 3}, {"max_distance": "auto"}:
        found = fs.search(gesture(200), series, stretch=(0.7, 1.3), **choice)
        want = [(start, start + size) for start, size in places]
        assert_allclose(sorted(zip(found.start, found.stop, strict=True)), want, atol=3)


@pytest.mark.parametrize("choice", [{"k": 3}, {"max_distance": "auto"}])
def test_quick_matches_back_to_back_do_not_exclude_each_other(choice):
    series = with_gestures([(500, 80), (580, 80), (660, 80)])
    for search, data in (fs.search, series), (fs.search_across, [series]):
        found = search(gesture(200), data, stretch=(0.4, 1), **choice)
        assert sorted(found.start) == [500, 580, 660]


def test_a_series_may_be_shorter_than_the_query():
    how = {"stretch": (0.7, 1.3), "normalize": True}
    assert fs.search(gesture(200), gesture(150), **how).stop.tolist() == [150]
    sources = [gesture(100), gesture(150), with_gestures([(70, 260)])]
    found = fs.search_across(gesture(200), sources, k=2, **how)
    assert [(m.source, m.start, m.stop) for m in found] == [(1, 0, 150), (2, 70, 330)]
    with pytest.raises(ValueError, match="140 at its least stretch"):
        fs.search(gesture(200), gesture(100), **how)


def test_a_tie_keeps_the_length_nearest_to_the_querys(path):
    found = fs.search(np.ones(10), np.ones(28), stretch=(0.7, 1.3), k=9)
    assert (found.stop - found.start).tolist() == [10, 10, 10, 10, 8]


@pytest.mark.parametrize(
    "stretch", [1.3, (1.3, 0.7), (0, 1), (1, np.inf), (1, 2, 3), "12", ((1, 2), 3)]
)
def test_a_bad_stretch(stretch):
    with pytest.raises((TypeError, ValueError), match="stretch"):
        fs.search([1, 2], [1, 2, 3], stretch=stretch)


def test_a_metric_that_cannot_stretch():
    with pytest.raises(ValueError, match="euclidean, correlation, dtw; not manhattan"):
        fs.search([1, 2], [1, 2, 3], "manhattan", stretch=(1, 2))


def test_the_command(command):
    np.save("query.npy", gesture(200))
    np.save("series.npy", with_gestures([(70, 260)]))
    [match] = command("search query.npy series.npy --stretch 0.7 1.3 --json").json["matches"]
    assert (match["start"], match["stop"]) == (70, 330)
