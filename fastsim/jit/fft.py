"""The project's one FFT: DUCC, through rocket-fft. Every function transforms each row."""

import functools

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2c, c2r, r2c

from .compiler import Kernel, kernel

_ROWS = np.array([1])


@functools.cache
def _transform(routine: Kernel, precision: str) -> Kernel:
    forward_real, backward_real = routine is r2c, routine is c2r

    def transform(source: NDArray, target: NDArray, axes: NDArray, forward: bool) -> None:
        if forward_real:
            r2c(source, target, axes, forward, 1.0, 1)
        elif backward_real:
            c2r(source, target, axes, forward, 1.0, 1)
        else:
            c2c(source, target, axes, forward, 1.0, 1)

    return kernel(transform, routine, precision)


def rfft(rows: NDArray, out: NDArray | None = None) -> NDArray:
    if out is None:
        shape = len(rows), rows.shape[1] // 2 + 1
        out = np.empty(shape, np.result_type(rows, np.complex64))
    _transform(r2c, rows.dtype.name)(rows, out, _ROWS, True)
    return out


def irfft(spectra: NDArray, out: NDArray) -> NDArray:
    """The inverse of `rfft`, times the length of `out`'s rows."""
    _transform(c2r, out.dtype.name)(spectra, out, _ROWS, False)
    return out


def fft(rows: NDArray, out: NDArray, *, inverse: bool = False) -> NDArray:
    """The complex transform, which may work in place. The inverse is not divided by the length."""
    _transform(c2c, out.dtype.name)(rows, out, _ROWS, not inverse)
    return out
