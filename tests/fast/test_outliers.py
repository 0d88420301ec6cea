"""A few samples far out of scale must not reach the windows that do not hold them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastsim as fs
from fastsim.traverse.probe import Probe


@pytest.fixture
def noise():
    return np.random.default_rng(0).uniform(-3, 3, 200_000)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("scale", [1e-40, 1e38])
def test_a_copy_at_the_edge_of_float32(noise, metric, scale):
    query = noise[150_000:150_032].astype("f4")
    noise[149_000:151_000] *= scale
    assert fs.search(query, noise.astype("f4"), metric, normalize=True).start == [150_000]


@pytest.mark.parametrize("measure", [fs.similb, fs.similb_kernel, fs.correlation])
def test_a_sentinel_spoils_only_its_own_windows(noise, measure):
    x, y = noise[:3000], noise[:3000] + noise[3000:6000]
    want = measure(x, y, window=20)
    x[10] = 1.7e308
    assert_allclose(measure(x, y, window=20)[50:], want[50:], rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "polynomial", "sigmoid"])
def test_a_query_whose_squares_underflow(noise, metric):
    query, series = 1e-165 * noise[:100], noise[:3000].copy()
    series[200:] *= 1e-165
    got = fs.profile(query, series, metric)[200:]
    want = 1e-65 * fs.profile(1e65 * query, 1e65 * series[200:], metric)
    assert_allclose(got, want, rtol=1e-8)


def test_windows_beside_spikes_keep_the_fast_path(noise, monkeypatch):
    query = noise[1000:3000] + noise[5000:7000]
    want = fs.profile(query, noise, normalize=True)
    noise[::10_000] = 1e12
    direct, computed = Probe.keys, []
    monkeypatch.setattr(Probe, "keys", lambda *a: computed.append(len(a[2])) or direct(*a))
    got = fs.profile(query, noise, normalize=True)
    assert_allclose(got[1:8000], want[1:8000], rtol=1e-8)
    assert sum(computed) < 0.02 * len(noise)


def test_a_gap_in_one_channel_drops_that_time_from_all(noise):
    x, y = noise[:4000].reshape(2, 2, -1)
    want = fs.correlation(x[:, 100:], y[:, 100:])
    x[0, :100] = np.nan
    assert fs.correlation(x, y) == pytest.approx(want)


def test_masks_inside_a_list_are_gaps():
    masked = np.ma.masked_array([1.0, 2, 99, 4, 5, 6], [0, 0, 1, 0, 0, 0])
    assert_allclose(fs.psi([masked]), fs.psi(masked.filled(np.nan)))


@pytest.mark.parametrize("ord", [1, 2, np.inf])
def test_eigenvectors_at_right_angles(ord):
    series = np.random.default_rng(4).integers(0, 2, (3, 1000))
    want = [
        fs.distance(series[:, :16], series[:, i : i + 16], "eigenvectors", ord=ord)
        for i in range(985)
    ]
    assert_allclose(fs.profile(series[:, :16], series, "eigenvectors", ord=ord), want, rtol=1e-8)


@pytest.mark.parametrize("metric", ["mahalanobis", "eros"])
def test_a_fit_to_a_series_that_starts_minute(noise, metric):
    series = noise.reshape(2, -1)
    quiet = np.hstack([1e-170 * series, series])
    got, want = (
        fs.profile(series[:, :5], each, metric)[-99:]
        for each in (quiet, np.hstack([0 * series, series]))
    )
    assert_allclose(got, want, rtol=1e-8)


@pytest.mark.parametrize("metric", ["polynomial", "similb_kernel", "cosine", "sigmoid"])
@pytest.mark.parametrize("spike", [1e6, 1e9, 1e12])
def test_a_collection_whose_middle_case_is_a_spike(path, noise, metric, spike):
    X = noise[:480].reshape(40, 12)
    Y = np.array([X[0], X[1] + spike * np.eye(12)[3]])
    want = [[fs.distance(x, y, metric) for y in Y] for x in X]
    assert_allclose(fs.pairwise(X, Y, metric), want, rtol=1e-8)
