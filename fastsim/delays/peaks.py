"""The one peak finder: the best lag of each sign, to a fraction of a sample."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import crests, fft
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
    """A taper for the curve's excerpt, and terms for `climb` whose weights fall to 0 at Nyquist.

    A low-pass filter leaves a symmetric peak in place, where the images of a plain sinc pull it.
    """
    bins = grid(2 * reach, is_complex)
    taper = np.sin(np.pi / 2 * np.minimum(2 - 2 * np.abs(np.arange(-reach, reach)) / reach, 1)) ** 2
    room = (np.pi - np.abs(bins.frequencies)) / np.pi
    weights = np.sin(np.pi / 2 * np.minimum(room * reach / 8, 1)) ** 2
    return taper / (2 * reach), np.array([bins.frequencies, bins.counts, weights])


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
        taper, terms = _interpolator(self._reach, self.is_complex)
        first = lag - self._reach - self.span.low
        excerpt = self.values[max(first, 0) : first + len(taper)]
        if len(excerpt) < len(taper):
            known, excerpt = excerpt, np.zeros(len(taper), excerpt.dtype)
            excerpt[max(-first, 0) :][: len(known)] = known
        spectrum = fft.forward((excerpt * taper)[None])[0]
        offset, value, curvature = crests.climb(spectrum, terms, float(self._reach), sign, envelope)
        refined = lag + offset - self._reach
        if not self.searched.low <= refined <= self.searched.high:
            return self.at(lag)
        return Peak(refined, value if envelope else value.real, curvature)

    def at(self, lag: int) -> Peak:
        return Peak(float(lag), self.values[lag - self.span.low].item())

    def highest(
        self, heights: NDArray, lag_range: LagRange, best: int, sign: int, envelope: bool
    ) -> Peak:
        """The highest peak between the samples too, where the `best` sample may be a cycle off."""
        first = max(best - _NEARBY, 0)
        near = heights[first : best + _NEARBY]
        tops = np.empty((len(near) // 2, 2))
        tops = tops[: crests.list_peaks(near, sign, 0.6 * abs(heights[best]), tops)]
        if len(tops) > _RIVALS:
            tops = tops[np.argsort(-tops[:, 1])[:_RIVALS]]
        rivals = {best, *[first + int(index) for index, _ in tops.tolist()]}
        peaks = [self.refine(lag_range.low + index, sign, envelope) for index in sorted(rivals)]
        return max(peaks, key=lambda peak: abs(peak.value) if envelope else sign * peak.value.real)
