"""Gaps in rows of samples: finding them, bridging them, and the windows that touch one."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import absolute, add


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
def mark_touched(gaps_before: NDArray, length: int, touched: NDArray) -> None:
    """Mark the windows of this `length` that touch a gap."""
    after = gaps_before[length:]
    for i in range(len(touched)):
        touched[i] = after[i] != gaps_before[i]
