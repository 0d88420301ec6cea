"""Scores along runs: short stretches of single diagonals, with the lanes along time.

A run is a window, the lag to its partner, and how many pairs follow on. The sums and their errors
are those of `diagonals`.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel
from ..simd.lanes import (
    REGISTER_LANES,
    add,
    every,
    lane,
    lane_max,
    load_like,
    maximum,
    prefix_sums,
    register_zeros,
    sixteen_zeros,
    store,
)
from ..simd.special import EPSILON
from .diagonals import (
    BASE,
    DEVIATION,
    INVERSE,
    NEAR,
    NORM,
    PIVOT,
    RISE,
    SAMPLES,
    SHIFT,
    TOP_INVERSE,
    Side,
    direct_score,
    offer,
)

LONGEST = 1024
"""The pairs between fresh sums. A work array has two rows of this many, and a register more."""
WORK_SHAPE = 2, LONGEST + REGISTER_LANES
ROUNDING = float(np.finfo(np.float32).eps)
_STRETCH = 64  # windows, of which `whole_lanes` gives a whole number
_LOUDEST = 1e15  # products of larger norms, or of their inverses, could leave float32's range
_CERTAIN = 1e-9  # the most relative error in a plain score, or error in a normalised one


def sketch(planes: NDArray, by_window: NDArray) -> tuple[NDArray, NDArray]:
    """For `_may_reach`: INVERSE, RISE and DEVIATION in float32, and each stretch's extremes."""
    if len(planes) == 1:
        return np.empty((0, 0, 0), np.float32), np.empty((0, 0))
    stretches = by_window.reshape(len(by_window), -1, _STRETCH)
    tops = stretches[: TOP_INVERSE + 1].max(axis=2)
    tops[BASE] = stretches[BASE].min(axis=1)
    with np.errstate(all="ignore"):
        return planes[INVERSE:].astype(np.float32), tops


@inline
def _first_sum(a: NDArray, row: int, length: int, i: int, j: int, normalized: bool) -> float:
    x, y, total = a[SAMPLES, row, i:], a[SAMPLES, row, j:], 0.0
    if normalized:
        x_pivot, x_shift = a[PIVOT, row, i], a[SHIFT, row, i]
        y_pivot, y_shift = a[PIVOT, row, j], a[SHIFT, row, j]
        for n in range(length):
            total = add(total, ((x[n] - x_pivot) - x_shift) * ((y[n] - y_pivot) - y_shift))
    else:
        for n in range(length):
            total = add(total, (x[n] - y[n]) * (x[n] - y[n]))
    return total


@inline
def _extremes(tops: NDArray, first: int, count: int) -> tuple[float, float, float]:
    base, norm, inverse = np.inf, 1 / _LOUDEST, 0.0
    for at in range(np.uint64(first // _STRETCH), np.uint64((first + count) // _STRETCH + 1)):
        base, norm = min(base, tops[BASE, at]), max(norm, tops[NORM, at])
        inverse = max(inverse, tops[TOP_INVERSE, at])
    return base, norm, inverse


@inline
def _may_reach(
    a: NDArray,
    rough: NDArray,
    tops: NDArray,
    length: int,
    i: int,
    j: int,
    count: int,
    limit: float,
    work: NDArray,
) -> bool:
    """Whether any of `count` normalised pairs may score under `limit`, judged in float32.

    The running total rounds once for each set of lanes. By Cauchy and Schwarz, the changes over one
    window's length add up in size to a few times the largest product of norms.
    """
    zero, channels = sixteen_zeros(rough), a.shape[1]
    best = zero - np.inf
    for row in range(channels):
        total = zero + _first_sum(a, row, length, i, j, True)
        inverse, rise, deviation = (
            rough[0, row],
            rough[RISE - INVERSE, row],
            rough[DEVIATION - INVERSE, row],
        )
        for t in range(0, count, 16):
            u, v = i + t, j + t
            change = load_like(rise, (u + 1,), zero) * load_like(deviation, (v + 1,), zero)
            change += load_like(rise, (v + 1,), zero) * load_like(deviation, (u + 1,), zero)
            changes = prefix_sums(change)
            r = (
                (changes - change + total)
                * load_like(inverse, (u,), zero)
                * load_like(inverse, (v,), zero)
            )
            total += lane(changes, 15)
            if row:
                r += load_like(work, (t,), zero)
            if row + 1 < channels:
                store(work, (t,), r)
            else:
                best = maximum(r, best)
    (x_base, x_norm, x_inverse), (y_base, y_norm, y_inverse) = (
        _extremes(tops, i, count),
        _extremes(tops, j, count),
    )
    if max(x_norm, y_norm, x_inverse, y_inverse) > _LOUDEST:
        return x_base + y_base < np.inf
    rounding = (count / 8 + 64 * (count / length + 1)) * ROUNDING * channels
    slack = rounding * x_norm * y_norm * x_inverse * y_inverse
    return x_base + y_base - lane_max(best) - slack < limit


@inline
def _trace(
    a: NDArray,
    windows: NDArray,
    length: int,
    i: int,
    j: int,
    count: int,
    normalized: bool,
    work: NDArray,
) -> None:
    """Put the scores of `count` pairs from i and j in `work[0]`, and their errors in `work[1]`."""
    zero = register_zeros(a)
    peak = zero
    for row in range(a.shape[1]):
        x, y = a[SAMPLES, row, i:], a[SAMPLES, row, j:]
        total = _first_sum(a, row, length, i, j, normalized)
        for t in range(0, count, REGISTER_LANES):
            u, v = i + t, j + t
            if normalized:
                change = load_like(a, (RISE, row, u + 1), zero) * load_like(
                    a, (DEVIATION, row, v + 1), zero
                )
                change += load_like(a, (RISE, row, v + 1), zero) * load_like(
                    a, (DEVIATION, row, u + 1), zero
                )
            else:
                gone = load_like(x, (t,), zero) - load_like(y, (t,), zero)
                come = load_like(x, (t + length,), zero) - load_like(y, (t + length,), zero)
                change = come * come - gone * gone
            changes = prefix_sums(change)
            sums = (changes - change) + total
            total += lane(changes, REGISTER_LANES - 1)
            if row:
                score = load_like(work, (0, t), zero)
            else:
                score = load_like(windows, (BASE, u), zero) + load_like(windows, (BASE, v), zero)
            if normalized:
                sums *= load_like(a, (INVERSE, row, u), zero) * load_like(
                    a, (INVERSE, row, v), zero
                )
                store(work, (0, t), score - sums)
                here = load_like(windows, (NORM, u + 1), zero) * load_like(
                    windows, (NORM, v + 1), zero
                )
            else:
                store(work, (0, t), score + sums)
                here = sums + come * come
            peak = maximum(here, peak)
    error = zero + lane_max(peak) * (count + 4 * length + 512) * EPSILON * a.shape[1]
    for t in range(0, count, REGISTER_LANES):
        slack = error
        if normalized:
            slack *= load_like(windows, (TOP_INVERSE, i + t), zero)
            slack *= load_like(windows, (TOP_INVERSE, j + t), zero)
        store(work, (1, t), slack)


@inline
def _settled(
    a: NDArray, length: int, i: int, j: int, score: float, slack: float, normalized: bool
) -> float:
    """The score, or if its error matters the score by the definition."""
    if normalized:
        return score if score >= NEAR and slack <= _CERTAIN else direct_score(a, a, i, j, length)
    if slack <= _CERTAIN * score:
        return score
    total = 0.0
    for row in range(a.shape[1]):
        total += _first_sum(a, row, length, i, j, False)
    return total


@functools.cache
def pairs_below(normalized: bool) -> Kernel:
    """A kernel that lists the runs' pairs that score under `limit` and do not overlap.

    It returns how many there are, or −1 as soon as it has had to look at more than `found` holds.
    """

    def sift(
        series: tuple[NDArray, NDArray],
        length: int,
        count: int,
        runs: NDArray,
        limit: float,
        sketched: tuple[NDArray, NDArray],
        works: tuple[NDArray, NDArray],
        found: NDArray,
        scores: NDArray,
    ) -> int:
        (a, windows), (rough, tops), (work, rough_work) = series, sketched, works
        zero, listed, room = register_zeros(work), 0, len(scores)
        for run in range(len(runs)):
            lag = runs[run, 1]
            stop = min(runs[run, 0] + runs[run, 2], count - lag) if lag >= length else 0
            for first in range(max(runs[run, 0], 0), stop, LONGEST):
                size = min(stop - first, LONGEST)
                if normalized and not _may_reach(
                    a, rough, tops, length, first, first + lag, size, limit, rough_work
                ):
                    continue
                _trace(a, windows, length, first, first + lag, size, normalized, work)
                for group in range(0, size, REGISTER_LANES):
                    lowest = load_like(work, (0, group), zero) - load_like(work, (1, group), zero)
                    if every(lowest >= limit):
                        continue
                    for t in range(group, min(group + REGISTER_LANES, size)):
                        i, j = first + t, first + t + lag
                        if (
                            work[0, t] - work[1, t] >= limit
                            or windows[BASE, i] + windows[BASE, j] == np.inf
                        ):
                            continue
                        if (room := room - 1) < 0:
                            return -1
                        scores[listed] = _settled(
                            a, length, i, j, work[0, t], work[1, t], normalized
                        )
                        found[0, listed], found[1, listed] = i, j
                        listed += scores[listed] < limit
        return listed

    return kernel(sift, normalized)


@functools.cache
def lower_along(normalized: bool) -> Kernel:
    """A kernel that offers each of the runs' windows its partner, if the two do not overlap."""

    def lower(
        series: tuple[NDArray, NDArray],
        length: int,
        count: int,
        runs: NDArray,
        work: NDArray,
        best: Side,
    ) -> None:
        a, windows = series
        for run in range(len(runs)):
            lag = runs[run, 1]
            stop = min(runs[run, 0] + runs[run, 2], count, count - lag) if abs(lag) >= length else 0
            for first in range(max(runs[run, 0], 0, -lag), stop, LONGEST):
                size = min(stop - first, LONGEST)
                _trace(a, windows, length, first, first + lag, size, normalized, work)
                for t in range(size):
                    i = first + t
                    if work[0, t] - work[1, t] < best[0][i]:
                        score = _settled(a, length, i, i + lag, work[0, t], work[1, t], normalized)
                        offer(best, i, score, i + lag, normalized)

    return kernel(lower, normalized)
