"""Search in a series that arrives block by block."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..data.clock import Holes
from ..data.numbers import copy_as_rows
from ..data.series import RowSeries
from ..runtime import tiling
from ..runtime.pool import Pool
from ..runtime.scratch import Scratch
from . import scan
from .query import Query, Rule
from .selection import Selector
from .tiles import Tile

_MOST_TILES = 16  # in the buffer, so that a huge block needs no more memory than this


class Stream:
    """Holds the samples that unscored windows need, and scores them when that may settle one."""

    def __init__(self, query: Query, rule: Rule, parts: int, block_length: int, pool: Pool) -> None:
        self._query, self._rule, self._parts, self._pool = query, rule, parts, pool
        self._overlap, self._scratch = query.length - 1, Scratch()
        usual = max(block_length, min(rule.exclusion, tiling.TILE_LENGTH), 4096)
        self._probe = query.probe(usual + self._overlap)
        self._most = _MOST_TILES * self._probe.tile_length + self._overlap
        self._selector = Selector(self._keys, None, query.key_limit(rule), rule.exclusion)
        self._origin = self._filled = 0  # the buffer's first sample, and how many it holds
        self._holes: Holes | None = None
        self._allocate(np.empty((len(query.rows), 0)), min(usual, self._most) + self._overlap)

    def _allocate(self, old: NDArray, size: int) -> None:
        self._buffer = np.empty((len(old), size))
        self._buffer[:, : self._filled] = old[:, : self._filled]
        self._series = RowSeries(self._buffer, self._parts)

    def _keys(self, starts: NDArray) -> NDArray:
        return self._probe.keys(self._buffer, starts - self._origin)

    @property
    def earliest_open(self) -> int:
        """No match that is yet to be given starts before this."""
        return self._selector.earliest_open(self._origin)

    def push(self, block: NDArray, holes: Holes | None) -> Iterator[tuple[int, float]]:
        """Take a `(channels, time)` block, and give each settled match's start and distance."""
        self._holes = holes
        done, length = 0, block.shape[1]
        while done < length:
            count = min(length - done, self._most - self._filled)
            filled = self._filled + count
            if filled > self._buffer.shape[1]:
                self._allocate(self._buffer, min(2 * filled, self._most))
            copy_as_rows(
                block[:, done : done + count], self._buffer[:, self._filled : filled], self._parts
            )
            self._filled, done = filled, done + count
            frontier = self._origin + filled - self._overlap
            if filled == self._most or frontier >= self._selector.next_pick(self._origin):
                yield from self._score(frontier)

    def finish(self) -> Iterable[tuple[int, float]]:
        return self._score(math.inf)

    def _score(self, frontier: float) -> Iterable[tuple[int, float]]:
        count = self._filled - self._overlap
        if count > 0:
            self._series.length, end = self._filled, self._origin + self._filled
            self._series.holes = self._holes and self._holes.within(self._origin, end)
            if count > self._probe.tile_length:
                scan.select(
                    [self._probe], [self._selector], self._series, self._pool, origin=self._origin
                )
            else:
                tile = Tile.read(self._series, 0, count, self._overlap, self._scratch)
                found = scan.tile_candidates(self._probe, tile, self._origin, count, self._selector)
                self._selector.feed(found, self._origin + count)
            self._selector.resolve()
            self._buffer[:, : self._overlap] = self._buffer[:, count : self._filled]
            self._origin, self._filled = self._origin + count, self._overlap
        if frontier == math.inf:
            self._selector.finish()
        picks = self._selector.take_picks()
        if not len(picks.start):
            return ()
        starts, distances = self._query.matches(self._rule, picks)
        return zip(starts.tolist(), distances.tolist(), strict=True)
