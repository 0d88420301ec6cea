"""A bank of templates in a long series of many channels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.series import Series
from ..detection import passes
from ..detection.templates import fitted, listed
from ..runtime.pool import Pool
from .results import Table


@dataclass(frozen=True, eq=False)
class Detections(Table):
    """Detections in time order: `template` scored `score` at `start`."""

    template: NDArray
    """Its position among the templates."""
    start: NDArray
    """Where a channel with an offset of 0 begins."""
    score: NDArray
    threshold: NDArray
    channels: NDArray
    """How many were live: neither flat nor in a gap, and with a weight."""
    time: NDArray | None
    """The time stamp of each `start`, if the series carries time."""
    thresholds: NDArray = field(repr=False)
    """One for each template, detected or not. NaN for one that met no live channel."""
    series_length: int = field(repr=False)

    def columns(self) -> dict[str, NDArray]:
        return {name: each for name, each in super().columns().items() if name != "thresholds"}


def detect(
    templates: Any,
    series: ArrayLike,
    *,
    offsets: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    mad: float = 8,
    threshold: float | None = None,
    exclusion: int | None = None,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> Detections:
    """The network matched filter: where each template repeats, by its channels' mean correlation.

    With r[c, n] Pearson's r of a template's channel c and the window of the series at n,

        score[t] = Σ w[c]·r[c, t + offset[c]] / Σ w[c]

    A channel that is flat or all NaN in the template has weight 0. Where a window is flat or
    touches a gap, r is 0 for that channel alone. Each template's detections are greedy picks, as
    in `search`, among the starts with a live channel. Their scores are exact.

    Parameters
    ----------
    templates
        `(templates, channels, time)`, or a list, whose items may differ in length. Named channels
        are paired by name, and those that the series lacks are left out. In an ObsPy stream, each
        trace has its own length, and its start time gives its offset.
    series
        `(channels, time)` or `(time,)`. NaN, inf and masked samples are gaps.
    offsets
        `(templates, channels)`: the whole samples, at least 0, by which each channel comes after
        the start. They replace the offsets of a stream's traces.
    weights
        `(templates, channels)`, at least 0. The default is equal weights.
    mad
        A template's threshold is the median of its scores, plus this many times their median
        absolute deviation. Both are found to within 1% of that deviation.
    threshold
        The least score, for every template. It replaces `mad`.
    exclusion
        The least number of samples between two detections of one template. The default is half
        the length of its longest trace, rounded up.
    clock
        If the series carries time, no detection spans a hole of more than a tenth of the template.
        False ignores the series' time stamps.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Examples
    --------
    >>> import fastsim as fs
    >>> series = [[0, 1, 3, 2, 0, 0, 2, 6, 4, 1], [5, 0, 4, 1, 2, 0, 1, 8, 2, 4]]
    >>> found = fs.detect([[[1, 3, 2], [4, 1, 2]]], series, offsets=[[0, 1]], threshold=0.99)
    >>> found.start.tolist(), found.score.tolist()
    ([1, 6], [1.0, 1.0])
    """
    pool, mads = Pool(workers, progress), checks.number("mad", mad, 0)
    if threshold is not None and (threshold := checks.number("threshold", threshold)) > 1:
        raise ValueError(
            f"threshold must be at most 1, not {threshold:g}, since a score is a mean of "
            "correlations. For a multiple of the median absolute deviation, pass mad."
        )
    if exclusion is not None:
        exclusion = checks.duration("exclusion", exclusion)
    source = Series(series, "series")
    patterns = listed(templates, source)
    bank = fitted(patterns, source, offsets, weights, checks.flag("clock", clock))
    source.heed_clock(clock, min(each.reach for each in bank.values()))
    found = passes.detections(bank, source, mads, threshold, exclusion, pool)
    thresholds = np.full(len(patterns), np.nan)
    thresholds[list(found)] = [bar for bar, _ in found.values()]
    template = np.repeat(list(found), [len(picks) for _, picks in found.values()])
    picks = np.concatenate([picks for _, picks in found.values()])
    order = np.lexsort((template, picks["start"]))
    template, start, score, channels = (
        each[order] for each in (template, picks["start"], picks["score"], picks["channels"])
    )
    time = source.times(start)
    return Detections(
        template, start, score, thresholds[template], channels, time, thresholds, source.length
    )
