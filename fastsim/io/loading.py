"""Choosing a file's reader, and naming the file in whatever goes wrong."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from .. import checks
from ..data.recording import Recording
from . import arrays, columns
from .options import Reading

AUDIO = (".wav", ".wave", ".flac", ".ogg", ".oga", ".aif", ".aiff", ".w64", ".rf64", ".caf")
Decimal = Literal[".", ","]


@contextlib.contextmanager
def _reading(name: str | os.PathLike, decimal: str | None) -> Iterator[Path]:
    if decimal is not None and not (isinstance(decimal, str) and decimal in (".", ",")):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"path must be a file's path, not {name!r:.40}.")
    path = Path(name)
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("This is a folder or a pipe. Give a file.")
        path.open("rb").close()  # the readers' own errors would hide a lack of permission
        yield path
    except ValueError as error:
        error.args = (f"{path}: {error}",)
        raise


def load(
    path: str | os.PathLike, *, column: columns.Columns = None, decimal: Decimal | None = None
) -> Recording:
    """Read a recording from a .npy, audio or text file.

    A .npy file is mapped, and audio is read a block at a time as it is used, so neither need fit
    in memory. In a text table the separator, header and time column are recognised, and an empty
    cell is a gap. A file of the UCR archive gives what `load_collection` gives.

    Parameters
    ----------
    column
        A name in any letter case, a position counted from 0, or a list of them. The default is
        every column of samples.
    decimal
        A text table's decimal mark, for the few files that leave it in doubt.

    Returns
    -------
    Recording
        `data` is `(time,)` for one channel, else `(channels, time)`.

    Examples
    --------
    >>> import pathlib, tempfile, fastsim as fs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "log.csv")
    ...     _ = path.write_text("Time;Level\\n0,0;1,5\\n0,1;\\n0,2;2,5\\n")
    ...     recording = fs.load(path, column="level")
    >>> recording.data.tolist(), recording.rate, recording.channels
    ([1.5, nan, 2.5], 10.0, ('Level',))
    """
    with _reading(path, decimal) as path:
        if path.suffix.lower() == ".npy":
            return arrays.read(path, column)
        if path.suffix.lower() in AUDIO:
            from . import audio

            return audio.read(path, column)
        from . import text

        return text.read(path, Reading(column, decimal))


def load_collection(
    path: str | os.PathLike,
    *,
    by: Literal["rows", "columns"] | None = None,
    labels: bool | None = None,
    column: columns.Columns = None,
    decimal: Decimal | None = None,
) -> Recording:
    """Read a set of series, as `pairwise` takes it. The other options are `load`'s.

    Parameters
    ----------
    by
        Whether the file's rows or its columns are the series. The default is columns for audio,
        for a table with a header and when `column` is given; else rows.
    labels
        Whether each row of a table has a label. By default it starts with one in the UCR archive's
        files, and where the first column is text or alone holds only whole numbers. It ends with
        one if the last column is called a label.

    Returns
    -------
    Recording
        `data` has one case a row. A short case is padded with NaN.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "Steps_TRAIN.tsv")
    ...     _ = path.write_text("1\\t0.5\\t1.5\\n2\\t2.5\\t3.5\\n")
    ...     cases = load_collection(path)
    >>> cases.data.tolist(), cases.labels.tolist()
    ([[0.5, 1.5], [2.5, 3.5]], [1, 2])
    """
    if by is not None:
        checks.choice("by", by, ("rows", "columns"))
    if column is not None and (by == "rows" or labels):
        raise ValueError("column picks series that are columns, but these series are rows.")
    if Path(path).suffix.lower() in AUDIO:
        return load(path, column=column, decimal=decimal)
    with _reading(path, decimal) as path:
        if path.suffix.lower() == ".npy":
            return arrays.read_collection(path, by == "columns", bool(labels), column)
        from . import text

        return text.read_collection(path, Reading(column, decimal), by, labels)
