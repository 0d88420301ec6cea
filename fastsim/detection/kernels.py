"""The loops of the matched filter.

A block of the series is centred and scaled to a norm of 1, and a trace has a mean of 0 and a norm
of 1. Their dot product at a window, times the window's *gain*, is then Pearson's r. The gain is the
block's norm over the window's own, and so also says by how much the FFT's error grows.
"""

import functools

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2r

from ..runtime.compiler import Kernel, kernel
from ..simd.lanes import add, maximum, sqrt, where
from ..simd.scaling import is_sound, standardise

BATCH = 8
"""The blocks in one inverse FFT: enough to fill its vectors, and few enough to stay in cache."""


@kernel
def block_levels(row: NDArray, size: int, hop: int, means: NDArray, norms: NDArray) -> None:
    """Each block's mean, and its norm about that. The norm is NaN if its square is out of range."""
    for index in range(len(means)):
        block = row[index * hop : index * hop + size]
        first, total, squares = block[0], 0.0, 0.0
        for i in range(len(block)):
            total = add(total, block[i] - first)
        mean = means[index] = first + total / size
        for i in range(len(block)):
            squares = add(squares, (block[i] - mean) * (block[i] - mean))
        norms[index] = sqrt(squares) if is_sound(squares) else np.nan


@kernel
def window_gains(
    scales: NDArray, conditions: NDArray, blocked: NDArray, norms: NDArray, gains: NDArray
) -> tuple[float, float, int]:
    """Fill `gains`, by block, with `norms` times `scales`: 0 if a window is flat or `blocked`, and
    inf if it is not known. Returns the largest gain, the largest condition and the count of 0s."""
    hop = gains.shape[1]
    worst_gain, worst_condition, dead = 0.0, 0.0, 0
    for index in range(len(norms)):
        part, norm, out = slice(index * hop, (index + 1) * hop), norms[index], gains[index]
        scale, condition, is_blocked = scales[part], conditions[part], blocked[part]
        for i in range(hop):
            is_known = condition[i] < np.inf
            is_dead = is_blocked[i] | (is_known & (scale[i] == 0.0))
            gain = where(is_known & (norm > 0.0), norm * scale[i], np.inf)
            out[i] = gain = where(is_dead, 0.0, gain)
            worst_gain = maximum(worst_gain, gain)
            worst_condition = maximum(worst_condition, where(is_known, condition[i], 0.0))
            dead += is_dead
    return worst_gain, worst_condition, dead


@functools.cache
def cut_blocks(precision: type) -> Kernel:
    def cut(row: NDArray, hop: int, means: NDArray, norms: NDArray, blocks: NDArray) -> None:
        for index in range(len(blocks)):
            source, block = row[index * hop :], blocks[index]
            mean, norm = means[index], norms[index]
            inverse = 1.0 / norm
            for i in range(len(block)):
                block[i] = where(norm > 0.0, (source[i] - mean) * inverse, 0.0)

    return kernel(cut, precision)


@functools.cache
def add_correlations(precision: type) -> Kernel:
    """A kernel that adds r to `scores`, for those traces whose channel is `chosen`.

    The `filters` are their weighted spectra, conjugated. `products` and `dots` hold one batch.
    """

    def correlations(
        spectra: NDArray,
        gains: NDArray,
        chosen: NDArray,
        channels: NDArray,
        offsets: NDArray,
        filters: NDArray,
        products: NDArray,
        dots: NDArray,
        axes: NDArray,
        scores: NDArray,
    ) -> None:
        hop = gains.shape[2]
        for trace in range(len(channels)):
            channel, offset, response = channels[trace], offsets[trace], filters[trace]
            if not chosen[channel]:
                continue
            end = (offset + len(scores) - 1) // hop + 1
            for first in range(offset // hop, end, BATCH):
                count = min(BATCH, end - first)
                for index in range(count):
                    spectrum, product = spectra[channel, first + index], products[index]
                    for i in range(len(product)):
                        product[i] = spectrum[i] * response[i]
                c2r(products[:count], dots[:count], axes, False, 1.0, 1)
                for index in range(count):
                    origin = (first + index) * hop - offset
                    skip = max(-origin, 0)
                    out = scores[origin + skip : origin + hop]
                    dot, gain = dots[index, skip:], gains[channel, first + index, skip:]
                    for i in range(len(out)):
                        out[i] += dot[i] * gain[i]

    return kernel(correlations, precision)


@kernel
def add_exact(
    rows: NDArray,
    starts: NDArray,
    channels: NDArray,
    offsets: NDArray,
    weights: NDArray,
    shapes: NDArray,
    work: NDArray,
    totals: NDArray,
    live: NDArray,
) -> None:
    """Add each trace's weighted r, by the definition, and count it as `live` if it has one."""
    window = work[0, 0]
    for index in range(len(starts)):
        for trace in range(len(channels)):
            source, shape = rows[channels[trace], starts[index] + offsets[trace] :], shapes[trace]
            for i in range(len(window)):
                window[i] = source[i]
            standardise(work, True, 1.0)
            squares = distance = 0.0
            for i in range(len(window)):
                squares = add(squares, window[i] * window[i])
                distance = add(distance, (window[i] - shape[i]) * (window[i] - shape[i]))
            if squares > 0.5:  # it is 0 if the window is flat, and NaN if it has a gap
                # In this form a copy of the trace has r = 1 exactly.
                totals[index] += weights[trace] * max(1.0 - 0.5 * distance, -1.0)
                live[index] += 1


@kernel
def count_in_bins(scores: NDArray, centre: float, width: float, counts: NDArray) -> None:
    """The middle bin is centred on `centre`. The outer two take all beyond, and none takes NaN."""
    inverse, middle, last = 1.0 / width, len(counts) / 2, len(counts) - 1.0
    for i in range(len(scores)):
        place = (scores[i] - centre) * inverse + middle
        if place == place:
            counts[np.uint32(min(max(place, 0.0), last))] += 1
