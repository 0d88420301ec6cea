"""The project's one FFT: DUCC, through rocket-fft. Every function transforms each row.

No inverse is divided by the length.
"""

import functools

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2c, c2r, r2c

from ..runtime.compiler import Kernel, kernel

_ROWS = np.array([1])


@functools.cache
def _transform(source_type: str, target_type: str, *contiguous: bool) -> Kernel:
    from_real, to_real = source_type in "fd", target_type in "fd"

    def transform(source: NDArray, target: NDArray, axes: NDArray, forward: bool) -> None:
        if from_real:
            r2c(source, target, axes, forward, 1.0, 1)
        elif to_real:
            c2r(source, target, axes, forward, 1.0, 1)
        else:
            c2c(source, target, axes, forward, 1.0, 1)

    return kernel(transform, np.dtype(source_type).name, np.dtype(target_type).name, *contiguous)


def _run(source: NDArray, target: NDArray, forward: bool) -> NDArray:
    contiguous = source.flags.c_contiguous, target.flags.c_contiguous
    _transform(source.dtype.char, target.dtype.char, *contiguous)(source, target, _ROWS, forward)
    return target


def bins(size: int, is_complex: bool) -> int:
    return size if is_complex else size // 2 + 1


def forward(rows: NDArray, out: NDArray | None = None) -> NDArray:
    """The spectra: one-sided for real rows, and whole for complex ones."""
    if out is None:
        out = np.empty((len(rows), bins(rows.shape[1], rows.dtype.kind == "c")), np.complex128)
    return _run(rows, out, True)


def inverse(spectra: NDArray, out: NDArray) -> NDArray:
    """The reverse of `forward`. The type of `out` says whether the spectra are one-sided."""
    return _run(spectra, out, False)
