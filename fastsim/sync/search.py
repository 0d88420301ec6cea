"""The steps in order: from two recordings to the runs of their lag."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import RowSeries
from ..delay import drift, estimator
from ..delay.options import checked_options
from ..runtime.pool import Pool
from . import coarse, cuts, runs
from .coarse import Chain
from .fine import LONGEST_WINDOW, POINT, Gauge
from .reading import Pair, resampled
from .runs import Fit
from .sketch import Sketch

# The frames that are pooled, and those in a chunk. After the usual search come one for slow or
# reverberant signals, one for faint signals with little drift, and one for very slow signals.
_SEARCHES = (1, 1024), (8, 512), (1, 16_384), (64, 128)
_LEAST_CHUNK = 48
_REACH = 3  # frames
_WINDOWS, _PROBES, _FILLERS = 192, 12, 12
_LEAST_SPAN = 96


class Trace(NamedTuple):
    fit: Fit
    cuts: list[float]
    """The time at which each run but the last ends."""
    points: NDArray
    span: int


def chains(sketch: Sketch, pool: Pool) -> Iterator[Chain]:
    for factor, chunk in _SEARCHES:
        frames = min(sketch.x.shape[1], sketch.y.shape[1]) // factor
        chunk = min(chunk, frames if chunk > 1024 else max(frames // 6, _LEAST_CHUNK))
        if frames >= _LEAST_CHUNK and (chain := coarse.chain(sketch.pooled(factor), chunk, pool)):
            yield chain


def as_a_whole(sketch: Sketch, pool: Pool) -> Chain | None:
    """The one lag at which all of the sketches match best."""
    return coarse.chain(sketch, min(sketch.x.shape[1], sketch.y.shape[1]), pool)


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
    is_strong = chain.strength >= 0.5 * np.quantile(chain.strength, 0.9)
    strong, slope = chain.time[is_strong], 0.0
    if len(np.unique(strong)) == len(strong) > 2:
        order, errors = np.argsort(strong), np.ones(len(strong))
        slope = drift.fit(
            *(v[order] / chain.frame for v in (strong, chain.lag[is_strong])), errors
        )[0]
    slope = slope if abs(slope) < coarse.MOST_DRIFT else 0.0
    coarseness = max(1 / pair.ratio, 1)
    span = min(max((stop - start) / 96, _LEAST_SPAN * coarseness), LONGEST_WINDOW / 2 * coarseness)
    best, best_share = None, 0.0
    while (longest := (stop - start) / 4) >= span / 3 and longest >= _LEAST_SPAN / 2 * coarseness:
        gauge = Gauge(pair, int(min(span, longest)), _REACH * chain.frame, slope)
        times = _loudest(sketch, start, stop, gauge.span, _WINDOWS)
        distances = np.abs(times[:, None] - strong).min(axis=1)
        times = times[distances <= max(chain.chunk / 2, np.sort(distances)[:4].max())]
        times = times[np.unique(np.linspace(0, len(times) - 1, _PROBES).astype(int))]
        found = _along(gauge, chain, times, pool)["found"]
        if found.mean() >= 0.75:
            return gauge
        if found.sum() > 1 and found.mean() > 1.2 * best_share:
            best, best_share = gauge, found.mean()
        if span > 64 * chain.chunk or span > 64 * LONGEST_WINDOW:
            break
        span *= 4
    return best


def _is_convincing(fit: Fit, points: NDArray, chain: Chain) -> bool:
    """A passage that both happen to hold, such as a jingle, does not put them on one clock."""
    times = [run.points["time"] for run in fit.runs]
    whole, count = np.ptp(points["time"]), sum(map(len, times))
    longest = max(times, key=np.ptp)
    is_lasting = np.ptp(longest) > min(4 * chain.chunk, whole / 4) and len(longest) > 4
    leaps = np.abs(np.diff([run.lag_at(0.0) for run in fit.runs]))
    is_patchwork = np.count_nonzero(leaps > np.median([np.ptp(each) for each in times]) / 2) > 2
    is_spread = np.ptp(np.concatenate(times)) > whole / 10
    return not is_patchwork and (count > len(points) / 2 or (is_lasting and is_spread))


def _filled(gauge: Gauge, sketch: Sketch, fit: Fit, pool: Pool) -> NDArray:
    """More points round the jumps and at both ends, where a short run may hide."""
    first, last = fit.runs[0], fit.runs[-1]
    early, late = first.points["time"][0], last.points["time"][-1]
    start, stop = overlap(gauge.pair, float(first.lag_at(early)), float(last.lag_at(late)))
    gaps = [
        (start - gauge.span / 2, early),
        *runs.brackets(fit.runs),
        (late, stop + gauge.span / 2),
    ]
    times, guesses = [], []
    for at, (left, right) in enumerate(gaps):
        some = _loudest(sketch, left + gauge.span / 2, right - gauge.span / 2, gauge.span, _FILLERS)
        for run in fit.runs[max(at - 1, 0) : at + 1]:
            times.append(some)
            guesses.append(run.lag_at(some))
    return gauge.measure(np.concatenate(times), np.concatenate(guesses), pool)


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
    if not fit or not _is_convincing(fit, points, chain):
        return None
    for _ in range(2):
        points = np.append(points, _filled(gauge, sketch, fit, pool.quiet()))
        points = points[np.unique(points["time"], return_index=True)[1]]
        count, fit = len(fit.runs), runs.fit(points, gauge.step, reach) or fit
        if count == len(fit.runs) == 1:
            break
    ends = [cuts.locate(gauge, *both) for both in zip(fit.runs, fit.runs[1:], strict=False)]
    return Trace(fit, np.maximum.accumulate(ends).tolist(), points, gauge.span)


def trace(pair: Pair, sketch: Sketch, pool: Pool) -> Trace | None:
    """The lag over time, or None if the recordings share nothing or merely repeat."""
    best, best_share = None, 0.0
    for chain in chains(sketch, pool.quiet()):
        gauge = _gauge(pair, sketch, chain, pool.quiet())
        if not (found := gauge and _follow(gauge, sketch, chain, pool)):
            continue
        if chain.has_rival:
            return best
        share = sum(len(run.points) for run in found.fit.runs) / len(found.points)
        if share > best_share:
            best, best_share = found, share
        if share > 0.3 and math.isfinite(found.fit.stderr):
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
