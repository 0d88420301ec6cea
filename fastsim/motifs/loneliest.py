"""Discords: the windows that are farthest from their nearest neighbours.

Any neighbour bounds a window's distance from above. The first bounds come from a band of diagonals,
or from the neighbours at a longer length. A *suspect* is a window whose bound could still make it
a pick. The highest suspects are scanned until a neighbour clears them or the series ends, and what
a scan finds also serves the windows along its diagonal. When scans have cost a good part of what a
wider band would, the band doubles. So the worst case is the whole profile, and little more.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..data.numbers import result_type
from ..data.series import Series
from ..fast import plan
from ..runtime import tiling
from ..runtime.pool import Pool, checkpoint
from ..runtime.scratch import Scratch
from ..traverse.scan import tile_profile
from ..traverse.tiles import Tile
from . import diagonals, runs
from .join import Nearest, Windows, join_band
from .pairs import MARGIN, NO_PAIRS, Pairs, Units
from .profile import euclidean, is_in_scale

# In pairs of a band: a window of a scan, and the start of each piece of one.
_WINDOW_COST, _PIECE_COST = 50, 1_000_000
_SCANS_SHARE = 0.25  # of the next band's cost, that scans may take first
_LARGEST_BATCH = 32


def _with(settled: Pairs, more: Pairs, series: Series) -> Pairs:
    """Add windows at the precision of the result, so that they tie where a profile's would."""
    return Pairs.joined(
        [settled, more._replace(distance=more.distance.astype(result_type(series)))]
    )


class _Bounds:
    """What is known of the nearest neighbours at one length."""

    def __init__(self, windows: Windows, units: Units) -> None:
        self.length, self.count, self.units = windows.length, windows.count, units
        self.best, self.is_open = Nearest.open_to(windows), windows.usable[: self.count].copy()
        self.band_end = self.length
        """Every lag below this has been scored."""
        self.scanned: dict[int, int] = {}
        """How many pieces of the series a window has met."""

    def suspects(self, picks: Pairs, k: int) -> tuple[NDArray, NDArray]:
        """Windows that might displace one of the `picks`, and the scores that would clear them."""
        scores = self.best.scores[: self.count]

        def bar(rank: float) -> float:
            if rank <= self.units.perfect:  # such ties are not worth breaking
                return math.nextafter(self.units.score(self.units.perfect, self.length), 1)
            return self.units.score(rank, self.length) * (1 - MARGIN)

        lowest = bar(picks.rank[-1]) if picks.size == k else -math.inf
        is_high = scores >= lowest
        if picks.size == k and not picks.rank[-1]:  # of exact repeats, the earliest is the pick
            is_high[: picks.start[-1]] = True
        starts = np.flatnonzero(self.is_open & is_high)
        bars = np.where(scores[starts] < lowest, 0, lowest)
        for start, _, window, distance in zip(*picks.take(slice(None, None, -1)), strict=True):
            first, at, last = starts.searchsorted([start - self.length + 1, start, start + window])
            bars[first:last] = bar(distance / math.sqrt(window))
            if not distance:
                bars[first:at] = 0
        return starts[scores[starts] >= bars], bars[scores[starts] >= bars]

    def neighbor_runs(self) -> NDArray:
        """The runs along which neighbours keep their lag, drawn out so that they overlap."""
        index = self.best.indices[: self.count]
        lags = np.where(index >= 0, index - np.arange(self.count), 0)
        firsts = np.flatnonzero(np.diff(lags, prepend=lags[0] + 1))
        beyond = self.length // 8
        sizes = np.diff(firsts, append=self.count) + 2 * beyond
        return np.column_stack([firsts - beyond, lags[firsts], sizes])


class _Hunt:
    """Clears or settles the suspects of one length."""

    def __init__(self, windows: Windows, bounds: _Bounds, pool: Pool) -> None:
        self._windows, self._bounds, self._pool = windows, bounds, pool
        self._prepared = windows.prepare(bounds.units.exponent)
        self._piece = max(tiling.TILE_LENGTH // 4, 4 * windows.length)
        self._pieces = -(-windows.count // self._piece)

    def follow(self, found: NDArray) -> None:
        """Lower the bounds along some runs."""
        windows, best = self._windows, tuple(self._bounds.best)
        job = self._prepared, windows.length, windows.count, found
        runs.lower_along(windows.normalize)(*job, np.empty(runs.WORK_SHAPE), best)

    def _next_band(self) -> range:
        start, length = self._bounds.band_end, self._windows.length
        width = max(start - length, tiling.TILE_LENGTH // 128, 2 * length)
        return range(start, min(start + width, self._windows.count))

    def widen(self) -> None:
        bounds, band = self._bounds, self._next_band()
        with self._pool.meter(
            len(band) * (2 * bounds.count - band.start - band.stop + 1) // 2, "pairs"
        ) as advance:
            job = self._prepared * 2, (bounds.count,) * 2, bounds.length, band, (bounds.best,) * 2
            join_band(*job, self._pool.quiet(), advance)
        bounds.band_end = max(band.stop, band.start)

    def _scan(self, start: int, bar: float, scratch: Scratch) -> list[tuple]:
        """For each further piece, until one is below `bar`: its best, and the bounds it lowers."""
        windows, length, found = self._windows, self._windows.length, []
        query = windows.rows[:, start : start + length].copy()
        probe = plan.probe(euclidean(windows), query, min(self._piece, windows.count), False)
        for turn in range(self._bounds.scanned.get(start, 0), self._pieces):
            checkpoint()
            first = (start // self._piece + 1 + turn) % self._pieces * self._piece
            stop = min(first + self._piece, windows.count)
            tile = Tile.read(windows.series, first, stop, length - 1, scratch)
            scores = self._bounds.units.scores(tile_profile(probe, tile, stop - first), length)
            scores[max(start - length + 1 - first, 0) : max(start + length - first, 0)] = np.inf
            nearest = int(scores.argmin())
            lowered = np.flatnonzero(scores < self._bounds.best.bars[first:stop])
            found.append((first + nearest, scores[nearest], first + lowered, scores[lowered]))
            if scores[nearest] < bar:
                break
        return found

    def _scan_all(self, starts: NDArray, bars: NDArray) -> tuple[NDArray, int]:
        """Returns the windows whose scans are complete, and how many pieces were scanned."""
        bounds, normalize, results = self._bounds, self._windows.normalize, list[list]()
        self._pool.quiet().run(
            lambda at, _, scratch: self._scan(int(starts[at]), bars[at], scratch),
            range(len(starts) + 1),
            results.append,
        )
        along, length = [], bounds.length
        for start, pieces in zip(starts.tolist(), results, strict=True):
            bounds.scanned[start] = bounds.scanned.get(start, 0) + len(pieces)
            for nearest, score, lowered, scores in pieces:
                diagonals.offer_pairs(start, lowered, scores, tuple(bounds.best), normalize)
                diagonals.offer_pairs(
                    start, np.array([nearest]), np.array([score]), tuple(bounds.best), normalize
                )
                along.append((start - length, nearest - start, 2 * length))
        self.follow(np.array(along, np.int64).reshape(-1, 3))
        return starts[[bounds.scanned[each] == self._pieces for each in starts.tolist()]], len(
            along
        )

    def _highest(self, starts: NDArray, most: int) -> NDArray:
        """The positions in `starts` of the highest bounds, at most one to each window's length."""
        scores, stretch = self._bounds.best.scores[starts], starts // self._bounds.length
        firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
        order = np.argsort(-np.maximum.reduceat(scores, firsts), kind="stable")[:most]
        stops = np.append(firsts[1:], len(starts))
        return np.array([firsts[at] + scores[firsts[at] : stops[at]].argmax() for at in order])

    def run(self, settled: Pairs, k: int) -> Pairs:
        """Add to the `settled` windows, whose distances are exact, until no suspect is left."""
        bounds, spent, size = self._bounds, 0, 2
        picks = settled.greedy(k, closest=False)
        while len((suspects := bounds.suspects(picks, k))[0]):
            starts, bars = suspects
            band = self._next_band()
            if not band and picks.size < k:
                starts = starts[self._highest(starts, k)]
            elif band:
                # On any but a short series, a few whole scans cost less than any band.
                if spent > _SCANS_SHARE * len(band) * (bounds.count - band.start) + self._allowance(
                    k
                ):
                    self.widen()
                    spent = 0
                    continue
                chosen = self._highest(starts, size)
                starts, pieces = self._scan_all(starts[chosen], bars[chosen])
                spent += pieces * (min(self._piece, bounds.count) * _WINDOW_COST + _PIECE_COST)
                size = min(2 * size, _LARGEST_BATCH)
            if len(starts):
                bounds.is_open[starts] = False
                more = Pairs.measured(
                    self._windows, starts, bounds.best.indices[starts], self._pool
                )
                settled = _with(settled, more, self._windows.series)
                picks = settled.greedy(k, closest=False)
        return settled

    def _allowance(self, k: int) -> int:
        return 8 * min(k, 8) * self._bounds.count * _WINDOW_COST


def loneliest_windows(
    series: Series, lengths: list[int], normalize: bool, k: int, pool: Pool
) -> Pairs:
    """Up to `k` discords, of the ascending `lengths`."""
    settled, known = NO_PAIRS, list[_Bounds]()
    # Long windows tend to rank highest, and their neighbours serve short ones well.
    for length in reversed(lengths):
        windows = Windows(series, length, normalize)
        if not (plan.bounds_profile(windows.count) and is_in_scale(windows)):
            settled = _with(settled, Pairs.of_profile(windows, pool), series)
            continue
        known.append(_Bounds(windows, Units.of(windows)))
        hunt = _Hunt(windows, known[-1], pool)
        if len(known) > 1:
            hunt.follow(known[-2].neighbor_runs())
        else:
            hunt.widen()
        settled = hunt.run(settled, k)
        del hunt  # before the next one takes its memory
    # A pick of a later length may undo two earlier ones, and so lower what a suspect must reach.
    while True:
        picks = settled.greedy(k, closest=False)
        bounds = next((each for each in known if len(each.suspects(picks, k)[0])), None)
        if bounds is None:
            return picks
        settled = _Hunt(Windows(series, bounds.length, normalize), bounds, pool).run(settled, k)
