"""The measures beside DTW that let time slip. The table's own tests try them in every call."""

import numpy as np
import oracles
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.measures import elastic, own

PARAMS = {
    "dtw": {},
    "adtw": {"penalty": 0.3},
    "lcss": {"epsilon": 0.7},
    "swale": {"epsilon": 0.7, "reward": 1.1, "penalty": 0.3},
    "edr": {"epsilon": 0.7},
    "erp": {"gap": -0.4},
    "msm": {"cost": 0.3},
    "twe": {"stiffness": 0.07, "penalty": 0.3},
    "sbd": {},
}
banded = pytest.mark.parametrize("metric", PARAMS)
with_channels = pytest.mark.parametrize("channels", [1, 2])


def walks(*shape, seed=0):
    return 0.5 * np.random.default_rng([seed, *shape]).standard_normal(shape).cumsum(axis=-1)


@pytest.mark.parametrize(
    ("metric", "x", "y", "params", "want"),
    [
        ("lcss", [1, 2, 3, 4], [2, 9, 4], {"epsilon": 0}, 1 / 3),
        ("lcss", [1, 2, 3], [0, 1, 2], {"epsilon": 0.5, "radius": 0}, 1),
        ("lcss", [[0], [0]], [[3], [4]], {"epsilon": 5}, 0),
        ("swale", [1, 2, 3, 4], [2, 9, 4], {"epsilon": 0}, 50 * 2 + 8 * 3),
        ("edr", [*b"kitten"], [*b"sitting"], {"epsilon": 0}, 3 / 7),
        ("edr", [7, 7, 7, 1], [1], {"epsilon": 0}, 3 / 4),
        ("erp", [5, 1, 2], [1, 2], {}, 5),
        ("erp", [5, 1, 2], [1, 2], {"gap": 4}, 1),
        ("msm", [1, 3], [1, 2, 3], {"cost": 0.5}, 1.5),
        ("msm", [[0, 1, 0, 0], [0, 0, 1, 0]], [[0, 0, 1, 0], [0, 1, 0, 0]], {"cost": 0.25}, 1),
        ("twe", [1, 2], [3], {"stiffness": 0.5}, 2 + 1 + 0.5 + 1),
        ("adtw", [0, 1, 0, 0], [0, 0, 1, 0], {"penalty": 0.125}, 0.5),
        ("sbd", [0, 3, 4, 0], [6, 8, 0, 0], {}, 0),
        ("sbd", [0, 3, 4, 0], [6, 8, 0, 0], {"radius": 0}, 1 - 24 / 50),
        ("sbd", [1], [-1, -1, -1, -1], {}, 1.5),
        ("sbd", [0, 0], [1, 2], {}, 1),
        ("sbd", [0, 0], [0, 0, 0], {}, 0),
        ("dissim", [0, 2], [0, 3, 2], {}, 1),
        ("dissim", [1], [4], {}, 3),
        ("tquest", [1, 0, 0, 0, 0], [1, 0, 0, 1, 1], {}, 2.5),
        ("tquest", [1, 0], [0, 0], {}, np.inf),
        ("tquest", [1, 0], [0, 0], {"threshold": 1}, 0),
    ],
)
def test_known_values(path, metric, x, y, params, want):
    assert oracles.distance(x, y, metric, **params) == pytest.approx(want)
    assert fs.distance(x, y, metric, **params) == pytest.approx(want)
    assert_allclose(fs.pairwise([y] * 9, [x] * 9, metric, **params), want, atol=1e-15)


@banded
@with_channels
@pytest.mark.parametrize("radius", [None, 0, 2, 0.3])
def test_unequal_lengths_in_a_band(force, monkeypatch, metric, channels, radius):
    monkeypatch.setattr(elastic, "_CELLS_A_CALL", 100)
    force(fast=True, many=True)
    X, Y = [walks(channels, n) for n in (1, 18, 21, 36)], walks(7, channels, 21)
    how = {"radius": radius, **PARAMS[metric]}
    limits = oracles.pair_bounds(X, Y, metric, **how)
    oracles.assert_within(fs.pairwise(X, Y, metric, **how), limits)
    oracles.assert_within(fs.pairwise(Y, X, metric, **how).T, limits)


@pytest.mark.parametrize("metric", oracles.ELASTIC)
@with_channels
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("radius", [None, 0, 3])
def test_lanes_and_pruning_change_no_bit_and_no_tie(force, metric, channels, normalize, radius):
    series = np.round(walks(channels, 400), 1)
    series[:, 300:360] = series[:, 40:100]
    windows = sliding_window_view(series, 20, axis=1).swapaxes(0, 1)
    query = series[:, 60:80] + 0.2 * walks(channels, 20)
    how = {"metric": metric, "normalize": normalize, "radius": radius, **PARAMS[metric]}
    direct = np.array([fs.distance(query, window, **how) for window in windows])
    force(fast=True, many=True, tile_length=64)
    assert_array_equal(fs.pairwise([query], windows, **how)[0], direct)
    nearest = fs.neighbors([query], windows, k=5, **how)
    assert_array_equal(nearest.index[0], direct.argsort(kind="stable")[:5])
    assert_array_equal(nearest.distance[0], np.sort(direct)[:5])
    for choice in {"k": 1}, {"k": 4}, {"max_distance": np.sort(direct)[30]}:
        found = fs.search(query, series, **choice, **how)
        assert_array_equal(found.start, oracles.greedy(direct, 10, **choice))
        assert_array_equal(found.distance, direct[found.start])


@pytest.mark.parametrize("metric", ["dtw", "erp", "edr", "twe"])
@pytest.mark.parametrize(
    ("n", "m", "radius"), [(1500, 1500, None), (1101, 2300, 600), (2500, 1300, 900)]
)
@pytest.mark.parametrize("cells", [1 << 28, 100_000])
def test_a_long_pair_in_strips_equals_the_rows(force, monkeypatch, metric, n, m, radius, cells):
    x, y = walks(n), walks(m, seed=1)
    x[:700] = y[-700:] = -0.4  # so that the cheapest path may run along a border
    how = {"metric": metric, "radius": radius, **PARAMS[metric]}
    monkeypatch.setattr(elastic, "_CELLS_A_CALL", cells)
    force(fast=True, many=True)
    assert fs.distance(x, y, **how) == fs.distance(y, x, **how) == fs.pairwise([x], [y], **how)


@pytest.mark.parametrize("metric", ["lcss", "edr", "erp", "msm", "twe", "adtw", "sbd", "dissim"])
@with_channels
@pytest.mark.parametrize("scale", [2.0**-500, 2.0**500])
def test_far_from_unit_scale(path, metric, channels, scale):
    X, params = walks(9, channels, 12), PARAMS.get(metric, {})
    scaled = {name: v * scale ** (1 + (metric == "adtw")) for name, v in params.items()}
    unit = 1 if metric in ("lcss", "edr", "sbd") else scale
    want = fs.pairwise(X, metric=metric, **params)
    assert_allclose(fs.pairwise(scale * X, metric=metric, **scaled) / unit, want, rtol=1e-12)


def test_no_sum_overflows_before_the_distance_does():
    assert_allclose(fs.distance(np.full(2000, 1e303), np.zeros(1500), "dissim"), 1e303)
    assert fs.distance([1e308, -1e308], [1e308, 0, -1e308], "dissim") == 0
    assert fs.distance([1, 2], [1, 4], "twe", stiffness=1e308) == 2


@pytest.mark.parametrize("metric", ["dissim", "tquest"])
def test_a_plain_definition_fills_only_half_of_a_matrix(monkeypatch, metric):
    pairs, compare = [], own.OwnMeasure.compare

    def counted(self, left, i, right, j):
        if i is not j:  # not the trial that times it
            pairs.append(len(i))
        return compare(self, left, i, right, j)

    monkeypatch.setattr(own.OwnMeasure, "compare", counted)
    fs.pairwise(walks(1000, 8), metric=metric)
    assert 0.49 < sum(pairs) / 1000**2 < 0.7


def test_sbd_of_near_twins_does_not_cancel():
    x = np.r_[walks(50), np.zeros(10)]
    y = np.roll(x, 10) + 1e-7 * np.r_[np.zeros(10), walks(50, seed=1)]
    assert_allclose(fs.distance(x, y, "sbd"), fs.distance(x[:50], y[10:], "cosine"), rtol=1e-8)


def test_tquest_on_a_collection(path):
    X = [walks(n) for n in range(1, 30)]
    limits = oracles.pair_bounds(X, X, "tquest", threshold=0.2)
    assert np.isinf(limits).any()
    oracles.assert_within(fs.pairwise(X, metric="tquest", threshold=0.2), limits)
    found = fs.neighbors(X, X, "tquest", k=len(X), threshold=0.2)
    oracles.assert_within(found.distance, np.sort(limits))
    with pytest.raises(ValueError, match="one channel"):
        fs.distance(walks(2, 9), walks(2, 9), "tquest")


@pytest.mark.parametrize("metric", oracles.COUNTING)
def test_epsilon_has_a_default_only_on_a_known_scale(metric):
    x, y = walks(2, 30)
    with pytest.raises(ValueError, match=f"{metric} needs epsilon="):
        fs.distance(x, y, metric)
    want = oracles.distance(x, y, metric, True, epsilon=0.25)
    assert fs.distance(x, y, metric, normalize=True) == pytest.approx(want)
