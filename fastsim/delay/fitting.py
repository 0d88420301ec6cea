"""Step 3, refine: the lag that best explains the spectra of two signals cut at a proposed one.

Both spectra are flattened. The run of bands in which they agree best gets the maximum-likelihood
weights of Knapp and Carter (1976), γ / (1 − γ²) for a coherence γ, and Newton's method climbs the
weighted correlation. Its neighbouring lobes, half a cycle and a whole one off, are tried too.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import inline, kernel
from ..jit.lanes import LANES, add, every, lane_max, load, maximum, minimum, sqrt, store, where
from .cleaning import fill
from .spectra import CELL, IMAGINARY, MOMENT, PEAK, POWER, REAL, find_levels, undo_slopes

GAIN, FREQUENCY, TRUST, WEIGHT, CROSS, TURNED, ROWS = 0, 2, 3, 4, 5, 7, 9
"""The rows of a fit, by cell: each side's flattening gain; where the power lies; what is left of
it, up to 1; the weight; and the flattened cross-spectrum's parts, at the cut and at the lag."""

_INVERSION = 2.0  # the log odds by which an inverted match must win
_MOST_LOBES = 8
_WEAK = 12.0  # the log odds below which the flattened spectra are no guide to the weights


@inline
def information(agreement: float, freedom: float) -> float:
    """The log likelihood ratio of a correlation between so many independent Gaussian values."""
    return -0.5 * max(freedom, 0.0) * np.log(max(1 - max(agreement, 0.0) ** 2, 1e-6))


@inline
def phasor(angle: float) -> tuple[float, float]:
    """The cosine and sine to 1e-8, as plain arithmetic that the compiler can vectorise."""
    a = (angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))) / 4
    s = a * a
    sine = a * (1 - s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * (1 / 362880)))))
    cosine = 1 - s * (1 / 2 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320 - s * (1 / 3628800)))))
    cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
    return cosine * cosine - sine * sine, 2 * cosine * sine


@inline
def _flatten(sums: NDArray, centres: NDArray, mask: NDArray, step: float, fit: NDArray) -> None:
    for side in range(2):
        gains = fit[GAIN + side]
        find_levels(sums[POWER + side], sums[PEAK + side], gains)
        for cell in range(len(gains)):
            gains[cell] = sqrt(mask[cell] / gains[cell])
    for cell in range(len(mask)):
        x, y = sums[POWER, cell] + 1e-150, sums[POWER + 1, cell] + 1e-150
        gain, shift = fit[GAIN, cell] * fit[GAIN + 1, cell], sums[MOMENT, cell] / x
        fit[FREQUENCY, cell] = centres[cell] + step * (shift + sums[MOMENT + 1, cell] / y) / 2
        fit[TRUST, cell] = gain * sqrt(sums[POWER, cell] * sums[POWER + 1, cell])
        fit[CROSS, cell], fit[CROSS + 1, cell] = (
            gain * sums[REAL, cell],
            gain * sums[IMAGINARY, cell],
        )


@kernel
def _turn(fit: NDArray, offset: float, phase: float) -> tuple[float, ...]:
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
def _best_run(totals: NDArray, count: int, pieces: int, for_breadth: bool) -> tuple[int, int]:
    """The first band, and the one after the last, from running totals over `count` bands."""
    real, trust, squares, worth = totals[0], totals[1], totals[2], totals[4]
    best, low, high = 0.0, 0, count
    for first in range(count):
        for last in range(first + 1, count + 1, LANES):
            cells = load(squares, (last,)) - squares[first]
            if pieces > 1:  # a line recurs in each, so a run must be as many cells wide
                cells *= minimum(cells, pieces)
            rho = maximum(load(real, (last,)) - real[first], 0.0)
            rho = rho / (load(trust, (last,)) - trust[first] + 1e-12)
            # The last factor is about −log(1 − ρ²) / ρ², but lets no one cell carry a run.
            values = cells * rho * (sqrt(rho) if for_breadth else rho)
            values *= rho * rho * (0.3 if for_breadth else 1.2) + 1.0
            if not every(values <= best):
                best, low, high = lane_max(values), first, last
                store(worth, (0,), values)
                while worth[high - last] < best:
                    high += 1
    return low, high


@kernel
def _choose_bands(
    fit: NDArray, bands: NDArray, freedom: float, pieces: int, totals: NDArray, match: np.record
) -> None:
    """Find the run of bands with the most evidence, and weight each band by its coherence."""
    real, trust, squares, imaginary = totals[0], totals[1], totals[2], totals[3]
    count, a, b, c, d = len(bands) - 1, 0.0, 0.0, 0.0, 0.0
    for band in range(len(real)):  # running totals, padded to whole lanes
        for cell in range(bands[min(max(band - 1, 0), count)], bands[min(band, count)]):
            a, b = a + fit[TURNED, cell], b + fit[TRUST, cell]
            c, d = c + fit[TRUST, cell] ** 2, d + fit[TURNED + 1, cell]
        real[band], trust[band], squares[band], imaginary[band] = a, b, c, d
    low, high = _best_run(totals, count, pieces, False)
    if bands[high] < 4 * bands[low]:
        # In a room one narrow band may outdo the direct path, which shows in many others too.
        first, last = _best_run(totals, count, pieces, True)
        rest = real[last] - real[first] - (real[high] - real[low])
        cells = squares[last] - squares[first] - (squares[high] - squares[low])
        if first <= low < high <= last and rest > 0 < cells and freedom * rest**2 > 25 * cells:
            low, high = first, last
    match.low, match.high = bands[low], bands[high]
    cells, whole = squares[high] - squares[low], trust[high] - trust[low] + 1e-12
    match.agreement = (real[high] - real[low]) / whole
    match.freedom = freedom * cells * (min(cells / pieces, 1.0) if pieces > 1 else 1.0)
    fill(fit[WEIGHT], 0.0)
    for band in range(low, high):
        # A band is as coherent as its run, unless its own values clearly say otherwise.
        width = bands[band + 1] - bands[band]
        expected = max(match.agreement, 0.0) * (trust[band + 1] - trust[band]) / width
        a, b = real[band + 1] - real[band], imaginary[band + 1] - imaginary[band]
        excess = sqrt(a * a + b * b) / width - expected
        noise = 4 * (1 - expected**2) ** 2 / (freedom * width)
        coherence = min(expected + excess * max(1 - noise / (excess**2 + 1e-300), 0.0), 0.99)
        fill(fit[WEIGHT, bands[band] : bands[band + 1]], coherence / (1 - coherence**2))


@inline
def _plain_power(fit: NDArray, cell: int, size: int) -> float:
    """The factor from a flattened cell to the signals as they were given."""
    gain = fit[GAIN, cell] * fit[GAIN + 1, cell]
    return undo_slopes(fit[FREQUENCY, cell], size) / gain if gain else 0.0


@inline
def _plain_correlation(fit: NDArray, sums: NDArray, mask: NDArray, size: int) -> float:
    xy = xx = yy = 0.0
    for cell in range(len(mask)):
        factor = mask[cell] * undo_slopes(fit[FREQUENCY, cell], size)
        xy = add(xy, fit[TURNED, cell] * _plain_power(fit, cell, size) * mask[cell])
        xx, yy = add(xx, sums[POWER, cell] * factor), add(yy, sums[POWER + 1, cell] * factor)
    return xy / (sqrt(xx * yy) + 1e-300)


@inline
def _unflattened(fit: NDArray, match: np.record) -> tuple[float, float]:
    product = size = 1e-300
    for cell in range(match.low, match.high):
        factor = where(fit[TRUST, cell] > 0.6, 1 / (fit[GAIN, cell] * fit[GAIN + 1, cell]), 0.0)
        product, size = (
            add(product, factor * fit[TURNED, cell]),
            add(size, factor * fit[TRUST, cell]),
        )
    return product, product / size


@inline
def _mean_frequency(fit: NDArray, envelope: bool) -> tuple[float, float, float]:
    """Under the weights: their total, the carrier that an envelope lacks, and the RMS frequency."""
    total = first = second = 0.0
    for cell in range(fit.shape[1]):
        weight, frequency = fit[WEIGHT, cell] * fit[TRUST, cell], fit[FREQUENCY, cell]
        total, first = add(total, weight), add(first, weight * frequency)
        second = add(second, weight * frequency * frequency)
    total += 1e-300
    carrier = first / total * envelope
    return total, carrier, sqrt(max(second / total - carrier**2, 1e-18))


@kernel
def _climb(
    fit: NDArray, offset: float, phase: float, carrier: float, frequency: float, envelope: bool
) -> tuple[float, float, float]:
    """Newton's method. Return the peak's offset, phase and height, and leave `fit` turned to it."""
    for _ in range(8):
        real, imaginary, first_real, first_imaginary, second = _turn(fit, offset, phase)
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
    total, least = 0.0, 1e-4 * _mean_frequency(fit, False)[0]
    for cell in range(fit.shape[1]):
        weight = fit[WEIGHT, cell] * fit[GAIN, cell] * fit[GAIN + 1, cell]
        matters = fit[WEIGHT, cell] * fit[TRUST, cell] > least
        for k in range(cell * CELL + 1, (cell + 1) * CELL + 1 if matters else 0):
            cosine, sine = phasor(step * k * offset + phase)
            total = add(total, weight * (x[k].conjugate() * y[k] * complex(cosine, sine)).real)
    return total


@inline
def _noise(fit: NDArray, cell: int) -> float:
    """The variance in a cell of the weighted cross-spectrum, times its degrees of freedom."""
    return fit[WEIGHT, cell] ** 2 * maximum(fit[TRUST, cell] ** 2 - fit[TURNED, cell] ** 2, 0.0)


@inline
def _odds_scale(fit: NDArray, shift: float, turns: int, step: float, freedom: float) -> float:
    """The log odds for each unit by which this peak is higher than the lobe `shift` away."""
    signal = noise = 0.0
    for cell in range(fit.shape[1]):
        change = 1 - phasor(fit[FREQUENCY, cell] * shift + np.pi * turns)[0] + (step * shift) ** 2
        signal = add(signal, change * fit[WEIGHT, cell] * fit[TURNED, cell])
        noise = add(noise, change * _noise(fit, cell))
    return freedom * max(signal, 0.0) / (noise + 1e-12 * abs(signal) + 1e-300)


@inline
def _group_delay(fit: NDArray, match: np.record) -> float:
    """How far off the envelope of the best run peaks, where that is beyond doubt, and else 0.

    Near a strong peak any lag fits some narrow band, but the phase then turns across that band.
    """
    total = first = second = pull = turn = 1e-300
    for cell in range(match.low, match.high):
        frequency, trust, imaginary = fit[FREQUENCY, cell], fit[TRUST, cell], fit[TURNED + 1, cell]
        total, first = add(total, trust), add(first, trust * frequency)
        second = add(second, trust * frequency**2)
        turn, pull = add(turn, imaginary), add(pull, imaginary * frequency)
    spread = max(second / total - (first / total) ** 2, 1e-18)
    tilt = (pull - turn * first / total) / total / sqrt(spread)
    is_sure = tilt**2 * match.freedom > 16 * max(1 - match.agreement**2 - tilt**2, 0.02)
    return -tilt / sqrt(spread) / max(match.agreement, abs(tilt)) if is_sure else 0.0


@inline
def _stderr(fit: NDArray, bands: NDArray, carrier: float, freedom: float) -> float:
    """The sandwich estimate, by what the cells leave unexplained or by how the bands disagree."""
    bend = within = between = 0.0
    for band in range(len(bands) - 1):
        pull = 0.0
        for cell in range(bands[band], bands[band + 1]):
            frequency = fit[FREQUENCY, cell] - carrier
            bend += fit[WEIGHT, cell] * frequency**2 * fit[TURNED, cell]
            pull += fit[WEIGHT, cell] * frequency * fit[TURNED + 1, cell]
            within += frequency**2 * _noise(fit, cell)
        between += pull * pull
    return sqrt(max(within / freedom, between)) / bend if bend > 0 else np.inf


@kernel
def _lead(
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
        if abs(shift) > length / 3 or _turn(fit, offset + shift, flipped)[0] < 0.5 * height:
            continue
        other, _, rival = _climb(fit, offset + shift, flipped, 0.0, frequency, False)
        if abs(other - offset) < abs(shift) / 2:
            continue
        _turn(fit, offset, phase)
        margin = height - rival
        if by_bins:  # within a cell, only its bins show where the envelope peaks
            margin = _by_bins(x[0], y[0], fit, step, offset, phase)
            margin -= _by_bins(x[0], y[0], fit, step, other, flipped)
        # The overlap's ends alone take this much off a tone's peak away from the cut.
        far = max(abs(other), abs(offset)) / length
        margin = np.sign(margin) * max(abs(margin) - height * min(13 * far**2, 1.2 * far), 0.0)
        lead = margin * _odds_scale(fit, other - offset, turns, step, freedom)
        if turns & 1 and not any_sign:
            least = lead if lead < -_WEAK < 0 <= least else least
            continue
        lead += _INVERSION * (turns & 1) * np.cos(phase)
        if lead < least:
            least, better = lead, (other, flipped)
    return least, better


@kernel
def refine(
    spectra: NDArray,
    sums: NDArray,
    size: int,
    pieces: int,
    centres: NDArray,
    mask: NDArray,
    bands: NDArray,
    any_sign: bool,
    envelope: bool,
    totals: NDArray,
    fits: NDArray,
    matches: NDArray,
) -> None:
    """Move each match to the best lag near it, and describe it. The sums are over `pieces`."""
    for index in range(len(matches)):
        match, fit = matches[index], fits[index]
        step = 2 * np.pi / size
        _flatten(sums[index], centres, mask, step, fit)
        freedom = 2 * CELL * max(match.count, 1.0) / size  # in a cell
        offset, phase = match.lag - match.cut, np.pi * (match.sign < 0)
        length = max(match.count / pieces, 1.0)
        fill(fit[WEIGHT], 1.0)
        for attempt in range(_MOST_LOBES):
            real, imaginary, _, _, _ = _turn(fit, offset, phase)
            if envelope:
                phase -= np.arctan2(imaginary, real)
                _turn(fit, offset, phase)
            _choose_bands(fit, bands, freedom, pieces, totals, match)
            is_weak = information(match.agreement, match.freedom) < _WEAK
            match.is_plain = is_weak and _plain_correlation(fit, sums[index], mask, size) > 0.5
            if match.is_plain:
                for cell in range(len(mask)):  # a tone, or a pulse nearly as long as the overlap
                    fit[WEIGHT, cell] = _plain_power(fit, cell, size) ** 2 * fit[TRUST, cell]
            total, carrier, frequency = _mean_frequency(fit, envelope)
            start = offset
            offset, phase, height = _climb(fit, offset, phase, carrier, frequency, envelope)
            is_hopeless = (
                information(match.agreement, match.freedom) < _WEAK / 2 and not match.is_plain
            )
            astray = 0.0 if match.is_plain else _group_delay(fit, match)
            if is_hopeless:
                match.lead = 0.0
                break
            if abs(astray) * frequency > 4:
                match.lead, better = -np.inf, (offset + astray, phase)
            elif envelope:
                match.lead, better = np.inf, (offset, phase)
            else:
                x, y = spectra[0, index], spectra[1, index]
                peak, by_bins = (offset, phase, height), pieces == 1 and centres[0] > 0
                match.lead, better = _lead(
                    x, y, fit, peak, frequency, step, length, freedom, by_bins, any_sign
                )
            is_still = match.lead >= 0 and abs(offset - start) * frequency < 0.2
            if is_still or attempt == _MOST_LOBES - 1 or (match.lead < 0 and better[0] == offset):
                break
            if match.lead < 0:
                offset, phase = better
        _turn(fit, offset, phase)
        offset *= abs(offset) > 1e-6  # a copy has a whole lag
        match.lag, match.sign = match.cut + offset, 1.0 if envelope else np.sign(np.cos(phase))
        match.product, match.unflattened = _unflattened(fit, match)
        match.evidence = information(match.agreement, match.freedom)  # at the most
        match.phase, match.blur = phase, size / CELL / (match.high - match.low)
        match.width, match.coherence = np.pi / 2 / frequency, height / total
        match.plain = _plain_correlation(fit, sums[index], mask, size)
        match.stderr = _stderr(fit, bands, carrier, freedom)
