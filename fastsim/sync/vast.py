"""Delays with no lag limit, between signals so long that a curve of all lags would fill memory."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..delay import estimator, tracking
from ..delay.estimator import Answer
from ..delay.lag_range import LagRange, all_lags
from ..delay.options import Options
from ..runtime.pool import Pool
from . import coarse, search, sketch, warp
from .reading import Pair

_LEAST_SAMPLES, _LEAST_FRAMES = 1 << 14, 256  # in the shorter signal
# Lags, of some 50 bytes each, up to which all are searched: first, and if nothing is traced.
_CHEAP, _AFFORDABLE = 10 << 20, 1 << 25
_REACH = 1 << 12


def suits(x: Series, y: Series, options: Options) -> bool:
    """Whether a coarse search is called for. It knows no band, and does not run on Dask."""
    least = max(_LEAST_SAMPLES, _LEAST_FRAMES * sketch.stride_for(x.length, y.length))
    is_open = not (options.limits or options.band or options.is_energy)
    is_plain = is_open and x.parts == 1 and not (x.is_lazy or y.is_lazy)
    return is_plain and x.length + y.length > estimator.VAST and min(x.length, y.length) >= least


def _near(
    pair: Pair, lag: float, reach: float, options: Options, pool: Pool, curve: bool
) -> Answer:
    limits = LagRange(round(lag), round(lag)).widened(max(round(reach), _REACH))
    return estimator.at_every_lag(*pair[:2], replace(options, limits=limits), pool, 0, curve)


def delay(x: Series, y: Series, options: Options, pool: Pool, with_curve: bool) -> Answer:
    """As `estimator.delays`, but the curve may hold only the lags near the answer."""
    pair, whole = Pair(x, y), None
    if all_lags(x.length, y.length).size <= _CHEAP:
        whole = estimator.at_every_lag(x, y, options, pool, 0, with_curve)
        if not whole.movement and estimator.holds_throughout(x, y, whole.results[0], options):
            return whole
    frames = sketch.of(pair, pool)
    if not (trace := search.trace(pair, frames, pool, brief=whole is not None)):
        return whole or _untraced(pair, frames, options, pool, with_curve)
    runs = trace.fit.runs
    movement = np.ptp(np.concatenate([run.lag_at(run.points["time"]) for run in runs]))
    points = max(runs, key=lambda run: len(run.points)).points
    middle = points[len(points) // 2]
    if len(runs) == 1 and movement < max(3 * np.median(points["stderr"]), 0.5):
        if whole and whole.results["found"][0]:
            return whole
        return _near(pair, middle["lag"], 3 * frames.stride, options, pool, with_curve)
    # No one lag holds for long, so the answer is that of a stretch in the middle.
    start = max(round(middle["time"]) - trace.span // 2, 0)
    first = max(start + round(middle["lag"]) - _REACH, 0)
    stretches = (
        x.excerpt(start, min(start + trace.span, x.length)),
        y.excerpt(first, min(first + trace.span + 2 * _REACH, y.length)),
    )
    shift = first - start
    local = replace(options, zero=middle["lag"] - shift)
    results, curve, lags, _ = _near(
        Pair(*stretches), local.zero, 0, local, pool.quiet(), with_curve
    )
    if not (results["found"][0] and abs(results["lag"][0] - local.zero) < movement):
        results["lag"], results["score"] = local.zero, middle["score"]
        results["found"] = options.sign * np.median(points["score"]) >= 0
    results["lag"] += shift
    results["stderr"], results["period"] = middle["stderr"], np.nan
    lags = LagRange(lags.low + shift, lags.high + shift)
    return Answer(results, curve, lags, estimator.cover(results[0], float(movement)))


def _untraced(
    pair: Pair, frames: sketch.Sketch, options: Options, pool: Pool, with_curve: bool
) -> Answer:
    """A pulse, a wave or a faint signal shows in no run of windows, and yet may have a delay."""
    x, y, _ = pair
    if all_lags(x.length, y.length).size <= _AFFORDABLE:
        return estimator.at_every_lag(x, y, options, pool, 0, with_curve)
    whole, answers = min(frames.x.shape[1], frames.y.shape[1]), []
    for levels in True, False:
        chain = coarse.chain(frames, whole, pool.quiet(), levels)
        if chain and not chain.has_rival:
            answers.append(_near(pair, chain.lag[0], 3 * chain.frame, options, pool, with_curve))
            (result,) = answers[-1].results
            if result["found"] and np.isnan(result["period"]):
                return answers[-1]
    # A wave's answer is its repeat nearest 0.
    is_repeating = len(answers) < 2
    nearest = _near(pair, options.zero, is_repeating * _AFFORDABLE / 16, options, pool, with_curve)
    return nearest if not answers or nearest.results["found"][0] else answers[0]


def track(
    x: Series, y: Series, starts: NDArray, window: int, options: Options, pool: Pool
) -> NDArray:
    """As `tracking.track`, with each window sought within its length of the lag at that time."""
    pair = Pair(x, y)
    frames = sketch.of(pair, pool)
    if trace := search.trace(pair, frames, pool):
        lags = warp.lag_at(warp.pieces(trace.fit.runs, trace.cuts, x.length), starts + window / 2)
    else:
        whole = _untraced(pair, frames, options, pool, False).results[0]
        lags = np.full(len(starts), whole["lag"] if whole["found"] else options.zero)
    edges = [
        0,
        *(np.flatnonzero(np.diff((lags - lags[0] + window / 8) // (window / 4))) + 1),
        len(starts),
    ]
    parts = []
    with pool.meter(len(starts), "windows") as advance:
        for first, last in itertools.pairwise(edges):
            lag = round(lags[first:last].mean())
            near = replace(options, limits=LagRange(lag, lag).widened(window), zero=lag)
            parts.append(tracking.track(x, y, starts[first:last], window, near, pool.quiet()))
            advance(last - first)
    return np.concatenate(parts)
