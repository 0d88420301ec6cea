"""How a table is laid out, as its first lines show.

The later of these show what each column holds, and the words above the first row that fits are
the header. A row that may be a spoilt sample counts as data, so that it is reported and not lost.
"""

import csv
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import multimode

import numpy as np
from numpy.typing import NDArray

from ..data.recording import numbered
from ..data.time_names import named_time
from .options import DECIMAL_OPTION, HEADER_OPTION, NO_TABLE, SKIP_OPTION, Reading

GAPS = ("NA", "N/A", "na", "n/a", "null", "NULL", "None", "<NA>")
SHEET_ERROR = r"#(N/A|[A-Z/0]+[!?])"  # a gap, and not a comment
ALIGNED = " "  # stands for any run of blanks
ONE_COLUMN = "\x1f"  # a separator that no line holds
PLAIN = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"

# Also spellings that are refused later, with their line, so that they pass for no name or remark.
_NUMBER = re.compile(
    r"(?i)[-+]?(nan|inf(inity)?)|#{3,}|[-+−(<>≤≥~=$€£]{0,2} ?"
    rf"({PLAIN}|\d+([.,'\xa0\u202f ]\d{{3}})+([.,]\d+)?)\s?[-)%*?!$€£]?"
)
_DATE = re.compile(
    r"(?i)(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?, \d{4})"
    r"(,?[T ].*)?|\d{4}-[01]\d|\d+:\d\d(:\d\d)?([.,]\d+)?( [ap]m)?"
)
_WITH_UNIT = r"-?\d+[.,]\d+ ?[^\d\s]+"
# What stands for a lost sample. A mark names nothing, but the other words may name a column.
_MARK = re.compile(r"(?i)---?|[?.*]{1,3}|[-+]?ol|missing|invalid")
_SPOILT = re.compile(
    rf"{_MARK.pattern}|(.*\s)?-?\d+[.,]\d+|\W*\d[\W\d]*|{_WITH_UNIT}"
    r"|err(or)?|over(flow|load)?|under|off|fault"
)


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # the number of lines above the data
    rows: list[list[str]]  # all of the first lines, with any settings
    headers: list[list[str]]  # the columns' names, then any other header rows, such as units
    kinds: list[str]  # of each column: "number", "date", "text" or "empty"
    sample: list[list[str]]  # the first rows of data
    has_header: bool
    has_index: bool  # whether the header names all columns but the first, as pandas' does


def _column(rows: list[list[str]], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row)]


def numbers_in(rows: list[list[str]], column: int) -> NDArray:
    cells = filter(re.compile(PLAIN).fullmatch, _column(rows, column))
    return np.array([float(cell.replace(",", ".")) for cell in cells])


@functools.lru_cache(maxsize=1 << 15)
def kind(cell: str) -> str:
    if not cell or cell in GAPS or re.fullmatch(SHEET_ERROR, cell):
        return "empty"
    return "number" if _NUMBER.fullmatch(cell) else "date" if _DATE.fullmatch(cell) else "text"


def column_kind(cells: Sequence[str]) -> str:
    """The commonest kind. A word that repeats counts once, as it may mark missing samples."""
    kinds = [each for each in map(kind, cells) if each in ("number", "date")]
    texts = {cell for cell in cells if kind(cell) == "text"}
    kinds += ["number" if re.fullmatch(_WITH_UNIT, text) else "text" for text in texts]
    return min(multimode(kinds), default="empty")


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not re.match(SHEET_ERROR, line.lstrip())


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == ALIGNED else line
    cells = line.split(separator)
    if '"' in line and len(line) <= csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip().strip("'") for cell in cells]


def find_separator(lines: list[str], decimal: str | None) -> str:
    """The separator that splits most of the later lines, and sets a number apart."""
    valued = [line for line in lines if re.search(r"\d", line)]
    late = valued[len(valued) // 2 :][-20:]

    def splits(separator: str) -> bool:
        rows = [row for line in late if len(row := _split(line, separator)) > 1]
        return 2 * len(rows) > len(late) and any("number" in map(kind, row) for row in rows)

    if any(kind(word) == "text" for line in late for word in _split(line, ALIGNED)):
        return next(filter(splits, "\t;|, "), ONE_COLUMN)
    # "12,5" is one value or two. A header without a comma, or a row without one, says one.
    first = next((at for at, line in enumerate(lines) if kind(line.strip()) == "number"), 0)
    commas = {line.count(",") for line in lines[max(first - 1, 0) :]}
    is_decimal = decimal == "," or (decimal is None and commas == {0, 1})
    return next(filter(splits, "\t;| " if is_decimal else "\t;| ,"), ONE_COLUMN)


def decimal_mark(numbers: Sequence[str], separator: str) -> str | None:
    """The mark that these numbers show, or None if they are all whole."""
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    if commas and points:
        raise ValueError(
            f"Its numbers hold both commas and points, as in {commas[0]!r} and {points[0]!r}. "
            "Save them with one decimal mark and no thousands separators."
        )
    # Semicolons suggest decimal commas, and then a point among whole numbers may mark thousands.
    doubtful = commas if separator != ";" else points * (len(points) < len(numbers))
    if doubtful and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[,.]\d{3}", cell) for cell in doubtful):
        raise ValueError(f"{doubtful[0]!r} may hold decimals or thousands. {DECIMAL_OPTION}")
    return "," if commas else "." if points else None


def _fits(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row ends in a number like those below, and so is no setting and no `time,1,2`."""
    last, others = numbers_in([row], len(row) - 1), numbers_in(below, len(row) - 1)
    if not (len(last) and len(others)) or named_time(row[0], np.arange(3)):
        return False
    if last[0] % 1:
        return bool(abs(last[0] - others[0]) <= 3 * np.ptp(others))
    counts = len(row) > 2 and row[-2] == f"{last[0] - 1:.0f}"
    return not (counts or any(others % 1)) and others.min() <= last[0] <= others.max()


def _words_above(rows: dict[int, list[str]], kinds: list[str]) -> list[int]:
    """The last block of lines above the data that hold names, a title or settings."""
    valued = {at for at, each in enumerate(kinds) if each in ("number", "date")}
    below = list(rows.values())[len(rows) // 2 :]
    block: list[int] = []
    is_named = False
    for line, row in rows.items():
        cells = [cell for at, cell in enumerate(row) if at in valued and kind(cell) != "empty"]
        misfits = [
            c
            for c, usual in zip(row, kinds, strict=False)
            if usual != "text" and kind(c) not in (usual, "empty")
        ]
        texts = [cell for cell in cells if kind(cell) == "text"]
        if cells and not misfits and len(row) > max(valued):
            break
        if not texts:  # a title beside the columns of samples, or a date that stands for one
            is_dated = all(kind(cell) == "date" for cell in cells) and (misfits or not row[1:])
            is_title = any(row) and not any(row[at] for at in valued if at < len(row))
            is_words = not is_named and bool(is_dated if cells else is_title)
        elif texts == cells:  # below the names, words are units or stand for lost samples
            repeats = row in (rows.get(line - 1), rows.get(line + 1))
            is_spoilt = all(map((_SPOILT if is_named else _MARK).fullmatch, texts))
            is_words = not (is_spoilt or set(row) == {"-"} or (is_named and repeats))
            is_named |= len(texts) >= max(min(2, len(valued)), len(valued) - 1)
        elif kind(row[0]) in ("text", "empty") and not _SPOILT.fullmatch(row[0]):
            is_words = not (is_named or _fits(row, below))
        else:  # names such as "0,1,2,label"
            is_words = tuple(row[:3]) == numbered(3)
        if is_words:
            block = [*block, line] if line - 1 in block else [line]
    return block


def _starts_with_names(rows: list[list[str]], separator: str) -> bool:
    """Whether a first row of numbers is pandas' 0, 1, 2. One that may be no sample is refused."""
    top, values = rows[0], numbers_in(rows, 0)
    steps, is_whole = abs(np.diff(values)), [row[0].lstrip("-").isdecimal() for row in rows[1:]]
    if len(values) > 20 and 1e9 < values[0] < 4e9 and abs(values[1:]).max() < 1e6:
        raise ValueError(f"Its first line, {top[0]}, looks like a start time. {SKIP_OPTION}")
    # Years or depths as names, or a count of the rows, are whole and far from the fractions below.
    is_odd = len(values) > 20 and all(map(str.isdecimal, top)) and sum(is_whole) < len(rows) / 4
    if is_odd and values[0] > max(1, values[1:].max() + 3 * np.ptp(values[1:])):
        raise ValueError(f"Its first line, {top[0]}, may be no sample. {HEADER_OPTION}")
    if len(top) > 1 and not top[0]:
        return tuple(top[1:]) == numbered(len(top) - 1)
    is_pythons = any(row[0].endswith(".0") for row in rows[1:3])  # which would write 0.0 too
    counts_on = len(steps) > 1 and values[1] > 0 and np.isclose(values[2], 2 * values[1], 0.01, 0)
    if tuple(top) != numbered(len(top)) or (counts_on and not is_pythons):
        return False
    if len(top) > 1 and any("." in cell for row in rows for cell in row):
        return True
    jumps = all(is_whole) and len(steps) > 21 and steps[0] > steps[1:].max()
    if len(rows) > 2 and separator in (",", ONE_COLUMN) and (top[1:] or jumps or not any(is_whole)):
        raise ValueError(f"Its first line may be data, or pandas' column names. {HEADER_OPTION}")
    return False


def _merit(names: list[str]) -> tuple:
    """The names are the header's row with most distinct cells, no numbers, and the time first."""
    kinds, is_timed = set(map(kind, names)), bool(named_time(names[0], np.arange(3)))
    return "date" not in kinds, len(set(names) - {""}), "number" not in kinds, is_timed


def _after(line: int, lines: dict[int, str]) -> int:
    return line + 1 + lines[line].count("\n")  # a quoted cell may run over several


def arrange(lines: dict[int, str], separator: str, reading: Reading) -> Layout:
    """The layout of a table, from its first lines that are not blank, by their numbers."""
    gaps = dict.fromkeys(map(str, reading.marks), GAPS[0])
    cells = {at: _split(line, separator) for at, line in lines.items() if not is_comment(line)}
    rows = {at: [gaps.get(cell, cell) for cell in row] for at, row in cells.items()}
    valued = [row for row in rows.values() if "number" in map(kind, row)]
    late = valued[len(valued) // 2 :]
    width = max(multimode(map(len, late)), default=0)
    kinds = [column_kind(_column(late, at)) for at in range(width)]
    block = _words_above(rows, kinds) if "number" in kinds and reading.header is not False else []
    if "number" not in kinds or not (data := [at for at in rows if at > max(block, default=-1)]):
        raise ValueError(NO_TABLE)

    def names(line: int) -> list[str]:
        text = lines[line].replace("\n", " ").strip(" ").lstrip("#").lstrip(" ")
        spaced = re.split(r"\s{2,}", text.strip())
        row = spaced if separator == ALIGNED and len(spaced) == width else _split(text, separator)
        # R and printed frames write no cell above the rows' numbers.
        is_short = separator in "\t " and len(row) == width - 1 and (row[1:] or '"' in text)
        return ["", *row] if is_short and set(np.diff(numbers_in(late, 0))) == {1} else row

    # A title does not fill its row. In one column, it shows by its length and a blank line below.
    headers = [row for row in map(names, block) if separator != ALIGNED or len(row) == width]
    headers = [row for row in headers if any(row[1:]) or width - kinds.count("empty") == 1]
    if width == 1 < len(block) and block[-1] + 1 not in lines:
        headers = []
    start = next(at for at in data if headers or not block or any(rows[at]))
    comments = [names(at) for at in lines if at < start and at not in rows][-1:]
    if headers:
        headers.sort(key=lambda row: _merit(row[:width]), reverse=True)
        start = _after(block[-1], lines) if reading.header else start
    elif reading.header is not False:
        headers = [row for row in comments if len(row) == width]
        below = [rows[at] for at in data if at >= start]
        if not headers and (reading.header or _starts_with_names(below, separator)):
            headers, start = [names(start)], _after(start, lines)
    sample = [row for at, row in rows.items() if at >= start and any(row)]
    if wide := [row for row in sample if headers and any(row[len(headers[0]) :])]:
        raise ValueError(
            f"The header has {len(headers[0])} cells, but this row has more: {wide[0]!r:.60}. "
            f"Is the separator also used inside values? {SKIP_OPTION}"
        )
    width = max([width, *(at + 1 for row in headers[:1] for at, name in enumerate(row) if name)])
    kinds += ["empty"] * (width - len(kinds))
    for at in (at for at in range(width) if kinds[at] in ("empty", "text")):
        # Unnamed columns that end early, and follow one of words, are settings beside the data.
        is_setting = not headers and set(kinds[:at]) == {"text"} and not any(_column(late, 0))
        # A column may be out of range for all of these rows, and hold samples further down.
        unmarked = [cell for cell in _column(sample, at) if not (at and _MARK.fullmatch(cell))]
        kinds[at] = "text" if is_setting else column_kind(unmarked)
    has_header = bool(headers)
    headers = [(row + [""] * width)[:width] for row in headers or [[]]]
    has_index = width > 1 and not headers[0][0] and all(headers[0][1:])
    headers[0] = [name or str(at) for at, name in enumerate(headers[0])]
    sample = [row + [""] * (width - len(row)) for row in sample]
    head = [_split(line, separator) for at, line in lines.items() if at < start + 30]
    return Layout(separator, start, head, headers, kinds, sample, has_header, has_index)
