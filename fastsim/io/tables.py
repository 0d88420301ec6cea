"""Tables of text or of a sheet as recordings: columns as channels, or rows as cases."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..data.recording import Recording, numbered
from ..data.stamps import even_rate, rate_of
from . import cases, cells, clock, columns
from .layout import PLAIN, Layout, numbers_in
from .options import TIME_OPTION, Reading

_LABEL_NAMES = ("label", "class", "target", "id", "name")
_SUMMARY = re.compile(r"\s*(grand total|totals?|sum|mean|average)\b", re.I)
_SHORTEST_CASE = 16


@dataclass(frozen=True)
class Table:
    name: str
    """The file's name."""
    layout: Layout
    reading: Reading
    fetch: Callable[[Layout, Sequence[int], Sequence[int]], tuple[pl.DataFrame, cells.Place]]
    """Gives the first column, some that should be numbers and some others, named by position.

    Any of them may be left as text.
    """

    def columns(
        self, numbers: Sequence[int], texts: Sequence[int], has_labels: bool = False
    ) -> tuple[pl.DataFrame, cells.Place]:
        """Numbers as floats and the others as they come. Gaps are null."""
        frame, place = self.fetch(self.layout, numbers, texts)
        last = str(frame["0"][-1]) if frame.height else ""
        if _SUMMARY.match(last) and not has_labels and last not in frame["0"][:-1]:
            raise ValueError(
                f"{place(frame.height - 1, last)}: {last!r:.40} starts a summary, not a sample. "
                "Remove that row. If it is a case, use --labels (in Python, labels=True)."
            )
        frame = frame.select(dict.fromkeys(map(str, [*numbers, *texts])).keys())
        return self.as_numbers(frame, numbers, place), place

    def as_text(self, column: pl.Series) -> pl.Series:
        return cells.as_text(column.cast(pl.String), self.reading)

    def as_numbers(
        self, frame: pl.DataFrame, numbers: Sequence[int], place: cells.Place
    ) -> pl.DataFrame:
        types = frame.schema
        if left := [self.as_text(frame[str(at)]) for at in numbers if types[str(at)] != pl.Float64]:
            texts = pl.DataFrame(left)
            frame = frame.with_columns(cells.as_numbers(texts, self.layout, self.reading, place))
        marks = (str(mark).replace(",", ".") for mark in self.reading.marks)
        if values := [float(mark) for mark in marks if re.fullmatch(PLAIN, mark)]:
            frame = frame.with_columns(pl.col(*map(str, numbers)).replace(values, None))
        return frame


def read(table: Table) -> Recording:
    layout, reading = table.layout, table.reading
    if reading.column is None and not reading.times:
        if _is_ucr(table):
            return _by_rows(table, labels=True)
        if len(layout.sample) == 1 < len(layout.kinds) and not layout.has_header:
            return Recording(_lone_row(table), None, numbered(1))
    return _by_columns(table)


def read_collection(table: Table, by: str | None, labels: bool | None) -> Recording:
    is_tall = table.layout.has_header and not labels
    if by == "columns" or table.reading.column is not None or (by is None and is_tall):
        return _by_columns(table)
    return _by_rows(table, labels)


def _lone_row(table: Table) -> NDArray:
    row = pl.DataFrame({"0": table.layout.sample[0]})
    samples = table.as_numbers(row, [0], lambda at, _: f"Cell {at + 1}")
    return samples.to_series().to_numpy(writable=True)


def _timing(table: Table) -> list[int]:
    layout, reading = table.layout, table.reading
    if not reading.times:
        return [] if reading.time is False else clock.find(layout)
    try:
        return columns.find(reading.times, layout.headers, range(len(layout.kinds)))
    except columns.UnknownColumn as error:
        names = columns.listing(layout.headers[0])
        raise ValueError(f"time is {reading.time!r}, but the columns are: {names}.") from error


def _chosen(table: Table, timing: list[int]) -> list[int]:
    """The columns that were asked for, or all that may hold samples."""
    layout = table.layout
    names, kinds = layout.headers[0], layout.kinds
    # A column that starts with a long gap looks empty at the top of the file.
    choices = [at for at, kind in enumerate(kinds) if kind in ("number", "empty")]
    if table.reading.column is not None:
        clocks = [at for at in timing if names[at].casefold() != "t" and clock.by_name(layout, at)]
        choices = [at for at in choices if at not in clocks]
        return columns.find(table.reading.column, layout.headers, choices)

    def is_signal(at: int) -> bool:
        named = clock.by_name(layout, at) if timing else None
        is_second_clock = (named and named.unit) or (timing and names[at] == names[timing[0]])
        return not (is_second_clock or clock.is_counter(layout, at))

    choices = [at for at in choices if at not in timing]
    signals = [at for at in choices if kinds[at] == "empty" or is_signal(at)]
    return signals if any(kinds[at] == "number" for at in signals) else choices


def _recording(
    table: Table, frame: pl.DataFrame, chosen: list[int], timing: list[int]
) -> Recording:
    layout = table.layout
    signals = frame.select(pl.col(str(at)).alias(str(n)) for n, at in enumerate(chosen))
    data = signals.to_numpy(order="fortran", writable=True).T
    names = tuple(layout.headers[0][at] for at in chosen)
    samples = Recording(data[0] if len(chosen) == 1 else data, None, names)
    if not timing:
        step = clock.stated_step(layout)
        return replace(samples, rate=step and rate_of(step))
    first, *others = (frame[str(at)] for at in timing)
    if others:
        first = (
            table.as_text(first).str.replace(" 00:00:00[.0]*$", "") + " " + table.as_text(others[0])
        )
    if first.null_count() == len(first):
        raise ValueError(f"The time column is empty. {TIME_OPTION}")
    if first.dtype == pl.String:
        return clock.dated(samples, first)
    time, unit = first.to_numpy(), None
    if first.dtype == pl.Float64:
        named = clock.by_name(layout, timing[0])
        unit = named.unit if named else clock.unit_of(layout, timing[0])
    return replace(samples, rate=even_rate(time, unit), time=time, time_unit=unit)


def _by_columns(table: Table) -> Recording:
    layout, is_default = table.layout, table.reading.column is None
    timing = _timing(table)
    chosen = _chosen(table, timing)
    dated = [at for at in timing if layout.kinds[at] != "number" or len(timing) > 1]
    unseen = [at for at in chosen if is_default and layout.kinds[at] == "empty"]
    numeric = [at for at in dict.fromkeys(chosen + timing) if at not in dated + unseen]
    frame, place = table.columns(numeric, dated + unseen)
    late = [at for at in unseen if frame[str(at)].null_count() < frame.height]
    if late := [at for at in late if cells.holds_numbers(table.as_text(frame[str(at)]))]:
        frame = table.as_numbers(frame, late, place)
    chosen = [at for at in chosen if at not in unseen or at in late]
    if is_default:
        chosen = [at for at in chosen if frame[str(at)].null_count() < frame.height]
    if not chosen:
        names, mend = columns.listing(layout.headers[0]), f" {TIME_OPTION}" if timing else ""
        raise ValueError(f"It has no column of samples, only {names}.{mend}")
    for text in (frame[str(at)] for at in dated):
        if text.dtype == pl.String and not cells.is_tidy(text, layout):
            frame = frame.with_columns(table.as_text(text))
    recording = _recording(table, frame, chosen, timing)
    if timing and all(frame[str(at)].null_count() for at in chosen):
        # A row with neither time nor samples is a gap only if the clock ticked for it.
        filled = frame.filter(
            pl.any_horizontal(pl.col(*map(str, {*chosen, *timing})).is_not_null())
        )
        if filled.height < frame.height:
            other = _recording(table, filled, chosen, timing)
            return other if other.rate or not recording.rate else recording
    return recording


def _starts_with_labels(layout: Layout) -> bool:
    """Whether the first column is text, is called a label, or alone holds only whole numbers."""
    if layout.kinds[0] != "number" or layout.headers[0][0].casefold() in _LABEL_NAMES:
        return True
    first, *others = (numbers_in(layout.sample, at) for at in range(min(len(layout.kinds), 50)))
    # A constant start, such as 0, may be a sample.
    differs = len(set(first)) > 1 or (any(first) and layout.separator == "\t")
    return not any(first % 1) and differs and any(any(each % 1) for each in others)


def _is_ucr(table: Table) -> bool:
    layout, name = table.layout, table.name.lower().removesuffix(".gz")
    if layout.has_header or len(layout.kinds) < 3:
        return False
    if name.endswith(("_train.tsv", "_test.tsv")):
        return True
    is_wide = name.endswith(".tsv") and len(layout.kinds) > _SHORTEST_CASE
    return is_wide and _starts_with_labels(layout) and not _timing(table)


def _by_rows(table: Table, labels: bool | None) -> Recording:
    layout = table.layout
    first, last = (layout.headers[0][at].casefold() in _LABEL_NAMES for at in (0, -1))
    ends_with_labels = last and not first
    is_told = bool(labels)
    if labels is None:
        labels = ends_with_labels or _is_ucr(table) or _starts_with_labels(layout)
    label = (len(layout.kinds) - 1) * ends_with_labels if labels else None
    others = {label, 0 if layout.has_index else None}
    chosen = [at for at, kind in enumerate(layout.kinds) if kind == "number" and at not in others]
    if not chosen:
        raise ValueError("Its rows hold no samples.")
    # Short series leave their last cells empty, and one bad cell must not hide a column.
    chosen = list(range(chosen[0], len(layout.kinds) if not layout.has_header else chosen[-1] + 1))
    while layout.kinds[chosen[-1]] in ("text", "date"):
        chosen.pop()
    frame, place = table.columns(chosen, [] if label is None else [label], is_told)
    if label is not None:
        frame = frame.with_columns(text := table.as_text(frame[str(label)]))
        is_bare = frame.select(pl.all_horizontal(pl.col(*map(str, chosen)).is_null())).to_series()
        cells.refuse(is_bare & text.is_not_null(), text, place, "{cell} labels no samples.")
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    data = frame.select(map(str, chosen)).to_numpy(order="c", writable=True)
    data = data[:, : len(chosen) - np.argmin(np.isnan(data).all(axis=0)[::-1])]
    names = None if label is None else cases.as_labels(frame[str(label)].fill_null("").to_numpy())
    return Recording(data, None, numbered(len(data)), labels=names)
