"""Many delays from one call: of many pairs, and of one pair."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import fastsim as fs

METHODS = ["coherence", "cc", "phat", "scot", "psi", "similb"]


def varied_pair(rng, x_length, y_length):
    """One of many kinds, so that the rows of a batch take different ways through it."""
    length, lag = max(x_length, y_length) + 60, int(rng.integers(60))
    time, noise = np.arange(length), rng.standard_normal(length)
    source = [
        noise,
        noise.cumsum(),
        np.sin(time / rng.uniform(2, 9)),
        np.exp(-(((time - length / 2) / 8) ** 2)),
        (noise > 2).astype(float),
        np.ones(length),
    ][rng.integers(6)]
    x, y = source[lag:][:x_length].copy(), source[:y_length] * rng.choice([1, -2])
    if rng.random() < 0.2:
        y = rng.standard_normal(y_length)
    x += rng.choice([0, 0.02]) * rng.standard_normal(x_length)
    start = rng.integers(x_length)
    x[start : start + rng.choice([0, 1, 25])] = rng.choice([np.nan, -9999])
    return x, y


def assert_rows_are_single_delays(X, Y, **options):
    table = fs.delay_pairs(X, Y, **options)
    singles = [fs.delay(x, y, **options) for x, y in zip(X, Y, strict=True)]
    assert_array_equal(table.found, [each.found for each in singles])
    for name in "lag", "score", "stderr", "period":
        want = np.array([getattr(each, name) for each in singles], float)
        assert_allclose(getattr(table, name), want, rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("max_lag", [None, (-20, 80)])
def test_each_row_is_that_pairs_delay(method, max_lag):
    rng = np.random.default_rng(0)
    X, Y = map(np.array, zip(*(varied_pair(rng, 500, 420) for _ in range(40)), strict=True))
    assert_rows_are_single_delays(X, Y, method=method, max_lag=max_lag)


@pytest.mark.parametrize("seed", range(4))
def test_lists_of_any_lengths(seed):
    rng = np.random.default_rng(seed)
    lengths = [*rng.integers(100, 1500, (60, 2)), (150_000, 140_000), (200, 3000), (200, 3000)]
    assert_rows_are_single_delays(*zip(*(varied_pair(rng, *two) for two in lengths), strict=True))


def test_complex_rows():
    rng = np.random.default_rng(0)
    source = rng.standard_normal((9, 330)) + 1j * rng.standard_normal((9, 330))
    assert_rows_are_single_delays(source[:, 30:], 1j * source[:, :-30])
    assert_allclose(fs.delay_pairs(source[:, 30:], 1j * source[:, :-30]).lag, 30, atol=1e-3)


@pytest.mark.parametrize("workers", [1, 3])
def test_one_series_meets_every_row(workers):
    source, lags = np.random.default_rng(0).standard_normal(700), np.arange(600) % 100
    rows = np.array([source[100 - lag :][:500] for lag in lags], np.float32)
    table = fs.delay_pairs(source[100:600], rows, rate=50, workers=workers)
    assert_allclose(table.seconds, lags / 50, atol=1e-4)
    assert table.found.all()
    assert_allclose(fs.delay_pairs(rows, source[100:600]).lag, -lags, atol=1e-3)
    assert list(table.to_frame()) == ["lag", "seconds", "score", "found", "stderr", "period"]


def test_a_frames_columns_and_mapped_series_are_rows(tmp_path):
    source = np.random.default_rng(0).standard_normal(700)
    frame = pd.DataFrame({"near": source[97:597], "far": source[60:560]})
    assert_allclose(fs.delay_pairs(source[100:600], frame).lag, [3, 40], atol=1e-3)
    np.save(tmp_path / "rows.npy", frame.to_numpy().T)
    mapped = list(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    assert_allclose(fs.delay_pairs(source[100:600], mapped).lag, [3, 40], atol=1e-3)


def test_rows_that_do_not_pair_up_are_refused():
    with pytest.raises(ValueError, match="X has 3 rows and Y has 2"):
        fs.delay_pairs(np.ones((3, 50)), np.ones((2, 50)))
    with pytest.raises(ValueError, match="max_lag"):
        fs.delay_pairs([np.ones(500), np.ones(20)], np.ones(20), max_lag=(-300, -100))


def noise(length, seed, band=None):
    white = np.random.default_rng(seed).standard_normal(length)
    if band is None:
        return white
    filtered = signal.sosfilt(signal.butter(4, band, "bandpass", output="sos"), white)
    return filtered / filtered.std()


@pytest.mark.parametrize("method", ["coherence", "cc", "phat"])
@pytest.mark.parametrize("length", [16_000, 300_000])
def test_peaks_are_a_direct_path_and_its_echoes(method, length):
    source = noise(length + 500, 0)
    y = source[480:-20] + 0.6 * source[400:-100] - 0.4 * source[250:-250]
    peaks = fs.delay_peaks(source[500:], y + 0.05 * noise(length, 1), k=6, method=method, rate=10)
    assert_allclose(peaks.lag, [20, 100, 250], atol=0.1)
    assert_array_equal(np.sign(peaks.score), [1, 1, -1])
    assert peaks.found.all()
    assert_array_equal(peaks.seconds, peaks.lag / 10)
    assert peaks.lags[peaks.curve.argmax()] == 20
    assert len(fs.delay_peaks(source[500:], y, k=2, method=method).to_frame()) == 2


@pytest.mark.parametrize("seed", range(5))
def test_two_equal_talkers_are_both_found(seed):
    first, second = noise(16_100, seed, (0.02, 0.3)), noise(16_100, seed + 9, (0.05, 0.5))
    x, y = first[50:-50] + second[50:-50], first[20:-80] + second[62:-38]
    peaks = fs.delay_peaks(x + 0.1 * noise(16_000, 20), y + 0.1 * noise(16_000, 21))
    assert_allclose(np.sort(peaks.lag), [-12, 30], atol=0.3)
    assert peaks.found.all()


@pytest.mark.parametrize("seed", range(5))
def test_side_lobes_are_no_other_peaks(seed):
    source = noise(16_025, seed, (0.2, 0.24))
    x, y = source[25:] + 0.1 * noise(16_000, 20), source[:-25] + 0.1 * noise(16_000, 21)
    assert_allclose(fs.delay_peaks(x, y, k=5).lag, [25], atol=0.2)


def test_repeats_are_no_other_peaks():
    source = np.tile(noise(130, 0), 40)
    peaks = fs.delay_peaks(source[9:], source[:-9], k=5)
    assert_allclose([peaks.lag, peaks.period], [[9], [130]], atol=0.01)


def test_the_echoes_of_a_pulse_are_peaks():
    def pulse(time):
        return np.exp(-((time / 9) ** 2) / 2) * np.sin(time / 2)

    time = np.arange(2000) - 100
    y = pulse(time - 300) + 0.6 * pulse(time - 530) + 0.3 * pulse(time - 1010)
    peaks = fs.delay_peaks(pulse(time) + 0.01 * noise(2000, 0), y + 0.01 * noise(2000, 1), k=5)
    assert_allclose(peaks.lag, [300, 530, 1010], atol=0.3)
    assert peaks.found.all()


@pytest.mark.parametrize("y", [noise(3000, 1), np.ones(3000)], ids=["unrelated", "constant"])
def test_with_nothing_to_find_the_one_peak_is_not_found(y):
    assert fs.delay_peaks(noise(3000, 0), y).found.tolist() == [False]


def test_the_peaks_of_complex_signals():
    source = noise(5100, 0) + 1j * noise(5100, 1)
    y = source[90:-10] + 0.6j * source[:-100] + 0.4 * source[50:-50]
    assert_allclose(fs.delay_peaks(source[100:], y, k=5).lag, [10, 100, 50], atol=0.3)
