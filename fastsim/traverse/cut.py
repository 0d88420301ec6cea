"""`max_distance="auto"`: the gap in the sorted distances that parts matches from the background.

The background shows in two ways. Its best windows are picks like any other, which crowd ever closer
as the distance grows. And it is most of the series, so windows drawn at random are typical of it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from .probe import Probe

SURVEYED = 1 << 17
"""The picks to look at, unless all of them turn out to be matches."""
_DRAWS, _DRAWS_A_LENGTH = 512, 4  # the most in a series, and in each query's length of it
_DRAWN_AT_ONCE = 1 << 20  # values
# In the tail of one distribution, the step after the jth value is about 1/j of the tail's scale,
# and the next 20 values span ln(1 + 20/j) of it. So chance makes the step the wider of the two once
# in 100 at j = 2, and once in 1,300 at j = 4. From there on, down to half the span will do.
_FOLLOWERS, _FOLLOWERS_A_STRAY = 20, 5
_STRAY_SHARES = 0, 1 / 512, 1 / 128, 1 / 32  # of the matches, that may lie in the gap


class Background(NamedTuple):
    """The distances of windows drawn at random, and how many windows each stands for."""

    distance: NDArray
    weight: NDArray


def draw_background(probe: Probe, series: Series) -> Background:
    length, windows = probe.length, series.length - probe.length + 1
    count = min(_DRAWS, windows, _DRAWS_A_LENGTH * series.length // length)
    # Even steps could keep in time with a periodic series.
    offsets = np.random.default_rng(0).random(count)
    starts = ((np.arange(count) + offsets) * (windows / count)).astype(np.int64)
    step, keys = max(_DRAWN_AT_ONCE // (length * series.rows), 1), []
    for first in range(0, count, step):
        stretches = [(at, at + length) for at in starts[first : first + step].tolist()]
        held = series.holding(stretches)
        drawn = np.stack([held.read(*each) for each in stretches], axis=1)
        drawn = drawn[:, np.isfinite(drawn).all(axis=(0, 2))]
        if whole := drawn.shape[1]:
            rows = np.ascontiguousarray(drawn).reshape(series.rows, -1)
            keys.append(probe.keys(rows, np.arange(whole) * length))
    distance = probe.measure.distances(np.concatenate([np.empty(0), *keys]))
    return Background(distance, np.full(len(distance), windows / count))


class Survey:
    """The best picks' distances in rising order, beside the background that they came from."""

    def __init__(self, distance: NDArray, background: Background, least: float) -> None:
        self._picks = distance[np.isfinite(distance)].astype(np.float64)
        order = background.distance.argsort()
        self._drawn = background.distance[order]
        self._windows = np.append(0, background.weight[order].cumsum())
        self._least = least if math.isfinite(least) else self._picks[:1].sum()
        if len(order):
            self._typical = self._drawn[self._windows[1:].searchsorted(self._windows[-1] / 2)]
        else:  # nearly every window has a gap
            self._typical = self._picks[-1:].sum()

    def has_reached_background(self) -> bool:
        return not self._is_near(self._picks[-1:], self._typical).any()

    def _is_near(self, distance: NDArray, other: NDArray, times: int = 2) -> NDArray:
        return times * (distance - self._least) <= other - self._least

    def cut(self, exclusion: int) -> float | None:
        """The middle of the gap, if one is clear."""
        levels = np.append(self._picks, max(self._typical, self._picks[-1:].sum()))
        last = np.flatnonzero(self._picks < self._typical)  # of the matches, for each choice
        first, stop = np.concatenate(
            [self._clear_gaps(levels, last, share, exclusion) for share in _STRAY_SHARES], axis=1
        )
        if not len(first):
            return None
        width = levels[stop] - levels[first]
        # A query that was cut from the series lies far from even its matches.
        is_own = (first == 0) & self._is_near(levels[0], levels[1], 16)
        widest = width[~is_own].max(initial=0)
        # Matches may come in grades. The background begins after the last gap of some size.
        final = first[2 * width >= widest].max()
        around = np.flatnonzero((first <= final) & (stop > final))
        chosen = around[width[around].argmax()]
        at = first[chosen] + np.diff(levels[first[chosen] : stop[chosen] + 1]).argmax()
        return float(levels[at : at + 2].mean())

    def _clear_gaps(self, levels: NDArray, last: NDArray, share: float, exclusion: int) -> NDArray:
        """The indices of the levels on both sides of each clear gap with a `share` of strays."""
        end, strays = len(levels) - 1, ((last + 1) * share).astype(np.int64)
        after = np.minimum(last + strays + 1, end)
        low, high = levels[last], levels[after]
        width = high - low

        # It is wider than the span of the picks that follow. Discrete data has steps between all
        # of its levels, so that span takes in two more of them.
        reach = after + _FOLLOWERS + _FOLLOWERS_A_STRAY * strays
        level = after
        for _ in range(2):
            level = np.minimum(levels.searchsorted(levels[level], "right"), end)
        span = levels[np.clip(reach, level, end)] - high
        is_clear = width > span * np.minimum(0.5 + 2 / (last + 1), 1)
        # It is not just where a broad spread of distances peters out.
        is_clear &= 2.5 * width >= low - levels[last // 2]
        # It is no crack between two kinds of background.
        is_clear &= 3 * width >= np.minimum(high - self._least, self._typical - high)
        # With few picks after it, their span says little, so the matches must be much nearer.
        is_clear &= (reach < end) | self._is_near(low, high)
        # A match is a dip. Where whole stretches lie below the gap, they are a calmer background.
        below = np.maximum(self._drawn.searchsorted(low, "right") - 3, 0)  # less the luck of draws
        is_clear &= self._windows[below] <= 0.7 * exclusion * (last + 1)
        return np.stack([last[is_clear], after[is_clear]])
