"""NumPy's .npy files, mapped."""

from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from ..data.recording import Recording, numbered
from . import columns

# A tall array that is wider than this may well be a collection, so it stays as it was stored.
_MOST_CHANNELS = 16


def mapped(path: Path) -> NDArray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"This is not a whole .npy file of numbers ({error}).") from error
    if array.dtype.kind not in "biufc" or not array.ndim or not array.size:
        raise ValueError(f"It holds {array.dtype} of shape {array.shape}, not rows of numbers.")
    return array


def read(path: Path, column: columns.Columns) -> Recording:
    array = mapped(path)
    if array.ndim == 1:
        array = array[None]
    elif array.ndim == 2 and len(array) > array.shape[1]:
        array = array.T if column is not None or array.shape[1] <= _MOST_CHANNELS else array
    names = numbered(len(array))
    chosen = columns.find(column, [names], range(len(array)))
    if len(chosen) == 1 and array.ndim == 2:
        array = array[chosen[0]]
    elif column is not None:
        array = array[chosen]
    return Recording(array, None, tuple(names[index] for index in chosen))


def read_collection(
    path: Path, by_columns: bool, has_labels: bool, column: columns.Columns
) -> Recording:
    array, labels = mapped(path), None
    if array.ndim != 2 and (by_columns or has_labels or column is not None):
        raise ValueError(f"Its shape is {array.shape}, so it has no columns to choose from.")
    if by_columns or column is not None:
        array = array.T
    elif has_labels:
        array, labels = array[:, 1:], array[:, 0]
    names = numbered(len(array) if array.ndim > 1 else 1)
    if column is not None:
        chosen = columns.find(column, [names], range(len(array)))
        array, names = array[chosen], tuple(names[index] for index in chosen)
    return Recording(array, None, names, labels=labels)
