"""A series as a level, a slope and a rest, which are at right angles to each other.

So a squared distance is the sum of three, and only the rests need a dot product. On a meter or a
ramp the rests are small, and so is that product's error. The dot product of a query's rest with a
window does not change if any line is first taken off the window.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import inline, kernel
from ...simd.lanes import absolute, add, sqrt


@inline
def ramp_norm(length: int) -> float:
    """The norm of 0, 1, 2 and so on, less their mean."""
    return sqrt(length * (float(length) * length - 1.0) / 12.0)


@inline
def take_off_chord(source: NDArray, filled: int, out: NDArray) -> tuple[float, float]:
    """Write `source` less the chord of its samples, of which only `filled` count, and then zeros.

    The line is put on a grid on which all its values are exact, so each result errs by half an
    EPSILON of itself. Returns the slope, and the results' sum of squares.
    """
    last = max(min(len(source), filled) - 1, 0)
    slope = (source[last] - source[0]) / max(last, 1)
    rounder = 4.0 * (absolute(source[0]) + absolute(slope) * len(source))
    level, slope, squares = (source[0] + rounder) - rounder, (slope + rounder) - rounder, 0.0
    for i in range(len(source)):
        out[i] = source[i] - (level + slope * i)
        squares = add(squares, out[i] * out[i])
    padding = out[len(source) :]
    for i in range(len(padding)):
        padding[i] = 0.0
    return slope, squares


FIRST, LEVEL, SLOPE, REST = range(4)
"""A row's parts: its first sample, its mean less that, its length along the centred ramp, and the
norm of its rest."""


@kernel
def _split(rows: NDArray, parts: NDArray, rests: NDArray) -> None:
    length = rows.shape[1]
    middle, ramp = (length - 1) / 2, ramp_norm(length)
    for row in range(len(rows)):
        rest = rests[row]
        slope, _ = take_off_chord(rows[row], length, rest)
        level = slope * middle - rest[0]
        for _ in range(2):  # the second takes off what the first one's rounding left
            total = moment = 0.0
            for i in range(length):
                total, moment = add(total, rest[i]), add(moment, rest[i] * (i - middle))
            shift, tilt, squares = total / length, moment / (ramp * ramp), 0.0
            for i in range(length):
                rest[i] -= shift + tilt * (i - middle)
                squares = add(squares, rest[i] * rest[i])
            level, slope = level + shift, slope + tilt
        parts[row, FIRST], parts[row, LEVEL] = rows[row, 0], level
        parts[row, SLOPE], parts[row, REST] = slope * ramp, sqrt(squares)


class Split(NamedTuple):
    parts: NDArray
    rests: NDArray

    @classmethod
    def of(cls, rows: NDArray, normalized: bool) -> "Split":
        """Of a query's rows. If they are `normalized`, each channel is taken with a norm of 1."""
        parts, rests = np.empty((len(rows), 4)), np.empty(rows.shape)
        _split(rows, parts, rests)
        if normalized:
            parts /= math.sqrt(rows.shape[1])
            rests /= math.sqrt(rows.shape[1])
        return cls(parts, rests)

    def is_straight(self, share: float) -> bool:
        """Whether some row's line leaves less than this share of its squares."""
        return bool((self.parts[:, REST] ** 2 < share * self.parts[:, SLOPE] ** 2).any())
