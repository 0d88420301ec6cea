"""One pass over each window that a bound has left, which costs a fraction of the definition."""

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import inline, kernel
from ...simd.lanes import add, sqrt
from ...simd.scaling import is_sound
from ...traverse.brackets import HIGH, LOW


@inline
def _plain(x: NDArray, y: NDArray, rounding: float) -> tuple[float, float]:
    squares = 0.0
    for i in range(len(x)):
        squares = add(squares, (x[i] - y[i]) * (x[i] - y[i]))
    if not is_sound(squares):
        return 0.0, np.inf
    return squares * (1.0 - rounding), squares * (1.0 + rounding)


@inline
def _normalized(x: NDArray, y: NDArray, rounding: float) -> tuple[float, float]:
    """2 − 2r. As `sliding.rounding` says, the spread errs by 1.5·rounding of the squares about the
    pivot. The product, and the query's own mean and norm, err by less."""
    pivot, total, squares, product = y[len(y) // 2], 0.0, 0.0, 0.0
    for i in range(len(x)):
        step = y[i] - pivot
        total, squares = add(total, step), add(squares, step * step)
        product = add(product, step * x[i])
    spread = squares - total * total / len(x)
    if not is_sound(spread):
        return 0.0, np.inf
    if product == 0.0:  # the query's row may be flat
        return 1.0 - 8.0 * rounding, np.inf
    apart, error = 2.0 - 2.0 * product / sqrt(len(x) * spread), 8.0 * rounding * squares / spread
    return max(apart - error, 0.0), apart + error


@kernel
def recheck(
    rows: NDArray,
    query: NDArray,
    normalized: bool,
    scalars: tuple[float, float, float],
    starts: NDArray,
    bounds: NDArray,
) -> int:
    """Move the `starts` that may be below the limit to the front, bracket them, and count them.

    A key is `unit` times the Euclidean distance, if `normalized` of rows with a norm of 1.
    """
    (limit, unit, rounding), length, kept = scalars, query.shape[1], 0
    for start in starts:
        low = high = 0.0
        for row in range(len(rows)):
            x, y = query[row], rows[row, start : start + length]
            least, most = _normalized(x, y, rounding) if normalized else _plain(x, y, rounding)
            low, high = low + least, high + most
        starts[kept], bounds[LOW, kept] = start, unit * sqrt(low)
        bounds[HIGH, kept] = unit * sqrt(high)
        kept += bounds[LOW, kept] < limit
    return kept
