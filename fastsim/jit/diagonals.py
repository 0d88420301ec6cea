"""The matrix profile's inner loop: neighbouring diagonals of the distance matrix, in lanes.

Along a diagonal, each pair's sum follows from the last in O(1). The loop bounds the error that
those updates may have gathered, and sums afresh before that error could change a result.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from .compiler import Kernel, inline, kernel
from .lanes import LANES, Value, add, every, fill, load, maximum, store
from .special import EPSILON

SAMPLES, PIVOT, SHIFT, INVERSE, RISE, DEVIATION = range(6)
"""Planes by channel. A window's mean is PIVOT + SHIFT, and INVERSE is one over its centred norm, or
0 if it is flat. From the window before, a centred product grows by RISE·DEVIATION, both ways."""
BASE, NORM, TOP_INVERSE, NEAR_NORM, NEAR_INVERSE = range(5)
"""Rows by window: its share of the score, which is inf at a gap; the largest norm and INVERSE
among its channels; and the same among it and the other windows of its lanes."""

NEAR = 1e-5
"""Normalised scores, 1 − r, below this are computed directly: sums leave them too few digits."""
_NOISE = 1e-21  # a score that only rounding could improve on
_TOLERANCE = 2e-10
_CANCELLED = 1e-4  # of the largest plain sum since the last fresh one


@inline
def bar(score: float, normalized: bool) -> float:
    """What an updated score must be below, to have a chance against `score`."""
    if not normalized or score > NEAR:
        return score
    return score + _TOLERANCE if score > _NOISE else -np.inf


@inline
def _direct_score(a: NDArray, b: NDArray, i: int, j: int, length: int) -> float:
    total = 0.0
    for row in range(a.shape[1]):
        x, x_pivot, x_shift = a[SAMPLES, row, i:], a[PIVOT, row, i], a[SHIFT, row, i]
        y, y_pivot, y_shift = b[SAMPLES, row, j:], b[PIVOT, row, j], b[SHIFT, row, j]
        x_inverse, y_inverse = a[INVERSE, row, i], b[INVERSE, row, j]
        for n in range(length):
            step = ((x[n] - x_pivot) - x_shift) * x_inverse - (
                (y[n] - y_pivot) - y_shift
            ) * y_inverse
            total = add(total, step * step)
    return 0.5 * total


@inline
def _fresh_sum(
    a: NDArray, b: NDArray, row: int, i: int, j: int, length: int, normalized: bool
) -> Value:
    total, x = fill(b, 0.0), a[SAMPLES, row, i:]
    if normalized:
        pivot, x_total = load(b, (PIVOT, row, j)), 0.0
        for n in range(length):
            centred = (x[n] - a[PIVOT, row, i]) - a[SHIFT, row, i]
            total += (load(b, (SAMPLES, row, j + n)) - pivot) * centred
            x_total += centred
        return total - load(b, (SHIFT, row, j)) * x_total
    for n in range(length):
        step = load(b, (SAMPLES, row, j + n)) - x[n]
        total += step * step
    return total


@functools.cache
def join_block(normalized: bool, one_channel: bool) -> Kernel:
    """A kernel that scores windows `first` to `last` of a against those `diagonals` later in b.

    `rows` and `columns` each hold the bars, scores and indices, from the block's first window of a
    and of b. A score is d² if plain, else d² / (2·length).
    """

    def join(
        series: tuple[NDArray, NDArray, NDArray, NDArray],
        length: int,
        block: tuple[int, int, int, int],
        b_count: int,
        rows: tuple[NDArray, NDArray, NDArray],
        columns: tuple[NDArray, NDArray, NDArray],
        state: NDArray,
    ) -> None:
        a, a_windows, b, b_windows = series
        first, last, first_diagonal, last_diagonal = block
        row_bars, row_scores, row_indices = rows
        column_bars, column_scores, column_indices = columns
        channels, zero = 1 if one_channel else a.shape[1], fill(b, 0.0)
        for diagonal in range(first_diagonal, last_diagonal, LANES):
            i, stop, fresh = first, min(last, b_count - diagonal), True
            sums, peak, reach, steps = zero, zero, 0.0, 0
            while i < stop:
                j, score = i + diagonal, zero
                at, row_at = np.uint64(i), np.uint64(i - first)
                for row in range(channels):
                    if fresh:
                        sums = _fresh_sum(a, b, row, i, j, length, normalized)
                    else:
                        if not one_channel:
                            sums = load(state, (row, 0))
                        if normalized:
                            sums += (
                                load(b, (DEVIATION, row, j)) * a[RISE, row, at]
                                + load(b, (RISE, row, j)) * a[DEVIATION, row, at]
                            )
                        else:
                            gone = (
                                load(b, (SAMPLES, row, j - 1)) - a[SAMPLES, row, np.uint64(i - 1)]
                            )
                            come = (
                                load(b, (SAMPLES, row, j + length - 1))
                                - a[SAMPLES, row, np.uint64(i + length - 1)]
                            )
                            sums += come * come - gone * gone
                    if not one_channel:
                        store(state, (row, 0), sums)
                    if normalized:
                        score -= sums * load(b, (INVERSE, row, j)) * a[INVERSE, row, at]
                    else:
                        score += sums
                steps = 0 if fresh else steps + 1
                base = load(b_windows, (BASE, j)) + a_windows[BASE, at]
                if normalized:
                    here = a_windows[NORM, at] * b_windows[NEAR_NORM, np.uint64(j)]
                    reach = here if fresh else max(reach, here)
                    inverses = a_windows[TOP_INVERSE, at] * b_windows[NEAR_INVERSE, np.uint64(j)]
                    slack = (steps + 4 * length) * EPSILON / 16 * reach * inverses if steps else 0.0
                    lowest = score + (base - slack)
                else:
                    peak = score if fresh else maximum(score, peak)
                    lowest = (score - peak * (steps * EPSILON)) + base
                bars = maximum(load(column_bars, (j - first - first_diagonal,)), row_bars[row_at])
                if not every(lowest >= bars):
                    if normalized:
                        stale = slack > _TOLERANCE
                    else:
                        stale = not every(
                            (score >= peak * _CANCELLED) & (peak < np.inf) | (lowest >= bars)
                        )
                    if stale and not fresh:
                        fresh = True
                        continue
                    store(state, (channels, 0), score + base)
                    for slot in range(LANES):
                        value, column = (
                            state[channels, slot],
                            np.uint64(j + slot - first - first_diagonal),
                        )
                        if not (value < row_bars[row_at] or value < column_bars[column]):
                            continue
                        if normalized and value < NEAR:
                            value = _direct_score(a, b, i, j + slot, length)
                        if value < row_scores[row_at]:
                            row_bars[row_at], row_scores[row_at] = bar(value, normalized), value
                            row_indices[row_at] = j + slot
                        if value < column_scores[column]:
                            column_bars[column], column_scores[column] = (
                                bar(value, normalized),
                                value,
                            )
                            column_indices[column] = i
                i, fresh = i + 1, False

    return kernel(join, normalized, one_channel)


@kernel
def merge(
    scores: NDArray, indices: NDArray, into: tuple[NDArray, NDArray, NDArray], normalized: bool
) -> None:
    bars, best, best_indices = into
    for i in range(len(scores)):
        if scores[i] < best[i]:
            bars[i], best[i], best_indices[i] = bar(scores[i], normalized), scores[i], indices[i]
