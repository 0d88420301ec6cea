"""The one peak finder: the best lag of each sign, to a fraction of a sample."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import fft, lags
from .lag_range import LagRange
from .spectra import grid

REACH = 256
"""How many lags on each side of a peak the interpolation of a band-limited curve reads."""
_NEARBY = 2048
_RIVALS = 6  # sampled peaks whose true heights are compared


class Peak(NamedTuple):
    lag: float
    value: complex
    curvature: float = 0.0

    @property
    def phase(self) -> complex:
        return self.value / abs(self.value) if self.value else 1.0


@functools.cache
def _interpolator(reach: int, is_complex: bool) -> tuple[NDArray, NDArray]:
    """A taper for the curve's excerpt, and weights for its bins that fall to 0 at Nyquist.

    A low-pass filter leaves a symmetric peak in place, where the images of a plain sinc pull it.
    """
    bins = grid(2 * reach, is_complex)
    taper = np.sin(np.pi / 2 * np.minimum(2 - 2 * np.abs(np.arange(-reach, reach)) / reach, 1)) ** 2
    room = (np.pi - np.abs(bins.frequencies)) / np.pi
    return taper / (2 * reach), np.sin(np.pi / 2 * np.minimum(room * reach / 8, 1)) ** 2


class Curve:
    """Values over `span`, of which `searched` may hold the peak."""

    def __init__(
        self, values: NDArray, span: LagRange, searched: LagRange, reach: int = REACH
    ) -> None:
        self.values, self.span, self.searched, self._reach = values, span, searched, reach
        self.is_complex = values.dtype.kind == "c"

    def heights(self, lag_range: LagRange, envelope: bool) -> NDArray:
        values = self.values[self.span.part(lag_range)]
        return np.abs(values) if envelope else np.ascontiguousarray(values.real)

    def refine(self, lag: int, sign: int, envelope: bool) -> Peak:
        """The peak near a whole lag, by Newton's method on the band-limited curve."""
        taper, weights = _interpolator(self._reach, self.is_complex)
        around = LagRange(lag - self._reach, lag + self._reach - 1)
        known = around.within(self.span)
        if known == around:
            excerpt = self.values[None, self.span.part(around)] * taper
        else:
            excerpt = np.zeros((1, len(taper)), self.values.dtype)
            excerpt[0, around.part(known)] = self.values[self.span.part(known)]
            excerpt *= taper
        bins = grid(len(taper), self.is_complex)
        spectrum = fft.forward(excerpt)[0] * (sign * bins.counts)
        offset, value, curvature = lags.climb(
            spectrum, bins.frequencies, weights, float(self._reach), envelope
        )
        refined = lag + offset - self._reach
        if not self.searched.low <= refined <= self.searched.high:
            return self.at(lag)
        return Peak(refined, sign * (value if envelope else value.real), curvature)

    def at(self, lag: int) -> Peak:
        return Peak(float(lag), self.values[lag - self.span.low].item())

    def highest(
        self, heights: NDArray, lag_range: LagRange, best: int, sign: int, envelope: bool
    ) -> Peak:
        """The highest peak between the samples too, where the `best` sample may be a cycle off."""
        first = max(best - _NEARBY, 0)
        near = sign * heights[first : best + _NEARBY]
        before, at, after = near[:-2], near[1:-1], near[2:]
        tops = np.flatnonzero((at > before) & (at >= after) & (at > 0.6 * abs(heights[best])))
        # A cosine through three samples is exact for a narrow band.
        cosine = np.clip((before[tops] + after[tops]) / (2 * at[tops]), -0.9, 0.999)
        guess = at[tops] ** 2 + (after[tops] - before[tops]) ** 2 / (4 * (1 - cosine**2))
        rivals = {best, *(first + 1 + tops[np.argsort(-guess)[:_RIVALS]]).tolist()}
        peaks = [self.refine(lag_range.low + index, sign, envelope) for index in sorted(rivals)]
        return max(peaks, key=lambda peak: abs(peak.value) if envelope else sign * peak.value.real)
