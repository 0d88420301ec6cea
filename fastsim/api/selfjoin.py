"""The matrix profile: every window's nearest neighbour."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.numbers import is_single, result_type
from ..data.objects import time_last
from ..data.pairing import match_channels
from ..data.series import Series
from ..measures.base import Layout
from ..measures.norms import Minkowski
from ..motifs.join import Windows, nearest_windows
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..traverse.windows import gather
from .results import MatrixProfile
from .subsequence import profile

MOST_PAIRS = 10**15
"""Of windows: about a day's work on a few cores."""
_RANGE = 1e135  # beyond this factor from the series' level, squares overflow or underflow
_BEND = 1e-6  # of its rise: a line that crosses 0 keeps the rounding errors of its far ends


def _any_within(flags: NDArray, length: int) -> NDArray:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return totals[length:] > totals[:-length]


def _mostly_straight(windows: Windows, series: Series) -> NDArray:
    """Which windows have over half their samples in one run that is straight in every channel."""
    run = max(windows.length // 2 + 1, 3)
    if run > windows.length:
        return np.zeros(windows.count, bool)
    rounding = 4 * float(np.finfo(np.float32 if is_single(series.dtype) else np.float64).eps)
    bent = np.zeros(series.length - run + 1, bool)
    for row in windows.rows[:, : series.length]:
        # The long step shows a curve so gentle that rounding hides it between adjacent samples.
        for step in {1, (run - 1) // 2}:
            before, at, after = row[: -2 * step], row[step:-step], row[2 * step :]
            with np.errstate(over="ignore", invalid="ignore"):
                rise = at - before
                slack = rounding * np.abs(at) + _BEND * np.abs(rise)
                bent |= _any_within(~(np.abs(after - at - rise) <= slack), run - 2 * step)
    return _any_within(~bent, windows.length - run + 1)


def _direct_distances(
    a: Windows, b: Windows, index: NDArray, measure: Minkowski, pool: Pool
) -> NDArray:
    distance = np.full(a.count, np.inf)
    batch = max(tiling.TILE_LENGTH // 4 // measure.layout.size, 1)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        paired = start + np.flatnonzero(index[start:stop] >= 0)
        for first in range(0, len(paired), batch):
            starts = paired[first : first + batch]
            left, right = scratch.array("windows", (2, len(starts), len(a.rows), a.length))
            gather(a.rows, starts, left)
            gather(b.rows, index[starts], right)
            order = np.arange(len(starts))
            distance[starts] = measure.compare(
                measure.features(left), order, measure.features(right), order
            )

    pool.run(task, spans(a.count, 16 * batch))
    return distance


def matrix_profile(
    series: ArrayLike,
    window: int,
    other: ArrayLike | None = None,
    *,
    normalize: bool = True,
    exclusion: int | None = None,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> MatrixProfile:
    """The Euclidean distance from each window of `series` to its nearest neighbour.

    Parameters
    ----------
    series
        `(time,)` or `(channels, time)`. A window that touches a gap has, and is, no neighbour.
    window
        The windows' length in samples.
    other
        The series to find the neighbours in, if not `series` itself.
    normalize
        Z-normalise each window, channel by channel, so that only shape counts.
    exclusion
        Without `other`, windows up to this many samples away are no neighbours. The default is a
        quarter of the window, rounded up.
    clock
        If the series carry time, no window spans a hole in it, and results have `time`.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    MatrixProfile
        Each window's `distance` and `index`, which are `inf` and −1 where it has no neighbour.

    Examples
    --------
    >>> import fastsim as fs
    >>> motif = fs.matrix_profile([0, 3, 1, 2, 9, 9, 5, 10, 40, 20, 30], 4).motifs(1)
    >>> motif.start.tolist(), motif.neighbor.tolist()
    ([0], [7])
    """
    pool, window = Pool(workers, progress), checks.duration("window", window)
    first = Series(series, "series")
    second = first if other is None else Series(other, "other")
    match_channels(first, second)
    for each in first, second:
        each.refuse_transposed(suspect=window > each.length)
        if window > each.length:
            raise ValueError(
                f"window={window} is longer than {each.name}, which has {each.length} samples."
            )
        each.heed_clock(clock, window)
    if other is not None and exclusion is not None:
        raise ValueError(
            f"exclusion={exclusion} applies only to a series joined with itself, not with other."
        )
    exclusion = (
        math.ceil(window / 4) if exclusion is None else checks.duration("exclusion", exclusion, 0)
    )
    if (pairs := (first.length - window + 1) * (second.length - window + 1)) > MOST_PAIRS:
        raise ValueError(
            f"That is {pairs:.0e} pairs of windows, and the limit is {MOST_PAIRS:.0e}. "
            "Use a part of the series, or search for a pattern that you know."
        )
    checks.allocate(
        (16 * first.rows, first.length + second.length), float, "Use a part of the series."
    )
    a = Windows(first, window, checks.flag("normalize", normalize))
    b = a if other is None else Windows(second, window, normalize)
    index = nearest_windows(a, b, exclusion, pool)
    distance = _direct_distances(
        a, b, index, Minkowski(Layout(first.channels, window), normalize), pool.quiet()
    )

    def distances_from(windows: Windows, start: int, target: Series) -> NDArray:
        query, whole = windows.rows[:, start : start + window], time_last(target.data)
        values = np.asarray(profile(query, whole, normalize=normalize, workers=workers))
        if target.holes:
            values[target.holes.spanned(window, len(values))] = np.inf
        if other is None:
            values[max(start - exclusion, 0) : start + exclusion + 1] = np.inf
        return values

    # The few windows that are too far out of scale for running sums get a profile each.
    if not normalize:
        level = max(a.level(), b.level())
        in_range = (distance > level / _RANGE) & (distance < level * _RANGE) | (distance == 0)
        a.unknown = np.flatnonzero(a.usable[: a.count] & ~in_range)
    for start in a.unknown.tolist():
        values = distances_from(a, start, second)
        if values.min() < distance[start]:
            index[start], distance[start] = values.argmin(), values.min()
        if other is None and normalize:
            index[values < distance], distance = start, np.minimum(values, distance)
    for start in [] if other is None else b.unknown.tolist():
        values = distances_from(b, start, first)
        index[values < distance], distance = start, np.minimum(values, distance)
    dtype = result_type(first, second)
    own = _mostly_straight(a, first)
    straight = own, own if other is None else _mostly_straight(b, second)
    return MatrixProfile(
        distance.astype(dtype, copy=False),
        index,
        window,
        other is None,
        "euclidean",
        normalize,
        straight,
        (first.clock, second.clock),
    )
