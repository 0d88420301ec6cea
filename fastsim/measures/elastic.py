"""The elastic family: dynamic time warping."""

import math

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..runtime.pool import checkpoint
from ..simd import scaling
from . import warping
from .base import BoundMeasure, Layout

MOST_CELLS = 10**13
"""In the band of one pair: about an hour's work."""
_CELLS_A_CALL = 1 << 28  # so that Ctrl-C is seen soon


class Dtw(BoundMeasure):
    def __init__(self, layout: Layout, normalize: bool, radius: float | None = None) -> None:
        super().__init__(layout, normalize)
        self.radius = layout.length, 0.0  # in samples, or if that is negative as a fraction
        if isinstance(radius, float | np.floating):
            if not 0 <= radius < 1:
                raise ValueError(
                    f"radius must be an integer, or a fraction from 0 to below 1; not {radius}."
                )
            self.radius = -1, float(str(radius))  # a float32 0.07 is meant as 0.07 too
        elif radius is not None:
            self.radius = min(checks.count("radius", radius, 0), layout.length), 0.0
        self.reach = self.band(layout.length, layout.length)[0]
        self.cells = layout.size * min(2 * self.reach + 1, layout.length)

    def band(self, x_length: int, y_length: int) -> tuple[int, int]:
        return warping.band(x_length, y_length, *self.radius)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys, length = np.empty(len(i)), self.layout.length
        work = np.empty((2, self.layout.rows, length)), np.empty((4, length + 2))
        if self.layout.size * length > _CELLS_A_CALL:
            return np.array(
                [self._long_pair(left[a], right[b], *work) for a, b in zip(i, j, strict=True)]
            )
        batch = _CELLS_A_CALL // (self.layout.size * length)
        for first in range(0, len(i), batch):
            checkpoint()
            part = slice(first, first + batch)
            warping.warp_pairs(left, i[part], right, j[part], self.radius, work, keys[part])
        return keys

    def _long_pair(self, x: NDArray, y: NDArray, copies: NDArray, diagonals: NDArray) -> float:
        for rescale in False, True:
            n, m, gain = warping.stage(x, y, rescale, copies)
            reach = self.band(n, m)
            if (cells := len(x) * min(n, m) * min(sum(reach) + 1, max(n, m))) > MOST_CELLS:
                raise ValueError(
                    f"dtw on {n:,} and {m:,} samples fills {cells:.0e} cells, and the limit is "
                    f"{MOST_CELLS:.0e}. Set a smaller radius."
                )
            step = max(_CELLS_A_CALL // (len(x) * min(sum(reach) + 1, n, m)), 1)
            for first in range(0, n + m - 1, step):
                checkpoint()
                cost = warping.sweep(
                    copies[0],
                    copies[1],
                    (n, m),
                    reach,
                    first,
                    min(first + step, n + m - 1),
                    diagonals,
                )
            if scaling.is_sound(cost):
                break
        return math.sqrt(cost) / gain

    def path(self, x: NDArray, y: NDArray) -> NDArray:
        """The indices into two series' features that the best alignment pairs, as two rows."""
        (n, m), (before, after) = (x.shape[1], y.shape[1]), self.band(x.shape[1], y.shape[1])
        moves = checks.allocate((n, min(before + after + 1, m)), np.int8, "Set a smaller radius.")
        exponent = scaling.unit_exponent(x, y)
        x, y, costs = np.ldexp(x, -exponent), np.ldexp(y, -exponent), np.full((2, m + 1), np.inf)
        costs[0, 0], step = 0.0, max(_CELLS_A_CALL // 8 // moves.shape[1], 1)
        for first in range(0, n, step):
            warping.record_moves(x, y, before, after, first, min(first + step, n), costs, moves)
        path = np.empty((2, n + m), np.int64)
        return path[:, warping.trace_back(moves, before, m, path) :]
