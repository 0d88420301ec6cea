"""The delay between signals: once, over time, or between all pairs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from .delays import drift
from .delays.estimator import estimate_pairs
from .delays.lag_range import LagRange
from .delays.methods import Estimate
from .delays.options import Method, Options, Polarity
from .delays.signals import sample_starts
from .delays.spectra import Band
from .engine import checks
from .engine.pool import Pool
from .engine.scratch import Scratch
from .engine.series import Series, match_channels, result_type
from .measures.stencil import Stencil
from .results import Delay, DelayMatrix, DelayTrack

_ANCHOR_TRIES = 7


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be a (low, high) pair, not {value!r}.")
    return value[0], value[1]


def _limits(max_lag: Any, max_seconds: Any, rate: float | None) -> LagRange | None:
    if max_seconds is not None:
        if max_lag is not None:
            raise ValueError("Give max_lag or max_seconds, not both.")
        if rate is None:
            raise ValueError(f"max_seconds={max_seconds} needs rate, the samples a second.")
        if np.ndim(max_seconds) == 0:
            max_seconds = -checks.number("max_seconds", max_seconds, 0), max_seconds
        first, last = (
            checks.number("max_seconds", v) * rate for v in _pair("max_seconds", max_seconds)
        )
        limits = LagRange(math.floor(first + 1e-9), math.ceil(last - 1e-9))
    elif max_lag is None:
        return None
    elif np.ndim(max_lag) == 0:
        limits = LagRange(0, 0).widened(checks.count("max_lag", max_lag, 0))
    else:
        limits = LagRange(
            *(checks.count("max_lag", v, -math.inf) for v in _pair("max_lag", max_lag))
        )
    if limits.size < 1:
        name, value = ("max_lag", max_lag) if max_seconds is None else ("max_seconds", max_seconds)
        raise ValueError(f"{name} must be (low, high) with low ≤ high, not {value}.")
    return limits


def _band(band: Any, rate: float | None, is_complex: bool) -> Band | None:
    if band is None:
        return None
    if rate is None:
        raise ValueError(f"band={band} is in Hz, and needs rate, the samples a second.")
    low, high = (checks.number("band", edge) for edge in _pair("band", band))
    least = -rate / 2 if is_complex else 0
    if not least <= low < high <= rate / 2:
        raise ValueError(
            f"band must have {least:g} ≤ low < high ≤ {rate / 2:g} Hz, half the rate; not {band}."
        )
    return low / rate, high / rate


def _options(
    series: Sequence[Series],
    method: Method = "coherence",
    max_lag: Any = None,
    rate: float | None = None,
    max_seconds: Any = None,
    band: Any = None,
    polarity: Polarity = "auto",
    **stencil: Any,
) -> Options:
    checks.choice("method", method, get_args(Method))
    checks.choice("polarity", polarity, get_args(Polarity))
    for name in stencil:
        if name not in ("scheme", "spacing"):
            raise TypeError(f"A delay has no option {name!r}.")
        if method not in ("psi", "similb"):
            raise TypeError(f'{name} belongs to the methods psi and similb, not to "{method}".')
    if rate is not None:
        rate = checks.positive("rate", rate)
    return Options(
        method,
        _limits(max_lag, max_seconds, rate),
        _band(band, rate, series[0].parts == 2),
        polarity,
        Stencil.checked(stencil.get("scheme", "discrete"), stencil.get("spacing", 1)),
    )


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
    options = _options(series, method, max_lag, rate, max_seconds, band, polarity, **stencil)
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
    start, stop = max(0, -lag), min(first.length, second.length - lag)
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
    if not (isinstance(signals, list | tuple) and all(map(np.ndim, signals[:1]))):
        whole = Series(signals, "signals", allow_complex=True)
        whole.refuse_transposed(suspect=True)
        signals = whole.split()
    if len(signals) < 2:
        raise ValueError(f"signals must hold at least two channels, not {len(signals)}.")
    series = _channels(**{f"signals[{index}]": data for index, data in enumerate(signals)})
    settings = _options(series, **options)
    mirrored = not settings.limits or settings.limits.low == -settings.limits.high
    order = list(itertools.product(range(len(series)), repeat=2))
    pairs = [(i, j) for i, j in order if i <= j or not mirrored]
    estimates = estimate_pairs(series, pairs, settings, Pool(workers, progress))
    cells: dict[tuple[int, int], tuple] = {}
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


def _window_delay(
    x: Series, y: Series, start: int, window: int, options: Options, pool: Pool
) -> Estimate | None:
    """The delay of one window of x, or None if y has no samples within the limits."""
    first, last = 0, y.length
    if options.limits:
        # Some room beyond the limits lets a higher peak there be seen.
        wanted = options.limits.widened(window // 16)
        first, last = max(start + wanted.low, 0), min(start + window + wanted.high, y.length)
        shift = start - first
        options = replace(
            options, limits=LagRange(options.limits.low + shift, options.limits.high + shift)
        )
        if (
            last - first <= max(options.limits.low, options.stencil.reach)
            or options.limits.high <= -window
        ):
            return None
    pair = x.excerpt(start, start + window), y.excerpt(first, last) if options.limits else y
    estimate = next(estimate_pairs(pair, [(0, 1)], options, pool))
    return estimate._replace(lag=estimate.lag + first - start)


def _anchor(x: Series, y: Series, window: int, options: Options, pool: Pool) -> int:
    """The lag of the first of a few windows of x that is found anywhere in y, or else 0."""
    starts = sample_starts(x.length - window + 1, window, _ANCHOR_TRIES)
    lags = []
    for start in sorted(starts, key=lambda start: abs(2 * start + window - x.length)):
        estimate = _window_delay(x, y, start, window, options, pool)
        if estimate and estimate.found:
            lags.append(round(estimate.lag))
            # One window may have found a repeat of itself elsewhere, but two would not agree.
            if any(abs(lag - lags[-1]) < window // 2 for lag in lags[:-1]):
                return lags[-1]
    return min(lags, key=abs, default=0)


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

    Returns
    -------
    DelayTrack
        `drift_ppm` is fitted to the windows that were found, and ignores outliers among them.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> source = np.random.default_rng(0).standard_normal(4010)
    >>> fs.track_delay(source[10:], source, window=2000, max_lag=50).lag.round(1).tolist()
    [10.0, 10.0, 10.0]
    """
    first, second = series = _channels(x=x, y=y)
    settings, pool = _options(series, **options), Pool(workers, progress)
    window = checks.count("window", window, 3)
    hop = window // 2 if hop is None else checks.count("hop", hop)
    if window > first.length:
        raise ValueError(f"window={window} is longer than x, which has {first.length} samples.")
    if settings.limits is None:
        anchor = _anchor(first, second, window, settings, Pool(workers))
        settings = replace(settings, limits=LagRange(anchor, anchor).widened(window))
    starts = np.arange(0, first.length - window + 1, hop)
    rows: list[tuple] = []

    def task(index: int, _: int, scratch: Scratch) -> tuple:
        estimate = _window_delay(first, second, int(starts[index]), window, settings, Pool(1))
        return estimate[:4] if estimate else (math.nan, 0.0, False, math.nan)

    pool.run(task, range(len(starts) + 1), rows.append, "windows")
    fields = _scalars(rows, options.get("rate"), starts.shape, result_type(*series))
    center, found = starts + window // 2, fields["found"]
    drift_ppm = 1e6 * drift.slope(center[found].astype(float), fields["lag"][found])
    return DelayTrack(center, **fields, drift_ppm=drift_ppm, method=settings.method)
