"""A collection of series, read a few cases at a time as float64."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import frames, objects, storage, traces
from .gaps import has_gaps
from .numbers import as_numbers, check_type, copy_as_rows, gap_error
from .pairing import order_by_name
from .series import Series, is_stored, refuse_time_first


class Cases:
    """A checked `(cases, time)` or `(cases, channels, time)` array, or a list of series.

    A table's rows are its cases, unless it carries time: then its columns are. If `padded`, a
    case ends where the NaN that fill it up to the others' length begin.
    """

    def __init__(
        self, data: Any, name: str, *, allow_complex: bool, padded: bool = False, first: int = 0
    ) -> None:
        self.name, self._first = name, first  # `first` numbers the cases of an excerpt
        self.padded = padded
        self._series: list[Series] = []
        self._names = objects.channels_of_cases(data)
        data, self._is_time_last = unwrap_cases(data, name)
        if not is_uneven(data):
            data = self._hold_array(data)
        if isinstance(data, list | tuple):
            self._hold_list(data)
        self.data = data
        check_type(self.dtype, name, allow_complex)
        self.parts = 2 if self.dtype.kind == "c" else 1

    def _hold_array(self, data: Any) -> Any:
        """The array, or a list of its cases if some are padded."""
        name = self.name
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
        # Each chunk of a Dask array is looked at when it is computed.
        if self.padded and not storage.is_dask(data) and _is_missing(data[..., -1]).any():
            return list(storage.fetch(data, slice(None), shape, name, "its cases"))
        return data

    def _hold_list(self, data: Sequence[Any]) -> None:
        names = (f"{self.name}[{self._first + index}]" for index in range(len(data)))
        series = [Series(case, next(names), allow_complex=True) for case in data]
        channels = sorted({each.channels for each in series})
        if len(channels) > 1:
            is_turned = len({each.length for each in series}) == 1
            raise ValueError(
                f"The series in {self.name} differ in their channels: {channels}."
                + f" Time is the last axis: pass fastsim.transposed({self.name})." * is_turned
            )
        for each in series:
            each.names = each.names or self._names
        self._series = list(map(_unpadded, series)) if self.padded else series
        self.dtype = np.result_type(*{each.dtype for each in series})
        self.count, self.channels = len(series), channels[0]
        self.lengths = sorted({each.length for each in self._series})
        self.order_like(self)

    def order_like(self, other: "Cases") -> None:
        """Put named channels in the order of the first case of `other`."""
        names = next((each.names for each in other._series if each.names), other._names)
        if not self._series and (order := order_by_name(names, self._names, self.name)):
            is_indexable = isinstance(self.data, np.ndarray) or storage.is_dask(self.data)
            self.data = (self.data if is_indexable else self.data[...])[:, order]
            self._names = names
        for each in self._series if self.channels > 1 else ():
            if order := order_by_name(names, each.names, each.name):
                each.pick(order)

    def refuse_transposed(self) -> None:
        if self._is_time_last:
            return
        if self._series:
            max(self._series, key=lambda each: each.length).refuse_transposed()
        else:
            refuse_time_first(self.name, self.channels, self.lengths[0])

    def excerpt(self, start: int, stop: int) -> Any:
        """Some cases, in a form that can be sent to a worker and checked there."""
        return [each.data for each in self._series[start:stop]] or self.data[start:stop]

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

    def part(self, start: int, stop: int) -> "Cases":
        """Some cases, in memory, as a collection of their own."""
        block = self.excerpt(start, stop)
        block = block.compute() if storage.is_dask(block) else block
        return Cases(block, self.name, allow_complex=True, padded=self.padded, first=start)

    def batches(self, size: int) -> Iterator[NDArray]:
        """All cases, up to `size` at a time, or one at a time if their lengths differ."""
        step = size if len(self.lengths) == 1 else 1
        for start in range(0, self.count, step):
            stop = min(start + step, self.count)
            if self.padded and storage.is_dask(self.data):
                yield from self.part(start, stop).batches(size)
            else:
                yield self.read(start, stop)

    def view(self, start: int, stop: int) -> NDArray | None:
        """What `read` gives, but neither copied nor checked for gaps, where the data has that
        form. Never write to it."""
        is_plain = type(self.data) is np.ndarray and self.dtype == np.float64 and self.parts == 1
        if not (is_plain and self.data.flags.carray):
            return None
        return self.data[start:stop].reshape(stop - start, self.channels, -1)

    def without_gaps(self, out: NDArray, start: int) -> NDArray:
        """The cases from `start`, if they have no gap."""
        if has_gaps(out.reshape(1, -1)):
            case = int(np.isfinite(out).all(axis=(1, 2)).argmin())
            name = f"{self.name}[{self._first + start + case}]"
            raise gap_error(name, out[case], self.parts, "Fill it, or leave that case out.")
        return out


def _is_missing(values: Any) -> NDArray:
    return np.ma.getmaskarray(values) | np.isnan(np.ma.getdata(values))


def _unpadded(series: Series) -> Series:
    if not np.isnan(series.read(series.length - 1, series.length)).all():
        return series
    is_padding = np.isnan(series.read(0, series.length)).all(axis=0)
    return series.excerpt(0, series.length - int(is_padding[::-1].argmin()))


def unwrap_cases(data: Any, name: str) -> tuple[Any, bool]:
    """An array or list with one case to an item, and whether its last axis is surely time."""
    if traces.is_stream(data):
        return list(data), True
    if is_array_of_series(data):
        return list(data), False
    recording, is_time_last = objects.unwrap(data, name, by_name=False), False
    if recording:
        is_time_last = isinstance(recording, objects.TimeLast) or recording.time is not None
        data = recording.data.T if frames.is_table(data) and not is_time_last else recording.data
    return list(data) if is_array_of_series(data) else data, is_time_last


def is_array_of_series(data: Any) -> bool:
    """Whether it is a column of objects, or one of polars' lists."""
    dtype = getattr(data, "dtype", None)
    return hasattr(dtype, "inner") or (dtype == np.dtype(object) and data.ndim == 1)


def is_uneven(data: Any) -> bool:
    """Whether `data` is a list of series that NumPy cannot, or would wrongly, stack."""
    if not isinstance(data, list | tuple) or any(map(np.isscalar, data[:1])):
        return False
    if any(objects.is_labelled(case) for case in data):
        return True
    if not all(hasattr(case, "__len__") for case in data):
        return False
    try:
        return len({np.shape(case) for case in data}) > 1
    except ValueError:  # a case is not rectangular, which `Series` will say
        return True
