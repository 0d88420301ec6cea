"""Plain passes over samples: gaps, gathering windows, z-normalising."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from .lanes import LANES, absolute, add, every, load, maximum, minimum, sqrt, where
from .special import HUGE, TINY, unit_gain

_MOST_TIES_A_PERIOD = 64
_LOOK_AHEAD = 512


@inline
def largest(rows: NDArray) -> float:
    """The largest finite magnitude."""
    peak = 0.0
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            size = absolute(rows[row, i])
            peak = maximum(peak, where(size < np.inf, size, 0.0))
    return peak


@kernel
def peak(rows: NDArray) -> float:
    return largest(rows)


@kernel
def has_gaps(rows: NDArray) -> bool:
    total = 0.0
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            total = add(total, rows[row, i] * 0.0)
    return total != 0.0


@kernel
def bridge_gaps(rows: NDArray, gaps_before: NDArray) -> None:
    """Hold each row's level through its gaps, and count the times with a gap before each index."""
    for i in range(len(gaps_before)):
        gaps_before[i] = 0
    for row in range(rows.shape[0]):
        level = 0.0
        for i in range(rows.shape[1]):
            if absolute(rows[row, i]) < np.inf:
                level = rows[row, i]
                break
        for i in range(rows.shape[1]):
            if absolute(rows[row, i]) < np.inf:
                level = rows[row, i]
            else:
                rows[row, i] = level
                gaps_before[i + 1] = 1
    total = 0
    for i in range(len(gaps_before)):
        total += gaps_before[i]
        gaps_before[i] = total


@kernel
def gather(rows: NDArray, starts: NDArray, windows: NDArray) -> None:
    for index in range(len(starts)):
        for row in range(rows.shape[0]):
            source, target = rows[row, starts[index] :], windows[index, row]
            for i in range(len(target)):
                target[i] = source[i]


@kernel
def differences(rows: NDArray, out: NDArray) -> None:
    """Each sample less an earlier one, as far back as `out` is shorter."""
    lag = np.uint64(rows.shape[1] - out.shape[1])
    for row in range(np.uint64(len(out))):
        for i in range(np.uint64(out.shape[1])):
            out[row, i] = rows[row, i + lag] - rows[row, i]


@kernel
def median_of_three(a: NDArray, b: NDArray, c: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        out[i] = maximum(minimum(a[i], b[i]), minimum(maximum(a[i], b[i]), c[i]))


@kernel
def subtract_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, out: NDArray) -> None:
    for index in range(len(i)):
        x, y, target = left[i[index]], right[j[index]], out[index]
        for n in range(len(x)):
            target[n] = x[n] - y[n]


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


@inline
def _centre(row: NDArray) -> None:
    # Taking a sample off first is exact on an offset, and leaves a flat row all zeros.
    first, total = row[0], 0.0
    for i in range(len(row)):
        total = add(total, row[i] - first)
    mean = total / len(row)
    for i in range(len(row)):
        row[i] = (row[i] - first) - mean


@kernel
def centre(groups: NDArray, rescale: bool) -> None:
    """Take off each row's mean in place, and perhaps scale each group of rows to a peak near 1."""
    for index in range(len(groups)):
        rows = groups[index]
        for row in range(len(rows)):
            _centre(rows[row])
        if rescale:
            gain = unit_gain(largest(rows))
            for row in range(rows.shape[0]):
                for i in range(rows.shape[1]):
                    rows[row, i] *= gain


@kernel
def sum_of_squares(rows: NDArray) -> float:
    return _scaled_squares(rows, 1.0)


@kernel
def squares_by_row(rows: NDArray, out: NDArray) -> None:
    for row in range(np.uint64(len(rows))):
        total = 0.0
        for i in range(np.uint64(rows.shape[1])):
            total = add(total, rows[row, i] * rows[row, i])
        out[row] = total


@inline
def _scaled_squares(rows: NDArray, gain: float) -> float:
    total = 0.0
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            scaled = rows[row, i] * gain
            total = add(total, scaled * scaled)
    return total


@inline
def gains_to(rows: NDArray, target: float) -> tuple[float, float]:
    """Two factors, to apply in turn, that give the sum of squares `target`. For zeros, one is 0."""
    gain = 1.0
    total = _scaled_squares(rows, gain)
    if not TINY < total < HUGE:
        gain = unit_gain(largest(rows))
        total = _scaled_squares(rows, gain)
    return gain, sqrt(target / total) if total > 0.0 else 0.0


@kernel
def standardise(groups: NDArray, centred: bool, target: float) -> None:
    """Scale each group of rows in place to the sum of squares `target`. Zeros stay zeros."""
    for index in range(len(groups)):
        rows = groups[index]
        if centred:
            for row in range(len(rows)):
                _centre(rows[row])
        gain, scale = gains_to(rows, target)
        for row in range(rows.shape[0]):
            for i in range(rows.shape[1]):
                rows[row, i] = rows[row, i] * gain * scale
