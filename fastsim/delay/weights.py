"""The weights under which a lag is refined, and the table of cells that holds them.

Both spectra are flattened. The run of bands in which they agree best gets the maximum-likelihood
weights of Knapp and Carter (1976), γ / (1 − γ²) for a coherence γ.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import LANES, add, every, lane_max, load, maximum, minimum, sqrt, store
from .cleaning import fill
from .spectra import IMAGINARY, MOMENT, PEAK, POWER, REAL, ROUNDING, find_levels, undo_slopes

GAIN, FREQUENCY, TRUST, WEIGHT, CROSS, TURNED, ROWS = 0, 2, 3, 4, 5, 7, 9
"""The rows of a fit, by cell: each side's flattening gain; where the power lies; what is left of
it, up to 1; the weight; and the flattened cross-spectrum's parts, at the cut and at the lag."""

WEAK = 12.0
"""The log odds below which the flattened spectra are no guide to the weights."""


@inline
def information(agreement: float, freedom: float) -> float:
    """The log likelihood ratio of a correlation between so many independent Gaussian values."""
    return -0.5 * max(freedom, 0.0) * np.log(max(1 - max(agreement, 0.0) ** 2, 1e-6))


@inline
def flatten(sums: NDArray, centres: NDArray, mask: NDArray, step: float, fit: NDArray) -> None:
    """Fill the rows of a fit that do not depend on the lag. Bins are `step` radians apart."""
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
        fit[CROSS, cell] = gain * sums[REAL, cell]
        fit[CROSS + 1, cell] = gain * sums[IMAGINARY, cell]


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
def choose_bands(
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
    # A bare True or False would be a type of its own, and give the kernel a second signature.
    low, high = _best_run(totals, count, pieces, np.bool_(False))
    if bands[high] < 4 * bands[low]:
        # In a room one narrow band may outdo the direct path, which shows in many others too.
        first, last = _best_run(totals, count, pieces, np.bool_(True))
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
def plain_power(fit: NDArray, cell: int, size: int) -> float:
    """The factor from a flattened cell to the signals as they were given."""
    gain = fit[GAIN, cell] * fit[GAIN + 1, cell]
    return undo_slopes(fit[FREQUENCY, cell], size) / gain if gain else 0.0


@inline
def plain_correlation(fit: NDArray, sums: NDArray, mask: NDArray, size: int) -> float:
    xy = xx = yy = 0.0
    for cell in range(len(mask)):
        factor = mask[cell] * undo_slopes(fit[FREQUENCY, cell], size)
        xy = add(xy, fit[TURNED, cell] * plain_power(fit, cell, size) * mask[cell])
        xx, yy = add(xx, sums[POWER, cell] * factor), add(yy, sums[POWER + 1, cell] * factor)
    return xy / (sqrt(xx * yy) + ROUNDING * size**2)


@inline
def mean_frequency(fit: NDArray, envelope: bool) -> tuple[float, float, float]:
    """Under the weights: their total, the carrier that an envelope lacks, and the RMS frequency."""
    total = first = second = 0.0
    for cell in range(fit.shape[1]):
        weight, frequency = fit[WEIGHT, cell] * fit[TRUST, cell], fit[FREQUENCY, cell]
        total, first = add(total, weight), add(first, weight * frequency)
        second = add(second, weight * frequency * frequency)
    total += 1e-300
    carrier = first / total * envelope
    return total, carrier, sqrt(max(second / total - carrier**2, 1e-18))


@inline
def cell_noise(fit: NDArray, cell: int) -> float:
    """The variance in a cell of the weighted cross-spectrum, times its degrees of freedom."""
    return fit[WEIGHT, cell] ** 2 * maximum(fit[TRUST, cell] ** 2 - fit[TURNED, cell] ** 2, 0.0)
