"""The median of a template's scores and their median absolute deviation (MAD), from a histogram.

Counts add up exactly, so the result depends neither on the workers nor on the order of the tiles.
The bins are laid about a guess. The counts show whether it was near enough, and give a better one
if it was not.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_BINS_A_MAD = 512
BINS = 8 * _BINS_A_MAD + 1
# The median errs by half a bin and the MAD by a whole one, which is 0.6% of this many.
_FEWEST_BINS_A_MAD = _BINS_A_MAD / 3
_FINEST = 1e-10  # its bins are as fine as the scores' own rounding
_LEAST_GUESS = 1e-6  # a smaller MAD may be float32's rounding
LOOSEST_TOLERANCE = 2e-3


class Spread(NamedTuple):
    median: float
    mad: float

    @property
    def bin_width(self) -> float:
        return self.mad / _BINS_A_MAD

    @property
    def tolerance(self) -> float:
        """The largest error bound at which rough scores can stand for exact ones.

        The bound takes every rounding at its worst and in one direction. The errors themselves
        are under a hundredth of it, and so under a bin.
        """
        return min(max(self.mad / 8, _FINEST), LOOSEST_TOLERANCE)

    def threshold(self, mads: float) -> float:
        return self.median + mads * self.mad

    def cautious_threshold(self, mads: float) -> float:
        """A threshold that the true one seldom lies below, if this is a guess from a sample."""
        return self.threshold(0.8 * mads - 0.25)


_WIDEST = Spread(0.0, 0.6)  # its bins cover every score, and every deviation


def guessed(scores: NDArray) -> Spread:
    """From a sample of the scores."""
    if not len(scores):
        return _WIDEST
    median = float(np.median(scores))
    return Spread(median, max(float(np.median(np.abs(scores - median))), _LEAST_GUESS))


def _middles(values: NDArray, counts: NDArray) -> NDArray:
    """The two in the middle of sorted `values` that occur `counts` times."""
    totals = counts.cumsum()
    return values[totals.searchsorted([(totals[-1] + 1) // 2, totals[-1] // 2 + 1])]


def measured(counts: NDArray, guess: Spread) -> tuple[Spread, bool]:
    """What the histogram about `guess` shows, and whether that is final or only a better guess."""
    if not counts.any():
        return Spread(math.nan, math.nan), True
    places = np.arange(BINS) - BINS // 2
    median = float(_middles(places, counts).mean())
    deviations = np.abs(places - median)
    order = deviations.argsort(kind="stable")
    middles = _middles(deviations[order], counts[order])
    if abs(median) + middles[1] >= BINS // 2:  # the outer bins tell no value
        return _WIDEST, False
    mad, width = float(middles.mean()), guess.bin_width
    if mad >= _FEWEST_BINS_A_MAD:
        return Spread(guess.median + median * width, mad * width), True
    if guess.mad <= _FINEST:
        # Most scores are equal but for rounding, and all of those are to reach the threshold.
        return Spread(guess.median + (median - mad - 1) * width, 0.0), True
    return Spread(guess.median + median * width, max((mad + 1) * width, _FINEST)), False
