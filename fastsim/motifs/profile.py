"""The matrix profile: neighbours by running sums, and then their distances by the definition."""

import numpy as np
from numpy.typing import NDArray

from ..data.numbers import is_single
from ..fast import plan
from ..measures.base import Layout
from ..measures.norms import Minkowski
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..traverse.scan import fill_profile
from ..traverse.windows import gather
from .join import Windows, nearest_windows

_RANGE = 1e135  # beyond this factor from the series' level, squares overflow or underflow
_BEND = 1e-6  # of its rise: a line that crosses 0 keeps the rounding errors of its far ends


def any_within(flags: NDArray, length: int) -> NDArray:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return totals[length:] > totals[:-length]


def mostly_straight(windows: Windows) -> NDArray:
    """Which windows have over half their samples in one run that is straight in every channel."""
    series, run = windows.series, max(windows.length // 2 + 1, 3)
    if run > windows.length:
        return np.zeros(windows.count, bool)
    rounding = 4 * float(np.finfo(np.float32 if is_single(series.dtype) else np.float64).eps)
    bent = np.zeros(series.length - run + 1, bool)
    for row in windows.rows[:, : series.length]:
        # The long step shows a curve so gentle that rounding hides it between adjacent samples.
        for step in {1, (run - 1) // 2}:
            before, at, after = row[: -2 * step], row[step:-step], row[2 * step :]
            with np.errstate(over="ignore", invalid="ignore"):
                rise = at - before
                slack = rounding * np.abs(at) + _BEND * np.abs(rise)
                bent |= any_within(~(np.abs(after - at - rise) <= slack), run - 2 * step)
    return any_within(~bent, windows.length - run + 1)


def euclidean(windows: Windows) -> Minkowski:
    return Minkowski(Layout(len(windows.rows), windows.length), windows.normalize)


def direct_distances(
    a: Windows, b: Windows, starts: NDArray, index: NDArray, pool: Pool
) -> NDArray:
    """By the definition, the distance from each of a's `starts` to b's `index`. It is inf at −1."""
    distance, measure = np.full(len(starts), np.inf), euclidean(a)
    batch = max(tiling.TILE_LENGTH // 4 // measure.layout.size, 1)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        paired = start + np.flatnonzero(index[start:stop] >= 0)
        for first in range(0, len(paired), batch):
            chosen = paired[first : first + batch]
            left, right = scratch.array("windows", (2, len(chosen), len(a.rows), a.length))
            gather(a.rows, starts[chosen], left)
            gather(b.rows, index[chosen], right)
            order = np.arange(len(chosen))
            distance[chosen] = measure.compare(
                measure.features(left), order, measure.features(right), order
            )

    pool.quiet().run(task, spans(len(starts), 16 * batch))
    return distance


def is_in_scale(windows: Windows) -> bool:
    """Whether running sums are sure to serve for every window, with no scans to make up."""
    sizes, level = np.abs(windows.rows), windows.level()
    least = sizes.min(initial=np.inf, where=sizes > 0)
    # Two samples may differ by only 1e-16 of their size.
    return not level or bool(sizes.max() / (_RANGE / 1e20) < level < float(least) * (_RANGE / 1e20))


def join(a: Windows, b: Windows, exclusion: int, pool: Pool) -> tuple[NDArray, NDArray]:
    """Each usable window's distance from its nearest in `b`, and that one's start.

    The `exclusion` applies if the two are one.
    """
    barred = ~a.usable[: a.count], ~b.usable[: b.count]
    index = nearest_windows(a, b, exclusion, pool)
    measure, length, normalize, pool = euclidean(a), a.length, a.normalize, pool.quiet()
    distance = direct_distances(a, b, np.arange(a.count), index, pool)

    def distances_from(source: Windows, start: int, target: Windows) -> NDArray:
        query, values = source.rows[:, start : start + length].copy(), np.empty(target.count)
        fill_profile(plan.probe(measure, query, target.count, False), target.series, values, pool)
        values[barred[target is b]] = np.inf
        if a is b:
            values[max(start - exclusion, 0) : start + exclusion + 1] = np.inf
        return values

    # The few windows that are too far out of scale for running sums get a scan each.
    if not normalize:
        level = max(a.level(), b.level())
        in_range = (distance > level / _RANGE) & (distance < level * _RANGE) | (distance == 0)
        a.unknown = np.flatnonzero(a.usable[: a.count] & ~in_range)
    for start in a.unknown.tolist():
        values = distances_from(a, start, b)
        if values.min() < distance[start]:
            index[start], distance[start] = values.argmin(), values.min()
        if a is b and normalize:  # the diagonals offered it to no other window either
            index[values < distance], distance = start, np.minimum(values, distance)
    for start in [] if a is b else b.unknown.tolist():
        values = distances_from(b, start, a)
        index[values < distance], distance = start, np.minimum(values, distance)
    return distance, index
