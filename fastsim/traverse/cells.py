"""Moves the cells of a block to where a matrix holds them."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel


@functools.cache
def transpose(precision: type) -> Kernel:
    """A kernel that copies a block's columns from `skip` to `stop` into rows of `out`."""
    zero, group = np.uint64(0), np.uint64(8)  # more rows would compete for the same cache sets

    def copy(block: NDArray, skip: int, stop: int, out: NDArray, row: int, column: int) -> None:
        count = np.uint64(len(block))
        for first in range(zero, count, group):
            for j in range(np.uint64(skip), np.uint64(stop)):
                target = np.uint64(row) + j - np.uint64(skip)
                for i in range(first, min(first + group, count)):
                    out[target, np.uint64(column) + i] = block[i, j]

    return kernel(copy, precision)


@kernel
def mirror(block: NDArray, skip: int) -> None:
    """Make the square that starts after `skip` columns symmetric, from its upper half."""
    for i in range(np.uint64(len(block))):
        for j in range(i):
            block[i, np.uint64(skip) + j] = block[j, np.uint64(skip) + i]


@inline
def condensed_span(row: int, column: int, count: int) -> tuple[int, int]:
    """How many of a row's cells from `column` on are not above the diagonal, and where the next
    one lies in the condensed matrix of `count` cases."""
    skip = max(row + 1 - column, 0)
    return skip, row * count - (row + 1) * (row + 2) // 2 + column + skip


@functools.cache
def condense(precision: type) -> Kernel:
    """A kernel that copies `width` columns of a block into the condensed matrix."""

    def copy(block: NDArray, row: int, column: int, width: int, count: int, out: NDArray) -> None:
        for i in range(len(block)):
            skip, origin = condensed_span(row + i, column, count)
            source, target = block[i, skip:width], out[origin:]
            for n in range(len(source)):
                target[n] = source[n]

    return kernel(copy, precision)
