"""The methods that weight the cross-spectrum: line up coarsely, weight, and find the peak again."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..jit import crests, fft, welch
from ..subsequence import search
from . import weights
from .filtering import apply_response
from .judge import Judge, Verdict
from .lag_range import LagRange
from .peaks import Curve, Peak
from .spectra import Spectra, grid

_SIGNS = {"auto": 0, "positive": 1, "negative": -1}
_FADED = 10.0


def _candidates(curve: Curve, judge: Judge) -> Iterator[Peak]:
    """The highest peak, and those that stand out most where they are, as a quiet match does."""
    heights = curve.heights(judge.searched, judge.envelope)
    work, wanted = np.empty((2, -(-len(heights) // crests.BLOCK))), _SIGNS[judge.polarity]
    for block in dict.fromkeys(crests.outstanding_blocks(heights, wanted, work)):
        first = block * crests.BLOCK
        values = heights[first : first + crests.BLOCK]
        index = int((wanted * values if wanted else np.abs(values)).argmax())
        sign = wanted or (-1 if values[index] < 0 else 1)
        yield curve.refine(judge.searched.low + first + index, sign, judge.envelope)


def _filtered(curve: Curve, response: NDArray, spectra: Spectra, judge: Judge) -> Curve:
    """The weighted curve, without the margins whose filter would reach past the lags at hand."""
    margin = max(curve.searched.low - curve.span.low, curve.span.high - curve.searched.high)
    span = curve.searched.widened(margin // 2).within(curve.span)
    values = apply_response(
        curve.values, response * spectra.alignment, curve.span.part(span), judge.pool
    )
    return Curve(values, span, curve.searched)


@functools.lru_cache(maxsize=32)
def _splice_shares(size: int) -> tuple[NDArray, NDArray]:
    """Within a quarter of a segment: the share that the segments' curve takes, and the gain that
    makes up for their windows' partial overlap."""
    offsets = np.abs(np.arange(-(size // 4), size // 4 + 1))
    power = np.abs(fft.forward(grid(size, False).window[None])) ** 2
    overlaps = fft.inverse(power.astype(complex), np.empty((1, size)))[0, offsets]
    shares = np.sin(np.pi / 2 * np.minimum(4 - 16 * offsets / size, 1)) ** 2
    return shares, overlaps.max() / overlaps


def _splice_segments(curve: Curve, response: NDArray, spectra: Spectra) -> None:
    """Near the segments' lag, put in the curve that they give.

    Their weights fit them exactly, and they have no error from the signals' ends.
    """
    size, reach = spectra.size, spectra.size // 4
    around = LagRange(spectra.lag - reach, spectra.lag + reach)
    known = around.within(curve.span)
    cross = spectra.cross * (response * spectra.to_curve)
    circular = fft.inverse(cross[None], np.empty((1, size), curve.values.dtype))[0]
    part, (shares, gains) = around.part(known), _splice_shares(size)
    values = np.concatenate((circular[-reach:], circular[: reach + 1]))[part]
    target = curve.values[curve.span.part(known)]
    # The same peak, but far higher, comes from something at the ends, which the segments fade out.
    old, new = int(np.abs(target).argmax()), int(np.abs(values).argmax())
    if abs(old - new) > 1 or abs(target[old]) <= _FADED * abs(values[new]):
        target += shares[part] * (values * gains[part] - target)


def _best_fit(judge: Judge) -> Iterator[Peak]:
    """Where a clip has the highest Pearson's r in a far longer signal, however quiet there."""
    x, y = judge.plain
    sign = 1 if x.length < y.length else -1
    clip, whole = (x, y) if sign > 0 else (y, x)
    starts = LagRange(*sorted(sign * lag for lag in judge.searched))
    starts = starts.within(LagRange(0, whole.length - clip.length))
    if starts.size > clip.length == clip.count and not clip.is_complex:
        excerpt = whole.series.excerpt(starts.low, starts.high + clip.length)
        for match in search(
            clip.series.data, excerpt.data, "correlation", workers=judge.pool.workers
        ):
            yield Peak(sign * (starts.low + match.start), 1.0)


def coarse_peak(curve: Curve, judge: Judge) -> tuple[Peak, float]:
    """The candidate with the most evidence, and that z-score.

    The whitened correlation suits most signals. Next come the weightings that remove tones, and
    then keep only the bands that stand above the noise floor.
    """
    decisive = judge.decisive
    scored = [(judge.z_score(peak), peak) for peak in _candidates(curve, judge)]
    if max(z for z, _ in scored) < decisive and judge.polarity != "negative":
        scored += [(judge.z_score(peak), peak) for peak in _best_fit(judge)]
    for narrow in False, True:
        if max(z for z, _ in scored) < decisive:
            view = judge.widest_view()
            response = view.levels[welch.FLAT] * view.levels[welch.FRESH]
            response *= view.levels[welch.EXCESS] if narrow else 1.0
            filtered = _filtered(curve, response, view, judge)
            scored += [(judge.z_score(peak), peak) for peak in _candidates(filtered, judge)]
    z, peak = max(scored, key=lambda pair: pair[0])
    if z < judge.threshold:
        z, peak = max(
            ((judge.z_score(each, math.inf), each) for _, each in scored), key=lambda pair: pair[0]
        )
    return peak, z if z > decisive else judge.z_score(peak, decisive)


def is_mostly_tones(judge: Judge) -> bool:
    view = judge.widest_view()
    sums = view.sums
    power = np.sqrt(sums[welch.XX] * sums[welch.YY]) / view.colour * (view.levels[welch.FLAT] > 0)
    return bool(power @ view.levels[welch.FRESH] < power.sum() / 2)


def weighted_verdict(
    curve: Curve, coarse: Peak, weighting: weights.Weighting, judge: Judge
) -> tuple[Verdict, Curve, float]:
    """The verdict on the weighted curve, that curve, and its height for a clean copy."""
    spectra = judge.view(coarse.lag)
    response = weighting(spectra, coarse)
    weighted = _filtered(curve, response, spectra, judge)

    def on_bins_of(other: Spectra) -> NDArray:
        if other.size == spectra.size:
            return response
        return np.interp(
            other.grid.frequencies, spectra.grid.frequencies, response, period=2 * np.pi
        )

    adaptive = weighting is weights.coherent
    if (
        spectra.count == spectra.total
        and weighting is not weights.plain
        and not judge.is_short(coarse.lag)
    ):
        _splice_segments(weighted, response, spectra)
    near = LagRange(spectra.lag, spectra.lag).widened(spectra.size // 5).within(judge.searched)
    verdict = judge.verdict(
        weighted, on_bins_of, near=near if adaptive else None, between_samples=adaptive
    )
    power = np.sqrt(spectra.sums[welch.XX] * spectra.sums[welch.YY])
    return verdict, weighted, (response * spectra.grid.counts) @ power * spectra.to_curve
