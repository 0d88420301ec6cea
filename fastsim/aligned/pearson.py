"""Pearson's correlation of aligned signals. Two flat stretches give 1, and one alone gives 0."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import absolute, add, sqrt, where
from ..simd.moments import COUNT, ORIGIN, SCATTER, SHIFT

_NEAR = 16  # an origin whose squared distance from the mean is this many variances costs 4 bits


@kernel
def correlation(xy: float, xx: float, yy: float) -> float:
    ratio = xy / (sqrt(xx) * sqrt(yy))
    ratio = where(ratio > 1.0, 1.0, where(ratio < -1.0, -1.0, ratio))
    flat = where(xx + yy == 0.0, 1.0, 0.0) + (xx + yy) * 0.0  # the last term keeps a gap's NaN
    return where((xx == 0.0) | (yy == 0.0), flat, ratio)


@kernel
def add_correlations(sums: NDArray, width: int, weight: float, out: NDArray) -> None:
    """Add `weight` times each window's r, from Σx, Σx², Σy, Σy², Σx, Σxy about its pivot."""
    x, xx, y, yy, xy = sums[0], sums[1], sums[2], sums[3], sums[5]
    for i in range(len(out)):
        x_mean, y_mean = x[i] / width, y[i] / width
        ratio = correlation(xy[i] - x_mean * y[i], xx[i] - x_mean * x[i], yy[i] - y_mean * y[i])
        out[i] += weight * ratio


@inline
def _are_shared(a: float, b: float) -> bool:
    return (absolute(a) < np.inf) & (absolute(b) < np.inf)


@kernel
def shared_moments(x: NDArray, y: NDArray, out: NDArray) -> None:
    """The moments of x and y, as `simd.moments` lays them out, over the times that both have."""
    x_first = y_first = x_shift = y_shift = count = xx = yy = xy = 0.0
    for i in range(len(x)):
        if _are_shared(x[i], y[i]):
            x_first, y_first = x[i], y[i]
            break
    for _ in range(2):
        count = x_sum = y_sum = xx = yy = xy = 0.0
        for i in range(len(x)):
            shared = _are_shared(x[i], y[i])
            a = where(shared, (x[i] - x_first) - x_shift, 0.0)
            b = where(shared, (y[i] - y_first) - y_shift, 0.0)
            count, x_sum, y_sum = add(count, where(shared, 1.0, 0.0)), add(x_sum, a), add(y_sum, b)
            xx, yy, xy = add(xx, a * a), add(yy, b * b), add(xy, a * b)
        x_step, y_step = x_sum / max(count, 1.0), y_sum / max(count, 1.0)
        x_shift, y_shift = x_shift + x_step, y_shift + y_step
        xx, yy, xy = xx - x_step * x_sum, yy - y_step * y_sum, xy - x_step * y_sum
        # Only a first sample far from the mean, such as a spike, makes those cancel.
        if x_step * x_sum <= _NEAR * xx and y_step * y_sum <= _NEAR * yy:
            break
    out[COUNT, 0] = out[COUNT, 1] = count
    out[ORIGIN, 0], out[ORIGIN, 1], out[SHIFT, 0], out[SHIFT, 1] = (
        x_first,
        y_first,
        x_shift,
        y_shift,
    )
    out[SCATTER, 0], out[SCATTER, 1], out[SCATTER + 1, 0], out[SCATTER + 1, 1] = xx, xy, xy, yy
