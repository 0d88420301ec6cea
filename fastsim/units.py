"""Numbers for people to read: with a unit, and as many digits as their error warrants."""

import math

_UNITS = ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9), ("ps", 1e-12)
_USUAL_DIGITS, _MOST_DIGITS = 4, 12
FINEST_LAG = FINEST_DRIFT = 0.003
"""In samples and in ppm. A clean copy has an error of about 0, which would call for every digit."""


def _decimals(value: float, error: float) -> int:
    """Down to the error's first digit, or to its second if the first is a 1 or a 2."""
    size = math.floor(math.log10(abs(value))) + 1 if value else 1
    if not 0 < error < math.inf:
        return max(_USUAL_DIGITS - size, 0)
    return max(min(-math.floor(math.log10(error / 2.95)), _MOST_DIGITS - size), 0)


def number(value: float, error: float = math.nan, *, with_error: bool = False) -> str:
    """Without an error, it has up to four digits.

    >>> number(7.2713, 0.04), number(45.0312, 0.012, with_error=True)
    ('7.27', '45.031 ± 0.012')
    """
    if not math.isfinite(value):
        return str(value)
    decimals = _decimals(value, error)
    text = f"{value:z.{decimals}f}"
    if math.isnan(error) and decimals:
        text = text.rstrip("0").rstrip(".")
    return f"{text} ± {error:.{decimals}f}" if with_error and not math.isnan(error) else text


def duration(seconds: float, error: float = math.nan, *, with_error: bool = False) -> str:
    """In the largest unit, up to seconds, of which there is at least one.

    >>> duration(0.0072713, 4e-5), duration(137.2e-6, 3e-6, with_error=True)
    ('7.27 ms', '137 ± 3 µs')
    """
    if not math.isfinite(seconds):
        return str(seconds)
    size = max(abs(seconds), error if math.isfinite(error) else 0) or 1
    name, unit = next((each for each in _UNITS if size >= 0.9995 * each[1]), _UNITS[-1])
    return f"{number(seconds / unit, error / unit, with_error=with_error)} {name}"
