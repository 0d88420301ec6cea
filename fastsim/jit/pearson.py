"""Pearson's correlation of aligned signals. Two flat stretches give 1, and one alone gives 0."""

import numpy as np
from numpy.typing import NDArray

from .compiler import kernel
from .lanes import absolute, add, sqrt, where


@kernel
def correlation(xy: float, xx: float, yy: float) -> float:
    ratio = xy / (sqrt(xx) * sqrt(yy))
    ratio = where(ratio > 1.0, 1.0, where(ratio < -1.0, -1.0, ratio))
    flat = where(xx + yy == 0.0, 1.0, 0.0) + (xx + yy) * 0.0
    return where((xx == 0.0) | (yy == 0.0), flat, ratio)


@kernel
def add_correlations(sums: NDArray, width: int, weight: float, out: NDArray) -> None:
    """Add `weight` times each window's r, from Σx, Σx², Σy, Σy², Σx, Σxy about its pivot."""
    x, xx, y, yy, xy = sums[0], sums[1], sums[2], sums[3], sums[5]
    for i in range(len(out)):
        x_mean, y_mean = x[i] / width, y[i] / width
        ratio = correlation(xy[i] - x_mean * y[i], xx[i] - x_mean * x[i], yy[i] - y_mean * y[i])
        out[i] += weight * ratio


@kernel
def shared_moments(x: NDArray, y: NDArray) -> tuple[float, ...]:
    """Over the times that neither signal lacks: their count; for x and then y, one sample and the
    mean less that sample; and the centred Σx², Σy² and Σxy."""
    x_first = y_first = count = x_sum = y_sum = xx = yy = xy = 0.0
    for i in range(len(x)):
        if absolute(x[i]) + absolute(y[i]) < np.inf:
            x_first, y_first = x[i], y[i]
            break
    for i in range(len(x)):
        shared = absolute(x[i]) + absolute(y[i]) < np.inf
        count = add(count, where(shared, 1.0, 0.0))
        x_sum = add(x_sum, where(shared, x[i] - x_first, 0.0))
        y_sum = add(y_sum, where(shared, y[i] - y_first, 0.0))
    x_shift, y_shift = x_sum / max(count, 1.0), y_sum / max(count, 1.0)
    for i in range(len(x)):
        shared = absolute(x[i]) + absolute(y[i]) < np.inf
        a = where(shared, (x[i] - x_first) - x_shift, 0.0)
        b = where(shared, (y[i] - y_first) - y_shift, 0.0)
        xx, yy, xy = add(xx, a * a), add(yy, b * b), add(xy, a * b)
    return count, x_first, x_shift, y_first, y_shift, xx, yy, xy
