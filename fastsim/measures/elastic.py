"""The elastic family: measures that align two series' samples before they compare them."""

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..runtime.compiler import inline, kernel
from ..runtime.pool import checkpoint
from ..simd import scaling
from ..simd.lanes import Value, minimum, sqrt
from . import warping
from .base import BoundMeasure, Layout
from .warping import Params, Radius, Rule, Series, Setting, multiply_add, sample

MOST_CELLS = 10**13
"""In the band of one pair: about an hour's work."""
_CELLS_A_CALL = 1 << 28  # so that Ctrl-C is seen soon


def checked_radius(radius: float | None, length: int) -> Radius:
    if radius is None:
        return length, 0.0
    if not isinstance(radius, float | np.floating):
        return min(checks.count("radius", radius, 0), length), 0.0
    if not 0 <= radius < 1:
        raise ValueError(
            f"radius must be an integer, or a fraction from 0 to below 1; not {radius}."
        )
    return -1, float(str(radius))  # a float32 0.07 is meant as 0.07


class Elastic(BoundMeasure):
    """The distance that a subclass's `rule` gives, within a band of some `radius`."""

    rule: Rule
    params: Params = ()
    """The rule's own, of which there are at most four."""
    has_envelope = False
    """Whether the distance is at least DTW's, so that Keogh's lower bound holds."""

    def __init__(self, layout: Layout, normalize: bool, radius: float | None = None) -> None:
        super().__init__(layout, normalize)
        self.radius = checked_radius(radius, layout.length)
        self.reach = warping.band(layout.length, layout.length, self.radius)[0]
        self.cells = self._cells(layout.length, layout.length)

    @property
    def setting(self) -> Setting:
        """What the kernels take, in one type for all rules."""
        return self.radius, (*self.params, 0.0, 0.0, 0.0, 0.0)[:4]

    def _cells(self, n: int, m: int) -> int:
        across = min(sum(warping.band(n, m, self.radius)) + 1, max(n, m))
        return self.layout.channels * min(n, m) * across

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        if self.layout.size * self.layout.length > MOST_CELLS:
            for a, b in zip(i, j, strict=True):
                n, m = warping.unpadded_length(left[a]), warping.unpadded_length(right[b])
                if (cells := self._cells(n, m)) > MOST_CELLS:
                    raise ValueError(
                        f"Aligning {n:,} and {m:,} samples fills {cells:.0e} cells, and the limit "
                        f"is {MOST_CELLS:.0e}. Set a smaller radius."
                    )
        warp = warping.pair_kernel(self.rule)
        work = warping.pair_work(left.shape[1], self.layout.length)
        keys, progress = np.empty(len(i)), np.zeros(3, np.int64)
        while not warp((left, i, right, j), self.setting, _CELLS_A_CALL, work, progress, keys):
            checkpoint()
        return keys


@inline
def _plus_squares(cost: Value, x: Series, i: int, y: Series, j: int) -> Value:
    step = sample(x, 0, i) - sample(y, 0, j)
    cost = multiply_add(step, step, cost)
    for row in range(1, len(x[0])):
        step = sample(x, row, i) - sample(y, row, j)
        cost = multiply_add(step, step, cost)
    return cost


@inline
def no_skipping(cost: Value, series: Series, i: int, params: Params) -> float:
    return np.inf


@inline
def _dtw_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    # Along a row `left` is the last to be ready, so it comes last.
    return _plus_squares(minimum(left, minimum(up, diagonal)), x, i, y, j)


@inline
def _root(cost: Value, n: int, m: int, params: Params) -> Value:
    return sqrt(cost)


class Dtw(Elastic):
    """Dynamic time warping: the root of the least sum of squares along a path."""

    rule, has_envelope = Rule(no_skipping, _dtw_cell, _root, squares=True), True

    def path(self, x: NDArray, y: NDArray) -> NDArray:
        """The indices into two series' features that the best alignment pairs, as two rows."""
        n, m = x.shape[1], y.shape[1]
        band = warping.band(n, m, self.radius)
        moves = checks.allocate((n, min(sum(band) + 1, m)), np.int8, "Set a smaller radius.")
        exponent, costs = scaling.unit_exponent(x, y), np.empty((1, m + 1))
        x, y = np.ldexp(x, -exponent), np.ldexp(y, -exponent)
        step = max(_CELLS_A_CALL // 8 // moves.shape[1], 1)
        for first in range(0, n, step):
            _record_moves(x, y, band, first, min(first + step, n), costs, moves)
        path = np.empty((2, n + m), np.int64)
        return path[:, _trace_back(moves, band[0], m, path) :]


@inline
def _adtw_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    return _plus_squares(minimum(minimum(left, up) + params[0], diagonal), x, i, y, j)


class Adtw(Elastic):
    """Amerced DTW: each step off the diagonal adds a `penalty` to the sum of squares."""

    rule, has_envelope = Rule(no_skipping, _adtw_cell, _root, squares=True), True

    def __init__(
        self, layout: Layout, normalize: bool, penalty: float = 1, radius: float | None = None
    ) -> None:
        super().__init__(layout, normalize, radius)
        self.params = (checks.number("penalty", penalty, 0),)


@kernel
def _record_moves(
    x: NDArray, y: NDArray, band: tuple, first: int, last: int, costs: NDArray, moves: NDArray
) -> None:
    pair = (x, 0, 1, 0.0), (y, 0, 1, 0.0), y.shape[1], band, ()
    warping.by_rows(no_skipping, _dtw_cell, pair, first, last, (costs, 0, 1, 0.0), moves)


@kernel
def _trace_back(moves: NDArray, before: int, m: int, path: NDArray) -> int:
    """Write the path into the end of `path`, and return where it starts."""
    i, j, step = len(moves) - 1, m - 1, path.shape[1]
    while i >= 0:
        step -= 1
        path[0, step], path[1, step] = i, j
        move = moves[i, j - max(0, i - before)]
        i, j = i - (move != warping.LEFT), j - (move != warping.UP)
    return step
