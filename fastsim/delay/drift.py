"""The slope of a lag over time, and its error, whatever its outliers and jumps."""

import math

import numpy as np
from numpy.typing import NDArray

_MOST_POINTS = 200  # in the repeated median, whose cost is their square
_INLIER = 4.0  # robust deviations
_LEAST_JUMP = 0.5  # samples


def deviation(misses: NDArray) -> float:
    """The standard deviation that the median absolute deviation implies for normal errors."""
    return 1.4826 * float(np.median(np.abs(misses - np.median(misses)))) + 1e-9


def fit(time: NDArray, lag: NDArray, stderr: NDArray) -> tuple[float, float]:
    """The slope of one line, or if the lag jumps, that of the runs between jumps; and its error."""
    if len(time) < 2:
        return math.nan, math.nan
    line, run = _repeated_median(time, lag), np.zeros(len(time), int)
    local = float(np.median(np.diff(lag) / np.diff(time)))
    steps = np.diff(lag) - local * np.diff(time)
    is_jump = np.abs(steps) > _INLIER * deviation(steps) + _LEAST_JUMP
    if deviation(lag - line * time) >= 2 * deviation(steps) and 0 < is_jump.mean() < 1:
        line, run = local, np.append(0, is_jump.cumsum())
    return of_runs(time, lag, stderr, run, line)


def _repeated_median(time: NDArray, lag: NDArray) -> float:
    """Siegel's slope, which stands half of the points being wrong."""
    some = np.linspace(0, len(time) - 1, min(len(time), _MOST_POINTS)).round().astype(int)
    others = ~np.eye(len(some), dtype=bool)
    rises, runs = (
        np.subtract.outer(v[some], v[some])[others].reshape(len(some), -1) for v in (lag, time)
    )
    return float(np.median(np.median(rises / runs, axis=1)))


def _weights(misses: NDArray, stderr: NDArray) -> NDArray:
    """0 for an outlier. No point counts for much more than a usual one, whatever it claims."""
    spread = deviation(misses)
    is_inside = np.abs(misses - np.median(misses)) <= _INLIER * spread
    return is_inside / (spread**2 + np.maximum(stderr, np.median(stderr)) ** 2)


def centre(time: NDArray, lag: NDArray, stderr: NDArray, slope: float) -> tuple[float, float]:
    """A point in the middle of a run, on the line of that slope that fits it."""
    middle = float(time.mean())
    levels = lag - slope * (time - middle)
    return middle, float(np.average(levels, weights=_weights(levels, stderr)))


def of_runs(
    time: NDArray, lag: NDArray, stderr: NDArray, run: NDArray, slope: float
) -> tuple[float, float]:
    """From a rough `slope`, the one that the numbered runs share by least squares, and its error.

    The error is infinite if no point is left over to check the line.
    """
    starts = np.flatnonzero(np.diff(run)) + 1
    for _ in range(4):
        parts = np.split(lag - slope * time, starts)
        misses = np.concatenate([each - np.median(each) for each in parts])
        is_joined = np.bincount(run)[run] > 1
        weights = np.zeros(len(time))
        weights[is_joined] = _weights(misses[is_joined], stderr[is_joined])
        totals = np.maximum(np.bincount(run, weights), 1e-300)
        t, v = (each - (np.bincount(run, weights * each) / totals)[run] for each in (time, lag))
        if not (moment := weights @ t**2) > 0:
            return slope, math.inf
        slope = float(weights @ (t * v) / moment)
    used = weights > 0
    spare = np.count_nonzero(used) - len(np.unique(run[used])) - 1
    if spare < 1:
        return slope, math.inf
    misses = (np.sqrt(weights) * (v - slope * t))[used]
    seen = misses @ misses / spare * _dependence(misses) / moment
    # Few points may lie near a line by chance. This is close to Student's t over the normal's.
    seen *= (1 + 1.5 / spare + 4 / spare**3) ** 2
    return slope, math.sqrt(max(seen, np.sum((weights * t * stderr)[used] ** 2) / moment**2))


def _dependence(misses: NDArray) -> float:
    """How many successive misses count as one. A lag that swings has few independent ones."""
    count = len(misses)
    sums = np.fft.irfft(np.abs(np.fft.rfft(misses, 2 * count)) ** 2)[:count]
    if not sums[0] > 0:
        return 1.0
    likeness = sums[1:] / sums[0]
    summed = 1 + 2 * likeness[: np.argmax(likeness <= 0)].sum()
    return float(np.clip(max(summed, (1 + likeness[0]) / (1 - likeness[0])), 1, count))
