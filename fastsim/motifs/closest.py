"""Motifs: the closest pair of windows, then the closest that overlaps no earlier pick, and so on.

A pass gives each window's nearest neighbour, if that is within a limit. Once a pick has taken that
neighbour, the window is *bereft*, and its distance is only a lower bound. A pair that the pass did
not list can beat one that it did only if both of its windows are bereft, so before each pick those
few are joined with each other.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..fast import plan
from ..runtime.pool import Pool
from .join import Windows
from .pairs import MARGIN, NO_PAIRS, Pairs, Units
from .profile import any_within, is_in_scale, mostly_straight
from .sieve import Sieve

# Lengths share their bounds up to this ratio, and this many at a time, which limits the memory.
_ALIKE, _LARGEST_GROUP = 1.3, 5


def _groups(lengths: list[int]) -> Iterator[list[int]]:
    while lengths:
        group = [each for each in lengths[:_LARGEST_GROUP] if each <= _ALIKE * lengths[0]]
        yield group
        lengths = lengths[len(group) :]


def _nearest_within(
    windows_of: Callable[[int], Windows], lengths: list[int], k: int, limit: float, pool: Pool
) -> tuple[Pairs, float]:
    """Each window's closest pair, if it is within a limit that leaves `k` picks; and the limit."""
    found = NO_PAIRS

    def tighten(more: Pairs) -> float:
        picks = Pairs.joined([found, more]).greedy(k, closest=True)
        return float(picks.rank[-1]) if picks.size == k else math.inf

    for lengths_alike in _groups(lengths):
        group = [windows_of(length) for length in lengths_alike]
        if plan.bounds_profile(group[0].count) and is_in_scale(group[0]):
            units = Units.of(group[0])
            rough, limit = Sieve(group, units).run(limit, tighten, pool)
            parts = [
                Pairs.measured(each, *rough.take(rough.window == each.length)[:2], pool)
                for each in group
            ]
            # Direct distances round differently, and the closest must stay if a pass is to pick.
            limit = limit * (1 + MARGIN / 2) + units.perfect
            if (ranks := Pairs.joined([found, *parts]).rank).size:
                limit = max(limit, float(ranks.min()))
        else:
            parts = [Pairs.of_profile(each, pool) for each in group]
            limit = min(limit, tighten(Pairs.joined(parts)))
        found = Pairs.joined([found, *parts])
        found = found.take(found.rank <= limit)
    return found, limit


def _closest_among(
    series: Series, starts: NDArray, length: int, normalize: bool, limit: float, pool: Pool
) -> Pairs:
    """The closest pair of the windows at `starts`, from a series of only their samples."""
    if starts[-1] - starts[0] < length:
        return NO_PAIRS
    chosen = np.zeros(starts[-1] - starts[0] + 2 * length - 1, bool)
    chosen[starts - starts[0] + length - 1] = True
    kept = np.flatnonzero(any_within(chosen, length))
    excerpt = series.with_samples(series.read(starts[0], starts[-1] + length)[:, kept])
    windows = Windows(excerpt, length, normalize)
    windows.usable[: windows.count] &= chosen[kept[: windows.count] + length - 1]
    pick = _nearest_within(lambda _: windows, [length], 1, limit, pool.quiet())[0].greedy(
        1, closest=True
    )
    return pick._replace(
        start=starts[0] + kept[pick.start], neighbor=starts[0] + kept[pick.neighbor]
    )


def closest_pairs(series: Series, lengths: list[int], normalize: bool, k: int, pool: Pool) -> Pairs:
    """Up to `k` motifs, of the ascending `lengths`."""
    picks: list[Pairs] = []

    def windows_of(length: int) -> Windows:
        windows = Windows(series, length, normalize)
        windows.usable[: windows.count] &= ~mostly_straight(windows)
        for pick in picks:
            for at in pick.start[0], pick.neighbor[0]:
                windows.usable[max(at - length + 1, 0) : at + pick.window[0]] = False
        return windows

    def best(listed: Pairs, bereft: Pairs, limit: float) -> Pairs:
        pick = listed.greedy(1, closest=True)
        for length in np.unique(bereft.window).tolist():
            limit = float(pick.rank[0]) if pick.size else limit
            starts = np.unique(bereft.start[(bereft.window == length) & (bereft.rank < limit)])
            if len(starts):
                rival = _closest_among(series, starts, length, normalize, limit, pool)
                pick = Pairs.joined([pick, rival]).greedy(1, closest=True)
        return pick

    limit = 0.0
    # A limit comes from picks that a closer pair may yet undo. Then it takes another pass.
    while len(picks) < k and limit < math.inf:
        (listed, limit), bereft = (
            _nearest_within(windows_of, lengths, k - len(picks), math.inf, pool),
            NO_PAIRS,
        )
        while len(picks) < k and (pick := best(listed, bereft, limit)).size:
            picks.append(pick)
            first, second = (listed.overlap(each, pick, True) for each in listed[:2])
            turned = listed._replace(start=listed.neighbor, neighbor=listed.start)
            bereft = bereft.take(~bereft.overlap(bereft.start, pick, True))
            bereft = Pairs.joined(
                [bereft, listed.take(second & ~first), turned.take(first & ~second)]
            )
            listed = listed.take(~first & ~second)
    found = Pairs.joined(picks)
    return found._replace(start=np.minimum(*found[:2]), neighbor=np.maximum(*found[:2]))
