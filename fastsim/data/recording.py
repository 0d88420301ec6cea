"""Samples with what is known about them: the one form that every file and labelled input takes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True, eq=False)
class Recording:
    """The samples of a file, and what it says about them. Every call takes one for a series."""

    data: Any = field(repr=False)
    """`(time,)` or `(channels, time)`; of a collection, `(cases, time)`. Gaps are NaN."""
    rate: float | None
    """Samples a second, from the file's header or an evenly spaced time column."""
    channels: tuple[str, ...]
    """The name of each channel or case. One that has no name goes by its number."""
    time: Any = field(default=None, repr=False)
    """Each sample's time: dates, numbers in the file's own unit, or text that is no full date."""
    labels: NDArray | None = field(default=None, repr=False)
    """The class or name of each case of a collection."""
    time_unit: float | None = field(default=None, repr=False)
    """The seconds in one unit of times that are numbers, if that is known."""
    ticks: NDArray | None = field(default=None, repr=False)
    """Where `time` is text or objects: the same as NumPy dates or numbers, if it has a reading."""
    zone: str | None = field(default=None, repr=False)
    """The time zone that the source stated. Its NumPy dates are then in UTC."""
    calendar: str | None = field(default=None, repr=False)
    """A climate model's own calendar, such as `noleap`, in which `ticks` count from 1970."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.data, dtype, copy=copy)

    def squeezed(self) -> "Recording":
        """The same, with a lone channel in memory as `(time,)`."""
        is_lone = isinstance(self.data, np.ndarray) and self.data.shape[:-1] == (1,)
        return replace(self, data=self.data[0]) if is_lone else self


def numbered(count: int) -> tuple[str, ...]:
    """The names of channels that have none."""
    return tuple(map(str, range(count)))
