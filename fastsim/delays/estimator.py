"""From signals and options to an estimate for each pair."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.pool import Pool
from ..engine.series import Series
from ..measures.stencil import Stencil
from . import overlaps, weighted, weights
from .correlation import correlate
from .judge import Judge, Polarity, Verdict
from .lag_range import LagRange, all_lags, new_curve, overlap
from .peaks import REACH, Curve, Peak
from .signals import Signal
from .spectra import SHORT, Band, Spectra, band_mask, segment_size

Method = Literal["coherence", "cc", "phat", "scot", "psi", "similb"]

_WEIGHTINGS = {
    "coherence": weights.coherent,
    "phat": weights.phat,
    "scot": weights.scot,
    "cc": weights.plain,
}
_RATIO_REACH = 16  # a curve of ratios is wild where the overlap is small, so read less of it


@dataclass(frozen=True)
class Options:
    method: Method
    limits: LagRange | None
    band: Band | None
    polarity: Polarity
    stencil: Stencil

    def searched(self, x: Series | Signal, y: Series | Signal) -> LagRange:
        possible = all_lags(x, y)
        searched = possible.within(self.limits or possible)
        if searched.size < 1:
            raise ValueError(
                f"max_lag allows only lags {tuple(self.limits or ())}, at which the signals do not "
                f"overlap. They do from {possible.low} to {possible.high}."
            )
        return searched

    @property
    def whitens(self) -> bool:
        return self.method in _WEIGHTINGS and (self.method != "cc" or self.band is not None)

    def by_spectra(self, x: Signal, y: Signal) -> bool:
        is_short = min(x.length, y.length) < SHORT
        return self.method in _WEIGHTINGS and not (is_short and self.method == "coherence")

    def span(self, x: Signal, y: Signal) -> LagRange:
        """The searched lags, and a margin to filter, interpolate and look for higher peaks in."""
        margin = REACH
        if self.whitens:
            margin = max(segment_size(min(x.length, y.length), self.band), 2 * margin)
        return self.searched(x, y).widened(margin).within(all_lags(x, y))


class Estimate(NamedTuple):
    lag: float
    score: float
    found: bool
    stderr: float
    searched: LagRange
    curve: NDArray


def estimate_pairs(
    series: Sequence[Series], pairs: Sequence[tuple[int, int]], options: Options, pool: Pool
) -> Iterator[Estimate]:
    """Each pair's delay. Each series is prepared and transformed once, whatever it meets."""
    for i, j in pairs:
        options.searched(series[i], series[j])
    signals = [Signal(each, pool) for each in series]
    usable = {(i, j) for i, j in pairs if signals[i].deviation and signals[j].deviation}
    spectral = [
        (i, j) for i, j in pairs if (i, j) in usable and options.by_spectra(signals[i], signals[j])
    ]
    spans = {(i, j): options.span(signals[i], signals[j]) for i, j in spectral}
    if spectral:
        tested = [s.whitened() if options.whitens and s.deviation else s for s in signals]
        whole = LagRange(min(s.low for s in spans.values()), max(s.high for s in spans.values()))
        curves = correlate(tested, spectral, whole, pool)
    for i, j in pairs:
        x, y = signals[i], signals[j]
        searched = options.searched(x, y)
        if (i, j) not in usable:
            yield _nothing(searched)
        elif (i, j) in spans:
            judge = Judge(
                (x, y), (tested[i], tested[j]), searched, options.band, options.polarity, pool
            )
            curve = Curve(next(curves)[whole.part(spans[i, j])], spans[i, j], searched)
            yield _by_spectra(curve, options, judge)
        else:
            passed = tuple(
                overlaps.band_passed(s, options.band, min(x.length, y.length)) for s in (x, y)
            )
            judge = Judge(passed, (x, y), searched, options.band, options.polarity, pool)  # type: ignore[arg-type]
            yield _by_overlaps(options.span(x, y), options, judge)


def _nothing(searched: LagRange) -> Estimate:
    curve = new_curve(searched, np.float64)
    curve[:] = 0
    return Estimate(math.nan, 0.0, False, math.nan, searched, curve)


def _finish(verdict: Verdict, curve: Curve, scale: float, judge: Judge) -> Estimate:
    if not (verdict.peak.value and scale > 0):
        return _nothing(curve.searched)
    values = curve.heights(curve.searched, judge.envelope)
    values *= 1 / scale
    score = abs(verdict.peak.value) if judge.envelope else verdict.peak.value.real
    return Estimate(
        verdict.peak.lag, score / scale, verdict.found, verdict.stderr, curve.searched, values
    )


def _in_band(spectra: Spectra) -> NDArray:
    return band_mask(spectra.size, spectra.is_complex, spectra.band) / spectra.colour


def _by_spectra(curve: Curve, options: Options, judge: Judge) -> Estimate:
    x, y = judge.plain
    if options.whitens:
        coarse, z = weighted.coarse_peak(curve, judge)
        weighting = _WEIGHTINGS[options.method]
        # Where the signals share nothing but tones, those are all there is to go by.
        tonal = (
            weighting is weights.coherent
            and z < judge.threshold
            and weighted.is_mostly_tones(judge, coarse)
        )
        if not tonal or options.band:
            verdict, curve, scale = weighted.weighted_verdict(
                curve, coarse, weights.plain if tonal else weighting, judge
            )
            return _finish(verdict, curve, max(scale, abs(verdict.peak.value)), judge)
        curve = Curve(
            next(correlate(judge.plain, [(0, 1)], curve.span, judge.pool)),
            curve.span,
            curve.searched,
        )
    verdict = judge.verdict(curve, _in_band)
    lag = round(verdict.peak.lag)
    start, stop = overlap(x, y, lag)
    energies = x.energy(start, stop, judge.pool) * y.energy(start + lag, stop + lag, judge.pool)
    return _finish(verdict, curve, math.sqrt(energies), judge)


def _by_overlaps(span: LagRange, options: Options, judge: Judge) -> Estimate:
    (x, y), stencil, pool = judge.plain, options.stencil, judge.pool

    def by_psi(spectra: Spectra) -> NDArray:
        return _in_band(spectra) * np.sin(stencil.spacing * spectra.grid.frequencies) ** 2

    if options.method == "coherence":
        r, counts = overlaps.pearson_curve(x, y, span, pool)
        curve = Curve(r, span, judge.searched, _RATIO_REACH)
        size = np.abs(r) if judge.envelope else r.real
        ranking = np.sign(size) * np.sqrt((2.0 - counts) * np.log(np.maximum(1 - size**2, 1e-12)))
        verdict = judge.verdict(curve, _in_band, ranking=ranking)
        return _finish(_whole_if_exact(verdict, curve), curve, 1.0, judge)
    stencil.require(min(x.length, y.length))
    judge.envelope = False  # Ψ of complex signals is real
    if options.method == "psi":
        curve = Curve(overlaps.psi_sums(x, y, stencil, span, pool), span, judge.searched)
        verdict = judge.verdict(curve, by_psi)
        return _finish(
            verdict, curve, overlaps.psi_scale(x, y, stencil, round(verdict.peak.lag), pool), judge
        )
    curve = Curve(
        overlaps.similb_curve(x, y, stencil, span, pool), span, judge.searched, _RATIO_REACH
    )
    # A ratio of a few terms can be anything, so each lag ranks by its share of the terms too.
    lags = np.arange(span.low, span.high + 1)
    terms = np.minimum(x.length, y.length - lags) - np.maximum(0, -lags) - stencil.reach
    verdict = judge.verdict(curve, by_psi, ranking=curve.values * np.maximum(terms, 0))
    return _finish(verdict, curve, 1.0, judge)


def _whole_if_exact(verdict: Verdict, curve: Curve) -> Verdict:
    """No lag between samples beats r = ±1, and interpolating r must not pass that."""
    sampled = curve.at(round(verdict.peak.lag))
    if abs(sampled.value) > 1 - 1e-12:
        return verdict._replace(peak=sampled)
    size = max(abs(verdict.peak.value), 1.0)
    return verdict._replace(peak=Peak(verdict.peak.lag, verdict.peak.value / size))
