"""Other libraries' objects as recordings. Their attributes tell them, so none is imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import frames, storage, traces
from .recording import Recording, numbered

_MARKS = "to_numpy", "column_names", "collect", "stats", "traces", "data_vars", "time_unit", "clock"


def _time_of(array: Any, by_name: bool) -> tuple[Any, frames.When]:
    """An xarray's dimension of time, if it shows one, and its stamps."""
    # An array may have a date for each case too, so a dimension that is called time comes first.
    named = [dim for dim in array.dims if str(dim).casefold() == "time"]
    for dim in named or list(array.dims)[::-1]:
        along = [each for each in array.coords.values() if each.dims == (dim,)]
        for each in sorted(along, key=lambda each: each.name != dim):
            if when := frames.times_in(each.name, each.to_index(), by_name):
                return dim, when
    return (named or [None])[0], {}


def _from_xarray(array: Any, by_name: bool) -> Recording:
    time, when = _time_of(array, by_name)
    axes = sorted(range(array.ndim), key=lambda axis: array.dims[axis] == time)
    # Asking for the data of an array that is backed by a file would read it all.
    if array.chunks or getattr(array.variable, "_in_memory", False):
        data = array.data.transpose(axes)
    else:
        data = storage.Turned(array.variable, axes)
    names = numbered(data.shape[0] if array.ndim > 1 else 1)
    if array.ndim > 1 and (dim := array.dims[axes[0]]) in array.coords:
        names = tuple(map(str, array.coords[dim].values))
    elif array.ndim == 1 and isinstance(array.name, str):
        names = (array.name,)
    return (TimeLast if time is not None else Recording)(data, None, names, **when)


def channels_of_cases(data: Any) -> tuple[str, ...]:
    """The names on the channel axis of a collection, which only a 3-D xarray has."""
    if not hasattr(data, "coords") or len(data.dims) != 3 or hasattr(data, "data_vars"):
        return ()
    time, _ = _time_of(data, by_name=False)
    dim = [each for each in data.dims if each != time][1]
    return tuple(map(str, data.coords[dim].values)) if dim in data.coords else ()


def _from_dataset(dataset: Any, name: str, by_name: bool) -> Recording:
    series = [_from_xarray(each, by_name) for each in dataset.data_vars.values() if each.ndim]
    if len(series) == 1:
        return series[0]
    if len({each.dims for each in dataset.data_vars.values() if each.ndim}) != 1 or (
        len(series[0].data.shape) > 1
    ):
        shapes = ", ".join(f"{key!r} {each.shape}" for key, each in dataset.data_vars.items())
        raise ValueError(f"{name} must hold series along one dimension. Pick one of: {shapes}.")
    first, names = series[0], tuple(each.channels[0] for each in series)
    data = storage.Stacked([each.data for each in series])
    return replace(TimeLast(**vars(first)), data=data, channels=names)


class TimeLast(Recording):
    """A recording whose last axis is known to be time, however odd its shape."""


def is_labelled(data: Any) -> bool:
    """Whether `data` may bring names, times or a rate, so that NumPy must not stack it."""
    if isinstance(data, np.ndarray | list | tuple):
        return isinstance(data, np.ndarray) and bool(data.dtype.names)
    return any(hasattr(data, mark) for mark in _MARKS)


def unwrap(data: Any, name: str, *, by_name: bool = True) -> Recording | None:
    """What a labelled input holds, with time last, or None for a plain array or list.

    With `by_name`, a column of numbers may be the time too, if it is called so and rises.
    """
    if isinstance(data, np.ndarray):
        return frames.from_table(data, name, by_name) if data.dtype.names else None
    if isinstance(data, Recording):
        return data
    if hasattr(type(data), "collect_schema") and hasattr(type(data), "collect"):
        data = data.collect()  # a polars LazyFrame, whose rows can be reached in no other way
    # A data frame answers to the names of its columns, so it is ruled out first.
    if frames.is_table(data):
        return frames.from_table(data, name, by_name)
    if hasattr(data, "to_frame") and hasattr(data, "to_numpy") and hasattr(data, "name"):
        return frames.from_column(data, name, by_name)
    if hasattr(data, "data_vars"):
        return _from_dataset(data, name, by_name)
    if hasattr(data, "coords") and hasattr(data, "variable"):
        return _from_xarray(data, by_name)
    if traces.is_trace(data) or traces.is_stream(data):
        return traces.from_stream([data] if traces.is_trace(data) else data, name)
    return None


def as_recording(data: Any, name: str) -> Recording | None:
    """`unwrap`, in the form that `load` gives: with its rate, and one channel as `(time,)`."""
    recording = unwrap(data, name)
    return recording and frames.with_rate(recording.squeezed())


def time_last(data: Any) -> Recording:
    """Insist that time is the last axis of a series or collection that looks time-first.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> electrodes = np.ones((100, 4))
    >>> fs.distance(fs.time_last(electrodes), 2 * electrodes)
    20.0
    """
    if isinstance(data, list | tuple):
        return TimeLast(data, None, ())
    recording = unwrap(data, "data")
    if recording is None and not hasattr(data, "shape"):
        raise TypeError(f"data must be an array, not {data!r:.40}.")
    return TimeLast(**vars(recording)) if recording else TimeLast(data, None, ())
