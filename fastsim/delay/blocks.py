"""Kernels that turn two signals into a function of the lag between them."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import LANES, add, fill, load, sqrt, store, swap_pairs, where

_ALTERNATING = np.resize([1.0, -1.0], LANES)


@kernel
def pad_blocks(samples: NDArray, padded: NDArray) -> None:
    """Cut rows into blocks, each followed by as many zeros, and list them by block and row.

    Gaps become zeros too.
    """
    size = padded.shape[1] // 2
    for index in range(len(padded)):
        block, row = divmod(index, len(samples))
        source, head, tail = samples[row, block * size :], padded[index], padded[index, size:]
        for i in range(size):
            head[i] = where(source[i] == source[i], source[i], 0.0)
        for i in range(size):
            tail[i] = 0.0


@kernel
def sum_cross_spectra(
    x: NDArray, y: NDArray, shift: int, start: int, stop: int, out: NDArray
) -> None:
    """out[q] = Σ conj(x[i])·y[i + q + shift] over blocks i and their rows.

    The spectra are (block, row, part) views as floats, of which the parts from `start` to `stop`
    are done. A few bins of all blocks stay in cache while they meet each other.
    """
    signs = load(_ALTERNATING, (0,))
    for part in range(start, stop, LANES):
        for q in range(len(out)):
            straight = crossed = fill(out, 0.0)
            for i in range(max(0, -q - shift), min(len(x), len(y) - q - shift)):
                for row in range(x.shape[1]):
                    left, right = load(x, (i, row, part)), load(y, (i + q + shift, row, part))
                    straight += left * right
                    crossed += left * swap_pairs(right)
            real, imaginary = straight + swap_pairs(straight), swap_pairs(crossed) - crossed
            store(out, (q, part), where(signs > 0.0, real, imaginary))


@kernel
def overlap_add(waves: NDArray, size: int, first: int, gain: float, out: NDArray) -> None:
    """Write the lags from `first` on. Row q is circular, with those within `size` of q·size."""
    done = 0
    while done < len(out):
        q, offset = divmod(first + done, size)
        target = out[done : done + size - offset]
        for i in range(len(target)):
            target[i] = 0.0
        for row, start in ((q, offset), (q + 1, size + offset)):
            if 0 <= row < len(waves):
                source = waves[row, start:]
                for i in range(len(target)):
                    target[i] += gain * source[i]
        done += len(target)


@kernel
def add_root_sums(x: NDArray, y: NDArray, out: NDArray) -> None:
    """Add Σ √(x[n]² + y[n + lag]²) at each lag, leaving out the terms that are NaN."""
    for lag in range(0, len(out), LANES):
        total = fill(out, 0.0)
        for n in range(len(x)):
            other = load(y, (lag + n,))
            term = sqrt(other * other + x[n] * x[n])
            total += where(term >= 0.0, term, 0.0)
        store(out, (lag,), load(out, (lag,)) + total)


@kernel
def shared_energies(x: NDArray, y: NDArray, lags: NDArray, out: NDArray) -> None:
    """Each pair's Σx² and Σy² over the samples that both have at its lag."""
    for pair in range(len(x)):
        first, xx, yy = max(-lags[pair], 0), 0.0, 0.0
        for part in range(x.shape[1]):
            left, right = x[pair, part, first:], y[pair, part, first + lags[pair] :]
            for i in range(min(len(left), len(right))):
                shared = left[i] * right[i] == left[i] * right[i]  # false for NaN
                xx = add(xx, where(shared, left[i] * left[i], 0.0))
                yy = add(yy, where(shared, right[i] * right[i], 0.0))
        out[pair, 0], out[pair, 1] = xx, yy
