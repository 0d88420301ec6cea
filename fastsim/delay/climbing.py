"""Finds the top of a weighted correlation, and how far it leads its neighbouring lobes.

Newton's method works on the cross-spectrum. The lobes lie half a cycle and a whole one off.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import add
from .spectra import CELL, phasor
from .weights import CROSS, FREQUENCY, GAIN, TRUST, TURNED, WEAK, WEIGHT, cell_noise, mean_frequency

_INVERSION = 2.0  # the log odds by which an inverted match must win


@kernel
def turn_to(fit: NDArray, offset: float, phase: float) -> tuple[float, ...]:
    """Turn the cross-spectrum to `offset` samples past the cut. Return the weighted sums of its
    real and imaginary parts, then both times the frequency, then the real part times its square."""
    real = imaginary = first_real = first_imaginary = second = 0.0
    for cell in range(fit.shape[1]):
        frequency, weight = fit[FREQUENCY, cell], fit[WEIGHT, cell]
        cosine, sine = phasor(frequency * offset + phase)
        a = fit[CROSS, cell] * cosine - fit[CROSS + 1, cell] * sine
        b = fit[CROSS, cell] * sine + fit[CROSS + 1, cell] * cosine
        fit[TURNED, cell], fit[TURNED + 1, cell] = a, b
        real, imaginary = add(real, weight * a), add(imaginary, weight * b)
        first_real = add(first_real, weight * frequency * a)
        first_imaginary = add(first_imaginary, weight * frequency * b)
        second = add(second, weight * frequency * frequency * a)
    return real, imaginary, first_real, first_imaginary, second


@kernel
def climb(
    fit: NDArray, offset: float, phase: float, carrier: float, frequency: float, envelope: bool
) -> tuple[float, float, float]:
    """Newton's method. Return the peak's offset, phase and height, and leave `fit` turned to it."""
    for _ in range(8):
        real, imaginary, first_real, first_imaginary, second = turn_to(fit, offset, phase)
        twist = np.arctan2(imaginary, real) if envelope else 0.0
        bend = max(
            second - carrier * (2 * first_real - carrier * real), frequency**2 * abs(real) / 4
        )
        step = (
            (carrier * imaginary - first_imaginary) / (bend + 1e-300) if abs(twist) < 0.5 else 0.0
        )
        step = min(max(step * frequency, -0.7), 0.7) / frequency
        offset, phase = offset + step, phase - twist - carrier * step
        if abs(step * frequency) + abs(twist) < 1e-3:
            break
    return offset, phase, real


@kernel
def _by_bins(
    x: NDArray, y: NDArray, fit: NDArray, step: float, offset: float, phase: float
) -> float:
    """The weighted correlation of two real signals, from each bin of their spectra."""
    total, least = 0.0, 1e-4 * mean_frequency(fit, False)[0]
    for cell in range(fit.shape[1]):
        weight = fit[WEIGHT, cell] * fit[GAIN, cell] * fit[GAIN + 1, cell]
        matters = fit[WEIGHT, cell] * fit[TRUST, cell] > least
        for k in range(cell * CELL + 1, (cell + 1) * CELL + 1 if matters else 0):
            cosine, sine = phasor(step * k * offset + phase)
            total = add(total, weight * (x[k].conjugate() * y[k] * complex(cosine, sine)).real)
    return total


@inline
def _odds_scale(fit: NDArray, shift: float, turns: int, step: float, freedom: float) -> float:
    """The log odds for each unit by which this peak is higher than the lobe `shift` away."""
    signal = noise = 0.0
    for cell in range(fit.shape[1]):
        change = 1 - phasor(fit[FREQUENCY, cell] * shift + np.pi * turns)[0] + (step * shift) ** 2
        signal = add(signal, change * fit[WEIGHT, cell] * fit[TURNED, cell])
        noise = add(noise, change * cell_noise(fit, cell))
    return freedom * max(signal, 0.0) / (noise + 1e-12 * abs(signal) + 1e-300)


@kernel
def lead_over_lobes(
    x: NDArray,
    y: NDArray,
    fit: NDArray,
    peak: tuple[float, float, float],
    frequency: float,
    step: float,
    length: float,
    freedom: float,
    by_bins: bool,
    any_sign: bool,
) -> tuple[float, tuple[float, float]]:
    """The log odds of a peak against its best neighbouring lobe, and where to go if they are poor.

    A lobe of a sign that is not allowed is never gone to, but can show the peak to be its flank.
    """
    offset, phase, height = peak
    least, better = np.inf, (offset, phase)
    for turns in (-2, 2, -1, 1):
        shift, flipped = turns * np.pi / frequency, phase + np.pi * (turns & 1)
        if abs(shift) > length / 3 or turn_to(fit, offset + shift, flipped)[0] < 0.5 * height:
            continue
        # A bare False would be a type of its own, and give the kernel a second signature.
        other, _, rival = climb(fit, offset + shift, flipped, 0.0, frequency, np.bool_(False))
        if abs(other - offset) < abs(shift) / 2:
            continue
        turn_to(fit, offset, phase)
        margin = height - rival
        if by_bins:  # within a cell, only its bins show where the envelope peaks
            margin = _by_bins(x[0], y[0], fit, step, offset, phase)
            margin -= _by_bins(x[0], y[0], fit, step, other, flipped)
        # The overlap's ends alone take this much off a tone's peak away from the cut.
        far = max(abs(other), abs(offset)) / length
        margin = np.sign(margin) * max(abs(margin) - height * min(13 * far**2, 1.2 * far), 0.0)
        lead = margin * _odds_scale(fit, other - offset, turns, step, freedom)
        if turns & 1 and not any_sign:
            least = lead if lead < -WEAK < 0 <= least else least
            continue
        lead += _INVERSION * (turns & 1) * np.cos(phase)
        if lead < least:
            least, better = lead, (other, flipped)
    return least, better
