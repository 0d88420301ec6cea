"""The steps in order, for many pairs at once: from proposed lags to each pair's best match."""

import numpy as np
from numpy.typing import NDArray

from ..simd.lanes import LANES
from . import choice, fitting, repeats, scoring, spectra, weights
from .match import MATCH
from .pairs import Pairs

_CUTS = 3
_LEAST_OVERLAP = 0.4  # of the shorter signal, for a clean match
_DECISIVE, _PRECISE = 3.0, 0.01  # a score and a standard error, for which a sample is enough


def _judge(pairs: Pairs, which: NDArray, matches: NDArray) -> None:
    """Cut the signals at each match's lag, and refine and score it."""
    grid, scratch, count = pairs.grid, pairs.scratch, len(which)
    matches["cut"] = lags = np.rint(matches["lag"]).astype(np.int64)
    both, depths, counts, holds = spectra.of_cuts(*pairs.lined_up(which, lags), grid, scratch)
    both, pieces = both.reshape(2, count, -1, both.shape[-1]), len(counts) // count
    matches["hold"] = holds[::pieces]
    if pairs.is_whole:
        sums, matches["count"], pieces = pairs.whole_sums(int(lags[0]))
    else:
        sums = spectra.cell_sums(both[0], both[1], grid, scratch, True)
        matches["count"] = counts.sum() if pieces > 1 else counts
    fits = scratch.array("fits", (count, weights.ROWS, grid.cells))
    work = scratch.array("work", (5, len(grid.bands) + LANES))
    shape = grid.size, pieces, grid.centres, grid.mask, grid.bands
    fitting.refine(both, sums, *shape, not pairs.options.sign, pairs.envelope, work, fits, matches)
    chance = pairs.chance[which]
    if scoring.isolate(both.view(float), fits, chance, matches):
        waves = grid.inverse(both, scratch, as_real=True)
        depths = depths.repeat(2, axis=1) if grid.is_complex else depths
        scoring.count_evidence(waves, depths.reshape(waves.shape[1:]), chance, matches)
    shorter = np.minimum(pairs.shorter[which], grid.size * pieces)
    enough = np.maximum(_LEAST_OVERLAP * shorter - 1, 2)
    choice.rate(matches, chance, enough, pairs.is_lone[which], *pairs.searched)


def settle(pairs: Pairs, which: NDArray, matches: NDArray, cuts: int = _CUTS) -> None:
    """Judge some matches, and again wherever they move to, until they stay there."""
    _judge(pairs, which, matches)
    moving = matches["has_moved"].nonzero()[0]
    if len(moving) and cuts > 1:
        some = matches[moving]
        settle(pairs, which[moving], some, cuts - 1)
        matches[moving] = some
    elif len(moving):
        matches["found"] &= np.abs(matches["lag"] - matches["cut"]) < 0.6 + matches["width"] / 2


class Agenda:
    """The matches of each pair, from peaks by pair, curve and rank. They are judged as needed."""

    def __init__(self, pairs: Pairs, peaks: NDArray) -> None:
        self._pairs, self._peaks = pairs, peaks
        self._matches = np.empty((len(peaks), peaks[0].size), MATCH)
        self._progress = np.zeros((len(peaks), 2), np.int64)

    def judge(self, ranks: NDArray, every: bool = False) -> NDArray:
        """Go through so many `ranks` of each pair's peaks, and return each one's best match."""
        pairs, count, judged = self._pairs, len(self._peaks), 0
        fresh, which = np.zeros(count, MATCH), np.empty(count, np.int64)
        low, high = pairs.searched
        fallback = float(min(max(pairs.options.zero, low), high)), pairs.options.sign or 1.0
        state = self._peaks, ranks, every, fallback, self._matches, self._progress, which, fresh
        while judged := choice.next_proposals(*state, judged):
            settle(pairs, which[:judged], fresh[:judged], 1 if pairs.is_whole else _CUTS)
        is_limited, zero = pairs.options.limits is not None, float(pairs.options.zero)
        choice.choose(
            self._peaks, self._matches, self._progress, pairs.chance, is_limited, zero, fresh
        )
        return fresh

    def of_first_pair(self) -> NDArray:
        return self._matches[0, : self._progress[0, 1]]


def best_matches(pairs: Pairs, peaks: NDArray) -> tuple[NDArray, NDArray]:
    """Each pair's best match, and its period or NaN."""
    agenda, ranks = Agenda(pairs, peaks), np.ones(len(peaks), np.int64)
    best, period = agenda.judge(ranks), np.full(len(peaks), np.nan)
    suspects = best["may_repeat"].nonzero()[0]
    if len(suspects):
        which, nearest, spacing = repeats.nearest(pairs, suspects, best[suspects], settle)
        is_clean = (nearest["score"] >= 1) | (nearest["plain"] > scoring.TONE)
        nearest["found"] = is_clean & nearest["is_within"]
        best[which], period[which] = nearest, spacing
    is_open = np.isnan(period) & best["has_rivals"]
    if is_open.any():
        best[is_open] = agenda.judge(ranks + is_open * (peaks.shape[2] - 1))[is_open]
    is_rough = best["score"][0] < _DECISIVE or best["stderr"][0] > _PRECISE
    if pairs.is_sampled and is_rough and np.isnan(period[0]):
        again = _worth_all_samples(peaks, agenda.of_first_pair())
        if again.size:
            best = Agenda(pairs.unsampled(), again).judge(ranks)
    return best, period


def _worth_all_samples(peaks: NDArray, matches: NDArray) -> NDArray:
    """As peaks: what passed on a sample, or if nothing did, those that tower."""
    passed = matches[matches["rank"] >= max(1, choice.RIVAL * matches["rank"].max())]
    if not len(passed):
        heights = np.abs(peaks["height"][0])
        return np.ascontiguousarray(peaks[:, heights[:, 1] < 0.85 * heights[:, 0], :1])
    again = np.empty((1, len(passed), 1), peaks.dtype)
    again["lag"][0, :, 0], again["height"][0, :, 0] = passed["lag"], passed["sign"]
    return again
