"""A recording on another's clock, computed a block at a time."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.lazy import LazySeries
from ..data.numbers import result_type
from ..data.series import Series
from .reading import resampled
from .runs import Run

_BLOCK = 1 << 18  # values of y that are resampled at once


class Piece(NamedTuple):
    """A stretch of x over which the lag is a straight line."""

    start: int
    stop: int
    lag: float
    """At `start`."""
    slope: float


def pieces(runs: list[Run], cuts: list[float], length: int) -> list[Piece]:
    """All of x in the order of time, but for what y lost at a jump."""
    resumed = [
        cut + max(float(before.lag_at(cut) - after.lag_at(cut)), 0) / (1 + after.slope)
        for cut, (before, after) in zip(cuts, itertools.pairwise(runs), strict=True)
    ]
    out = []
    for run, first, last in zip(runs, [0, *resumed], [*cuts, length], strict=True):
        inner = run.knots[(first < run.knots) & (run.knots < last) & (len(run.knots) > 1)]
        edges = np.clip(np.rint([first, *inner, last]), 0, length).astype(int).tolist()
        for start, stop in itertools.pairwise(edges):
            if start < stop:
                lag, end = run.lag_at(np.array([start, stop])).tolist()
                out.append(Piece(start, stop, lag, (end - lag) / (stop - start)))
    return out


def lag_at(pieces: list[Piece], times: NDArray) -> NDArray:
    start, _, lag, slope = np.array(pieces).T
    at = np.maximum(np.searchsorted(start, times, "right") - 1, 0)
    return lag[at] + slope[at] * (times - start[at])


class Warped(LazySeries):
    """The channels of `y` at each sample of x, with NaN where y has nothing."""

    def __init__(self, y: Series, ratio: float, pieces: list[Piece], length: int) -> None:
        super().__init__((*y.data.shape[:-1], length), result_type(y))
        self._y, self._ratio, self._pieces = y, ratio, pieces
        self.block = math.ceil(_BLOCK / max(ratio, 1) / math.sqrt(y.channels))
        """How many samples to ask for at once."""

    def _read(self, start: int, stop: int) -> NDArray:
        out = np.full((self._y.channels, stop - start), np.nan, self.dtype)
        for piece in self._pieces:
            first, last = max(piece.start, start), min(piece.stop, stop)
            if first < last:
                origin = (first + piece.lag + piece.slope * (first - piece.start)) * self._ratio
                step = (1 + piece.slope) * self._ratio
                out[:, first - start : last - start] = resampled(
                    self._y, origin, step, last - first, False
                )
        return out.reshape(*self.shape[:-1], -1)
