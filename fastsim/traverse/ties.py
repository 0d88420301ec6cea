"""Holds back runs of windows that tie, until later windows may have shown that none can be picked.

On clipped data, a window that varies only where the query is flat keeps its distance as it slides.
Only the definition can order such windows, and for a long query that costs more than the scan.
"""

import math

import numpy as np

from .selection import Candidates, Selector, join

_WORTH_HOLDING = 1 << 27  # sample comparisons
_LONG = 1 << 12  # shorter queries get a limit early, and their ties cost little
_MOST_HELD = 1 << 21
_MOST_PICKS = 64


def _bar(candidates: Candidates, k: int, exclusion: int) -> float:
    """No pick lies above the worst of k windows that are two exclusions apart."""
    high, bar = candidates.high.copy(), math.inf
    for _ in range(k):
        best = int(high.argmin())
        bar, start = float(high[best]), int(candidates.start[best])
        near = candidates.start.searchsorted([start - 2 * exclusion + 1, start + 2 * exclusion])
        high[slice(*near)] = np.inf
    return bar


class Feeder:
    """Passes candidates on to a `selector`, for windows of this `length`."""

    def __init__(self, selector: Selector, length: int) -> None:
        self._selector, self._length = selector, length
        self._may_hold = length >= _LONG and (selector.k or math.inf) <= _MOST_PICKS
        self._held: list[Candidates] = []
        self._frontier = -math.inf

    def feed(self, candidates: Candidates, frontier: float) -> None:
        if self._held or (self._may_hold and self._has_costly_ties(candidates)):
            self._held.append(candidates)
            self._frontier = frontier
            if sum(len(each.start) for each in self._held) > _MOST_HELD:
                self.flush()
        else:
            self._selector.feed(candidates, frontier)

    def _has_costly_ties(self, candidates: Candidates) -> bool:
        _, low, high = candidates
        ties = np.count_nonzero((low[1:] < high[:-1]) & (low[:-1] < high[1:]))
        return bool(ties * self._length > _WORTH_HOLDING)

    def flush(self) -> None:
        if self._held and self._selector.k:
            held, self._held = join(self._held), []
            bar = _bar(held, self._selector.k, self._selector.exclusion)
            self._selector.feed(held.take(held.low <= bar), self._frontier)
