"""Each method's way from its curve to an estimate."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import evidence, overlaps, weighted, weights
from .judge import Judge, Verdict
from .lag_range import LagRange, new_curve, overlap
from .peaks import Curve, Peak
from .spectra import Spectra

_HIGHEST_SIMILB = 1.25  # beyond, the ratio tells of a vanishing denominator and not of a match
_RATIO_REACH = 16  # a curve of ratios is wild where the overlap is small, so read less of it


class Estimate(NamedTuple):
    lag: float
    score: float
    found: bool
    stderr: float
    searched: LagRange
    curve: NDArray


def nothing(searched: LagRange) -> Estimate:
    curve = new_curve(searched, np.float64)
    curve[:] = 0
    return Estimate(math.nan, 0.0, False, math.nan, searched, curve)


def _finish(verdict: Verdict, curve: Curve, scale: float, judge: Judge) -> Estimate:
    if not (verdict.peak.value and scale > 0):
        return nothing(curve.searched)
    values = curve.heights(curve.searched, judge.envelope)
    values *= 1 / scale
    score = abs(verdict.peak.value) if judge.envelope else verdict.peak.value.real
    return Estimate(
        verdict.peak.lag, score / scale, verdict.found, verdict.stderr, curve.searched, values
    )


def _coverage(judge: Judge) -> float:
    """What a clean copy's sum of products comes to, when gaps leave samples without a partner."""
    return math.sqrt(math.prod([signal.count / signal.length for signal in judge.plain]))


def by_correlation(curve: Curve, judge: Judge) -> Estimate:
    x, y = judge.plain
    scales: dict[int, float] = {}

    def scale(peak: Peak) -> float:
        if (lag := round(peak.lag)) not in scales:
            (start, stop), pool = overlap(x, y, lag), judge.pool
            energies = x.energy(start, stop, pool) * y.energy(start + lag, stop + lag, pool)
            scales[lag] = math.sqrt(energies) * _coverage(judge)
        return max(scales[lag], abs(peak.value))

    def shortcut(peak: Peak) -> evidence.Precision | None:
        return evidence.at_a_glance(curve, peak, abs(peak.value) / (scale(peak) or 1))

    verdict = judge.verdict(curve, weights.in_band, shortcut=shortcut)
    return _finish(verdict, curve, scale(verdict.peak), judge)


def by_weights(curve: Curve, coarse: Peak, weighting: weights.Weighting, judge: Judge) -> Estimate:
    verdict, curve, scale = weighted.weighted_verdict(curve, coarse, weighting, judge)
    return _finish(verdict, curve, max(scale * _coverage(judge), abs(verdict.peak.value)), judge)


def by_pearson(span: LagRange, judge: Judge) -> Estimate:
    """Ranks the lags by the evidence in each overlap's r."""
    r, counts = overlaps.pearson_curve(*judge.plain, span, judge.pool)
    curve = Curve(r, span, judge.searched, _RATIO_REACH)
    size = np.abs(r) if judge.envelope else r.real
    ranking = np.sign(size) * np.sqrt((2.0 - counts) * np.log(np.maximum(1 - size**2, 1e-12)))
    verdict = judge.verdict(curve, weights.in_band, ranking=ranking)
    lag, value, _ = verdict.peak
    return _finish(verdict._replace(peak=Peak(lag, value / max(abs(value), 1))), curve, 1.0, judge)


def by_energy(span: LagRange, judge: Judge) -> Estimate:
    (x, y), stencil, pool = judge.plain, judge.options.stencil, judge.pool
    stencil.require(min(x.length, y.length))

    def by_psi(spectra: Spectra) -> NDArray:
        return weights.in_band(spectra) * np.sin(stencil.spacing * spectra.grid.frequencies) ** 2

    if judge.options.method == "psi":
        curve = Curve(overlaps.psi_sums(x, y, stencil, span, pool), span, judge.searched)
        verdict = judge.verdict(curve, by_psi)
        scale = overlaps.psi_scale(x, y, stencil, round(verdict.peak.lag), pool)
        return _finish(verdict, curve, scale, judge)
    values = overlaps.similb_curve(x, y, stencil, span, pool)
    # A ratio of a few terms can be anything, so each lag ranks by its share of the terms too.
    lags = np.arange(span.low, span.high + 1)
    terms = np.minimum(x.length, y.length - lags) - np.maximum(0, -lags) - stencil.reach
    held = np.clip(values, -_HIGHEST_SIMILB, _HIGHEST_SIMILB)
    ranking = np.where(held == values, values, 0) * np.maximum(terms, 0)
    verdict = judge.verdict(
        Curve(held, span, judge.searched, _RATIO_REACH), by_psi, ranking=ranking
    )
    return _finish(verdict, Curve(values, span, judge.searched), 1.0, judge)
