import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.learn import KNeighborsClassifier
from fastsim.measures import elastic

radii = pytest.mark.parametrize("radius", [None, 0, 1, 4, 0.2])
both_ways = pytest.mark.parametrize("normalize", [False, True])


def walks(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).cumsum(axis=-1)


@pytest.mark.parametrize(
    ("x", "y", "radius", "want"),
    [
        ([0, 0, 0], [3, 4, 0], None, 5),
        ([0, 1, 0, 0], [0, 0, 1, 0], 0, np.sqrt(2)),
        ([0, 1, 0, 0], [0, 0, 1, 0], 1, 0),
        ([0, 1, 2], [0, 0, 1, 1, 2, 2, 2, 2], 1, 0),
        ([5], [2, 1], 0, 5),
    ],
)
def test_known_values(path, x, y, radius, want):
    assert (
        fs.distance(x, y, "dtw", radius=radius) == fs.distance(y, x, "dtw", radius=radius) == want
    )
    assert_allclose(fs.pairwise([x] * 9, [y] * 9, "dtw", radius=radius), want)


def test_a_fraction_is_rounded_up_but_not_by_its_own_rounding():
    x, y = np.eye(100)[[20, 28]]
    assert [fs.distance(x, y, "dtw", radius=r) > 0 for r in (0.07, 0.0701)] == [True, False]


def test_a_match_at_the_threshold_is_not_pruned(path):
    assert fs.search(
        [0, 0, 0], [0.03, 0.04, 0], "dtw", max_distance=0.0501
    ).distance == pytest.approx([0.05])


@radii
@both_ways
@pytest.mark.parametrize("lengths", [(17, 17), (9, 30), (30, 8), (1, 5), (50, 41)])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_pair_and_its_path(radius, normalize, lengths, scale, monkeypatch):
    x, y = walks(2, lengths[0]), walks(2, lengths[1], seed=1)
    want = float(oracles.distance(x, y, "dtw", normalize, radius=radius))
    for cells in 1 << 28, 40:
        monkeypatch.setattr(elastic, "_CELLS_A_CALL", cells)
        path = fs.dtw_path(scale * x, scale * y, radius=radius, normalize=normalize)
        assert path.distance == pytest.approx(want * (1 if normalize else scale), rel=1e-10, abs=0)
    steps = np.diff([path.x, path.y], prepend=-1)
    assert set(zip(*steps, strict=True)) <= {(0, 1), (1, 0), (1, 1)}
    assert (path.x[-1] + 1, path.y[-1] + 1) == lengths
    if not normalize:
        assert np.linalg.norm(x[:, path.x] - y[:, path.y]) == pytest.approx(want)


@radii
@both_ways
@pytest.mark.parametrize("channels", [1, 2])
def test_profile(path, radius, normalize, channels):
    query, series = walks(channels, 12) + 1e6, walks(channels, 150, seed=1) + 1e6
    series[0, 70], series[:, 100:120], series[0, 30] = np.nan, 1e6, 1e12
    want = oracles.profile(query, series, "dtw", normalize, radius=radius)
    assert_allclose(
        fs.profile(query, series, "dtw", normalize=normalize, radius=radius),
        want.astype(float),
        rtol=1e-8,
    )


@pytest.mark.parametrize("seed", range(60))
def test_pruned_search_equals_the_unpruned_one(path, seed):
    rng = np.random.default_rng(seed)
    series = walks(seed % 2 + 1, 5000, seed=seed) * 10.0 ** rng.choice([0, 0, -170, 9])
    series = [series, np.round(series), np.diff(series)][seed % 3]
    size = int(rng.integers(2, 70))
    query = series[:, 2000 : 2000 + size] * rng.choice([1, 1.1])
    options = {"normalize": bool(rng.integers(2)), "radius": [None, 0, 2, 0.1][rng.integers(4)]}
    windows = np.lib.stride_tricks.sliding_window_view(series, size, axis=1).transpose(1, 0, 2)
    direct = fs.pairwise(windows, [query], "dtw", **options)[:, 0]
    found = fs.search(query, series, "dtw", k=6, **options)
    assert_allclose(found.distance, direct[found.start], rtol=1e-9)
    oracles.assert_greedy(found, (direct * (1 - 1e-9), direct * (1 + 1e-9)), size, k=6)


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3])
@pytest.mark.parametrize("rate", [50, 2000])
def test_a_cooling_curve_whose_windows_all_but_tie(path, noise, rate):
    curve = 20 + 70 * np.exp(-np.arange(1500) / rate) + noise * np.diff(walks(1501))
    windows = np.lib.stride_tricks.sliding_window_view(curve, 40)
    how = {"metric": "dtw", "normalize": True, "radius": 4}
    for query in curve[700:740], walks(40):
        direct = np.array([fs.distance(query, window, **how) for window in windows])
        found = fs.search(query, curve, k=4, **how)
        assert_array_equal(found.start, oracles.greedy(direct, 20, 4))
        assert_array_equal(found.distance, direct[found.start])


@radii
@both_ways
@pytest.mark.parametrize("ragged", [False, True])
def test_collections(path, radius, normalize, ragged):
    X = [case[:, : 14 - ragged * (i % 5)] for i, case in enumerate(np.round(walks(90, 2, 14)))]
    options = {"normalize": normalize, "radius": radius}
    want = np.array([[fs.distance(x, y, "dtw", **options) for y in X] for x in X[:12]])
    assert want[3, 7] == pytest.approx(
        float(oracles.distance(X[3], X[7], "dtw", normalize, radius=radius))
    )
    assert_allclose(fs.pairwise(X, metric="dtw", **options)[:12], want, rtol=1e-9)
    order = want.argsort(kind="stable")
    assert_array_equal(fs.neighbors(X[:12], X, "dtw", k=3, **options).index, order[:, :3])
    assert_array_equal(fs.neighbors(X, metric="dtw", k=2, **options).index[:12], order[:, 1:3])


@pytest.mark.parametrize(
    ("name", "fraction", "banded", "full"),
    [
        ("CBF", 0.11, 0.0044, 0.0033),
        ("Fish", 0.04, 0.1543, 0.1771),
        ("FaceFour", 0.02, 0.1136, 0.1705),
        ("GunPoint", 0, 0.0867, 0.0933),
        ("ECG200", 0, 0.1200, 0.2300),
        ("Trace", 0.03, 0.0100, 0.0000),
        ("SyntheticControl", 0.06, 0.0167, 0.0067),
        ("Lightning7", 0.05, 0.2877, 0.2740),
        ("Coffee", 0, 0.0000, 0.0000),
        ("Beef", 0, 0.3333, 0.3667),
    ],
)
def test_the_ucr_archives_errors(data, name, fraction, banded, full):
    train, test = (
        np.loadtxt(data / "ucr" / name / f"{name}_{part}.tsv") for part in ("TRAIN", "TEST")
    )
    for radius, want in (fraction, banded), (None, full):
        model = KNeighborsClassifier(metric="dtw", metric_params={"radius": radius})
        accuracy = model.fit(train[:, 1:], train[:, 0]).score(test[:, 1:], test[:, 0])
        assert 1 - accuracy == pytest.approx(want, abs=5e-5)


@pytest.mark.parametrize("radius", [-1, 1.0, 2.5, np.nan, "5", True])
def test_a_bad_radius(radius):
    with pytest.raises((TypeError, ValueError), match="radius"):
        fs.distance([1, 2], [1, 2], "dtw", radius=radius)


def test_too_large_a_job_is_refused():
    with pytest.raises(ValueError, match="smaller radius"):
        fs.distance(np.zeros(10**7), np.zeros(10**7), "dtw")
    with pytest.raises(MemoryError, match="smaller radius"):
        fs.dtw_path(np.zeros(2 * 10**6), np.zeros(2 * 10**6))


def test_very_unequal_lengths_are_no_large_job():
    assert fs.distance(np.ones(5), np.zeros(4_000_000), "dtw") == 2000


@radii
@pytest.mark.parametrize("held", [3, 40])
def test_queries_of_other_lengths_than_the_references(path, radius, held):
    X, Y = [walks(2, n, seed=n) for n in (1, 7, 12, 12, 30, 31, 9, 5)], walks(held, 2, 12)
    want = np.array([[oracles.distance(x, y, "dtw", radius=radius) for y in Y] for x in X], float)
    assert_allclose(fs.pairwise(X, Y, "dtw", radius=radius), want, rtol=1e-9)
    assert_array_equal(fs.neighbors(X, Y, "dtw", radius=radius).index[:, 0], want.argmin(axis=1))
