"""Dynamic time warping of many candidates at once, one to a lane."""

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import inline, kernel
from ...simd.lanes import Value, every, load_like, maximum, minimum, panel_zeros, store


@inline
def outside(value: Value, low: Value, high: Value) -> Value:
    """The squared distance from an envelope: one term of Keogh's bound."""
    excess = maximum(maximum(value - high, low - value), 0.0)
    return excess * excess


@inline
def warp_lanes(
    query: NDArray, panel: NDArray, radius: int, cutoff: float, envelope: NDArray, work: NDArray
) -> Value:
    """The squared distance to each lane of a (row·length + time, lane) panel, of equal length.

    It gives up, with inf, once Keogh's bound on what is left puts every lane past `cutoff`.
    """
    length, zero = query.shape[1], panel_zeros(panel)
    never, abandons = zero + np.inf, cutoff < np.inf
    if abandons:
        rest = zero
        for j in range(length - 1, -1, -1):
            store(work, (1, j + 1, 0), rest)
            for row in range(len(query)):
                rest += outside(
                    load_like(panel, (row * length + j, 0), zero),
                    envelope[0, row, j],
                    envelope[1, row, j],
                )
    for j in range(length + 1):
        store(work, (0, j, 0), never)
    left = zero
    for i in range(length):
        low, high = max(0, i - radius), min(length, i + radius + 1)
        diagonal = load_like(work, (0, low, 0), zero) if i else zero
        left = least = never
        sample = zero + query[0, i]
        for j in range(low, high):
            up, step = load_like(work, (0, j + 1, 0), zero), load_like(panel, (j, 0), zero) - sample
            cost = step * step
            for row in range(1, len(query)):
                step = load_like(panel, (row * length + j, 0), zero) - query[row, i]
                cost += step * step
            left, diagonal = cost + minimum(left, minimum(up, diagonal)), up
            store(work, (0, j + 1, 0), left)
        if abandons and i % 4 == 3:
            for j in range(low, high):
                least = minimum(least, load_like(work, (0, j + 1, 0), zero))
            if every(least + load_like(work, (1, high, 0), zero) > cutoff):
                return never
    return left


@kernel
def warp_block(queries: NDArray, panels: NDArray, radius: int, work: NDArray, out: NDArray) -> None:
    """Squared distances from each query to each lane of each panel."""
    for panel in range(len(panels)):
        for i in range(len(queries)):
            costs = warp_lanes(queries[i], panels[panel], radius, np.inf, work, work)
            store(out, (i, panel * panels.shape[2]), costs)
