"""Profile and search on a Dask array. Each task runs the same tiles as on an array in memory."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime import cluster, tiling
from ..runtime.pool import SERIAL
from . import scan
from .query import Query, Rule
from .selection import Candidates, Selector, join


def _tasks(function: Any, series: Series, lengths: Sequence[int]) -> list[tuple[Any, int]]:
    """For each span of starts, a task of `function(start, stop, series)`, and the span's size."""
    chunks = cluster.Chunks(series)
    edges = chunks.groups(
        series.length - min(lengths) + 1, max(4 * max(lengths), tiling.TILE_LENGTH // 16)
    )
    return [
        (
            cluster.task(
                functools.partial(function, start, stop),
                chunks.stretch(start, stop + max(lengths) - 1),
            ),
            stop - start,
        )
        for start, stop in itertools.pairwise(edges)
    ]


def _span_profile(query: Query, start: int, stop: int, held: Series) -> NDArray:
    part = held.excerpt(start, stop + query.length - 1)
    out: NDArray = np.empty(stop - start, query.dtype)
    scan.fill_profile(query.probe(part.length), part, out, SERIAL)
    return out


def profile(query: Query, series: Series) -> Any:
    tasks = _tasks(functools.partial(_span_profile, query), series, [query.length])
    return dask.array.concatenate(
        [dask.array.from_delayed(each, (size,), query.dtype) for each, size in tasks]
    )


class _Recorder(Selector):
    """Keeps all candidates, to tell afterwards which ones the neighbouring spans may need."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.seen: list[Candidates] = []

    def feed(self, candidates: Candidates, frontier: float) -> None:
        if len(candidates.start):
            self.seen.append(candidates)
        super().feed(candidates, frontier)

    def survivors(self, count: int) -> Candidates:
        """Those that may be picked, whatever lies beyond the `count` windows of this span.

        A pick that beats all within `exclusion` of it is sure. Nothing outside the span can reach
        past it, so between the first and the last of those, only this span's picks are needed.
        """
        self.finish()
        picks = self.take_picks()
        if not len(picks.start):
            return picks
        worst = picks.low.max() if len(picks.start) == self.k else self.limit
        inside = (picks.start >= self._exclusion) & (picks.start + self._exclusion <= count)
        inner = np.flatnonzero(inside).tolist()
        first = next((at for at in inner if self._is_sure(picks, at)), None)
        if first is None:
            kept = self._within(0, count, worst)
        else:
            last = next(at for at in reversed(inner) if self._is_sure(picks, at))
            before = self._within(0, picks.start[first] - self._exclusion + 1, worst)
            after = self._within(picks.start[last] + self._exclusion, count, worst)
            kept = join([before, picks.take(slice(first, last + 1)), after])
        if len(picks.start) == self.k:  # a tie with the worst pick loses if it comes later
            latest = picks.start[picks.low == worst][-1]
            kept = kept.take((kept.low < worst) | (kept.start <= latest))
        return kept

    def _within(self, start: int, stop: int, worst: float) -> Candidates:
        """The candidates from `start` to `stop` whose keys are at most `worst`, computed."""
        found = join(
            [
                each.take(slice(*each.start.searchsorted([start, stop])))
                for each in self.seen
                if each.start[0] < stop and each.start[-1] >= start
            ]
        )
        found = found.take(found.low <= worst)
        found.refine(True, self._compute)
        return found.take(found.low <= worst)

    def _is_sure(self, picks: Candidates, at: int) -> bool:
        start, key = picks.start[at], picks.low[at]
        rivals = self._within(start - self._exclusion + 1, start + self._exclusion, key)
        return not ((rivals.start < start) | (rivals.low < key)).any()


def _span_candidates(
    jobs: Sequence[tuple[Query, Rule]], start: int, stop: int, held: Series
) -> list[Candidates]:
    part = held.excerpt(start, min(stop + max(query.length for query, _ in jobs) - 1, held.length))
    probes = [query.probe(part.length) for query, _ in jobs]
    # Picks here may fall to windows of the next span. But of 2k picks, every other one lies two
    # exclusions from the last, so k true picks are at least as good as the worst of them.
    recorders: list[Any] = [
        query.selector(rule._replace(k=rule.k and 2 * rule.k), probe, part, _Recorder)
        for (query, rule), probe in zip(jobs, probes, strict=True)
    ]
    scan.select(probes, recorders, part, SERIAL, total=stop - start)
    found = [recorder.survivors(stop - start) for recorder in recorders]
    return [each._replace(start=each.start + start) for each in found]


def select(
    jobs: Sequence[tuple[Query, Rule]], selectors: Sequence[Selector], series: Series
) -> None:
    tasks = _tasks(
        functools.partial(_span_candidates, jobs), series, [query.length for query, _ in jobs]
    )
    for found in cluster.compute([each for each, _ in tasks]):
        for selector, candidates in zip(selectors, found, strict=True):
            selector.feed(candidates, -math.inf)
