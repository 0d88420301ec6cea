"""The files that `fastsim sync` writes, a block at a time: sound as sound, and else a table."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..io.formats import identify
from ..runtime.pool import Pool, spans
from . import outputs
from .report import Report, Table, write_csv

if TYPE_CHECKING:
    from ..data.series import Series
    from ..sync.warp import Warped

Blocks = Callable[[Callable[[tuple[int, NDArray]], object]], None]
"""Calls a function with each block's first sample and its `(channels, time)` values, in order."""
_LARGEST_WAV = 2**32 - 2**16  # bytes
_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


def _module(path: Path) -> str:
    try:
        return identify(path).module
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def has_channels(path: Path) -> bool:
    """Whether --column picks among a file's channels. In a container, it names the data set."""
    return _module(path) not in ("matlab", "hdf5", "netcdf3", "zarr_folders") and (
        path.suffix.lower() != ".npz"
    )


def _suffix(path: Path) -> str:
    if path.suffix.lower() in (".flac", ".npy"):
        return path.suffix
    return ".wav" if _module(path) in ("audio", "video") else ".csv"


def targets(folder: Path, sources: Sequence[Path], inputs: Sequence[Path]) -> list[Path]:
    """Where each source's aligned file goes, checked before any long work."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"--output {folder} is a file. Name a folder.")
    paths = [folder / (each.stem + _suffix(each)) for each in sources]
    names = [each.name.lower() for each in paths]
    for at, name in enumerate(names):
        if (first := names.index(name)) < at:
            raise ValueError(
                f"{sources[first]} and {sources[at]} would both be written to {paths[at]}. "
                "Rename one, or sync them into different folders."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        outputs.check("--output", path, [path.suffix.lower()], inputs)
    return paths


def _write_sound(
    file: IO[bytes], source: Path, warped: "Warped", rate: float, blocks: Blocks
) -> None:
    import soundfile

    if abs(rate - round(rate)) > 1e-9 * rate:
        raise ValueError(f"A sound file cannot have the reference's rate of {rate:g} Hz.")
    is_flac = source.suffix.lower() == ".flac"
    subtype = soundfile.info(source).subtype if _module(source) == "audio" else None
    subtype = subtype if subtype in _BYTES else "PCM_16" if is_flac else "FLOAT"
    values = int(np.prod(warped.shape))
    kind = "FLAC" if is_flac else "WAV" if values * _BYTES[subtype] < _LARGEST_WAV else "RF64"
    layout = round(rate), values // warped.shape[-1], subtype
    try:
        with soundfile.SoundFile(file.fileno(), "w", *layout, format=kind, closefd=False) as sound:
            blocks(lambda block: sound.write(np.where(np.isnan(block[1]), 0, block[1]).T))
    except soundfile.LibsndfileError as error:
        raise OSError(error.error_string.rstrip(".")) from error


def _write_array(file: IO[bytes], warped: "Warped", blocks: Blocks) -> None:
    """Time is the last axis, and in Fortran's order the channels of a sample lie together."""
    header = {"descr": warped.dtype.str, "fortran_order": True, "shape": warped.shape}
    np.lib.format.write_array_header_1_0(file, header)
    blocks(lambda block: file.write(block[1].T.tobytes()))


def _times(reference: "Series", samples: NDArray, rate: float) -> tuple[str, NDArray]:
    """A time column: on the reference's own clock if it has one."""
    seconds, clock = samples / rate, reference.clock
    if not (clock and clock.step and clock.unit):
        return "seconds", seconds
    first = clock.ticks.min()
    if clock.ticks.dtype.kind == "M":
        dates = first + np.rint(seconds * 1e6).astype("timedelta64[us]")
        return "time", np.datetime_as_string(dates, "us", "UTC" if clock.zone else "naive")
    return "seconds", float(first) * clock.unit + seconds


def write(
    target: Path,
    source: Path,
    warped: "Warped",
    y: "Series",
    reference: "Series",
    rate: float,
    settings: dict[str, Any],
) -> None:
    def task(start: int, stop: int, _: Any) -> tuple[int, NDArray]:
        return start, np.atleast_2d(warped[..., start:stop])

    def blocks(use: Callable[[tuple[int, NDArray]], object]) -> None:
        Pool(**settings).run(task, spans(warped.shape[-1], warped.block), use)

    def write_rows(block: tuple[int, NDArray]) -> None:
        start, rows = block
        time = _times(reference, start + np.arange(rows.shape[1]), rate)
        table = Table([time, *zip(y.names, rows, strict=True)])
        write_csv(Report(table, None), file, has_header=not start)

    with outputs.replacing(target) as file:
        if target.suffix.lower() == ".npy":
            _write_array(file, warped, blocks)
        elif target.suffix == ".csv":
            blocks(write_rows)
        else:
            _write_sound(file, source, warped, rate, blocks)
