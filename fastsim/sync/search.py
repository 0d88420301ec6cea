"""The steps in order: from two recordings to the runs of their lag."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import RowSeries
from ..delay import drift, estimator
from ..delay.options import checked_options
from ..runtime.pool import SERIAL, Pool
from . import coarse, cuts, runs
from .coarse import Chain
from .fine import LONGEST_WINDOW, POINT, Gauge, distinct
from .reading import Pair, resampled
from .runs import Fit
from .sketch import Sketch

# The frames that are pooled, and those in a chunk. After the usual search come one for slow or
# reverberant signals, one for faint signals with little drift, and one for very slow signals.
_SEARCHES = (1, 1024), (8, 512), (1, 16_384), (64, 128)
_LEAST_CHUNK = 48
_LEAST_GAIN = 0.8  # below this, a chain is chance and not worth measuring
_REACH = 3  # frames
_WINDOWS, _PROBES, _FILLERS = 128, 12, 12
_LEAST_SPAN = 96
_ENOUGH = 16  # windows that agree, after which no other search is tried


class Trace(NamedTuple):
    fit: Fit
    cuts: list[float]
    """The time at which each run but the last ends."""
    points: NDArray
    span: int


def _chains(sketch: Sketch, pool: Pool, brief: bool) -> Iterator[Chain]:
    for factor, chunk in _SEARCHES[: 2 if brief else None]:
        frames = min(sketch.x.shape[1], sketch.y.shape[1]) // factor
        chunk = min(chunk, frames if chunk > 1024 else max(frames // 6, _LEAST_CHUNK))
        chain = frames >= _LEAST_CHUNK and coarse.chain(sketch.pooled(factor), chunk, pool)
        if chain and chain.gain >= _LEAST_GAIN:
            yield chain


def overlap(pair: Pair, first_lag: float, last_lag: float) -> tuple[float, float]:
    return max(0, -first_lag), min(pair.x.length, pair.y.length / pair.ratio - last_lag)


def _loudest(sketch: Sketch, start: float, stop: float, span: int, most: int) -> NDArray:
    """The centres of up to `most` windows that share no sample, each the loudest in its zone."""
    count = min(int((stop - start) / span), most)
    edges = np.linspace(start, stop, max(count, 0) + 1)
    choices = np.linspace(edges[:-1] + span / 2, edges[1:] - span / 2, 16, axis=1)
    inside = choices[..., None] + np.linspace(-span, span, 16) * 0.45
    power = sketch.x[1].take((inside / sketch.stride).astype(int), mode="clip")
    loudness = np.sqrt(np.fmax(power, 0)).sum(axis=2)
    return choices[np.arange(len(choices)), loudness.argmax(axis=1)]


def _along(gauge: Gauge, chain: Chain, times: NDArray, pool: Pool) -> NDArray:
    """The points at these times, sought at the lags of the chunks on either side."""
    order = np.argsort(chain.time)
    levels = (chain.lag - gauge.drift * chain.time)[order]
    after = np.searchsorted(chain.time[order], times)
    early, late = (levels.take(at, mode="clip") + gauge.drift * times for at in (after - 1, after))
    differ = np.abs(late - early) > gauge.reach / 2
    guesses = np.append(np.where(differ, early, (early + late) / 2), late[differ])
    return gauge.measure(np.append(times, times[differ]), guesses, pool)


def _gauge(pair: Pair, sketch: Sketch, chain: Chain, pool: Pool) -> Gauge | None:
    """The shortest windows that show the lag where the chain is strong, or else the best ones."""
    start, stop = overlap(pair, chain.lag[0], chain.lag[-1])
    is_strong = chain.strength >= 0.4 * np.median(np.sort(chain.strength)[-5:])
    strong, slope = chain.time[is_strong], 0.0
    if len(np.unique(strong)) == len(strong) > 2:
        order = np.argsort(strong)
        time, lag = (each[order] / chain.frame for each in (strong, chain.lag[is_strong]))
        slope, _ = drift.fit(time, lag, np.full(len(time), 0.1))
    slope = slope if abs(slope) < coarse.MOST_DRIFT else 0.0
    coarseness = max(1 / pair.ratio, 1)
    span = min(max((stop - start) / 96, _LEAST_SPAN * coarseness), LONGEST_WINDOW / 2 * coarseness)
    best, best_merit = None, 0.0
    while (longest := (stop - start) / 4) >= span / 3 and longest >= _LEAST_SPAN / 2 * coarseness:
        gauge = Gauge(pair, int(min(span, longest)), _REACH * chain.frame, slope)
        times = _loudest(sketch, start, stop, gauge.span, _WINDOWS)
        distances = np.abs(times[:, None] - strong).min(axis=1)
        times = times[distances <= max(chain.chunk / 2, np.sort(distances)[:4].max())]
        times = times[np.unique(np.linspace(0, len(times) - 1, _PROBES).astype(int))]
        found = _along(gauge, chain, times, pool)["found"]
        if found.mean() >= 0.75:
            return gauge
        merit = found.mean() / gauge.span**0.25  # longer windows are fewer, and blur the jumps
        if found.sum() > 1 and merit > best_merit:
            best, best_merit = gauge, merit
        if span > 64 * chain.chunk or span > 64 * LONGEST_WINDOW:
            break
        span *= 4
    return best


def _is_convincing(fit: Fit, points: NDArray, chain: Chain, step: int) -> bool:
    """A passage that both happen to hold, such as a jingle, does not put them on one clock."""
    times = [run.points["time"] for run in fit.runs]
    whole, count = np.ptp(points["time"]), sum(map(len, times))
    longest = max(times, key=np.ptp)
    is_lasting = np.ptp(longest) > min(4 * chain.chunk, whole / 4) and len(longest) > 4
    leaps = np.abs(np.diff([run.lag_at(0.0) for run in fit.runs]))
    is_patchwork = np.count_nonzero(leaps > np.median([np.ptp(each) for each in times]) / 2) > 2
    is_spread = np.ptp(np.concatenate(times)) > whole / 10
    kept = np.concatenate([run.points for run in fit.runs])
    scatter = drift.deviation(np.diff(kept["lag"] - fit.drift * kept["time"]))
    is_tight = scatter < 10 * np.median(kept["stderr"]) + step
    misses = kept["lag"] - np.concatenate([run.lag_at(run.points["time"]) for run in fit.runs])
    is_on_line = np.abs(misses) < 6 * kept["stderr"] + step
    # A lag that swings needs many points, since a few may agree loosely on a common beat.
    is_sound = bool(count >= _ENOUGH or np.mean(is_on_line) > 0.8)
    is_most = count > len(points) / 2 and (count > 4 or count == len(points))
    return is_sound and not is_patchwork and (is_most or (is_lasting and is_spread and is_tight))


def _hidden_lags(sketch: Sketch, x: tuple[float, float], y: tuple[float, float]) -> Chain | None:
    """A chain of short chunks, between a stretch of x and one of y that no run accounts for."""
    (x_first, x_last), (y_first, y_last) = (np.maximum([x, y], 0) / sketch.stride).astype(int)
    part = Sketch(sketch.x[:, x_first:x_last], sketch.y[:, y_first:y_last], sketch.stride)
    frames = min(part.x.shape[1], part.y.shape[1])
    if frames < _LEAST_CHUNK or not (chain := coarse.chain(part, min(frames, 256), SERIAL)):
        return None
    time, lag = x_first * sketch.stride, (y_first - x_first) * sketch.stride
    return chain._replace(time=chain.time + time, lag=chain.lag + lag)


def _filled(gauge: Gauge, sketch: Sketch, fit: Fit, chunk: float, pool: Pool) -> NDArray:
    """More points round the jumps and at both ends, where a run shorter than a chunk may hide."""
    half, found = gauge.span / 2, []
    for before, after in itertools.pairwise([None, *fit.runs, None]):
        sides = [run for run in (before, after) if run]
        left = (
            before.points["time"][-1] + half if before else sides[0].points["time"][0] - 3 * chunk
        )
        right = after.points["time"][0] - half if after else left + 3 * chunk
        lags = float(sides[0].lag_at(left)), float(sides[-1].lag_at(right))
        start, stop = overlap(gauge.pair, *lags)
        outer = max(start, left) if before else start, min(stop, right) if after else stop
        times = _loudest(sketch, *outer, gauge.span, _FILLERS)
        guesses = np.concatenate([run.lag_at(times) for run in sides])
        found.append(gauge.measure(np.tile(times, len(sides)), guesses, pool))
        if found[-1]["found"].sum() > len(times) - runs.LEAST_RUN or right - left > 6 * chunk:
            continue
        if chain := _hidden_lags(sketch, (left, right), (left + lags[0], right + lags[1])):
            start, stop = overlap(gauge.pair, chain.lag[0], chain.lag[-1])
            times = _loudest(sketch, max(start, left), min(stop, right), gauge.span, 2 * _FILLERS)
            found.append(_along(gauge, chain, times, pool))
    return np.concatenate(found)


def _follow(gauge: Gauge, sketch: Sketch, chain: Chain, pool: Pool) -> Trace | None:
    start, stop = overlap(gauge.pair, chain.lag[0], chain.lag[-1])
    times = _loudest(sketch, start, stop, gauge.span, _WINDOWS)
    reach = max(gauge.reach, 24 * gauge.step)
    for _ in range(3):  # until the drift that is left no longer smears a window
        points = _along(gauge, chain, times, pool)
        if not (fit := runs.fit(points, gauge.step, reach)):
            return None
        smear = abs(fit.drift - gauge.drift) - fit.stderr
        gauge = gauge._replace(drift=fit.drift)
        if smear * gauge.span < 0.25 * gauge.step or abs(fit.drift) > 10 * coarse.MOST_DRIFT:
            break
    if not fit or not _is_convincing(fit, points, chain, gauge.step):
        return None
    for again in range(3):
        points = distinct(np.append(points, _filled(gauge, sketch, fit, chain.chunk, pool.quiet())))
        count, fit = len(fit.runs), runs.fit(points, gauge.step, reach) or fit
        if count == len(fit.runs) and (count == 1 or again):
            break
    ends = [cuts.locate(gauge, *both) for both in itertools.pairwise(fit.runs)]
    return Trace(fit, np.maximum.accumulate(ends).tolist(), points, gauge.span)


def trace(pair: Pair, sketch: Sketch, pool: Pool, brief: bool = False) -> Trace | None:
    """The lag over time, or None if the recordings share nothing or merely repeat.

    A `brief` search leaves out faint and very slow signals, whose peak drift hardly smears.
    """
    best, best_count = None, 0
    for chain in _chains(sketch, pool.quiet(), brief):
        gauge = _gauge(pair, sketch, chain, pool.quiet())
        if not (found := gauge and _follow(gauge, sketch, chain, pool)):
            continue
        if chain.has_rival:
            return best
        count = sum(len(run.points) for run in found.fit.runs)
        if count > best_count:
            best, best_count = found, count
        if count >= min(_ENOUGH, 0.75 * len(found.points)):
            break
    return best


def offset_alone(pair: Pair, pool: Pool) -> Trace | None:
    """Short signals that share too little to show a drift, such as one pulse, have one delay."""
    x, y, ratio = pair
    options, count = checked_options(False), math.ceil(y.length / ratio)
    if not estimator.is_short(x.length, count, options):
        return None
    sides = resampled(x, 0, 1, x.length, True), resampled(y, 0, ratio, count, True)
    left, right = (RowSeries(side, 1) for side in sides)
    lag, score, found, stderr, period = estimator.delays(left, right, options, pool).results[0]
    if not found or math.isfinite(period):
        return None
    start, stop = overlap(pair, lag, lag)
    points = np.array([((start + stop) / 2, lag, stderr, score, True)], POINT)
    run = runs.Run(points, points["time"], points["lag"], 0.0)
    return Trace(Fit([run], math.nan, math.nan), [], points, int(stop - start))
