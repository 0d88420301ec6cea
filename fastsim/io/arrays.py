"""NumPy's files: .npy is mapped, and .npz is read whole."""

import zipfile
from pathlib import Path

import numpy as np

from . import damage
from .contents import Contents, DataSet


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


def _is_pickled(archive: zipfile.ZipFile, name: str) -> bool:
    """Whether it holds objects, such as a dict of settings, which only unpickling could read."""
    with archive.open(name) as member:
        is_first = np.lib.format.read_magic(member) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        return read(member)[2].hasobject
