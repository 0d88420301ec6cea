"""One query in many series, of which only a few are open at a time."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime.pool import SERIAL, Pool, spans
from ..runtime.scratch import Scratch
from . import cut
from .probe import Probe
from .query import Query, Rule, best_picks

_TILES_A_WORKER = 4  # A series with fewer is left to one thread, while others take the next.


class Opened(NamedTuple):
    """A series, with the query as it fits that one."""

    query: Query
    rule: Rule
    probe: Probe
    series: Series


class Found(NamedTuple):
    """The picks in several series."""

    source: NDArray
    start: NDArray
    stop: NDArray
    key: NDArray
    distance: NDArray
    time: NDArray | None

    def take(self, index: NDArray) -> "Found":
        return Found(*(None if each is None else each[index] for each in self))  # type: ignore[arg-type]


_NOTHING = Found(*np.empty((3, 0), np.int64), *np.empty((2, 0)), None)  # type: ignore[call-arg]


def join_columns(columns: list[NDArray | None], sizes: list[int]) -> NDArray | None:
    """One column from each series' own, which it may lack. Mixed kinds become objects."""
    known = [each for each in columns if each is not None]
    kinds = {"f" if each.dtype.kind in "iu" else each.dtype.kind for each in known}
    if not known or (len(known) == len(columns) and len(kinds) == 1):
        return np.concatenate(known) if known else None
    filled = (
        [None] * size if each is None else each for each, size in zip(columns, sizes, strict=True)
    )
    return np.fromiter((value for each in filled for value in each), object)


class Sweep:
    """Keeps the best `k` picks. On a tie the earlier source wins, so later ones must do better."""

    def __init__(self, k: int | None, *, draws: bool) -> None:
        self._k, self._draws, self._limit = k, draws, math.inf
        self._parts: list[Found] = []
        self._held = 0
        self.backgrounds: list[cut.Background] = []
        self.errors: dict[int, OSError] = {}

    def run(self, open_source: Callable[[int], Opened | None], count: int, pool: Pool) -> Found:
        """The picks, best first, of each source that `open_source` gives for its position."""
        turn = threading.Lock()  # Not every reader is thread-safe, and each may hold a whole file.
        team, workers = pool.quiet(), pool.workers

        def task(at: int, stop: int, scratch: Scratch) -> tuple | None:
            try:
                with turn:
                    if (opened := open_source(at)) is None:
                        return None
                    tiles = opened.series.length / opened.probe.tile_length
                    if tiles > _TILES_A_WORKER * workers or count < workers:
                        return self._search(at, opened, team)
                return self._search(at, opened, SERIAL)
            except OSError as error:
                self.errors[at] = error
                return None

        pool.run(task, spans(count, 1), self._collect, "series")
        return self._best()

    def _search(self, at: int, opened: Opened, pool: Pool) -> tuple:
        query, rule, probe, series = opened
        rule = rule._replace(below=self._limit)
        if rule.below < math.inf:  # so no short tiles need go ahead to find a limit
            probe.first_tile = series.length
        [picks] = best_picks([(query, rule)], [probe], series, pool)
        start, distance = query.matches(rule, picks._replace(low=picks.low.copy()))
        found = None
        if count := len(start):
            source, stop = np.full(count, at), start + query.length
            found = Found(source, start, stop, picks.low[:count], distance, series.times(start))
        return found, cut.draw_background(probe, series) if self._draws else None

    def _collect(self, result: tuple | None) -> None:
        found, background = result or (None, None)
        if background:
            self.backgrounds.append(background)
        if found:
            self._parts.append(found)
            self._held += len(found.start)
            if self._k and self._held >= self._k + self._k // 1024 * 256:  # many are seldom sorted
                self._limit = float(self._best().key[-1])

    def _best(self) -> Found:
        if not self._parts:
            return _NOTHING
        sizes = [len(each.start) for each in self._parts]
        columns: list = [join_columns(list(each), sizes) for each in zip(*self._parts, strict=True)]
        joined = Found(*columns)
        best = joined.take(joined.key.argsort(kind="stable")[: self._k])
        self._parts, self._held = [best], len(best.start)
        return best
