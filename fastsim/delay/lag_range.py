"""The arithmetic of lags."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from .. import checks


class LagRange(NamedTuple):
    """The lags from `low` to `high`, inclusive. At a lag, x[n] meets y[n + lag]."""

    low: int
    high: int

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def widened(self, margin: int) -> "LagRange":
        return LagRange(self.low - margin, self.high + margin)

    def within(self, other: "LagRange") -> "LagRange":
        return LagRange(max(self.low, other.low), min(self.high, other.high))

    def part(self, other: "LagRange") -> slice:
        """Where the lags of `other` lie in a curve over this range."""
        return slice(other.low - self.low, other.high - self.low + 1)


def all_lags(x_length: int, y_length: int) -> LagRange:
    return LagRange(1 - x_length, y_length - 1)


def overlap(x: Any, y: Any, lag: int) -> tuple[int, int]:
    """The stretch of x that meets y."""
    return max(0, -lag), min(x.length, y.length - lag)


def new_curve(lag_range: LagRange, dtype: type) -> NDArray:
    return checks.allocate((lag_range.size,), dtype, "Limit the lags with max_lag.")
