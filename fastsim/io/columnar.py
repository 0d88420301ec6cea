"""Parquet and Arrow files, read by polars."""

import glob
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ..data import frames
from ..data.recording import Recording, numbered
from . import cases, clock, columns, damage, layout
from .contents import may_be_time
from .options import Reading

_HEAD = 200
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


class _Table:
    """A file's columns, of which only those that are asked for are read."""

    def __init__(self, path: Path) -> None:
        self._path, self.index = path.absolute(), []
        with path.open("rb") as file:
            start = file.read(4)
        is_parquet = start == b"PAR1" or path.suffix.lower() in (".parquet", ".pq")
        self._kind = "Parquet" if is_parquet else "Arrow"
        with damage.reported(self._kind, pl.exceptions.PanicException), path.open("rb") as file:
            if is_parquet:
                notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
                self.index = notes.get("index_columns", [])
                self._scan = pl.scan_parquet(self._path, glob=False, hive_partitioning=False)
            elif start == b"ARRO":
                self._scan = pl.scan_ipc(glob.escape(str(self._path)), hive_partitioning=False)
            else:
                self._scan = pl.read_ipc_stream(file).lazy()
            self.types = self._scan.collect_schema()
        self.names = self.types.names()
        self.index += filter(_UNNAMED_INDEX.fullmatch, self.names)
        self.numeric = [
            name for name, kind in self.types.items() if kind.is_numeric() or kind == pl.Boolean
        ]
        self.dated = [name for name, kind in self.types.items() if kind.is_temporal()]
        self.nested = [n for n, kind in self.types.items() if isinstance(kind, pl.List | pl.Array)]

    def find(self, column: columns.Columns, among: list[str]) -> list[str]:
        positions = [at for at, name in enumerate(self.names) if name in among]
        return [self.names[at] for at in columns.find(column, [self.names], positions)]

    def read(self, names: list[str], rows: int | None = None) -> pl.DataFrame:
        wanted = [self._plain(name) for name in dict.fromkeys(names)]
        with damage.reported(self._kind, pl.exceptions.PanicException):
            frame = self._scan.select(wanted).slice(0, rows).collect()
        if not frame.height:
            raise ValueError("It holds no samples.")
        return frame

    def _plain(self, name: str) -> pl.Expr:
        """The column in a type that NumPy has."""
        column, kind = pl.nth(self.names.index(name)), self.types[name]
        if kind.is_decimal() or kind == pl.Boolean:
            return column.cast(pl.Float64)
        return column.cast(pl.Int64).cast(pl.Duration("ns")) if kind == pl.Time else column


def _time_names(table: _Table, reading: Reading) -> list[str]:
    """The column that tells the time, or the date and the time of day."""
    if reading.time is False:
        return []
    if reading.times and len(table.names) > 1:
        try:
            return table.find(reading.times, table.names)
        except columns.UnknownColumn as error:
            raise ValueError(f"time names nothing here. {error}") from None
    dated = [name for name in table.dated if name in table.index] or table.dated
    if len(dated) > 1 and [table.types[name] for name in dated] != [pl.Date, pl.Time]:
        raise ValueError(
            f"It has several columns of times: {columns.listing(dated)}. Choose with time (--time)."
        )
    if not dated:
        texts = (name for name, kind in table.types.items() if kind == pl.String)
        firsts = {name: table.read([name], 1).item() or "" for name in filter(may_be_time, texts)}
        dated = [name for name, first in firsts.items() if layout.kind(first) == "date"][:1]
    if dated or len(table.numeric) < 2:
        return dated
    return [
        name
        for name in filter(may_be_time, table.numeric)
        if frames.times_in(name, table.read([name], _HEAD)[name], by_name=True)
    ][:1]


def _times(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    first = frame[names[0]]
    try:
        return first.cast(pl.Datetime("ns")) + frame[names[1]] if names[1:] else first
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{columns.listing(names)} cannot be read as times.") from error


def _by_columns(table: _Table, reading: Reading) -> Recording:
    timing = _time_names(table, reading)
    signals = [name for name in table.numeric if name not in (*timing, *table.index)]
    if not signals:
        hint = " Read its lists as a collection." * bool(table.nested)
        raise ValueError(f"It has no column of samples, only {columns.listing(table.names)}.{hint}")
    chosen = table.find(reading.column, signals)
    frame = table.read(chosen + timing)
    data = frame.select(
        pl.nth(frame.columns.index(name)).alias(str(at)) for at, name in enumerate(chosen)
    )
    samples = Recording(data.to_numpy(order="fortran").T, None, tuple(chosen)).squeezed()
    if not timing:
        return samples
    times = _times(frame, timing)
    if times.dtype == pl.String and times.null_count() < len(times):
        return clock.dated(samples, times)
    if not (times.dtype.is_numeric() or times.dtype.is_temporal()):
        raise ValueError(f"{timing[0]!r} holds neither dates nor numbers.")
    when = frames.times_in(timing[0], times, by_name=True) or {"time": times.to_numpy()}
    return frames.with_rate(replace(samples, **when))


def read(path: Path, reading: Reading) -> Recording:
    return _by_columns(_Table(path), reading)


def _by_lists(table: _Table, reading: Reading, labels: bool | None) -> Recording:
    """Each row is a case, and each column of lists a channel."""
    chosen = table.find(reading.column, table.nested)
    marks = [name for name in table.names if cases.is_label(name) and labels is not False][:1]
    frame = table.read(chosen + marks)
    with damage.reported("lists of numbers"):
        channels = [
            cases.padded([np.asarray([] if row is None else row, float) for row in frame[name]])
            for name in chosen
        ]
    data = channels[0] if len(chosen) == 1 else cases.padded(channels).swapaxes(0, 1).copy()
    recording = Recording(data, None, numbered(frame.height))
    return (
        replace(recording, labels=cases.as_labels(frame[marks[0]].to_numpy()))
        if marks
        else recording
    )


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    table = _Table(path)
    if table.nested and by != "columns":
        return _by_lists(table, reading, labels)
    if by != "rows" and not labels:
        return _by_columns(table, reading)
    cases.refuse_column(reading)
    names = [n for n in table.names if n not in table.index or n not in table.numeric]
    return cases.of_rows({each.name: each.to_numpy() for each in table.read(names)}, labels)
