"""One series, of any type and layout, read a slice at a time as rows of float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.scratch import Scratch
from ..jit import samples
from . import storage

_DOUBLE = np.dtype(np.float64)
_MOST_CHANNELS_UNQUESTIONED = 16


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "to_numpy")


def as_numbers(data: Any, name: str) -> NDArray:
    """`data` as a numeric array, not copied if it is one. Missing values become NaN."""
    if isinstance(data, np.ndarray):
        array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    else:
        try:
            has_masks = isinstance(data, list | tuple) and np.ma.MaskedArray in set(map(type, data))
            array = np.ma.asarray(data) if has_masks else np.asarray(data)
        except ValueError as error:
            raise ValueError(f"{name} must be rectangular: its rows differ in length.") from error
    if array.dtype.kind == "O" and array.ndim:
        if hasattr(data, "isna"):  # pandas' nullable types, whose NA is not a float
            array = np.where(np.asarray(data.isna()), np.nan, array)
        strangers = (v for v in array.flat if v is not None and not hasattr(v, "__float__"))
        if (stranger := next(strangers, None)) is not None:
            raise TypeError(f"{name} must hold numbers only, not {stranger!r:.40}.")
        array = array.astype(np.float64)
    if array.dtype.kind not in "biufc":
        found = f"{data!r:.40}" if array.ndim == 0 else f"values of type {array.dtype}"
        raise TypeError(f"{name} must be an array of numbers, not {found}.")
    return array


def as_channels(data: Any, name: str) -> NDArray:
    """`as_numbers`, with time as the last axis of a data frame too."""
    array = as_numbers(data, name)
    return array.T if is_frame(data) else array


def check_type(dtype: np.dtype, name: str, allow_complex: bool) -> None:
    """Check that `dtype` holds numbers, and real ones unless `allow_complex`."""
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array of numbers, not of type {dtype}.")
    if dtype.kind == "c" and not allow_complex:
        raise TypeError(
            f"{name} is complex, which is not taken here. Pass its real part, its magnitude, or "
            "both parts as channels. The metrics euclidean, similb and similb_kernel take it as is."
        )


def is_single(dtype: np.dtype) -> bool:
    return dtype.char in "fF"


def result_type(*inputs: Any) -> type[np.floating]:
    """float32 if all inputs are in single precision, else float64."""
    return np.float32 if all(is_single(each.dtype) for each in inputs) else np.float64


def copy_as_rows(block: NDArray, rows: NDArray, parts: int) -> None:
    """Copy channels, on the last axis but one, into `parts` rows each. Masked samples are NaN."""
    values = block.data if isinstance(block, np.ma.MaskedArray) else block
    if parts == 1:
        rows[...] = values
    else:
        rows[..., 0::2, :], rows[..., 1::2, :] = np.real(values), np.imag(values)
    if values is not block:
        for part in range(parts):
            rows[..., part::parts, :][np.ma.getmaskarray(block).reshape(values.shape)] = np.nan


def gap_error(name: str, rows: NDArray, parts: int, advice: str) -> ValueError:
    """The error for the first gap in a series' rows."""
    row, index = np.argwhere(~np.isfinite(rows))[0]
    channel = f" of channel {row // parts}" * (len(rows) > parts)
    return ValueError(f"{name} has a gap ({rows[row, index]}) at index {index}{channel}. {advice}")


class Series:
    """A checked `(time,)` or `(channels, time)` input.

    A complex channel is read as two rows, real then imaginary. `parts` may be raised to 2 on a
    real series that is to meet a complex one.
    """

    def __init__(self, data: Any, name: str, *, allow_complex: bool = False) -> None:
        self.name = name
        if not is_stored(data):
            data = as_channels(data, name)
        self.data = data
        self.dtype = np.dtype(data.dtype)
        shape = tuple(data.shape)
        if len(shape) not in (1, 2):
            raise ValueError(f"{name} must have shape (time,) or (channels, time), not {shape}.")
        if 0 in shape:
            raise ValueError(f"{name} is empty: its shape is {shape}.")
        self.channels, self.length = (1, *shape)[-2:]
        self.is_complex = self.dtype.kind == "c"
        check_type(self.dtype, name, allow_complex)
        self.parts = 2 if self.is_complex else 1
        self._array: NDArray | None = None
        self.is_lazy = False
        if isinstance(data, np.ndarray):
            self._array = data if len(shape) == 2 else data[None]
            if data.base is not None:
                storage.check_mapping(data, name)
        else:
            storage.check_sizes_known(shape, name)
            self._stored, self.is_lazy = storage.Stored(data, name), storage.is_dask(data)

    @property
    def rows(self) -> int:
        return self.channels * self.parts

    def refuse_transposed(self, *, suspect: bool = False) -> None:
        """Raise if this long series has more channels than samples, and many or is `suspect`."""
        many = suspect or self.channels > _MOST_CHANNELS_UNQUESTIONED
        if self.channels > self.length and many:
            mend = f"{self.name}.T" if hasattr(self.data, "T") else f"transposed({self.name})"
            raise ValueError(
                f"{self.name} has {self.channels} channels of {self.length} samples, so it looks "
                f"transposed. Time is the last axis: pass {mend}."
            )

    def _slice(self, start: int, stop: int) -> NDArray:
        if self._array is not None:
            return self._array[:, start:stop]
        return self._stored.read(start, stop)

    def read(self, start: int, stop: int, out: NDArray | None = None) -> NDArray:
        """A copy of the samples from `start` to `stop`, with gaps left as they are."""
        if out is None:
            out = np.empty((self.rows, stop - start))
        copy_as_rows(self._slice(start, stop), out, self.parts)
        return out

    def view(self, start: int, stop: int) -> NDArray | None:
        """What `read` gives, but not copied, where the data has that form. Never write to it."""
        if type(self._array) is np.ndarray and self.dtype is _DOUBLE and self.parts == 1:
            block = self._array[:, start:stop]
            if block.flags.carray:
                return block
        return None

    def look(self, start: int, stop: int, scratch: Scratch, name: str) -> NDArray:
        """The `view`, or else a copy in the scratch array of that `name`."""
        rows = self.view(start, stop)
        if rows is None:
            rows = self.read(start, stop, scratch.array(name, (self.rows, stop - start)))
        return rows

    def excerpt(self, start: int, stop: int) -> "Series":
        """The samples from `start` to `stop`, in memory, as a series of their own."""
        part = Series(self._slice(start, stop), self.name, allow_complex=True)
        part.parts = self.parts
        return part

    def holding(self, stretches: list[tuple[int, int]]) -> "Series":
        """This series, ready to give a few short stretches without a computation for each."""
        if not self.is_lazy:
            return self
        from ..engine import cluster

        return cluster.holding(self, stretches)

    def split(self) -> list[Any]:
        """The data of each channel. None of it is read."""
        if len(self.data.shape) == 1:
            return [self.data]
        if self._array is not None or self.is_lazy:
            return list(self.data)
        return [storage.Channel(self.data, index) for index in range(self.channels)]

    def read_whole(self, *, copy: bool = True) -> NDArray:
        """All samples of a series that may have no gaps, such as a query."""
        rows = None if copy else self.view(0, self.length)
        if rows is None:
            rows = self.read(0, self.length)
        if samples.has_gaps(rows):
            raise gap_error(self.name, rows, self.parts, "Fill it or cut it off.")
        return rows


class RowSeries(Series):
    """A series whose complex channels, if any, are split into rows already."""

    def __init__(self, rows: NDArray, parts: int) -> None:
        super().__init__(rows, "rows")
        self.channels, self.parts = len(rows) // parts, parts

    def read(self, start: int, stop: int, out: NDArray | None = None) -> NDArray:
        if out is None:
            return self.data[:, start:stop].copy()
        out[...] = self.data[:, start:stop]
        return out


def is_stored(data: Any) -> bool:
    """Whether `data` is to be read a slice at a time, and not converted whole."""
    if isinstance(data, np.ndarray) or hasattr(data, "to_numpy"):
        return False
    has_dtype = isinstance(getattr(data, "dtype", None), np.dtype)
    return has_dtype and hasattr(data, "shape") and hasattr(data, "__getitem__")


def match_channels(*inputs: Series) -> None:
    """Check that all have the same channels, and read all as complex if one is."""
    first = inputs[0]
    for other in inputs[1:]:
        if other.channels != first.channels:
            other.refuse_transposed(suspect=True)
            first.refuse_transposed(suspect=True)
            raise ValueError(
                f"{first.name} has {first.channels} channel(s) but {other.name} has "
                f"{other.channels}. They must have the same, with time as the last axis."
            )
    parts = max(each.parts for each in inputs)
    for each in inputs:
        each.parts = parts
