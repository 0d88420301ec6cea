"""A table's time column, and the rate that it shows or that its settings state."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..data.recording import Recording
from ..data.stamps import elapsed, even_rate, even_step
from ..data.time_names import NamedTime, named_time, rises_evenly, seconds_in, words
from .layout import PLAIN, Layout, numbers_in

_COUNTER = re.compile(r"#|0|index|idx|row|n|no|frame|record|scan|seq(uence)?|samples?( n\w*)?")
_SETTING = re.compile(
    r"(?i)\b(?:sampl\w+[ _]?(?:(rate|freq\w*)|interval|period)|delta[ _]?[xt]|x?increment)"
    rf"\s*(?:[(\[]([^)\]]+).)?[\s:=]+({PLAIN})\s*([^\W\d]+)?"
)
# The substitutions that turn a date into its format, with the day before the month.
_FIELDS = {
    r"^\d{4}([-/.])\d\d?\1\d\d?": r"%Y\1%m\1%d",
    r"^\d{4}-\d\d$": "%Y-%m",
    r"^\d\d?([-/.])\d\d?\1": r"%d\1%m\1",
    r"^\d\d?([- ])[A-Za-z]{3,9}\1": r"%d\1%B\1",
    r"^[A-Za-z]{3,9} \d\d?, ": "%B %d, ",
    r"\d+:\d\d?:\d\d(\.\d+)?": "%H:%M:%S%.f",
    r"(?<![-+\d])\d+:\d\d": "%H:%M",
    r"%H(.*) (?i:[ap]m)": r"%I\1 %p",
    r"((%\.f|%M|%p) ?)(Z|[-+]\d\d(:?\d\d)?)$": r"\1%#z",
    r"\d{4}": "%Y",
    r"\d\d": "%y",
}


def stated_step(layout: Layout) -> float | None:
    """The seconds between rows by a setting such as `Sample rate: 8 kHz`, or `Delta_X, 0.5`."""
    lines = map(" ".join, (*layout.rows, *zip(*layout.headers, strict=True)))
    for is_rate, before, text, after in (m.groups() for m in map(_SETTING.search, lines) if m):
        value, unit = float(text.replace(",", ".")), before or after or ""
        if is_rate and value > 0 and (hertz := re.match(r"([kMG]?)(?i:hz|sa)", unit)):
            return 1 / (value * 1000.0 ** ("", "k", "M", "G").index(hertz[1]))
        # A whole number without a unit may as well be minutes or milliseconds.
        if not is_rate and value > 0 and (size := seconds_in(unit) if unit else not text.isdigit()):
            return value * size
    return None


def is_counter(layout: Layout, column: int) -> bool:
    """Whether a column only labels the rows, as pandas' index does."""
    names = [words(row[column]) or row[column] for row in layout.headers]
    if column == 0 and (layout.has_index or names[0] == "unnamed 0"):
        return True
    is_named = layout.has_header and any(map(_COUNTER.fullmatch, names))
    return is_named and bool(
        np.mean([True, *(np.diff(numbers_in(layout.sample, column)) == 1)]) > 0.9
    )


def unit_of(layout: Layout, column: int) -> float | None:
    """The seconds in one, by a column's name, a row of units, or a setting that gives its step."""
    name, *units = (row[column] for row in layout.headers)
    units += re.findall(r"[(\[_] ?([^\W_]+)\W*$", name)
    step, stated = even_step(numbers_in(layout.sample, column)), stated_step(layout)
    fallback = 1.0 if step and stated and abs(step / stated - 1) < 0.01 else None
    return next(filter(None, map(seconds_in, units)), fallback)


def by_name(layout: Layout, column: int) -> NamedTime | None:
    name, head = layout.headers[0][column], numbers_in(layout.sample, column)
    return None if name.isdecimal() else named_time(name, head, unit_of(layout, column))


def find(layout: Layout) -> list[int]:
    """The columns that tell the time: one of numbers, one of dates, or a date and a time of day."""
    if dates := [at for at, kind in enumerate(layout.kinds) if kind == "date"]:
        days = [at for at in dates if not any(":" in row[at] for row in layout.sample)]
        hours = [at for at in dates if any(re.match(r"\d+:", row[at]) for row in layout.sample)]
        return [days[0], hours[0]] if days and hours else dates[:1]
    numeric = [at for at, kind in enumerate(layout.kinds) if kind == "number"]
    named = next(([at] for at in numeric if len(layout.kinds) > 1 and by_name(layout, at)), [])
    if named or len(numeric) < 2:
        return named
    # Or the first column, if it rises evenly and has a unit of time or no name.
    first = next((at for at in numeric if not is_counter(layout, at)), numeric[0])
    values, index = numbers_in(layout.sample, first), np.diff(numbers_in(layout.sample, 0))
    is_bare = not (layout.has_header or any(layout.sample[-1][:first])) and len(values) > 7
    if (is_bare and even_step(values)) or (rises_evenly(values) and unit_of(layout, first)):
        return [first]
    return [0] if layout.has_index and np.all(index > 0) and np.any(index != 1) else []


def _parse(text: pl.Series, month_first: bool = False) -> NDArray | None:
    """All of `text` as dates in UTC. Its form may vary, as where midnight is left out."""
    dates, rest = None, text.drop_nulls()
    while len(rest):
        form = rest[0]
        for pattern, field in _FIELDS.items():
            form = re.sub(pattern, field, form, count=1)
        form = re.sub("^%d([-/])%m", r"%m\1%d", form) if month_first else form
        if not re.fullmatch(r"(?=.*%[yY])(%[.#]?\w|[-/.:, T])+(UTC)?", form):
            return None  # it has no year, or a word such as a zone's name
        parsed = pl.first().str.to_datetime(form, time_unit="us", strict=False, cache=False)
        parsed = parsed.dt.replace_time_zone(None)
        more = text.to_frame().lazy().select(parsed).collect(engine="streaming").to_series()
        dates, left = more if dates is None else dates.fill_null(more), len(rest)
        if len(rest := text.filter(dates.is_null()).drop_nulls()) == left:
            return None
    return None if dates is None else dates.to_numpy()


def _times_of_day(text: pl.Series, first: str) -> NDArray | None:
    # A spreadsheet shows times with fractions as mm:ss.f, which start again every hour.
    hour, cycle = ("0:", 3600) if re.fullmatch(r"\d+:\d\d[.,]\d+", first) else ("", 86400)
    is_vague = re.fullmatch(r"\d+:\d\d", first)  # hours, or minutes?
    if is_vague or (dates := _parse(f"1970-01-01 {hour}" + text)) is None:
        return None
    micros, is_known = dates.view(np.int64).copy(), ~np.isnat(dates)
    micros[is_known] = np.unwrap(micros[is_known], period=cycle * 10**6)
    return micros.view("timedelta64[us]")


def _irregularity(dates: NDArray) -> float:
    """The longest step over the usual one, and far more if the dates go both ways."""
    steps = np.diff(elapsed(dates[~np.isnat(dates)], np.datetime64(0, "us")))
    steps = steps[steps != 0] if steps.any() else np.ones(1)
    return abs(steps).max() / np.median(abs(steps)) * (1e3 if steps.min() < 0 < steps.max() else 1)


def dated(samples: Recording, text: pl.Series) -> Recording:
    """With the times in `text`, which stay text where they are no full dates or leave a doubt."""
    first = text.drop_nulls()[0]
    exact = text.str.replace(",", ".") if re.search(r":\d\d,\d", first) else text
    if offset := re.search(r":\d\d(?:[.,]\d+)? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)$", first):
        samples = replace(samples, zone=f"{offset[1]}:{offset[2] or '00'}" if offset[1] else "UTC")
    is_clock = re.match(r"\d+:", first)
    orders = (False, True) if re.match(r"\d\d?[-/]\d", first) else (False,)
    tried = [_times_of_day(exact, first)] if is_clock else [_parse(exact, each) for each in orders]
    found = [dates for dates in tried if dates is not None]
    if found and not is_clock and (not found[1:] or found[0].tobytes() == found[1].tobytes()):
        return replace(samples, rate=even_rate(found[0]), time=found[0])
    if not found and len(strangers := text.filter(text.str.contains(r"^\D+$"))):
        raise ValueError(f"{strangers[0]!r:.40} in the time column is no date. Remove that row.")
    if len(found) == 2 and max(scores := list(map(_irregularity, found))) > 5 * min(scores):
        found = [found[np.argmin(scores)]]
    rates = set(map(even_rate, found)) - {None}
    # Within one day, both orders give the same steps, so the day is taken to come first.
    days = text.str.extract(r"^([-/\d]+)").drop_nulls().n_unique() if found[1:] else len(found)
    rate, ticks = rates.pop() if len(rates) == 1 else None, found[0] if days == 1 else None
    return replace(samples, rate=rate, time=text.to_numpy(), ticks=ticks)
