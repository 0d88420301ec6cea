"""Which column of numbers tells the time, and in what unit.

The vaguer a name is, the more the numbers must show: `time` need only rise, while `T`, `Zeit` or
`sample_time` must rise evenly.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNITS = {
    "ns|nanoseconds?": 1e-9,
    "[uµμ]s|micros(econds?)?": 1e-6,
    "ms(ec)?|millis(econds?)?": 1e-3,
    "s|secs?|se[ckg][ou]nd(s|e[ns]|os|i)?": 1.0,
    "mins?|minut(e[sn]?|os|i)": 60.0,
    "hr?|hours?": 3600.0,
    "d|days?": 86400.0,
}
_TIME = r"(elapsed ?)?(date ?time|time ?stamp|time|date|epoch|elapsed|ts?)"
_OTHER_TIME = r"\w*zeit|zeitstempel|temps|ti?empo|tij?d|aika|czas|čas|время|时间|時間|시간"
_VAGUE_TIME = r".* time( ?stamp)?|year|jahr|année|año"
_DATE_PARTS = "hour", "day"  # alone, these name a field of a date
_SPREADSHEET_DAYS = 20_000, 80_000  # the years 1954 to 2119


class NamedTime(NamedTuple):
    unit: float | None
    """The seconds in one, if that is known."""


def words(name: str) -> str:
    """`timeStamp_[ms]` as `time stamp ms`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def seconds_in(unit: str) -> float | None:
    return next((size for form, size in _UNITS.items() if re.fullmatch(form, words(unit))), None)


def rises_evenly(head: NDArray) -> bool:
    """Whether numbers rise in even steps, but for a few missing rows."""
    steps = np.diff(head)
    if len(steps) < 2 or steps.min() <= 0:
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.5) >= 0.9)


def named_time(name: str, head: NDArray, unit: float | None = None) -> NamedTime | None:
    """Whether a column of this name, which starts with the numbers in `head`, is a time.

    `unit` is the seconds in one, where the source states that apart from the name.
    """
    head, text = np.asarray(head, float), words(name)
    head = head[np.isfinite(head)]
    bare = text.removesuffix(" elapsed")
    if len(text) > 1 and seconds_in(bare) and bare not in _DATE_PARTS:
        text = f"time {bare}"
    match = re.fullmatch(
        rf"(?P<word>{_TIME}|{_OTHER_TIME}|{_VAGUE_TIME})\b( in)? ?(?P<rest>.*)", text
    )
    if not match or len(head) < 2 or head.min() == head.max():
        return None
    word, rest, steps = match["word"], match["rest"], np.diff(head)
    unit = seconds_in(rest) or unit
    is_temperature = word == "t" and not unit and (name.startswith("T") or rest)
    if is_temperature or not re.fullmatch(_TIME, word):
        is_time = rises_evenly(head) and not (is_temperature and rest)
    else:  # a clock may be set back now and then, and a log may put the newest row first
        is_falling = word != "t" and (unit or not rest) and steps.max() < 0
        is_time = bool(np.mean(steps < 0) < 0.02 or (is_falling and len(steps) > 1))
    if not is_time:
        return None
    if unit or rest or word == "date" or _SPREADSHEET_DAYS[0] < head[0] < _SPREADSHEET_DAYS[1]:
        return NamedTime(unit)
    # Unix times of our era tell their unit by their size.
    sized = (each for each in (1e-9, 1e-6, 1e-3, 1.0) if 1e9 < head[0] * each < 4e9)
    return NamedTime(next(sized, None if re.fullmatch(_VAGUE_TIME, word) else 1.0))
