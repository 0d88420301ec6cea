"""The elastic measures that may skip, split or merge samples, each as a `Rule`.

LCSS and Swale are defined by a score that rises, the length L of the longest common subsequence.
Their cost here is the n + m − 2L samples that it leaves out, which never falls along a path.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..runtime.compiler import Kernel, inline
from ..simd.lanes import Value, absolute, fill, maximum, minimum, sqrt, where
from ..simd.special import HUGE, TINY
from .base import Layout
from .elastic import Elastic, no_skipping
from .warping import Params, Rule, Series, multiply_add, position, previous, sample

_NORMALIZED_EPSILON = 0.25  # a quarter of the deviation


@inline
def _norm(part: Kernel, rows: int, operands: tuple) -> Value:
    """The Euclidean norm of `part(row, *operands)`, whose squares may overflow or underflow."""
    size = absolute(part(0, *operands))
    if rows == 1:
        return size
    for row in range(1, rows):
        size = maximum(size, absolute(part(row, *operands)))
    up, down, one = size * size < TINY, size * size > HUGE, fill(size, 1.0)
    gain, total = where(up, 2.0**600, where(down, 2.0**-600, one)), fill(size, 0.0)
    for row in range(rows):
        scaled = part(row, *operands) * gain
        total = multiply_add(scaled, scaled, total)
    return sqrt(total) * where(up, 2.0**-600, where(down, 2.0**600, one))


@inline
def _step(row: int, x: Series, i: int, y: Series, j: int) -> Value:
    return sample(x, row, i) - sample(y, row, j)


@inline
def _height(row: int, series: Series, i: int, level: float) -> Value:
    return sample(series, row, i) - level


@inline
def _apart(x: Series, i: int, y: Series, j: int) -> Value:
    return _norm(_step, len(x[0]), (x, i, y, j))


@inline
def _as_it_is(cost: Value, n: int, m: int, params: Params) -> Value:
    return cost


@inline
def _count_a_skip(cost: Value, series: Series, i: int, params: Params) -> Value:
    return cost + 1.0


@inline
def _counting_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    epsilon, mismatch = params[:2]
    both = where(_apart(x, i, y, j) <= epsilon, diagonal, diagonal + mismatch)
    return minimum(minimum(left, up) + 1.0, both)


@inline
def _share_left_out(cost: Value, n: int, m: int, params: Params) -> Value:
    return (cost - abs(n - m)) / (2 * min(n, m))


@inline
def _shortfall(cost: Value, n: int, m: int, params: Params) -> Value:
    reward, penalty = params[2:]
    return multiply_add(0.5 * (cost + abs(n - m)), reward, penalty * cost)


@inline
def _edits_a_sample(cost: Value, n: int, m: int, params: Params) -> Value:
    return cost / max(n, m)


class _Counting(Elastic):
    """Counts the samples that are skipped, and those that meet one farther than `epsilon`."""

    mismatch = 2.0
    """The cost of such a meeting. At 2 it skips both, which keeps the path in a narrow band."""

    def __init__(
        self,
        layout: Layout,
        normalize: bool,
        epsilon: float | None = None,
        radius: float | None = None,
    ) -> None:
        super().__init__(layout, normalize, radius)
        if epsilon is None and not normalize:
            raise ValueError(
                f"{type(self).__name__.lower()} needs epsilon=, the largest distance at which two "
                f"samples match. With normalize=True it is {_NORMALIZED_EPSILON} by default."
            )
        epsilon = _NORMALIZED_EPSILON if epsilon is None else epsilon
        self.params = checks.number("epsilon", epsilon, 0), self.mismatch


class Lcss(_Counting):
    """The share of the shorter series that the longest common subsequence leaves out."""

    rule = Rule(_count_a_skip, _counting_cell, _share_left_out)


class Swale(_Counting):
    """What Swale's score, of a `reward` a match less a `penalty` a skip, lacks of a perfect one."""

    rule = Rule(_count_a_skip, _counting_cell, _shortfall)

    def __init__(
        self,
        layout: Layout,
        normalize: bool,
        epsilon: float | None = None,
        reward: float = 50,
        penalty: float = 8,
        radius: float | None = None,
    ) -> None:
        weights = checks.number("reward", reward, 0), checks.number("penalty", penalty, 0)
        super().__init__(layout, normalize, epsilon, radius)
        self.params += weights


class Edr(_Counting):
    """Edit distance on real sequences: the fewest edits, over the longer length."""

    rule, mismatch = Rule(_count_a_skip, _counting_cell, _edits_a_sample), 1.0


@inline
def _pay_a_skip(cost: Value, series: Series, i: int, params: Params) -> Value:
    return cost + _norm(_height, len(series[0]), (series, i, params[0]))


@inline
def _erp_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    best = minimum(_pay_a_skip(up, x, i, params), diagonal + _apart(x, i, y, j))
    return minimum(_pay_a_skip(left, y, j, params), best)


class Erp(Elastic):
    """Edit distance with real penalty: a skipped sample costs its distance to the level `gap`."""

    rule = Rule(_pay_a_skip, _erp_cell, _as_it_is)

    def __init__(
        self, layout: Layout, normalize: bool, gap: float = 0, radius: float | None = None
    ) -> None:
        super().__init__(layout, normalize, radius)
        self.params = (checks.number("gap", gap),)


@inline
def _nearer_if_outside(a: Value, b: Value) -> Value:
    """The lesser magnitude if the signs agree, and else 0."""
    return absolute(maximum(minimum(a, b), minimum(maximum(a, b), 0.0)))


@inline
def _msm_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    move = _step(0, x, i, y, j)
    merge = up + _nearer_if_outside(_step(0, x, i, x, previous(x, i)), move)
    split = left + _nearer_if_outside(_step(0, y, previous(y, j), y, j), move)
    return minimum(minimum(split, merge) + params[0], diagonal + absolute(move))


class Msm(Elastic):
    """Move-split-merge. Each channel is aligned on its own."""

    rule = Rule(no_skipping, _msm_cell, _as_it_is, by_channel=True)

    def __init__(
        self, layout: Layout, normalize: bool, cost: float = 1, radius: float | None = None
    ) -> None:
        super().__init__(layout, normalize, radius)
        self.params = (checks.number("cost", cost, 0),)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        rows, keys = self.layout.rows, np.zeros(len(i))
        left, right = (each.reshape(-1, 1, each.shape[2]) for each in (left, right))
        for row in range(rows):
            keys += super().compare(left, i * rows + row, right, j * rows + row)
        return keys


@inline
def _twe_cell(
    diagonal: Value, up: Value, left: Value, x: Series, i: int, y: Series, j: int, params: Params
) -> Value:
    (lag_cost, deletion), before_i, before_j = params[:2], previous(x, i), previous(y, j)
    match = _apart(x, i, y, j)
    # Every path starts with a match, so the zeros before the two series meet only each other.
    if i + j > 0:
        match += _apart(x, before_i, y, before_j)
    match = multiply_add(absolute(position(x, i) - position(y, j)), lag_cost, match)
    skip = minimum(left + _apart(y, j, y, before_j), up + _apart(x, i, x, before_i))
    return minimum(skip + deletion, diagonal + match)


class Twe(Elastic):
    """Time-warp edit distance, on samples that are one unit of time apart."""

    rule = Rule(no_skipping, _twe_cell, _as_it_is)

    def __init__(
        self,
        layout: Layout,
        normalize: bool,
        stiffness: float = 0.001,
        penalty: float = 1,
        radius: float | None = None,
    ) -> None:
        super().__init__(layout, normalize, radius)
        stiffness = checks.number("stiffness", stiffness, 0)
        lag_cost = min(2.0 * stiffness, sys.float_info.max)  # infinity times no lag would be NaN
        self.params = lag_cost, stiffness + checks.number("penalty", penalty, 0)
