"""Samples at any rising times, read off on an even grid."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel

_WIDEST_BRIDGE = 1.75  # steps: wider than jitter makes one, and narrower than a missing row


@inline
def _value_at(times: NDArray, values: NDArray, after: int, time: float, step: float) -> float:
    """The line between the samples on either side, or beside a gap the one that is near."""
    before, after = max(after - 1, 0), min(after, len(times) - 1)
    since, until = time - times[before], times[after] - time
    left, right = values[before], values[after]
    if 0 < since + until < _WIDEST_BRIDGE * step and abs(left + right) < np.inf:
        return (until * left + since * right) / (since + until)
    if abs(since) < abs(until):
        return left if abs(since) <= 0.5 * step else np.nan
    return right if abs(until) <= 0.5 * step else np.nan


@kernel
def regrid(times: NDArray, values: NDArray, step: float, first: float, out: NDArray) -> None:
    """Fill `out[i]` with the value at the time `first + i`, or NaN where rows are missing.

    `step` is the usual spacing of `times`. Where that is finer than the grid, each value is the
    mean over its step of the grid, so that fast changes do not pass for slow ones.
    """
    points, after = max(round(1 / step), 1), 0
    for i in range(len(out)):
        total, count = 0.0, 0
        for point in range(points):
            time = first + i + (point - (points - 1) / 2) / points
            while after < len(times) and times[after] < time:
                after += 1
            value = _value_at(times, values, after, time, step)
            if abs(value) < np.inf:
                total, count = total + value, count + 1
        out[i] = total / count if count else np.nan
