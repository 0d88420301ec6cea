"""The greedy choice with exclusion, in one pass over candidates in time order.

A *record* is a candidate that beats the record before it, or lies at least `exclusion` after it.
No other candidate can be picked. A record that nothing beats within `exclusion` after it is a
pick and closes its chain, whose other picks follow by walking back from it.
"""

from numpy.typing import NDArray

from ..runtime.compiler import kernel


@kernel
def find_records(
    starts: NDArray,
    low: NDArray,
    high: NDArray,
    exclusion: int,
    records: NDArray,
    doubtful: NDArray,
) -> tuple[int, int, bool]:
    """List the records, and mark candidates whose brackets left a comparison open.

    Returns the number of records, how many lie in closed chains, and whether any mark was made.
    """
    count, closed, best, doubt = 1, 0, 0, False
    records[0] = 0
    for i in range(1, len(starts)):
        if starts[i] - starts[best] >= exclusion:
            closed = count
        elif low[i] >= high[best]:
            continue
        elif high[i] >= low[best]:
            doubtful[i] = doubtful[best] = doubt = True
            continue
        records[count] = best = i
        count += 1
    return count, closed, doubt


@kernel
def mark_picks(starts: NDArray, exclusion: int, later: int, picked: NDArray) -> int:
    """Mark the picks among closed records, walking back from a `later` pick. Returns the first."""
    for i in range(len(starts) - 1, -1, -1):
        picked[i] = later - starts[i] >= exclusion
        if picked[i]:
            later = starts[i]
    return later
