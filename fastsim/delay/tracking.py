"""Delay over time: each window's estimate, and where to look for it."""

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
    (result,) = estimator.delays(*pair, shifted, pool).results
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
