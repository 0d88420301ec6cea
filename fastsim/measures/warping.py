"""Dynamic time warping: one pair, by anti-diagonals.

The band is `(before, after)`: sample i of x may meet samples i − before to i + after of y.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import minimum
from ..simd.scaling import is_sound, pair_gain

UP, DIAGONAL, LEFT = range(3)
_NARROW = 20  # cells across the band


@inline
def band(x_length: int, y_length: int, radius: int, fraction: float) -> tuple[int, int]:
    """The band for a radius in samples, or else for a `fraction` of the longer length."""
    if radius < 0:
        # The margin keeps 0.07 of 100 from rounding up to 8.
        radius = int(np.ceil(fraction * max(x_length, y_length) * (1 - 1e-12)))
    before, after = radius + max(x_length - y_length, 0), radius + max(y_length - x_length, 0)
    return min(before, x_length - 1), min(after, y_length - 1)


@kernel
def _by_rows(
    x: NDArray, y: NDArray, m: int, reach: tuple[int, int], first: int, last: int, costs: NDArray
) -> float:
    """`sweep`, for a band whose anti-diagonals are too short to fill a vector. It takes rows."""
    if first == 0:
        for j in range(m):
            costs[j] = np.inf
    for i in range(first, last):
        low, left = max(0, i - reach[0]), np.inf
        diagonal = costs[low - 1] if low else np.inf if i else 0.0
        for j in range(low, min(m, i + reach[1] + 1)):
            up, step = costs[np.uint64(j)], 0.0
            for row in range(len(x)):
                difference = x[row, np.uint64(i)] - y[row, np.uint64(m - 1 - j)]
                step += difference * difference
            left, diagonal = step + minimum(left, minimum(up, diagonal)), up
            costs[np.uint64(j)] = left
    return costs[m - 1]


@kernel
def sweep(
    x: NDArray,
    y: NDArray,
    lengths: tuple[int, int],
    reach: tuple[int, int],
    first: int,
    last: int,
    work: NDArray,
) -> float:
    """Fill the anti-diagonals from `first` to `last`, and return the cost at the latest one's end.

    `y` is reversed in time. `work` has four rows of x's length + 2, and carries the state.
    """
    (n, m), (before, after) = lengths, reach
    if before + after < _NARROW:
        return _by_rows(x, y, m, reach, first, min(last, n), work[0])
    if first == 0:
        for row in range(3):
            for i in range(n + 2):
                work[row, i] = np.inf
        work[1, 0] = 0.0
    newest, middle, oldest = first % 3, (first + 2) % 3, (first + 1) % 3
    for diagonal in range(first, last):
        low = max(0, diagonal - m + 1, (diagonal - after + 1) >> 1)
        high = min(n - 1, diagonal, (diagonal + before) >> 1)
        new, old, older = work[newest, low:], work[middle, low:], work[oldest, low:]
        newest, middle, oldest = oldest, newest, middle
        cost, count, last_row = work[3], high - low + 1, len(x) - 1
        for row in range(last_row):
            u, v = x[row, low:], y[row, m - 1 - diagonal + low :]
            for i in range(count):
                cost[i] = (cost[i] if row else 0.0) + (u[i] - v[i]) * (u[i] - v[i])
        u, v = x[last_row, low:], y[last_row, m - 1 - diagonal + low :]
        for i in range(count):
            step = (cost[i] if last_row else 0.0) + (u[i] - v[i]) * (u[i] - v[i])
            new[i + 1] = step + minimum(older[i], minimum(old[i], old[i + 1]))
        new[0] = new[count + 1] = np.inf
    return work[(last - 1) % 3, n]


@inline
def unpadded_length(series: NDArray) -> int:
    """Series of unequal length are padded with NaN."""
    length = series.shape[1]
    while np.isnan(series[0, length - 1]):
        length -= 1
    return length


@kernel
def stage(x: NDArray, y: NDArray, rescale: bool, copies: NDArray) -> tuple[int, int, float]:
    """Copy a pair as `sweep` takes it, if asked at unit scale. Returns the lengths and the gain."""
    n, m = unpadded_length(x), unpadded_length(y)
    gain = pair_gain(x, y) if rescale else 1.0
    for row in range(len(x)):
        for i in range(n):
            copies[0, row, i] = x[row, i] * gain
        for j in range(m):
            copies[1, row, j] = y[row, m - 1 - j] * gain
    return n, m, gain


@kernel
def warp_pairs(
    left: NDArray,
    i: NDArray,
    right: NDArray,
    j: NDArray,
    radius: tuple[int, float],
    work: tuple[NDArray, NDArray],
    out: NDArray,
) -> None:
    copies, diagonals = work
    for index in range(len(out)):
        for attempt in range(2):
            n, m, gain = stage(left[i[index]], right[j[index]], attempt > 0, copies)
            cost = sweep(
                copies[0], copies[1], (n, m), band(n, m, *radius), np.int64(0), n + m - 1, diagonals
            )
            out[index] = np.sqrt(cost) / gain
            if is_sound(cost):
                break


@kernel
def record_moves(
    x: NDArray,
    y: NDArray,
    before: int,
    after: int,
    first: int,
    last: int,
    costs: NDArray,
    moves: NDArray,
) -> None:
    """Note the best step into each cell of the rows from `first` to `last`, from the band's start.

    `costs` has two rows of y's length + 1, and carries the state.
    """
    for i in range(first, last):
        new, old, low = costs[(i + 1) % 2], costs[i % 2], max(0, i - before)
        new[low] = np.inf
        for j in range(low, min(y.shape[1], i + after + 1)):
            best, move = old[j], DIAGONAL
            if old[j + 1] < best:
                best, move = old[j + 1], UP
            if new[j] < best:
                best, move = new[j], LEFT
            for row in range(len(x)):
                best += (x[row, i] - y[row, j]) ** 2
            new[j + 1], moves[i, j - low] = best, move


@kernel
def trace_back(moves: NDArray, before: int, y_length: int, path: NDArray) -> int:
    """Write the path into the end of `path`, and return where it starts."""
    i, j, step = len(moves) - 1, y_length - 1, path.shape[1]
    while i >= 0:
        step -= 1
        path[0, step], path[1, step] = i, j
        move = moves[i, j - max(0, i - before)]
        i, j = i - (move != LEFT), j - (move != UP)
    return step
