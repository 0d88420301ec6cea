"""Exact best-k and threshold selection with exclusion, over candidates in time order."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import greedy

_MANY = 2048
_STRETCHES_A_PICK = 64
_PATIENT_ROUNDS = 4  # of computing only the doubtful candidates, before computing them all


class Candidates(NamedTuple):
    """Windows in time order, with bounds that are equal once a distance is computed directly."""

    start: NDArray
    low: NDArray
    high: NDArray

    def take(self, index: NDArray | slice) -> "Candidates":
        return Candidates(self.start[index], self.low[index], self.high[index])

    def best_first(self) -> "Candidates":
        return self.take(self.low.argsort(kind="stable")) if len(self.start) > 1 else self

    def refine(self, chosen: NDArray | bool, compute: Callable[[NDArray], NDArray]) -> None:
        index = ((self.low < self.high) & chosen).nonzero()[0]
        if len(index):
            self.low[index] = self.high[index] = compute(self.start[index])


NO_CANDIDATES = Candidates(np.empty(0, np.int64), np.empty(0), np.empty(0))


def join(parts: list[Candidates]) -> Candidates:
    if len(parts) < 2:
        return parts[0] if parts else NO_CANDIDATES
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _bound(best: NDArray, k: int) -> float:
    """No pick lies above this, given the `best` in each stretch of two exclusions or more.

    One pick removes at most one of several windows that are two exclusions apart.
    """
    apart = best[::2]
    return float(np.partition(apart, k - 1)[k - 1]) if len(apart) >= k else math.inf


class Selector:
    """Makes the greedy choice: best first, the earliest on a tie, none closer than `exclusion`.

    It calls `compute` only for picks and for candidates whose bounds leave their order open.
    A later window can matter only if it is below `limit`, which falls as picks become final.
    """

    def __init__(
        self, compute: Callable[[NDArray], NDArray], k: int | None, limit: float, exclusion: int
    ) -> None:
        self.limit = limit
        self._compute, self.k, self._exclusion = compute, k, exclusion
        self._picks: list[Candidates] = []
        self._held = 0  # how many picks those are
        self._chain: list[Candidates] = []  # the open chain's records, but for the last
        self._leader, self._resolved = NO_CANDIDATES, 0

    @property
    def exclusion(self) -> int:
        return self._exclusion

    def feed(self, candidates: Candidates, frontier: float) -> None:
        """Take the next candidates. All windows that start before `frontier` have now been seen."""
        if self.k == 1:
            self._keep_best(candidates)
            return
        if len(self._leader.start):
            candidates = join([self._leader, candidates])
        if not len(candidates.start):
            return
        records, closed = self._records(candidates)
        if frontier - int(records.start[-1]) >= self._exclusion:
            self._close(records)
            self._leader = NO_CANDIDATES
            return
        if closed:
            self._close(records.take(slice(closed)))
        if len(records.start) - closed > 1:
            self._chain.append(records.take(np.arange(closed, len(records.start) - 1)))
        self._leader = records.take(np.array([-1]))
        if self.k is not None:
            # Each stretch of two exclusions holds a pick that beats all records before it.
            horizon = int(records.start[-1]) - 2 * self._exclusion * (self.k + 1)
            while self._chain and int(self._chain[0].start[-1]) < horizon:
                del self._chain[0]

    def thinned(self, candidates: Candidates) -> Candidates:
        """Without those that k others rule out, whatever comes before or after. Thread-safe."""
        if self.k is None or len(candidates.start) < _MANY:
            return candidates
        firsts = np.arange(candidates.start[0], candidates.start[-1] + 1, 2 * self._exclusion)
        edges = candidates.start.searchsorted(firsts)
        filled = np.diff(edges, append=len(candidates.start)) > 0
        best = np.where(filled, np.minimum.reduceat(candidates.high, edges), np.inf)
        return candidates.take(candidates.low <= _bound(best, self.k))

    def first_limit(self, high: NDArray) -> float:
        """A limit for a run of windows that had none, from their upper bounds. Thread-safe."""
        if self.k is None or self.k == 1 or len(high) < _MANY:
            return math.inf
        stretch = max(2 * self._exclusion, len(high) // (_STRETCHES_A_PICK * self.k))
        best = np.minimum.reduceat(high, np.arange(0, len(high), stretch))
        return math.nextafter(_bound(best, self.k), math.inf)

    def finish(self) -> None:
        """No more candidates will come."""
        self.feed(NO_CANDIDATES, math.inf)

    def resolve(self) -> None:
        """Compute all that is still open, after which the samples so far are not needed."""
        if len(self._leader.start):
            for records in *self._chain[self._resolved :], self._leader:
                records.refine(True, self._compute)
        self._resolved = len(self._chain)

    def next_pick(self, frontier: int) -> int:
        """The least frontier at which a pick can become final, if all before this one are seen."""
        return (
            int(self._leader.start[0]) if len(self._leader.start) else frontier
        ) + self._exclusion

    def earliest_open(self, frontier: int) -> int:
        """The first start that may yet become a pick, if all before `frontier` are seen."""
        records = self._chain[0] if self._chain else self._leader
        return int(records.start[0]) if len(records.start) else frontier

    def take_picks(self) -> Candidates:
        """The final picks since the last call, in time order. With `k`, only the best."""
        if self.k is not None and self._held > self.k:
            self._keep_k(self.k)
        picks, self._picks, self._held = join(self._picks), [], 0
        return picks

    def _keep_best(self, candidates: Candidates) -> None:
        """Exclusion cannot touch the first pick, so each better window lowers the limit at once."""
        if len(candidates.start):
            may_win = (candidates.low < self.limit) & (candidates.low <= candidates.high.min())
            candidates.refine(may_win, self._compute)
            best = int(candidates.low.argmin())
            if (key := float(candidates.low[best])) < self.limit:
                self.limit, self._picks = key, [candidates.take(slice(best, best + 1))]

    def _records(self, candidates: Candidates) -> tuple[Candidates, int]:
        records = np.empty(len(candidates.start), np.int64)
        rounds = 0
        while True:
            doubtful = np.zeros(len(records), bool)
            count, closed, doubt = greedy.find_records(
                *candidates, self._exclusion, records, doubtful
            )
            if not doubt:
                return candidates.take(records[:count]), closed
            rounds += 1
            candidates.refine(doubtful if rounds <= _PATIENT_ROUNDS else True, self._compute)

    def _close(self, records: Candidates) -> None:
        parts, later = [], int(records.start[-1]) + self._exclusion
        self._chain.append(records)
        while self._chain:
            records = self._chain.pop()
            picked = np.empty(len(records.start), bool)
            later = greedy.mark_picks(records.start, self._exclusion, later, picked)
            parts.append(records.take(picked & (records.low < self.limit)))
        picks, self._resolved = join(parts[::-1]), 0
        if self.k is not None and len(picks.start) > self.k:
            picks = picks.take(picks.low <= np.partition(picks.high, self.k - 1)[self.k - 1])
        if not len(picks.start):
            return
        picks.refine(True, self._compute)
        self._picks.append(picks)
        self._held += len(picks.start)
        # Many picks are sorted only now and then.
        if self.k is not None and self._held >= self.k + self.k // _MANY * _MANY // 4:
            self._keep_k(self.k)

    def _keep_k(self, k: int) -> None:
        picks = join(self._picks)
        if self._held > k:
            picks = picks.take(np.sort(picks.low.argsort(kind="stable")[:k]))
        self.limit, self._picks, self._held = min(self.limit, float(picks.low.max())), [picks], k
