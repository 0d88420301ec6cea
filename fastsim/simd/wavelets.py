"""The periodic wavelet transform, the only edge mode that adds no values and stays orthonormal."""

from numpy.typing import NDArray

from ..runtime.compiler import kernel


@kernel
def decompose(rows: NDArray, low: NDArray, high: NDArray, work: NDArray) -> None:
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
