"""The passes over the series that find the thresholds and the detections.

One pass usually does both. A sample of the series suggests each threshold. The pass counts every
score into a histogram, and keeps the peaks above a cautious threshold. Greedy picks above the true
one are then the best of those. A template whose sample misled goes over the series again.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.clock import Holes
from ..data.series import RowSeries, Series
from ..runtime.pool import SERIAL, Pool, checkpoint, spans
from ..runtime.scratch import Scratch
from ..traverse.selection import Candidates, Selector
from . import kernels, thresholds
from .scores import Bank, Scores
from .spectra import Filter
from .templates import Template
from .thresholds import Spread

_STRETCHES, _SAMPLED_SCORES, _TEMPLATES_A_TASK = 8, 8192, 20
_FEW = 64  # candidates, which take less time to compute than to rule out

PEAK = np.dtype([("start", np.int64), ("score", np.float64), ("channels", np.int64)])
_NO_PEAKS = np.empty(0, PEAK)


class _Job(NamedTuple):
    """One template in a pass, which keeps peaks from `floor` up, and counts about `guess`."""

    filter: Filter
    exclusion: int
    floor: float = math.inf
    guess: Spread | None = None


class _Findings:
    """For each job, a histogram, and in time order the exact scores that may be picked."""

    def __init__(self, jobs: int, bins: int, count_type: type = np.int64) -> None:
        self.counts: NDArray = np.zeros((jobs, bins), count_type)
        self.peaks: list[list[NDArray]] = [[] for _ in range(jobs)]

    def add(self, later: "_Findings") -> None:
        self.counts += later.counts
        for own, more in zip(self.peaks, later.peaks, strict=True):
            own += more


def _greedy(
    candidates: Candidates, floor: float, exclusion: int, compute: Callable[[NDArray], NDArray]
) -> NDArray:
    """The positions of the picks among candidates whose keys are their negated scores."""
    selector = Selector(compute, None, math.nextafter(-floor, math.inf), exclusion)
    selector.feed(candidates, math.inf)
    return candidates.start.searchsorted(selector.take_picks().start)


def _undecided(candidates: Candidates, job: _Job, count: int, scores: Scores) -> NDArray:
    """The starts that may be picked, whatever lies outside these `count`.

    A pick that beats all within `exclusion` of it is sure. Between two such, this tile's own choice
    is the final one.
    """
    starts, low, high = candidates
    picks = _greedy(
        candidates, job.floor, job.exclusion, lambda at: -scores.exact(job.filter, at)[0]
    )

    def is_sure(pick: int) -> bool:
        first, stop = int(starts[pick]) - job.exclusion + 1, int(starts[pick]) + job.exclusion
        if first < 0 or stop > count:
            return False
        before, after = starts.searchsorted([first, stop])
        return (low[before:pick] > high[pick]).all() and (low[pick + 1 : after] >= high[pick]).all()

    first = next(filter(is_sure, picks), None)
    if first is None:
        return starts
    last = next(filter(is_sure, picks[::-1]))
    kept = (starts <= starts[first] - job.exclusion) | (starts >= starts[last] + job.exclusion)
    kept[picks[(picks >= first) & (picks <= last)]] = True
    return starts[kept]


def _peaks(job: _Job, rough: NDArray, error: float, scores: Scores) -> NDArray:
    starts = np.flatnonzero(rough >= job.floor - error)
    if not len(starts):
        return _NO_PEAKS
    if len(starts) > _FEW:
        keys = -rough[starts]
        starts = _undecided(Candidates(starts, keys - error, keys + error), job, len(rough), scores)
    peaks = np.empty(len(starts), PEAK)
    peaks["start"] = starts
    peaks["score"], peaks["channels"] = scores.exact(job.filter, starts)
    return peaks


def _scan(jobs: Sequence[_Job], edges: Sequence[int], pool: Pool, series: Series) -> _Findings:
    bins = thresholds.BINS if any(job.guess for job in jobs) else 0
    bank, findings = Bank([job.filter for job in jobs]), _Findings(len(jobs), bins)
    tolerance = min(
        job.guess.tolerance if job.guess else thresholds.LOOSEST_TOLERANCE for job in jobs
    )

    def task(start: int, stop: int, scratch: Scratch) -> _Findings:
        scores = Scores(bank, series, start, stop, tolerance, scratch)
        found = _Findings(len(jobs), bins, np.int32)
        for job, counts, peaks in zip(jobs, found.counts, found.peaks, strict=True):
            checkpoint()
            rough, error = scores.rough(job.filter)
            if job.guess:
                kernels.count_in_bins(rough, job.guess.median, job.guess.bin_width, counts)
            if len(new := _peaks(job, rough, error, scores)):
                new["start"] += start
                peaks.append(new)
        return found

    pool.run(task, edges, findings.add)
    return findings


def _merged(*parts: _Findings) -> _Findings:
    findings = _Findings(*parts[0].counts.shape)
    for part in parts:
        findings.add(part)
    return findings


def _scan_chunk(edges: Sequence[int], jobs: Sequence[_Job], series: Series) -> _Findings:
    return _scan(jobs, edges, SERIAL, series)


def _pass(jobs: Sequence[_Job], series: Series, pool: Pool) -> _Findings:
    bank = Bank([job.filter for job in jobs])
    total, step = series.length - bank.least_reach + 1, bank.tile_length(series.channels)
    if not series.is_lazy:
        return _scan(jobs, spans(total, step), pool, series)
    from ..runtime import cluster

    # The tasks take whole tiles, so that the rough scores do not depend on the chunks.
    chunks, shared = cluster.Chunks(series), cluster.task(functools.partial(list, jobs))
    edges = [*sorted({edge - edge % step for edge in chunks.groups(total, step)[:-1]}), total]
    tasks = [
        cluster.task(
            functools.partial(_scan_chunk, [*range(start, stop, step), stop]),
            shared,
            chunks.stretch(start, stop + bank.reach - 1),
        )
        for start, stop in itertools.pairwise(edges)
    ]
    return cluster.compute([cluster.reduce(tasks, _merged)])[0]


def _sample(bank: Bank, series: Series) -> Series:
    """About a tile's worth of stretches from all over the series, end to end."""
    size = max((bank.tile_length(series.channels) + bank.reach - 1) // _STRETCHES, 2 * bank.reach)
    count = min(_STRETCHES, max(series.length // (2 * size), 1))
    size = min(size, series.length)
    starts = [(series.length - size) * (2 * at + 1) // (2 * count) for at in range(count)]
    stretches = [(start, start + size) for start in starts]
    held = series.holding(stretches)
    sample = RowSeries(np.hstack([held.read(*stretch) for stretch in stretches]), 1)
    sample.holes = Holes(size * np.arange(1, count), np.full(count - 1, np.inf))
    return sample


def _guesses(filters: Sequence[Filter], series: Series, pool: Pool) -> list[Spread]:
    bank = Bank(filters)
    sample = _sample(bank, series)
    count = sample.length - bank.least_reach + 1

    def task(first: int, stop: int, scratch: Scratch) -> list[Spread]:
        scores = Scores(bank, sample, 0, count, thresholds.LOOSEST_TOLERANCE, scratch)
        some = (
            scores.rough(each)[0][:: 1 + count // _SAMPLED_SCORES] for each in filters[first:stop]
        )
        return [thresholds.guessed(each[~np.isnan(each)]) for each in some]

    guesses: list[Spread] = []
    pool.quiet().run(task, spans(len(filters), _TEMPLATES_A_TASK), guesses.extend)
    return guesses


def _by_mad(
    jobs: list[_Job], mads: float, series: Series, pool: Pool
) -> tuple[list[float], list[list[NDArray]]]:
    """Each job's threshold, and its peaks from there or from lower down."""
    guesses = _guesses([job.filter for job in jobs], series, pool)
    floors = [guess.cautious_threshold(mads) for guess in guesses]
    counting = {
        at: job._replace(floor=floors[at], guess=guesses[at]) for at, job in enumerate(jobs)
    }
    findings = _pass(list(counting.values()), series, pool)
    peaks, bars = findings.peaks, [math.nan] * len(jobs)
    while counting:
        for (at, job), counts in zip(list(counting.items()), findings.counts, strict=True):
            assert job.guess
            spread, is_final = thresholds.measured(counts, job.guess)
            bars[at], counting[at] = spread.threshold(mads), jobs[at]._replace(guess=spread)
            if is_final:
                del counting[at]
        if counting:
            findings = _pass(list(counting.values()), series, pool)
    if missed := [at for at, floor in enumerate(floors) if bars[at] < floor]:
        again = _pass([jobs[at]._replace(floor=bars[at]) for at in missed], series, pool)
        for at, found in zip(missed, again.peaks, strict=True):
            peaks[at] = found
    return bars, peaks


def _picks(peaks: NDArray, threshold: float, exclusion: int) -> NDArray:
    peaks = peaks[peaks["score"] >= threshold]
    starts, keys = peaks["start"].copy(), -peaks["score"]
    exact = Candidates(starts, keys, keys)
    return peaks[_greedy(exact, threshold, exclusion, lambda at: keys[starts.searchsorted(at)])]


def detections(
    templates: dict[int, Template],
    series: Series,
    mads: float,
    threshold: float | None,
    exclusion: int | None,
    pool: Pool,
) -> dict[int, tuple[float, NDArray]]:
    """Each template's threshold, and its picks as an array of `PEAK`."""
    order = sorted(templates, key=lambda key: [each.length for each in templates[key].groups])
    jobs = [
        _Job(Filter(each), min(exclusion or (each.length + 1) // 2, series.length))
        for each in map(templates.__getitem__, order)
    ]
    if threshold is None:
        bars, peaks = _by_mad(jobs, mads, series, pool)
    else:
        bars = [threshold] * len(jobs)
        peaks = _pass([job._replace(floor=threshold) for job in jobs], series, pool).peaks
    found = {}
    for key, job, bar, parts in zip(order, jobs, bars, peaks, strict=True):
        found[key] = bar, _picks(np.concatenate([_NO_PEAKS, *parts]), bar, job.exclusion)
    return found
