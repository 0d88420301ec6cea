"""The cells of a text table, read by polars.

A regular file is parsed straight into numbers. One with aligned columns, comments, blank lines or
odd cells is first tidied as text, which is slower, but knows the line of any cell that is refused.
"""

import re
from collections.abc import Callable, Sequence

import polars as pl

from .layout import (
    ALIGNED,
    GAPS,
    ONE_COLUMN,
    PLAIN,
    SHEET_ERROR,
    Layout,
    column_kind,
    decimal_mark,
    kind,
)
from .options import MISSING_OPTION, SKIP_OPTION, Reading
from .source import Source, refuse_binary

Place = Callable[[int, str], str]
"""Where the cell of this row and text is in the file, such as "Line 7"."""

_LOOKED_AT = 200
# A spreadsheet fills a cell that is too narrow with #, which is no comment but a lost value.
_NO_COMMENT = rf"^\s*({SHEET_ERROR}|#{{3,}}\s*([,;\t|]|$))"


def is_comment(text: pl.Series) -> pl.Series:
    return (text.str.contains(r"^\s*#") & ~text.str.contains(_NO_COMMENT)).fill_null(False)


def _blanks(layout: Layout) -> str:
    return " \t\r\n\x1a" + layout.separator


def _marks(reading: Reading) -> list[str]:
    return [*GAPS, *map(str, reading.marks)]


def _sampled(layout: Layout, numbers: Sequence[int]) -> list[str]:
    return [row[at] for row in layout.sample for at in numbers if kind(row[at]) == "number"]


def regular(
    source: Source, layout: Layout, reading: Reading, numbers: Sequence[int], texts: Sequence[int]
) -> pl.DataFrame | None:
    """Some columns, each named by its position, or None if the file needs tidying.

    The first column is always among them, since a comment or a row of totals shows there.
    """
    if layout.separator == ALIGNED:
        return None
    mark = reading.decimal or decimal_mark(_sampled(layout, numbers), layout.separator)
    # Among whole numbers and semicolons, a later 1.000 needs a closer look.
    number = pl.Int64 if mark is None and layout.separator == ";" else pl.Float64
    schema = {str(at): pl.String() for at in range(len(layout.kinds))}
    schema |= {str(at): number() for at in numbers}  # type: ignore[misc]
    wanted = list(dict.fromkeys(map(str, [0, *numbers, *texts])))

    def parse(gaps: list[str] | None) -> pl.DataFrame | None:
        try:
            return (
                pl.scan_csv(
                    source.for_polars(),
                    glob=False,
                    has_header=False,
                    skip_lines=layout.start,
                    separator=layout.separator,
                    decimal_comma=mark == ",",
                    schema=schema,
                    null_values=gaps,
                    encoding="utf8-lossy",
                )
                .select(wanted)
                .collect()
            )
        except (pl.exceptions.PolarsError, OSError):
            return None

    # Each mark that polars looks for slows it, so those that the top does not show come second.
    seen = {cell for row in layout.sample for cell in row}.intersection(GAPS)
    frame = parse([*seen, *map(str, reading.marks)] or None)
    if frame is None and (frame := parse(_marks(reading))) is None:
        return None
    if frame["0"].dtype == pl.String and frame["0"].str.contains("#", literal=True).any():
        return None
    if all(frame.null_count().row(0)):
        # Polars reads a blank line as a row of empty cells, which it is only in a one-column file.
        tail = source.tail()
        ending = tail[len(tail.rstrip(_blanks(layout))) :]
        frame = frame.head(frame.height - ending.removesuffix("\n").count("\n"))
        is_empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        if is_empty and layout.separator != ONE_COLUMN:
            body = source.text.split("\n", layout.start)[-1].rstrip(_blanks(layout))
            if re.search(r"\n *\r?\n", "\n" + body):
                return None
    return frame.cast({pl.Int64: pl.Float64}) if number == pl.Int64 else frame


def _lines(source: Source, layout: Layout) -> pl.DataFrame:
    """The `text` and the `line` number of each row of data."""
    refuse_binary(source.tail())
    whole = pl.Series("text", [source.text])
    whole = whole.str.replace_all(r"\r*\n|\r", "\n").str.strip_chars_end(_blanks(layout))
    lines = whole.str.split("\n")[0].to_frame("text").with_row_index("line", 1)[layout.start :]
    lines, text = lines.filter(~is_comment(lines["text"])), pl.col("text")
    if layout.separator != ONE_COLUMN:
        lines = lines.filter(text.str.strip_chars(" ") != "")
    if layout.separator == ALIGNED:
        return lines.with_columns(text.str.strip_chars().str.replace_all(r"\s+", ALIGNED))
    return lines.with_columns(text.str.replace_all(f'([{layout.separator}]) +"', '$1"'))


def refuse(is_bad: pl.Series, column: pl.Series, place: Place, problem: str) -> None:
    if is_bad.any():
        row = is_bad.arg_true()[0]
        cell = column[row] or ""
        problem = problem.replace("{cell}", f"{cell!r:.40}", 1)
        raise ValueError(f"{place(row, cell)}: {problem}" + f" {SKIP_OPTION}" * (row < _LOOKED_AT))


def tidied(source: Source, layout: Layout) -> tuple[pl.DataFrame, Place]:
    """Every cell as text."""
    lines, width = _lines(source, layout), len(layout.kinds)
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

    def place(row: int, cell: str) -> str:
        # A quoted line break above would put the cell on a later line than its row.
        later = lines[row:].filter(pl.col("text").str.contains(cell, literal=True))
        return f"Line {(later if later.height else lines[row:])['line'][0]}"

    extra, last = cells[str(width)].str.strip_chars(), cells[str(width - 1)]
    refuse(extra != "", extra, place, f"{{cell}} lies beyond the table's {width} column(s).")
    if layout.separator == ALIGNED:
        problem = "a cell is missing, and blanks do not show which. Write nan."
        refuse(last.is_null(), last, place, problem)
    return cells, place


def as_text(column: pl.Series, reading: Reading) -> pl.Series:
    """Cells without the blanks and quotes around them. Gaps are null."""
    text = column.str.strip_chars().str.strip_chars("'")
    is_gap = text.is_in(["", *_marks(reading)]) | text.str.contains(f"^{SHEET_ERROR}$")
    return text.scatter(is_gap.arg_true(), None)


def is_tidy(text: pl.Series, layout: Layout) -> bool:
    """Whether all cells are as long as the first one tidied: a quick sign that they need none."""
    lengths = text.str.len_bytes()
    return lengths.min() == lengths.max() == len(layout.sample[0][int(text.name)])


def holds_numbers(text: pl.Series) -> bool:
    """Whether a column that was empty at the top of the file holds samples, and not remarks."""
    return (
        column_kind(text.drop_nulls().unique(maintain_order=True)[:_LOOKED_AT].to_list())
        == "number"
    )


def as_numbers(texts: pl.DataFrame, layout: Layout, reading: Reading, place: Place) -> pl.DataFrame:
    """Columns from `as_text` as numbers. Any other cell is refused."""
    mark: str | None = reading.decimal
    if not mark and texts.width:
        cells = pl.concat(texts.get_columns())
        cells = cells.filter(cells.str.contains(f"^{PLAIN}$"))
        shown = [
            cells.filter(cells.str.contains(each)).head(_LOOKED_AT)
            for each in (",", r"\.", "^[^,.]*$")
        ]
        mark = decimal_mark(pl.concat(shown).to_list(), layout.separator)
    columns = []
    for text in texts:
        column = text.str.replace("−", "-", literal=True)
        if mark == ",":
            column = column.str.replace(",", ".", literal=True)
        column = column.cast(pl.Float64, strict=False)
        where = f"in column {layout.headers[0][int(text.name)]!r}"
        problem = f"{{cell}} {where} is not a number. Correct it. {MISSING_OPTION}"
        is_bad = column.is_null() & text.is_not_null()
        if is_bad[:1].any() and not layout.has_header:
            problem += " If the row holds names, use --header (in Python, header=True)."
        refuse(is_bad, text, place, problem)
        columns.append(column)
    return pl.DataFrame(columns)
