"""Text files as tables."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..data.recording import Recording
from . import cells, tables
from .layout import ALIGNED, ONE_COLUMN, Layout, arrange, find_separator, is_comment
from .options import Reading
from .source import Source


def _table(path: Path, reading: Reading) -> tables.Table:
    source = Source(path)
    lines, has_plain_ends = source.head(reading.skip or 0)
    content = [line for line in lines.values() if line.strip() and not is_comment(line)]
    separator = find_separator(content, reading.decimal)
    if separator in (ALIGNED, ONE_COLUMN):
        lines = {at: line for at, line in lines.items() if line.strip()}

    def fetch(
        layout: Layout, numbers: Sequence[int], texts: Sequence[int]
    ) -> tuple[pl.DataFrame, cells.Place]:
        frame = cells.regular(source, layout, reading, numbers, texts) if has_plain_ends else None
        if frame is None:
            return cells.tidied(source, layout)
        return frame, lambda row, cell: cells.tidied(source, layout)[1](row, cell)

    return tables.Table(path.name, arrange(lines, separator, reading), reading, fetch)


def read(path: Path, reading: Reading) -> Recording:
    return tables.read(_table(path, reading))


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    return tables.read_collection(_table(path, reading), by, labels)
