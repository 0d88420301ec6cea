"""Under correlation, a channel that is flat on both sides is left out of the mean."""

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import fastsim as fs


def test_dead_channels_change_nothing(path):
    both = np.random.default_rng(0).standard_normal((12, 5100))
    both[9:] = [[0], [3], [-1e9]]
    got = fs.profile(both[:, :100], both[:, 100:], "correlation")
    assert got.mean() == pytest.approx(1, abs=0.01)
    assert_allclose(got, fs.profile(both[:9, :100], both[:9, 100:], "correlation"), rtol=1e-8)


def test_which_channels_count():
    x = [[1, 2, 3], [5, 5, 5], [7, 7, 7]]
    assert fs.distance(x, [[3, 2, 1], [0, 0, 0], [1, 2, 4]], "correlation") == pytest.approx(1.5)
    assert fs.distance(x[1:], np.ones((2, 3)), "correlation") == 0


@pytest.mark.parametrize("length", [4, 40, 300])
def test_channels_that_die_and_revive(path, length):
    both = np.random.default_rng(length).standard_normal((3, 3000 + length)).cumsum(axis=1)
    query, series = both[:, :length], both[:, length:]
    query[1:], series[1, 500:1500], series[2, 1000:2000], series[0, 1100:1450] = 2, 0, 7, 1
    series[1, 700] = np.nan
    limits = oracles.bounds(query, series, "correlation")
    oracles.assert_within(fs.profile(query, series, "correlation"), limits)
    for choice in {}, {"k": 8}, {"max_distance": 0.6}:
        found = fs.search(query, series, "correlation", **choice)
        oracles.assert_greedy(found, limits, length, **choice)
    watched = fs.watch(query, np.array_split(series, 7, axis=1), "correlation", max_distance=0.6)
    assert [match.start for match in watched] == sorted(found.start)


@pytest.mark.parametrize("length", [4, 60])
@pytest.mark.parametrize("rows", [2, 70])
def test_collections(path, length, rows):
    rng = np.random.default_rng(0)
    cases = rng.standard_normal((rows + 150, 3, length))
    cases[rng.random(cases.shape[:2]) < 0.4] = 5
    X, Y = cases[:rows], cases[rows:]
    low, high = oracles.pair_bounds(X, Y, "correlation")
    oracles.assert_within(fs.pairwise(X, Y, "correlation"), (low, high))
    oracles.assert_within(fs.pairwise(Y, X, "correlation").T, (low, high))
    square = fs.pairwise(cases, metric="correlation")
    oracles.assert_within(square[:rows, rows:], (low, high))
    found = fs.neighbors(X, Y, "correlation", k=20)
    oracles.assert_within(found.distance, (np.sort(low)[:, :20], np.sort(high)[:, :20]))


def test_a_flat_query_finds_every_flat_window_within_a_tiny_limit(path):
    series = np.repeat([[0.0, 0, 0], [1, -1, 0], [0, 1, 1]], [42, 58, 350], axis=1)
    found = fs.search(series[:, :8], series, "correlation", max_distance=5e-13, exclusion=1)
    assert sorted(found.start) == [*range(35), *range(42, 93), *range(100, 443)]
