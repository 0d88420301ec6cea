"""Pairs of windows of any lengths, and the greedy choice among them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.pool import Pool
from .diagonals import NOISE
from .join import Windows, join_exponent
from .profile import direct_distances, join

MARGIN = 1e-3
"""A score from running sums is within this share of the true one."""


class Pairs(NamedTuple):
    start: NDArray
    neighbor: NDArray
    window: NDArray
    distance: NDArray

    @classmethod
    def of(cls, length: int, start: NDArray, neighbor: NDArray, distance: NDArray) -> "Pairs":
        """Those of the pairs that exist."""
        pairs = cls(start, neighbor, np.full(len(start), length), distance)
        return pairs.take(neighbor >= 0)

    @classmethod
    def measured(cls, windows: Windows, start: NDArray, neighbor: NDArray, pool: Pool) -> "Pairs":
        distance = direct_distances(windows, windows, start, neighbor, pool)
        return cls.of(windows.length, start, neighbor, distance)

    @classmethod
    def of_profile(cls, windows: Windows, pool: Pool) -> "Pairs":
        """Each usable window with the nearest that does not overlap it."""
        distance, index = join(windows, windows, windows.length - 1, pool)
        return cls.of(windows.length, np.arange(windows.count), index, distance)

    @classmethod
    def joined(cls, parts: Iterable["Pairs"]) -> "Pairs":
        return cls(*map(np.concatenate, zip(NO_PAIRS, *parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def rank(self) -> NDArray:
        """The distance for one sample, by which lengths compare."""
        return self.distance / np.sqrt(self.window)

    def take(self, which: NDArray | slice | list[int]) -> "Pairs":
        return Pairs(*(each[which] for each in self))

    def overlap(self, starts: NDArray, pick: "Pairs", both: bool) -> NDArray:
        """Which windows at `starts` overlap the first window of a `pick`, or either if `both`."""
        hit = np.zeros(self.size, bool)
        for at in pick[: 1 + both]:
            hit |= (starts < at + pick.window) & (at < starts + self.window)
        return hit

    def greedy(self, k: int, *, closest: bool) -> "Pairs":
        """Up to `k` that are clear of each other: the closest pairs, or the farthest windows."""
        left, picks, extreme = self, list[Pairs](), np.min if closest else np.max
        while left.size and len(picks) < k:
            ranks = left.rank
            tied = np.flatnonzero(ranks == extreme(ranks))
            # Dividing by √length can round two distances to one rank.
            tied = tied[left.window[tied] == left.window[tied[left.start[tied].argmin()]]]
            tied = tied[left.distance[tied] == extreme(left.distance[tied])]
            picks.append(pick := left.take([tied[left.start[tied].argmin()]]))
            hit = left.overlap(left.start, pick, closest)
            left = left.take(~(hit | left.overlap(left.neighbor, pick, True) if closest else hit))
        return Pairs.joined(picks)


NO_PAIRS = Pairs(*(np.empty(0, kind) for kind in (np.int64, np.int64, np.int64, float)))


class Units(NamedTuple):
    """Turns ranks into the kernels' scores, and back. Those see the series over 2 ** `exponent`."""

    normalize: bool
    exponent: int

    @classmethod
    def of(cls, windows: Windows) -> "Units":
        return cls(windows.normalize, join_exponent(windows))

    @property
    def perfect(self) -> float:
        """The rank that nothing can beat by more than rounding."""
        return math.sqrt(2 * NOISE) * self.normalize

    def score(self, rank: float, length: int) -> float:
        return rank**2 / 2 if self.normalize else math.ldexp(rank, -self.exponent) ** 2 * length

    def distance(self, score: NDArray, length: int) -> NDArray:
        if self.normalize:
            return np.sqrt(2 * length * score)
        return np.ldexp(np.sqrt(score), self.exponent)

    def scores(self, distance: NDArray, length: int) -> NDArray:
        if self.normalize:
            return np.square(distance) / (2 * length)
        return np.square(np.ldexp(distance, -self.exponent))
