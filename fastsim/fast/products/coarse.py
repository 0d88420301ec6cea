"""Rules out windows of smooth data by the means of segments, with no window statistics.

The series is cut into segments once. Every window holds a run of whole ones, at one of `width`
phases, and the query has its means for each phase. By Jensen's inequality, `width` times the
squared distance of the means is at most that of the samples.

A normalised window's scale and offset are unknown, so take the best that they could be: what is
left of the query's means, regressed on the series' with a slope of at least 0, is still a bound.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd import scaling
from ...simd.lanes import (
    LANE_BYTES,
    LANES,
    add,
    every,
    fill,
    lane_bits,
    load,
    maximum,
    sqrt,
    store,
    where,
)
from ...simd.scaling import is_sound
from ...simd.special import EPSILON, HUGE, SAFE_RANGE, SINGLE_EPSILON, TINY
from ...traverse.brackets import cutoff_distance, list_start, next_lane
from ...traverse.tiles import Tile

_ETA = 2.0**-10  # a distance d that moves by x has (d + x)² ≤ (1 + η)·d² + (1 + 1/η)·x²
_LEAST_BAR = SAFE_RANGE[np.float32][0]


@kernel
def _segment_sums(rows: NDArray, width: int, sums: NDArray) -> None:
    whole = rows.shape[1] // width
    for row in range(len(rows)):
        for index in range(whole):
            total = 0.0
            for i in range(np.uint64(index * width), np.uint64((index + 1) * width)):
                total = add(total, rows[row, i])
            sums[row, index] = total
        for index in range(whole, sums.shape[1]):
            sums[row, index] = 0.0


@inline
def _unit_runs(sums: NDArray, first: int, rounding: float, runs: NDArray) -> None:
    """Centre and scale the run from each lane. After it goes the share of the query that is left
    for sure at right angles to it: 1, less what the rounding of the sums could turn it by, and
    what float32 does to a cosine's square."""
    segments = len(runs) - 1
    for at in range(0, runs.shape[1], LANES):
        pivot = load(sums, (first + at,))
        mean = squares = fill(sums, 0.0)
        for k in range(1, segments):
            step = load(sums, (first + at + k,)) - pivot
            mean, squares = mean + step, squares + step * step
        mean = mean * (1.0 / segments)
        spread = squares - segments * mean * mean
        scale = where(is_sound(spread), 1.0 / sqrt(spread), np.nan)
        for k in range(segments):
            store(runs, (k, at), ((load(sums, (first + at + k,)) - pivot) - mean) * scale)
        turn = rounding * (pivot * scale)
        error = (segments + 8) * SINGLE_EPSILON + (4 * segments / _ETA) * turn * turn
        store(runs, (segments, at), 1.0 - error)


@functools.cache
def _prune(normalized: bool) -> Kernel:
    """A kernel that lists the windows whose bound is not past `bar`, or gives −1 if too many."""

    def prune(
        sums: NDArray,
        query: NDArray,
        shares: NDArray,
        scalars: tuple[float, float],
        count: int,
        blocked: NDArray,
        runs: NDArray,
        starts: NDArray,
    ) -> int:
        (bar, rounding), (width, rows, segments) = scalars, query.shape
        zero, found = fill(runs, 0.0), 0
        all_out = lane_bits(zero == zero)
        for first in range(0, (count + width - 2) // width + 1, runs.shape[2]):
            if normalized:
                for row in range(rows):
                    _unit_runs(sums[row], first, rounding, runs[row])
            for phase in range(width):
                total = zero
                for row in range(rows):
                    if normalized:
                        cosine = zero
                        for k in range(segments):
                            cosine += load(runs, (row, k, 0)) * query[phase, row, k]
                        cosine = maximum(0.0, cosine)
                        left = load(runs, (row, segments, 0)) - cosine * cosine
                        total += maximum(left * shares[phase, row], 0.0)
                    else:
                        for k in range(segments):
                            step = load(sums, (row, first + k)) - query[phase, row, k]
                            total += step * step
                            if k & 3 == 1 and every(total > bar):
                                break
                out = lane_bits(total > bar)
                while out != all_out:
                    lane, out = next_lane(out)
                    start = (first + lane) * width - phase
                    if 0 <= start < count:
                        found = list_start(start, blocked, starts, found)
                if found > len(starts):
                    return -1
        return found

    return kernel(prune, normalized)


@kernel
def _sums_by_phase(query: NDArray, normalized: bool, sums: NDArray, squares: NDArray) -> None:
    """Each from the one before. If `normalized`, they are then centred, with a norm of 1."""
    width, rows, segments = sums.shape
    for row in range(rows):
        for k in range(segments):
            total = 0.0
            for i in range(k * width, (k + 1) * width):
                total = add(total, query[row, i])
            sums[0, row, k] = total
            for phase in range(1, width):
                leaving = k * width + phase - 1
                total += query[row, leaving + width] - query[row, leaving]
                sums[phase, row, k] = total
        for phase in range(width * normalized):
            run, mean, total = sums[phase, row], 0.0, 0.0
            for k in range(segments):
                mean += run[k] / segments
            for k in range(segments):
                run[k] -= mean
                total += run[k] * run[k]
            for k in range(segments):
                run[k] *= 1.0 / sqrt(total)
            squares[phase, row] = total


class CoarseBound:
    """A query's features, ready for segments of `width` samples."""

    def __init__(self, query: NDArray, normalized: bool, width: int) -> None:
        rows, length = query.shape
        segments = (length + 1) // width - 1
        self._normalized, self._width = normalized, width
        self._sums, self._shares = np.empty((width, rows, segments)), np.zeros((width, rows))
        _sums_by_phase(query, normalized, self._sums, self._shares)
        self._shares /= width * length
        if normalized:
            self._sums = self._sums.astype(np.float32)
        # Of a sum, relative to its terms' magnitudes. Those are at most the query's and the
        # distance, or if normalised the window's norm and its offset, which `_unit_runs` covers.
        self._rounding = 4 * (width + segments + 8) * EPSILON
        self._size = 2 * rows if normalized else 2 * scaling.peak(query) * query.size**0.5

    def __call__(
        self, tile: Tile, count: int, reach: float, blocked: NDArray, starts: NDArray
    ) -> int:
        """List the windows that may be within `reach`."""
        width, rows, segments = self._sums.shape
        cutoff = cutoff_distance(reach, self._rounding, self._size)
        bar = cutoff * cutoff
        if self._normalized and bar < 1:  # then no row is flat, and 1 − r² = d² − d⁴ / 4
            bar -= bar * bar / (4 * rows)
        bar = (bar + _LEAST_BAR) * (1 + 2 * _ETA) if self._normalized else bar * width
        if not TINY < bar < HUGE:
            return -1

        def compute() -> NDArray:
            sums = tile.array(
                "segment sums", rows, tile.rows.shape[1] // width + segments + 2 * LANES
            )
            _segment_sums(tile.rows, width, sums)
            return sums

        sums = tile.derive("segment sums", (width, segments), compute)
        precision = self._sums.dtype
        lanes = LANE_BYTES // precision.itemsize
        runs = tile.array("runs", rows, segments + 1, lanes, dtype=precision.type)
        query = self._sums, self._shares, (bar, self._rounding)
        return _prune(self._normalized)(sums, *query, count, blocked, runs, starts)
