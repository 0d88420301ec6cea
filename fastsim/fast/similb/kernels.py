"""Brackets on 1 − SimilB for a sliding query."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import LANES, Value, absolute, every, fill, load, maximum, sqrt, store, where
from ...simd.sliding import load_statistics
from ...simd.special import EPSILON
from ...traverse.brackets import LOW, store_bracket
from ..products.overlap_save import CENTRE, ERROR
from .weights import TOTAL, TOTAL_SIZE, WEIGHT_NORM

_RUN = 32  # roots summed at a time, which keeps the sum within `sliding.rounding`
SMALLEST, LARGEST = 1e-130, 1e130  # of a denominator whose terms' squares are in range


@inline
def _denominator(
    query_energy: NDArray,
    energy: NDArray,
    statistics: NDArray,
    level: NDArray,
    i: int,
    zero: Value,
    normalized: bool,
) -> tuple[Value, Value]:
    """Σ √(Ψ(query)² + Ψ(window)²) for the windows from `i` on, and Σ |∂Ψ / ∂mean|."""
    denominator = sensitivity = zero
    for run in range(0, len(query_energy), _RUN):
        partial = zero
        for j in range(run, min(run + _RUN, len(query_energy))):
            if normalized:
                value = zero
                for row in range(len(level)):
                    pivot, shift, _, scale, _ = load_statistics(statistics, row, i, zero)
                    mean = (pivot - level[row]) + shift
                    own = scale * load(energy, (0, row, i + j))
                    cross = 2.0 * scale * load(energy, (1, row, i + j))
                    value += scale * (own - mean * cross)
                    sensitivity += absolute(cross)
            else:
                value = load(energy, (0, 0, i + j))
            partial += sqrt(value * value + query_energy[j] * query_energy[j])
        denominator += partial
    return denominator, sensitivity


@functools.cache
def similb_scan(normalized: bool) -> Kernel:
    """A kernel that brackets 1 − SimilB for every window that may lie below `limit`.

    The numerator is the windows' dot `products` with the query's weights. The denominator costs a
    root for each sample, so it is computed only where its O(1) lower bound leaves the window a
    chance. Plain windows share one Ψ, `energy[0, 0]`. A normalised window's is, over the rows,
    scale²·(energy[0] − 2·(mean − level)·energy[1]), where energy[0] is Ψ about `level` and
    energy[1] is Ψ with a constant 1. `energy_sums` holds their window sums (plain: of magnitudes).

    The lower bound is the triangle inequality: Σ √(a² + b²) ≥ √((Σ |a|)² + (Σ |b|)²). Where a
    is Ψ of n normalised samples, Σ |a| ≤ 2n, and the two parts that are summed for it reach
    2n + 8n·`remote`, with `remote` the deviations from the level to the window's mean.

    The numerator errs by the FFT's error, and by `rounding` of the block's centre times the
    weights' sum. The denominator's terms are positive, so it errs by `rounding` of itself. If
    normalised, scale and mean are off by `drift`. That moves Ψ by twice as much of itself, and
    by `drift` times its slope in the mean, which `sensitivity` sums. Taking off the level also
    rounds each sample, which moves Σ |Ψ| by at most 2n·EPSILON·(1 + `remote`) for each row.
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
                    centre, scale = zero + summary[CENTRE, row, block], zero + 1.0
                    if normalized:
                        window = load_statistics(statistics, row, i, zero)
                        centre, scale = (centre - window.pivot) - window.shift, window.scale
                        mean = (window.pivot - level[row]) + window.shift
                        condition += 1.0 + window.condition
                        remote += absolute(mean) * scale
                        if limit < np.inf:
                            cross = 2.0 * mean * load(energy_sums, (1, row, i))
                            window_total += scale * scale * (load(energy_sums, (0, row, i)) - cross)
                    product = load(products, (row, block, offset))
                    term = scale * (product + centre * weights[TOTAL, row])
                    numerator += term
                    fft_error = summary[ERROR, row, block] * weights[WEIGHT_NORM, row]
                    size = weights[TOTAL_SIZE, row]
                    error += scale * (fft_error + rounding * absolute(centre) * size)
                    error += rounding * condition * (absolute(term) + size)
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
                denominator, sensitivity = _denominator(
                    query_energy, energy, statistics, level, i, zero, normalized
                )
                ratio = np.sqrt(2.0) * numerator / denominator
                moved = drift * sensitivity + len(query_energy) * EPSILON * (condition + remote)
                slack = rounding + 2.0 * (drift + moved / denominator)
                error = 2.0 * error / denominator + absolute(ratio) * slack + EPSILON
                trusted = (denominator > SMALLEST) & (denominator < LARGEST) & (slack < 0.1)
                store_bracket(bounds, i, 1.0 - ratio, where(trusted, error, np.nan), -np.inf)

    return kernel(scan, normalized)
