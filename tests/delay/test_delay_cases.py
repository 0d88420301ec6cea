"""Signals unlike noise, whose delay is plain to the eye: pulses, edges, waves, relays and logs."""

import numpy as np
import pytest
from scipy import ndimage, special

import fastsim as fs

SEEDS = range(5)


@pytest.fixture(params=SEEDS)
def rng(request):
    return np.random.default_rng(request.param)


def noisy(samples, deviation, rng):
    return samples + deviation * rng.standard_normal(len(samples))


def noisy_pair(shape, time, lag, deviation, rng):
    return noisy(shape(time), deviation, rng), noisy(shape(time - lag), deviation, rng)


def cuts(source, lag):
    """Two views of the source, of which the second is `lag` later."""
    return source[lag:].copy(), source[:-lag].copy()


def assert_found(result, lag, within):
    assert result.lag == pytest.approx(lag, abs=within)
    assert result.found


def burst(time, width, period):
    return np.exp(-((time / width) ** 2) / 2) * np.sin(2 * np.pi * time / period)


def edge(time):
    return np.tanh(time / 2)


def switched(edges, length):
    return np.searchsorted(edges, np.arange(length)) % 2.0


def test_sparse_events_with_missed_and_false_ones(rng):
    rate, lag = 0.002, 137
    x, y = (
        np.where(true, rng.random(50_000) < 0.6, rng.random(50_000) < 0.6 * rate).astype(float)
        for true in cuts(rng.random(50_000 + lag) < rate, lag)
    )
    assert_found(fs.delay(x, y), lag, 0.5)


def test_a_relay_whose_edges_jitter(rng):
    edges = rng.integers(50, 301, 400).cumsum() - 1000
    late = edges + 75 + rng.integers(-10, 11, len(edges))
    result = fs.delay(switched(edges, 20_000), switched(late, 20_000))
    assert result.lag == pytest.approx(75, abs=10)


@pytest.mark.parametrize("method", ["coherence", "cc"])
def test_a_weak_echo_of_a_tone_burst_is_on_the_right_cycle(rng, method):
    time, lag = np.arange(4000) - 600, rng.uniform(500, 2500)
    x = noisy(burst(time, 28, 20), 0.01, rng)
    y = noisy(0.3 * burst(time - lag, 28, 20), 0.03, rng)
    assert_found(fs.delay(x, y, method=method), lag, 1)


def test_a_short_burst_is_not_taken_for_its_inverse_half_a_cycle_away():
    time = np.arange(1024) - 512
    pairs = (
        noisy_pair(lambda t: burst(t, 12, 10), time, 3.3, 0.1, np.random.default_rng(seed))
        for seed in range(40)
    )
    results = [fs.delay(x, y, max_lag=30) for x, y in pairs]
    wrong = [result for result in results if abs(result.lag - 3.3) > 1]
    # At this noise the inverse half a cycle away does fit better now and then, if only just.
    assert len(wrong) <= 2
    assert not any(result.found for result in wrong)


def test_a_lag_limit_does_not_move_a_clean_edge():
    time = np.arange(-5000, 5001)
    x, y = edge(time), edge(time - 12.05)
    limited, free = fs.delay(x, y, max_lag=100), fs.delay(x, y)
    assert_found(limited, 12.05, 0.05)
    assert limited.lag == pytest.approx(free.lag, abs=0.01)


@pytest.mark.parametrize("max_lag", [100, None])
def test_a_noisy_edge(rng, max_lag):
    x, y = noisy_pair(edge, np.arange(-5000, 5001), 12.3, 0.01, rng)
    assert_found(fs.delay(x, y, max_lag=max_lag), 12.3, 0.2)


@pytest.mark.parametrize(
    "samples",
    [special.expit((np.arange(1000) - 500) / 20), np.arange(1000.0)],
    ids=["logistic step", "ramp"],
)
def test_a_smooth_rise_is_not_behind_itself(samples):
    assert fs.delay(samples, samples).lag == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("period", [100, 1000])
def test_a_square_wave_gives_the_nearest_repeat(rng, period):
    def square(time):
        # Edges take a few samples, or sampling would lose the fraction of the lag.
        return np.tanh(np.sin(2 * np.pi * time / period) * period / (2 * np.pi * 1.5))

    result = fs.delay(*noisy_pair(square, np.arange(10 * period), 12.3, 0.01, rng))
    assert_found(result, 12.3, 0.2)
    assert result.period == pytest.approx(period, rel=0.01)


@pytest.mark.parametrize(("deviation", "seed"), [(0, 0), *((0.01, seed) for seed in SEEDS)])
def test_sines_a_third_of_a_cycle_apart_give_the_upright_repeat(deviation, seed):
    rng = np.random.default_rng(seed)
    x, y = noisy_pair(lambda t: np.sin(2 * np.pi * t / 50), np.arange(1000), 50 / 3, deviation, rng)
    result = fs.delay(x, y)
    assert_found(result, 50 / 3, 0.1)
    assert result.period == pytest.approx(50, rel=0.01)


def test_an_onset_and_a_slow_rise(rng):
    x, y = noisy_pair(lambda n: np.log1p(np.maximum(n - 100, 0)), np.arange(1000), 100, 0.1, rng)
    assert_found(fs.delay(x, y), 100, 1)


def test_a_shared_weekday_pattern_does_not_pass_for_the_delay(rng):
    days = np.arange(730)
    peaks, heights = np.array([90, 250, 430, 620]), rng.uniform(300, 1000, 4)
    weekday = np.array([1.2, 1.15, 1.1, 1.1, 1.05, 0.8, 0.6])[days % 7]
    x, y = (
        rng.poisson(weekday * (20 + np.exp(-(((day[:, None] - peaks) / 18) ** 2) / 2) @ heights))
        for day in (days, days - 10)
    )
    result = fs.delay(x, y, max_lag=30)
    assert not result.found or result.lag == pytest.approx(10, abs=1.5)


def walks_far_from_zero(rng):
    source = 100 + rng.standard_normal(15_040).cumsum()
    # It must stay clear of zero, or zeros could be its own values.
    source += max(50 - source.min(), 0)
    return [noisy(samples, 0.3, rng) for samples in cuts(source, 40)]


def test_zero_padding_does_not_set_the_lag(rng):
    x, y = walks_far_from_zero(rng)
    x[12_000:] = y[12_150:] = 0
    assert_found(fs.delay(x, y), 40, 0.5)


@pytest.mark.parametrize("code", [0, -9999])
def test_shared_outages_do_not_set_the_lag(rng, code):
    x, y = walks_far_from_zero(rng)
    for start, stop in (2000, 2300), (7000, 7050), (11_000, 11_600):
        x[start:stop] = y[start:stop] = code
    assert_found(fs.delay(x, y), 40, 0.5)


def test_a_tiny_complex_pulse():
    assert fs.delay([0, 1, 1j, 0, 0, 0], [0, 0, 0, 1, 1j, 0]).lag == pytest.approx(2, abs=0.05)


def test_an_echo_within_one_signal(rng):
    direct, echo = cuts(rng.standard_normal(20_800), 800)
    y = direct + 0.5 * echo
    assert_found(fs.delay(y, y, max_lag=(100, 2000)), 800, 0.1)


def test_the_standard_error_shows_a_drifting_lag():
    length, drift = 2_000_000, 200
    x = ndimage.gaussian_filter1d(np.random.default_rng(0).standard_normal(length), 2)
    time = np.arange(length)
    result = fs.delay(x, np.interp(time * (1 - drift / length), time, x))
    assert -1 <= result.lag <= drift + 1
    assert 2 * result.stderr >= drift / 2


def test_a_clean_copy_scores_one_though_its_loud_start_is_not_shared(rng):
    source = rng.standard_normal(5300)
    source[:300] *= 6
    result = fs.delay(*cuts(source, 300), method="cc")
    assert_found(result, 300, 0.05)
    assert result.score == pytest.approx(1, abs=0.01)


def steps(length, rng, levels):
    """Holds each of `levels` in turn for a random time."""
    return levels[np.searchsorted(rng.integers(50, 400, length).cumsum(), np.arange(length))]


def rain(length, rng):
    wet = steps(4 * length, rng, rng.random(4 * length) < 0.1)[::4]
    return wet * rng.gamma(0.8, 2, length)


def with_one_missing_code(length, rng):
    samples = rng.standard_normal(length)
    samples[rng.integers(length)] = -9999
    return samples


UNRELATED = {
    "Student's t(3)": lambda n, rng: rng.standard_t(3, n),
    "lognormal": lambda n, rng: rng.lognormal(size=n),
    "Cauchy": lambda n, rng: rng.standard_cauchy(n),
    "changing variance": lambda n, rng: steps(n, rng, rng.lognormal(size=n)) * rng.normal(size=n),
    "setpoints": lambda n, rng: steps(n, rng, rng.uniform(0, 10, n)),
    "on and off": lambda n, rng: steps(n, rng, np.arange(n) % 2.0),
    "sparse rain": rain,
    "sparse events": lambda n, rng: (rng.random(n) < 0.005).astype(float),
    "one -9999 each": with_one_missing_code,
}


def test_unrelated_pairs_are_seldom_found():
    rng, trials = np.random.default_rng(0), 40
    found = {
        kind: sum(
            bool(fs.delay(make(length, rng), make(length, rng)).found)
            for length in rng.integers(2000, 9001, trials)
        )
        for kind, make in UNRELATED.items()
    }
    # At a true rate of 1%, chance exceeds each of these less than once in a hundred runs.
    assert max(found.values()) <= 3, found
    assert sum(found.values()) <= 9, found


def test_a_lone_sample_gives_its_lag_but_is_not_found(rng):
    x, y = 1e-3 * rng.standard_normal((2, 3000))
    x[700] = y[737] = 1
    result = fs.delay(x, y)
    assert (round(result.lag), result.found) == (37, False)


@pytest.mark.parametrize("gains", [(1, 0.5), (1, 0.6, 0.3)])
def test_the_strongest_echo_of_a_pulse_wins(rng, gains):
    time = np.arange(2000) - 100
    echoes = sum(gain * burst(time - 300 * n, 9, 12) for n, gain in enumerate(gains, 1))
    assert_found(fs.delay(noisy(burst(time, 9, 12), 0.01, rng), noisy(echoes, 0.01, rng)), 300, 0.3)


@pytest.mark.parametrize("lag", [700.4, 1700.7])
def test_a_pulse_that_starts_with_the_record(rng, lag):
    def ring(time):
        time = np.maximum(time, 0)
        return (1 - np.exp(-time / 3)) * np.exp(-time / 20) * np.sin(2 * np.pi * time / 10)

    time = np.arange(2048)
    x, y = noisy(ring(time), 0.003, rng), noisy(0.2 * ring(time - lag), 0.004, rng)
    assert_found(fs.delay(x, y), lag, 0.3)


def test_a_pulse_far_wider_than_what_a_long_signal_is_sampled_by(rng):
    time = np.arange(600_000) - 300_000
    x, y = noisy_pair(lambda t: np.exp(-((t / 40_000) ** 2)), time, 9000, 0.2, rng)
    result = fs.delay(x, y)
    assert_found(result, 9000, 500)
    assert abs(result.lag - 9000) < 4 * result.stderr


def test_a_meter_that_reads_zero_when_off_has_no_outages(rng):
    x, y = cuts(switched(rng.integers(100, 500, 40).cumsum(), 6060), 60)
    assert_found(
        fs.delay(x * noisy(2000 + 0 * x, 15, rng), y * noisy(900 + 0 * y, 9, rng)), 60, 0.5
    )


@pytest.mark.parametrize("fill", [1e30, 9.97e36, -3.4e38, 1e300])
@pytest.mark.parametrize("method", ["coherence", "cc"])
@pytest.mark.parametrize("length", [2000, 300_000])
def test_a_lone_fill_value_is_a_gap(length, method, fill):
    x, y = cuts(np.random.default_rng(0).standard_normal(length), 17)
    x[900] = fill
    assert_found(fs.delay(x, y, method=method, max_lag=50), 17, 0.01)


def test_the_standard_error_allows_for_held_samples(rng):
    source = ndimage.gaussian_filter1d(rng.standard_normal(8034), 15)
    x, y = (noisy(samples[::10], 0.01, rng).repeat(10) for samples in cuts(source, 34))
    result = fs.delay(x, y)
    assert_found(result, 34, 2 * result.stderr)
    assert result.stderr < 10


@pytest.mark.parametrize("length", [1000, 4000, 30_000])
@pytest.mark.parametrize("movement", ["jump", "drift"])
def test_the_standard_error_shows_a_lag_that_moves_in_a_short_signal(length, movement):
    rng, time = np.random.default_rng(0), np.arange(length)
    lags = 150.0 * (time > 0.7 * length) if movement == "jump" else 4 * time / length
    source = rng.standard_normal(length + 200)
    y = np.interp(time + 200 - lags, np.arange(len(source)), source)
    assert (
        2 * fs.delay(noisy(source[200:], 0.1, rng), noisy(y, 0.1, rng)).stderr >= np.ptp(lags) / 2
    )


@pytest.mark.parametrize("max_lag", [None, 20])
@pytest.mark.parametrize("length", [1000, 300_000])
def test_a_cycle_has_its_period_whatever_the_limit(length, max_lag):
    rng = np.random.default_rng(0)
    x, y = cuts(np.resize(rng.standard_normal(100), length + 7), 7)
    result = fs.delay(noisy(x, 0.05, rng), noisy(y, 0.05, rng), max_lag=max_lag)
    assert_found(result, 7, 0.05)
    assert result.period == pytest.approx(100, abs=0.05)


def test_beats_that_differ_have_no_period(rng):
    beats = np.zeros(9000)
    beats[rng.normal(290, 12, 30).cumsum().astype(int)] = 1
    x, y = cuts(ndimage.gaussian_filter1d(beats, 3), 700)
    result = fs.delay(noisy(x, 0.003, rng), noisy(y, 0.003, rng))
    assert_found(result, 700, 0.5)
    assert result.period is None


def test_two_equal_paths_are_no_one_delay(rng):
    source = rng.standard_normal(8300)
    x, y = source[300:], source[260:-40] + source[:-300]
    assert not fs.delay(x, y).found


def test_a_ramp_fits_at_every_lag_and_is_not_found():
    assert not fs.delay(np.arange(1000.0), np.arange(1000.0) - 40).found


@pytest.mark.parametrize("length", [5000, 300_000])
def test_a_complex_gap_has_no_imaginary_part(length):
    real, imaginary = np.random.default_rng(0).standard_normal((2, length))
    x, y = cuts(real + 1j * (imaginary + 50), 9)
    x[100:400] = np.nan
    result = fs.delay(x, y, method="cc", max_lag=30)
    assert_found(result, 9, 0.01)
    assert result.score == pytest.approx(1, abs=0.01)
