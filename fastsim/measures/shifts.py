"""The shape-based distance: one less the peak of two series' normalised cross-correlation.

A series' features are its spectrum and then its samples, scaled to a norm of 1. So a pair costs
one inverse FFT, which only picks the lag. The distance at that lag is summed from the samples,
since the FFT's value cancels for near twins.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..runtime.pool import checkpoint
from ..runtime.scratch import Scratch
from ..simd import fft, scaling
from ..simd.lanes import add, maximum
from .base import BoundMeasure, Layout
from .elastic import checked_radius
from .warping import in_samples, unpadded_length

_BATCH = 1 << 14  # lags at a time, which stay in the cache


@kernel
def _cross_spectra(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    """Summed over the channels, with real and imaginary parts in turn."""
    for pair in range(len(i)):
        total = out[pair]
        for k in range(len(total)):
            total[k] = 0.0
        for row in range(left.shape[1]):
            x, y = left[i[pair], row], right[j[pair], row]
            for k in range(len(total) // 2):
                a, b, c, d = x[2 * k], x[2 * k + 1], y[2 * k], y[2 * k + 1]
                total[2 * k] += a * c + b * d
                total[2 * k + 1] += a * d - b * c


@inline
def _highest(values: NDArray) -> float:
    peak = -np.inf
    for k in range(len(values)):
        peak = maximum(peak, values[k])
    return peak


@inline
def _first_at(values: NDArray, peak: float) -> int:
    first = len(values)
    for k in range(len(values)):
        first = min(first, k if values[k] == peak else len(values))
    return first


@inline
def _best_lag(circular: NDArray, before: int, after: int) -> int:
    later, earlier = circular[: after + 1], circular[len(circular) - before :]
    high, other = _highest(later), _highest(earlier)
    return _first_at(later, high) if high >= other else _first_at(earlier, other) - before


@inline
def _squares(values: NDArray) -> float:
    total = 0.0
    for k in range(len(values)):
        total = add(total, values[k] * values[k])
    return total


@kernel
def _at_best_lags(
    pairs: tuple, start: int, radius: tuple[int, float], correlations: NDArray, out: NDArray
) -> None:
    """The distances, from features whose samples begin at `start`."""
    left, i, right, j = pairs
    for pair in range(len(out)):
        u, v = left[i[pair]], right[j[pair]]
        n, m = unpadded_length(u) - start, unpadded_length(v) - start
        reach = in_samples(radius, n, m)
        lag = _best_lag(correlations[pair], min(reach, n - 1), min(reach, m - 1))
        low, high, apart, product = max(0, -lag), min(n, m - lag), 0.0, 0.0
        for row in range(len(u)):
            x, y = u[row, start : start + n], v[row, start : start + m]
            for outside in x[:low], x[high:], y[: low + lag], y[high + lag :]:
                apart += _squares(outside)
            x, y = x[low:high], y[low + lag : high + lag]
            for k in range(len(x)):
                step = x[k] - y[k]
                apart, product = add(apart, step * step), add(product, x[k] * y[k])
        # The two agree, except that a series of zeros is at 0 from its like and at 1 from others.
        out[pair] = 0.5 * apart if apart < 0.5 else 1.0 - product


def _smooth_length(least: int) -> int:
    """The next of 1, 3 or 5 times a power of two, for which the FFT is quickest."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5))


class Sbd(BoundMeasure):
    """All channels shift together, by at most `radius` samples."""

    def __init__(self, layout: Layout, normalize: bool, radius: float | None = None) -> None:
        super().__init__(layout, normalize)
        self._radius = checked_radius(radius, layout.length)
        reach = min(in_samples(self._radius, layout.length, layout.length), layout.length - 1)
        self.fft_length = _smooth_length(layout.length + reach)
        self._start = 2 * fft.bins(self.fft_length, False)

    def features(self, cases: NDArray) -> NDArray:
        count, rows, length = cases.shape
        padded = np.zeros((count, rows, self.fft_length))
        padded[:, :, :length] = self.normalized(cases)
        scaling.standardise(padded, False, 1.0)
        spectra = fft.forward(padded.reshape(-1, self.fft_length)).view(np.float64)
        return np.concatenate([spectra.reshape(count, rows, -1), padded[:, :, :length]], axis=2)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys, step = np.empty(len(i)), max(_BATCH // self.fft_length, 1)
        with Scratch.borrow() as scratch:
            for first in range(0, len(i), step):
                checkpoint()
                part = slice(first, first + step)
                pairs, count = (left, i[part], right, j[part]), len(keys[part])
                spectra = scratch.array("spectra", (count, self._start))
                _cross_spectra(*pairs, spectra)
                lags = scratch.array("lags", (count, self.fft_length))
                fft.inverse(spectra.view(np.complex128), lags)
                _at_best_lags(pairs, self._start, self._radius, lags, keys[part])
        return keys
