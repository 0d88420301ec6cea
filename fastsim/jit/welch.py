"""Kernels on the spectra of overlapping segments."""

import numpy as np
from numpy.typing import NDArray

from .compiler import inline, kernel
from .lanes import add, sqrt

XX, YY, REAL, IMAGINARY, POWER, SQUARE_REAL, SQUARE_IMAGINARY, LATE_REAL, LATE_IMAGINARY = range(9)
"""Sums of |X|² and |Y|²; of C = conj(X)·Y, |C|² and C²; and of C with Y one segment late."""
SUMS = 9

FLAT, FRESH, EXCESS, X_GAIN = range(4)
"""Weights by bin. FLAT whitens the cross-spectrum inside the band. FRESH is the share of it that
is no steady tone, EXCESS the share that stands above the noise floor, and X_GAIN whitens x."""
LEVELS = 4

REDUNDANCY = 35 / 18 * 19 / 18
"""By how much the overlap of Hann bins, and of Hann segments, raises the variance of their sum."""

_LOBE_STEPS = 3, 4, 5, 7, 10, 14
_SIDE_LOBES = tuple(3 / (step - 1) ** 6 / 10 for step in _LOBE_STEPS)
_CLUSTER = 16  # bins over which an echo may bend the phase one way
_STEADY = 4.0  # times the chance level of the late cross-spectrum's power
_MOST_STEADY = 1 / 3  # of the bins; more is a repeating broadband source, not hum


@kernel
def cut_segments(samples: NDArray, parts: int, window: NDArray, side: int, out: NDArray) -> None:
    """Half-overlapping segments, less their weighted means, times the window. Parts interleave.

    Segments, and their spectra, are held as (segment, side, value): x is side 0, and y side 1.
    """
    for index in range(len(out)):
        source, target = samples[index * out.shape[2] // 2 :], out[index, side]
        if parts == 1:
            total = 0.0
            for i in range(len(window)):
                total = add(total, source[i] * window[i])
            mean = 2.0 * total / len(window)
            for i in range(len(window)):
                target[i] = (source[i] - mean) * window[i]
        else:
            for i in range(len(target)):
                target[i] = source[i] * window[i >> 1]


@kernel
def accumulate(spectra: NDArray, sums: NDArray) -> None:
    for segment in range(len(spectra)):
        left, right = spectra[segment, 0], spectra[segment, 1]
        for row, spectrum in ((XX, left), (YY, right)):
            target = sums[row]
            for i in range(len(target)):
                target[i] += spectrum[i].real ** 2 + spectrum[i].imag ** 2
        real, imaginary = sums[REAL], sums[IMAGINARY]
        for i in range(len(left)):
            cross = left[i].conjugate() * right[i]
            real[i] += cross.real
            imaginary[i] += cross.imag
        power, real, imaginary = sums[POWER], sums[SQUARE_REAL], sums[SQUARE_IMAGINARY]
        for i in range(len(left)):
            cross = left[i].conjugate() * right[i]
            power[i] += cross.real**2 + cross.imag**2
            real[i] += cross.real**2 - cross.imag**2
            imaginary[i] += 2.0 * cross.real * cross.imag
        if segment + 2 < len(spectra):
            late, real, imaginary = spectra[segment + 2, 1], sums[LATE_REAL], sums[LATE_IMAGINARY]
            for i in range(len(left)):
                cross = left[i].conjugate() * late[i]
                real[i] += cross.real
                imaginary[i] += cross.imag


@inline
def _is_leakage(power: NDArray, i: int) -> bool:
    """Whether a bin holds no more than the window's side lobes bring from a strong one nearby."""
    for step in range(len(_LOBE_STEPS)):
        distance = _LOBE_STEPS[step]
        strongest = max(power[max(i - distance, 0)], power[min(i + distance, len(power) - 1)])
        if power[i] < strongest * _SIDE_LOBES[step]:
            return True
    return False


@kernel
def find_levels(
    sums: NDArray,
    count: int,
    repeats: int,
    mask: NDArray,
    colour: NDArray,
    whitened: bool,
    out: NDArray,
) -> None:
    size = sums.shape[1]
    x_total = y_total = 0.0
    for i in range(size):
        x_total, y_total = add(x_total, sums[XX, i] * mask[i]), add(y_total, sums[YY, i] * mask[i])
    # Bins below the floor hold only what leaks from the window, or from the signals' ends.
    floor = (1e-4 if whitened else 1e-9) / size
    x_floor, y_floor = floor * x_total + 1e-150, floor * y_total + 1e-150
    steady, share = 0.0, max(repeats, 1) / count
    for i in range(size):
        xx, yy = sums[XX, i], sums[YY, i]
        out[X_GAIN, i] = sqrt(xx) / (xx + x_floor)
        out[FLAT, i] = mask[i] * out[X_GAIN, i] * sqrt(yy) / (yy + y_floor)
        if _is_leakage(sums[XX], i) and _is_leakage(sums[YY], i):
            out[FLAT, i] = 0.0
        # A tone is as coherent one segment late as it is at the true lag.
        late = sums[LATE_REAL, i] ** 2 + sums[LATE_IMAGINARY, i] ** 2
        now = (sums[REAL, i] ** 2 + sums[IMAGINARY, i] ** 2) * share * share
        is_steady = late > _STEADY * share * sums[POWER, i] and late > 0.3 * now
        out[FRESH, i] = 0.0 if is_steady else 1.0
        steady += is_steady
        out[EXCESS, i] = sqrt(xx * yy) / colour[i]
    if steady > _MOST_STEADY * size:
        for i in range(size):
            out[FRESH, i] = 1.0
    # Trimming what lies above twice the mean, again and again, leaves the noise floor.
    noise = np.inf
    for _ in range(12):
        total = kept = 0.0
        for i in range(size):
            weight = mask[i] if out[EXCESS, i] <= 2.0 * noise else 0.0
            total, kept = add(total, weight * out[EXCESS, i]), add(kept, weight)
        if total / kept > 0.95 * noise:
            break
        noise = total / kept
    for i in range(size):
        out[EXCESS, i] = max(1.0 - noise / (out[EXCESS, i] + 1e-300), 0.0) ** 2


@kernel
def best_run(
    sums: NDArray, turn: NDArray, levels: NDArray, octaves: NDArray, work: NDArray, gains: NDArray
) -> float:
    """The largest Σ w·Re C / √(Σ w²·|C|²) over runs of octaves, flat or by EXCESS.

    `gains` become two filters, for x and y, that share out that w and whiten both.
    """
    count = work.shape[1]
    for row in range(4):
        for octave in range(count):
            work[row, octave] = 0.0
    for i in range(len(turn)):
        weight = levels[FLAT, i] * levels[FRESH, i]
        value = sums[REAL, i] * turn[i].real - sums[IMAGINARY, i] * turn[i].imag
        for kind in range(2):
            work[2 * kind, octaves[i]] += weight * value
            work[2 * kind + 1, octaves[i]] += weight * weight * sums[POWER, i]
            weight *= levels[EXCESS, i]
    best, choice = 0.0, (0, 0, count)
    for kind in range(2):
        for first in range(count):
            value = variance = 0.0
            for last in range(first, count):
                value, variance = value + work[2 * kind, last], variance + work[2 * kind + 1, last]
                if value > best * sqrt(variance) and variance > 0.0:
                    best, choice = value / sqrt(variance), (kind, first, last)
    for i in range(len(turn)):
        share = levels[FRESH, i] * (levels[EXCESS, i] if choice[0] else 1.0)
        root = sqrt(share) if choice[1] <= octaves[i] <= choice[2] and levels[FLAT, i] else 0.0
        gains[0, i] = root * levels[X_GAIN, i]
        gains[1, i] = root * levels[FLAT, i] / (levels[X_GAIN, i] + 1e-300) * turn[i]
    return best


@kernel
def product_moments(waves: NDArray) -> tuple[float, ...]:
    """Of sides u and v: Σ u², Σ uv, Σ v²; Σ u⁴, Σ u³v, Σ u²v²; and by segments Σ (Σ u² · Σ v²)."""
    uu = uv = vv = uuuu = uuuv = uuvv = paired = 0.0
    for segment in range(len(waves)):
        left = right = 0.0
        for i in range(waves.shape[2]):
            u, v = waves[segment, 0, i], waves[segment, 1, i]
            square, product = u * u, u * v
            left, right, uv = add(left, square), add(right, v * v), add(uv, product)
            uuuu, uuuv = add(uuuu, square * square), add(uuuv, square * product)
            uuvv = add(uuvv, product * product)
        uu, vv, paired = uu + left, vv + right, paired + left * right
    return uu, uv, vv, uuuu, uuuv, uuvv, paired


@kernel
def lag_errors(
    sums: NDArray, turn: NDArray, frequencies: NDArray, weights: NDArray, centre: bool
) -> tuple[float, float, float, float]:
    """For the peak of the weighted cross-spectrum: its distance from the lag, the variance of that
    between segments and between bins, and the mean square frequency. `centre` is for envelopes."""
    height = middle = 0.0
    for i in range(len(turn)):
        value = weights[i] * (sums[REAL, i] * turn[i].real - sums[IMAGINARY, i] * turn[i].imag)
        height, middle = height + value, middle + value * frequencies[i]
    middle = middle / height if centre else 0.0
    slope = curvature = within = between = cluster = clustered = 0.0
    for i in range(len(turn)):
        cross = complex(sums[REAL, i], sums[IMAGINARY, i]) * turn[i]
        square = complex(sums[SQUARE_REAL, i], sums[SQUARE_IMAGINARY, i]) * turn[i] * turn[i]
        lever = weights[i] * (frequencies[i] - middle)
        slope += lever * cross.imag
        curvature += lever * (frequencies[i] - middle) * cross.real
        within += lever * lever * 0.5 * max(sums[POWER, i] - square.real, 0.0)
        between += (lever * cross.imag) ** 2
        cluster += lever * cross.imag
        if i % _CLUSTER == _CLUSTER - 1:
            clustered, cluster = clustered + cluster**2, 0.0
    between = max(between, clustered / 1.8)
    if not (curvature > 0.0 and height > 0.0):
        return 0.0, np.inf, np.inf, 1.0
    return -slope / curvature, within / curvature**2, between / curvature**2, curvature / height


@kernel
def turn(
    factors: NDArray, frequencies: NDArray, offset: float, phase: complex, out: NDArray
) -> None:
    """factors·phase·exp(j·frequencies·offset). `frequencies` rise evenly, but for one jump back."""
    rotation, step = phase, np.exp(1j * frequencies[1] * offset)
    for i in range(len(out)):
        if i and frequencies[i] < frequencies[i - 1]:
            rotation = phase * np.exp(1j * frequencies[i] * offset)
        out[i], rotation = factors[i] * rotation, rotation * step
