"""The matrix profile's inner loop: neighbouring diagonals of the distance matrix, in lanes.

Along a diagonal, each pair's sum follows from the last in O(1). The loop bounds the error that
those updates may have gathered, and sums afresh before that error could change a result.

An update rounds a sum and the change to it, by EPSILON / 2 of each. A plain sum is at most its
`peak` since it was last fresh. A centred product is at most the product of its windows' norms, the
largest of which is `norms`. So each row of a block adds EPSILON of that. The fresh sum adds as much
for each sample, and a few times that allows for the rounding of the changes and of the means.
"""

import functools

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel
from ..simd.lanes import (
    LANES,
    Value,
    add,
    every,
    expected,
    fill,
    lane_bits,
    load,
    maximum,
    store,
    where,
)
from ..simd.special import EPSILON

SAMPLES, PIVOT, SHIFT, INVERSE, RISE, DEVIATION = range(6)
"""Planes by channel. A window's mean is PIVOT + SHIFT, and INVERSE is one over its centred norm, or
0 if it is flat. From the window before, a centred product grows by RISE·DEVIATION, both ways."""
BASE, NORM, TOP_INVERSE, NEAR_NORM, NEAR_INVERSE = range(5)
"""Rows by window: its share of the score, which is inf at a gap; the largest norm and INVERSE
among its channels; and the same among it and the other windows of its lanes."""

Side = tuple[NDArray, NDArray, NDArray]
"""For each window: what a score must beat to be looked at, the best score, and where that is."""

NEAR = 1e-5
"""Normalised scores, 1 − r, below this are computed directly: sums leave them too few digits."""
NOISE = 1e-21
"""A normalised score that is mere rounding. Scores tie if their roots are within its root."""
_TOLERANCE = 2e-9  # the most error in a normalised score that may be offered
_CANCELLED = 1e-4  # a plain sum below this share of its peak is summed afresh
_SHARE = 1 / 256  # 2·u·v is at most _SHARE·u² + v² / _SHARE, which spares a bound its roots

GAIN, INVERSE_GAIN, ORIGIN, TOTAL, SQUARES, PEAK = range(6)
STATE = 6
"""The lanes that `join_ties` keeps for each channel."""


@inline
def direct_score(a: NDArray, b: NDArray, i: int, j: int, length: int) -> float:
    """One normalised pair's score by the definition."""
    total = 0.0
    for row in range(a.shape[1]):
        x, x_pivot, x_shift = a[SAMPLES, row, i:], a[PIVOT, row, i], a[SHIFT, row, i]
        y, y_pivot, y_shift = b[SAMPLES, row, j:], b[PIVOT, row, j], b[SHIFT, row, j]
        x_inverse, y_inverse = a[INVERSE, row, i], b[INVERSE, row, j]
        for n in range(length):
            x_scaled = ((x[n] - x_pivot) - x_shift) * x_inverse
            step = x_scaled - ((y[n] - y_pivot) - y_shift) * y_inverse
            total = add(total, step * step)
    return 0.5 * total


@inline
def _fresh_sum(
    a: NDArray, b: NDArray, row: int, i: int, j: int, length: int, normalized: bool
) -> Value:
    """The centred products, or if plain the squared distances, of window i with those from j."""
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


@inline
def _change(
    a: NDArray, b: NDArray, row: int, i: int, j: int, length: int, normalized: bool
) -> Value:
    """How the sums grow from the pairs before."""
    if normalized:
        rise, deviation = a[RISE, row, np.uint64(i)], a[DEVIATION, row, np.uint64(i)]
        return load(b, (DEVIATION, row, j)) * rise + load(b, (RISE, row, j)) * deviation
    gone = load(b, (SAMPLES, row, j - 1)) - a[SAMPLES, row, np.uint64(i - 1)]
    come = load(b, (SAMPLES, row, j + length - 1)) - a[SAMPLES, row, np.uint64(i + length - 1)]
    return come * come - gone * gone


@inline
def offer(side: Side, at: int, score: float, index: int, normalized: bool) -> None:
    """Keep a neighbour if it is the nearest yet. Another must then beat it by more than a tie."""
    bars, scores, indices = side
    if score < scores[at]:
        scores[at], indices[at] = score, index
        bars[at] = score
        if normalized:
            bars[at] = (np.sqrt(score) - np.sqrt(NOISE)) ** 2 if score > NOISE else -np.inf


@functools.cache
def join_block(normalized: bool, one_channel: bool, has_flats: bool) -> Kernel:
    """A kernel that scores the windows of a in a `block` against those some diagonals later in b.

    `rows` and `columns` start at the block's first window of a and of b. A score is d² if plain,
    else d² / (2·length). It starts at the diagonal and row of `resume`, and returns where to go
    on, which is before the block's end if it had to sum a `budget` of pairs afresh.
    """

    def join(
        series: tuple[NDArray, NDArray, NDArray, NDArray],
        length: int,
        block: tuple[int, int, int, int],
        b_count: int,
        rows: Side,
        columns: Side,
        state: NDArray,
        resume: tuple[int, int],
        budget: int,
    ) -> tuple[int, int]:
        a, a_windows, b, b_windows = series
        first, last, first_diagonal, last_diagonal = block
        row_bars, column_bars = rows[0], columns[0]
        channels, zero = 1 if one_channel else a.shape[1], fill(b, 0.0)
        rounding = (last - first + 4 * length + 512) * EPSILON
        for diagonal in range(resume[0], last_diagonal, LANES):
            i, stop = resume[1] if diagonal == resume[0] else first, min(last, b_count - diagonal)
            fresh = True
            sums, peak, norms, slack = zero, zero, 0.0, 0.0
            while i < stop:
                j, score = i + diagonal, zero
                at, column = np.uint64(i), j - first - first_diagonal
                for row in range(channels):
                    if fresh:
                        sums = _fresh_sum(a, b, row, i, j, length, normalized)
                    else:
                        sums = sums if one_channel else load(state, (row, 0))
                        sums += _change(a, b, row, i, j, length, normalized)
                    if not one_channel:
                        store(state, (row, 0), sums)
                    if normalized:
                        score -= sums * load(b, (INVERSE, row, j)) * a[INVERSE, row, at]
                    else:
                        score += sums
                if normalized:
                    here = a_windows[NORM, at] * b_windows[NEAR_NORM, np.uint64(j)]
                    norms = here if fresh else maximum(norms, here)
                    inverse = a_windows[TOP_INVERSE, at]
                    slack = rounding * norms * inverse * b_windows[NEAR_INVERSE, np.uint64(j)]
                    if has_flats:
                        lowest = score + load(b_windows, (BASE, j)) + (a_windows[BASE, at] - slack)
                    else:
                        lowest = score + (channels - slack)
                else:
                    peak = score if fresh else maximum(score, peak)
                    lowest = score - peak * rounding
                bars = maximum(load(column_bars, (column,)), row_bars[np.uint64(i - first)])
                if not expected(every(lowest >= bars)):
                    if normalized:
                        sound = slack <= _TOLERANCE
                    else:
                        has_digits = (score >= peak * _CANCELLED) & (peak < np.inf)
                        sound = every(has_digits | (lowest >= bars))
                    if budget < 0:
                        return diagonal, i
                    if not (sound or fresh):
                        fresh, budget = True, budget - LANES
                        continue
                    score += load(b_windows, (BASE, j)) + a_windows[BASE, at]
                    hopeful = lane_bits(score - slack < bars)
                    store(state, (channels, 0), score)
                    while hopeful:
                        slot, hopeful = trailing_zeros(hopeful), hopeful & (hopeful - 1)
                        value = state[channels, slot]
                        if normalized and value < NEAR:
                            value, budget = direct_score(a, b, i, j + slot, length), budget - 1
                        offer(rows, i - first, value, j + slot, normalized)
                        offer(columns, column + slot, value, i, normalized)
                i, fresh = i + 1, False
        return last_diagonal, first

    return kernel(join, normalized, one_channel, has_flats)


@inline
def _residuals(
    a: NDArray, b: NDArray, row: int, i: int, j: int, origin: float, state: NDArray
) -> Value:
    """Sample i less the scaled samples from j, each about its origin."""
    partners = load(b, (SAMPLES, row, j)) - load(state, (STATE * row + ORIGIN, 0))
    return (a[SAMPLES, row, np.uint64(i)] - origin) - partners * load(
        state, (STATE * row + GAIN, 0)
    )


@functools.cache
def join_ties(one_channel: bool) -> Kernel:
    """`join_block` for normalised windows so alike that 1 − r is lost in the rounding of r.

    It sums the residuals e = x − g·y, with a gain g that makes them small. With X and Y the centred
    norms, e's centred squares add up to (X − g·Y)² + 2·g·X·Y·(1 − r), so the error in 1 − r is in
    proportion to the residuals. That only bounds a score, and a pair that passes is computed
    directly. `sizes` holds the norms of each side, and bounds on their errors.
    """

    def join(
        series: tuple[NDArray, NDArray, NDArray, NDArray],
        length: int,
        block: tuple[int, int, int, int],
        b_count: int,
        rows: Side,
        columns: Side,
        state: NDArray,
        resume: tuple[int, int],
        budget: int,
        sizes: tuple[NDArray, NDArray],
    ) -> tuple[int, int]:
        (a, a_windows, b, b_windows), (a_sizes, b_sizes) = series, sizes
        first, last, first_diagonal, last_diagonal = block
        channels, zero = 1 if one_channel else a.shape[1], fill(b, 0.0)
        rounding, root = 4 * (last - first + length + 8) * EPSILON, np.sqrt(length)
        total = squares = peak = zero
        for diagonal in range(resume[0], last_diagonal, LANES):
            i = since = resume[1] if diagonal == resume[0] else first
            stop, in_vain = min(last, b_count - diagonal), 0
            while i < stop:
                j, at, lowest = i + diagonal, np.uint64(i), zero
                for row in range(channels):
                    own, origin = STATE * row, a[PIVOT, row, np.uint64(since)]
                    size, inverses = a_sizes[0, row, at], load(b, (INVERSE, row, j))
                    if i == since:
                        gain = where(inverses * size > 0.0, inverses * size, 1.0)
                        store(state, (own + GAIN, 0), gain)
                        store(state, (own + INVERSE_GAIN, 0), 1.0 / gain)
                        level = a[SHIFT, row, at] * a[INVERSE, row, at]
                        shift = load(b, (SHIFT, row, j)) - load(b_sizes, (0, row, j)) * level
                        store(state, (own + ORIGIN, 0), load(b, (PIVOT, row, j)) + shift)
                        total = squares = peak = zero
                        for n in range(length):
                            come = _residuals(a, b, row, i + n, j + n, origin, state)
                            total, squares = total + come, squares + come * come
                    else:
                        if not one_channel:
                            total, peak = (
                                load(state, (own + TOTAL, 0)),
                                load(state, (own + PEAK, 0)),
                            )
                            squares = load(state, (own + SQUARES, 0))
                        come = _residuals(a, b, row, i + length - 1, j + length - 1, origin, state)
                        gone = _residuals(a, b, row, i - 1, j - 1, origin, state)
                        total += come - gone
                        squares += come * come - gone * gone
                    peak = maximum(squares, peak)
                    if not one_channel:
                        store(state, (own + TOTAL, 0), total)
                        store(state, (own + SQUARES, 0), squares)
                        store(state, (own + PEAK, 0), peak)
                    gain = load(state, (own + GAIN, 0))
                    drift = abs((a[PIVOT, row, at] - origin) + a[SHIFT, row, at])
                    doubt = a_sizes[1, row, at] + 4 * EPSILON * (size + root * drift)
                    doubts = gain * load(b_sizes, (1, row, j)) + doubt
                    unequal = size - gain * load(b_sizes, (0, row, j))
                    unequal, doubts = unequal * unequal, doubts * doubts
                    centred = squares - total * total * (1 / length)
                    scales = inverses * (0.5 * a[INVERSE, row, at])
                    scales *= load(state, (own + INVERSE_GAIN, 0))
                    # An error far below what parts two tied neighbours needs no allowance.
                    is_slight = (doubts * scales < NOISE / 64) & (unequal + unequal <= centred)
                    slack = where(
                        is_slight, 0.0, (centred + unequal) * _SHARE + doubts * (2 / _SHARE)
                    )
                    rest = (centred - unequal) - (slack + peak * rounding)
                    lone = where(inverses + a[INVERSE, row, at] > 0.0, 0.5, zero)
                    lowest += where(scales > 0.0, rest * scales, lone)
                column = j - first - first_diagonal
                bars = maximum(load(columns[0], (column,)), rows[0][np.uint64(i - first)])
                if not expected(every(lowest >= bars)) and a_windows[BASE, at] < np.inf:
                    if budget < 0:
                        return diagonal, i
                    if in_vain > LANES:  # those pairs have cost as much as fresh sums do
                        since, in_vain, budget = i, 0, budget - LANES
                        continue
                    hopeful = lane_bits((load(b_windows, (BASE, j)) < np.inf) & (bars > 0.0))
                    hopeful &= ~lane_bits(lowest >= bars)
                    while hopeful:
                        slot, hopeful = trailing_zeros(hopeful), hopeful & (hopeful - 1)
                        value, budget = direct_score(a, b, i, j + slot, length), budget - 1
                        in_vain += value >= max(rows[0][i - first], columns[0][column + slot])
                        offer(rows, i - first, value, j + slot, True)
                        offer(columns, column + slot, value, i, True)
                i += 1
        return last_diagonal, first

    return kernel(join, "ties", one_channel)


@kernel
def merge(scores: NDArray, indices: NDArray, into: Side, normalized: bool) -> None:
    for i in range(len(scores)):
        offer(into, i, scores[i], indices[i], normalized)


@kernel
def offer_pairs(start: int, others: NDArray, scores: NDArray, best: Side, normalized: bool) -> None:
    """Offer one window and some others to each other."""
    for n in range(len(others)):
        offer(best, start, scores[n], others[n], normalized)
        offer(best, others[n], scores[n], start, normalized)
