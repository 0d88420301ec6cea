"""The means and centred products of some variables, pooled from parts of their samples.

A part's moments are one array with a column for each variable, and the rows below.
"""

from collections.abc import Iterable

from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel

COUNT, EXPONENT, ORIGIN, SHIFT, SCATTER = range(5)
"""The samples were divided by 2 ** EXPONENT. Their mean is ORIGIN + SHIFT, where ORIGIN is one of
them, so that an offset costs no digits. The rows from SCATTER on are the matrix Σ (a − ā)(b − b̄).
"""


@inline
def _raise_exponent(moments: NDArray, a: int, exponent: float) -> None:
    if exponent > moments[EXPONENT, a]:
        factor, moments[EXPONENT, a] = 2.0 ** (moments[EXPONENT, a] - exponent), exponent
        moments[ORIGIN, a] *= factor
        moments[SHIFT, a] *= factor
        for b in range(moments.shape[1]):
            moments[SCATTER + a, b] *= factor
            moments[SCATTER + b, a] *= factor


@kernel
def _absorb(total: NDArray, part: NDArray) -> None:
    """The update of Chan, Golub and LeVeque."""
    count, steps = total[COUNT, 0], part[SHIFT]
    share = part[COUNT, 0] / (count + part[COUNT, 0])
    for a in range(len(steps)):
        _raise_exponent(total, a, part[EXPONENT, a])
        _raise_exponent(part, a, total[EXPONENT, a])
        steps[a] = (part[ORIGIN, a] - total[ORIGIN, a]) + (part[SHIFT, a] - total[SHIFT, a])
        total[SHIFT, a] += share * steps[a]
        total[COUNT, a] += part[COUNT, a]
    for a in range(len(steps)):
        row, more, weight = total[SCATTER + a], part[SCATTER + a], count * share * steps[a]
        for b in range(len(steps)):
            row[b] += more[b] + weight * steps[b]


def pooled(parts: Iterable[NDArray]) -> NDArray | None:
    """The moments of all the parts, which it overwrites, or None if they have no samples."""
    filled = (part for part in parts if part[COUNT, 0])
    total = next(filled, None)
    for part in filled:
        _absorb(total, part)
    return total
