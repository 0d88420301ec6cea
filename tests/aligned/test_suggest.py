import dataclasses

import numpy as np
import pytest

import fastsim as fs

AUTO = {"window": "auto", "scheme": "auto", "spacing": "auto"}
TIME = np.arange(4000.0)
TONE = np.sin(2 * np.pi * TIME / 40)
NOISE = np.random.default_rng(0).normal(size=TIME.size)


def changed(values, where, value):
    values = values.copy()
    values[where] = value
    return values


@pytest.mark.parametrize("cycles", [0.5, 1, 2])
def test_least_similb_finds_a_phase_change(cycles):
    # The phase of y comes back: after a lasting change, every later window is equally low.
    rng = np.random.default_rng(1)
    hits = []
    for period in np.geomspace(8, 400, 100):
        time = np.arange(int(period * rng.uniform(10, 50)))
        centre = time.size * rng.uniform(0.25, 0.75)
        phase = 2 * np.pi * (time / period + rng.random())
        change = rng.uniform(np.pi / 2, np.pi) * (abs(time - centre) <= cycles * period / 2)
        deviation = np.sqrt(0.5 / 10 ** (rng.uniform(5, 30) / 10))
        x, y = np.cos([phase, phase + change]) + rng.normal(0, deviation, (2, time.size))

        window = fs.suggest(x, y).window
        error = abs(np.nanargmin(fs.similb(x, y, **AUTO)) - centre)
        hits.append(error <= window <= 2.5 * period)  # An oversized window counts as a miss.
    assert np.mean(hits) >= 0.9


def test_auto_is_the_suggestion():
    x, y = TONE, TONE + NOISE
    settings = fs.suggest(x, y)
    explicit = {name: getattr(settings, name) for name in AUTO}
    np.testing.assert_array_equal(fs.similb(x, y, **AUTO), fs.similb(x, y, **explicit))


def test_settings_are_frozen_and_explained():
    settings = fs.suggest(TONE)
    assert "period 40.0" in settings.reason
    assert type(settings.window) is type(settings.spacing) is int
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.window = 3


def test_noise_selects_the_symmetric_scheme():
    assert fs.suggest(TONE + 0.01 * NOISE).scheme == "discrete"
    assert fs.suggest(TONE, TONE + 0.5 * NOISE).scheme == "symmetric"


TONES = {
    "clean": TONE,
    "noisy": TONE + NOISE,
    "offset": TONE + 1e12,
    "trend": TONE + 100 * TIME,
    "curved trend": TONE + 1e-4 * TIME**2,
    "random walk": TONE + 0.2 * NOISE.cumsum(),
    "harmonic": TONE + 0.5 * np.sin(2 * np.pi * TIME / 10),
    "spike": changed(TONE, 2000, 1e12),
    "scattered gaps": changed(TONE, NOISE > 1, np.nan),
    "long gap": changed(TONE + 1e6, slice(1000, 2500), np.inf),
    "tiny": 1e-200 * TONE,
    "huge": 1e200 * TONE,
    "int16": (32000 * TONE).astype(np.int16),
    "complex": np.exp(-2j * np.pi * TIME / 40),
    "imaginary": 1j * TONE,
    "channels": np.stack([TONE, -TONE, NOISE, np.full(TIME.size, np.nan)]),
}


@pytest.mark.parametrize("name", TONES)
def test_a_tone_sets_the_window_and_spacing(name):
    before = TONES[name].copy()
    settings = fs.suggest(TONES[name])
    assert settings.spacing == 10
    assert abs(settings.window - 80) <= 1
    np.testing.assert_array_equal(TONES[name], before)


APERIODIC = {
    "noise": NOISE,
    "random walk": NOISE.cumsum(),
    "trend": 0.1 * TIME + 3,
    "parabola": TIME**2,
    "step": 1.0 * (TIME > 1500),
    "constant": np.full(100, 0.1),
    "zeros": np.zeros(100),
    "all gaps": np.full(100, np.nan),
    "one sample": changed(np.full(100, np.nan), 50, 1.0),
}


@pytest.mark.parametrize("name", APERIODIC)
def test_no_period_gives_the_defaults(name):
    settings = fs.suggest(APERIODIC[name])
    assert (settings.window, settings.spacing) == (17, 1)
    assert "no period" in settings.reason


def test_chance_peaks_are_rare():
    noise = np.random.default_rng(2).normal(size=(100, 500))
    for signals in (noise, noise.cumsum(axis=1)):
        assert sum("no period" in fs.suggest(x).reason for x in signals) >= 95


def test_similarity_plays_no_part():
    x = TONE + 0.3 * NOISE
    assert fs.suggest(x) == fs.suggest(x, x) == fs.suggest(x, -x)


def test_two_periods_share_the_settings():
    slow = np.sin(2 * np.pi * TIME / 100)
    for settings in (fs.suggest(TONE, slow), fs.suggest(slow, TONE)):
        assert (settings.window, settings.spacing) == (201, 10)


@pytest.mark.parametrize("length", range(3, 41))
def test_settings_fit_short_signals(length):
    for x in (NOISE[:length], np.sin(6 * np.pi * TIME[:length] / length), np.ones(length)):
        assert np.isfinite(fs.similb(x, x, **AUTO)).any()


@pytest.mark.parametrize("length", [1, 2])
def test_too_short_is_an_error(length):
    with pytest.raises(ValueError, match=r"y has length \d.*at least 3"):
        fs.suggest(TONE, TONE[:length])


class LateTone:
    """A billion samples, silent for the first half, made only as they are sliced."""

    shape = (10**9,)
    ndim = 1
    dtype = np.dtype(np.float64)
    samples_read = 0

    def __getitem__(self, key):
        span = key[-1] if isinstance(key, tuple) else key
        start, stop, _ = span.indices(self.shape[0])
        self.samples_read += stop - start
        assert self.samples_read < 10**6
        time = np.arange(start, stop)
        return np.sin(2 * np.pi * time / 400) * (time > self.shape[0] // 2)


def test_a_long_signal_is_sampled_throughout():
    assert fs.suggest(LateTone()).spacing == 100
