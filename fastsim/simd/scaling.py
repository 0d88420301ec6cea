"""Centring and scaling samples, so that their squares neither cancel nor leave float64's range.

A sum of squares between TINY and HUGE is sound. One outside is taken again on samples that a power
of two, which changes no digit, has brought near 1.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from .lanes import Value, absolute, add, maximum, sqrt, where
from .special import HUGE, TINY, unit_gain

_MODERATE = 200  # levels within 2^±200 leave room for products, also of much quieter samples
_EXPONENT_OF_ZERO = -2000  # below every float's, so that silence never sets a common scale


@inline
def largest(rows: NDArray) -> float:
    """The largest finite magnitude."""
    peak = 0.0
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            size = absolute(rows[row, i])
            peak = maximum(peak, where(size < np.inf, size, 0.0))
    return peak


@kernel
def peak(rows: NDArray) -> float:
    return largest(rows)


@inline
def is_sound(sum_of_squares: Value) -> Value:
    return (sum_of_squares > TINY) & (sum_of_squares < HUGE)


@inline
def pair_gain(x: NDArray, y: NDArray) -> float:
    """The power of two that brings the peak of two series near 1."""
    return unit_gain(max(largest(x), largest(y)))


def unit_exponent(*series: NDArray) -> int:
    """The exponent of the power of two that is just above the peak of some rows."""
    return math.frexp(max(map(peak, series)))[1]


def is_moderate(sum_of_squares: float) -> bool:
    """Whether samples with this sum need no `in_range`."""
    return 4.0**-_MODERATE < sum_of_squares < 4.0**_MODERATE


def in_range(level: float, *series: NDArray) -> tuple[list[NDArray], int]:
    """Series of about this `level` over a power of two that keeps their products in range, and
    its exponent. Those of a moderate level are not copied."""
    exponent = math.frexp(level)[1]
    if abs(exponent) < _MODERATE:
        return list(series), 0 if level else _EXPONENT_OF_ZERO
    with np.errstate(over="ignore"):
        return [np.ldexp(each, -exponent) for each in series], exponent


def total_of_squares(parts: Sequence, exponents: Sequence[int]) -> NDArray:
    """Add up rows of products, each from series that were put `in_range` by its own exponent.

    The total is in the largest of their units, so only its ratios have meaning.
    """
    return np.ldexp(parts, 2 * np.subtract(exponents, max(exponents))[:, None]).sum(axis=0)


@inline
def _centre(row: NDArray) -> None:
    # Taking a sample off first is exact on an offset, and leaves a flat row all zeros.
    first, total = row[0], 0.0
    for i in range(len(row)):
        total = add(total, row[i] - first)
    mean = total / len(row)
    for i in range(len(row)):
        row[i] = (row[i] - first) - mean


@kernel
def centre(groups: NDArray, rescale: bool) -> None:
    """Take off each row's mean in place, and perhaps scale each group of rows to a peak near 1."""
    for index in range(len(groups)):
        rows = groups[index]
        for row in range(len(rows)):
            _centre(rows[row])
        if rescale:
            gain = unit_gain(largest(rows))
            for row in range(rows.shape[0]):
                for i in range(rows.shape[1]):
                    rows[row, i] *= gain


@kernel
def squares_by_row(rows: NDArray, out: NDArray) -> None:
    for row in range(np.uint64(len(rows))):
        total = 0.0
        for i in range(np.uint64(rows.shape[1])):
            total = add(total, rows[row, i] * rows[row, i])
        out[row] = total


@inline
def _scaled_squares(rows: NDArray, gain: float) -> float:
    total = 0.0
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            scaled = rows[row, i] * gain
            total = add(total, scaled * scaled)
    return total


@inline
def gains_to(rows: NDArray, target: float) -> tuple[float, float]:
    """Two factors, to apply in turn, that give the sum of squares `target`. For zeros, one is 0."""
    gain = 1.0
    total = _scaled_squares(rows, gain)
    if not is_sound(total):
        gain = unit_gain(largest(rows))
        total = _scaled_squares(rows, gain)
    return gain, sqrt(target / total) if total > 0.0 else 0.0


@kernel
def standardise(groups: NDArray, centred: bool, target: float) -> None:
    """Scale each group of rows in place to the sum of squares `target`. Zeros stay zeros."""
    for index in range(len(groups)):
        rows = groups[index]
        if centred:
            for row in range(len(rows)):
                _centre(rows[row])
        gain, scale = gains_to(rows, target)
        for row in range(rows.shape[0]):
            for i in range(rows.shape[1]):
                rows[row, i] = rows[row, i] * gain * scale
