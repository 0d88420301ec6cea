"""Picks a curve's peak under the polarity rule, and asks the signals whether it is real."""

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import NDArray

from ..engine.pool import Pool
from . import evidence, student
from .evidence import Precision
from .lag_range import LagRange, overlap
from .options import Options
from .peaks import Curve, Peak
from .signals import Signal
from .spectra import SHORT, Spectra

_FEW_BINS = 512
_CLEAR = 1.6  # times the threshold
_DECISIVE = 3.0  # times the threshold: evidence beyond which no other candidate is tried
_SAME_PEAK = 0.2  # the change in lag plus that in the phasor, within which a proof still holds
_SMOOTH = 2048  # samples; with fewer, a z-score can jump between lags so near
_REPEAT = 1.005  # a peak outside the range that is no higher than this may be a mere repeat
_AT_AN_END = 2.0  # times the threshold: what a short stretch needs, to speak for the whole
_ODDS, _HEIGHT = 100.0, 1.25  # by either of which an inverted peak must beat the positive one


class Verdict(NamedTuple):
    peak: Peak
    found: bool
    stderr: float


class Judge:
    """Weighs peaks on `tested` spectra, or for a short overlap or `in_time` on `plain`."""

    def __init__(
        self,
        plain: tuple[Signal, Signal],
        tested: tuple[Signal, Signal],
        options: Options,
        pool: Pool,
        *,
        in_time: bool = False,
    ) -> None:
        self.plain, self.tested, self.options, self.pool = plain, tested, options, pool
        self.searched, self.band, self.polarity = (
            options.searched(*plain),
            options.band,
            options.polarity,
        )
        self.threshold = evidence.threshold(self.searched.size)
        self.decisive = _DECISIVE * self.threshold
        has_phase = plain[0].is_complex and options.method not in ("psi", "similb")
        self.envelope = has_phase and self.polarity == "auto"
        self._in_time = in_time
        self._views: list[Spectra] = []
        self._proven: list[tuple[Peak, float]] = []

    def is_short(self, lag: float) -> bool:
        start, stop = overlap(*self.plain, round(lag))
        return self._in_time or stop - start < SHORT

    def view(self, lag: float) -> Spectra:
        """Spectra that are lined up closely enough for `lag`."""
        for spectra in self._views:
            if abs(spectra.lag - lag) <= max(spectra.size / 256, 0.5):
                return spectra
        self._views = [Spectra(*self.tested, round(lag), self.band), *self._views[:5]]
        return self._views[0]

    def widest_view(self) -> Spectra:
        return self.view(min(max(0, self.searched.low), self.searched.high))

    def z_score(self, peak: Peak, enough: float = -math.inf) -> float:
        """The evidence for a peak: from a sample of the segments, unless that is under `enough`."""
        for other, z in self._proven:
            if (
                z > enough
                and abs(other.lag - peak.lag) + abs(other.phase - peak.phase) < _SAME_PEAK
            ):
                return z
        spectra = self.view(peak.lag)
        z = evidence.z_score(spectra, peak)
        if z > self.decisive and spectra.length >= _SMOOTH:
            self._proven.append((peak, z))
        if z < enough and spectra.count < spectra.total:
            spectra.complete(self.pool.quiet())
            z = evidence.z_score(spectra, peak)
        if z < min(enough, self.threshold):
            for end in spectra.ends():
                if (z_at_end := evidence.z_score(end, peak)) > _AT_AN_END * self.threshold:
                    self._views.insert(0, end)
                    return z_at_end
        return z

    def weigh(self, peak: Peak, weights: Callable[[Spectra], NDArray]) -> tuple[bool, Precision]:
        in_time = (*self.plain, round(peak.lag), peak.phase, self.searched.size)
        if self.is_short(peak.lag):
            return student.in_time(*in_time, wary=self._in_time)
        z, spectra = self.z_score(peak, self.threshold), self.view(peak.lag)
        found = z > self.threshold
        # With few bins the score's tail is heavier than a Gaussian's, so a narrow win is checked.
        if found and z < _CLEAR * self.threshold and spectra.size <= _FEW_BINS:
            found = student.in_time(*in_time)[0]
        return found, evidence.precision(spectra, peak, weights(spectra), self.envelope)

    def verdict(
        self,
        curve: Curve,
        weights: Callable[[Spectra], NDArray],
        *,
        ranking: NDArray | None = None,
        near: LagRange | None = None,
        between_samples: bool = False,
        shortcut: Callable[[Peak], Precision | None] | None = None,
    ) -> Verdict:
        """The best peak, of all or of those `near`, by its height or by a signed `ranking`."""
        ranked = curve if ranking is None else Curve(ranking, curve.span, curve.searched)
        lag_range = near or self.searched
        heights = ranked.heights(lag_range, self.envelope)
        samples = {1: int(heights.argmax())}
        if not self.envelope and self.polarity != "positive":
            samples[-1] = int(heights.argmin())

        def best(sign: int) -> tuple[Peak, float]:
            if between_samples:
                peak = curve.highest(heights, lag_range, samples[sign], sign, self.envelope)
                return peak, abs(peak.value) if self.envelope else sign * peak.value.real
            peak = curve.refine(lag_range.low + samples[sign], sign, self.envelope)
            return peak, sign * heights[samples[sign]]

        def weigh(peak: Peak) -> tuple[bool, Precision]:
            obvious = shortcut(peak) if shortcut and not self.is_short(peak.lag) else None
            return (True, obvious) if obvious else self.weigh(peak, weights)

        peak, height = best(-1 if self.polarity == "negative" else 1)
        weighed = None
        if len(samples) == 2 and self.polarity == "auto" and -heights[samples[-1]] > 0.6 * height:
            inverted, depth = best(-1)
            if depth > max(height, 0):
                weighed = weigh(inverted)
                lead = weighed[1].snr ** 2 * (1 - (height / depth) ** 2) / 2
                if depth > _HEIGHT * height or lead > math.log(_ODDS):
                    peak, height = inverted, depth
                else:
                    weighed = None
        found, precision = weighed or weigh(peak)
        if precision.snr == math.inf:  # an exact copy: no lag between samples can do better
            peak = curve.at(round(peak.lag))
        sign = -1 if peak.value.real < 0 and not self.envelope else 1
        found = found and height > 0 and not self._is_beaten_outside(ranked, sign, _REPEAT * height)
        return Verdict(peak, bool(found), precision.stderr)

    def _is_beaten_outside(self, curve: Curve, sign: int, height: float) -> bool:
        below = LagRange(curve.span.low, self.searched.low - 1)
        above = LagRange(self.searched.high + 1, curve.span.high)
        for side in below, above:
            if side.size > 0:
                heights = sign * curve.heights(side, self.envelope)
                if heights.max() > height or (
                    self.polarity == "auto" and -heights.min() > _HEIGHT * height
                ):
                    return True
        return False
