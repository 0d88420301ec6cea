"""Tables in memory: pandas, polars and Arrow. Columns are channels, but for the time."""

import datetime
import re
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
_REAL_CALENDARS = "standard", "proleptic_gregorian"

When = dict[str, Any]
"""The fields of a `Recording` that tell the time."""


def is_table(data: Any) -> bool:
    is_frame = hasattr(data, "to_numpy") and hasattr(data, "columns")
    return is_frame or hasattr(data, "column_names")


def _zone(column: Any) -> str | None:
    kind = getattr(column, "type", None) if not hasattr(column, "dtype") else column.dtype
    kind = getattr(kind, "pyarrow_dtype", kind)
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    return zone and str(zone)


def _head(column: Any, rows: int) -> NDArray:
    return np.asarray(getattr(column, "iloc", column)[:rows])


def _from_dates(dates: NDArray) -> When:
    """Python's dates, with or without a zone."""
    if (zone := getattr(dates[0], "tzinfo", None)) is None:
        return {"time": dates.astype("datetime64[us]")}
    seconds = np.array([each.timestamp() for each in dates])
    return {"time": dates, "ticks": seconds, "time_unit": 1.0, "zone": str(zone)}


def _from_times_of_day(times: NDArray) -> When:
    seconds = [(t.hour * 60 + t.minute) * 60 + t.second + t.microsecond / 1e6 for t in times]
    return {"time": times, "ticks": np.unwrap(seconds, period=86_400), "time_unit": 1.0}


def _from_model_dates(dates: NDArray) -> When:
    """The dates of cftime. Months are the same in all its calendars, but days are not."""
    months = np.array([12 * (each.year - 1970) + each.month - 1 for each in dates])
    days = np.array([min(each.day, 28) - 1 for each in dates], "timedelta64[D]")
    if np.diff(months).all():
        return {"time": dates, "ticks": months.astype("datetime64[M]") + days}
    first = dates[0]
    epoch = first.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    ticks = np.datetime64(0, "us") + (dates - epoch).astype("timedelta64[us]")
    calendar = None if first.calendar in _REAL_CALENDARS else first.calendar
    return {"time": dates, "ticks": ticks, "calendar": calendar}


def _temporal(column: Any) -> When | None:
    """The times in a column or index whose type says that it holds times."""
    dtype, zone = getattr(column, "dtype", None), _zone(column)
    if hasattr(dtype, "freq"):  # pandas' periods
        return {"time": column.array, "ticks": column.array.to_timestamp().to_numpy()}
    if zone and hasattr(column, "array"):  # pandas, whose users expect their own zone back
        return {"time": column.array, "ticks": column.to_numpy("datetime64[ns]"), "zone": zone}
    head = _head(column, 1)
    if head.dtype.kind in "Mm":
        return {"time": np.asarray(column), "zone": zone}
    first = head[0] if head.dtype == object and head.size else None
    if isinstance(first, datetime.date):
        return _from_dates(np.asarray(column))
    if isinstance(first, datetime.time):
        return _from_times_of_day(np.asarray(column))
    return _from_model_dates(np.asarray(column)) if hasattr(first, "calendar") else None


def _written(column: Any) -> When | None:
    """The times in a column or index of ISO 8601 text, as `read_csv` leaves them."""
    first = next(iter(_head(column, 1)), None)
    if not (isinstance(first, str) and re.match(r"\d{4}-\d\d-\d\d", first)):
        return None
    try:
        text, parse = np.asarray(column), datetime.datetime.fromisoformat
        if parse(first).tzinfo is None:
            return {"time": text.astype("datetime64[us]")}
        return _from_dates(np.fromiter(map(parse, text), object))  # NumPy knows no zones
    except (TypeError, ValueError):
        return None


def _numeric(name: Any, column: Any) -> When | None:
    """The times in a column or index of numbers whose name says that it holds times."""
    if not isinstance(name, str):
        return None
    head = _head(column, _HEAD)
    named = named_time(name, head) if head.dtype.kind in "iuf" else None
    return named and {"time": np.asarray(column), "time_unit": named.unit}


def times_in(name: Any, column: Any, by_name: bool) -> When | None:
    return _temporal(column) or (_numeric(name, column) if by_name else None)


def _index_times(index: Any, by_name: bool) -> When | None:
    """The times in a pandas index. Of several levels, only one may vary, as in a group's rows."""
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    if len(levels) > 1:
        levels = [each for each in levels if each.nunique() > 1]
    if len(levels) != 1:
        return None
    [index] = levels
    return times_in(index.name, index, by_name) or (_written(index) if by_name else None)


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
        likely = (_numeric(*pair) or _written(pair[1]) for pair in zip(names, columns, strict=True))
        found = next(({at: each} for at, each in enumerate(likely) if each), {})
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
        when, names = _index_times(table.index, by_name), table.columns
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
    when = _index_times(column.index, by_name) if hasattr(column, "iloc") else None
    names = (column.name,) if column.name and isinstance(column.name, str) else numbered(1)
    return Recording(as_numbers(column, name), None, names, **when or {})
