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
from . import greedy, scan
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
    """Keeps all candidates that were below the limit when they came."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.seen: list[Candidates] = []

    def feed(self, candidates: Candidates, frontier: float) -> None:
        self.seen.append(candidates.take(candidates.low < self.limit))
        super().feed(candidates, frontier)

    def survivors(self, count: int) -> Candidates:
        """Those that may be picked, whatever lies beyond the `count` windows of this span."""
        self.finish()
        picks, seen = self.take_picks(), join(self.seen)
        seen = seen.take(seen.low <= self.limit)
        seen.refine(True, self._compute)
        if len(picks.start) == self.k:
            worst = picks.low.max()
            last = picks.start[picks.low == worst][-1]
            seen = seen.take((seen.low < worst) | ((seen.low == worst) & (seen.start <= last)))
        kept = np.empty(len(seen.start), bool)
        cells = np.empty((3, count // self._exclusion + 3), np.int64)
        greedy.drop_excluded(
            seen.start, seen.low.argsort(kind="stable"), self._exclusion, count, cells, kept
        )
        return seen.take(kept)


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
