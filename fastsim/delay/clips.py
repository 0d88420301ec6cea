"""Proposals for a short clip in a far longer signal, whose loud parts would outshine its place."""

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from .lag_range import LagRange
from .proposal import PEAKS

_LONGEST, _LEAST_RATIO = 4096, 4


def is_clip(lengths: tuple[int, int], searched: LagRange) -> bool:
    """A longer clip, or one with little room to move, stands out on the usual curves."""
    shorter, longer = sorted(lengths)
    return shorter <= _LONGEST and min(longer, searched.size) > _LEAST_RATIO * shorter


def best_fits(
    clip: NDArray, whole: Series, is_x: bool, searched: LagRange, sign: float, ranks: int
) -> NDArray:
    """The lags with the highest Pearson's r. `clip` is centred, and `is_x` if it is the first."""
    from ..api.subsequence import search

    direction, peaks = 1 if is_x else -1, np.zeros(2 * ranks, PEAKS)
    clip = np.nan_to_num(clip[: len(clip) - np.isfinite(clip[::-1]).argmax()])
    starts = LagRange(*sorted(direction * lag for lag in searched))
    starts = starts.within(LagRange(0, whole.length - len(clip)))
    if starts.size > 0 and len(clip) > 2:
        if starts.size + len(clip) <= whole.length:
            whole = whole.excerpt(starts.low, starts.high + len(clip))
        for each, out in zip([sign] if sign else [1, -1], peaks.reshape(2, -1), strict=False):
            matches = search(
                each * clip, whole.data, "correlation", k=ranks, exclusion=3, workers=1
            )
            out["lag"][: len(matches)] = direction * (starts.low + matches.start)
            out["height"][: len(matches)] = each * np.maximum(1 - matches.distance, 0)
    return peaks[np.argsort(-np.abs(peaks["height"]), kind="stable")[:ranks]]
