"""The delay between signals: once, for many pairs, over time, or between all channels."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..data.numbers import result_type
from ..data.series import Series
from ..delay import drift, estimator, tracking
from ..delay.inputs import Gridded, OnePair, grouped, row_by_row, several, single_channel
from ..delay.lag_range import overlap
from ..delay.methods import RESULT
from ..delay.options import Method, Polarity
from ..runtime.pool import Pool
from ..sync import vast
from . import delay_shapes as shapes
from .results import Delay, DelayMatrix, DelayPeaks, Delays, DelayTrack


def _pair(x: Any, y: Any, options: dict[str, Any]) -> OnePair:
    return OnePair.of(single_channel(x, "x"), single_channel(y, "y"), **options)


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
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
    **stencil: Any,
) -> Delay:
    """How much later `y` is than `x`, so that `y[n] ≈ g·x[n − lag]`.

    Parameters
    ----------
    x, y
        Single channels of any lengths, real or complex. Gaps are skipped. A stereo `Recording` is
        mixed down.
    method
        `"coherence"` weights each frequency by how well the signals agree there. `"cc"` is plain
        correlation, and `"phat"` and `"scot"` whiten it. `"psi"` sums Ψ of the centred signals and
        `"similb"` is SimilB of each overlap; these two also take `scheme` and `spacing`.
    max_lag
        The largest lag to search, in samples, or a `(low, high)` pair. Memory then depends on it,
        and not on the signals' length.
    rate
        Samples a second. Time stamps or a `Recording` give it too, and `y` is then resampled to
        the rate of `x`.
    max_seconds
        `max_lag` in seconds.
    band
        The `(low, high)` frequencies to use, in Hz.
    polarity
        The sign of the gain g. `"auto"` takes an inverted peak only if it beats the best positive
        one by more than noise would. For complex signals it allows any phase, and the curve is a
        magnitude.
    clock
        If both signals carry time, put them on one even grid with the step of `x`, where missing
        rows are gaps, so that the delay is that on their shared clock. False lines up their first
        samples.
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
    limits = {"max_lag": max_lag, "max_seconds": max_seconds, "band": band, "polarity": polarity}
    pair = _pair(x, y, {"method": method, "rate": rate, "clock": clock} | limits | stencil)
    return _delay(pair, Pool(workers, progress))


def _delay(pair: OnePair, pool: Pool) -> Delay:
    answer = estimator.delays(pair.x, pair.y, pair.options, pool, with_curve=True)
    lag, score, found, stderr, period = answer.results[0].item()
    lag += pair.offset
    return Delay(
        lag=lag,
        seconds=None if pair.rate is None else float(lag / pair.rate),
        score=score,
        found=found,
        stderr=stderr,
        method=pair.options.method,
        _curve=shapes.curve(pair, pool, answer),
        period=None if math.isnan(period) else period,
        movement=answer.movement,
    )


def delay_pairs(
    X: Any, Y: Any, *, workers: int | None = None, progress: bool = False, **options: Any
) -> Delays:
    """The delay of each row of `Y` behind the same row of `X`.

    On short signals this is many times as fast as a loop over `delay`, whose options it takes.

    Parameters
    ----------
    X, Y
        `(pairs, time)` arrays, or lists of single channels of any lengths. Either may be one
        series, which then meets every row of the other.

    Returns
    -------
    Delays
        Row i is `delay(X[i], Y[i])`.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(600)
    >>> fs.delay_pairs(source[20:], [source[17:], source[5:]]).lag.round(1).tolist()
    [3.0, 15.0]
    """
    some = row_by_row(X, Y, options)
    columns = shapes.columns(*shapes.of_batches(some, Pool(workers, progress)))
    return Delays(**columns, method=some[0].options.method)


def delay_peaks(
    x: ArrayLike,
    y: ArrayLike,
    *,
    k: int = 3,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> DelayPeaks:
    """Up to `k` distinct delays of `y` behind `x`: two talkers, or a direct path and its echoes.

    Each must pass `delay`'s test, but need not lead the others. A side lobe or a repeat of a listed
    delay is not another. The options are `delay`'s.

    Returns
    -------
    DelayPeaks
        The first row is `delay`'s lag, found or not. The others are found, the strongest first.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(5100)
    >>> fs.delay_peaks(source[100:], source[90:-10] + 0.5 * source[:-100]).lag.round().tolist()
    [10.0, 100.0]
    """
    pair, pool = _pair(x, y, options), Pool(workers, progress)
    answer = estimator.delays(pair.x, pair.y, pair.options, pool, checks.count("k", k), True)
    answer.results["lag"] += pair.offset
    columns = shapes.columns(answer.results, pair.rate, result_type(pair.x, pair.y))
    return DelayPeaks(
        **columns, method=pair.options.method, _curve=shapes.curve(pair, pool, answer)
    )


def align(
    x: ArrayLike,
    y: ArrayLike,
    *,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> tuple[Any, Any, Delay]:
    """`x` and `y` shifted by their delay, to the nearest sample, and cut to their overlap.

    The options are `delay`'s. Arrays come back as views, in their own type. Signals that carry
    time come back as arrays on their shared grid, with NaN for missing rows.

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
    pair = _pair(x, y, options)
    result = _delay(pair, Pool(workers, progress))
    if math.isnan(result.lag):
        raise ValueError("No delay between x and y was found: one of them is constant or all gaps.")
    if not result.found:
        raise ValueError(
            f"No delay between x and y was found: the best lag, {result.lag:.1f}, could be chance, "
            "or another is about as good. Widen max_lag if it is set, or look at delay(x, y).curve."
        )
    lag = round(result.lag - pair.offset)
    start, stop = overlap(pair.x, pair.y, lag)
    return pair.x.data[..., start:stop], pair.y.data[..., start + lag : stop + lag], result


def delay_matrix(
    signals: Any, *, workers: int | None = None, progress: bool = False, **options: Any
) -> DelayMatrix:
    """The delay between every two of `signals`.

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
    series = several(signals, "signals", options.get("clock", True))
    if isinstance(series, Series):
        series.refuse_transposed(suspect=True)
        series = series.split()
    if len(series) < 2:
        raise ValueError(f"signals must hold at least two channels, not {len(series)}.")
    placed, rate, settings = Gridded.of(series, **options)
    is_mirrored = not settings.limits or settings.limits.low == -settings.limits.high
    rows, columns = np.indices((len(series), len(series))).reshape(2, -1)
    if is_mirrored:
        rows, columns = np.triu_indices(len(series))
    pairs = [
        OnePair.placed(placed[i], placed[j], rate, settings)
        for i, j in zip(rows, columns, strict=True)
    ]
    found, _, dtype = shapes.of_batches(list(grouped(pairs)), Pool(workers, progress))
    results = np.empty((len(series), len(series)), RESULT)
    if is_mirrored:
        results[columns, rows] = found
        results["lag"][columns, rows] = -found["lag"]
    # Rounding aside, a signal's lag behind itself is 0.
    found["lag"][(rows == columns) & (np.abs(found["lag"]) < 0.5)] = 0
    results[rows, columns] = found
    fields = shapes.columns(results, rate, dtype)
    return DelayMatrix(**shapes.without_empty_period(fields), method=settings.method)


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
    and every window is then searched within one window's length of the lag that they give. On very
    long signals, the search of `sync` gives that lag, so the track goes on after a dropout.

    Parameters
    ----------
    window
        The samples of `x` in each estimate.
    hop
        The samples from one window to the next. The default is half a window.

    Returns
    -------
    DelayTrack
        `drift_ppm` is fitted to the windows that were found, and ignores outliers and jumps.
        `drift_stderr` is its error.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(4010)
    >>> fs.track_delay(source[10:], source, window=2000, max_lag=50).lag.round(1).tolist()
    [10.0, 10.0, 10.0]
    """
    reference, pool = single_channel(x, "x"), Pool(workers, progress)
    pair = OnePair.of(reference, single_channel(y, "y"), **options)
    window = checks.duration("window", window, 3)
    hop = window // 2 if hop is None else checks.duration("hop", hop)
    if window > pair.x.length:
        raise ValueError(f"window={window} is longer than x, which has {pair.x.length} samples.")
    starts = np.arange(0, pair.x.length - window + 1, hop)
    follow = vast.track if vast.suits(pair.x, pair.y, pair.options) else tracking.track
    results = follow(pair.x, pair.y, starts, window, pair.options, pool)
    results["lag"] += pair.offset
    fields = shapes.without_empty_period(
        shapes.columns(results, pair.rate, result_type(pair.x, pair.y))
    )
    center, found = starts + window // 2, fields["found"]
    slope, error = drift.fit(
        center[found].astype(float), *(results[n][found] for n in ("lag", "stderr"))
    )
    fields |= {"drift_ppm": 1e6 * slope, "drift_stderr": 1e6 * error}
    rows = pair.placed_x.rows(center)
    time = reference.times(rows) if options.get("clock", True) else None
    return DelayTrack(rows, **fields, method=pair.options.method, time=time)
