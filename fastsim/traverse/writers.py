"""Puts a block into a matrix, of any type that takes slices.

The block's rows are the matrix's from `row` on, and its columns those from `first` to `last`. Any
further columns are spare.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cells

_NARROW = 16  # columns, which NumPy transposes as fast


def _is_plain(out: Any) -> bool:
    is_array = type(out) in (np.ndarray, np.memmap)
    return is_array and out.flags.carray and out.dtype in (float, np.float32)


def write_block(out: Any, row: int, first: int, last: int, block: NDArray) -> None:
    out[row : row + len(block), first:last] = block[:, : last - first]


def write_transposed(
    out: Any, row: int, first: int, last: int, block: NDArray, skip: int = 0
) -> None:
    """Write to the other side of the diagonal, but for the first `skip` columns."""
    if last - first > _NARROW and _is_plain(out):
        copy = cells.transpose(out.dtype.type)
        copy(np.ascontiguousarray(block), skip, last - first, np.asarray(out), first + skip, row)
    else:
        out[first + skip : last, row : row + len(block)] = block[:, skip : last - first].T


def write_symmetric(out: Any, row: int, first: int, last: int, block: NDArray) -> None:
    """Write what lies on or above the diagonal, and its mirror image."""
    stop, skip = row + len(block), max(row - first, 0)
    if first < stop:
        cells.mirror(block, skip)
    write_block(out, row, first + skip, last, block[:, skip:])
    if stop < last:
        write_transposed(out, row, first, last, block, max(stop - first, 0))


def write_condensed(out: Any, row: int, first: int, last: int, block: NDArray) -> None:
    count = (1 + math.isqrt(1 + 8 * out.shape[0])) // 2
    if _is_plain(out):
        cells.condense(out.dtype.type)(block, row, first, last - first, count, np.asarray(out))
        return
    for i, values in enumerate(block[: last - 1 - row, : last - first]):
        skip, origin = cells.condensed_span(row + i, first, count)
        out[origin : origin + len(values) - skip] = values[skip:]
