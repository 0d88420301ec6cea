"""Time stamps, and the rate that even ones show."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_BLOCK = 1 << 16


class EvenTimes:
    """The dates of samples taken at `rate` from `start`, computed as they are indexed."""

    dtype, ndim = np.dtype("datetime64[ns]"), 1

    def __init__(
        self, start: np.datetime64, rate: float, length: int, skews: dict[str, float] | None = None
    ) -> None:
        self.start, self.rate, self.shape = start.astype(self.dtype), rate, (length,)
        self._skews = skews or {}  # the fraction of a step by which each named channel is later

    def of_channel(self, name: str) -> "EvenTimes":
        skew = np.timedelta64(round(self._skews.get(name, 0) * 1e9 / self.rate), "ns")
        return EvenTimes(self.start + skew, self.rate, len(self))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            rows = np.arange(*index.indices(len(self)))
        else:
            rows = np.asarray(index)
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            if np.any((rows >= len(self)) | (rows < -len(self))):
                raise IndexError(f"There are only {len(self)} samples.")
            rows = rows % len(self)
        return self.start + np.rint(rows * (1e9 / self.rate)).astype("timedelta64[ns]")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"EvenTimes({self.start}, rate={self.rate:g}, length={len(self)})"


def elapsed(ticks: NDArray, origin: Any) -> NDArray:
    """`ticks − origin` as floats: in seconds for dates, and NaN where a stamp is missing."""
    if ticks.dtype.kind in "Mm":
        return (ticks - origin) / np.timedelta64(1, "s")
    # Unsigned integers would wrap, and large ones would be rounded if they were converted first.
    exact = np.int64 if ticks.dtype.kind in "iu" else np.float64
    return np.subtract(ticks, origin, dtype=exact, casting="unsafe").astype(float, copy=False)


def even_step(ticks: NDArray) -> float | None:
    """The time from one row to the next, if it is the same throughout but for jitter.

    It is in seconds for dates. Rows without a stamp are passed over.
    """
    first, last = 0, len(ticks) - 1
    if last > 0 and np.isnan(ticks[[first, last]]).any():
        first, last = int(np.isnan(ticks).argmin()), last - int(np.isnan(ticks[::-1]).argmin())
    if last <= first:
        return None
    step = float(elapsed(ticks[last : last + 1], ticks[first])[0] / (last - first))
    if not 0 < step < np.inf:
        return None
    for start in range(first, last, _BLOCK):
        times = elapsed(ticks[start : start + _BLOCK + 1], ticks[first]) / step
        steps, rows = np.diff(times), np.arange(0, len(times), 1 + (last - first) // 1000)
        is_off = np.fmin.reduce(steps) <= 0.5 or np.fmax.reduce(steps) >= 1.5
        if is_off or np.any(np.abs(times[rows] - (rows + start - first)) > 1):
            return None
    return step


def rate_of(step: float) -> float:
    """Samples a second, without the rounding errors of the stamps' arithmetic."""
    return float(f"{1 / step:.12g}")


def even_rate(ticks: NDArray, unit: float | None = None) -> float | None:
    """The rate of evenly spaced dates, or of numbers that count in `unit` seconds."""
    unit = 1.0 if ticks.dtype.kind in "Mm" else unit
    step = even_step(ticks) if unit else None
    return rate_of(step * unit) if step and unit else None
