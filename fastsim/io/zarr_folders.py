"""Zarr stores, read lazily."""

import base64
import struct
from pathlib import Path
from typing import Any

import zarr

from . import damage, stored
from .contents import Contents, DataSet


def _data_set(path: Path, name: str, array: Any) -> DataSet:
    facts = dict(array.attrs)
    names = facts.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
    # xarray keeps its mark for gaps as version 2's fill value, and as bytes in version 3.
    if "_ARRAY_DIMENSIONS" in facts and array.fill_value is not None:
        facts["_FillValue"] = array.fill_value
    elif isinstance(facts.get("_FillValue"), str) and array.dtype.kind == "f":
        [facts["_FillValue"]] = struct.unpack("<d", base64.b64decode(facts["_FillValue"]))
    group = name[: name.rfind("/") + 1]
    dimensions = tuple(each and group + each for each in names or ())
    return DataSet(name, stored.FileArray(path, array, array.__getitem__), facts, dimensions)


def _is_pickled(array: Any) -> bool:
    codecs = (*array.filters, *array.compressors, array.serializer)
    return any("pickle" in type(codec).__name__.lower() for codec in codecs)


def contents(path: Path) -> Contents:
    held, path = Contents(), path.absolute()
    with damage.reported("Zarr"):
        root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
        members = root.members(max_depth=None) if isinstance(root, zarr.Group) else ()
        for name, node in sorted([("", root), *members], key=lambda member: member[0]):
            if isinstance(node, zarr.Group):
                held.note(name, node.attrs)
            elif not _is_pickled(node):
                held.add(_data_set(path, name, node))
    return held
