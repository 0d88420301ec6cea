"""Keeps each query's k best cases in a heap whose root is the worst, by key and then index."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import LANES, every, load, where

EMPTY = np.iinfo(np.int64).max
"""The index in a heap's slot that holds no case yet. Its key is infinite."""


class Best(NamedTuple):
    """For each query, a heap of the best cases so far."""

    keys: NDArray
    indices: NDArray

    @classmethod
    def empty(cls, queries: int, k: int) -> "Best":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), EMPTY))

    def ordered(self, k: int) -> "Best":
        """The best `k` of each row, best first, and so no longer heaps."""
        if self.keys.shape[1] == 1:
            return self
        order = np.lexsort((self.indices, self.keys))[:, :k]
        return Best(*(np.take_along_axis(each, order, axis=1) for each in self))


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


@kernel
def shortlist(
    bounds: tuple[NDArray, NDArray],
    count: int,
    slack: float,
    heaps: tuple[NDArray, NDArray],
    trial: tuple[NDArray, NDArray],
    pairs: NDArray,
) -> int:
    """List the (query, column) pairs that may enter the heaps, of the first `count` columns.

    Each query's limit comes from offering the upper bounds to `trial`, a copy of its heap. Bounds
    from 0 up may be off by a relative `slack`, and NaN rules a pair out.
    """
    (low, high), (keys, indices), found = bounds, trial, np.uint64(0)
    step, stop = np.uint64(LANES), np.uint64(count)
    for query in range(np.uint64(len(low))):
        for slot in range(np.uint64(len(keys))):
            keys[slot] = heaps[0][query, slot]
            # The cases to come lie after all in the heap, and so lose a tie with them.
            indices[slot] = EMPTY if heaps[1][query, slot] == EMPTY else -1
        for first in range(np.uint64(0), stop, step):
            if first + step <= stop and every(load(high, (query, first)) >= keys[0]):
                continue
            if len(keys) > 1:
                for column in range(first, min(first + step, stop)):
                    if high[query, column] < keys[0]:
                        offer(keys, indices, high[query, column], int(column))
            else:  # with no branch to mispredict
                key, index = keys[0], indices[0]
                for column in range(first, min(first + step, stop)):
                    index += (high[query, column] < key) * (np.int64(column) - index)
                    key = where(high[query, column] < key, high[query, column], key)
                keys[0], indices[0] = key, index
        limit = keys[0] * (1.0 + slack)
        last_tie = indices[0] if limit == keys[0] else EMPTY
        for first in range(np.uint64(0), stop, step):
            if first + step <= stop:
                lows = load(low, (query, first))
                if every(lows >= limit) if np.int64(first) > last_tie else every(lows > limit):
                    continue
            for column in range(first, min(first + step, stop)):
                key = low[query, column]
                pairs[0, found], pairs[1, found] = query, column
                found += np.uint64(
                    (key < limit) | ((key == limit) & (np.int64(column) <= last_tie))
                )
    return int(found)
