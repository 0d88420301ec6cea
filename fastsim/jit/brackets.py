"""Brackets: what every fast path returns, a LOW and a HIGH bound on each window's distance."""

import numpy as np
from numpy.typing import NDArray

from .compiler import inline, kernel
from .lanes import LANES, Value, absolute, every, load, maximum, store, where

LOW, HIGH = range(2)


@inline
def store_bracket(bounds: NDArray, i: int, value: Value, error: Value, least: float) -> None:
    """Store value ± error. Where either is not finite, all that is known is the `least` value."""
    known = absolute(value) + error < np.inf
    store(bounds, (LOW, i), where(known, maximum(value - error, least), least))
    store(bounds, (HIGH, i), where(known, value + error, np.inf))


@kernel
def exclude_gaps(gaps_before: NDArray, length: int, bounds: NDArray) -> None:
    after = gaps_before[length:]
    for i in range(bounds.shape[1]):
        touched = after[i] != gaps_before[i]
        bounds[LOW, i] = where(touched, np.inf, bounds[LOW, i])
        bounds[HIGH, i] = where(touched, np.inf, bounds[HIGH, i])


@kernel
def midpoints(bounds: NDArray, count: int, tolerance: float, loose: NDArray) -> int:
    """Put each midpoint in LOW, and list the brackets too loose for that. Returns how many."""
    found = 0
    for i in range(0, count, LANES):
        low, high = load(bounds, (LOW, i)), load(bounds, (HIGH, i))
        slack = tolerance * absolute(low)
        if not every((high <= low + slack) & (low > -np.inf)):
            for n in range(i, min(i + LANES, count)):
                loose[found] = n
                tight = bounds[HIGH, n] <= bounds[LOW, n] + tolerance * abs(bounds[LOW, n])
                found += not tight
        store(bounds, (LOW, i), 0.5 * low + 0.5 * high)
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
