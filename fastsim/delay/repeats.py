"""Signals that repeat: their period, and the repeat nearest lag 0."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from . import spectra
from .choice import LEAD
from .pairs import Pairs
from .proposal import vertex
from .scoring import TONE

_LIKE = 0.9  # of the best repeat's height, which the first true one reaches
_REACH = 0.7  # of the overlap


@kernel
def _find_periods(curves: NDArray, lengths: NDArray, out: NDArray) -> None:
    """From the autocorrelations of stretches of some lengths: the period or NaN, how many of them
    were followed, and the correlation at half of one."""
    for row in range(len(curves)):
        curve, count, zero = curves[row], int(_REACH * lengths[row]), curves[row, 0]
        for lag in range(count):
            # Gaps make a stretch longer than its count, and no far repeat may outdo a near one.
            curve[lag] /= (1 - 0.85 * lag / lengths[row]) * zero
        start, best, period, followed = 1, 0.0, np.nan, 1
        while start < count and curve[start] > 0:
            start += 1
        for lag in range(start, count):
            best = max(best, curve[lag])
        for lag in range(start, count - 1 if best > 0.6 else 0):
            before, at, after = curve[lag - 1], curve[lag], curve[lag + 1]
            offset = vertex(before, at, after)
            if before < at >= after and at + (after - before) * offset / 4 > _LIKE * min(best, 1):
                period = lag + offset
                break
        # Each further repeat places the next one more exactly.
        while (2 * followed + 1) * period < 0.6 * count:
            followed = 2 * followed + 1
            lag = round(followed * period)
            for step in (1, -1):
                while 1 < lag < count - 2 and curve[lag + step] > curve[lag]:
                    lag += step
            period = (lag + vertex(curve[lag - 1], curve[lag], curve[lag + 1])) / followed
        out[row, 0], out[row, 1] = period, followed
        out[row, 2] = curve[round(period / 2)] / best if period == period else 0.0


def _periods(pairs: Pairs, which: NDArray, matches: NDArray) -> NDArray:
    """By the autocorrelation of what both signals share, which their own noise does not enter."""
    grid = spectra.grid(2 * pairs.grid.size, pairs.grid.is_complex, pairs.options.band)
    lined_up, scratch = pairs.lined_up(which, matches["cut"].copy()), pairs.scratch
    (x, y), _, counts, _ = spectra.of_cuts(*lined_up, grid, scratch)
    shared = spectra.cross(x, y, x).reshape(len(which), -1, x.shape[1])
    shared = np.abs(shared.sum(axis=1))
    # Fading leaves a slow swell, which must not outweigh the wave.
    powers = shared * grid.plain(grid.size // 4)[::2]
    middle = powers @ np.abs(grid.frequencies) / (powers.sum(axis=1) + 1e-300)
    x = x[: len(which)]
    x[...] = shared * grid.bin_mask / (grid.frequencies**2 + (middle[:, None] / 2) ** 2 + 1e-300)
    out = np.empty((len(which), 3))
    curves = np.ascontiguousarray(grid.inverse(x, scratch).real)
    _find_periods(curves, counts.reshape(len(which), -1).max(axis=1), out)
    return out.T


def _is_as_good(other: NDArray, best: NDArray) -> NDArray:
    """Sample for sample, and allowing for luck."""
    expected = best["evidence"] * np.minimum(other["count"] / best["count"], 1)
    fits = 1 - other["plain"] < 1.3 * (1 - best["plain"]) + 0.004
    return fits & (other["evidence"] > 0.7 * expected - 2 * np.sqrt(expected) - 1)


def nearest(
    pairs: Pairs, which: NDArray, best: NDArray, settle: Callable[..., None]
) -> tuple[NDArray, NDArray, NDArray]:
    """Of `which` pairs, those that repeat; the match at their repeat nearest 0; and the period."""
    periods, followed, half = _periods(pairs, which, best)
    # Two cycles or so of a tone are too few for that, but its lobes tell the same.
    is_tone = np.isnan(periods) & (best["plain"] > TONE) & (best["lead"] < LEAD)
    periods[is_tone], half[is_tone] = 4 * best["width"][is_tone], -1
    repeating = np.isfinite(periods)
    which, best, periods, followed, half = (
        each[repeating] for each in (which, best, periods, followed, half)
    )
    if not len(which):
        return which, best, periods
    # Half a period on, a symmetric wave is upright again.
    flips = (best["sign"] < 0) & (half < -0.6) & (not pairs.options.sign)
    lags, signs = best["lag"] + flips * periods / 2, np.where(flips, 1, best["sign"])
    low, high = ((edge - lags) / periods for edge in pairs.searched.widened(1))
    lags += periods * np.clip(
        np.rint((pairs.options.zero - lags) / periods), np.ceil(low), np.floor(high)
    )
    near, far = best.copy(), best.copy()
    is_other = np.abs(lags - best["lag"]) > periods / 4
    near["lag"], near["sign"] = lags, signs
    if is_other.any():
        others = near[is_other]
        settle(pairs, which[is_other], others)
        near[is_other] = others
    # The other repeat lies on the side where the signals overlap more.
    middle = (pairs.counts[1] - pairs.counts[0])[which] / 2
    steps = np.where(near["lag"] < middle, followed, -followed)
    far["lag"], far["sign"] = near["lag"] + steps * periods, signs
    settle(pairs, which, far)
    stays = np.abs(far["lag"] - near["lag"] - steps * periods) < periods / 4
    holds = _is_as_good(near, best) & _is_as_good(far, best) & stays & (near["sign"] == signs)
    return which[holds], near[holds], ((far["lag"] - near["lag"]) / steps)[holds]
