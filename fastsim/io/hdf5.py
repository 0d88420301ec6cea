"""HDF5 files, read lazily by h5py. NetCDF-4 and MATLAB's version 7.3 are among them."""

import functools
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray

from ..data.storage import Turned
from . import damage, stored
from .contents import Contents, DataSet, text

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def _fetch(path: Path, name: str, index: tuple) -> NDArray:
    # Each read opens the file anew: an open file would not pickle, and would lock out writers.
    with h5py.File(path, "r") as file:
        return file[name][index]


def _complex(pairs: NDArray) -> NDArray:
    return pairs["real"] + 1j * pairs["imag"]


def _facts(node: Any) -> dict[str, Any]:
    """The attributes that h5py can read. One of an odd type is no reason to refuse the file."""
    facts = {}
    for name in node.attrs:
        try:
            facts[name] = node.attrs[name]
        except (OSError, TypeError):
            continue
    return facts


def _from_matlab(data: Any) -> Any:
    """The array as MATLAB shows it, which stores columns first and has no 1-D arrays."""
    if data.dtype.names == ("real", "imag"):
        data = stored.Converted(data, _complex)
    if len(data.shape) == 2 and 1 in data.shape:
        return stored.joined([(data if data.shape[0] == 1 else Turned(data, (1, 0)), 0)])
    return Turned(data, range(len(data.shape))[::-1])


def _dimensions(node: Any) -> tuple[str | None, ...]:
    if node.is_scale:
        return (node.name[1:],) * (node.ndim == 1)
    if "DIMENSION_LIST" not in node.attrs:
        return ()
    return tuple(axis[0].name[1:] if len(axis) else None for axis in node.dims)


def _add(held: Contents, path: Path, name: str, node: Any) -> None:
    facts = _facts(node)
    kind = text(facts.get("MATLAB_class", ""))
    if isinstance(node, h5py.Group):
        held.note(name, facts)
        for key in node:
            # MATLAB keeps what its cells and objects refer to in groups that start with #.
            child = None if key.startswith("#") else node.get(key)
            if child is not None and "MATLAB_sparse" not in facts and not _is_above(child, node):
                _add(held, path, f"{name}/{key}".lstrip("/"), child)
    elif not isinstance(node, h5py.Dataset) or not node.size or "MATLAB_empty" in facts:
        return
    elif kind == "cell":
        for at, reference in enumerate(node[...].flat):
            _add(held, path, f"{name}/{at}", node.file[reference])
    elif not text(facts.get("NAME")).startswith(_BARE_DIMENSION):
        data = stored.FileArray(path, node, functools.partial(_fetch, path, node.name))
        if kind.startswith(_MATLAB_NUMBERS):
            held.add(DataSet(name, _from_matlab(data), facts))
        elif not kind:
            held.add(DataSet(name, data, facts, _dimensions(node)))


def _is_above(child: Any, group: Any) -> bool:
    """Whether a link leads back up, so that following it would never end."""
    if not isinstance(child, h5py.Group):
        return False
    steps = group.name.split("/")
    return any(child == group.file["/".join(steps[:n]) or "/"] for n in range(1, len(steps) + 1))


def contents(path: Path) -> Contents:
    held = Contents()
    with damage.reported("HDF5"), h5py.File(path, "r") as file:
        _add(held, path.absolute(), "", file)
    if any("pandas_type" in facts for facts in held.facts.values()):
        raise ValueError(
            "It is pandas' own store, which holds pickles. If you trust it, read it with "
            "pandas.read_hdf, and pass the frame or save it as Parquet."
        )
    return held
