"""Brackets on 1 − SimilB for a sliding query."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, kernel
from ...simd.lanes import LANES, absolute, every, fill, load, maximum, sqrt, store, where
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT
from ...simd.special import EPSILON
from ...traverse.brackets import LOW, store_bracket
from ..products.kernels import FFT_ROUNDING
from ..products.overlap_save import CENTRE, NORM
from .weights import TOTAL, TOTAL_SIZE, WEIGHT_NORM

_RUN = 32
SMALLEST, LARGEST = 1e-130, 1e130  # of a denominator whose terms' squares are in range


@functools.cache
def similb_scan(normalized: bool) -> Kernel:
    """A kernel that brackets 1 − SimilB for every window that may lie below `limit`.

    The numerator is the windows' dot `products` with the query's weights. The denominator costs a
    root for each sample, so it is computed only where its O(1) lower bound leaves the window a
    chance. Plain windows share one Ψ, `energy[0, 0]`. A normalised window's is, over the rows,
    scale²·(energy[0] − 2·(mean − level)·energy[1]), where energy[0] is Ψ about `level` and
    energy[1] is Ψ with a constant 1. `energy_sums` holds their window sums (plain: of magnitudes).
    """

    def scan(
        dots: tuple[NDArray, NDArray, int],
        query: tuple[NDArray, NDArray],
        energy: NDArray,
        energy_sums: NDArray,
        statistics: NDArray,
        level: NDArray,
        rounding: float,
        limit: float,
        bounds: NDArray,
    ) -> None:
        products, summary, hop = dots
        weights, query_energy = query
        query_total = 0.0
        for j in range(len(query_energy)):
            query_total += abs(query_energy[j])
        zero = fill(bounds, 0.0)
        for block in range(products.shape[1]):
            for offset in range(0, min(hop, bounds.shape[1] - block * hop), LANES):
                i = block * hop + offset
                numerator = error = condition = remote = window_total = total_error = zero
                for row in range(len(products)):
                    centre = zero + summary[CENTRE, row, block]
                    scale, shift = zero + 1.0, zero
                    if normalized:
                        scale, shift = (
                            load(statistics, (SCALE, row, i)),
                            load(statistics, (SHIFT, row, i)),
                        )
                        pivot = load(statistics, (PIVOT, row, i))
                        centre = (centre - pivot) - shift
                        mean = (pivot - level[row]) + shift
                        condition += 1.0 + load(statistics, (CONDITION, row, i))
                        remote += absolute(mean) * scale
                        if limit < np.inf:
                            own, cross = (
                                load(energy_sums, (0, row, i)),
                                load(energy_sums, (1, row, i)),
                            )
                            window_total += scale * scale * (own - 2.0 * mean * cross)
                    term = scale * (
                        load(products, (row, block, offset)) + centre * weights[TOTAL, row]
                    )
                    numerator += term
                    fft_error = FFT_ROUNDING * summary[NORM, row, block] * weights[WEIGHT_NORM, row]
                    error += scale * (
                        fft_error + rounding * absolute(centre) * weights[TOTAL_SIZE, row]
                    )
                    error += rounding * condition * (absolute(term) + weights[TOTAL_SIZE, row])
                drift = rounding * condition + 8 * EPSILON * remote
                if limit < np.inf:
                    if normalized:
                        total_error = 4.0 * len(query_energy) * rounding * (condition + remote)
                        window_total = maximum(absolute(window_total) - total_error, 0.0)
                    else:
                        window_total = load(energy_sums, (0, 0, i))
                    least = sqrt(query_total * query_total + window_total * window_total)
                    most = np.sqrt(2.0) * (1.0 + 1e-9) * maximum(0.0, numerator + error) / least
                    if every((1.0 - most >= limit) & (least > SMALLEST) & (least < LARGEST)):
                        store(bounds, (LOW, i), zero + np.inf)
                        continue
                denominator = sensitivity = zero
                for run in range(0, len(query_energy), _RUN):
                    partial = zero
                    for j in range(run, min(run + _RUN, len(query_energy))):
                        if normalized:
                            value = zero
                            for row in range(len(products)):
                                scale = load(statistics, (SCALE, row, i))
                                mean = load(statistics, (PIVOT, row, i)) - level[row]
                                mean += load(statistics, (SHIFT, row, i))
                                cross = 2.0 * scale * load(energy, (1, row, i + j))
                                value += scale * (
                                    scale * load(energy, (0, row, i + j)) - mean * cross
                                )
                                sensitivity += absolute(cross)
                        else:
                            value = load(energy, (0, 0, i + j))
                        partial += sqrt(value * value + query_energy[j] * query_energy[j])
                    denominator += partial
                ratio = np.sqrt(2.0) * numerator / denominator
                slack = rounding + drift * (2.0 + 2.0 * sensitivity / denominator)
                error = 2.0 * error / denominator + absolute(ratio) * slack + EPSILON
                trusted = (denominator > SMALLEST) & (denominator < LARGEST) & (slack < 0.1)
                store_bracket(bounds, i, 1.0 - ratio, where(trusted, error, np.nan), -np.inf)

    return kernel(scan, normalized)
