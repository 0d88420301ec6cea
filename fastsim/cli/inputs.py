"""Loading a command's files, and making them fit each other."""

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .application import note

if TYPE_CHECKING:
    from ..io import Recording

Loaded = TypeVar("Loaded")


def while_importing(module: str, read: Callable[[], Loaded]) -> Loaded:
    """Call `read` in a thread while `module`, and so numba, starts up. Each takes a while."""
    importlib.import_module("fastsim.io")  # with NumPy, which two threads must not import at once
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(read)
        importlib.import_module(f"fastsim.{module}")
        if not loading.done():
            from numba.core.registry import cpu_target

            cpu_target.target_context.refresh()  # else the first kernel would wait for this
        return loading.result()


def _load_all(paths: Sequence[Path], picks: Sequence[Any], decimal: Any) -> list["Recording"]:
    from ..io import load
    from ..io.columns import UnknownColumn

    recordings, misses = [], []
    for path, column in zip(paths, picks, strict=True):
        try:
            recordings.append(load(path, column=column, decimal=decimal))
        except UnknownColumn as error:
            # A file with one column leaves no choice: the name may be meant for the other file.
            misses.append(error)
            if error.choices > 1 or picks[0] != picks[-1] or len(misses) == len(paths):
                raise
            recordings.append(load(path, decimal=decimal))
    return recordings


def read(
    module: str,
    paths: Sequence[Path],
    column: list[str] | None,
    rate: float | None,
    decimal: str | None,
    *,
    one_each: bool = False,
) -> list["Recording"]:
    """The files of a command that runs on `module`. With `one_each`, each may get a `column`."""
    if rate is not None and not 0 < rate < math.inf:
        raise ValueError(f"--rate must be above 0, not {rate}.")
    picks: Sequence[Any] = [column or None] * len(paths)
    if one_each and column and len(column) == len(paths):
        picks = column
    recordings = while_importing(module, functools.partial(_load_all, paths, picks, decimal))
    for path, each in zip(paths, recordings, strict=True):
        if each.time is not None and each.time.dtype.kind in "Mf" and each.time[0] > each.time[-1]:
            note(f"{path} has its newest row first, and is read in that order.")
    return [replace(each, rate=rate) if rate else each for each in recordings]


def ask_for_column(path: Path, recording: "Recording") -> ValueError:
    from ..io.columns import listing

    names = recording.channels
    message = f"{path} has {len(names)} columns: {listing(names)}. Choose with --column."
    if names == ("0", "1") and path.suffix.lower() in (".csv", ".txt"):
        message += " If its commas are decimal marks, pass --decimal ,"
    return ValueError(message)


def require_one_channel(path: Path, recording: "Recording") -> None:
    if len(recording.channels) > 1:
        raise ask_for_column(path, recording)


def rates_differ(x: "Recording", y: "Recording") -> bool:
    """Whether they part by over a sample. Less than that is the rounding of a time column."""
    length = min(x.data.shape[-1], y.data.shape[-1])
    return bool(x.rate and y.rate and abs(x.rate / y.rate - 1) * length > 1)


def at_rate_of(reference: "Recording", path: Path, recording: "Recording") -> Any:
    """The samples of `recording`, resampled if its rate is not that of `reference`."""
    if not (reference.rate and recording.rate and rates_differ(reference, recording)):
        return recording.data
    from ..io.lazy import Resampled

    note(f"Resampling {path} from {recording.rate:g} to {reference.rate:g} Hz.")
    return Resampled(recording.data, reference.rate / recording.rate)


def _first_jump(times: Any) -> int | None:
    from ..io.clock import first_jump  # with polars, which audio does not need

    return first_jump(times)


def signals(paths: list[Path], recordings: list["Recording"]) -> list[Any]:
    """The channels of one file, or the one channel of each of two at the rate of the first."""
    import numpy as np

    from ..engine.series import Series

    first, last = recordings[0], recordings[-1]
    if len(paths) == 1:
        if len(first.channels) == 1:
            raise ValueError(f"{paths[0]} gives one signal. Add a second file or a second column.")
        whole = Series(first.data, str(paths[0]), allow_complex=True)
        whole.refuse_transposed(suspect=True)
        return whole.split()
    for path, recording in zip(paths, recordings, strict=True):
        require_one_channel(path, recording)
        is_shared = np.array_equal(np.asarray(first.time), np.asarray(last.time))
        times = None if is_shared or recording.rate else recording.time
        if times is not None and (row := _first_jump(times)):
            raise ValueError(
                f"The times in {path} jump from {times[row - 1]} to {times[row]}, "
                "so its rows do not line up with the other file's. Add the missing rows with "
                "empty cells, or pass --rate to take the rows as evenly spaced."
            )
    if first.time is not None and last.time is not None:
        starts = str(first.time[0]), str(last.time[0])
        if starts[0] != starts[1]:
            note("The files start at {} and {}, but their first rows are lined up.".format(*starts))
    return [first.data, at_rate_of(first, paths[1], last)]


def times(recording: "Recording", samples: Any, prefix: str = "") -> dict[str, Any]:
    """Table columns that say when `samples` are: since the first, and by the file's own clock."""
    columns = {}
    if recording.rate:
        columns[f"{prefix}seconds"] = samples / recording.rate
    if recording.time is not None:
        columns[f"{prefix}time"] = recording.time[samples]
    return columns
