"""Whether a peak is beyond chance, and how exactly it is placed. It is the same for all methods."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..engine.scratch import Scratch
from ..jit import fft, welch
from .lag_range import overlap
from .peaks import Peak
from .signals import Signal
from .spectra import REDUNDANCY, Spectra, grid

FALSE_ALARMS = 0.01
_RUNS_TRIED = 100  # the runs of octaves, twice, on a sample and on the whole; they overlap much
_LOWEST_OCTAVE = 8  # bins
_LEAST_ERROR = 1e-4  # samples; what interpolating the curve leaves


class Precision(NamedTuple):
    stderr: float
    snr: float
    """The peak's height over the deviation of the noise on it."""


def threshold(lag_count: int) -> float:
    """The z-score that unrelated signals reach with FALSE_ALARMS, over all lags and both signs."""
    return -float(special.ndtri(FALSE_ALARMS / (2 * lag_count * _RUNS_TRIED)))


@functools.lru_cache(maxsize=32)
def _octaves(size: int, is_complex: bool) -> NDArray:
    bins = np.abs(grid(size, is_complex).frequencies) * size / (2 * np.pi)
    return np.ceil(np.log2(np.maximum(np.round(bins) / _LOWEST_OCTAVE, 1))).astype(np.int64)


def turn(spectra: Spectra, peak: Peak) -> NDArray:
    """Unit factors that make the cross-spectrum real and positive, if the peak is true."""
    shift = np.exp(1j * (peak.lag - spectra.lag) * spectra.grid.frequencies)
    return shift * spectra.alignment * peak.phase.conjugate()


def z_score(spectra: Spectra, peak: Peak) -> float:
    """How far the whitened signals' correlation is from chance, in its best run of octaves.

    The variance comes from each segment's own magnitudes, so loud stretches count for what they
    are. It is raised further where single samples carry the sum, as the pulses of a voice do.
    """
    octaves, levels = _octaves(spectra.size, spectra.is_complex), spectra.levels
    turned = turn(spectra, peak)
    weights, work = np.empty(len(octaves)), np.empty((4, octaves[spectra.size // 2] + 1))
    z = welch.best_run(spectra.sums, turned, levels, octaves, work, weights)
    z *= math.sqrt(2 / REDUNDANCY)
    if z < 2:
        return z
    x_gain = levels[welch.X_GAIN] * np.sqrt(weights / (levels[welch.FLAT] + 1e-300))
    y_gain = weights / (x_gain + 1e-300) * turned
    waves = np.empty((2, len(spectra.x), spectra.size), spectra.signals[0].dtype)
    fft.inverse(spectra.x * x_gain, waves[0])
    fft.inverse(spectra.y * y_gain, waves[1])
    ratio = welch.burstiness(*waves.view(np.float64))
    # A ratio a little under 1 is luck. Far under, the one signal explains the other.
    return z / math.sqrt(ratio if ratio > 1 else min(max(2 * ratio, 1e-4), 1))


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
    stderr = math.sqrt(variance + _LEAST_ERROR**2)
    return Precision(stderr, 1 / (stderr * math.sqrt(bandwidth)))


def short_overlap(
    x: Signal, y: Signal, lag: int, phase: complex, lag_count: int
) -> tuple[bool, Precision]:
    """Student's test and the error of a peak where too few samples meet to average spectra."""
    start, stop = overlap(x, y, lag)
    with Scratch.borrow() as scratch:
        u = x.read_parts(start, stop, math.nan, scratch).copy()
        v = y.read_parts(start + lag, stop + lag, math.nan, scratch)
        u, v = ((s[0] + 1j * s[1] if x.is_complex else s[0] + 0j) for s in (u, v))
    shared = np.isfinite(u + v)
    u, v = u[shared], v[shared] * phase.conjugate()
    if len(u) < 3 or not (np.ptp(u) and np.ptp(v)):
        return False, Precision(math.inf, 0.0)
    u, v = _unit(u), _unit(v)
    r = min(np.vdot(u, v).real, 1.0)
    if r > 1 - 1e-12:
        return True, Precision(_LEAST_ERROR, math.inf)
    if r <= 0:
        return False, Precision(math.inf, 0.0)
    bandwidth = max(np.vdot(np.diff(u), np.diff(v)).real / r, (np.pi / len(u)) ** 2)
    snr = r * math.sqrt(_independent_samples(u, v - r * u) / (1 - r * r))
    error = Precision(math.hypot(1 / (snr * math.sqrt(bandwidth)), 0.01), snr)
    chances = [_chance(u, v)]
    if len(u) > 8:  # differences show what a shared trend hides, and are free of a random walk
        chances.append(_chance(_unit(np.diff(u)), _unit(np.diff(v))))
    return min(chances) * 8 * lag_count < FALSE_ALARMS, error


def _unit(values: NDArray) -> NDArray:
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1
    return centred / (np.linalg.norm(centred) or 1)


def _independent_samples(u: NDArray, v: NDArray) -> float:
    """Bartlett's count, from the two signals' autocorrelations."""
    a, b = (np.correlate(s, s, "full") / (np.vdot(s, s).real or 1) for s in (u, v))
    return len(u) / max(np.vdot(a, b).real, 1)


def _chance(u: NDArray, v: NDArray) -> float:
    r, freedom = min(np.vdot(u, v).real, 1 - 1e-15), _independent_samples(u, v) - 2
    if r <= 0 or freedom <= 0:
        return 1.0
    return float(special.stdtr(freedom, -r * math.sqrt(freedom / (1 - r * r))))
