"""Every window's nearest neighbour, by blocks of the distance matrix's diagonals."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..fast.statistics import window_statistics
from ..runtime import tiling
from ..runtime.pool import Pool, checkpoint
from ..runtime.scratch import Scratch
from ..simd import sliding
from ..simd.lanes import LANES, whole_lanes
from ..traverse.tiles import Tile
from . import diagonals
from .diagonals import BASE, DEVIATION, INVERSE, NEAR_NORM, NORM, PIVOT, RISE, SHIFT, TOP_INVERSE

_FIRST_ROUND, _LARGEST_ROUND = 8, 512  # blocks
_BUDGET = 1 << 28  # terms summed afresh in one call, so that Ctrl-C is seen soon

Block = tuple[int, int, int, int]
"""The first row and the end of the rows, and the same of the diagonals."""


class Windows:
    """A whole series, with what `diagonals` needs of each window."""

    def __init__(self, series: Series, length: int, normalize: bool) -> None:
        self.count, self.length, self.normalize = series.length - length + 1, length, normalize
        self.series = series
        tile = Tile.read(series, 0, self.count + LANES, length - 1, Scratch())
        self.rows, self._span, self.usable = tile.rows, tile.span, np.arange(tile.span) < self.count
        if (blocked := tile.blocked(length)) is not None:
            self.usable &= ~blocked
        self.unknown = np.empty(0, np.int64)
        """Windows so far out of scale that their sums overflow or underflow."""

    def level(self) -> float:
        """The size of the louder samples, but not of a lone spike."""
        sizes = np.abs(self.rows[:, :: self.rows.shape[1] // 1000 + 1])
        return float(np.quantile(sizes, 0.98, method="lower") or np.abs(self.rows).max())

    def prepare(self, exponent: int) -> tuple[NDArray, NDArray]:
        """The planes by channel and the rows by window, of the series over 2 ** `exponent`."""
        planes = np.zeros((6 if self.normalize else 1, *self.rows.shape))
        by_window = np.zeros((5, self._span))
        with np.errstate(all="ignore"):
            samples = np.ldexp(self.rows, -exponent, out=planes[diagonals.SAMPLES])
            if self.normalize:
                tile = Tile(samples, self._span, 1, Scratch())
                self._fill_statistics(tile, planes[:, :, : self._span], by_window)
        by_window[BASE, ~self.usable] = np.inf
        return planes, by_window

    def _fill_statistics(self, tile: Tile, planes: NDArray, by_window: NDArray) -> None:
        rows, span = tile.rows, tile.span
        pivot, shift, spread, scale, condition = window_statistics(tile, self.length).planes
        known = ~np.isnan(condition).any(axis=0)
        self.unknown, self.usable = np.flatnonzero(self.usable & ~known), self.usable & known
        inverse = np.where(self.usable, scale / math.sqrt(self.length), 0)
        planes[PIVOT], planes[SHIFT], planes[INVERSE] = pivot, shift, inverse
        gone, come = rows[:, : span - 1], rows[:, self.length :][:, : span - 1]
        planes[RISE, :, 1:] = (come - gone) / 2
        planes[DEVIATION, :, 1:] = (come - pivot[:, 1:]) - shift[:, 1:]
        planes[DEVIATION, :, 1:] += (gone - pivot[:, :-1]) - shift[:, :-1]
        by_window[BASE], by_window[TOP_INVERSE] = (inverse > 0).sum(axis=0) / 2, inverse.max(axis=0)
        norms = np.nan_to_num(np.sqrt(spread), nan=np.inf).max(axis=0)
        # An update mixes each window with the one before its partner.
        norms[1:] = np.maximum(norms[1:], norms[:-1])
        by_window[NORM], near = norms, by_window[NEAR_NORM:]
        near[:] = by_window[[NORM, TOP_INVERSE]]
        for step in (1 << bit for bit in range(LANES.bit_length() - 1)):
            near[:, :-step] = np.maximum(near[:, :-step], near[:, step:])


def join_exponent(*sides: Windows) -> int:
    """The power of two that brings the series' level to about 1."""
    return math.frexp(max(each.level() for each in sides))[1]


class Nearest(NamedTuple):
    """The best neighbours so far, as a `diagonals.Side`."""

    bars: NDArray
    scores: NDArray
    indices: NDArray

    @classmethod
    def of(cls, count: int, score: float) -> "Nearest":
        size = whole_lanes(count + LANES)
        return cls(np.full(size, score), np.full(size, score), np.full(size, -1))

    @classmethod
    def open_to(cls, windows: Windows) -> "Nearest":
        """No neighbours yet, and none wanted for the windows that are not usable."""
        best, count = cls.of(windows.count, np.inf), windows.count
        best.bars[:count][~windows.usable[:count]] = best.bars[count:] = -np.inf
        return best

    def part(self, start: int, stop: int) -> "Nearest":
        return Nearest(*(each[start:stop] for each in self))

    def copy(self) -> "Nearest":
        return Nearest(*(each.copy() for each in self))


def blocks(a_count: int, b_count: int, band: range, height: int, width: int) -> Iterator[Block]:
    """Blocks that cover a `band` of diagonals, nearest first."""
    for diagonal in band[::width]:
        for row in range(0, min(a_count, b_count - diagonal), height):
            yield row, min(row + height, a_count), diagonal, min(diagonal + width, band.stop)


def block_shape(pairs: int, a_count: int, length: int, channels: int) -> tuple[int, int]:
    """How many rows and diagonals `Join` should take. Its first sums cost `length` / 4 rows."""
    height = min(max(tiling.TILE_LENGTH // 64, 8 * length), a_count)
    cells = min(max(pairs // 64, 8 * tiling.TILE_LENGTH), 128 * tiling.TILE_LENGTH)
    return height, whole_lanes(max(cells // (channels * (height + length)), 1))


def pairs_in(block: Block, b_count: int) -> int:
    first, last, diagonal, last_diagonal = block
    return int(np.clip(b_count - first - np.arange(diagonal, last_diagonal), 0, last - first).sum())


def reach(block: Block) -> tuple[tuple[int, int], tuple[int, int]]:
    """The windows of either side that a block's lanes touch."""
    first, last, diagonal, last_diagonal = block
    return (first, last), (first + diagonal, last + last_diagonal + LANES)


class Join:
    """Scores blocks of pairs, given the planes and rows of both sides."""

    def __init__(self, series: tuple[NDArray, ...], length: int, b_count: int) -> None:
        self._series, self._length, self._b_count = series, length, b_count
        self.normalize, self.channels = len(series[0]) > 1, series[0].shape[1]
        has_flats = any((each[BASE] < self.channels / 2).any() for each in series[1::2])
        self._kernel = diagonals.join_block(
            self.normalize, self.channels == 1, self.normalize and has_flats
        )

    @functools.cached_property
    def _sizes(self) -> tuple[NDArray, NDArray]:
        """For each side, the windows' centred norms, and bounds on their errors."""

        def of(planes: NDArray) -> NDArray:
            inverse = planes[INVERSE]
            with np.errstate(all="ignore"):
                norms = np.where(inverse > 0, 1 / inverse, 0)
                condition = 1 + self._length * np.square(planes[SHIFT] * inverse)
                return np.stack([norms, norms * condition * sliding.rounding(self._length)])

        a, b = self._series[::2]
        return (left := of(a)), left if b is a else of(b)

    def score(self, block: Block, rows: Nearest, columns: Nearest, scratch: Scratch) -> None:
        """Offer the block's pairs to both of their windows."""
        first, last, diagonal, last_diagonal = block
        state = scratch.array("state", (diagonals.STATE * self.channels, LANES))
        job = self._series, self._length, block, self._b_count, tuple(rows), tuple(columns), state
        budget = _BUDGET // (self._length * self.channels) + 2 * LANES
        # Once direct sums have cost a good part of the block, its windows are too alike for r.
        patience = (last - first) * (last_diagonal - diagonal) // (4 * self._length) + 2 * LANES
        resume = self._kernel(*job, (diagonal, first), min(patience, budget))
        while resume[0] < last_diagonal:
            checkpoint()
            if self.normalize:
                resume = diagonals.join_ties(self.channels == 1)(*job, resume, budget, self._sizes)
            else:
                resume = self._kernel(*job, resume, budget)


def join_band(
    series: tuple[NDArray, ...],
    counts: tuple[int, int],
    length: int,
    band: range,
    best: tuple[Nearest, Nearest],
    pool: Pool,
    advance: Callable[[int], object],
) -> None:
    """Offer each pair whose window of b lies later by a lag in `band` to both windows."""
    join = Join(series, length, counts[1])
    shape = block_shape(counts[0] * len(band), counts[0], length, join.channels)
    waiting, size = blocks(*counts, band, *shape), _FIRST_ROUND

    def task(index: int, _: int, scratch: Scratch) -> tuple:
        spans = reach(block := batch[index])
        found = [side.part(*span).copy() for side, span in zip(known, spans, strict=True)]
        join.score(block, found[0], found[1], scratch)
        return found, spans, block

    def collect(result: tuple) -> None:
        for side, found, span in zip(best, *result[:2], strict=True):
            diagonals.merge(found.scores, found.indices, tuple(side.part(*span)), join.normalize)
        advance(pairs_in(result[2], counts[1]))

    # Most cells are passed over because a better neighbour is known. Each round of blocks sees
    # what was known at its start, so that the workers' timing cannot change which tie wins.
    while batch := list(itertools.islice(waiting, size)):
        known = [side.copy() for side in best]
        pool.run(task, range(len(batch) + 1), collect)
        size = min(2 * size, _LARGEST_ROUND)


def nearest_windows(a: Windows, b: Windows, exclusion: int, pool: Pool) -> NDArray:
    """For each window of `a`, its nearest in `b`, or −1. In itself, one over `exclusion` away."""
    exponent = join_exponent(a, b)
    left = a.prepare(exponent)
    right = left if a is b else b.prepare(exponent)
    best, counts = Nearest.open_to(a), (a.count, b.count)
    apart = max(a.count - exclusion - 1, 0)
    pairs = apart * (apart + 1) // 2 if a is b else a.count * b.count
    with pool.meter(pairs, "pairs") as advance:
        pool = pool.quiet()
        if a is b:
            band = range(exclusion + 1, a.count)
            join_band(left + left, counts, a.length, band, (best, best), pool, advance)
        else:
            unwanted = Nearest.of(b.count, -np.inf)
            join_band(
                left + right, counts, a.length, range(b.count), (best, unwanted), pool, advance
            )
            band = range(1, a.count)
            join_band(right + left, counts[::-1], a.length, band, (unwanted, best), pool, advance)
    return best.indices[: a.count]
