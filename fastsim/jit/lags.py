"""Kernels that turn two signals into a function of the lag between them."""

import functools

import numpy as np
from numpy.typing import NDArray

from .compiler import Kernel, kernel
from .lanes import LANES, absolute, add, fill, load, maximum, sqrt, store, swap_pairs, where
from .special import unit_gain

_ALTERNATING = np.resize([1.0, -1.0], LANES)


@kernel
def summarise(row: NDArray) -> tuple[float, ...]:
    """Of the finite samples: their count, mean and deviation, how many gaps follow one, and the
    largest distance from the mean."""
    first = count = total = peak = squares = breaks = far = 0.0
    for i in range(len(row)):
        if absolute(row[i]) < np.inf:
            first = row[i]
            break
    for i in range(len(row)):
        present = absolute(row[i]) < np.inf
        step = where(present, row[i] - first, 0.0)
        count, total = add(count, where(present, 1.0, 0.0)), add(total, step)
        peak = maximum(peak, absolute(step))
    shift, gain = total / max(count, 1.0), unit_gain(peak)
    for i in range(len(row)):
        step = where(absolute(row[i]) < np.inf, ((row[i] - first) - shift) * gain, 0.0)
        squares, far = add(squares, step * step), maximum(far, absolute(step))
    if count < len(row):
        for i in range(1, len(row)):
            breaks += absolute(row[i - 1]) < np.inf and not absolute(row[i]) < np.inf
    return count, first + shift, sqrt(squares / max(count, 1.0)) / gain, breaks, far / gain


@kernel
def condition(row: NDArray, mean: float, taps: NDArray, missing: float, out: NDArray) -> None:
    """Filter `row` less its mean, which it overwrites. What touches a gap becomes `missing`."""
    if len(taps) == 1:
        for i in range(len(out)):
            value = (row[i] - mean) * taps[0]
            out[i] = where(absolute(value) < np.inf, value, missing)
        return
    for i in range(len(row)):
        row[i] -= mean
    whole = len(out) - len(out) % LANES
    for i in range(0, whole, LANES):
        lanes = fill(out, 0.0)
        for j in range(len(taps)):
            lanes += load(row, (i + j,)) * taps[j]
        store(out, (i,), where(absolute(lanes) < np.inf, lanes, missing))
    for i in range(whole, len(out)):
        value = 0.0
        for j in range(len(taps)):
            value += row[i + j] * taps[j]
        out[i] = where(absolute(value) < np.inf, value, missing)


@kernel
def add_lagged_products(rows: NDArray, whole: NDArray, moments: NDArray) -> None:
    """Add Σ x[n + i]·x[n + j] over the n where no such sample is NaN. It overwrites the rows."""
    for row in range(len(rows)):
        x, clean = rows[row], 0
        for n in range(len(x)):
            if absolute(x[n]) < np.inf:
                clean += 1
            else:
                clean, x[n] = 0, 0.0
            whole[max(n + 1 - len(moments), 0)] = clean >= len(moments)
        for i in range(len(moments)):
            for j in range(i + 1):
                early, late, total = x[j:], x[i:], 0.0
                for n in range(len(whole)):
                    total = add(total, whole[n] * early[n] * late[n])
                moments[j, i] = moments[i, j] = moments[i, j] + total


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
        zero = fill(out, 0.0)
        for lag in range(0, out.shape[1], LANES):
            count = xx = yy = real = imaginary = zero
            a0 = b0 = c0 = d0 = a_sum = b_sum = c_sum = d_sum = zero
            for n in range(x.shape[1]):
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


@kernel
def block_extremes(curve: NDArray, size: int, out: NDArray) -> None:
    """For each block of `size` values: the highest, minus the lowest, and the mean square."""
    for block in range(out.shape[1]):
        values = curve[block * size : (block + 1) * size]
        top, bottom, squares = values[0], -values[0], 0.0
        for i in range(len(values)):
            top, bottom = maximum(top, values[i]), maximum(bottom, -values[i])
            squares = add(squares, values[i] * values[i])
        out[0, block], out[1, block], out[2, block] = top, bottom, squares / len(values)


@kernel
def climb(
    spectrum: NDArray, frequencies: NDArray, weights: NDArray, offset: float, magnitude: bool
) -> tuple[float, complex, float]:
    """Newton's method for the peak near `offset` of Σ weights·spectrum·exp(j·frequencies·offset).

    It climbs the real part or the `magnitude`, and returns the offset, the unweighted sum there,
    and the real part's curvature.
    `frequencies` rise in equal steps, but for one jump back.
    """
    start, plain, bend = offset, 0j, 0j
    for _ in range(12):
        value = slope = bend = plain = 0j
        turn, step = 1 + 0j, np.exp(1j * frequencies[1] * offset)
        for i in range(len(spectrum)):
            if i and frequencies[i] < frequencies[i - 1]:
                turn = np.exp(1j * frequencies[i] * offset)
            term = spectrum[i] * turn
            plain, term, turn = plain + term, term * weights[i], turn * step
            value += term
            slope += term * frequencies[i]
            bend += term * frequencies[i] ** 2
        phase = value.conjugate() if magnitude else 1 + 0j
        rise, curvature = -(slope * phase).imag, (bend * phase).real
        if magnitude:
            curvature -= abs(slope) ** 2
        move = rise / curvature if curvature > 0.0 else 0.25 * np.sign(rise)
        moved = min(max(offset + min(max(move, -0.4), 0.4), start - 1.0), start + 1.0)
        if abs(moved - offset) < 1e-5:
            return moved, plain, bend.real
        offset = moved
    return offset, plain, bend.real


@kernel
def surroundings(curve: NDArray, index: int, near: int, far: int) -> tuple[float, float]:
    """The root mean square of the curve, and of its steps, from `near` to `far` off a peak."""
    squares = steps = 0.0
    for side in (curve[index - far : index - near + 1], curve[index + near : index + far + 1]):
        for i in range(len(side) - 1):
            squares, steps = add(squares, side[i] ** 2), add(steps, (side[i + 1] - side[i]) ** 2)
    return sqrt(squares / (2 * (far - near))), sqrt(steps / (2 * (far - near)))
