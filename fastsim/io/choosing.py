"""Choosing the signals and their time among a container's data sets."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import frames
from ..data.recording import numbered
from ..data.storage import Turned
from . import columns, contents
from .contents import Contents, DataSet
from .options import Reading

# A tall array that is wider than this may well be a collection, so it stays as it was stored.
_MOST_CHANNELS = 16
_HEAD = 200


@dataclass(frozen=True)
class Pick:
    """A data set, or one channel of it."""

    source: DataSet
    channel: str | int | None = None


def _listing(sets: Sequence[Any]) -> str:
    return columns.listing(sets, str)


def turned(data: Any, axes: Sequence[int]) -> Any:
    if list(axes) == sorted(axes):
        return data
    return data.transpose(axes) if isinstance(data, np.ndarray) else Turned(data, axes)


def _called(name: str | int, sets: Sequence[DataSet]) -> DataSet | None:
    """The data set with this path, or the only one whose path ends so."""
    if not isinstance(name, str):
        return None
    name, paths = name.strip("/"), [each.name for each in sets]
    if name in paths:
        return sets[paths.index(name)]
    if name.isdecimal():  # a position
        return None
    found = [each for each in sets if f"/{each.name}".casefold().endswith(f"/{name}".casefold())]
    if len(found) > 1:
        raise ValueError(f"{name!r} may be any of {_listing(found)}. Give its whole path.")
    return found[0] if found else None


class Container:
    """A container's data sets, sorted into signals, times and the rest."""

    def __init__(self, held: Contents, reading: Reading) -> None:
        self.held, self.reading = held, reading
        self.named = {each.name: each for each in held.sets}
        self.axes = {name for each in held.sets for name in each.dimensions}
        self.numeric = [each for each in held.sets if each.is_numeric]
        self.clocks = list(filter(self._is_clock, held.sets))
        timing = {*self.clocks, *(_called(name, held.sets) for name in reading.times)}
        self.signals = [
            each for each in self.numeric if each not in timing and not self._is_coordinate(each)
        ] or self.numeric
        if not self.signals:
            found = f", only {_listing(held.sets)}" * bool(held.sets)
            raise ValueError(f"It holds no array of numbers{found}.")

    def _is_coordinate(self, each: DataSet) -> bool:
        """Whether it labels other data sets, as a latitude or the bounds of a time step do."""
        return each.name in self.axes or each.leaf in self._auxiliary

    @functools.cached_property
    def _auxiliary(self) -> set[str]:
        facts = (
            each.facts.get(key, "") for each in self.numeric for key in ("coordinates", "bounds")
        )
        return {name for fact in facts for name in contents.text(fact).split()}

    def _is_clock(self, each: DataSet) -> bool:
        if len(each.data.shape) != 1:
            return False
        if each.data.dtype.kind in "Mm" or contents.counts_from_a_date(each):
            return True
        may_be = each.is_numeric and self.reading.time is None and contents.may_be_time(each.leaf)
        return may_be and bool(frames.times_in(each.leaf, each.data[:_HEAD], by_name=True))

    def pick(self, wanted: str | int) -> Pick:
        if found := _called(wanted, self.numeric):
            return Pick(found)
        name, _, channel = str(wanted).rpartition("/")
        if name and (found := _called(name, self.numeric)):
            return Pick(found, channel)
        tables = [each for each in self.signals if len(each.data.shape) > 1]
        if len(self.signals) == 1 and (tables or not self.signals[0].name):
            return Pick(self.signals[0], wanted)
        if str(wanted).isdecimal() and not tables and int(wanted) < len(self.signals):
            return Pick(self.signals[int(wanted)])
        hint = f" For a channel, write {tables[0].name + '/0'!r}." if tables else ""
        raise columns.UnknownColumn(
            f"No data set of samples is called {wanted!r}. There are: "
            f"{_listing(self.signals)}.{hint}",
            len(self.signals),
        )

    def picks(self) -> list[Pick]:
        if self.reading.column is None:
            return [Pick(each) for each in self.signals]
        if not columns.listed(self.reading.column):
            raise ValueError("column is an empty list. Name at least one.")
        return [self.pick(each) for each in columns.listed(self.reading.column)]

    def clocks_for(self, each: DataSet) -> list[DataSet]:
        """The times that may be this data set's, nearest first."""
        named = [_called(name, self.held.sets) for name in self.reading.times]
        fitting = [
            clock
            for clock in (filter(None, named) if named else self.clocks)
            if clock is not each
            and len(clock.data.shape) == 1
            and clock.data.shape[0] in each.data.shape
            and (named or f"{each.group}/".startswith(f"{clock.group}/".lstrip("/")))
            and (named or not each.dimensions or set(clock.dimensions) <= set(each.dimensions))
        ]
        return sorted(fitting, key=lambda clock: (clock.name not in self.axes, -len(clock.group)))

    def time_axis(self, each: DataSet) -> int | None:
        """The axis along which the file says that time runs."""
        for clock in self.clocks_for(each)[:1]:
            if clock.dimensions and clock.dimensions[0] in each.dimensions:
                return each.dimensions.index(clock.dimensions[0])
            if each.data.shape.count(len(clock.data)) == 1:
                return each.data.shape.index(len(clock.data))
        leaves = [str(name).rpartition("/")[2].casefold() for name in each.dimensions]
        return leaves.index("time") if "time" in leaves else None

    def time_last(self, each: DataSet, is_picked: bool) -> tuple[Any, tuple[str, ...]]:
        """The data set as `(channels, time)` or the like, and the names of its first axis."""
        shape, axis = each.data.shape, self.time_axis(each)
        if axis is None and len(shape) == 2 and shape[0] > shape[1]:
            axis = 0 if is_picked or shape[1] <= _MOST_CHANNELS else None
        axes = sorted(range(len(shape)), key=lambda at: at == axis)
        return turned(each.data, axes), self.names_along(each, axes[0])

    def names_along(self, each: DataSet, axis: int) -> tuple[str, ...]:
        if len(each.data.shape) == 1:
            return (each.name or "0",)
        scale = self.named.get(each.dimensions[axis] or "/") if each.dimensions else None
        if scale and scale.data.shape == (each.data.shape[axis],):
            return tuple(map(contents.text, np.asarray(scale.data).tolist()))
        return numbered(each.data.shape[axis])

    def channels(self, picks: Sequence[Pick]) -> tuple[list[tuple[Any, int | None]], list[str]]:
        sources = dict.fromkeys(pick.source for pick in picks)
        by_channel = {pick.source for pick in picks if pick.channel is not None}
        arranged = {each: self.time_last(each, each in by_channel) for each in sources}
        channels: list[tuple[Any, int | None]] = []
        names = []
        for pick in picks:
            data, labels = arranged[pick.source]
            is_table = len(data.shape) > 1
            prefix = f"{pick.source.name}/" * (is_table and len(sources) > 1)
            for row in columns.find(pick.channel, [labels], range(len(labels))):
                channels.append((data, row if is_table else None))
                names.append(prefix + labels[row])
        return channels, names

    def stated_rate(self, sources: Sequence[DataSet]) -> float | None:
        rates = {each: self.held.rate_of(each) for each in sources}
        if len(set(rates.values()) - {None}) > 1:
            raise several(
                "rate", [f"{each} at {rate:g} Hz" for each, rate in rates.items() if rate]
            )
        return next(filter(None, rates.values()), None)

    def time_channel(self) -> Pick | None:
        """The channel of a 2-D data set that `time` names, if it names no whole data set."""
        if len(self.reading.times) > 1 and self.signals[0].name:
            raise ValueError("time takes a pair of columns only in text. Name one data set.")
        for name in self.reading.times[:1]:
            is_lone_array = len(self.held.sets) == 1 and not str(name).isdecimal()
            has_choice = len(self.held.sets) > 1 or len(self.signals[0].data.shape) > 1
            if has_choice and not is_lone_array and not _called(name, self.held.sets):
                try:
                    return self.pick(name)
                except columns.UnknownColumn as error:
                    raise ValueError(f"time names nothing here. {error}") from None
        return None

    def clock(self, sources: Sequence[DataSet], length: int) -> DataSet | None:
        if self.reading.time is False:
            return None
        nearest = {}
        for each in sources:
            for clock in [c for c in self.clocks_for(each) if len(c.data) == length][:1]:
                nearest[clock] = each
        first, *others = *nearest, None
        if first and any(other and not np.array_equal(first.data, other.data) for other in others):
            raise several("time", [f"{each} by {clock.name!r}" for clock, each in nearest.items()])
        named = next((_called(name, self.held.sets) for name in self.reading.times), None)
        if named and not first:
            raise ValueError(f"The time {named} does not fit the signals' {length} samples.")
        return first


def several(what: str, sets: Sequence[Any]) -> ValueError:
    return ValueError(
        f"Its signals differ in {what}: {_listing(sets)}. Choose with column (--column)."
    )
