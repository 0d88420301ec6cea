"""Kernels that find a curve's peaks, and place them between its samples."""

import numpy as np
from numpy.typing import NDArray

from .compiler import inline, kernel
from .lanes import absolute, add, maximum, sqrt, where

BLOCK = 256
_NEIGHBOURS = 4  # blocks on each side


@kernel
def outstanding_blocks(curve: NDArray, sign: int, work: NDArray) -> tuple[int, int, int]:
    """The blocks whose peak is highest: outright, against their neighbours, and against themselves.

    A `sign` of 0 takes peaks of both signs. `work` has two rows, with a value for each block.
    """
    count, loudest = work.shape[1], 0.0
    for block in range(count):
        values, top, squares = curve[block * BLOCK : (block + 1) * BLOCK], -1e300, 0.0
        for i in range(len(values)):
            top = maximum(top, where(sign == 0, absolute(values[i]), sign * values[i]))
            squares = add(squares, values[i] * values[i])
        work[0, block], work[1, block] = top, squares / len(values)
        loudest = maximum(loudest, work[1, block])
    floor, outright, widely, locally = 1e-12 * loudest + 1e-300, 0, 0, 0
    most_widely = most_locally = -np.inf
    for block in range(count):
        top, around = work[0, block], 0.0
        for other in range(max(block - _NEIGHBOURS, 0), min(block + _NEIGHBOURS + 1, count)):
            around += work[1, other] / (2 * _NEIGHBOURS + 1)
        if top > work[0, outright]:
            outright = block
        if top / sqrt(around + floor) > most_widely:
            most_widely, widely = top / sqrt(around + floor), block
        if top / sqrt(work[1, block] + floor) > most_locally:
            most_locally, locally = top / sqrt(work[1, block] + floor), block
    if count <= 2 * _NEIGHBOURS + 1:
        return outright, outright, outright
    return outright, widely, locally


@kernel
def list_peaks(curve: NDArray, sign: int, least: float, out: NDArray) -> int:
    """Count the peaks of `sign` above `least`, and list each one's index and its squared height
    between the samples."""
    count = 0
    for i in range(1, len(curve) - 1):
        before, at, after = sign * curve[i - 1], sign * curve[i], sign * curve[i + 1]
        if at > least and at > before and at >= after:
            # A cosine through three samples is exact for a narrow band.
            cosine = min(max((before + after) / (2 * at), -0.9), 0.999)
            out[count, 0] = i
            out[count, 1] = at * at + (after - before) * (after - before) / (
                4 - 4 * cosine * cosine
            )
            count += 1
    return count


@inline
def _scaled(value: complex, gain: float) -> complex:
    """Half the work of `value * gain`, which numba does as a complex product."""
    return complex(value.real * gain, value.imag * gain)


@kernel
def climb(
    spectrum: NDArray, terms: NDArray, offset: float, sign: int, magnitude: bool
) -> tuple[float, complex, float]:
    """Newton's method for the peak near `offset` of Σ weights·spectrum·exp(j·frequencies·offset).

    The rows of `terms` are the frequencies, which rise in equal steps but for one jump back; how
    often each counts; and the weights. It climbs `sign` times the real part, or the `magnitude`,
    and returns the offset, the unweighted sum there, and the real part's curvature.
    """
    frequencies, counts, weights = terms[0], terms[1], terms[2]
    start, plain, bend = offset, 0j, 0j
    for _ in range(12):
        value = slope = bend = plain = 0j
        turn, step = 1 + 0j, np.exp(1j * frequencies[1] * offset)
        for i in range(len(spectrum)):
            if i and frequencies[i] < frequencies[i - 1]:
                turn = np.exp(1j * frequencies[i] * offset)
            term = _scaled(spectrum[i] * turn, counts[i])
            plain, term, turn = plain + term, _scaled(term, sign * weights[i]), turn * step
            value += term
            slope += _scaled(term, frequencies[i])
            bend += _scaled(term, frequencies[i] * frequencies[i])
        phase = value.conjugate() if magnitude else 1 + 0j
        rise, curvature = -(slope * phase).imag, (bend * phase).real
        if magnitude:
            curvature -= (slope * slope.conjugate()).real
        move = rise / curvature if curvature > 0.0 else 0.25 * ((rise > 0.0) - (rise < 0.0))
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
