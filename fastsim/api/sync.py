"""Two recordings on one clock: the offset, the drift and the jumps between them."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.series import Series
from ..data.storage import shared_output
from ..data.timeline import on_one_grid
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..sync import search, sketch, warp
from ..sync.fine import POINT
from ..sync.reading import Pair
from .results import Table


@dataclass(frozen=True, eq=False)
class Jumps(Table):
    """The places where one recording lost or gained samples."""

    time: NDArray
    """In seconds on x's clock."""
    seconds: NDArray
    """Negative where y lost samples, and positive where x did."""


@dataclass(frozen=True, eq=False)
class Sync(Table):
    """How y's clock maps to x's. As a table, it has a row for each window that was measured."""

    found: bool
    """Whether the recordings share enough to be put on one clock. If not, the figures are NaN."""
    offset: float
    """The seconds from x's first sample to y's, on x's clock: positive if y was started later."""
    offset_stderr: float
    drift_ppm: float
    """Positive if y's clock runs fast. NaN if short signals showed only their offset."""
    drift_stderr: float
    """One standard deviation, in ppm. It also covers a lag that swings."""
    jumps: Jumps
    rate: float
    """That of x, and so of what `apply` gives."""
    time: NDArray = field(repr=False)
    """The middle of each window, in seconds on x's clock."""
    lag: NDArray = field(repr=False)
    """What y's clock then read, less `time`. NaN where the window showed no lag."""
    stderr: NDArray = field(repr=False)
    """One standard deviation of `lag`."""
    _pieces: list[warp.Piece] = field(repr=False)
    _lengths: tuple[int, int] = field(repr=False)
    _ratio: float = field(repr=False)

    def apply(
        self, y: ArrayLike, *, out: Any = None, workers: int | None = None, progress: bool = False
    ) -> NDArray:
        """All channels of `y` on x's clock, at x's rate and length, with NaN where y has nothing.

        Parameters
        ----------
        y
            The recording that was synced, or other channels of it.
        out
            An array to fill, such as a `numpy.memmap`. Memory then does not grow with the length.
        workers, progress
            As in `sync`.
        """
        pool, series = Pool(workers, progress), Series(y, "y")
        warped = self._warped(series)
        out = checks.output(out, warped.shape, warped.dtype, "Pass a mapped out.", y, series.data)
        target = shared_output(out)

        def task(start: int, stop: int, scratch: Scratch) -> None:
            target[..., start:stop] = warped[..., start:stop]

        pool.run(task, spans(warped.shape[-1], warped.block))
        return out

    def lag_at(self, time: ArrayLike) -> NDArray:
        """The fitted `lag` at any times of x, in seconds. Add it to them for the times of y."""
        samples = np.asarray(time, float) * self.rate
        return warp.lag_at(self._pieces, samples) / self.rate if self.found else samples * np.nan

    def _warped(self, y: Series) -> warp.Warped:
        if not self.found:
            raise ValueError("No sync was found, so there is none to apply. Check found first.")
        y = _evenly(y)[0]
        if y.length != self._lengths[1]:
            raise ValueError(
                f"{y.name} has {y.length} samples, but the y that was synced had "
                f"{self._lengths[1]}. Pass the same recording, with time as the last axis."
            )
        return warp.Warped(y, self._ratio, self._pieces, self._lengths[0])


def _evenly(series: Series) -> tuple[Series, float | None]:
    """A series on an even grid of its own clock, with missing rows as gaps; and its own rate."""
    series.refuse_transposed()
    [placed], rate = on_one_grid([series], None, True)
    return placed.series, rate


def sync(
    x: ArrayLike,
    y: ArrayLike,
    *,
    rate: float | None = None,
    y_rate: float | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Sync:
    """Map y's clock to x's, from what the two recordings share.

    Parameters
    ----------
    x, y
        Real signals of any lengths and overlap, as `(time,)` or `(channels, time)`. Channels are
        mixed down for the estimate. Time stamps give a signal's rate and its missing rows, but are
        not trusted for its start.
    rate
        Samples a second of `x`. A `Recording` or time stamps give it too.
    y_rate
        Those of `y`. The default is its own if it has one, and else that of `x`.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show progress bars on standard error.

    Returns
    -------
    Sync
        Check `found`, then call `apply`.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> x = np.random.default_rng(0).standard_normal(60_000)
    >>> y = np.delete(x, np.s_[30_000:30_250])[2000:]
    >>> result = fs.sync(x, y, rate=1000)
    >>> round(result.offset, 3), result.jumps.time.round(), result.jumps.seconds.round(3)
    (2.0, array([30.]), array([-0.25]))
    """
    pool = Pool(workers, progress)
    (first, own_rate), (second, own_y_rate) = _evenly(Series(x, "x")), _evenly(Series(y, "y"))
    if rate is None and own_rate is None:
        raise ValueError(f"rate is needed: {first.name} has none, nor times in a known unit.")
    rate = checks.positive("rate", own_rate if rate is None else rate)
    y_rate = checks.positive("y_rate", (own_y_rate or rate) if y_rate is None else y_rate)
    pair = Pair(first, second, y_rate / rate)
    if not 1e-6 <= pair.ratio <= 1e6:
        raise ValueError(f"rate={rate:g} and y_rate={y_rate:g} are over a million times apart.")
    trace = search.trace(pair, sketch.of(pair, pool), pool) or search.offset_alone(pair, pool)
    return _result(pair, trace, rate)


def _result(pair: Pair, trace: search.Trace | None, rate: float) -> Sync:
    points, jumps, pieces = np.zeros(0, POINT), Jumps(np.empty(0), np.empty(0)), []
    offset = error = drift = drift_error = math.nan
    if trace:
        (runs, drift, drift_error), points = trace.fit, trace.points
        pieces = warp.pieces(runs, trace.cuts, pair.x.length)
        steps = zip(trace.cuts, itertools.pairwise(runs), strict=True)
        sizes = np.array([new.lag_at(cut) - old.lag_at(cut) for cut, (old, new) in steps])
        jumps = Jumps(np.array(trace.cuts) / rate, sizes / rate)
        offset, error = runs[0].start_of_y(drift_error)
    lag, stderr = (np.where(points["found"], points[n] / rate, np.nan) for n in ("lag", "stderr"))
    figures = offset / rate, error / rate, 1e6 * drift, 1e6 * drift_error
    windows, lengths = (points["time"] / rate, lag, stderr), (pair.x.length, pair.y.length)
    return Sync(trace is not None, *figures, jumps, rate, *windows, pieces, lengths, pair.ratio)
