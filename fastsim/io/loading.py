"""Calling a file's reader, and naming the file in whatever goes wrong."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from .. import checks
from ..data.recording import Recording
from ..extras import extra
from . import cases, containers, formats, stored
from .columns import Columns
from .contents import number
from .options import Decimal, Missing, Reading, Time


@contextlib.contextmanager
def _opened(name: str | os.PathLike) -> Iterator[tuple[Path, formats.Format]]:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"path must be a file's path, not {name!r:.40}.")
    path = Path(name)
    try:
        kind = formats.identify(path)
        with extra(kind.extra, f"Reading {path}") if kind.extra else contextlib.nullcontext():
            yield path, kind
    except ValueError as error:
        if type(error).__str__ is not ValueError.__str__:  # such as a UnicodeDecodeError's
            raise ValueError(f"{path}: {error}") from error
        error.args = (f"{path}: {error}",)
        raise


def _finished(recording: Recording, kind: formats.Format, reading: Reading) -> Recording:
    """The recording after the options that mean the same for every format."""
    if kind.is_text:
        return recording
    marks = [mark for mark in map(number, reading.marks) if mark is not None]
    changes: dict[str, Any] = {"data": stored.with_gaps(recording.data, marks)}
    if reading.time is False:
        changes |= dict.fromkeys(["time", "time_unit", "ticks", "zone"])
    return replace(recording, **changes)


def load(
    path: str | os.PathLike,
    *,
    column: Columns = None,
    decimal: Decimal | None = None,
    skip: int | None = None,
    header: bool | None = None,
    time: Time = None,
    missing: Missing = None,
) -> Recording:
    """Read a recording, with its rate, times and names, from a table, an array or a sound file.

    The formats are text, Excel, Parquet, Arrow, NumPy, MAT, HDF5, NetCDF, Zarr, EDF, WFDB,
    miniSEED, SAC, audio and the sound of movies. Arrays in .npy, HDF5 and Zarr, EDF and sound need
    not fit in memory. A file of the UCR or UEA archive gives what `load_collection` gives.

    Parameters
    ----------
    column
        A name in any letter case, a position counted from 0, or a list of them. In a container
        it names a data set, or with `"name/2"` a channel of one. The default is every signal.
    decimal
        A text table's decimal mark, for the few files that leave it in doubt.
    skip
        The lines of text, or rows of a sheet, to pass over first.
    header
        Whether the first line or row that is left names the columns.
    time
        The column or data set that tells the time, or False if none does.
    missing
        A value that marks a gap, such as −999, or a list of them.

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
    reading = Reading(column, decimal, skip, header, time, missing)
    with _opened(path) as (path, kind):
        reader = kind.reader()
        if hasattr(reader, "contents"):
            recording = containers.read(reader.contents(path), reading)
        else:
            recording = reader.read(path, reading)
        return _finished(recording, kind, reading)


def load_traces(folder: Path, paths: Sequence[Path], column: Columns) -> Recording:
    """The traces of a folder's seismic files, on one clock."""
    stream = []
    for name in paths:
        with _opened(name) as (path, kind):
            stream += kind.reader().stream_of(path)
    try:
        return formats.SAC.reader().joined(stream, column, "The folder")
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from error


def load_collection(
    path: str | os.PathLike,
    *,
    by: Literal["rows", "columns"] | None = None,
    labels: bool | None = None,
    column: Columns = None,
    decimal: Decimal | None = None,
    skip: int | None = None,
    header: bool | None = None,
    time: Time = None,
    missing: Missing = None,
) -> Recording:
    """Read a set of series, as `pairwise` takes it. The other options are `load`'s.

    Parameters
    ----------
    by
        Whether the file's rows or its columns are the series. The default is columns for a
        table with a header and when `column` picks some; else rows. In a recording, such as audio
        or EDF, the series are the channels.
    labels
        Whether each row of a table has a label. By default it starts with one in the UCR archive's
        files, and where the first column is text or alone holds only whole numbers. It ends with
        one if the last column is called a label. In a container, a data set called `y` or
        `labels` holds them.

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
    reading = Reading(column, decimal, skip, header, time, missing)
    with _opened(path) as (path, kind):
        reader = kind.reader()
        if kind.is_text and (by == "rows" or labels):
            cases.refuse_column(reading)
        if hasattr(reader, "contents"):
            recording = containers.read_collection(reader.contents(path), reading, by, labels)
        elif hasattr(reader, "read_collection"):
            recording = reader.read_collection(path, reading, by, labels)
        elif labels:
            raise ValueError("Its series are its channels, which have no labels.")
        else:
            recording = reader.read(path, reading)
        return _finished(recording, kind, reading)
