"""Brackets: what every fast path returns, a LOW and a HIGH bound on each window's distance."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import LANES, Value, absolute, every, load, maximum, store, where

LOW, HIGH = range(2)


def tolerance(single: bool) -> float:
    """How wide a bracket may be, relative to its value, for its midpoint to stand for it."""
    return 5e-5 if single else 5e-9


@inline
def store_bracket(bounds: NDArray, i: int, value: Value, error: Value, least: float) -> None:
    """Store value ± error. Where either is not finite, all that is known is the `least` value."""
    known = absolute(value) + error < np.inf
    store(bounds, (LOW, i), where(known, maximum(value - error, least), least))
    store(bounds, (HIGH, i), where(known, value + error, np.inf))


@inline
def cutoff_distance(limit: float, relative: Value, size: float) -> Value:
    """A computed distance above this means that the true one is above `limit`.

    The true one is at least d − relative·(d + size), which passes the limit once d is above
    (limit + relative·size) / (1 − relative). For a relative error under ½, this is larger still.
    """
    return (limit + relative * size) * (1.0 + 2.0 * relative)


@kernel
def exclude(blocked: NDArray, bounds: NDArray) -> None:
    for i in range(bounds.shape[1]):
        bounds[LOW, i] = where(blocked[i], np.inf, bounds[LOW, i])
        bounds[HIGH, i] = where(blocked[i], np.inf, bounds[HIGH, i])


@inline
def next_lane(out: int) -> tuple[int, int]:
    """The first lane whose bit in `out` is clear, and `out` with it set."""
    return trailing_zeros(~out), out | (out + 1)


@inline
def list_start(start: int, blocked: NDArray, starts: NDArray, found: int) -> int:
    """Count a window unless it is `blocked`, which may be empty. List it while there is room."""
    if len(blocked) and blocked[start]:
        return found
    if found < len(starts):
        starts[found] = start
    return found + 1


@inline
def _midpoint(low: Value, high: Value) -> Value:
    return where(low == high, low, 0.5 * low + 0.5 * high)


@inline
def _is_tight(low: Value, high: Value, tolerance: float) -> Value:
    return (high <= low + tolerance * absolute(low)) & (low > -np.inf)


@kernel
def midpoints(low: NDArray, high: NDArray, tolerance: float, loose: NDArray) -> int:
    """Put each midpoint in `low`, and list the brackets too loose for that. Returns how many."""
    found = 0
    for i in range(0, len(low), LANES):
        if i + LANES <= len(low):
            lows, highs = load(low, (i,)), load(high, (i,))
            if every(lows == highs):
                continue
            if every(_is_tight(lows, highs, tolerance)):
                store(low, (i,), _midpoint(lows, highs))
                continue
        for n in range(np.uint64(i), np.uint64(min(i + LANES, len(low)))):
            loose[found] = n
            found += not _is_tight(low[n], high[n], tolerance)
            low[n] = _midpoint(low[n], high[n])
    return found


@kernel
def shortlist(bounds: NDArray, count: int, limit: float, best: bool, starts: NDArray) -> int:
    """Move the windows that may lie below `limit` to the front, and list them. Returns how many.

    If only the `best` is wanted, each must also have a chance to beat all before it.
    """
    found = np.uint64(0)
    for i in range(0, count, LANES):
        if every(load(bounds, (LOW, i)) >= limit):
            continue
        for n in range(np.uint64(i), np.uint64(min(i + LANES, count))):
            low, high = bounds[LOW, n], bounds[HIGH, n]
            starts[found], bounds[LOW, found], bounds[HIGH, found] = n, low, high
            found += np.uint64(low < limit)
            if best and low < limit and high < limit:
                limit = high
    return int(found)
