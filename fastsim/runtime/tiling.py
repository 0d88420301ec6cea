"""How much work goes into one task."""

TILE_LENGTH = 1 << 17
"""Samples in a tile, over all rows: few enough for the cache, and enough to hide Python's share."""
LONGEST_TASK = 1 << 29  # operations, so that Ctrl-C is seen soon
_SHORTEST_TASK = 1 << 22
_LEAST_TASKS = 16


def tile_length(count: int, rows: int, overlap: int, cost: float = 0.0, least: int = 1) -> int:
    """How many of `count` windows go in a tile, if each takes `cost` vector-speed operations.

    The cost limits it to a multiple of `least`.
    """
    length = max(TILE_LENGTH // rows, 4 * overlap)
    if cost:
        shared_out = max(count / _LEAST_TASKS, _SHORTEST_TASK / cost)
        affordable = int(min(shared_out, LONGEST_TASK / cost))
        length = min(length, max(affordable - affordable % least, least))
    return max(length, 1)
