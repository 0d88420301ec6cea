"""What a source of signal is given, what it gives back, and the tools that sources share."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

MARGIN = 256  # cut off each end of a sampled source, where its filters settle and its shift wraps


def log_uniform(rng, low, high):
    """Where the limits cross, the upper one holds."""
    return float(np.exp(rng.uniform(np.log(min(low, high)), np.log(high))))


@dataclass
class Stage:
    """The stretch of time that either sensor records."""

    length: int
    shared: slice  # the part that both record
    fraction: float  # of a sample, by which the second sensor's view is late
    rng: np.random.Generator
    style: np.random.Generator  # alike for unrelated sides, so that they differ only by chance
    half: int | None = None  # of a recording, so that unrelated sides come from different places

    @property
    def overlap(self):
        return self.shared.stop - self.shared.start

    @property
    def padded(self):
        return self.length + 2 * MARGIN

    def pick(self, low, high):
        return log_uniform(self.style, low, high)

    def middle(self):
        """A time well inside the overlap."""
        return self.shared.start + self.overlap * self.rng.uniform(0.3, 0.6)

    def runs(self, shortest, longest):
        """The times that end runs of random length, to beyond the last sample."""
        return self.rng.uniform(shortest, longest, int(self.padded / shortest) + 2).cumsum()


@dataclass
class Source:
    """A source as each of two perfect sensors sees it."""

    first: np.ndarray
    second: np.ndarray
    period: float | None = None
    jitter: int = 0  # how far the second's edges may stray
    common: np.ndarray | None = None  # what the two share, where each has chance of its own


def analytic(stage, function, period=None):
    time = np.arange(stage.length, dtype=float)
    return Source(function(time), function(time - stage.fraction), period)


def sampled(stage, samples):
    """From `stage.padded` samples."""
    # A power of two or three times one, since the FFT of an arbitrary length is slow.
    fast = min(m << int(np.ceil(np.log2(len(samples) / m))) for m in (2, 3))
    late = delayed(np.pad(samples, (0, fast - len(samples)), "edge"), stage.fraction)
    kept = slice(MARGIN, MARGIN + stage.length)
    return Source(samples[kept], late[kept])


def delayed(samples, lag):
    """Shifted by a fraction of a sample, with the trend taken out so that the ends do not ring."""
    time = np.arange(len(samples))
    slope = (samples[-1] - samples[0]) / time[-1]
    turn = np.exp(-2j * np.pi * np.fft.rfftfreq(len(samples)) * lag)
    return np.fft.irfft(np.fft.rfft(samples - slope * time) * turn, len(samples)) + slope * (
        time - lag
    )


def filtered_noise(length, rng, edges):
    """Low-pass for one edge and band-pass for two, as fractions of the Nyquist frequency."""
    shape = "bandpass" if np.ndim(edges) else "lowpass"
    return signal.sosfilt(signal.butter(4, edges, shape, output="sos"), rng.standard_normal(length))


def changing_level(length, rng):
    """A gain with a mean square of 1 that jumps a few times."""
    jumps = np.sort(rng.integers(length, size=rng.integers(2, 12)))
    level = 10 ** rng.uniform(0, 1, len(jumps) + 1)[np.searchsorted(jumps, np.arange(length))]
    return level / np.sqrt(np.mean(level**2))


@functools.cache
def recording(name):
    data = Path(os.environ["FASTSIM_DATA"])
    if name == "speech":  # CMU ARCTIC utterances, end to end
        files = sorted(data.glob("delay/cmu_arctic/*.wav"))
        return np.concatenate([wavfile.read(file)[1] for file in files]).astype(float)
    if name == "ECG":
        return np.load(data / "search/mitdb_100/signal.npy").astype(float)
    if name == "plant":
        return np.loadtxt(data / "search/steamgen/steamgen.csv", delimiter=",", skiprows=1)
    return np.loadtxt(data / "search/robot_dog/robot_dog.txt")
