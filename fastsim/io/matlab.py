"""MATLAB's files up to version 7, read by SciPy. Version 7.3 is HDF5."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabFunction, MatlabOpaque

from . import damage
from .contents import Contents, DataSet


def _add(held: Contents, name: str, value: Any) -> None:
    """Add a variable. The fields of a struct and the cells of a cell array go by their paths."""
    if isinstance(value, MatlabFunction | MatlabOpaque):
        return
    if isinstance(value, dict):
        for key, part in value.items():
            _add(held, f"{name}/{key}", part)
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        cells = list(value.flat) if isinstance(value, np.ndarray) else value
        if cells and all(isinstance(cell, str) for cell in cells):
            held.add(DataSet(name, np.array(cells)))
        else:
            _add(held, name, dict(enumerate(cells)))
    elif isinstance(value, np.ndarray | np.generic | int | float):
        held.add(DataSet(name, np.asarray(value)))


def contents(path: Path) -> Contents:
    with damage.reported("a MAT file"), path.open("rb") as file:
        variables = loadmat(file, simplify_cells=True)
    held = Contents()
    for name, value in variables.items():
        if not name.startswith("__"):
            _add(held, name, value)
    return held
