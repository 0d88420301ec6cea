"""What a container holds: named arrays, and small facts about them such as a rate."""

import functools
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.time_names import named_time, seconds_in
from . import stored

_RATE = re.compile(r"(fs|sr|sfreq|s?rate|sampl(e|ing)(rate|freq|frequency))(hz)?")
_SINCE = re.compile(
    r"(\w+?)s? since (\d+)-(\d+)-(\d+)(?:[ T]+(\d+):(\d+)(?::([\d.]+))?)?"
    r" *(?:(Z|UTC|GMT)|([+-])(\d\d?):?(\d\d)?)?"
)
_GREGORIAN = ("standard", "gregorian", "proleptic_gregorian")
_FIRST_GREGORIAN_DAY = np.datetime64("1582-10-15")


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    """Its path in the container, with a slash after each group."""
    data: Any
    facts: Mapping[str, Any] = field(default_factory=dict)
    dimensions: tuple[str | None, ...] = ()
    """The data set that labels each axis, as NetCDF and xarray record it."""

    @property
    def leaf(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def is_numeric(self) -> bool:
        return self.data.dtype.kind in "biufc"

    def __str__(self) -> str:
        return f"{self.name!r} {self.data.shape}"


@dataclass
class Contents:
    sets: list[DataSet] = field(default_factory=list)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The attributes and scalars of each group."""

    def note(self, group: str, facts: Mapping[str, Any]) -> None:
        self.facts.setdefault(group, {}).update(facts)

    def add(self, each: DataSet) -> None:
        """Keep an array. A table counts as one for each field, and a lone value as a fact."""
        shape, dtype = each.data.shape, each.data.dtype
        if dtype.names:
            for name in dtype.names:
                if not dtype[name].shape or isinstance(each.data, np.ndarray):
                    column = stored.converted(each.data, operator.itemgetter(name))
                    self.add(replace(each, name=f"{each.name}/{name}".lstrip("/"), data=column))
        elif each.name and all(size == 1 for size in shape) and not each.dimensions:
            if each.is_numeric and _is_rate(each.leaf):
                self.note(each.group, {each.leaf: each.data[...]})
        elif shape and all(shape):
            self.sets.append(replace(each, data=_unpacked(each)) if each.is_numeric else each)

    def rate_of(self, each: DataSet) -> float | None:
        """The rate in a data set's attributes, or else in the nearest group above it."""
        steps = each.name.split("/")
        groups = ("/".join(steps[:depth]) for depth in reversed(range(len(steps))))
        for facts in each.facts, *(self.facts.get(group, {}) for group in groups):
            for name in filter(_is_rate, facts):
                rate = number(facts[name])
                if rate and 0 < rate < np.inf:
                    return rate
        return None


def _is_rate(name: str) -> bool:
    return bool(_RATE.fullmatch(re.sub(r"[\W_]", "", name.casefold())))


def may_be_time(name: str) -> bool:
    """Whether evenly rising numbers of this name would be a time. If not, none need be read."""
    return named_time(name, np.arange(100.0) / 8) is not None


def number(fact: Any) -> float | None:
    try:
        return float(np.asarray(fact).item())
    except (TypeError, ValueError):
        return None


def text(fact: Any) -> str:
    return fact.decode(errors="replace") if isinstance(fact, bytes) else str(fact)


def _scale(factor: float, offset: float, values: NDArray) -> NDArray:
    return values * np.float64(factor) + offset


def _unpacked(each: DataSet) -> Any:
    """The values that NetCDF's CF conventions say the stored ones stand for."""
    data, facts = each.data, each.facts
    if text(facts.get("_Unsigned")).lower() == "true" and data.dtype.kind == "i":
        unsigned = data.dtype.str.replace("i", "u")
        data = stored.converted(data, operator.methodcaller("view", unsigned))
        facts = {**facts}
        if "_FillValue" in facts:
            facts["_FillValue"] = np.asarray(facts["_FillValue"]).astype(unsigned)
    fills = (np.ravel(facts.get(name, [])) for name in ("_FillValue", "missing_value"))
    marks = [mark for fill in fills for mark in map(number, fill) if mark is not None]
    data = stored.with_gaps(data, [mark for mark in marks if not np.isnan(mark)])
    factor, offset = (number(facts.get(name)) for name in ("scale_factor", "add_offset"))
    if factor or offset:
        return stored.converted(data, functools.partial(_scale, factor or 1.0, offset or 0.0))
    return data


def counts_from_a_date(each: DataSet) -> bool:
    return " since " in text(each.facts.get("units"))


def stated_time(each: DataSet, ticks: NDArray) -> dict[str, Any]:
    """The fields of a `Recording` for times with CF units, such as `hours since 2024-01-01`."""
    units = text(each.facts.get("units")).strip()
    unit = seconds_in(units.partition(" ")[0])
    if unit is None:
        return {}
    since, calendar = _SINCE.fullmatch(units), text(each.facts.get("calendar", "standard")).lower()
    if since and calendar in _GREGORIAN:
        year, month, day, hour, minute, second, utc, sign, *ahead = since.groups("0")[1:]
        origin = np.datetime64(f"{year:0>4}-{month:0>2}-{day:0>2}")
        offset = (60 * int(ahead[0]) + int(ahead[1])) * (-1 if sign == "-" else 1)
        shift = 3600 * int(hour) + 60 * (int(minute) - offset) + float(second)
        # The standard calendar is Julian before 1582, and NumPy's is not.
        if origin >= _FIRST_GREGORIAN_DAY or calendar == "proleptic_gregorian":
            zone = "UTC" if utc != "0" or sign != "0" else None
            return {"time": _dates(origin, shift, ticks, unit), "zone": zone}
    return {"time": ticks, "time_unit": unit}


def _dates(origin: np.datetime64, shift: float, ticks: NDArray, unit: float) -> NDArray:
    # Nanoseconds reach only 292 years from 1970, so they are used only where the file counts them.
    name, size = ("ns", 1e-9) if unit < 1e-6 else ("us", 1e-6)
    wide = ticks.astype(np.float64 if ticks.dtype.kind == "f" else np.int64)
    counts = wide * round(unit / size)
    if ticks.dtype.kind == "f":
        counts = np.rint(counts)
    else:  # xarray marks a missing date with the least integer, as NumPy does
        counts = np.where(wide == np.iinfo(np.int64).min, wide, counts)
    return origin + np.timedelta64(round(shift / size), name) + counts.astype(f"m8[{name}]")  # type: ignore[call-overload]
