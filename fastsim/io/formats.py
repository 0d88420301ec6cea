"""The table of formats, and telling which one a file has."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Literal

from ..runtime.polars_guard import guarded

_HEAD = 1024
SEED_RECORD = rb"[\d \0]{6}[DRQMV][ \0]"  # its number and its quality


@dataclass(frozen=True)
class Format:
    """A row of the table.

    The module has either `contents(path)`, which lists a container's data sets, or
    `read(path, reading)` and, if its cases may be other than its channels, `read_collection`.
    """

    module: str
    suffixes: str
    signature: bytes | None = None
    """A pattern for the first bytes. It outranks the suffix, which may be wrong or absent."""
    extra: str | None = None
    is_text: bool = False
    """Whether the reader applies `missing` itself, since its marks may be words."""

    def reader(self) -> ModuleType:
        return guarded(importlib.import_module(f".{self.module}", __package__))


TEXT = Format("text", "", is_text=True)
WFDB = Format("physionet", ".hea", extra="wfdb")
SAC = Format("seismic", ".sac", extra="seismic")
ZARR = Format("zarr_folders", ".zarr", extra="zarr")
FORMATS = (
    Format("sheets", ".xlsx .xlsm .xlsb .xls .ods", extra="excel", is_text=True),
    Format("columnar", ".parquet .pq .arrow .arrows .feather .ipc", rb"PAR1|ARROW1"),
    Format("arrays", ".npy .npz", rb"\x93NUMPY"),
    Format("matlab", ".mat", rb"MATLAB 5\.0"),
    Format("hdf5", ".h5 .hdf5 .hdf .he5 .nc .nc4", rb"\x89HDF|MATLAB.{118}\0\x02IM", "hdf5"),
    Format("netcdf3", "", rb"CDF[\x01\x02]"),
    ZARR,
    Format("edf", ".edf .bdf", rb"\xffBIOSEMI", "edf"),
    WFDB,
    Format("seismic", ".mseed .miniseed .msd .ms .seed", SEED_RECORD, "seismic"),
    SAC,
    Format(
        "audio",
        ".wav .wave .bwf .flac .ogg .oga .opus .mp3 .mp2 .mp1 .aif .aiff .aifc .w64 .rf64 .caf "
        ".au .snd .sph .nist .voc .paf .pvf .sf .ircam .svx .8svx .iff .htk .avr .mpc .sd2 .sds "
        ".wve .xi",
        rb"(RIFF|RIFX|RF64).{4}WAVE|riff\.|FORM.{4}AIF|fLaC|OggS|caff|\.snd|ID3[\x02-\x04]",
    ),
    Format("video", ".m4a .m4b .mp4 .m4v .mov .3gp", rb".{4}ftyp", "video"),
    Format("ts", ".ts"),
    Format("arff", ".arff"),
)


def beside(path: Path, suffix: str) -> Path | None:
    """The file of the same stem that has `suffix`, in lower or upper case."""
    return next(filter(Path.is_file, map(path.with_suffix, (suffix, suffix.upper()))), None)


def _is_sac(head: bytes, size: int) -> bool:
    """SAC has no signature, but its 77th word is its version and its 80th counts the samples."""
    orders: tuple[Literal["little", "big"], ...] = "little", "big"
    return any(
        int.from_bytes(head[304:308], order) == 6
        and 632 + 4 * int.from_bytes(head[316:320], order) == size
        for order in orders
    )


def identify(path: Path) -> Format:
    if path.is_dir():
        if any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup")):
            return ZARR
        raise ValueError("This is a folder, and no Zarr store. Give a file.")
    if not path.is_file():
        path.stat()  # raises if there is nothing
        raise ValueError("This is a pipe or a device. Give a file.")
    with path.open("rb") as file:
        head = file.read(_HEAD)
    suffix = path.suffix.lower()
    if suffix == ".dat" and beside(path, ".hea"):
        return WFDB
    for each in FORMATS if b"\0" in head else ():  # text may start with any letters
        if each.signature and re.match(each.signature, head, re.DOTALL):
            return each
    unnamed = SAC if _is_sac(head, path.stat().st_size) else TEXT
    return next((each for each in FORMATS if suffix in each.suffixes.split()), unnamed)
