"""Made-up signals with a known truth, for demonstrations, tests and benchmarks."""

import numpy as np
from numpy.typing import NDArray

from .engine import checks


def planted_pattern(
    length: int, copies: int = 5, *, seed: int | None
) -> tuple[NDArray, NDArray, NDArray]:
    """A random walk that hides noisy copies of a chirp, each at its own level and scale.

    Returns the 256-sample chirp, the series, and the copies' starts in time order.
    """
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, 256)
    pattern = np.sin(2 * np.pi * (2 + 3 * time) * time) * np.sin(np.pi * time)
    room = checks.count("length", length, len(time) * checks.count("copies", copies)) // copies
    series = rng.standard_normal(length).cumsum()
    starts = np.arange(copies) * room + rng.integers(0, room - len(time) + 1, copies)
    for start in starts:
        noisy = pattern + 0.05 * rng.standard_normal(len(time))
        series[start : start + len(time)] = series[start] + rng.uniform(5, 20) * noisy
    return pattern, series, starts


def echo(snr: float, *, seed: int | None) -> tuple[NDArray, NDArray]:
    """A 65-sample chirp, and 600 samples of noise that hold it 300 later at 0.7 of its size.

    This is the set-up of Boudraa et al.'s Figure 8 and Table 3. The paper does not give its pulse.
    `snr` is the power of the received pulse over that of the noise, in dB.
    """
    time = np.arange(65)
    pulse = np.sin(2 * np.pi * (0.05 + 0.0025 * time) * time)
    deviation = 0.7 * pulse.std() * 10 ** (-checks.number("snr", snr) / 20)
    received = deviation * np.random.default_rng(seed).standard_normal(600)
    received[300 : 300 + len(pulse)] += 0.7 * pulse
    return pulse, received
