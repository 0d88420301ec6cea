"""Loading a command's files, and making them fit each other."""

import functools
import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .application import note
from .files import Files

if TYPE_CHECKING:
    from ..data.series import Series
    from ..io import Recording

Loaded = TypeVar("Loaded")


def while_importing(module: str, read: Callable[[], Loaded]) -> Loaded:
    """Call `read` in a thread while `module`, and so numba, starts up. Each takes a while."""
    importlib.import_module("fastsim.io")  # with NumPy, which two threads must not import at once
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(read)
        importlib.import_module(f"fastsim.api.{module}")
        if not loading.done():
            from numba.core.registry import cpu_target

            cpu_target.target_context.refresh()  # else the first kernel would wait for this
        return loading.result()


def _load_all(paths: Sequence[Path], picks: Sequence[Any], files: Files) -> list["Recording"]:
    from ..io import load
    from ..io.columns import UnknownColumn

    recordings, misses = [], []
    for path, column in zip(paths, picks, strict=True):
        try:
            recordings.append(load(path, column=column, **files.reading()))
        except UnknownColumn as error:
            # A file with one column leaves no choice: the name may be meant for the other file.
            misses.append(error)
            if error.choices > 1 or picks[0] != picks[-1] or len(misses) == len(paths):
                raise
            recordings.append(load(path, **files.reading()))
    return recordings


def read(
    module: str, paths: Sequence[Path], files: Files, *, one_each: bool = False
) -> list["Series"]:
    """The files of a command that runs on `module`. With `one_each`, each may get a column."""
    picks: Sequence[Any] = [files.column or None] * len(paths)
    if one_each and files.column and len(files.column) == len(paths):
        picks = files.column
    recordings = while_importing(module, functools.partial(_load_all, paths, picks, files))
    return [named(path, each, files) for path, each in zip(paths, recordings, strict=True)]


def load_query(path: Path, files: Files) -> "Recording":
    """A query for many files. If it has one column, `--column` may be meant for them."""
    from ..io import load
    from ..io.columns import UnknownColumn

    try:
        return load(path, column=files.column or None, **files.reading())
    except UnknownColumn as error:
        if error.choices > 1:
            raise
    return load(path, **files.reading())


def named(path: Path, recording: "Recording", files: Files) -> "Series":
    """A series whose errors name its file."""
    from ..data.series import Series

    return Series(
        replace(recording, rate=files.rate or recording.rate), str(path), allow_complex=True
    )


def note_reversed(series: "Series") -> None:
    if series.clock and series.clock.runs_back:
        note(f"{series.name} has its newest row first, and is read in that order.")


def ask_for_column(series: "Series") -> ValueError:
    from ..io.columns import listing

    names = series.names
    message = f"{series.name} has {len(names)} columns: {listing(names)}. Choose with --column."
    if names == ("0", "1") and series.name.lower().endswith((".csv", ".txt")):
        message += " If its commas are decimal marks, pass --decimal ,"
    return ValueError(message)


def note_resampling(reference: "Series", series: "Series") -> None:
    from ..data.pairing import rates_differ

    if rates_differ(reference, series):
        note(f"Resampling {series.name} from {series.rate:g} to {reference.rate:g} Hz.")


def signals(files: list["Series"], *, mixes_stereo: bool = False) -> list["Series"]:
    """The channels of one file, or several files of one channel each."""
    if len(files) == 1:
        [only] = files
        if only.channels == 1:
            raise ValueError(f"{only.name} gives one signal. Add a second file or a second column.")
        only.refuse_transposed(suspect=True)
        return only.split()
    for each in files:
        if mixes_stereo and each.is_stereo:
            note(f"{each.name} is mixed down to one channel. --column picks one instead.")
        elif each.channels > 1:
            raise ask_for_column(each)
    return files


def times(series: "Series", samples: Any, prefix: str = "") -> dict[str, Any]:
    """Table columns that say when `samples` are: since the first, and by the file's own clock."""
    columns = {}
    if series.rate:
        columns[f"{prefix}seconds"] = samples / series.rate
    if series.clock:
        columns[f"{prefix}time"] = series.times(samples)
    return columns


def untimed(result: Any) -> dict[str, Any]:
    """A result's columns, but for those that `times` gives."""
    return {name: each for name, each in result.columns().items() if not name.endswith("time")}
