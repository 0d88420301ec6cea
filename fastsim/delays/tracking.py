"""Delay over time: one window's estimate, where to look for it, and the drift between clocks."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..engine.pool import Pool
from ..engine.series import Series
from .estimator import estimate_pairs
from .lag_range import LagRange
from .methods import Estimate
from .options import Options
from .signals import sample_starts

_ANCHOR_TRIES = 7
_SAMPLES_A_WORKER = 24_000
_MOST_POINTS = 512  # in the repeated median, whose cost is their square
_INLIER = 4.0  # robust deviations
_LEAST_JUMP = 0.5  # samples


def useful_workers(window: int) -> int:
    """A short window's kernels are brief, so more threads would only queue for the GIL."""
    return 1 + window // _SAMPLES_A_WORKER


def window_delay(
    x: Series, y: Series, start: int, window: int, options: Options, pool: Pool
) -> Estimate | None:
    """The delay of one window of x, or None if y has no samples within the limits."""
    first, last = 0, y.length
    if limits := options.limits:
        # Some room beyond the limits lets a higher peak there be seen.
        wanted = limits.widened(window // 16)
        first, last = max(start + wanted.low, 0), min(start + window + wanted.high, y.length)
        limits = LagRange(limits.low + start - first, limits.high + start - first)
        if last - first <= max(limits.low, options.stencil.reach) or limits.high <= -window:
            return None
        options = replace(options, limits=limits)
    pair = x.excerpt(start, start + window), y.excerpt(first, last) if options.limits else y
    estimate = next(estimate_pairs(pair, [(0, 1)], options, pool))
    return estimate._replace(lag=estimate.lag + first - start)


def anchor_lag(x: Series, y: Series, window: int, options: Options, pool: Pool) -> int:
    """The lag at which a few windows of x are found anywhere in y, or else 0."""
    starts = sample_starts(x.length - window + 1, window, _ANCHOR_TRIES)
    lags = []
    for start in sorted(starts, key=lambda start: abs(2 * start + window - x.length)):
        estimate = window_delay(x, y, start, window, options, pool)
        if estimate and estimate.found:
            lags.append(round(estimate.lag))
            # One window may have found a repeat of itself elsewhere, but two would not agree.
            if any(abs(lag - lags[-1]) < window // 2 for lag in lags[:-1]):
                return lags[-1]
    return min(lags, key=abs, default=0)


def _deviation(misses: NDArray) -> float:
    return 1.4826 * float(np.median(np.abs(misses - np.median(misses)))) + 1e-9


def slope(time: NDArray, lag: NDArray) -> float:
    """The drift: the slope of one line, or if the lag jumps, that of the runs between jumps."""
    if len(time) < 2:
        return math.nan
    line = _robust_slope(time, lag)
    steps = np.diff(lag) - np.median(np.diff(lag) / np.diff(time)) * np.diff(time)
    is_jump = np.abs(steps) > _INLIER * _deviation(steps) + _LEAST_JUMP
    if _deviation(lag - line * time) < 2 * _deviation(steps) or is_jump.all() or not is_jump.any():
        return line
    run = np.append(0, is_jump.cumsum())
    time, lag = (v - (np.bincount(run, v) / np.bincount(run))[run] for v in (time, lag))
    return float(time @ lag / (time @ time))


def _robust_slope(time: NDArray, lag: NDArray) -> float:
    """Siegel's repeated median, which stands half being wrong, then least squares on the rest."""
    some = np.linspace(0, len(time) - 1, min(len(time), _MOST_POINTS)).round().astype(int)
    others = ~np.eye(len(some), dtype=bool)
    rises, runs = (
        np.subtract.outer(v[some], v[some])[others].reshape(len(some), -1) for v in (lag, time)
    )
    result = float(np.median(np.median(rises / runs, axis=1)))
    for _ in range(3):
        misses = lag - result * time
        inside = np.abs(misses - np.median(misses)) <= _INLIER * _deviation(misses)
        centred = time[inside] - time[inside].mean()
        result = float(centred @ (lag[inside] - lag[inside].mean()) / (centred @ centred))
    return result
