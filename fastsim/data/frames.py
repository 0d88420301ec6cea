"""Tables in memory: pandas, polars and Arrow. Columns are channels, but for the time."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .numbers import as_numbers
from .recording import Recording, numbered
from .stamps import even_rate
from .time_names import named_time

_HEAD = 200  # rows, enough to show that a column rises

When = dict[str, Any]
"""The fields of a `Recording` that tell the time."""


def is_table(data: Any) -> bool:
    is_frame = hasattr(data, "columns") and hasattr(data, "to_numpy")
    return is_frame or hasattr(data, "column_names")


def _zone(column: Any) -> str | None:
    kind = getattr(column, "type", None) if not hasattr(column, "dtype") else column.dtype
    kind = getattr(kind, "pyarrow_dtype", kind)
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    return zone and str(zone)


def _temporal(column: Any) -> When | None:
    """The times in a column or index whose type says that it holds times."""
    dtype, zone = getattr(column, "dtype", None), _zone(column)
    if hasattr(dtype, "freq"):  # pandas' periods
        return {"time": column.array, "ticks": column.array.to_timestamp().to_numpy()}
    if zone and hasattr(column, "array"):  # pandas, whose users expect their own zone back
        return {"time": column.array, "ticks": column.to_numpy("datetime64[ns]"), "zone": zone}
    head = np.asarray(column[:1] if not hasattr(column, "iloc") else column.iloc[:1])
    if head.dtype.kind in "Mm":
        return {"time": np.asarray(column), "zone": zone}
    if head.dtype == object and head.size and isinstance(head[0], datetime.date):
        dates = np.asarray(column)
        if (zone := getattr(head[0], "tzinfo", None)) is None:
            return {"time": dates.astype("datetime64[us]")}
        seconds = np.array([each.timestamp() for each in dates])
        return {"time": dates, "ticks": seconds, "time_unit": 1.0, "zone": str(zone)}
    return None


def _numeric(name: Any, column: Any) -> When | None:
    """The times in a column or index of numbers whose name says that it holds times."""
    if not isinstance(name, str):
        return None
    head = np.asarray(column[:_HEAD] if not hasattr(column, "iloc") else column.iloc[:_HEAD])
    named = named_time(name, head) if head.dtype.kind in "iuf" else None
    return named and {"time": np.asarray(column), "time_unit": named.unit}


def times_in(name: Any, column: Any, by_name: bool) -> When | None:
    return _temporal(column) or (_numeric(name, column) if by_name else None)


def with_rate(recording: Recording) -> Recording:
    """The recording with the rate of its times, if they are even."""
    ticks = recording.time if recording.ticks is None else recording.ticks
    if recording.rate or not isinstance(ticks, np.ndarray) or ticks.dtype.kind not in "Mmiuf":
        return recording
    return replace(recording, rate=even_rate(ticks, recording.time_unit))


def _split_off_time(
    names: Sequence[str], columns: Sequence[Any], name: str, when: When | None, by_name: bool
) -> tuple[When, list[int]]:
    """The table's time, unless its index gave that already, and the columns that are left."""
    found = {at: each for at, column in enumerate(columns) if (each := _temporal(column))}
    if len(found) > 1 and not when:
        raise ValueError(
            f"{name} has several columns of times: {', '.join(repr(names[at]) for at in found)}. "
            "Keep the one that says when each row was taken."
        )
    if by_name and not found and not when and len(columns) > 1:
        numeric = ((at, _numeric(names[at], column)) for at, column in enumerate(columns))
        found = next(({at: each} for at, each in numeric if each), {})
    left = [at for at in range(len(columns)) if at not in found]
    return when or next(iter(found.values()), {}), left


def _recording(
    names: Sequence[str], columns: Any, name: str, when: When | None, by_name: bool
) -> Recording:
    """`columns` is a list, or one `(columns, rows)` array that is used as it is if it can be."""
    when, chosen = _split_off_time(names, columns, name, when, by_name)
    if not chosen:
        raise ValueError(f"{name} is empty: it has no column of samples.")
    if isinstance(columns, np.ndarray) and len(chosen) == len(columns):
        data: NDArray = as_numbers(columns, name)
    else:
        rows = [as_numbers(columns[at], f"Column {names[at]!r} of {name}") for at in chosen]
        data = rows[0][None] if len(rows) == 1 else as_numbers(rows, name)
    return Recording(data, None, tuple(names[at] for at in chosen), **when)


def from_columns(
    names: Sequence[str], columns: Sequence[Any], name: str, time: int | str | bool | None = None
) -> Recording:
    """Columns of one length as a recording.

    `time` is the name or position of the time column, False for none, or None to look for one.
    """
    when = None
    if time is not None and time is not False:
        at = names.index(time) if isinstance(time, str) else time
        when = times_in(names[at], columns[at], True) or {"time": as_numbers(columns[at], name)}
        names, columns = ([*each[:at], *each[at + 1 :]] for each in (names, columns))
    recording = _recording(names, columns, name, when, by_name=time is None)
    if time is False:
        recording = Recording(recording.data, None, recording.channels)
    return with_rate(recording.squeezed())


def from_table(table: Any, name: str, by_name: bool) -> Recording:
    when = None
    if hasattr(table, "iloc"):
        when, names = times_in(table.index.name, table.index, by_name), table.columns
        kinds = set(table.dtypes)
        is_one_array = len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype)
        if is_one_array and kind.kind in "biufc":
            columns = table.to_numpy().T
        else:
            columns = [column for _, column in table.items()]
    elif hasattr(table, "column_names"):
        names, columns = table.column_names, table.columns
    elif isinstance(table, np.ndarray):
        names = table.dtype.names
        columns = [table[each] for each in names]
    else:
        names = table.columns
        columns = [table[each] for each in names]
    return _recording(list(map(str, names)), columns, name, when, by_name)


def from_column(column: Any, name: str, by_name: bool) -> Recording:
    """A pandas or polars series."""
    when = hasattr(column, "iloc") and times_in(column.index.name, column.index, by_name)
    names = (column.name,) if column.name and isinstance(column.name, str) else numbered(1)
    return Recording(as_numbers(column, name), None, names, **when or {})
