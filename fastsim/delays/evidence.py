"""Whether a peak is beyond chance, and how exactly it is placed. It is the same for all methods."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..engine.scratch import Scratch
from ..jit import crests, fft, welch
from ..jit.welch import REDUNDANCY
from .peaks import REACH, Curve, Peak
from .spectra import Spectra, grid

FALSE_ALARMS = 0.01
_RUNS_TRIED = 100  # the runs of octaves, twice, on a sample and on the whole; they overlap much
_TOWERING, _PEAK_WIDTH = 12.0, 8
_IN_CACHE = 1 << 14  # samples of each signal
_LOWEST_OCTAVE = 8  # bins
LEAST_ERROR = 1e-4  # samples; what interpolating the curve leaves


class Precision(NamedTuple):
    stderr: float
    snr: float
    """The peak's height over the deviation of the noise on it."""


@functools.lru_cache(maxsize=32)
def threshold(lag_count: int) -> float:
    """The z-score that unrelated signals reach with FALSE_ALARMS, over all lags and both signs."""
    return -float(special.ndtri(FALSE_ALARMS / (2 * lag_count * _RUNS_TRIED)))


@functools.lru_cache(maxsize=32)
def _octaves(size: int, is_complex: bool) -> NDArray:
    bins = np.abs(grid(size, is_complex).frequencies) * size / (2 * np.pi)
    return np.ceil(np.log2(np.maximum(np.round(bins) / _LOWEST_OCTAVE, 1))).astype(np.int64)


def turn(spectra: Spectra, peak: Peak) -> NDArray:
    """Unit factors that make the cross-spectrum real and positive, if the peak is true."""
    out, offset = np.empty_like(spectra.alignment), float(peak.lag - spectra.lag)
    welch.turn(
        spectra.alignment, spectra.grid.frequencies, offset, complex(peak.phase).conjugate(), out
    )
    return out


def z_score(spectra: Spectra, peak: Peak) -> float:
    """How far the whitened signals' correlation is from chance, in its best run of octaves.

    The variance comes from each segment's own magnitudes, so loud stretches count for what they
    are. It is raised further where single samples carry the sum, as the pulses of a voice do.
    """
    octaves = _octaves(spectra.size, spectra.is_complex)
    gains, work = np.empty((2, len(octaves)), complex), np.empty((4, spectra.size.bit_length()))
    z = welch.best_run(spectra.sums, turn(spectra, peak), spectra.levels, octaves, work, gains)
    z *= math.sqrt(2 / REDUNDANCY)
    if z < 2:
        return z
    ratio = _burstiness(spectra, gains)
    # A ratio a little under 1 is luck. Far under, the one signal explains the other.
    return z / math.sqrt(ratio if ratio > 1 else min(max(2 * ratio, 1e-4), 1))


def _burstiness(spectra: Spectra, gains: NDArray) -> float:
    """Σ u²·e² over its value for unrelated noise. The signals through the `gains` are u and v, and
    e is what u leaves unexplained in v."""
    batch, moments = max(_IN_CACHE // spectra.size, 2), []
    with Scratch.borrow() as scratch:
        for first in range(0, len(spectra.segments), batch):
            run = spectra.segments[first : first + batch]
            filtered = np.multiply(run, gains, out=scratch.array("product", run.shape, complex))
            waves = scratch.array("padded", (2 * len(run), spectra.size), spectra.signals[0].dtype)
            parts = fft.inverse(filtered.reshape(len(waves), -1), waves).view(np.float64)
            moments.append(welch.product_moments(parts.reshape(len(run), 2, -1)))
    uu, uv, vv, uuuu, uuuv, uuvv, paired = map(sum, zip(*moments, strict=True))
    if not paired > 0:
        return 1.0
    # The fit counts only as far as it explains v, or a spike in u would explain one sample away.
    gain = uv / uu * (uv / uu) * (uv / vv)
    return (uuvv - gain * (2 * uuuv - gain * uuuu)) / (paired * 35 / 18 / parts.shape[1])


def precision(spectra: Spectra, peak: Peak, weights: NDArray, envelope: bool) -> Precision:
    """The sandwich estimate of the error in the peak of the weighted cross-correlation."""
    offset, within, between, bandwidth = welch.lag_errors(
        spectra.sums, turn(spectra, peak), spectra.grid.frequencies, weights, envelope
    )
    if within == math.inf:
        return Precision(math.inf, 0.0)
    within, between, share = (
        within * REDUNDANCY,
        between * REDUNDANCY,
        spectra.count / spectra.total,
    )
    # Noise falls with the segments that the sample left out. Echoes and bias do not.
    variance = max(within * share, between - 1.5 * within * (1 - share))
    variance += max(offset**2 - 9 * within * (1 - share), 0)
    stderr = math.sqrt(variance + LEAST_ERROR**2)
    return Precision(stderr, 1 / (stderr * math.sqrt(bandwidth)))


def at_a_glance(curve: Curve, peak: Peak, r: float) -> Precision | None:
    """The error of a sharp peak that towers over the plain curve round it, and so needs no test."""
    index = round(peak.lag) - curve.span.low
    if curve.is_complex or peak.curvature <= 0 or not REACH <= index < curve.span.size - REACH:
        return None
    level, step = crests.surroundings(curve.values, index, _PEAK_WIDTH, REACH)
    if not abs(peak.value) > _TOWERING * level:
        return None
    # A white curve's slope is 1.28 times its steps. What the signals share is no noise.
    noise = math.sqrt(max(1 - r * r, 1e-3))
    stderr = math.hypot(1.28 * step * noise / peak.curvature, 10 * LEAST_ERROR)
    return Precision(stderr, abs(peak.value) / (level * noise + 1e-300))
