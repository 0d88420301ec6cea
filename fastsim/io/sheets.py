"""Excel workbooks, read by calamine."""

from pathlib import Path

from ..data.recording import Recording
from .options import Reading


def read(path: Path, reading: Reading) -> Recording:
    raise ValueError("A workbook cannot be read. Save the sheet as CSV.")


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    return read(path, reading)
