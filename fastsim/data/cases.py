"""A collection of series, read a few cases at a time as float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit import samples
from . import storage
from .series import Series, as_numbers, check_type, copy_as_rows, gap_error, is_stored


class Cases:
    """A checked `(cases, time)` or `(cases, channels, time)` array, or a list of series."""

    def __init__(self, data: Any, name: str, *, allow_complex: bool, first: int = 0) -> None:
        self.name, self._first = name, first  # `first` numbers the cases of an excerpt
        self._series: list[Series] = []
        if is_array_of_series(data):
            data = list(data)
        if is_uneven(data):
            self._series = [
                Series(case, f"{name}[{index}]", allow_complex=True)
                for index, case in enumerate(data)
            ]
            self.dtype = np.result_type(*{each.dtype for each in self._series})
            channels = sorted({each.channels for each in self._series})
            if len(channels) > 1:
                raise ValueError(f"The series in {name} differ in their channels: {channels}.")
            self.count, self.channels = len(self._series), channels[0]
            self.lengths = sorted({each.length for each in self._series})
        else:
            if np.isscalar(data):
                raise TypeError(
                    f"{name} must be a collection of series, not {data!r:.40}. "
                    "Name options such as metric= and k=."
                )
            if not is_stored(data):
                data = as_numbers(data, name)
            shape, self.dtype = tuple(data.shape), np.dtype(data.dtype)
            storage.check_sizes_known(shape, name)
            if isinstance(data, np.ndarray):
                storage.check_mapping(data, name)
            if 0 in shape:
                raise ValueError(f"{name} is empty: its shape is {shape}.")
            if len(shape) not in (2, 3):
                raise ValueError(
                    f"{name} must have shape (cases, time) or (cases, channels, time), not "
                    f"{shape}. For one series, pass [{name}]."
                )
            self.count, self.channels = shape[0], shape[1] if len(shape) == 3 else 1
            self.lengths = [shape[-1]]
        self.data = data
        check_type(self.dtype, name, allow_complex)
        self.parts = 2 if self.dtype.kind == "c" else 1

    def read(self, start: int, stop: int, out: NDArray | None = None) -> NDArray:
        """A `(cases, rows, time)` copy of cases that have one length."""
        length = self._series[start].length if self._series else self.lengths[0]
        if out is None:
            out = np.empty((stop - start, self.channels * self.parts, length))
        if self._series:
            for series, rows in zip(self._series[start:stop], out, strict=True):
                series.parts = self.parts
                series.read(0, length, rows)
        else:
            shape, place = (stop - start, *self.data.shape[1:]), f"cases {start} to {stop}"
            block = storage.fetch(self.data, slice(start, stop), shape, self.name, place)
            copy_as_rows(block.reshape(-1, self.channels, length), out, self.parts)
        return self.without_gaps(out, start)

    def view(self, start: int, stop: int) -> NDArray | None:
        """What `read` gives, but neither copied nor checked for gaps, where the data has that
        form. Never write to it."""
        is_plain = type(self.data) is np.ndarray and self.dtype == np.float64 and self.parts == 1
        if not (is_plain and self.data.flags.carray):
            return None
        return self.data[start:stop].reshape(stop - start, self.channels, -1)

    def without_gaps(self, out: NDArray, start: int) -> NDArray:
        """The cases from `start`, if they have no gap."""
        if samples.has_gaps(out.reshape(1, -1)):
            case = int(np.isfinite(out).all(axis=(1, 2)).argmin())
            name = f"{self.name}[{self._first + start + case}]"
            raise gap_error(name, out[case], self.parts, "Fill it, or leave that case out.")
        return out


def is_array_of_series(data: Any) -> bool:
    return getattr(data, "dtype", None) == np.dtype(object) and data.ndim == 1


def is_uneven(data: Any) -> bool:
    """Whether `data` is a list of series that NumPy cannot, or would wrongly, stack."""
    if not (isinstance(data, list | tuple) and all(hasattr(case, "__len__") for case in data)):
        return False
    if any(hasattr(case, "columns") for case in data):
        return True
    try:
        return len({np.shape(case) for case in data}) > 1
    except ValueError:  # a case is not rectangular, which `Series` will say
        return True
