"""The kinds of signal whose delay is sought. Each fits its time scale to the overlap."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from delay_stage import MARGIN, Source, analytic, changing_level, filtered_noise, recording, sampled
from scipy import ndimage, signal

TURN = 2 * np.pi


def white(stage):
    return sampled(stage, stage.rng.standard_normal(stage.padded))


def band(stage):
    low = stage.pick(max(0.02, 60 / stage.overlap), 0.35)
    return sampled(stage, filtered_noise(stage.padded, stage.rng, (low, 2 * low)))


def low_pass(stage):
    edge = stage.pick(max(0.01, 60 / stage.overlap), 0.3)
    return sampled(stage, filtered_noise(stage.padded, stage.rng, edge))


def walk(stage):
    return sampled(stage, stage.rng.standard_normal(stage.padded).cumsum())


def pink(stage):
    size = 1 << stage.padded.bit_length()
    spectrum = np.fft.rfft(stage.rng.standard_normal(size)) / np.sqrt(np.arange(size // 2 + 1) + 1)
    return sampled(stage, np.fft.irfft(spectrum)[: stage.padded])


def modulated(stage):
    cycle = stage.pick(6, min(40, stage.overlap / 120))
    message = filtered_noise(stage.padded, stage.rng, stage.pick(0.4, 0.8) / cycle)
    carrier = np.sin(TURN * (np.arange(stage.padded) / cycle + stage.rng.random()))
    return sampled(stage, (1 + 0.7 * message / message.std()) * carrier)


def excerpt(name, stage):
    samples = recording(name)
    if samples.ndim == 2:
        samples = samples[:, stage.style.integers(samples.shape[1])]
    if stage.half is not None:
        samples = np.array_split(samples, 2)[stage.half]
    start = stage.rng.integers(len(samples) - stage.padded)
    return sampled(stage, samples[start : start + stage.padded])


def music(stage):
    """Plucked notes on a scale of two octaves."""
    beat = stage.pick(150, min(4000, stage.overlap / 12))
    starts = np.r_[0, stage.runs(beat / 2, 1.5 * beat)]
    pitches = stage.pick(0.012, 0.025) * 2 ** (stage.rng.integers(24, size=len(starts)) / 12)
    loudness = stage.rng.uniform(0.4, 1, len(starts))
    time = np.arange(stage.padded)
    note = np.searchsorted(starts, time, "right") - 1
    age = time - starts[note]
    tone = sum(np.sin(TURN * k * pitches[note] * age) / k for k in (1, 2, 3, 4))
    return sampled(stage, loudness[note] * np.exp(-3 * age / beat) * tone)


def seasons(stage):
    cycle = stage.pick(7, min(365, stage.overlap / 8))
    phase = TURN * (np.arange(stage.padded) / cycle + stage.rng.random())
    weather = signal.lfilter(
        [1], [1, -stage.pick(0.5, 0.95)], stage.rng.standard_normal(stage.padded)
    )
    season = np.sin(phase) + 0.4 * np.sin(2 * phase + 1)
    return sampled(stage, season + stage.pick(0.3, 1) * weather / weather.std())


def counts(stage):
    width = stage.pick(2, min(30, stage.overlap / 80))
    waves = ndimage.gaussian_filter1d(stage.rng.standard_normal(stage.length), width)
    rate = stage.pick(20, 300) * np.exp(0.6 * waves / waves.std())
    return Source(*stage.rng.poisson(rate, (2, stage.length)).astype(float), common=rate)


def setpoints(stage):
    hold = stage.pick(8, min(3000, stage.overlap / 12))
    ends = stage.runs(0.2 * hold, 1.8 * hold)
    levels = stage.rng.integers(20, size=len(ends)).astype(float)
    samples = levels[np.searchsorted(ends, np.arange(stage.length))]
    return Source(samples, samples)


def on_off(stage):
    shortest = stage.pick(5, min(300, stage.overlap / 80))
    edges = stage.runs(shortest, 6 * shortest).astype(int)
    jitter = int(shortest * stage.style.uniform(0, 0.2))
    moved = edges + stage.rng.integers(-jitter, jitter + 1, len(edges))
    first, second = (np.searchsorted(e, np.arange(stage.length)) % 2.0 for e in (edges, moved))
    return Source(first, second, jitter=jitter)


def events(stage):
    """Each side misses some, and has as many false ones."""
    rate, kept = stage.pick(max(0.001, 50 / stage.overlap), 0.05), stage.pick(0.6, 1)
    true = stage.rng.random(stage.length) < rate
    seen = stage.rng.random((2, stage.length)) < np.where(true, kept, rate * (1 - kept))
    return Source(*seen.astype(float), common=kept * true)


def rain(stage):
    """Showers between dry spells, of which each gauge catches its own share."""
    spell = stage.pick(20, min(1000, stage.overlap / 20))
    starts, time = np.r_[0, stage.runs(0.2 * spell, 1.8 * spell)], np.arange(stage.length)
    shower = np.searchsorted(starts, time, "right") - 1
    wet = time - starts[shower] < stage.rng.uniform(1, 2 + spell / 8, len(starts))[shower]
    fall = wet * stage.rng.gamma(0.8, 10, stage.length)
    return Source(*np.round(fall * stage.rng.lognormal(0, 0.25, (2, stage.length))), common=fall)


def ramps(stage):
    """Ramps between holds."""
    leg = stage.pick(8, min(500, stage.overlap / 24))
    corners = stage.runs(0.3 * leg, 1.7 * leg)
    levels = stage.rng.random(len(corners)).repeat(2)[: len(corners)]
    return analytic(stage, lambda time: np.interp(time, corners, levels))


def bit_stream(stage, bits, width, period=None):
    """Each bit takes two samples to replace the last."""

    def level(time):
        index, age = np.divmod(time, width)
        old, new = (bits[(index.astype(int) - back) % len(bits)] for back in (1, 0))
        return old + (new - old) * np.sin(np.minimum(age / 2, 1) * np.pi / 2) ** 2

    return analytic(stage, level, period)


def serial(stage):
    width = stage.pick(3, min(100, stage.overlap / 80))
    return bit_stream(stage, stage.rng.integers(2, size=int(stage.length / width) + 2), width)


def prbs(stage):
    bits = signal.max_len_seq(int(stage.pick(4, min(10, np.log2(stage.overlap / 9)))))[0]
    width = stage.pick(3, min(20, stage.overlap / 3 / len(bits)))
    return bit_stream(stage, bits.astype(float), width, width * len(bits))


def wave(shape, stage):
    """`shape` takes the phase in turns, and the width in turns that an edge should have."""
    period = stage.pick(16, min(2000, stage.overlap / 5))
    edge, start = stage.pick(1, max(1, period / 50)) / period, stage.rng.random()
    return analytic(stage, lambda time: shape((time / period + start) % 1, edge), period)


def sine(stage):
    return wave(lambda phase, _: np.sin(TURN * phase), stage)


def pulse_wave(stage, duty):
    def shape(phase, edge):
        above = np.cos(TURN * phase) - np.cos(np.pi * duty)
        return np.tanh(above / (TURN * edge * np.sin(np.pi * duty)))

    return wave(shape, stage)


def sawtooth(stage):
    return wave(lambda phase, edge: np.interp(phase, [0, 1 - 3 * edge, 1], [0, 1, 0]), stage)


def lone(shape, stage, narrowest, extent):
    """One feature, which lasts for `extent` of the units of time that `shape` takes."""
    unit, centre = stage.pick(narrowest, min(200, stage.overlap / 3 / extent)), stage.middle()
    return analytic(stage, lambda time: shape((time - centre) / unit))


def pulse(stage):
    return lone(lambda t: np.exp(-(t**2) / 2), stage, 1.5, 6)


def edge(stage):
    return lone(np.tanh, stage, 1.5, 6)


def burst(stage):
    cycles, phase = stage.pick(0.7, 2), stage.rng.uniform(0, TURN)
    return lone(
        lambda t: np.exp(-((t / cycles) ** 2) / 2) * np.sin(TURN * t + phase), stage, 6, 4 * cycles
    )


def ring_down(stage):
    cycles = stage.pick(1, 4)

    def shape(time):
        age = np.maximum(time, 0)
        return np.exp(-age / cycles) * np.sin(TURN * age)

    return lone(shape, stage, 6, 3 * cycles)


def arrival(stage):
    """A Ricker wavelet, and a coda of weaker ones."""
    cycle = stage.pick(8, min(100, stage.overlap / 30))
    age = (np.arange(stage.padded) - MARGIN - int(stage.middle())) / cycle
    coda = (age > 1) * np.exp(-np.abs(age) / stage.pick(2, 6)) * stage.rng.standard_normal(len(age))
    square = (np.pi * np.arange(-int(2 * cycle), int(2 * cycle) + 1) / cycle) ** 2
    strikes = (age == 0) + coda / np.sqrt(cycle)
    return sampled(stage, signal.oaconvolve(strikes, (1 - 2 * square) * np.exp(-square), "same"))


def chirp(stage):
    duration, centre = stage.pick(max(100, stage.overlap / 50), stage.overlap / 2), stage.middle()
    top = stage.pick(max(0.02, 20 / duration), 0.3)
    low, high = stage.style.permutation([top * stage.pick(0.1, 0.5), top])

    def sweep(time):
        done = np.clip((time - centre) / duration + 0.5, 0, 1)
        taper = np.minimum(10 * np.minimum(done, 1 - done), 1)
        return taper * np.sin(TURN * duration * done * (low + (high - low) * done / 2))

    return analytic(stage, sweep)


def independent(draw):
    """A source of independent samples, from `draw(rng, length)`."""

    def make(stage):
        samples = draw(stage.rng, stage.length)
        return Source(samples, samples)

    return make


@dataclass(frozen=True)
class Kind:
    make: Callable
    family: str
    shortest: int = 85  # overlap that holds enough of it to tell the delay
    whole: bool = False  # takes whole lags only
    recorded: int | None = None  # how many samples there are, if it is a recording
    trouble: str | None = None  # one that it always has


def recorded(name, shortest, samples):
    return Kind(functools.partial(excerpt, name), "recording", shortest, recorded=samples)


TUNING = {
    "white": Kind(white, "noise"),
    "low-pass": Kind(low_pass, "noise", 200),
    "pink": Kind(pink, "noise"),
    "speech": recorded("speech", 4000, 227_000),
    "plant": recorded("plant", 1000, 9600),
    "music": Kind(music, "pattern", 2000),
    "seasons": Kind(seasons, "pattern", 200),
    "ramps": Kind(ramps, "pattern", 200),
    "on/off": Kind(on_off, "levels", 400, whole=True),
    "events": Kind(events, "levels", 1000, whole=True),
    "pulse": Kind(pulse, "lone"),
    "burst": Kind(burst, "lone", 150),
    "arrival": Kind(arrival, "lone", 250),
    "sine": Kind(sine, "periodic"),
    "PWM": Kind(lambda stage: pulse_wave(stage, stage.pick(0.15, 0.4)), "periodic"),
    "PRBS": Kind(prbs, "periodic", 200),
}
HELD_OUT = {
    "band": Kind(band, "noise", 200),
    "walk": Kind(walk, "noise"),
    "AM": Kind(modulated, "noise", 750),
    "ECG": recorded("ECG", 3000, 650_000),
    "accelerometer": recorded("accelerometer", 300, 13_000),
    "serial": Kind(serial, "pattern", 250),
    "counts": Kind(counts, "levels", 200, whole=True),
    "setpoints": Kind(setpoints, "levels", 100, whole=True),
    "rain": Kind(rain, "levels", 400, whole=True),
    "edge": Kind(edge, "lone"),
    "ring-down": Kind(ring_down, "lone", 200),
    "chirp": Kind(chirp, "lone", 200),
    "square": Kind(functools.partial(pulse_wave, duty=0.5), "periodic"),
    "sawtooth": Kind(sawtooth, "periodic"),
}
DECOYS = {
    name: Kind(independent(draw), "noise", whole=True)
    for name, draw in {
        "Student t(3)": lambda rng, n: rng.standard_t(3, n),
        "lognormal": lambda rng, n: rng.lognormal(size=n),
        "Cauchy": lambda rng, n: rng.standard_cauchy(n),
        "changing variance": lambda rng, n: changing_level(n, rng) * rng.standard_normal(n),
    }.items()
} | {
    "one -9999 each": Kind(white, "noise", trouble="one -9999"),
    "shared hum": Kind(white, "noise", 1000, trouble="hum"),
}
"""Only for unrelated pairs: what makes a match by chance look like more."""
KINDS = {
    name: kind
    for name, kind in (TUNING | HELD_OUT | DECOYS).items()
    if not kind.recorded or os.environ.get("FASTSIM_DATA")
}
