"""The test of a peak in time, for overlaps that are too short to give averaged spectra."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..engine.scratch import Scratch
from ..jit import fft, samples
from .evidence import FALSE_ALARMS, LEAST_ERROR, Precision
from .lag_range import overlap
from .signals import Signal
from .spectra import bin_counts

STRONG = 0.8
"""An r that stands on its own."""
_WARY = 1e7
_CONTEXT = 1024  # samples


def in_time(
    x: Signal, y: Signal, lag: int, phase: complex, lag_count: int, wary: bool = False
) -> tuple[bool, Precision]:
    """Student's test and the error of a peak, from the samples that meet there."""
    start, stop = overlap(x, y, lag)
    room = max(_CONTEXT - (stop - start), 0)
    around = np.empty((2, x.series.parts, stop - start + 2 * room))
    with Scratch.borrow() as scratch:
        around[0] = x.read_parts(start - room, stop + room, math.nan, scratch)
        around[1] = y.read_parts(start + lag - room, stop + lag + room, math.nan, scratch)
    pair = _without_gaps(around[:, :, room : room + stop - start])
    if x.is_complex:
        turned = _as_values(pair[1]) * phase.conjugate()
        pair[1] = turned.real, turned.imag
    else:
        pair[1] *= phase.real
    u, v = pair = _unit(pair)
    count = pair.shape[2]
    r = min(float(np.vdot(u, v)), 1.0)
    if count < 3 or r <= 0:
        return False, Precision(math.inf, 0.0)
    if r > 1 - 1e-12:
        return True, Precision(LEAST_ERROR, math.inf)
    steps = _steps(pair)
    bandwidth = max(np.vdot(*steps) / r, (np.pi / count) ** 2)
    snr = r * math.sqrt(count / _redundancy(u, v - r * u) / (1 - r * r))
    error = Precision(math.hypot(1 / (snr * math.sqrt(bandwidth)), 0.01), snr)
    allowed = FALSE_ALARMS / (8 * lag_count)
    if wary and r < STRONG:  # the test takes signals to be steady, which speech is not
        allowed /= _WARY
    # A few samples of any smooth signal look alike. Only those around them show how smooth it is.
    wide = [_unit(_without_gaps(each[None]))[0] for each in around]
    if _chance(pair, wide) < allowed:
        return True, error
    # Differences show what a shared trend hides, and are free of a random walk.
    wide = [_unit(_steps(each[None]))[0] for each in wide]
    return count > 8 and _chance(_unit(steps), wide) < allowed, error


def _without_gaps(signals: NDArray) -> NDArray:
    """A copy of (signal, part, time), with only the times at which all have a sample."""
    return signals.compress(np.isfinite(signals).all(axis=(0, 1)), axis=2)


def _steps(signals: NDArray) -> NDArray:
    return signals[:, :, 1:] - signals[:, :, :-1]


def _as_values(parts: NDArray) -> NDArray:
    return parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]


def _unit(signals: NDArray) -> NDArray:
    """The signals, centred and scaled in place to a norm of 1."""
    if signals.size:
        samples.standardise(signals, True, 1.0)
    return signals


def _redundancy(u: NDArray, v: NDArray) -> float:
    """Bartlett's factor: how many samples count as one, by how far the two spectra coincide."""
    size, is_complex = 2 << max(u.shape[1], v.shape[1]).bit_length(), len(u) == 2
    rows = np.zeros((2, size), complex if is_complex else float)
    rows[0, : u.shape[1]], rows[1, : v.shape[1]] = _as_values(u), _as_values(v)
    spectra, counts = fft.forward(rows), bin_counts(size, is_complex)
    a, b = spectra.real**2 + spectra.imag**2
    return max(size * (a * b) @ counts / ((a @ counts) * (b @ counts) or 1), 1)


def _chance(pair: NDArray, wide: list[NDArray]) -> float:
    r = min(float(np.vdot(*pair)), 1 - 1e-15)
    freedom = pair.shape[2] / max(_redundancy(*pair), _redundancy(*wide)) - 2
    if r <= 0 or freedom <= 0:
        return 1.0
    return float(special.stdtr(freedom, -r * math.sqrt(freedom / (1 - r * r))))
