"""The matched filter's loops over blocks, windows and scores."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import add, maximum, sqrt, where
from ..simd.scaling import is_sound, standardise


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
