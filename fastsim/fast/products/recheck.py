"""One pass over each window that a bound has left, which costs a fraction of the definition."""

from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...simd.lanes import add, sqrt, where
from ...simd.scaling import is_sound
from ...simd.special import HUGE, TINY


@kernel
def recheck(
    rows: NDArray, query: NDArray, normalized: bool, bar: float, rounding: float, starts: NDArray
) -> int:
    """Keep at the front the `starts` whose squared distance may be within `bar`, and count them.

    If `normalized`, a row that varies on both sides adds 2 − 2r. As `sliding.rounding` says, the
    spread errs by 1.5·rounding of the squares about the pivot, and the product by less.
    """
    if not TINY < bar < HUGE:
        return len(starts)
    length, kept = query.shape[1], 0
    for start in starts:
        apart = 0.0
        for row in range(len(rows)):
            x, y = query[row], rows[row, start : start + length]
            total = squares = product = 0.0
            if normalized:
                pivot = y[length // 2]
                for i in range(length):
                    step = y[i] - pivot
                    total, squares = add(total, step), add(squares, step * step)
                    product = add(product, step * x[i])
                spread = squares - total * total / length
                # At right angles the term is 1, and not 2, since the query's row may be flat.
                term = where(product == 0.0, 1.0, 2.0 - 2.0 * product / sqrt(length * spread))
                term -= 8.0 * rounding * squares / spread
                apart += where(is_sound(spread) & (term > 0.0), term, 0.0)
            else:
                for i in range(length):
                    squares = add(squares, (x[i] - y[i]) * (x[i] - y[i]))
                apart += squares
        starts[kept] = start
        kept += not apart > bar * (1.0 + len(rows) * rounding)
    return kept
