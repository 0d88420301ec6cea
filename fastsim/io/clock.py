"""A table's time column, and the rate that it shows."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .layout import Layout

_SECONDS_IN = {
    unit: seconds
    for units, seconds in {
        "ns nanoseconds": 1e-9,
        "us µs μs micros microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min mins minutes": 60.0,
        "h hr hours": 3600.0,
        "d days": 86400.0,
    }.items()
    for unit in units.split()
}
_TIME = re.compile(r"(elapsed ?)?(date ?time|time ?stamp|time|date|epoch|elapsed|ts?)\b ?(.*)")
_FOREIGN_TIME = re.compile(
    r"(\w*zeit|zeitstempel|temps|tiempo|tempo|tijd|tid|aika|czas|čas|время|时间|時間|시간)\b ?(.*)"
)
_OTHER_UNITS = {
    **dict.fromkeys(("sekunden", "secondes", "segundos", "secondi"), 1.0),
    **dict.fromkeys(("minuten", "minutos", "minuti"), 60.0),
    **dict.fromkeys(("year", "jahr", "année", "año"), None),
}
_BRACKETED = re.compile(r"[(\[]\s*(\w+)\s*[)\]]$")
_COUNTERS = ("index", "idx", "sample", "samples", "row", "n", "no", "frame")
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%b %d, %Y"),
    *(
        f"{day}{year}"
        for day in ("%d/%m/", "%m/%d/", "%d.%m.", "%d-%m-", "%m-%d-", "%d %b ", "%d-%b-", "%d %B ")
        for year in ("%Y", "%y")
    ),
)
_TIMES = (" %H:%M:%S%.f", "T%H:%M:%S%.f", "", " %H:%M", "T%H:%M", " %I:%M:%S%.f %p", " %I:%M %p")
_ZONED = ("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f UTC", "T%H:%M%#z", " %H:%M%#z")
_SPREADSHEET_DAYS = 20_000, 80_000  # the years 1954 to 2119
_DAY = 86400.0


@dataclass(frozen=True)
class Clock:
    """The columns that tell the time: one of numbers, one of dates, or a date and a time of day."""

    columns: list[int]
    unit: float | None = None
    """The seconds in one, for a column of numbers whose unit is known."""
    is_named: bool = True


def _words(name: str) -> str:
    return " ".join(
        re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).casefold())
    )


def _steps(layout: Layout, column: int) -> NDArray:
    return np.diff(layout.numbers(column))


def is_counter(layout: Layout, column: int) -> bool:
    """Whether a column only labels the rows, as pandas' index does."""
    name = layout.headers[0][column]
    if column == 0 and (layout.has_index or _words(name) == "unnamed 0"):
        return True
    fits = _words(name) in _COUNTERS or (layout.has_header and column == 0 and name == "0")
    return fits and bool(np.all(_steps(layout, column) == 1))


def _unit(layout: Layout, column: int, word: str, unit: str) -> float | None:
    stated = [unit, *(_words(row[column]) for row in layout.headers[1:])]
    if known := [_SECONDS_IN[each] for each in stated if each in _SECONDS_IN]:
        return known[0]
    first = abs(layout.numbers(column)[0])
    if unit or word == "date" or _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
        return None
    # Unix times of our era tell their unit by their size.
    return next((each for each in (1e-9, 1e-6, 1e-3) if 1e9 < first * each < 4e9), 1.0)


def _mostly_even(steps: NDArray) -> bool:
    """Whether times rise evenly, but for a few missing rows."""
    usual = np.median(steps)
    return bool(steps.min() > 0 and np.mean(np.abs(steps - usual) < usual / 2) >= 0.9)


def _by_steps(layout: Layout, numeric: list[int]) -> Clock | None:
    """A first column that rises evenly, and is called time in another language or has its unit."""
    column = next((at for at in numeric if not is_counter(layout, at)), numeric[0])
    name, values = layout.headers[0][column], np.array(layout.numbers(column))
    if len(values) < 3 or not _mostly_even(np.diff(values)):
        return None
    if _words(name) in _OTHER_UNITS:
        return Clock([column], _OTHER_UNITS[_words(name)])
    if match := _FOREIGN_TIME.fullmatch(_words(name)):
        return Clock([column], _unit(layout, column, match[1], match[2].removeprefix("in ")))
    if (match := _BRACKETED.search(name)) and match[1] in _SECONDS_IN:
        return Clock([column], _SECONDS_IN[match[1]], is_named=False)
    return None


def find(layout: Layout) -> Clock | None:
    if dates := [column for column, kind in enumerate(layout.kinds) if kind == "date"]:
        has_time = {at: any(":" in row[at] for row in layout.sample) for at in dates}
        days, times = ([at for at in dates if has_time[at] is wanted] for wanted in (False, True))
        is_split = days and times and re.match(r"\d+:", layout.sample[0][times[0]])
        return Clock([days[0], times[0]] if is_split else dates[:1])
    numeric = [column for column, kind in enumerate(layout.kinds) if kind == "number"]
    if len(layout.kinds) < 2:
        return None
    for column in numeric:
        name = _words(layout.headers[0][column])
        match = _TIME.fullmatch(f"time {name}" if name in _SECONDS_IN and len(name) > 1 else name)
        if match and layout.headers[0][column].startswith("T") and match[2] == "t":
            is_even = _step(np.array(layout.numbers(column)))
            if match[3] not in _SECONDS_IN and (match[3] or not is_even):
                continue  # a temperature
        if match and len(steps := _steps(layout, column)) and steps.min() >= 0 < steps.max():
            return Clock([column], _unit(layout, column, match[2], match[3].removeprefix("in ")))
    if layout.has_header and len(numeric) > 1 and (clock := _by_steps(layout, numeric)):
        return clock
    if layout.has_index and numeric[:1] == [0] and len(numeric) > 1:
        steps = _steps(layout, 0)
        if len(steps) and steps.min() > 0 and steps.max() != 1:  # a time, or rows were dropped
            return Clock([0], is_named=False)
    is_table = not layout.has_header and len(numeric) > 1 and len(layout.sample) > 7
    if is_table and _step(np.array(layout.numbers(0))):
        return Clock([0], is_named=False)
    return None


def _step(times: NDArray) -> float | None:
    """The time from one row to the next, if it is the same throughout but for jitter."""
    rows = np.flatnonzero(~np.isnan(times)) if np.isnan(times).any() else None
    steps = np.diff(times) if rows is None else np.diff(times[rows]) / np.diff(rows)
    if not len(steps):
        return None
    first, last = (0, len(times) - 1) if rows is None else (rows[0], rows[-1])
    step = (times[last] - times[first]) / (last - first)
    probes = np.linspace(first, last, 1000).astype(int)
    strays = np.nanmax(np.abs(times[probes] - times[first] - step * (probes - first))) > step
    is_even = 0.5 * step < steps.min() and steps.max() < 1.5 * step and not strays
    return float(step) if is_even else None


def _parse(text: pl.Series, form: str) -> pl.Series:
    dates = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return dates.dt.replace_time_zone(None)


def _reading(text: pl.Series, date: str) -> pl.Series | None:
    """All of `text` with its dates in one form. The time of day may vary: midnight is left out."""
    dates, rest = None, text.drop_nulls() if text.null_count() else text
    if not len(rest) or ("%Y" in date) != bool(re.match(r"[^:]*\d{4}", rest[0])):
        return None
    while len(rest):
        forms = (date + time for time in _TIMES + _ZONED)
        form = next((form for form in forms if not _parse(rest[:1], form).null_count()), None)
        if form is None:
            return None
        dates = _parse(text, form) if dates is None else dates.fill_null(_parse(text, form))
        rest = text.filter(dates.is_null() & text.is_not_null())
    return dates


def _seconds(dates: NDArray) -> NDArray:
    return (dates - dates[np.argmin(np.isnat(dates))]) / np.timedelta64(1, "s")


def _dates(text: pl.Series) -> tuple[NDArray, NDArray | None]:
    """The times to show, and the same in seconds. Dates that stay in doubt are kept as text."""
    if re.fullmatch(r"\d+:\d\d", text.drop_nulls()[0]):  # hours, or minutes?
        return text.to_numpy(), None
    if re.match(r"\d+:", text.drop_nulls()[0]):
        # A spreadsheet shows times with fractions as mm:ss.f, which start again every hour.
        lacks_hours = re.fullmatch(r"\d+:\d\d[.,]\d+", text.drop_nulls()[0])
        origin, cycle = ("1970-01-01 0:", 3600.0) if lacks_hours else ("1970-01-01 ", _DAY)
        dates = _reading(origin + text.str.replace(",", "."), _DATES[0])
        if dates is None:
            return text.to_numpy(), None
        seconds = _seconds(dates.to_numpy())
        wraps = np.cumsum(np.diff(seconds, prepend=0) < -cycle / 2)
        return text.to_numpy(), seconds + cycle * wraps
    found = (dates.to_numpy() for form in _DATES if (dates := _reading(text, form)) is not None)
    is_iso = re.match(r"\d{4}", text.drop_nulls()[0])
    readings = list(itertools.islice(found, 1 if is_iso else 2))
    if len(readings) == 2 and not np.array_equal(readings[0], readings[1], equal_nan=True):
        # Day first or month first? The text is right either way, and a rate only if it is unique.
        even = {step: seconds for seconds in map(_seconds, readings) if (step := _step(seconds))}
        return text.to_numpy(), even.popitem()[1] if len(even) == 1 else None
    if readings:
        return readings[0], _seconds(readings[0])
    if len(strangers := text.filter(text.str.contains(r"^\D+$"))):
        raise ValueError(f"{strangers[0]!r:.40} in the time column is no date. Remove that row.")
    return text.to_numpy(), None


def read(clock: Clock, frame: pl.DataFrame) -> tuple[NDArray, float | None]:
    """The time of each row, and the rate if they are evenly spaced in a known unit."""
    first, *others = (frame[str(column)] for column in clock.columns)
    if first.dtype == pl.String:
        text = first.str.strip_chars()
        time, counted = _dates(text + " " + others[0].str.strip_chars() if others else text)
        unit: float | None = 1.0
    else:
        time = counted = first.to_numpy()
        unit = clock.unit
    step = None if counted is None or unit is None else _step(counted)
    return time, float(f"{1 / (step * unit):.12g}") if step and unit else None


def first_jump(times: NDArray) -> int | None:
    """The first row whose time is out of step with the others', if the times are uneven."""
    if times.dtype.kind == "M":
        times = (times - times[0]) / np.timedelta64(1, "s")
    if times.dtype.kind != "f" or len(times) < 3 or _step(times) or _step(times[::-1]):
        return None
    steps = np.diff(times)
    misses = np.nan_to_num(np.abs(steps - np.nanmedian(steps)))
    return int(np.argmax(misses >= misses.max() / 2)) + 1
