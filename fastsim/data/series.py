"""One series, of any type and layout, read a slice at a time as rows of float64."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import checks
from ..runtime.scratch import Scratch
from . import objects, storage
from .clock import Clock, Holes
from .gaps import has_gaps
from .lazy import LazySeries
from .numbers import as_numbers, check_type, copy_as_rows, gap_error
from .recording import numbered
from .stamps import rate_of

_DOUBLE = np.dtype(np.float64)
_MOST_CHANNELS_UNQUESTIONED = 16


def refuse_time_first(name: str, channels: int, length: int, *, suspect: bool = False) -> None:
    """Raise if there are far more channels than samples, or any more and the shape is `suspect`."""
    is_many = channels > _MOST_CHANNELS_UNQUESTIONED and channels >= 2 * length
    if channels > length and (suspect or is_many or channels >= 3 * length):
        argument = name.partition("[")[0]
        raise ValueError(
            f"{name} has {channels} channels of {length} samples, so it looks transposed. "
            f"Time is the last axis: pass fastsim.transposed({argument}), or if the shape is "
            f"meant, fastsim.time_last({argument})."
        )


class Series:
    """A checked `(time,)` or `(channels, time)` input, with the names and times that it carries.

    A complex channel is read as two rows, real then imaginary. `parts` may be raised to 2 on a
    real series that is to meet a complex one.
    """

    name: str
    channels: int
    length: int
    names: tuple[str, ...] = ()
    clock: Clock | None = None
    holes: Holes | None = None
    """Those that no window may span. They are set by `heed_clock`."""
    stated_rate: float | None = None
    _is_time_last = False

    def __init__(self, data: Any, name: str, *, allow_complex: bool = False) -> None:
        if isinstance(data, Series):  # it keeps its name, and what is known of its clock
            vars(self).update(vars(data))
            check_type(self.dtype, self.name, allow_complex)
            return
        self.name = name
        if recording := objects.unwrap(data, name):
            data, self.names, self.stated_rate = recording.data, recording.channels, recording.rate
            self._is_time_last = isinstance(recording, objects.TimeLast)
        self._hold(data if is_stored(data) else as_numbers(data, name))
        check_type(self.dtype, name, allow_complex)
        self.is_complex = self.dtype.kind == "c"
        self.parts = 2 if self.is_complex else 1
        if len(self.names) != self.channels:
            self.names = ()
        if recording and recording.time is not None:
            self.clock, self._is_time_last = Clock(recording, self.length, name), True

    def _hold(self, data: Any) -> None:
        self.data, self.dtype, shape = data, np.dtype(data.dtype), tuple(data.shape)
        if len(shape) not in (1, 2):
            raise ValueError(
                f"{self.name} must have shape (time,) or (channels, time), not {shape}."
            )
        if 0 in shape:
            raise ValueError(f"{self.name} is empty: its shape is {shape}.")
        self.channels, self.length = (1, *shape)[-2:]
        self._array: NDArray | None = None
        self.is_lazy = False
        if isinstance(data, np.ndarray):
            self._array = data if len(shape) == 2 else data[None]
            if data.base is not None:
                storage.check_mapping(data, self.name)
        else:
            storage.check_sizes_known(shape, self.name)
            self._stored, self.is_lazy = storage.Stored(data, self.name), storage.is_dask(data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.data[...], dtype, copy=copy)

    @property
    def rows(self) -> int:
        return self.channels * self.parts

    @functools.cached_property
    def rate(self) -> float | None:
        """Samples a second, as stated, or as time stamps show if no row is missing."""
        clock = self.clock
        if self.stated_rate or not (clock and clock.unit and clock.step and clock.is_even):
            return self.stated_rate
        return rate_of(clock.step * clock.unit)

    @property
    def has_header_rate(self) -> bool:
        """Whether the rate is a device's own, and not just the spacing of a log's rows."""
        return bool(self.stated_rate) and (self.clock is None or self.clock.is_declared)

    @property
    def is_stereo(self) -> bool:
        """Whether it is two channels of sound: they have a rate, and neither times nor names."""
        return bool(self.stated_rate) and not self.clock and self.names == numbered(2)

    def heed_clock(self, clock: bool, window: int) -> None:
        """Make the holes in time gaps for windows of at least this length, or drop the stamps."""
        self.clock = self.clock if checks.flag("clock", clock) else None
        self.holes = self.clock.holes if self.clock else None
        if self.holes and (longest := self.holes.longest_run(window, self.length)) < window:
            raise ValueError(
                f"Every window of {window} rows spans a hole in the times of {self.name}, whose "
                f"longest run has {longest}. Shorten it, or pass clock=False (--no-clock)."
            )

    def times(self, rows: NDArray) -> NDArray | None:
        return self.clock.at(rows) if self.clock else None

    def refuse_transposed(self, *, suspect: bool = False) -> None:
        if not self._is_time_last:
            refuse_time_first(self.name, self.channels, self.length, suspect=suspect)

    def pick(self, channels: list[int]) -> None:
        """Keep only these channels, in this order."""
        self.names = tuple(self.names[at] for at in channels)
        if self.is_lazy:
            self._hold(self.data[channels])
        elif self._array is not None and len(channels) == 1:
            self._hold(self._array[channels[0]])
        else:
            self._hold(storage.Picked(self.data, channels))

    def with_samples(self, data: Any) -> "Series":
        """The same channels with other samples, to which the times do not apply."""
        other = Series(data, self.name, allow_complex=True)
        other.names, other.parts, other._is_time_last = self.names, self.parts, True
        return other

    def _slice(self, start: int, stop: int) -> NDArray:
        if self._array is not None:
            return self._array[:, start:stop]
        return self._stored.read(start, stop)

    def stretch(self, start: int, stop: int) -> NDArray:
        """The channels in their own type, for scattered reads: no more sound is decoded."""
        if isinstance(self.data, LazySeries):
            return np.atleast_2d(self.data[..., start:stop])
        return self._slice(start, stop)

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
        part = self.with_samples(self._slice(start, stop))
        part.holes = self.holes and self.holes.within(start, stop)
        return part

    def holding(self, stretches: list[tuple[int, int]]) -> "Series":
        """This series, ready to give a few short stretches without a computation for each."""
        if not self.is_lazy:
            return self
        from ..runtime import cluster

        return cluster.holding(self, stretches)

    def split(self) -> list["Series"]:
        """Each channel as a series of its own, with the same times. None of it is read."""
        if len(self.data.shape) == 1:
            return [self]
        channels = []
        for index in range(self.channels):
            is_sliced = self._array is not None or self.is_lazy
            channel = Series(self, self.name, allow_complex=True)
            channel.name, channel.names = f"{self.name}[{index}]", self.names[index : index + 1]
            channel._hold(self.data[index] if is_sliced else storage.Picked(self.data, index))
            channel.clock = self.clock and self.clock.of_channel(*channel.names)
            channels.append(channel)
        return channels

    def read_whole(self, *, copy: bool = True) -> NDArray:
        """All samples of a series that may have no gaps, such as a query."""
        rows = None if copy else self.view(0, self.length)
        if rows is None:
            rows = self.read(0, self.length)
        if has_gaps(rows):
            advice = "Fill it or cut it off."
            if self.channels > 1 and self.clock and self.clock.is_declared:
                advice += " Traces that start or end at different times must be cut to one span."
            raise gap_error(self.name, rows, self.parts, advice)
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
