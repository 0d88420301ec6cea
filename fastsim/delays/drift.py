"""The slope of delay against time, by a fit that outliers do not disturb."""

import math

import numpy as np
from numpy.typing import NDArray

_MOST_POINTS = 512  # in the repeated median, whose cost is their square
_INLIER = 4.0  # robust deviations


def slope(time: NDArray, lag: NDArray) -> float:
    """Siegel's repeated median, which stands half being wrong, then least squares on the rest."""
    if len(time) < 2:
        return math.nan
    some = np.linspace(0, len(time) - 1, min(len(time), _MOST_POINTS)).round().astype(int)
    others = ~np.eye(len(some), dtype=bool)
    rises, runs = (
        np.subtract.outer(v[some], v[some])[others].reshape(len(some), -1) for v in (lag, time)
    )
    result = float(np.median(np.median(rises / runs, axis=1)))
    for _ in range(3):
        misses = lag - result * time
        misses = np.abs(misses - np.median(misses))
        inside = misses <= _INLIER * 1.4826 * np.median(misses) + 1e-9
        centred = time[inside] - time[inside].mean()
        result = float(centred @ (lag[inside] - lag[inside].mean()) / (centred @ centred))
    return result
