"""Excel workbooks, read by calamine. A sheet follows the rules of a text table."""

import csv
import io
import operator
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import polars as pl
import python_calamine as calamine

from ..data.recording import Recording
from . import cells, columns, tables
from .layout import ONE_COLUMN, Layout, arrange, kind
from .options import NO_TABLE, Reading

_HEAD_ROWS = 300
_EPOCHS = {date: date(1970, 1, 1), datetime: datetime(1970, 1, 1)}


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, str | int | date | time):
        return " ".join(str(cell).split())
    return "" if cell is None else "#N/A"  # a formula's error


def _line(row: list) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(map(_text, row))
    return line.getvalue()


def _column(name: str, values: list, is_number: bool, is_date: bool) -> pl.Series:
    """Numbers or dates if the cells hold nothing else, which is far quicker; or else text."""
    types = set(map(type, values)) - {type(None)}
    if is_number and types <= {float, int}:
        return pl.Series(name, values, pl.Float64)
    if is_date and types <= _EPOCHS.keys():
        # Subtracting is quicker than polars' own conversion. Midnight comes as a date.
        seconds = [value and (value - _EPOCHS[type(value)]).total_seconds() for value in values]
        micros = (pl.Series(name, seconds, pl.Float64) * 1e6).round()
        return micros.cast(pl.Int64).cast(pl.Datetime("us"))
    return pl.Series(name, [_text(value) or None for value in values], pl.String)


def _holds_numbers(sheet: Any) -> bool:
    head = sheet.to_python(nrows=_HEAD_ROWS)
    return any(kind(_text(cell)) == "number" for row in head for cell in row)


def _sheet(path: Path, reading: Reading) -> tuple[Any, Reading]:
    """The sheet that `column` names or the only one with numbers, and what is left of `column`."""
    wanted = columns.listed(reading.column)
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = {
                each.name.casefold(): each.name
                for each in book.sheets_metadata
                if each.typ == calamine.SheetTypeEnum.WorkSheet
            }
            named = [each for each in wanted if isinstance(each, str) and each.casefold() in names]
            chosen = [names[named[0].casefold()]] if named else names.values()
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    except calamine.CalamineError as error:
        raise ValueError(f"This is no workbook that can be read: {error}") from error
    filled = list(filter(_holds_numbers, sheets))
    if not filled:
        raise ValueError(NO_TABLE)
    if len(filled) > 1:
        raise ValueError(
            f"It has several sheets: {columns.listing([sheet.name for sheet in filled])}. "
            'Name one with --column SHEET (in Python, column="SHEET", or ["SHEET", "NAME"]).'
        )
    if named:
        wanted.remove(named[0])
        reading = replace(reading, column=wanted or None)
    return filled[0], reading


def _table(path: Path, given: Reading) -> tables.Table:
    sheet, reading = _sheet(path, given)
    rows, top = sheet.to_python(preserve_errors=True, empty_as_none=True), sheet.start[0]
    separator = "," if sheet.width > 1 else ONE_COLUMN
    skipped = max((reading.skip or 0) - top, 0)
    head = enumerate(rows[skipped : skipped + _HEAD_ROWS], skipped)
    lines = {at: _line(row) for at, row in head if row != [None]}
    layout = arrange(lines, separator, reading)
    if reading.column is None and sheet.name.casefold() in map(str.casefold, layout.headers[0]):
        reading = given  # the name is a column's too

    def fetch(
        layout: Layout, numbers: Sequence[int], texts: Sequence[int]
    ) -> tuple[pl.DataFrame, cells.Place]:
        body = rows[layout.start :]
        while body and not any(map(_text, body[-1])):
            body.pop()
        frame = pl.DataFrame(
            [
                _column(
                    str(at),
                    list(map(operator.itemgetter(at), body)),
                    at in numbers,
                    layout.kinds[at] == "date",
                )
                for at in {0, *numbers, *texts}
            ]
        ).with_row_index("row", top + layout.start + 1)
        if frame["0"].dtype == pl.String:
            frame = frame.filter(~cells.is_comment(frame["0"]))
        return frame, lambda row, _: f"Row {frame['row'][row]}"

    return tables.Table(path.name, layout, reading, fetch)


def read(path: Path, reading: Reading) -> Recording:
    return tables.read(_table(path, reading))


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    return tables.read_collection(_table(path, reading), by, labels)
