"""Text tables as recordings: columns as channels, or rows as the cases of a collection."""

import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..data.recording import Recording, numbered
from . import cells, clock, columns
from .layout import Layout, inspect
from .options import Reading

_LABEL_NAMES = ("label", "class", "target", "id", "name")
_SHORTEST_CASE = 16


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    table = inspect(path, reading.decimal)
    is_tall = table.has_header and not labels
    if by == "columns" or reading.column is not None or (by is None and is_tall):
        return by_columns(path, table, reading.column)
    return by_rows(path, table, labels)


def read(path: Path, reading: Reading) -> Recording:
    layout, column = inspect(path, reading.decimal), reading.column
    if column is None and _is_ucr(path, layout):
        return by_rows(path, layout, labels=True)
    if column is None and len(layout.sample) == 1 < len(layout.kinds) and not layout.has_header:
        return Recording(_lone_row(layout), None, numbered(1))
    return by_columns(path, layout, column)


def _lone_row(layout: Layout) -> NDArray:
    [row] = layout.sample
    values = pl.Series(row).str.replace(",", "." if layout.decimal_comma else ",")
    samples = values.cast(pl.Float64, strict=False)
    for at in samples.is_null().arg_true():
        if layout.kinds[at] != "empty":
            raise ValueError(f"{row[at]!r:.40} is not a number.")
    return samples.to_numpy(writable=True)


def by_columns(path: Path, layout: Layout, column: columns.Columns) -> Recording:
    time = clock.find(layout)
    timing = time.columns if time else []
    names, kinds = layout.headers[0], layout.kinds
    # A column that starts with a long gap looks empty at the top of the file.
    choices = [
        at
        for at, kind in enumerate(kinds)
        if kind == "number" or (kind == "empty" and names[at] != str(at))
    ]
    if column is None:
        signals = [at for at in choices if at not in timing]
        counters = [at for at in signals if kinds[at] == "number" and clock.is_counter(layout, at)]
        choices = [at for at in signals if at not in counters] or signals
    elif time and time.is_named and names[timing[0]].casefold() != "t":
        choices = [at for at in choices if at not in timing]
    chosen = columns.find(column, layout.headers, choices)
    dated = [at for at in timing if kinds[at] == "date"]
    unseen = [at for at in chosen if column is None and kinds[at] == "empty"]
    numeric = [at for at in chosen + timing if at not in dated + unseen]
    frame = cells.read(path, layout, numeric, dated + unseen)
    for at in unseen:  # it may as well hold remarks as samples
        values = (
            frame[str(at)].str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        frame = frame.with_columns(
            values
            if values.null_count() == frame[str(at)].null_count()
            else values.clear(len(values))
        )
    times, rate = clock.read(time, frame) if time else (None, None)
    if time and all(frame.null_count().row(0)):
        # A row with neither time nor samples is a gap only if the clock ticked for it.
        filled = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        other_times, other_rate = clock.read(time, filled)
        if other_rate or not rate:
            frame, times, rate = filled, other_times, other_rate
    if column is None:
        chosen = [at for at in chosen if frame[str(at)].null_count() < frame.height]
    if not chosen:
        raise ValueError(f"It has no column of samples, only {columns.listing(names)}.")
    rows = [frame[str(at)].to_numpy(writable=True) for at in chosen]
    data = rows[0] if len(rows) == 1 else np.stack(rows)
    return Recording(data, rate, tuple(names[at] for at in chosen), times)


def _starts_with_labels(layout: Layout) -> bool:
    """Whether the first column is text, is called a label, or alone holds only whole numbers."""
    if layout.kinds[0] != "number" or layout.headers[0][0].casefold() in _LABEL_NAMES:
        return True
    first, *others = (layout.numbers(at) for at in range(min(len(layout.kinds), 50)))
    is_whole = all(map(float.is_integer, first))
    # A constant start, such as 0, may be a sample.
    differs = len(set(first)) > 1 or (any(first) and layout.separator == "\t")
    return is_whole and differs and not all(v.is_integer() for each in others for v in each)


def _is_ucr(path: Path, layout: Layout) -> bool:
    if layout.has_header or len(layout.kinds) < 3:
        return False
    if re.search(r"_(train|test)\.tsv$", path.name, re.I):
        return True
    is_wide = path.suffix.lower() == ".tsv" and len(layout.kinds) > _SHORTEST_CASE
    return is_wide and _starts_with_labels(layout) and not clock.find(layout)


def by_rows(path: Path, layout: Layout, labels: bool | None) -> Recording:
    first, last = (layout.headers[0][at].casefold() in _LABEL_NAMES for at in (0, -1))
    ends_with_labels = last and not first
    if labels is None:
        labels = ends_with_labels or _is_ucr(path, layout) or _starts_with_labels(layout)
    label = (len(layout.kinds) - 1) * ends_with_labels if labels else None
    others = {label, 0 if layout.has_index else None}
    chosen = [at for at, kind in enumerate(layout.kinds) if kind == "number" and at not in others]
    if not chosen:
        raise ValueError("Its rows hold no samples.")
    # Short series leave their last cells empty, and one bad cell must not hide a column.
    chosen = list(range(chosen[0], len(layout.kinds) if not layout.has_header else chosen[-1] + 1))
    while layout.kinds[chosen[-1]] in ("text", "date"):
        chosen.pop()
    frame = cells.read(path, layout, chosen, [] if label is None else [label])
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    data = frame.select(map(str, chosen)).to_numpy(order="c", writable=True)
    data = data[:, : len(chosen) - np.argmin(np.isnan(data).all(axis=0)[::-1])]
    names = None
    if label is not None:
        text = frame[str(label)].str.strip_chars().fill_null("")
        whole = text.cast(pl.Float64, strict=False).to_numpy()
        names = whole.astype(int) if np.all(whole % 1 == 0) else text.to_numpy().astype(str)
    return Recording(data, None, numbered(len(data)), labels=names)
