"""The periodic wavelet transform, the only edge mode that adds no values and stays orthonormal.

PyWavelets supplies the filters. Its own loop takes three times as long on many short rows.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..runtime.scratch import Scratch

_FILTER_ERROR = 1e-9  # PyWavelets tabulates the symlets to about 1e-11, and dmey to only 1e-3


@kernel
def _decompose(rows: NDArray, low: NDArray, high: NDArray, work: NDArray) -> None:
    """Replace each row, whose length is a power of two, by its coefficients, coarsest first.

    `low` and `high` are the analysis filters, reversed. Each of the two rows of `work` has room
    for half a row and half a filter.
    """
    even, odd, reach = work[0], work[1], len(low) // 2 - 1
    for index in range(len(rows)):
        row, half = rows[index], rows.shape[1] // 2
        while half:
            for i in range(half + reach):
                even[i] = row[(2 * i - reach) & (2 * half - 1)]
                odd[i] = row[(2 * i + 1 - reach) & (2 * half - 1)]
            for taps, target in ((low, row[:half]), (high, row[half:])):
                for i in range(half):
                    target[i] = taps[0] * even[i] + taps[1] * odd[i]
                for j in range(1, reach + 1):
                    first, second, early, late = taps[2 * j], taps[2 * j + 1], even[j:], odd[j:]
                    for i in range(half):
                        target[i] += first * early[i] + second * late[i]
            half //= 2


def decomposition(name: str) -> Callable[[NDArray, NDArray, Scratch], None]:
    """The full decomposition by the wavelet `name`, for rows whose length is a power of two."""
    import pywt

    if not isinstance(name, str):
        raise TypeError(f"wavelet must be a name, such as 'db4', not {name!r:.60}.")
    valid = "Use haar or one of the db, sym and coif families, such as 'db4'."
    if name not in pywt.wavelist(kind="discrete"):
        raise ValueError(f"wavelet={name!r:.60} is not a discrete wavelet. {valid}")
    wavelet = pywt.Wavelet(name)
    taps = wavelet.dec_lo
    # An orthonormal filter has unit norm, and is orthogonal to its own even shifts.
    overlaps = np.correlate(taps, taps, "full")[len(taps) - 1 :: 2]
    overlaps[0] -= 1
    if not wavelet.orthogonal or np.abs(overlaps).max() > _FILTER_ERROR:
        raise ValueError(
            f"wavelet={name!r} is not from an exactly orthogonal family, so it may change "
            f"distances. {valid}"
        )

    low, high = np.array([wavelet.dec_lo[::-1], wavelet.dec_hi[::-1]])

    def coefficients(rows: NDArray, out: NDArray, scratch: Scratch) -> None:
        work = scratch.array("halves", (2, (rows.shape[1] + len(low)) // 2))
        _decompose(rows, low, high, work)
        out[...] = rows[:, : out.shape[1]]

    return coefficients
