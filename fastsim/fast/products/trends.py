"""Brackets on the normalised Euclidean distance from a query that is nearly a straight line.

Windows of a meter or a ramp are all very near such a query, so the usual 2 − 2r cancels. In the
parts of `lines`, nothing large does.
"""

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...simd import sliding
from ...simd.lanes import LANES, absolute, fill, load, maximum, sqrt, store, where, whole_lanes
from ...simd.sliding import deviation_sums, load_statistics
from ...simd.special import EPSILON, TINY
from ...traverse.brackets import HIGH, LOW
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..statistics import window_statistics
from .lines import REST, SLOPE, Split, ramp_norm, take_off_chord
from .overlap_save import ERROR, Filter

_ALONG, _SQUARES, _ALONG_ERROR, _SQUARES_ERROR = range(4)
_SHORTEST_STRETCH = 256


@kernel
def _split_windows(
    rows: NDArray, filled: int, length: int, rounding: float, work: NDArray, planes: NDArray
) -> None:
    """Each window's slope part and its rest's squares, with their errors.

    Each short stretch loses its own chord, so that a curve leaves little. With Q the squares of
    what is left, `sliding.rounding` puts 1.5·rounding·Q on their spread, and 3·rounding·√Q on the
    slope part, since the times' norm about a pivot is at most twice that about their mean.
    """
    times, rest, no_pivots = work[0], work[1], work[0, :0]
    step, ramp = work.shape[1] - length, ramp_norm(length)
    for i in range(len(times)):
        times[i] = i
    for row in range(len(rows)):
        for first in range(0, planes.shape[2], step):
            count = min(step, planes.shape[2] - first)
            source = rows[row, first : first + count + length]
            slope, _ = take_off_chord(source, filled - first, rest)
            deviation_sums(rest, rest, length, work[2, :count], work[3, :count], no_pivots)
            deviation_sums(times, rest, length, work[4, :count], work[5, :count], no_pivots)
            for i in range(0, count, LANES):
                total, squares = load(work, (2, i)), load(work, (3, i))
                mean = total * (1.0 / length)
                tilt = (load(work, (5, i)) - load(work, (4, i)) * mean) * (1.0 / ramp)
                # Taking off the chord rounds each sample, at the level of what is left.
                moved = EPSILON * (sqrt(squares) + absolute(load(rest, (i,))) * sqrt(4.0 * length))
                tilt_error = 3.0 * rounding * sqrt(squares) + 4.0 * moved
                error = 2.0 * rounding * squares + tilt_error * (2.0 * absolute(tilt) + tilt_error)
                at = first + i
                store(planes, (_ALONG, row, at), tilt + slope * ramp)
                store(planes, (_SQUARES, row, at), squares - total * mean - tilt * tilt)
                store(planes, (_ALONG_ERROR, row, at), tilt_error)
                store(planes, (_SQUARES_ERROR, row, at), error + 8.0 * moved * sqrt(squares) + TINY)


@kernel
def _scan(
    products: NDArray,
    summary: NDArray,
    hop: int,
    query: NDArray,
    planes: NDArray,
    statistics: NDArray,
    scalars: tuple[float, float, float],
    bounds: NDArray,
) -> None:
    """A scale that is off by a share e moves a unit vector along itself, and so a squared distance
    by at most 2e of itself, and e². The definition's own rounding moves a distance by 2·EPSILON."""
    root, rounding, gain = scalars
    zero = fill(bounds, 0.0)
    for block in range(products.shape[1]):
        for offset in range(0, min(hop, bounds.shape[1] - block * hop), LANES):
            i = block * hop + offset
            total = error = stretch = zero
            for row in range(len(products)):
                _, _, _, scale, condition = load_statistics(statistics, row, i, zero)
                scale, rest = scale * (1.0 / root), query[row, REST]
                tilt = query[row, SLOPE] - load(planes, (_ALONG, row, i)) * scale
                squares = load(planes, (_SQUARES, row, i)) * scale * scale + rest * rest
                total += tilt * tilt + (
                    squares - 2.0 * load(products, (row, block, offset)) * scale
                )
                moved = load(planes, (_ALONG_ERROR, row, i)) * scale + 8.0 * EPSILON
                error += moved * (2.0 * absolute(tilt) + moved) + 2.0 * rounding * squares
                error += load(planes, (_SQUARES_ERROR, row, i)) * scale * scale
                error += 2.0 * summary[ERROR, row, block] * rest * scale
                stretch += rounding * (1.0 + condition)
            error += 2.0 * stretch * (absolute(total) + error + 2.0 * stretch)
            known = (absolute(total) + error < np.inf) & (stretch < 0.01)
            own = 2.0 * EPSILON * sqrt(float(len(products)))
            low = maximum(sqrt(maximum(total - error, 0.0)) - own, 0.0)
            high = sqrt(maximum(total + error, 0.0)) + own
            store(bounds, (LOW, i), where(known, low * (gain * root), 0.0))
            store(bounds, (HIGH, i), where(known, high * (gain * root), np.inf))


class TrendProbe(Probe):
    def __init__(self, job: Scan, gain: float) -> None:
        super().__init__(job)
        query = Split.of(self.features[0], True)
        self._parts, self._filter = query.parts, Filter(query.rests, job.windows, detrend=True)
        self._scalars = self.length**0.5, sliding.rounding(self.length), gain

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        def split() -> NDArray:
            step = min(whole_lanes(max(self.length, _SHORTEST_STRETCH)), tile.span)
            work = tile.array("trend work", 6, step + self.length)
            planes = tile.array("trends", 4, len(tile.rows), tile.span)
            _split_windows(tile.rows, tile.filled, self.length, self._scalars[1], work, planes)
            return planes

        planes, dots = tile.derive("trends", self.length, split), self._filter.dot_products(tile)
        statistics = window_statistics(tile, self.length).planes
        _scan(*dots, self._parts, planes, statistics, self._scalars, bounds)
