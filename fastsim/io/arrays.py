"""NumPy's files: .npy is mapped, and .npz is read whole."""

import contextlib
import functools
import io
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import damage
from .contents import Contents, DataSet

_FIRST_VERSION = np.lib.format.magic(1, 0)
_WORTH_MAPPING = 8 << 20  # bytes


def contents(path: Path) -> Contents:
    held = Contents()
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if not is_archive:
        with damage.reported("a whole .npy file of numbers"):
            array = np.lib.format.open_memmap(path, mode="r")
        if not array.ndim or not array.size or array.dtype.kind not in "biufcV":
            raise ValueError(f"It holds {array.dtype} of shape {array.shape}, not rows of numbers.")
        held.add(DataSet("", np.asarray(array) if array.dtype.names else array))
        return held
    with damage.reported("an .npz file"), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy") and not _is_pickled(archive, name):
                with archive.open(name) as member:
                    values = np.lib.format.read_array(member, allow_pickle=False)
                held.add(DataSet(name.removesuffix(".npy"), values))
    return held


@functools.lru_cache(maxsize=64)
def _parsed(header: bytes) -> tuple:
    """Parsing takes as long as reading a megabyte, and a folder's files often share a header."""
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))


def short_signal(path: str) -> NDArray | None:
    """The samples of a short, whole .npy file of one channel, in a fraction of `load`'s time.

    Any other file gives None, and is left to `load` to read or to explain.
    """
    if not (path.endswith(".npy") and Path(path).is_file()):
        return None
    with contextlib.suppress(ValueError), damage.reported(".npy"), open(path, "rb") as file:
        if file.read(len(_FIRST_VERSION)) != _FIRST_VERSION:
            return None
        size = file.read(2)
        shape, _, dtype = _parsed(size + file.read(int.from_bytes(size, "little")))
        if len(shape) == 1 and dtype.kind in "biufc" and shape[0] * dtype.itemsize < _WORTH_MAPPING:
            samples = np.empty(shape, dtype)
            if file.readinto(samples.data) == samples.nbytes > 0:
                return samples
    return None


def _is_pickled(archive: zipfile.ZipFile, name: str) -> bool:
    """Whether it holds objects, such as a dict of settings, which only unpickling could read."""
    with archive.open(name) as member:
        is_first = np.lib.format.read_magic(member) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        return read(member)[2].hasobject
