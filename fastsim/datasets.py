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
