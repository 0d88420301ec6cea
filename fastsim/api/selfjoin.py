"""The matrix profile: every window's nearest neighbour."""

import math

from numpy.typing import ArrayLike

from .. import checks
from ..data.numbers import result_type
from ..data.pairing import match_channels
from ..data.series import Series
from ..motifs.profile import join
from ..runtime.pool import Pool
from .results import MatrixProfile

MOST_PAIRS = 10**15
"""Of windows: about a day's work on a few cores."""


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
    normalize = checks.flag("normalize", normalize)
    distance, index, straight = join(first, second, window, normalize, exclusion, pool)
    distance = distance.astype(result_type(first, second), copy=False)
    clocks = first.clock, second.clock
    return MatrixProfile(
        distance, index, window, other is None, "euclidean", normalize, straight, clocks
    )
