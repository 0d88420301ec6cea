"""Copying windows out of a series, and passing over those that repeat another."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import LANES, every, load

_MOST_TIES_A_PERIOD = 64
_LOOK_AHEAD = 512


@kernel
def gather(rows: NDArray, starts: NDArray, windows: NDArray) -> None:
    for index in range(len(starts)):
        for row in range(rows.shape[0]):
            source, target = rows[row, starts[index] :], windows[index, row]
            for i in range(len(target)):
                target[i] = source[i]


@inline
def _end_of_repeat(rows: NDArray, period: int, start: int, stop: int) -> int:
    """The first time from `start` that differs from one `period` before, or else `stop`."""
    stop = min(stop, rows.shape[1])
    for row in range(len(rows)):
        i = start
        while i + LANES <= stop and every(load(rows, (row, i)) == load(rows, (row, i - period))):
            i += LANES
        while i < stop and rows[row, i] == rows[row, i - period]:
            i += 1
        stop = i
    return stop


@kernel
def is_flat(rows: NDArray) -> bool:
    return _end_of_repeat(rows, 1, 1, rows.shape[1]) == rows.shape[1]


@kernel
def find_repeats(
    rows: NDArray, starts: NDArray, length: int, distinct: NDArray, origin: NDArray
) -> int:
    """List the windows that are not seen to repeat an earlier one, and map each window to one.

    A run of samples equal to those one period earlier is checked once, not once a window, so
    constant and periodic data cost O(1) a window. Returns how many are listed.
    """
    count, back, period, equal_until = 0, 1, 0, 0
    for index in range(len(starts)):
        start, stop = starts[index], starts[index] + length
        if index >= back:
            lag = start - starts[np.uint64(index - back)]
            if lag != period or equal_until < start:
                period, equal_until = lag, start
            if equal_until < stop:
                equal_until = _end_of_repeat(rows, period, equal_until, stop + _LOOK_AHEAD)
            if equal_until >= stop:
                origin[index] = origin[np.uint64(index - back)]
                continue
            back = back % min(index + 1, _MOST_TIES_A_PERIOD) + 1
        distinct[count], origin[index] = start, count
        count += 1
    return count
