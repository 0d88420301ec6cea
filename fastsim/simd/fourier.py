"""The real, orthonormal Fourier transform."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, kernel
from ..runtime.scratch import Scratch
from . import fft
from .lanes import sqrt


@kernel
def _take_levels(rows: NDArray, levels: NDArray) -> None:
    """An offset belongs to the first coefficient alone, so keep its rounding from the others."""
    for row in range(len(rows)):
        level = levels[row] = rows[row, 0]
        for i in range(rows.shape[1]):
            rows[row, i] -= level


@functools.cache
def _scale(precision: type) -> Kernel:
    """A kernel for the mean's term, then each frequency's real and imaginary `parts`."""

    def scale(parts: NDArray, levels: NDArray, length: int, out: NDArray) -> None:
        # A frequency stands for its mirror image too, except at 0 and Nyquist, which are real.
        gain, root = sqrt(2 / length), sqrt(length)
        for row in range(len(out)):
            for i in range(out.shape[1]):
                out[row, i] = parts[row, i + 1] * gain
            if length % 2 == 0 and out.shape[1] == length:
                out[row, length - 1] = parts[row, length] / root
            out[row, 0] = (parts[row, 0] / length + levels[row]) * root

    return kernel(scale, precision)


def coefficients(rows: NDArray, out: NDArray, scratch: Scratch) -> None:
    """Fill `out` with the first coefficients of each of the `rows`, which it overwrites."""
    (count, length), levels = rows.shape, np.empty(len(rows))
    _take_levels(rows, levels)
    spectra = scratch.array("spectra", (count, length // 2 + 1), np.complex128)
    precision: type = out.dtype.type
    _scale(precision)(fft.forward(rows, spectra).view(np.float64), levels, length, out)
