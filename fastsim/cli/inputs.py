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
    from ..data.lazy import Resampled

    note(f"Resampling {path} from {recording.rate:g} to {reference.rate:g} Hz.")
    return Resampled(recording.data, reference.rate / recording.rate)


def _first_jump(times: Any) -> int | None:
    from ..io.clock import first_jump  # with polars, which audio does not need

    return first_jump(times)


def order_by_name(reference: "Recording", recording: "Recording") -> list[int] | None:
    """Where `recording` has each channel of `reference`, if only their order differs."""
    wanted, have = ([name.casefold() for name in each.channels] for each in (reference, recording))
    if have != wanted and sorted(have) == sorted(wanted) and len(set(have)) == len(have):
        return [have.index(name) for name in wanted]
    return None


def _split(path: Path, data: Any) -> list[Any]:
    from ..data.series import Series

    whole = Series(data, str(path), allow_complex=True)
    whole.refuse_transposed(suspect=True)
    return whole.split()


def signals(paths: list[Path], recordings: list["Recording"]) -> list[Any]:
    """The channels of one file, or the one channel of each of two at the rate of the first."""
    if len(paths) == 1:
        if len(recordings[0].channels) == 1:
            raise ValueError(f"{paths[0]} gives one signal. Add a second file or a second column.")
        return _split(paths[0], recordings[0].data)
    for path, recording in zip(paths, recordings, strict=True):
        require_one_channel(path, recording)
    return _lined_up(paths, recordings)


def paired(
    paths: list[Path], recordings: list["Recording"]
) -> tuple[list[Any], list[Sequence[str]]]:
    """The channels of two files in the order in which they meet, and their names."""
    names: list[Sequence[str]] = [each.channels for each in recordings]
    counts = list(map(len, names))
    if counts[0] != counts[1] and min(counts) > 1:
        raise ValueError(
            f"{paths[0]} has {counts[0]} columns and {paths[1]} has {counts[1]}. --pairs needs as "
            "many in each, or a single one in either. Choose with --column."
        )
    sides = list(map(_split, paths, _lined_up(paths, recordings)))
    if order := order_by_name(*recordings):
        sides[1], names[1] = [sides[1][at] for at in order], [names[1][at] for at in order]
    return sides, names


def _lined_up(paths: list[Path], recordings: list["Recording"]) -> list[Any]:
    """The samples of two files, at the rate of the first."""
    import numpy as np

    first, last = recordings
    for path, recording in zip(paths, recordings, strict=True):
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
