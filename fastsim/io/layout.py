"""How a text table is laid out, as its first lines show: separator, header and kinds of column."""

import csv
import functools
import itertools
import math
import mmap
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..data.recording import numbered

Kind = Literal["number", "date", "text", "empty"]

GAPS = ("NA", "N/A", "na", "n/a", "null", "NULL", "None", "<NA>")
SHEET_ERROR = r"#(N/A|[A-Z/0]+[!?])"
"""What a spreadsheet leaves in a cell that has no value. It is a gap, and not a comment."""
ALIGNED = " "
"""Stands for any run of blanks."""
ONE_COLUMN = "\x1f"
"""A separator that no line holds."""

_HEAD_CELLS, _HEAD_LINES = 20_000, 200
_FEW_STEPS = 20  # too few to show how far a signal moves in one
_PLAIN = r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?"
# Also spellings that are refused later, with their line, so that no such row passes for a header.
_NUMBER = re.compile(
    rf"{_PLAIN}|[-+]?(nan|inf(inity)?)|[-+−(]?\d+([.,'\xa0\u202f ]\d{{3}})*([.,]\d+)?[-)%]?", re.I
)
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})"
    r"([T ].*)?|\d\d?:\d\d(:\d\d)?([.,]\d+)?( [ap]m)?",
    re.I,
)
_SPOILT_NUMBER = re.compile(
    r"(^|\s)-?\d+[.,]\d+$|^\W*\d[\W\d]*$|^(err(or)?|over(flow|load)?|under|ol|off|fault|invalid)$",
    re.I,
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
DECIMAL_OPTION = 'Say which with --decimal , or --decimal . (in Python, decimal=",").'


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal_comma: bool
    skipped: int
    """The lines above the data."""
    headers: list[list[str]]
    """The columns' names, then any other header rows, such as units."""
    kinds: list[Kind]
    sample: list[list[str]]
    """The first rows of data."""
    has_header: bool
    has_index: bool
    """Whether the header names all columns but the first, as pandas' and R's do."""
    plain_line_ends: bool

    def numbers(self, column: int) -> list[float]:
        """The plain numbers at the top of a column."""
        cells = (row[column] for row in self.sample)
        return [float(c.replace(",", ".")) for c in cells if re.fullmatch(_PLAIN, c, re.I)]


@functools.lru_cache(maxsize=2 * _HEAD_CELLS)
def _kind(cell: str) -> Kind:
    if not cell or cell in GAPS or re.fullmatch(SHEET_ERROR, cell):
        return "empty"
    return "number" if _NUMBER.fullmatch(cell) else "date" if _DATE.fullmatch(cell) else "text"


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not re.match(SHEET_ERROR, line.lstrip())


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == ALIGNED else line
    cells = line.split(separator) if line else []
    if '"' in line and len(line) <= csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _head(path: Path) -> tuple[list[str], bool]:
    """The first lines, and whether each ends in LF or CRLF."""
    text, lines, cells = "", 0, 0
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for line in file:
            if not text and "\0" in line:
                raise ValueError(
                    "This is not UTF-8 text, nor another format that can be read. "
                    "Save it as CSV UTF-8, .npy, WAV or FLAC."
                )
            text += line
            if line.strip() and not _is_comment(line):
                lines, cells = lines + 1, cells + len(line) // 10
            if lines == _HEAD_LINES or (cells > _HEAD_CELLS and lines > 10):
                break
    return re.split(r"\r*\n|\r", text), not re.search(r"\r[^\n]", text)


def _separator(lines: list[str], decimal: str | None) -> str:
    valued = [line for line in lines if re.search(r"\d", line)]
    late = valued[len(valued) // 2 :][-20:]  # past any title

    def splits(separator: str) -> bool:
        rows = [_split(line, separator) for line in late]
        fitting = sum(len(row) > 1 and "number" in map(_kind, row) for row in rows)
        return fitting > 0 and 2 * sum(len(row) > 1 for row in rows) > len(rows)

    for separator in "\t;|":
        if splits(separator):
            return separator
    if all(_kind(word) != "text" for line in late for word in _split(line, ALIGNED)):
        if splits(ALIGNED):
            return ALIGNED
        # "12,5" is one value or two. A header without a comma, or a row without one, says one.
        commas = [line.count(",") for line in lines]
        if decimal == "," or (decimal is None and max(commas) == 1 and _lacks_commas(lines)):
            return ONE_COLUMN
    return next(filter(splits, (",", ALIGNED)), ONE_COLUMN)


def _lacks_commas(lines: list[str]) -> bool:
    first = next((at for at, line in enumerate(lines) if _kind(line.strip()) == "number"), 0)
    return any("," not in line for line in lines[max(first - 1, 0) :])


def _column_kinds(rows: list[list[str]]) -> list[Kind]:
    valued = [row for row in rows if "number" in map(_kind, row)]
    if not valued:
        raise ValueError("It holds no rows of numbers.")
    late = valued[len(valued) // 2 :]
    kinds: list[Kind] = []
    for column in range(max(statistics.multimode(map(len, late)))):
        counts = Counter(_kind(row[column]) for row in valued if column < len(row))
        del counts["empty"]
        kinds.append(max(sorted(counts), key=counts.__getitem__, default="empty"))
    return kinds


def _counts_on(rows: list[list[str]]) -> bool:
    """Whether the first column rises in even steps from the first row, as a time or an index."""
    cells = [row[0].replace(",", ".") for row in rows[:3] if row]
    if len(cells) < 3 or not all(re.fullmatch(_PLAIN, cell, re.I) for cell in cells):
        return False
    a, b, c = map(float, cells)
    is_pythons = any(cell.endswith(".0") for cell in cells[1:])  # which would write 0.0 too
    return not is_pythons and b > a and math.isclose(c - b, b - a, rel_tol=0.01)


def _starts_a_header(row: list[str]) -> bool:
    return bool(re.match(r"\D*$", row[0])) or tuple(row[:3]) == numbered(3)


def _header_rows(rows: dict[int, list[str]], kinds: list[Kind]) -> tuple[list[int], int]:
    """The lines of the header, and the first line that holds data for certain."""
    valued = [column for column, kind in enumerate(kinds) if kind in ("number", "date")]

    def seen(at: int) -> set[Kind]:
        return {_kind(rows[at][column]) for column in valued if column < len(rows[at])} - {"empty"}

    def is_data(at: int) -> bool:
        return bool(seen(at)) and "text" not in seen(at)

    first = next((at for at in rows if is_data(at) and len(rows[at]) > valued[-1]), None)
    first = next(filter(is_data, rows), max(rows)) if first is None else first
    above = [at for at in rows if at < first]
    # A cell such as "about 3.5" is a bad sample, to be reported, unless it can only be a name.
    named = [at for at in above if seen(at) == {"text"}]
    named[1:] = [
        at
        for at in named[1:]
        if not _SPOILT_NUMBER.search(rows[at][-1])
        and rows.get(at + 1) != rows[at] != rows.get(at - 1)
    ]
    if not named:  # names that are numbers, as in "time,1,2", or pandas' ",0,1"
        named = [at for at in above[-1:] if "text" in seen(at) and _starts_a_header(rows[at])]
        counting = rows[first][rows[first][0] == "" :]
        has_fractions = any("." in cell for row in rows.values() for cell in row)
        is_numbered = len(kinds) > 1 and tuple(counting) == numbered(len(counting))
        below = [rows[at] for at in rows if at >= first]
        if is_numbered and (not rows[first][0] or (has_fractions and not _counts_on(below))):
            named = [first]
    if not named:
        return [], next(at for at in rows if is_data(at) or at == first)
    top = named[-1]
    while top - 1 in named:
        top -= 1
    return list(range(top, named[-1] + 1)), named[-1] + 1


def _names(line: str, separator: str, width: int) -> list[str]:
    line = line.strip(" ").lstrip("#").lstrip(" ")
    if separator == ALIGNED and len(names := re.split(r"\s{2,}", line.strip())) == width:
        return names
    return _split(line, separator)


def _later_marks(path: Path, start: int, separator: str) -> list[list[str]]:
    """Some rows from the first comma on, and from the first point, below `start` lines."""
    rows = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for _ in range(start):
            content.readline()
        top = content.tell()
        for mark in ",.".replace(separator, ""):
            if (found := content.find(mark.encode(), top)) >= 0:
                content.seek(content.rfind(b"\n", 0, found) + 1)
                lines = (content.readline().decode(errors="replace") for _ in range(_HEAD_LINES))
                rows += [_split(line, separator) for line in lines if not _is_comment(line)]
    return rows


def _numbers(rows: list[list[str]], kinds: list[Kind]) -> list[str]:
    pairs = (pair for row in rows for pair in zip(row, kinds, strict=False))
    return [cell for cell, kind in pairs if kind == "number" == _kind(cell)]


def _decimal_comma(cells: list[str], separator: str) -> bool:
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if commas and points:
        raise ValueError(
            f"Its numbers hold both commas and points, as in {commas[0]!r} and {points[0]!r}. "
            "Save them with one decimal mark and no thousands separators."
        )
    # Semicolons suggest decimal commas, and then a point among whole numbers may mark thousands.
    doubtful = commas if separator != ";" else points * (len(points) < len(cells))
    if doubtful and all(map(_THOUSANDS.fullmatch, doubtful)):
        mark = "comma" if commas else "point"
        raise ValueError(
            f"The {mark} in {doubtful[0]!r} may mark decimals or not. {DECIMAL_OPTION}"
        )
    return bool(commas)


def _refuse_pandas_header(rows: list[list[str]]) -> None:
    """pandas calls unnamed columns 0, 1 and so on. Refuse a first row that may well be that."""
    if tuple(rows[0]) != numbered(len(rows[0])) or len(rows) < 3 or _counts_on(rows):
        return
    cells = [row[0] for row in rows[1:] if re.fullmatch(_PLAIN, row[0], re.I)]
    whole = [int(cell) for cell in cells if re.fullmatch(r"-?\d+", cell)]
    if len(rows[0]) > 1:
        is_suspect = True
    elif len(whole) < len(cells):
        is_suspect = not whole  # Python would write these as 1.0, so they are another program's
    else:
        steps = [abs(b - a) for a, b in itertools.pairwise(whole)]
        is_suspect = len(steps) > _FEW_STEPS and abs(whole[0]) > max(steps)
    if is_suspect:
        raise ValueError(
            f"Its first line, {','.join(rows[0]):.20}, may be data, or the names that pandas gives "
            "columns. Write a sample as 0.0, or delete the names."
        )


def _filled(row: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def inspect(path: Path, decimal: str | None = None) -> Layout:
    """The layout of the table in a text file."""
    lines, plain_line_ends = _head(path)
    content = {at: line for at, line in enumerate(lines) if line.strip() and not _is_comment(line)}
    if not content:
        raise ValueError("It holds no rows of numbers.")
    separator = _separator(list(content.values()), decimal)
    rows = {at: _split(line, separator) for at, line in content.items()}
    kinds = _column_kinds(list(rows.values()))
    header, skipped = _header_rows(rows, kinds)
    sample = [row for at, row in rows.items() if at >= skipped and any(row)]
    width = len(kinds)
    if header:
        headers = [_names(lines[at], separator, width) for at in header]
        headers.sort(key=lambda names: -len(set(names) - {""}))
        if separator == ALIGNED or len(headers[0]) == 1:  # a title, if it does not fit
            headers = [names for names in headers if len(names) == width]
        elif wide := [row for row in sample if _filled(row) > len(headers[0])]:
            raise ValueError(
                f"The header has {len(headers[0])} cells, but this row has {_filled(wide[0])}: "
                f"{separator.join(wide[0])!r:.60}. Is the separator also used inside values?"
            )
    else:
        # Only a comment above can name the columns. In one column, gaps may come before a value.
        comments = [line for line in lines[:skipped] if _is_comment(line)]
        headers = [_names(line, separator, width) for line in comments[-1:]]
        headers = [names for names in headers if len(names) == width]
        while skipped - 1 in rows and {*map(_kind, rows[skipped - 1])} == {"empty"}:
            skipped -= 1
    has_header = bool(headers)
    if has_header and separator != ALIGNED:
        kinds += ["empty"] * (_filled(headers[0]) - width)
    headers = [(names + [""] * len(kinds))[: len(kinds)] for names in headers or [[]]]
    has_index = len(kinds) > 1 and not headers[0][0] and all(headers[0][1:])
    headers[0] = [name or str(column) for column, name in enumerate(headers[0])]
    cells = _numbers(sample, kinds)
    if not has_header and not skipped and separator in (",", ONE_COLUMN):
        _refuse_pandas_header(sample)
    if not (decimal or any("," in cell or "." in cell for cell in cells)):
        cells += _numbers(_later_marks(path, skipped, separator), kinds)
    comma = decimal == "," if decimal else _decimal_comma(cells, separator)
    sample = [row + [""] * (len(kinds) - len(row)) for row in sample]
    return Layout(
        separator, comma, skipped, headers, kinds, sample, has_header, has_index, plain_line_ends
    )
