"""The cells of a text table, read by polars.

A regular file is parsed straight into numbers. One with aligned columns, comments, blank lines or
odd cells is first tidied as text, which is slower, but knows the line of any cell that is refused.
"""

import mmap
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from .layout import ALIGNED, GAPS, ONE_COLUMN, SHEET_ERROR, Layout

_TAIL_BYTES = 1 << 16
_SUMMARY = re.compile(rb'\s*"?(grand total|totals?|sum|mean|average)\b', re.I)


def read(path: Path, layout: Layout, numbers: Sequence[int], texts: Sequence[int]) -> pl.DataFrame:
    """Some columns, each named by its position. Empty cells are null."""
    types = {str(at): pl.String for at in texts} | {str(at): pl.Float64 for at in numbers}
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        frame = _regular(path, content, layout, types)
    return _tidied(path, layout, types) if frame is None else frame


def _blanks(layout: Layout) -> str:
    return " \t\r\n" + layout.separator


def _regular(path: Path, content: mmap.mmap, layout: Layout, types: dict) -> pl.DataFrame | None:
    """The columns, or None if the file needs tidying."""
    tail = content[-_TAIL_BYTES:]
    body = tail.rstrip(_blanks(layout).encode())
    last_line = body.rpartition(b"\n")[2]
    if _SUMMARY.match(last_line):
        shown = last_line.decode(errors="replace")
        raise ValueError(f"The last row is a summary, not a sample: {shown!r:.60}. Remove it.")
    start = 0
    for _ in range(layout.skipped):
        start = content.find(b"\n", start) + 1
    if layout.separator == ALIGNED or not layout.plain_line_ends or content.find(b"#", start) >= 0:
        return None
    schema = {str(at): types.get(str(at), pl.String) for at in range(len(layout.kinds))}
    try:
        scan = pl.scan_csv(
            path.absolute(),
            glob=False,
            has_header=False,
            skip_lines=layout.skipped,
            separator=layout.separator,
            decimal_comma=layout.decimal_comma,
            schema=schema,
            null_values=list(GAPS),
            encoding="utf8-lossy",
        )
        frame = scan.select(list(types)).collect()
    except pl.exceptions.PolarsError:
        return None
    empty_rows = tail[len(body) :].removesuffix(b"\n").count(b"\n")
    frame = frame.head(frame.height - empty_rows)
    # Polars reads a blank line as a row of empty cells, which it is only in a one-column file.
    has_gaps = all(column.null_count() for column in frame if column.dtype == pl.Float64)
    if layout.separator != ONE_COLUMN and has_gaps:
        end = len(content) - len(tail) + len(body)
        if re.compile(rb"\n *\r?\n").search(content, max(start - 1, 0), end):
            return None
    return frame


def _lines(path: Path, layout: Layout) -> pl.DataFrame:
    """The `text` and the `line` number of each row of data."""
    whole = pl.Series("text", [path.read_bytes().decode("utf-8-sig", errors="replace")])
    whole = whole.str.replace_all(r"\r*\n|\r", "\n").str.strip_chars_end(_blanks(layout))
    lines = whole.str.split("\n")[0].to_frame("text").with_row_index("line", 1)[layout.skipped :]
    text = pl.col("text")
    # A spreadsheet fills a cell that is too narrow with #, which is no comment but a lost value.
    is_cell = text.str.contains(rf"^\s*({SHEET_ERROR}|#{{3,}}\s*([,;\t|]|$))")
    lines = lines.filter(~text.str.contains(r"^\s*#") | is_cell)
    if layout.separator != ONE_COLUMN:
        lines = lines.filter(text.str.strip_chars(" ") != "")
    if layout.separator == ALIGNED:
        return lines.with_columns(text.str.strip_chars().str.replace_all(r"\s+", ALIGNED))
    return lines.with_columns(text.str.replace_all(f'([{layout.separator}]) +"', '$1"'))


def _tidied(path: Path, layout: Layout, types: dict) -> pl.DataFrame:
    lines, width = _lines(path, layout), len(layout.kinds)
    header = layout.separator.join(map(str, range(width + 1)))  # one more, to catch long rows
    try:
        cells = pl.read_csv(
            f"{header}\n{lines['text'].str.join(chr(10)).item()}\n".encode(),
            separator=layout.separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise ValueError("It cannot be split into cells. Is a quotation mark unpaired?") from error

    def refuse(is_bad: pl.Series, column: pl.Series, problem: str) -> None:
        if is_bad.any():
            row = is_bad.arg_true()[0]
            cell = column[row] or ""
            # A quoted line break above would put the cell on a later line than its row.
            later = lines[row:].filter(pl.col("text").str.contains(cell, literal=True))
            line = (later if later.height else lines[row:])["line"][0]
            raise ValueError(f"Line {line}: " + problem.replace("{cell}", f"{cell!r:.40}", 1))

    extra, last = cells[str(width)].str.strip_chars(), cells[str(width - 1)]
    refuse(extra != "", extra, f"{{cell}} lies beyond the table's {width} column(s).")
    if layout.separator == ALIGNED:
        refuse(last.is_null(), last, "a cell is missing, and blanks do not show which. Write nan.")
    columns = []
    for name, dtype in types.items():
        column = text = cells[name].str.strip_chars()
        is_gap = text.is_in(["", *GAPS]) | text.str.contains(f"^{SHEET_ERROR}$")
        if dtype == pl.Float64:
            column = column.str.replace("−", "-", literal=True)
            if layout.decimal_comma:
                column = column.str.replace(",", ".", literal=True)
            column = column.cast(pl.Float64, strict=False)
            where = f"in column {layout.headers[0][int(name)]!r}"
            mend = "Correct it, or empty the cell to make it a gap."
            refuse(column.is_null() & ~is_gap, text, f"{{cell}} {where} is not a number. {mend}")
        columns.append(column.scatter(is_gap.arg_true(), None))
    return pl.DataFrame(columns)
