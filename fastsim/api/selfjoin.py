"""The matrix profile: every window's nearest neighbour. And its extremes, without all of it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from .. import checks
from ..data.numbers import result_type
from ..data.pairing import match_channels
from ..data.series import Series
from ..motifs.closest import closest_pairs
from ..motifs.join import Windows
from ..motifs.loneliest import loneliest_windows
from ..motifs.pairs import Pairs
from ..motifs.profile import join, mostly_straight
from ..runtime.pool import Pool
from .results import Matches, MatrixProfile, WindowPairs
from .subsequence import search

MOST_PAIRS = 10**15
"""Of windows: about a day's work on a few cores."""
_ROUNDED_UP = 1 + 1e-6  # a distance may have been rounded down to float32


def _check_sizes(first: Series, second: Series, lengths: list[int], clock: bool) -> None:
    window = lengths[-1]
    for each in first, second:
        each.refuse_transposed(suspect=window > each.length)
        if window > each.length:
            raise ValueError(
                f"window={window} is longer than {each.name}, which has {each.length} samples."
            )
        each.heed_clock(clock, window)
    pairs = sum((first.length - each + 1) * (second.length - each + 1) for each in lengths)
    if pairs > MOST_PAIRS:
        fewer = "fewer lengths or " * (len(lengths) > 1)
        raise ValueError(
            f"That is {pairs:.0e} pairs of windows, and the limit is {MOST_PAIRS:.0e}. "
            f"Use {fewer}a part of the series, or search for a pattern that you know."
        )
    checks.allocate(
        (16 * first.rows, first.length + second.length), float, "Use a part of the series."
    )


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
    _check_sizes(first, second, [window], clock)
    if other is not None and exclusion is not None:
        raise ValueError(
            f"exclusion={exclusion} applies only to a series joined with itself, not with other."
        )
    exclusion = (
        math.ceil(window / 4) if exclusion is None else checks.duration("exclusion", exclusion, 0)
    )
    normalize = checks.flag("normalize", normalize)
    a = Windows(first, window, normalize)
    b = a if other is None else Windows(second, window, normalize)
    distance, index = join(a, b, exclusion, pool)
    own = mostly_straight(a)
    straight = own, own if a is b else mostly_straight(b)
    distance = distance.astype(result_type(first, second), copy=False)
    clocks = first.clock, second.clock
    return MatrixProfile(
        distance, index, window, other is None, "euclidean", normalize, straight, clocks
    )


def _extremes(
    find: Callable[[Series, list[int], bool, int, Pool], Pairs],
    series: ArrayLike,
    window: Any,
    k: int,
    normalize: bool,
    clock: bool,
    pool: Pool,
) -> WindowPairs:
    is_list = isinstance(window, list | tuple | range) or getattr(window, "ndim", 0) == 1
    source = Series(series, "series")
    if is_list and len(window[source.length :][:1]):  # a range may be too long for len
        raise ValueError(f"window lists more lengths than fit in {source.name}. Pass a few.")
    lengths = sorted(
        {checks.duration("window", each) for each in (window if is_list else [window])}
    )
    if not lengths:
        raise ValueError("window is empty. Pass a length, or a list of lengths.")
    k, normalize = checks.count("k", k), checks.flag("normalize", normalize)
    _check_sizes(source, source, lengths, clock)
    # Stored data would be read again by every scan.
    picks = find(source.excerpt(0, source.length), lengths, normalize, k, pool)
    return WindowPairs(
        picks.start,
        picks.neighbor,
        picks.distance.astype(result_type(source, source)),
        "euclidean",
        normalize,
        source.times(picks.start),
        source.times(picks.neighbor),
        picks.window if is_list else lengths[0],
        find is closest_pairs,
    )


def motifs(
    series: ArrayLike,
    window: int | Sequence[int],
    *,
    k: int = 3,
    normalize: bool = True,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> WindowPairs:
    """The closest pair of windows that do not overlap, then the closest clear of those, and so on.

    The answer is exact, and mostly takes a small part of the time of a `matrix_profile`.

    Parameters
    ----------
    series
        `(time,)` or `(channels, time)`. A window is in no motif if it touches a gap, or lies mostly
        in a constant or exactly straight run.
    window
        The windows' length in samples. With a list of lengths, pairs rank by distance / √length.
    k
        The most pairs to return.
    normalize
        Z-normalise each window, channel by channel, so that only shape counts.
    clock
        If the series carries time, no window spans a hole in it, and results have `time`.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    WindowPairs
        Closest first, each with its `start` before its `neighbor`. A list makes `window` a column.

    Examples
    --------
    >>> import fastsim as fs
    >>> found = fs.motifs([0, 3, 1, 2, 9, 9, 5, 10, 40, 20, 30], 4, k=1)
    >>> found.start.tolist(), found.neighbor.tolist()
    ([0], [7])
    """
    return _extremes(closest_pairs, series, window, k, normalize, clock, Pool(workers, progress))


def discords(
    series: ArrayLike,
    window: int | Sequence[int],
    *,
    k: int = 3,
    normalize: bool = True,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> WindowPairs:
    """The windows that are farthest from any other that they do not overlap.

    It equals `matrix_profile(series, window, exclusion=window - 1).discords(k)`, but for the
    choice among windows that tie, and mostly takes a small part of the time.

    Parameters
    ----------
    series
        `(time,)` or `(channels, time)`. A window that touches a gap has, and is, no neighbour.
    window
        The windows' length in samples. With a list of lengths, windows rank by distance / √length.
    k
        The most windows to return. None overlaps another.
    normalize, clock, workers, progress
        As in `motifs`.

    Returns
    -------
    WindowPairs
        Farthest first, each with its nearest `neighbor`. A list makes `window` a column.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.discords([0, 1, 0, 1, 0, 1, 9, 1, 0, 1], 2, k=1, normalize=False).start.tolist()
    [5]
    """
    pool = Pool(workers, progress)
    return _extremes(loneliest_windows, series, window, k, normalize, clock, pool)


def occurrences(
    pairs: WindowPairs, series: Any, i: int, workers: int | None, progress: bool
) -> Matches:
    source = Series(series, "series")
    start, _, length = pairs._pair(i, source.length)
    within = functools.partial(
        search,
        source.excerpt(start, start + length),
        source,
        normalize=pairs.normalized,
        clock=pairs.time is not None,
        workers=workers,
        progress=progress,
    )
    matches, least = within(max_distance="auto"), float(pairs.distance[i]) * _ROUNDED_UP
    if pairs._repeats and (matches.max_distance or 0) < least:
        return within(max_distance=least)
    return matches
