"""The recurrence that all elastic measures share, and the two orders in which to fill its table.

Cell (i, j) holds the least cost of aligning x up to sample i with y up to sample j. A `Rule` gets
it from the three cells before it. Only a band `(before, after)` is filled: sample i of x may meet
samples i − before to i + after of y.

Along a row each cell waits for the last, so lanes there hold separate pairs. The cells of an
anti-diagonal are independent, so lanes there serve one pair. Either order keeps its state in
a work array, and can stop after any step and go on later.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel
from ..runtime.scratch import aligned_empty
from ..simd.lanes import Value, call_llvm, elementwise, fill, prefix_sums, sixteen_zeros
from ..simd.scaling import is_sound, pair_gain

Series = tuple[NDArray, int, int, Value]
"""`(rows, origin, stride, like)`: sample i is at `origin + i·stride`, in the type of `like`.

Each lane of `like` holds how far its own sample lies from i.
"""
Params = tuple[float, ...]
Radius = tuple[int, float]
"""In samples, or if that is negative as a fraction of the longer length."""
Setting = tuple[Radius, Params]

DIAGONAL, UP, LEFT = range(3)
_RUN = 16  # cells of an anti-diagonal in one set of lanes
_STRIP, _STEPS_A_STRIP = 32 * _RUN, 32
_NARROW = 12  # in a band of fewer cells, one pair is done sooner by rows


class Rule(NamedTuple):
    """An elastic measure, as module-level `inline` functions that take scalars or lanes alike.

    No step may lower the cost, and for equal lengths `finish` must be in proportion to it, or be
    its root: early abandoning relies on both. A product that is added goes through `multiply_add`.
    Every order of filling the table then gives the same bits, so ties stay ties.
    """

    border: Kernel
    """`(cost, series, i, params)`: the cost of skipping sample i too, before the other starts."""
    cell: Kernel
    """`(diagonal, up, left, x, i, y, j, params)`, where `up` is cell (i − 1, j)."""
    finish: Kernel
    """`(cost, n, m, params)`: the distance, from the last cell and the lengths."""
    squares: bool = False
    """Whether the cost is the square of the distance, and so may leave float64's range. The first
    parameter is then in the cost's unit."""
    by_channel: bool = False
    """Whether it reads one row, and the rows' costs add up."""


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, origin, stride, like = cgutils.unpack_tuple(builder, values[0])
    kind, index = signature.args[0][0], builder.add(origin, builder.mul(values[2], stride))
    array = context.make_array(kind)(context, builder, rows)
    pointer = cgutils.get_item_pointer(
        context, builder, kind, array, [values[1], index], boundscheck=context.enable_boundscheck
    )
    return builder.bitcast(pointer, like.type.as_pointer())


@intrinsic
def sample(typing: Any, series: Any, row: Any, i: Any) -> Any:
    """Sample i in one row of a `Series`: a scalar, or the lanes that start there."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return series[3](series, types.intp, types.intp), lower


@intrinsic
def put(typing: Any, series: Any, row: Any, i: Any, value: Any) -> Any:
    """The reverse of `sample`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=8)

    return types.none(series, types.intp, types.intp, series[3]), lower


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded alike in every kernel. The operators fuse wherever the compiler sees fit."""
    return elementwise(lambda builder, *values: call_llvm(builder, "fmuladd", *values), a, b, c)


@inline
def previous(series: Series, i: int) -> int:
    """The index before i. Before the first sample, it is one that is safe to read."""
    return max(i - 1, -series[1])


@inline
def position(series: Series, i: int) -> Value:
    """The index of the sample in each lane."""
    return series[3] + i


@inline
def unpadded_length(series: NDArray) -> int:
    """Series of unequal length are padded with NaN."""
    length = series.shape[1]
    while np.isnan(series[0, length - 1]):
        length -= 1
    return length


@inline
def in_samples(radius: Radius, n: int, m: int) -> int:
    samples, fraction = radius
    # The margin keeps 0.07 of 100 from rounding up to 8.
    return samples if samples >= 0 else int(np.ceil(fraction * max(n, m) * (1 - 1e-12)))


@inline
def band(n: int, m: int, radius: Radius) -> tuple[int, int]:
    """The radius to each side, widened by the lengths' difference so that the ends can meet."""
    reach = in_samples(radius, n, m)
    return min(reach + max(n - m, 0), n), min(reach + max(m - n, 0), m)


@inline
def top_border(border: Kernel, pair: tuple, costs: Series) -> None:
    """Put the row before the first into `costs`."""
    _, y, m, (_, after), params = pair
    left, never = fill(costs[3], 0.0), fill(costs[3], np.inf)
    put(costs, 0, 0, left)
    for j in range(m):
        left = fill(never, border(left, y, j, params)) if j < after else never
        put(costs, 0, j + 1, left)


@inline
def by_rows(
    border: Kernel, cell: Kernel, pair: tuple, first: int, last: int, costs: Series, moves: Any
) -> Value:
    """Fill the rows from `first` to `last`, and return the cost at the latest one's end.

    `costs` holds that row, with the border at 0 and column j at j + 1. Unless it is None, `moves`
    gets the cheapest of the three neighbours of each cell in the band.
    """
    x, y, m, (before, after), params = pair
    left = never = fill(costs[3], np.inf)
    if first == 0:
        top_border(border, pair, costs)
    for i in range(first, last):
        low = max(0, i - before)
        diagonal = sample(costs, 0, low)
        left = fill(never, border(diagonal, x, i, params)) if i < before else never
        put(costs, 0, low, left)
        for j in range(low, min(m, i + after + 1)):
            up = sample(costs, 0, j + 1)
            if moves is not None:
                move = UP if up < diagonal else DIAGONAL
                moves[i, j - low] = LEFT if left < min(up, diagonal) else move
            left, diagonal = cell(diagonal, up, left, x, i, y, j, params), up
            put(costs, 0, j + 1, left)
    return left


@inline
def _diagonal_ends(step: int, n: int, m: int, before: int, after: int) -> tuple[int, int]:
    """The rows of the band's cells with i + j = step − 1."""
    return max(0, step - m, (step - after) >> 1), min(n, step, (step + before + 1) >> 1)


@inline
def _by_diagonals(
    border: Kernel, cell: Kernel, pair: tuple, n: int, first: int, last: int, work: NDArray
) -> float:
    """`by_rows` for the n + m anti-diagonals, where `y` lies backwards in memory.

    `work` holds the latest three, with row i at i + 1. Lanes may run past a diagonal's ends.

    Long diagonals are cut into strips, each of which takes several steps while it is in the cache.
    A strip moves back at each step, so it never overwrites a cell that the next strip needs.
    """
    x, y, m, (before, after), params = pair
    zero = sixteen_zeros(work)
    ramp = prefix_sums(zero + 1.0) - 1.0
    xs, ys, costs = (x[0], x[1], x[2], ramp), (y[0], y[1], y[2], zero - ramp), (work, 0, 1, zero)
    grain, strip, depth = 1, n + _RUN * (n + m + 1), last
    if min(n, m, (before + after) // 2) > 2 * _STRIP:
        grain, strip, depth = _RUN, _STRIP, _STEPS_A_STRIP
    if first == 0:
        work[0, 0] = 0.0
    for top in range(first, last, depth):
        bottom = min(top + depth, last)
        begin = _diagonal_ends(top, n, m, before, after)[0] & -grain
        end = _diagonal_ends(bottom, n, m, before, after)[1] + _RUN * (bottom - top)
        for edge in range(begin, end, strip):
            older, old, new = (top + 2) % 3, top % 3, (top + 1) % 3
            for step in range(top, bottom):
                low, high = _diagonal_ends(step, n, m, before, after)
                start = edge - _RUN * (step - top)
                for i in range(max(low & -grain, start), min(high, start + strip), _RUN):
                    diagonal, up = sample(costs, older, i), sample(costs, old, i)
                    left, j = sample(costs, old, i + 1), step - 1 - i
                    put(costs, new, i + 1, cell(diagonal, up, left, xs, i, ys, j, params))
                if start <= low < start + strip:
                    edged = border(work[old, 0], y, step, params) if step < after else np.inf
                    work[new, low] = edged
                if start <= high < start + strip:
                    edged = border(work[old, step], x, step, params) if step < before else np.inf
                    work[new, high + 1] = edged
                older, old, new = old, new, older
    return work[last % 3, n]


@functools.cache
def pair_kernel(rule: Rule) -> Kernel:
    """A kernel that compares listed pairs until it has filled `budget` cells.

    `progress` holds the pair, its next step, and whether it is being taken again at unit scale
    since its cost left float64's range. The kernel returns whether all are done.
    """
    border, cell, finish, squares, _ = rule

    def warp_pairs(
        pairs: tuple, setting: Setting, budget: int, work: tuple, progress: NDArray, out: NDArray
    ) -> bool:
        (left, i, right, j), (copies, costs), (radius, given) = pairs, work, setting
        at, first, is_retry = progress[0], progress[1], progress[2]
        middle = copies.shape[1] // 2
        x, y = (copies, middle, 1, 0.0), (copies, middle - 2, -1, 0.0)
        while at < len(out) and budget > 0:
            u, v = left[i[at]], right[j[at]]
            n, m = unpadded_length(u), unpadded_length(v)
            gain = pair_gain(u, v) if is_retry else 1.0
            for row in range(0 if first else len(u)):
                for k in range(n):
                    put(x, row, k, u[row, k] * gain)
                for k in range(m):
                    put(y, row, k, v[row, k] * gain)
            before, after = band(n, m, radius)
            cells = len(u) * (min(before + after, n) + _RUN)  # in a step, at most
            steps = n if before + after < _NARROW else n + m
            last = min(first + budget // cells + 1, steps)
            params = given[0] * gain * gain, given[1], given[2], given[3]
            pair = x, y, m, (before, after), params
            if steps == n:
                cost = by_rows(border, cell, pair, first, last, (costs, 0, 1, 0.0), None)
            else:
                cost = _by_diagonals(border, cell, pair, n, first, last, costs)
            budget, first = budget - (last - first) * cells, last % steps
            if last == steps:
                out[at] = finish(cost, n, m, params) / gain
                is_retry = int(squares and not is_retry and not is_sound(cost))
                at += 1 - is_retry
        progress[0], progress[1], progress[2] = at, first, is_retry
        return at == len(out)

    return kernel(warp_pairs, *rule)


def pair_work(rows: int, length: int) -> tuple[NDArray, NDArray]:
    """Room for `pair_kernel`: y backwards and x in one array, and three diagonals."""
    room = (length // _RUN + 3) * _RUN
    copies, costs = aligned_empty((rows, 2 * room), float), aligned_empty((3, room), float)
    copies[:] = costs[:] = 0.0
    return copies, costs
