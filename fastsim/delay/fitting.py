"""Step 3, refine: the lag that best explains the spectra of two signals cut at a proposed one.

Choosing the `weights` and `climbing` the correlation under them take turns, until the lag is still.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import add, sqrt, where
from .cleaning import fill
from .climbing import climb, lead_over_lobes, turn_to
from .spectra import CELL
from .weights import (
    FREQUENCY,
    GAIN,
    TRUST,
    TURNED,
    WEAK,
    WEIGHT,
    cell_noise,
    choose_bands,
    flatten,
    information,
    mean_frequency,
    plain_correlation,
    plain_power,
)

_MOST_LOBES = 8


@inline
def _unflattened(fit: NDArray, match: np.record) -> tuple[float, float]:
    """The sum of products in the best run, with flattening undone, and that as a correlation."""
    product = size = 1e-300
    for cell in range(match.low, match.high):
        factor = where(fit[TRUST, cell] > 0.6, 1 / (fit[GAIN, cell] * fit[GAIN + 1, cell]), 0.0)
        product = add(product, factor * fit[TURNED, cell])
        size = add(size, factor * fit[TRUST, cell])
    return product, product / size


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
            within += frequency**2 * cell_noise(fit, cell)
        between += pull * pull
    return sqrt(max(within / freedom, between)) / bend if bend > 0 else np.inf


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
        flatten(sums[index], centres, mask, step, fit)
        freedom = 2 * CELL * max(match.count, 1.0) / size  # in a cell
        offset, phase = match.lag - match.cut, np.pi * (match.sign < 0)
        length = max(match.count / pieces, 1.0)
        fill(fit[WEIGHT], 1.0)
        for attempt in range(_MOST_LOBES):
            real, imaginary, _, _, _ = turn_to(fit, offset, phase)
            if envelope:
                phase -= np.arctan2(imaginary, real)
                turn_to(fit, offset, phase)
            choose_bands(fit, bands, freedom, pieces, totals, match)
            match.evidence = information(match.agreement, match.freedom)  # at the most
            is_weak = match.evidence < WEAK
            match.is_plain = is_weak and plain_correlation(fit, sums[index], mask, size) > 0.5
            if match.is_plain:
                for cell in range(len(mask)):  # a tone, or a pulse nearly as long as the overlap
                    fit[WEIGHT, cell] = plain_power(fit, cell, size) ** 2 * fit[TRUST, cell]
            total, carrier, frequency = mean_frequency(fit, envelope)
            start = offset
            offset, phase, height = climb(fit, offset, phase, carrier, frequency, envelope)
            if match.evidence < WEAK / 2 and not match.is_plain:  # hopeless
                match.lead = 0.0
                break
            astray = 0.0 if match.is_plain else _group_delay(fit, match)
            if abs(astray) * frequency > 4:
                match.lead, better = -np.inf, (offset + astray, phase)
            elif envelope:
                match.lead, better = np.inf, (offset, phase)
            else:
                x, y = spectra[0, index], spectra[1, index]
                peak, by_bins = (offset, phase, height), pieces == 1 and centres[0] > 0
                match.lead, better = lead_over_lobes(
                    x, y, fit, peak, frequency, step, length, freedom, by_bins, any_sign
                )
            is_still = match.lead >= 0 and abs(offset - start) * frequency < 0.2
            if is_still or attempt == _MOST_LOBES - 1 or (match.lead < 0 and better[0] == offset):
                break
            if match.lead < 0:
                offset, phase = better
        turn_to(fit, offset, phase)
        offset *= abs(offset) > 1e-6  # a copy has a whole lag
        match.lag, match.sign = match.cut + offset, 1.0 if envelope else np.sign(np.cos(phase))
        match.product, match.unflattened = _unflattened(fit, match)
        match.phase, match.blur = phase, size / CELL / (match.high - match.low)
        match.width, match.coherence = np.pi / 2 / frequency, height / total
        match.plain = plain_correlation(fit, sums[index], mask, size)
        match.stderr = _stderr(fit, bands, carrier, freedom)
