"""One pair of series, from their samples to a result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import RowSeries, Series
from ..runtime.pool import Pool
from ..runtime.scratch import Scratch
from . import energy, methods
from .lag_range import LagRange, new_curve, overlap
from .long import LongPair, block_means
from .options import Options
from .pairs import Pairs, ShortPairs, room
from .signals import PIECE, Signal, padded
from .spectra import capacity

_SHORT = 1 << 18  # samples in a pair. Beyond, transforms in blocks are faster
_SURELY_FITS = 1 << 24  # lags
_WINDOWS = 6
VAST = 1 << 22
"""With more lags than this and no limit, the coarse search of `sync` takes part."""


def is_short(x_length: int, y_length: int, options: Options) -> bool:
    return capacity(x_length) + capacity(y_length) <= _SHORT and not options.is_energy


def _pair(x: Series, y: Series, options: Options, scratch: Scratch, pool: Pool) -> Pairs:
    if is_short(x.length, y.length, options):
        with pool.meter(x.length, "samples") as advance:
            sides = [_excerpts(s, name, [0], s.length, scratch) for name, s in (("x", x), ("y", y))]
            advance(x.length)
        return ShortPairs(sides[0], sides[1], options, scratch)
    signals = Signal.of(x, pool), Signal.of(y, pool)
    if options.is_energy:
        options.stencil.require(min(x.length, y.length))
        signals = energy.band_passed(*signals, options.band)
    return LongPair(*signals, options, scratch, pool)


def _excerpts(series: Series, name: str, starts: list, size: int, scratch: Scratch) -> NDArray:
    held = series.holding([(start, start + size) for start in starts])
    rows = room(scratch, name, len(starts), series.parts, size)
    for start, out in zip(starts, rows, strict=True):
        padded(held, start, start + size, out[:, :size])
    return rows


class Answer(NamedTuple):
    results: NDArray
    curve: NDArray
    """Empty unless it was asked for."""
    lags: LagRange
    """Those of the curve."""
    movement: float = 0.0
    """How far the lag was seen to move over the overlap."""


def delays(
    x: Series, y: Series, options: Options, pool: Pool, most: int = 0, with_curve: bool = False
) -> Answer:
    """The result, or with a `most` those of several distinct delays."""
    if not most and x.length + y.length > VAST:
        from ..sync import vast  # which is built on this module

        if vast.suits(x, y, options):
            return vast.delay(x, y, options, pool, with_curve)
    return at_every_lag(x, y, options, pool, most, with_curve)


def at_every_lag(
    x: Series, y: Series, options: Options, pool: Pool, most: int = 0, with_curve: bool = False
) -> Answer:
    searched, stride = options.searched(x.length, y.length), 1
    if searched.size > _SURELY_FITS:
        new_curve(searched, float)  # raises before any work is done
    with Scratch.borrow() as scratch:
        pair = _pair(x, y, options, scratch, pool)
        estimate = methods.estimate(pair)
        if isinstance(pair, LongPair) and not estimate.results["found"][0]:
            estimate, stride = _at_lower_rate(pair, estimate)
        curve = np.empty(0)
        if with_curve and stride == 1:
            curve = methods.curve(estimate, searched)
        elif with_curve:
            coarse = estimate.pairs.searched
            known = np.arange(coarse.low, coarse.high + 1) * stride
            lags = np.arange(searched.low, searched.high + 1)
            curve = np.interp(lags, known, methods.curve(estimate, coarse))
        results = methods.several(estimate, most) if most else estimate.results
    for name in "lag", "stderr", "period":
        results[name] *= stride
    results["lag"] = np.clip(results["lag"], *searched)
    # With one of several delays, the others would pass for movement.
    if len(results) == 1 and may_move(estimate)[0]:
        return Answer(results, curve, searched, widen_for_movement(x, y, results[0], options))
    return Answer(results, curve, searched)


def _at_lower_rate(pair: LongPair, first: methods.Estimate) -> tuple[methods.Estimate, int]:
    """A feature that is wider than a piece shows only in the whole of the signals."""
    options, lengths = pair.options, pair.lengths
    stride = -(-max(lengths) // PIECE)
    band = options.band and (options.band[0] * stride, min(options.band[1] * stride, 0.5))
    if options.method != "coherence" or min(lengths) < PIECE or (band and abs(band[0]) >= band[1]):
        return first, 1
    means = [block_means(signal, stride, pair.pool) for signal in pair.signals]
    sides = [
        _excerpts(RowSeries(rows, len(rows)), name, [0], rows.shape[1], pair.scratch)
        for name, rows in zip("xy", means, strict=True)
    ]
    limits = LagRange(pair.searched.low // stride, -(-pair.searched.high // stride))
    coarse = replace(options, band=band, limits=limits, zero=options.zero / stride)
    second = methods.estimate(ShortPairs(sides[0], sides[1], coarse, pair.scratch))
    # Block means do not follow what is faster than a few of them.
    is_slow = second.matches["width"][0] > 2 and second.matches["score"][0] >= 0.95
    return (second, stride) if is_slow and methods.wins(first, second, 0) else (first, 1)


def may_move(estimate: methods.Estimate) -> NDArray:
    matches = estimate.matches
    is_beyond = matches["evidence"] >= estimate.pairs.chance
    return matches["unsteady"] & is_beyond & np.isnan(estimate.results["period"])


def _parts(x: Series, y: Series, lag: int, options: Options) -> NDArray:
    """The results of those windows along the overlap that show one delay near `lag`."""
    start, stop = overlap(x, y, lag)
    window = min((stop - start) // _WINDOWS, PIECE // 2)
    starts = np.linspace(start, stop - window, _WINDOWS).astype(int)
    limits = LagRange(lag, lag).widened(min(3 * window // 2, PIECE // 8))
    with Scratch.borrow() as scratch:
        near = replace(options, method="coherence", limits=limits)
        parts = windows(x, y, starts, window, near, scratch, brief=True)
    return parts[parts["found"] & np.isnan(parts["period"])]


def holds_throughout(x: Series, y: Series, result: np.void, options: Options) -> bool:
    """Whether a delay shows in most of the shorter signal, as no chance match does."""
    lag = round(result["lag"]) if result["found"] else None
    if lag is None or 2 * np.ptp(overlap(x, y, lag)) < min(x.length, y.length):
        return False
    parts = _parts(x, y, lag, options)
    agrees = np.abs(parts["lag"] - result["lag"]) < 3 * parts["stderr"] + 0.5
    return bool(agrees.all() and len(parts) >= _WINDOWS - 1)


def widen_for_movement(x: Series, y: Series, result: np.void, options: Options) -> float:
    """How far the lag differs between parts of the overlap. `stderr` is made to cover that."""
    parts = _parts(x, y, round(result["lag"]), options)
    lags, reach = parts["lag"], 3 * parts["stderr"]
    if len(parts) > 1 and (lags - reach).max() > (lags + reach).min():
        return cover(result, float(np.ptp(lags)))
    return 0.0


def cover(result: np.void, movement: float) -> float:
    """Widen `stderr` so that twice it reaches across most of a `movement`, and return that."""
    result["stderr"] = np.hypot(result["stderr"], 0.4 * movement)
    return movement


def windows(
    x: Series,
    y: Series,
    starts: NDArray,
    window: int,
    options: Options,
    scratch: Scratch,
    brief: bool = False,
) -> NDArray:
    """The results for some short windows of x, each against the stretch of y within the limits.

    A brief look settles most windows. The rest get the full one, or if `brief` are not found.
    """
    low, high = options.searched(x.length, y.length)
    left = _excerpts(x, "x", starts.tolist(), window, scratch)
    right = _excerpts(y, "y", (starts + low).tolist(), window + high - low, scratch)
    shifted = replace(options, limits=LagRange(0, high - low), zero=options.zero - low)
    results, matches, pairs, _ = methods.estimate(ShortPairs(left, right, shifted, scratch, True))
    may_leak = (np.abs(matches["lag"] + low) < 0.5) & (matches["plain"] < 0.5)
    unsure = ~results["found"] | (matches["evidence"] < (1 if brief else 2) * pairs.chance)
    if brief:
        results["found"] &= ~unsure
    elif options.method == "coherence" and (unsure := unsure | may_leak).any():
        again = ShortPairs(left[unsure], right[unsure], shifted, scratch)
        results[unsure] = methods.estimate(again).results
    results["lag"] += low
    return results
