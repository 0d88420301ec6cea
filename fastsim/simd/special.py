"""Exponentials and powers as plain float64 arithmetic, since libm's do not vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..runtime.compiler import inline
from .lanes import Value, absolute, elementwise, fill, maximum, minimum, sqrt, where

EPSILON = 2.0**-52
SINGLE_EPSILON = 2.0**-23
TINY = 1e-280
"""A sum of squares or powers below this may have lost terms to underflow."""
HUGE = 1e280
SAFE_RANGE: dict[type, tuple[float, float]] = {np.float64: (TINY, HUGE), np.float32: (1e-30, 1e30)}

_LN2 = math.log(2)
_ROUNDER = 2.0**52  # adding it rounds to a whole number, which lands in the lowest bits
_ROUNDER_BITS = 0x4330000000000000
_BIAS = 1023
_EXPM1_SERIES = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))


def _bits(builder: Any, value: ir.Value, *constants: int) -> list[ir.Value]:
    """The bits of `value`, then each constant in the same integer type."""
    word = ir.IntType(64)
    if not isinstance(value.type, ir.VectorType):
        return [builder.bitcast(value, word), *map(word, constants)]
    words = ir.VectorType(word, value.type.count)
    return [builder.bitcast(value, words), *(words([c] * words.count) for c in constants)]


@intrinsic
def _low_bits_to_exponent(typing: Any, value: Any) -> Any:
    def emit(builder: Any, a: ir.Value) -> ir.Value:
        return builder.bitcast(builder.shl(*_bits(builder, a, 52)), a.type)

    return elementwise(emit, value)


@intrinsic
def _exponent_to_low_bits(typing: Any, value: Any) -> Any:
    def emit(builder: Any, a: ir.Value) -> ir.Value:
        bits, shift, rounder = _bits(builder, a, 52, _ROUNDER_BITS)
        return builder.bitcast(builder.or_(builder.lshr(bits, shift), rounder), a.type)

    return elementwise(emit, value)


@inline
def _polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    total = fill(x, coefficients[0])
    for index in range(1, len(coefficients)):
        total = total * x + coefficients[index]
    return total


@inline
def _exp_parts(x: Value) -> tuple[Value, Value]:
    """A power of two and a remainder, with exp(x) = power·(1 + remainder). x is held to ±700."""
    held = minimum(maximum(x, -700.0), 700.0)
    shifted = held * (1 / _LN2) + (_ROUNDER + _BIAS)
    rest = held - (shifted - (_ROUNDER + _BIAS)) * _LN2
    return _low_bits_to_exponent(shifted), rest * _polynomial(rest, _EXPM1_SERIES)


@inline
def _log(x: Value) -> Value:
    exponent = _exponent_to_low_bits(x * math.sqrt(2)) - (_ROUNDER + _BIAS)
    mantissa = x * _low_bits_to_exponent((_ROUNDER + _BIAS) - minimum(exponent, 1022.0))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * _LN2 + ratio * _polynomial(ratio * ratio, _ATANH_SERIES)


@inline
def power(base: Value, exponent: float) -> Value:
    """base ** exponent for base ≥ 0, to 1e-12 where the result lies between TINY and HUGE."""
    scale, remainder = _exp_parts(_log(base) * exponent)
    return scale + scale * remainder


@inline
def exp_and_less_one(x: Value) -> tuple[Value, Value]:
    """exp(x), which is 0 below 1e-304, and exp(x) − 1 with no cancellation."""
    scale, remainder = _exp_parts(x)
    return where(x < -700.0, 0.0, scale + scale * remainder), (scale - 1.0) + scale * remainder


@inline
def tanh(x: Value) -> Value:
    grown = exp_and_less_one(2.0 * x)[1]
    return grown / (grown + 2.0)


@inline
def hypot(a: Value, b: Value) -> Value:
    """√(a² + b²), where the squares may overflow or underflow. NaN passes through."""
    size = absolute(a) + absolute(b)
    one = fill(size, 1.0)
    up, down = size < 1e-140, size > 1e140
    gain = where(up, 2.0**600, where(down, 2.0**-600, one))
    a, b = a * gain, b * gain
    return sqrt(a * a + b * b) * where(up, 2.0**-600, where(down, 2.0**600, one))


@inline
def unit_gain(peak: float) -> float:
    """A power of two, hence an exact factor, that brings `peak` near 1."""
    exponent = _exponent_to_low_bits(peak) - (_ROUNDER + _BIAS)
    return _low_bits_to_exponent((_ROUNDER + _BIAS) - minimum(exponent, 1022.0))
