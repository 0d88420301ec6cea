"""Kernels that turn two signals into a function of the lag between them."""

import functools

import numpy as np
from numpy.typing import NDArray

from .compiler import Kernel, kernel
from .lanes import LANES, absolute, fill, load, sqrt, store, swap_pairs, where

_ALTERNATING = np.resize([1.0, -1.0], LANES)


@kernel
def pad_blocks(samples: NDArray, padded: NDArray) -> None:
    """Cut rows into blocks, each followed by as many zeros, and list them by block and row."""
    size = padded.shape[1] // 2
    for index in range(len(padded)):
        block, row = divmod(index, len(samples))
        source, head, tail = samples[row, block * size :], padded[index], padded[index, size:]
        for i in range(size):
            head[i] = source[i]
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


@functools.cache
def overlap_correlations(is_complex: bool) -> Kernel:
    """A kernel for each lag's count of shared samples and Pearson's r, real and imaginary.

    Signals are rows of real and imaginary parts, with NaN where they lack a sample.
    """

    def correlations(x: NDArray, y: NDArray, out: NDArray) -> None:
        zero, first, stop = fill(out, 0.0), 0, y.shape[1]
        while first < stop and y[0, first] != y[0, first]:
            first += 1
        while first < stop and y[0, stop - 1] != y[0, stop - 1]:
            stop -= 1
        for lag in range(0, out.shape[1], LANES):
            count = xx = yy = real = imaginary = zero
            a0 = b0 = c0 = d0 = a_sum = b_sum = c_sum = d_sum = zero
            for n in range(max(first - lag - LANES, 0), min(stop - lag, x.shape[1])):
                # x is a + jb and y is c + jd, each less its first shared sample.
                a, c = zero + x[0, n], load(y, (0, lag + n))
                shared, unset = absolute(a + c) >= 0.0, count == 0.0
                if is_complex:
                    b, d = zero + x[1, n], load(y, (1, lag + n))
                    shared = shared & (absolute(b + d) >= 0.0)
                    b0, d0 = where(unset, b, b0), where(unset, d, d0)
                    b, d = where(shared, b - b0, 0.0), where(shared, d - d0, 0.0)
                a0, c0 = where(unset, a, a0), where(unset, c, c0)
                a, c = where(shared, a - a0, 0.0), where(shared, c - c0, 0.0)
                count, a_sum, c_sum = where(shared, count + 1.0, count), a_sum + a, c_sum + c
                xx, yy, real = xx + a * a, yy + c * c, real + a * c
                if is_complex:
                    b_sum, d_sum = b_sum + b, d_sum + d
                    xx, yy, real = xx + b * b, yy + d * d, real + b * d
                    imaginary += a * d - b * c
            xx -= (a_sum * a_sum + b_sum * b_sum) / count
            yy -= (c_sum * c_sum + d_sum * d_sum) / count
            real -= (a_sum * c_sum + b_sum * d_sum) / count
            imaginary -= (a_sum * d_sum - b_sum * c_sum) / count
            usable = (xx > 0.0) & (yy > 0.0) & (count > 2.0)
            norm = sqrt(xx) * sqrt(yy)
            store(out, (0, lag), count)
            store(out, (1, lag), where(usable, real / norm, 0.0))
            store(out, (2, lag), where(usable, imaginary / norm, 0.0))

    return kernel(correlations, is_complex)
