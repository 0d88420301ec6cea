"""One less the cosine of the angle between two series: as they are, or about their means.

Between vectors with a mean square of 1, that is their squared distance over twice their size.
The key is its root, so that it can be bracketed as a Euclidean distance.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import add, sqrt
from ..simd.scaling import gains_to
from .base import BoundMeasure, Layout


@kernel
def _cosine_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    """By the distance between the unit vectors, which does not cancel for near twins."""
    y_gain = y_scale = 0.0
    for index in range(len(out)):
        x, y = left[i[index]], right[j[index]]
        (x_gain, x_scale), total = gains_to(x, 0.5), 0.0
        if index == 0 or j[index] != j[index - 1]:
            y_gain, y_scale = gains_to(y, 0.5)
        for row in range(x.shape[0]):
            for n in range(x.shape[1]):
                step = x[row, n] * x_gain * x_scale - y[row, n] * y_gain * y_scale
                total = add(total, step * step)
        out[index] = 1.0 if (x_scale == 0.0) != (y_scale == 0.0) else sqrt(total)


@kernel
def _correlation_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    """Of z-normalised rows, in which a flat one is all zeros."""
    for index in range(len(out)):
        x, y, total, live = left[i[index]], right[j[index]], 0.0, 0
        for row in range(len(x)):
            apart = xx = yy = 0.0
            for n in range(x.shape[1]):
                a, b = x[row, n], y[row, n]
                apart, xx, yy = add(apart, (a - b) * (a - b)), add(xx, a * a), add(yy, b * b)
            total += 2.0 * x.shape[1] if (xx == 0.0) != (yy == 0.0) else apart
            live += xx + yy > 0.0
        out[index] = sqrt(total / (2.0 * x.shape[1] * max(live, 1)))


class Angle(BoundMeasure):
    @property
    def gain(self) -> float:
        """The key over the Euclidean distance, where no row is all zeros."""
        return (2 * self.layout.size) ** -0.5

    def distances(self, keys: NDArray) -> NDArray:
        return np.square(keys, out=keys)

    def key_of(self, distance: float) -> float:
        return math.sqrt(distance)


class Correlation(Angle):
    """The mean of 1 − r over the channels. A channel that is flat on one side has r = 0, and one
    that is flat on both is left out."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, True)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        _correlation_pairs(left, i, right, j, keys)
        return keys


class Cosine(Angle):
    """A series of zeros is at 1 from any other, and at 0 from its like."""

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        _cosine_pairs(left, i, right, j, keys)
        return keys


def cosine(layout: Layout, normalize: bool) -> Angle:
    return (Correlation if normalize and layout.channels == 1 else Cosine)(layout, normalize)
