"""Keeps each query's k best cases in a heap whose root is the worst, by key and then index."""

import numpy as np
from numpy.typing import NDArray

from .brackets import HIGH, LOW
from .compiler import inline, kernel
from .lanes import LANES, every, load

EMPTY = np.iinfo(np.int64).max
"""The index in a heap's slot that holds no case yet. Its key is infinite."""


@inline
def offer(keys: NDArray, indices: NDArray, key: float, index: int) -> None:
    if not (key, index) < (keys[0], indices[0]):
        return
    slot = 0
    while 2 * slot + 1 < len(keys):
        child = 2 * slot + 1
        other = min(child + 1, len(keys) - 1)
        if (keys[other], indices[other]) > (keys[child], indices[child]):
            child = other
        if (keys[child], indices[child]) <= (key, index):
            break
        keys[slot], indices[slot], slot = keys[child], indices[child], child
    keys[slot], indices[slot] = key, index


@kernel
def offer_all(i: NDArray, j: NDArray, values: NDArray, keys: NDArray, indices: NDArray) -> None:
    for pair in range(len(values)):
        offer(keys[i[pair]], indices[i[pair]], values[pair], j[pair])


@inline
def _copy_heap(heaps: tuple[NDArray, NDArray], query: int, trial: tuple[NDArray, NDArray]) -> None:
    """The cases to come lie after all in the heap, and so lose a tie with them."""
    for slot in range(len(trial[0])):
        trial[0][slot] = heaps[0][query, slot]
        trial[1][slot] = EMPTY if heaps[1][query, slot] == EMPTY else -1


@kernel
def shortlist_block(
    block: NDArray,
    by_column: bool,
    slack: float,
    heaps: tuple[NDArray, NDArray],
    trial: tuple[NDArray, NDArray],
    pairs: NDArray,
) -> int:
    """`shortlist` for a block of keys, with each query's in a row or a column.

    Any that is within a relative `slack` of entering is listed. Only keys from 0 up may have one.
    """
    trial_keys, trial_indices = trial
    found = 0
    for query in range(len(heaps[0])):
        _copy_heap(heaps, query, trial)
        first, reach = found, trial_keys[0] * (1.0 + slack)
        for case in range(block.size // len(heaps[0])):
            key = block[case, query] if by_column else block[query, case]
            if key <= reach:
                offer(trial_keys, trial_indices, key, case)
                reach = trial_keys[0] * (1.0 + slack)
                pairs[1, found] = case
                found += 1
        last, found = found, first
        for index in range(first, last):
            case = pairs[1, index]
            if (block[case, query] if by_column else block[query, case]) <= reach:
                pairs[0, found], pairs[1, found] = query, case
                found += 1
    return found


@kernel
def shortlist(
    bounds: NDArray,
    count: int,
    heaps: tuple[NDArray, NDArray],
    trial: tuple[NDArray, NDArray],
    pairs: NDArray,
) -> int:
    """List the (query, column) pairs that may enter the heaps. NaN bounds rule a pair out.

    Each query's limit comes from offering the upper bounds to `trial`, a copy of its heap.
    """
    trial_keys, trial_indices = trial
    found = 0
    for query in range(bounds.shape[1]):
        _copy_heap(heaps, query, trial)
        for first in range(0, count, LANES):
            if not every(load(bounds, (HIGH, query, first)) >= trial_keys[0]):
                for column in range(first, min(first + LANES, count)):
                    if bounds[HIGH, query, column] < trial_keys[0]:
                        offer(trial_keys, trial_indices, bounds[HIGH, query, column], column)
        limit, last_tie = trial_keys[0], trial_indices[0]
        for first in range(0, count, LANES):
            low = load(bounds, (LOW, query, first))
            if not (every(low >= limit) if first > last_tie else every(low > limit)):
                for column in range(first, min(first + LANES, count)):
                    key = bounds[LOW, query, column]
                    if key < limit or (key == limit and column <= last_tie):
                        pairs[0, found], pairs[1, found] = query, column
                        found += 1
    return found
