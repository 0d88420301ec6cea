"""The delay between signals: once, over time, or between all pairs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .delays import tracking
from .delays.estimator import estimate_pairs
from .delays.lag_range import LagRange, overlap
from .delays.options import Method, Polarity, checked_options
from .engine import checks
from .engine.pool import SERIAL, Pool
from .engine.scratch import Scratch
from .engine.series import Series, match_channels, result_type
from .results import Delay, DelayMatrix, DelayTrack


def _channels(**signals: Any) -> list[Series]:
    series = [Series(data, name, allow_complex=True) for name, data in signals.items()]
    for each in series:
        if each.channels > 1:
            raise ValueError(
                f"{each.name} must be a single channel, not of shape {each.data.shape}. "
                "Pick one, or use delay_matrix."
            )
    match_channels(*series)
    return series


def _scalars(
    estimates: Sequence[tuple], rate: float | None, shape: tuple[int, ...], dtype: type
) -> dict[str, Any]:
    """The fields that tracks and matrices share. A lag stays float64: it counts samples."""
    lag, score, found, stderr = np.array(estimates, float).T.reshape(4, *shape)
    seconds = None if rate is None else lag / rate
    return {
        "lag": lag,
        "seconds": seconds,
        "score": score.astype(dtype),
        "found": found > 0,
        "stderr": stderr.astype(dtype),
    }


def delay(
    x: ArrayLike,
    y: ArrayLike,
    *,
    method: Method = "coherence",
    max_lag: int | tuple[int, int] | None = None,
    rate: float | None = None,
    max_seconds: float | tuple[float, float] | None = None,
    band: tuple[float, float] | None = None,
    polarity: Polarity = "auto",
    workers: int | None = None,
    progress: bool = False,
    **stencil: Any,
) -> Delay:
    """How much later `y` is than `x`, so that `y[n] ≈ g·x[n − lag]`.

    Parameters
    ----------
    x, y
        Single channels of any lengths, real or complex. Gaps are skipped.
    method
        `"coherence"` weights each frequency by how well the signals agree there. `"cc"` is plain
        correlation, and `"phat"` and `"scot"` whiten it. `"psi"` sums Ψ of the centred signals and
        `"similb"` is SimilB of each overlap; these two also take `scheme` and `spacing`.
    max_lag
        The largest lag to search, in samples, or a `(low, high)` pair. Memory then depends on it,
        and not on the signals' length.
    rate
        Samples a second.
    max_seconds
        `max_lag` in seconds.
    band
        The `(low, high)` frequencies to use, in Hz.
    polarity
        The sign of the gain g. `"auto"` takes an inverted peak only if it beats the best positive
        one by more than noise would. For complex signals it allows any phase, and the curve is a
        magnitude.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    Delay
        Check `found` before you trust `lag`.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(5000)
    >>> result = fs.delay(source[40:], source[:-40], rate=1000)
    >>> round(result.lag, 2), round(result.seconds, 3), result.found
    (40.0, 0.04, True)
    """
    series = _channels(x=x, y=y)
    options = checked_options(series, method, max_lag, rate, max_seconds, band, polarity, **stencil)
    lag, score, found, stderr, searched, curve = next(
        estimate_pairs(series, [(0, 1)], options, Pool(workers, progress))
    )
    seconds = None if rate is None else float(lag / rate)
    curve = curve.astype(result_type(*series), copy=False)
    return Delay(float(lag), seconds, float(score), found, stderr, method, curve, searched.low)


def align(x: ArrayLike, y: ArrayLike, **options: Any) -> tuple[Any, Any, Delay]:
    """`x` and `y` shifted by their delay, to the nearest sample, and cut to their overlap.

    The options are `delay`'s. Arrays come back as views, in their own type.

    Returns
    -------
    tuple
        The two cuts, and the `Delay`.

    Raises
    ------
    ValueError
        If no delay is found.

    Examples
    --------
    >>> import fastsim as fs
    >>> x, y, result = fs.align([1, 4, 2, 7, 3], [0, 0, 1, 4, 2, 7])
    >>> x.tolist(), y.tolist(), result.lag
    ([1, 4, 2, 7], [1, 4, 2, 7], 2.0)
    """
    first, second = _channels(x=x, y=y)
    result = delay(first.data, second.data, **options)
    if math.isnan(result.lag):
        raise ValueError("No delay between x and y was found: one of them is constant or all gaps.")
    if not result.found:
        raise ValueError(
            f"No delay between x and y was found: the best lag, {result.lag:.1f}, could be chance. "
            "Widen max_lag if it is set, or look at delay(x, y).curve."
        )
    lag = round(result.lag)
    start, stop = overlap(first, second, lag)
    return first.data[..., start:stop], second.data[..., start + lag : stop + lag], result


def delay_matrix(
    signals: Any, *, workers: int | None = None, progress: bool = False, **options: Any
) -> DelayMatrix:
    """The delay between every two of `signals`, each of which is transformed once.

    `signals` is `(channels, time)`, a data frame, or a list of single channels of any lengths.
    The options are `delay`'s.

    Returns
    -------
    DelayMatrix
        `lag[i, j]` is that of `delay(signals[i], signals[j])`, and so on.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(5000)
    >>> fs.delay_matrix([source[9:], source[5:], source]).lag[0].round(1).tolist()
    [0.0, 4.0, 9.0]
    """
    if not (isinstance(signals, list | tuple) and not any(map(np.isscalar, signals[:1]))):
        whole = Series(signals, "signals", allow_complex=True)
        whole.refuse_transposed(suspect=True)
        signals = whole.split()
    if len(signals) < 2:
        raise ValueError(f"signals must hold at least two channels, not {len(signals)}.")
    series = _channels(**{f"signals[{index}]": data for index, data in enumerate(signals)})
    settings = checked_options(series, **options)
    mirrored = not settings.limits or settings.limits.low == -settings.limits.high
    order = list(itertools.product(range(len(series)), repeat=2))
    pairs = [(i, j) for i, j in order if i <= j or not mirrored]
    estimates = estimate_pairs(series, pairs, settings, Pool(workers, progress))
    cells: dict[tuple[int, ...], tuple] = {}
    for (i, j), (lag, *others, _, _) in zip(pairs, estimates, strict=True):
        # Rounding aside, a signal's lag behind itself is 0.
        cells[i, j] = 0.0 if i == j and abs(lag) < 0.5 else lag, *others
        if mirrored and i != j:
            cells[j, i] = -lag, *others
    shape = len(series), len(series)
    fields = _scalars(
        [cells[pair] for pair in order], options.get("rate"), shape, result_type(*series)
    )
    return DelayMatrix(**fields, method=settings.method)


def track_delay(
    x: ArrayLike,
    y: ArrayLike,
    *,
    window: int,
    hop: int | None = None,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> DelayTrack:
    """The delay of `y` behind `x` over time, and the drift between their clocks.

    The other options are `delay`'s. Without a lag limit, a few windows are sought in all of `y`,
    and every window is then searched within one window's length of the lag that they give.

    Parameters
    ----------
    window
        The samples of `x` in each estimate.
    hop
        The samples from one window to the next. The default is half a window.
    workers
        The most threads to use. Short windows take fewer, since more would slow them down.

    Returns
    -------
    DelayTrack
        `drift_ppm` is fitted to the windows that were found, and ignores outliers and jumps.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(4010)
    >>> fs.track_delay(source[10:], source, window=2000, max_lag=50).lag.round(1).tolist()
    [10.0, 10.0, 10.0]
    """
    first, second = series = _channels(x=x, y=y)
    settings, pool = checked_options(series, **options), Pool(workers, progress)
    window = checks.duration("window", window, 3)
    hop = window // 2 if hop is None else checks.duration("hop", hop)
    if window > first.length:
        raise ValueError(f"window={window} is longer than x, which has {first.length} samples.")
    if settings.limits is None:
        anchor = tracking.anchor_lag(first, second, window, settings, Pool(workers))
        settings = replace(settings, limits=LagRange(anchor, anchor).widened(window))
    starts = np.arange(0, first.length - window + 1, hop)
    rows: list[tuple] = []

    def task(index: int, _: int, scratch: Scratch) -> tuple:
        estimate = tracking.window_delay(
            first, second, int(starts[index]), window, settings, SERIAL
        )
        return estimate[:4] if estimate else (math.nan, 0.0, False, math.nan)

    pool = Pool(min(pool.workers, tracking.useful_workers(window)), progress)
    pool.run(task, range(len(starts) + 1), rows.append, "windows")
    fields = _scalars(rows, options.get("rate"), starts.shape, result_type(*series))
    center, found = starts + window // 2, fields["found"]
    drift_ppm = 1e6 * tracking.slope(center[found].astype(float), fields["lag"][found])
    return DelayTrack(center, **fields, drift_ppm=drift_ppm, method=settings.method)
