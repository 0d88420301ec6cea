import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from scipy.io import wavfile

import fastsim as fs

METHODS = ["coherence", "cc", "phat", "scot", "psi", "similb"]
every_method = pytest.mark.parametrize("method", METHODS)
P, P2 = np.array([0, 1, 4, 2, 0, 0, 0, 0]), np.array([0, 0, 0, 1, 4, 2, 0, 0])


def noise(length, seed=0):
    return np.random.default_rng(seed).standard_normal(length)


def narrow(length, band, seed=0):
    filtered = signal.sosfilt(
        signal.butter(4, band, "bandpass", output="sos"), noise(length + 2000, seed)
    )
    return filtered[2000:] / filtered.std()


def cuts(source, lag):
    return source[lag:], source[:-lag]


def shifted(source, lag):
    turn = np.exp(-2j * np.pi * np.fft.fftfreq(len(source)) * lag)
    moved = np.fft.ifft(np.fft.fft(source) * turn)
    return moved if np.iscomplexobj(source) else moved.real


def speech(data):
    files = sorted((data / "delay" / "cmu_arctic").glob("*.wav"))
    return [wavfile.read(file)[1].astype(float) for file in files]


@pytest.mark.parametrize("method", ["coherence", "cc"])
@pytest.mark.parametrize(
    ("x", "y", "lag", "sign"),
    [
        (P, P2, 2, 1),
        (P2, P, -2, 1),
        (P + 1000, 0.001 * P2 + 5, 2, 1),
        (P, -P2, 2, -1),
        (np.int16([0, 200, 300, 0, 0, 0]), np.int16([0, 0, 0, 200, 300, 0]), 2, 1),
        ([1, 4, 2], [0, 0, 0, 0, 1, 4, 2, 0], 4, 1),
        ([0, 0, 0, 0, 1, 4, 2, 0], [1, 4, 2], -4, 1),
    ],
)
def test_small_pulses(x, y, lag, sign, method):
    result = fs.delay(x, y, method=method)
    assert (round(result.lag), np.sign(result.score), result.found) == (lag, sign, True)


@every_method
def test_a_pulse_with_an_empty_bin(method):
    x = np.array([0, 1, -1, 0, 0, 0, 0, 0])
    assert round(fs.delay(x, np.roll(x, 2), method=method).lag) == 2


@every_method
@pytest.mark.parametrize("length", [100, 300, 4000, 300_000])
def test_a_clean_copy(method, length):
    x, y = cuts(noise(length + 7), 7)
    x = x.copy()
    x[length // 2] = np.nan
    result = fs.delay(x, y, method=method, max_lag=40, rate=100)
    assert result.lag == pytest.approx(7, abs=0.05)
    assert result.seconds == result.lag / 100
    assert result.found
    assert result.score == pytest.approx(0.76 if method == "similb" else 1, abs=0.15)
    assert_array_equal(result.lags, np.arange(-40, 41))
    assert result.curve[47] == pytest.approx(result.score, abs=0.02)


@every_method
@pytest.mark.parametrize("flat", [np.zeros(500), np.full(9, 0.1), np.full(500, np.nan)])
def test_nothing_to_estimate_from(method, flat):
    for other in flat, noise(500):
        result = fs.delay(flat, other, method=method)
        assert np.isnan(result.lag)
        assert not result.found


@pytest.mark.parametrize("seed", range(30))
def test_curves_follow_their_definitions(seed, force):
    rng = np.random.default_rng(seed)
    force(tile_length=int(rng.choice([64, 1024, 1 << 17])))
    x, y = (rng.standard_normal(rng.integers(20, rng.choice([60, 3000]))) + 3 for _ in "xy")
    x[rng.integers(len(x))] = np.nan
    low = int(rng.integers(1 - len(x), len(y)))
    limits = (low, low + int(rng.integers(0, 4000))) if seed % 3 else None
    stencil = {"scheme": rng.choice(["discrete", "symmetric"]).item(), "spacing": seed % 2 + 1}

    def overlap(a, b, lag):
        start, stop = max(0, -lag), min(len(a), len(b) - lag)
        return a[start:stop], b[start + lag : stop + lag]

    u, v = x - np.nanmean(x), y - y.mean()

    def products(a, b):
        return np.nansum(a * b)

    def psi(a, b):
        return np.nansum(oracles.psi(a, b, **stencil))

    for method, total in ("cc", products), ("psi", psi), ("similb", None):
        result = fs.delay(
            x, y, method=method, max_lag=limits, **({} if method == "cc" else stencil)
        )
        some = np.flatnonzero([len(overlap(x, y, lag)[0]) > 8 for lag in result.lags])
        some = some[:: len(some) // 40 + 1]
        if total:
            # The sums are divided by the geometric mean of each signal's own, at the chosen lag.
            a, b = overlap(u, v, round(result.lag))
            b = np.where(np.isnan(a) & (method == "cc"), np.nan, b)
            scale = np.sqrt(abs(total(a, a) * total(b, b)))
            want = [total(*overlap(u, v, lag)) / scale for lag in result.lags[some]]
        else:
            pairs = (overlap(x, y, lag) for lag in result.lags[some])
            want = [np.nan_to_num(oracles.similb(*pair, **stencil)) for pair in pairs]
        assert_allclose(result.curve[some], want, atol=1e-9)


def test_fractional_lag_of_gaussians():
    x, y = (np.exp(-((np.arange(128) - at) ** 2) / 18) for at in (60, 62.3))
    result = fs.delay(x, y)
    assert result.lag == pytest.approx(2.3, abs=0.01)
    assert result.found


@pytest.mark.parametrize("method", ["coherence", "cc", "phat", "scot", "psi"])
@pytest.mark.parametrize("lag", [-3.5, 0.25, 11.9])
def test_fractional_lags_have_no_bias(method, lag):
    x = noise(20_000)
    assert fs.delay(x, shifted(x, lag), method=method).lag == pytest.approx(lag, abs=0.003)


@pytest.mark.parametrize("band", [(0.01, 0.02), (0.09, 0.11), (0.49, 0.51), (0.8, 0.85)])
@pytest.mark.parametrize("length", [2000, 16_000, 400_000])
@pytest.mark.parametrize("max_lag", [100, None])
def test_two_cuts_of_narrow_band_noise(band, length, max_lag):
    result = fs.delay(*cuts(narrow(length, band), 25), max_lag=max_lag)
    assert result.lag == pytest.approx(25, abs=0.05)
    assert result.found


def test_a_noisy_narrow_band_does_not_slip_half_a_cycle():
    right = 0
    for seed in range(40):
        x, y = cuts(narrow(16_025, (0.09, 0.11), seed), 25)
        x, y = (s + 1.78 * noise(16_000, seed + n) for s, n in ((x, 100), (y, 200)))
        result = fs.delay(x, y, max_lag=200)
        right += abs(result.lag - 25) < 3 and result.score > 0
    assert right >= 38


@pytest.mark.parametrize("length", [100, 400, 3000])
def test_a_clip_from_the_very_end(length):
    recording = noise(1_000_000).cumsum()
    for x, y, sign in (recording[-length:], recording, 1), (recording, recording[-length:], -1):
        result = fs.delay(x, y)
        assert result.lag == pytest.approx(sign * (1_000_000 - length), abs=0.1)
        assert result.found


def test_a_quiet_clip_of_speech(data):
    recording = np.concatenate(speech(data))
    for start in range(1000, len(recording) - 2000, 9000):
        result = fs.delay(recording[start : start + 2000], recording)
        assert (round(result.lag), result.found) == (start, True)


@pytest.mark.parametrize("method", ["coherence", "cc"])
@pytest.mark.parametrize("kind", ["white", "narrow", "walk", "hum"])
@pytest.mark.parametrize(
    ("length", "trials"), [(100, 100), (1000, 100), (20_000, 30), (300_000, 4)]
)
def test_unrelated_signals_are_not_found(method, kind, length, trials):
    hum = 5 * np.sin(np.arange(length + 300) * 0.11)
    make = {
        "white": noise,
        "narrow": lambda length, seed: narrow(length, (0.05, 0.1), seed),
        "walk": lambda length, seed: noise(length, seed).cumsum(),
        "hum": lambda length, seed: noise(length, seed) + hum[seed % 300 :][:length],
    }[kind]
    found = [
        fs.delay(make(length, 2 * s), make(length, 2 * s + 1), method=method).found
        for s in range(trials)
    ]
    assert sum(found) <= trials // 100


def test_unrelated_speech_is_rarely_found(data):
    voices, rng = speech(data), np.random.default_rng(0)
    found = 0
    for _ in range(200):
        length = rng.integers(1000, 2000)
        x, y = (voices[i][rng.integers(40_000) :][:length] for i in rng.permutation(4)[:2])
        found += fs.delay(x, y).found
    assert found <= 6


@pytest.mark.parametrize(
    "source", [noise(20_000), narrow(20_000, (0.05, 0.1)), noise(20_000).cumsum()]
)
@pytest.mark.parametrize("lag", [103, 130, 900])
def test_a_delay_outside_the_limit_is_not_found(source, lag):
    assert not fs.delay(*cuts(source, lag), max_lag=100).found
    assert fs.delay(*cuts(source, lag), max_lag=(lag - 5, lag)).found


def test_a_weak_signal_in_long_recordings():
    x, y = cuts(0.09 * noise(2_000_123), 123)
    result = fs.delay(x + noise(len(x), 1), y + noise(len(x), 2), max_lag=1000)
    assert (round(result.lag), result.found) == (123, True)


@pytest.mark.parametrize("floor", [0, 3e-4])
@pytest.mark.parametrize("length", [2000, 50_000, 1_000_000])
@pytest.mark.parametrize("at", [40, 800, -80])
def test_a_click_anywhere(length, floor, at):
    x, y = floor * noise(length), floor * noise(length, 1)
    x[at] = y[at + 37] = 1
    assert fs.delay(x, y, max_lag=100).lag == pytest.approx(37, abs=0.05)
    x[at + 1] = y[at + 38] = -0.7
    result = fs.delay(x, y, max_lag=100)
    assert (round(result.lag, 1), result.found) == (37, True)


def test_tones_alone_still_give_their_lag():
    source = sum(np.sin(f * np.arange(8012)) for f in (0.031, 0.077, 0.21))
    x, y = cuts(source, 12)
    result = fs.delay(x + 0.3 * noise(8000), y + 0.3 * noise(8000, 1), max_lag=50)
    assert result.lag == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize("share", [0.001, 0.05, 0.3])
def test_gaps_at_the_same_times_do_not_pull_the_lag_to_zero(share):
    x, y = (s.copy() for s in cuts(noise(20_040).cumsum(), 40))
    gaps = np.random.default_rng(1).random(20_000) < share
    x[gaps] = y[gaps] = np.nan
    assert fs.delay(x, y, max_lag=100).lag == pytest.approx(40, abs=0.1)


def test_error_is_near_the_cramer_rao_bound_and_stderr_covers_it():
    errors, stderrs = [], []
    for seed in range(150):
        x, lag = noise(8000, seed), seed / 7 - 10
        result = fs.delay(
            x + noise(8000, seed + 1000), shifted(x, lag) + noise(8000, seed + 2000), max_lag=50
        )
        errors.append(result.lag - lag)
        stderrs.append(result.stderr)
    bound = np.sqrt(3 * 3 / (np.pi**2 * 8000))
    assert np.sqrt(np.mean(np.square(errors))) < 1.25 * bound
    assert np.mean(np.abs(errors) <= 2 * np.array(stderrs)) >= 0.9
    assert np.median(stderrs) < 1.5 * bound


@every_method
def test_band_chooses_between_two_sources(method):
    low, high = cuts(narrow(8020, (0.05, 0.25)), 20), cuts(narrow(8050, (0.55, 0.8), 1), 50)
    x, y = low[0] + high[0], low[1] + high[1]
    for band, lag in ((20, 130), 20), ((270, 410), 50):
        result = fs.delay(x, y, method=method, rate=1000, band=band, max_seconds=0.1)
        assert (round(result.lag), result.found, result.lags[-1]) == (lag, True, 100)


@every_method
def test_polarity(method):
    source = noise(6000)
    x, y = source[100:], 0.5 * source[90:-10] - source[70:-30]
    for polarity, lag, sign in ("auto", 30, -1), ("positive", 10, 1), ("negative", 30, -1):
        result = fs.delay(x, y, method=method, polarity=polarity, max_lag=60)
        assert (round(result.lag), np.sign(result.score), result.found) == (lag, sign, True)


@every_method
@pytest.mark.parametrize("length", [200, 8000])
def test_complex_signals(method, length):
    x = narrow(length, (0.05, 0.6)) + 1j * narrow(length, (0.05, 0.6), 1)
    gain = 1 if method in ("psi", "similb") else np.exp(2j)
    result = fs.delay(x, gain * shifted(x, 5.3), method=method, max_lag=30)
    assert result.lag == pytest.approx(5.3, abs=0.15 if length < 256 else 0.05)
    assert result.found
    assert result.score > 0.7


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@every_method
def test_scale_and_workers_change_nothing(method, scale):
    x, y = cuts(noise(300_007), 7)
    want = fs.delay(x, y, method=method, max_lag=20, workers=1)
    got = fs.delay(x * scale, y * scale, method=method, max_lag=20)
    assert_allclose(got.curve, want.curve, atol=1e-7)
    assert_array_equal(fs.delay(x, y, method=method, max_lag=20, workers=2).curve, want.curve)


def test_gw150914(data):
    h, l1 = (np.loadtxt(data / "delay" / "gw150914" / f"fig1-observed-{s}.txt")[:, 1] for s in "HL")
    for options in {}, {"max_seconds": 0.01}, {"method": "cc"}:
        result = fs.delay(l1, h, rate=16384, **options)
        assert 6.4e-3 <= result.seconds <= 7.5e-3
        assert result.score < 0


def test_microphone_array(data):
    channels = wavfile.read(data / "delay" / "respeaker" / "array.wav")[1].T
    result = fs.delay_matrix(channels, max_lag=20)
    assert_allclose(result.lag[0], [0, -2, -2, 0], atol=0.3)
    assert result.found.all()


@pytest.mark.parametrize("snr", [-2, 1, 9])
def test_the_papers_echo(snr):
    from fastsim.datasets import echo

    lags = [fs.delay(*echo(snr, seed=seed), method="similb").lag for seed in range(25)]
    assert np.mean(np.abs(np.array(lags) - 300) <= 2) >= 0.9


@pytest.mark.parametrize(
    "options", [{}, {"max_lag": 90}, {"max_lag": (-5, 90)}, {"method": "cc"}, {"method": "psi"}]
)
def test_a_matrix_holds_each_pairs_delay(options):
    source = noise(6000).cumsum()
    signals = [source[50:], source[30:5000] + noise(4970, 1), source, source[:200], np.ones(300)]
    matrix = fs.delay_matrix(signals, rate=10, **options)
    for i, j in zip(*np.triu_indices(5, 1), strict=True):
        one = fs.delay(signals[i], signals[j], **options)
        assert_allclose([matrix.lag[i, j], matrix.score[i, j]], [one.lag, one.score], atol=1e-6)
        assert matrix.found[i, j] == one.found
    assert matrix.lag[2, 0] == pytest.approx(fs.delay(source, signals[0], **options).lag, abs=0.05)
    assert_array_equal(matrix.seconds, matrix.lag / 10)
    assert len(matrix.to_frame()) == 25


def test_align_cuts_to_the_overlap():
    source = (1000 * noise(5000)).astype(np.int16)
    for first, second in (source[300:], source[:4000]), (source[:4000], source[300:]):
        x, y, _ = fs.align(first, second)
        assert_array_equal(x, source[300:4000], strict=True)
        assert_array_equal(y, x)
    with pytest.raises(ValueError, match="found"):
        fs.align(noise(2000), noise(2000, 1))


def drifting(source, ppm, offset):
    time = np.arange(len(source))
    fine = signal.resample_poly(source, 8, 1)
    return np.interp(8 * (time - offset) / (1 + ppm * 1e-6), np.arange(len(fine)), fine)


@pytest.mark.parametrize(("offset", "options"), [(20, {"max_lag": 100}), (30_000, {})])
def test_drift_despite_silence_and_outliers(offset, options):
    x = narrow(400_000, (0.02, 0.5))
    y = drifting(x, 50, offset) + 0.3 * noise(len(x), 1)
    y[100_000:150_000] = 0
    y[250_000:290_000] = y[250_040:290_040].copy()
    track = fs.track_delay(x, y, window=8000, rate=8000, **options)
    assert track.drift_ppm == pytest.approx(50, abs=0.5)
    assert_array_equal(track.center, np.arange(4000, 396_001, 4000))
    assert track.lag[5] == pytest.approx(offset + 50e-6 * track.center[5], abs=0.1)
    assert not track.found[np.abs(track.center + offset - 125_000) < 20_000].any()
    assert list(track.to_frame()) == ["center", "lag", "seconds", "score", "found", "stderr"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"method": "gcc"}, ValueError, "coherence, cc"),
        ({"polarity": "up"}, ValueError, "polarity"),
        ({"max_lag": 0.5}, TypeError, "max_lag"),
        ({"max_lag": -1}, ValueError, "max_lag"),
        ({"max_lag": (5, 1)}, ValueError, "max_lag"),
        ({"max_lag": (900, 999)}, ValueError, "overlap"),
        ({"max_seconds": 1}, ValueError, "rate"),
        ({"max_seconds": 1, "max_lag": 1, "rate": 1}, ValueError, "not both"),
        ({"band": (1, 2)}, ValueError, "rate"),
        ({"band": (1, 9), "rate": 10}, ValueError, "band"),
        ({"rate": 0}, ValueError, "rate"),
        ({"spacing": 2}, TypeError, "spacing"),
        ({"maxlag": 2}, TypeError, "maxlag"),
    ],
)
def test_bad_options(options, error, cause):
    with pytest.raises(error, match=cause):
        fs.delay(noise(500), noise(500), **options)


def test_bad_signals():
    with pytest.raises(ValueError, match="single channel"):
        fs.delay(np.ones((2, 50)), np.ones(50))
    with pytest.raises(ValueError, match="transposed"):
        fs.delay_matrix(np.ones((500, 4)))
    with pytest.raises(ValueError, match="window"):
        fs.track_delay(noise(50), noise(50), window=51)
    with pytest.raises(ValueError, match="max_lag"):
        fs.delay(noise(1_000_000), noise(1_000_000), method="similb")


def brick_wall(length, band, seed):
    spectrum = np.fft.rfft(noise(4 * length, seed))
    frequencies = np.linspace(0, 1, len(spectrum))
    spectrum[(frequencies < band[0]) | (frequencies > band[1])] = 0
    return np.fft.irfft(spectrum)[:length]


@pytest.mark.parametrize("length", [256, 300, 700, 5000])
@pytest.mark.parametrize("floor", [0, 0.1])
@pytest.mark.parametrize("kind", ["low-pass", "brick wall", "chirp", "pulse", "chord"])
def test_short_or_predictable_signals(kind, floor, length):
    time = np.arange(length + 7)
    source = {
        "low-pass": brick_wall(length + 7, (0, 0.05), 0),
        "brick wall": brick_wall(length + 7, (0.2, 0.3), 0),
        "chirp": signal.chirp(time, 0.01, length, 0.2),
        "pulse": np.exp(-((time - length / 2) ** 2) / 200),
        "chord": sum(np.sin(2 * np.pi * f / 16_000 * time) for f in (261.6, 329.6, 392, 523.3)),
    }[kind]
    x, y = (
        cut + floor * source.std() * noise(length, seed) for seed, cut in enumerate(cuts(source, 7))
    )
    result = fs.delay(x, y)
    assert result.lag == pytest.approx(7, abs=1 if floor else 0.01)
    assert result.found or (floor and (length < 700 or kind == "chord"))


@pytest.mark.parametrize("band", [(0, 0.05), (0.2, 0.3)])
def test_unrelated_brick_wall_noise_is_not_found(band):
    pairs = ((brick_wall(600 + s, band, s), brick_wall(600 + s, band, s + 999)) for s in range(200))
    assert sum(fs.delay(x, y).found for x, y in pairs) <= 2


@pytest.mark.parametrize("at", [100, 2200, 4300])
def test_spikes_do_not_outvote_the_rest(at):
    x, y = (cut.copy() for cut in cuts(noise(5007), 7))
    x[at] = 1000
    assert round(fs.delay(x, y).lag) == 7
    assert not fs.delay(x, noise(5000, 1), method="cc").found
    y[3000] = -9999
    assert round(fs.delay(x, y).lag) == 7


def test_a_limit_settles_a_repeating_source():
    result = fs.delay(*cuts(np.tile(noise(100), 200), 10), max_lag=40)
    assert (round(result.lag, 2), result.found) == (10, True)


def test_similb_ignores_vanishing_denominators():
    x, y = (np.exp(-((np.arange(128) - at) ** 2) / 18) for at in (60, 62.3))
    assert fs.delay(x, y, method="similb").lag == pytest.approx(2.3, abs=0.05)
    assert round(fs.delay(P, P2, method="similb").lag) == 2


@pytest.mark.parametrize("length", [500, 2000, 16_000, 300_000])
def test_weak_crosstalk_does_not_win(length):
    source = signal.sosfilt(signal.butter(4, 0.2, output="sos"), noise(length + 200))[100:]
    x, y = (cut / source.std() + 0.05 * noise(length, 1) for cut in cuts(source, 100))
    assert fs.delay(x, y).lag == pytest.approx(100, abs=0.1)


@pytest.mark.parametrize("max_lag", [None, 300])
def test_a_true_lag_of_zero_stands_under_hum_and_drift(max_lag):
    rng, time = np.random.default_rng(0), np.arange(16_000)
    for trial in range(40):
        source, step = rng.standard_normal(16_000), rng.uniform(0.005, 0.3)
        hum = np.sin(step * time + rng.uniform(0, 6, (2, 1)))
        drift = rng.standard_normal((2, 16_000)).cumsum(axis=1) / 30
        x, y = source + 50 * (hum if trial % 4 else drift) + 0.5 * rng.standard_normal((2, 16_000))
        assert abs(fs.delay(x, y, max_lag=max_lag).lag) < 0.5


def test_lags_at_the_very_edge_of_the_overlap():
    for seed in range(60):
        x, y = np.random.default_rng(seed).standard_normal((2, 1000))
        assert not fs.delay(x, y, max_lag=(-1005, -998)).found


@pytest.mark.parametrize("ppm", [0, 50])
@pytest.mark.parametrize("jumps", [[0.5], [0.1], [0.3, 0.6]], ids=str)
def test_a_dropped_buffer_is_no_drift(ppm, jumps):
    x = noise(400_000, 0)
    y = drifting(x, ppm, 40) + 0.1 * noise(len(x), 1)
    for share in jumps:
        y = np.delete(y, slice(int(share * len(x)), int(share * len(x)) + 160))
    track = fs.track_delay(x, y, window=16_000, max_lag=500)
    assert track.drift_ppm == pytest.approx(ppm, abs=1)
