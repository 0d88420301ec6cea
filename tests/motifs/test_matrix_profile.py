import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastsim as fs


def naive_matrix(series, window, other, normalize, exclusion=None):
    def vectors(values):
        windows = sliding_window_view(np.atleast_2d(values), window, axis=1).transpose(1, 0, 2)
        windows = np.where(np.isfinite(windows), windows, np.nan).astype(np.longdouble)
        if normalize:
            windows = windows - windows[..., :1]
            windows = windows - windows.mean(axis=2, keepdims=True)
            deviation = windows.std(axis=2, keepdims=True)
            windows = windows / np.where(deviation == 0, 1, deviation)
        return windows.reshape(len(windows), -1).astype(float)

    matrix = cdist(vectors(series), vectors(series if other is None else other))
    if other is None:
        i, j = np.indices(matrix.shape)
        matrix[abs(i - j) <= (np.ceil(window / 4) if exclusion is None else exclusion)] = np.inf
    return np.where(np.isnan(matrix), np.inf, matrix)


def hard_series(rng, length, channels):
    noise = rng.standard_normal((channels, length))
    series = [
        noise,
        noise.cumsum(axis=1) + 1e9,
        np.sin(np.arange(length) * np.pi / 10) + 10.0 ** rng.integers(-9, -2) * noise,
        rng.integers(0, 2, noise.shape) * (noise > 1.5) * 1.0,
        noise * 10.0 ** (np.arange(length) // 150 % 3 * 5),
    ][rng.integers(5)]
    for value in rng.choice([1e12, np.nan, np.inf, 0.0, 1e140], rng.integers(3)):
        series[0, rng.integers(length) :][: 60 if value == 0 else 1] = value
    return series


@pytest.mark.parametrize("seed", range(80))
def test_against_the_whole_matrix(path, seed):
    rng = np.random.default_rng(seed)
    channels, window = rng.choice([1, 1, 1, 2]), int(rng.integers(3, 40))
    series = hard_series(rng, rng.integers(window, 700), channels)
    other = hard_series(rng, rng.integers(window, 700), channels) if seed % 3 == 0 else None
    options = {"normalize": seed % 4 > 0, "exclusion": seed % 50 if seed % 3 == 1 else None}
    matrix = naive_matrix(series, window, other, **options)
    result = fs.matrix_profile(series, window, other, **options)
    assert_allclose(
        result.distance, matrix.min(axis=1), rtol=1e-8, atol=1e-9 * options["normalize"]
    )
    paired = np.flatnonzero(result.index >= 0)
    assert_array_equal(paired, np.flatnonzero(np.isfinite(result.distance)))
    assert_allclose(
        matrix[paired, result.index[paired]], result.distance[paired], rtol=1e-8, atol=1e-13
    )


@pytest.mark.parametrize("normalize", [True, False])
def test_a_long_series_with_an_offset_and_spikes(normalize):
    rng = np.random.default_rng(0)
    series = rng.standard_normal(30_000).cumsum() + 1e8
    series[[700, 9000, 21_000]] = 1e13
    series[25_000:25_100] = series[9200:9300]
    result = fs.matrix_profile(series, 100, normalize=normalize)
    for start in [*rng.integers(29_900, size=40), 701, 9001]:
        values = fs.profile(series[start : start + 100], series, normalize=normalize)
        values[max(start - 25, 0) : start + 26] = np.inf
        assert result.distance[start] == pytest.approx(values.min(), rel=1e-8)
    assert (result.distance[9200], result.index[9200]) == (0, 25_000)
    assert_array_equal(
        fs.matrix_profile(series, 100, normalize=normalize, workers=1).index, result.index
    )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("normalize", [True, False])
def test_extreme_scales(scale, normalize):
    series = np.random.default_rng(0).standard_normal(500)
    want, got = (fs.matrix_profile(series * s, 20, normalize=normalize) for s in (1, scale))
    assert_array_equal(got.index, want.index)


def test_a_window_with_no_neighbour():
    result = fs.matrix_profile([1, 3, 2, 5], 4)
    assert (result.distance.tolist(), result.index.tolist()) == ([np.inf], [-1])
    assert len(result.motifs(3)) == len(result.discords(3)) == 0


def test_picks_are_in_order_and_do_not_overlap():
    result = fs.matrix_profile(np.random.default_rng(0).standard_normal(3000).astype("f4"), 50)
    motifs, discords = result.motifs(8), result.discords(8)
    assert (motifs.distance[0], discords.distance[0]) == (
        result.distance.min(),
        result.distance.max(),
    )
    assert motifs.distance.dtype == np.float32
    assert (np.diff(motifs.distance) >= 0).all()
    assert (np.diff(discords.distance) <= 0).all()
    assert np.diff(np.sort([*motifs.start, *motifs.neighbor])).min() >= 50
    assert np.diff(np.sort(discords.start)).min() >= 50


def test_steam_generator(data):
    flow = np.loadtxt(data / "search" / "steamgen" / "steamgen.csv", delimiter=",", skiprows=1)[
        :, 3
    ]
    result = fs.matrix_profile(flow, 640)
    motif, discord = result.motifs(1), result.discords(1)
    assert (motif.start[0], motif.neighbor[0], discord.start[0]) == (643, 8724, 3864)
    assert_allclose([motif.distance[0], discord.distance[0]], [5.491620, 23.476168], atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([1, 2], 3), {}, "window=3"),
        (([1, 2, 3], 2.0), {}, "window"),
        (([1, 2, 3], 3, [1, 2]), {}, "other"),
        (([1, 2, 3], 2, [1, 2]), {"exclusion": 1}, "exclusion"),
        ((np.broadcast_to(0.0, 10**8), 9), {}, "limit"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fs.matrix_profile(*arguments, **options)


@pytest.mark.parametrize("seed", range(8))
def test_twins_that_follow_two_spikes(seed):
    series = np.random.default_rng(seed).standard_normal(4000)
    series[2999:3089], series[[100, 2957]] = series[110:200], 1e9
    assert not fs.matrix_profile(series, 32).distance[110:169].any()


@pytest.mark.parametrize("normalize", [True, False])
def test_a_signal_that_rings_down_to_nothing(normalize):
    series = np.random.default_rng(0).standard_normal(900) * 10.0 ** -np.clip(
        np.arange(900) - 200, 0, 300
    )
    series[50] = 1e300
    result = fs.matrix_profile(series, 8, normalize=normalize)
    for start in range(0, 890, 23):
        values = fs.profile(series[start : start + 8], series, normalize=normalize)
        values[max(start - 2, 0) : start + 3] = np.inf
        assert result.distance[start] == pytest.approx(values.min(), rel=1e-8, abs=0)


def test_a_block_that_is_resumed_often():
    series = np.arange(6000) + 1e-7 * np.random.default_rng(0).standard_normal(6000)
    values = fs.profile(series[:2048], series, normalize=True)
    assert fs.matrix_profile(series, 2048).distance[0] == pytest.approx(values[513:].min(), rel=0.1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("fill", ["constant", "line"])
def test_a_stuck_or_filled_stretch_is_no_motif(data, fill, dtype):
    path = data / "search" / "steamgen" / "steamgen.csv"
    flow = np.loadtxt(path, delimiter=",", skiprows=1)[:, 3]
    flow[2000:2900] = np.linspace(flow[2000], flow[2000 if fill == "constant" else 2899], 900)
    result = fs.matrix_profile(flow.astype(dtype), 640)
    motif = result.motifs(1)
    assert (motif.start[0], motif.neighbor[0]) == (643, 8724)
    assert result.distance[2000] < 0.01
    assert list(result.columns()) == ["distance", "index"]


@pytest.mark.parametrize("joined", [False, True])
def test_straight_runs_beside_a_dead_channel(joined):
    series = np.random.default_rng(0).standard_normal((2, 1000))
    series[0, 100:300], series[0, 600:800] = np.linspace(-7, 9, 200), np.linspace(-3, 2, 200)
    series[0, 900:940], series[1] = series[0, 400:440] + 0.01 * series[1, :40], 5
    parts = (series[:, :500], 40, series[:, 500:]) if joined else (series, 40)
    motif = fs.matrix_profile(*parts).motifs(1)
    assert (motif.start[0], motif.neighbor[0]) == (400, 400 if joined else 900)


def test_a_gentle_curve_is_not_straight():
    wave = (1000 + np.sin(np.arange(3000) * np.pi / 500)).astype("f4")
    assert len(fs.matrix_profile(wave, 600).motifs(1)) == 1


def test_the_windows_of_a_motif_do_not_overlap():
    series = np.random.default_rng(0).standard_normal(1000)
    series[200:270] = np.resize(series[:20], 70)
    result = fs.matrix_profile(series, 50)
    assert (result.distance[200], result.index[200]) == (0, 220)
    motifs = result.motifs(5)
    assert len(motifs) == 5
    assert abs(motifs.start - motifs.neighbor).min() >= 50


@pytest.mark.parametrize("noise", [0, 1e-11, 1e-8, 1e-6])
@pytest.mark.parametrize("channels", [1, 2])
def test_cooling_curves_whose_windows_nearly_tie(noise, channels):
    rng, time = np.random.default_rng(0), np.arange(1200)
    series = 20 + 60 * np.exp(-(time % 700) / np.array([[150], [15]])[:channels])
    series += noise * rng.standard_normal(series.shape)
    series[0, 400], series[-1, 900:960] = np.nan, 3
    want = naive_matrix(series, 24, None, True).min(axis=1)
    assert_allclose(fs.matrix_profile(series, 24).distance, want, rtol=1e-8, atol=1e-9)
