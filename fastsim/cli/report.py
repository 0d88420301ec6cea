"""A command's result, and its forms: a printed table, JSON, CSV and an array."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_MOST_ROWS, _MOST_COLUMNS = 50, 12
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def _text(dates: NDArray) -> NDArray:
    """Dates in ISO form, all to the coarsest unit that loses nothing."""
    known = dates[~np.isnat(dates)]
    units = (u for u in ("D", "s", "ms") if np.all(known == known.astype(f"datetime64[{u}]")))
    return np.datetime_as_string(dates, next(units, "us"))  # type: ignore[call-overload]


class Table:
    """Named columns. Names may repeat, since users choose some of them."""

    def __init__(self, columns: Mapping[str, Any] | list[tuple[str, Any]]) -> None:
        pairs = list(columns.items()) if isinstance(columns, Mapping) else columns
        self.names = [name for name, _ in pairs]
        arrays = [np.atleast_1d(values) for _, values in pairs]
        self.columns = [_text(each) if each.dtype.kind == "M" else each for each in arrays]

    def records(self) -> list[dict[str, Any]]:
        rows = zip(*(column.tolist() for column in self.columns), strict=True)
        return [dict(zip(self.names, row, strict=True)) for row in rows]

    def lines(self, *, cut: bool = False) -> Iterator[str]:
        """The table as aligned text: all of it, or with `cut` what fits on a screen."""
        rows, width = (_MOST_ROWS, _MOST_COLUMNS) if cut else (None, None)
        cells = [
            [_shown(value, name) for value in [name, *column[:rows].tolist()]]
            for name, column in zip(self.names[:width], self.columns[:width], strict=True)
        ]
        widths = [max(map(len, column)) for column in cells]
        for row in zip(*cells, strict=True):
            yield "  ".join(map(str.rjust, row, widths))
        size = len(self.columns[0]), len(self.columns)
        if size != (len(cells[0]) - 1, len(cells)):
            yield "... of {} rows and {} columns. --output or a pipe gets all.".format(*size)


@dataclass(frozen=True)
class Report:
    table: Table
    document: Any
    """For JSON. A `Table` in it becomes a list of rows."""
    array: NDArray | None = None
    """For .npy, if not the table as a structured array."""
    summary: Sequence[Table] = ()
    """To print in place of the table, if that suits a file better than a screen."""


def _shown(value: Any, column: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "".join(each if each.isprintable() else " " for each in str(value))
    if column.endswith("time"):
        return f"{value:.15g}"
    return f"{value:.6f}" if value == 0 or 1e-4 <= abs(value) < 1e12 else f"{value:.3e}"


def _strict(value: Any) -> Any:
    if isinstance(value, Table):
        value = value.records()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(report: Report) -> str:
    return json.dumps(_strict(report.document), allow_nan=False)


def _inert(text: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if isinstance(text, str) and _FORMULA.match(text) else text


def write_csv(report: Report, file: IO[bytes], *, has_header: bool = True) -> None:
    import polars as pl

    if has_header:
        header = io.StringIO()
        csv.writer(header).writerow(map(_inert, report.table.names))
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        file.flush()
    columns = {
        str(at): list(map(_inert, each.tolist())) if each.dtype.kind in "UO" else each
        for at, each in enumerate(report.table.columns)
    }
    pl.DataFrame(columns, nan_to_null=True).write_csv(file, include_header=False)


def write_json(report: Report, file: IO[bytes]) -> None:
    file.write(as_json(report).encode() + b"\n")


def write_npy(report: Report, file: IO[bytes]) -> None:
    array = report.array
    if array is None:
        columns = [
            each.astype(str) if each.dtype == object else each for each in report.table.columns
        ]
        array = np.rec.fromarrays(columns, names=report.table.names)  # type: ignore[call-overload]
    np.save(file, array, allow_pickle=False)


WRITERS = {".csv": write_csv, ".json": write_json, ".npy": write_npy}
