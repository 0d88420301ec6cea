"""Delay over time: each window's estimate, where to look for it, and the drift between clocks."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime.pool import SERIAL, Pool, spans
from ..runtime.scratch import Scratch
from . import estimator
from .batches import batch_size
from .lag_range import LagRange, all_lags
from .methods import NOTHING, RESULT
from .options import Options

_ANCHOR_TRIES = 7
_MOST_POINTS = 200  # in the repeated median, whose cost is their square
_INLIER = 4.0  # robust deviations
_LEAST_JUMP = 0.5  # samples


def track(
    x: Series, y: Series, starts: NDArray, window: int, options: Options, pool: Pool
) -> NDArray:
    """The results for the windows of x at `starts`."""
    if (limits := options.limits) is None:
        anchor = _anchor_lag(x, y, window, options, pool.quiet())
        limits = LagRange(anchor, anchor).widened(window)
    results = np.array([NOTHING] * len(starts), RESULT)
    lags = limits.within(all_lags(x.length, y.length))
    if lags.size < 1:
        return results
    options = replace(options, limits=lags)
    is_short = estimator.is_short(window, window + lags.size, options)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        if is_short:
            results[start:stop] = estimator.windows(
                x, y, starts[start:stop], window, options, scratch
            )
        else:
            results[start] = _window_delay(x, y, int(starts[start]), window, lags, options, SERIAL)

    size = batch_size(window, window + lags.size) if is_short else 1
    pool.run(task, spans(len(starts), size), unit="windows")
    return results


def _window_delay(
    x: Series, y: Series, start: int, window: int, lags: LagRange, options: Options, pool: Pool
) -> np.void:
    first, last = max(start + lags.low, 0), min(start + window + lags.high, y.length)
    if last - first <= options.stencil.reach:
        return np.array([NOTHING], RESULT)[0]
    limits = LagRange(lags.low + start - first, lags.high + start - first)
    stretch = y if last - first == y.length else y.excerpt(first, last)
    pair = x.excerpt(start, start + window), stretch
    shifted = replace(options, limits=limits, zero=options.zero + start - first)
    (result,), _ = estimator.delays(*pair, shifted, pool)
    result["lag"] += first - start
    return result


def _anchor_lag(x: Series, y: Series, window: int, options: Options, pool: Pool) -> int:
    """The lag at which a few windows of x are found anywhere in y, or else no delay."""
    starts = set(np.linspace(0, x.length - window, _ANCHOR_TRIES).astype(int).tolist())
    lags = []
    for start in sorted(starts, key=lambda start: (abs(2 * start + window - x.length), start)):
        result = _window_delay(x, y, start, window, all_lags(x.length, y.length), options, pool)
        # Where a window repeats, all that its lag tells is the lag within one period.
        if result["found"] and np.isnan(result["period"]):
            lags.append(round(result["lag"]))
            # One window may have found a repeat of itself elsewhere, but two would not agree.
            if any(abs(lag - lags[-1]) < window // 2 for lag in lags[:-1]):
                return lags[-1]
    return min(lags, key=lambda lag: abs(lag - options.zero), default=round(options.zero))


def _deviation(misses: NDArray) -> float:
    """The standard deviation that the median absolute deviation implies for normal errors."""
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
