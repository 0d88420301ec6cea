"""The elementwise family: Manhattan, Chebyshev and Minkowski distances."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ..engine import checks
from ..engine.tiles import Tile
from ..jit import norms, sliding
from ..jit.special import EPSILON
from .base import NO_STATISTICS, Layout, Measure, Probe

_SEGMENTS = 16  # each level of lower bound has about this many times the segments of the last
_LEAST_SEGMENT = 4
_REST = 4  # tiles to go without the lower bounds, after one where they pruned next to nothing
_POWER_ROUNDING = 1e-12


class Minkowski(Measure):
    def __init__(self, layout: Layout, normalize: bool, p: float = 2) -> None:
        super().__init__(layout, normalize)
        self.p = checks.number("p", p, 1, infinite=True)
        self.norm = norms.norm_of_order(self.p)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        flat_left, flat_right = left.reshape(len(left), -1), right.reshape(len(right), -1)
        norms.norm_pairs(self.norm)(flat_left, i, flat_right, j, self.p, keys)
        return keys

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return NormProbe(self, query, count, single)


class NormScan:
    """Brackets `gain` times the p-norm of a query less each window, coarsely or in full."""

    def __init__(
        self, query: NDArray, p: float, normalize: bool, single: bool, gain: float = 1.0
    ) -> None:
        self._query, self._p, self._normalize, self._gain = query, p, normalize, gain
        self._norm = norms.norm_of_order(p)
        self._rest = 0  # threads may race on it, which can change only the speed
        self.cost = query.size * (1 if p in (1, 2, math.inf) else 2 if p.is_integer() else 16)
        peak = float(np.abs(query).max())
        self._size = gain * (peak + normalize) * query.size ** (1 / p)
        self._rounding = sliding.rounding(query.size) + _POWER_ROUNDING * (
            p not in (1, 2, math.inf)
        )
        # float32 runs twice as fast, if the powers of typical differences stay in its range.
        in_range = abs(math.log10(peak or 1.0)) + 1 < 20 / (1 if p == math.inf else p)
        self._single = (
            query.astype(np.float32)
            if single and in_range and (p.is_integer() or p == math.inf)
            else None
        )

    @functools.cached_property
    def _levels(self) -> list[tuple[int, NDArray]]:
        """Segment widths, coarsest first, each with the query's segment means."""
        rows, length = self._query.shape
        levels = []
        width = 1 << (length // _SEGMENTS).bit_length() >> 1
        while width >= _LEAST_SEGMENT:
            segments = self._query[:, : length - length % width].reshape(rows, -1, width)
            with np.errstate(all="ignore"):
                levels.append((width, segments.mean(axis=2)))
            width //= _SEGMENTS
        return levels

    def _statistics(self, tile: Tile) -> NDArray:
        return tile.statistics(self._query.shape[1]).planes if self._normalize else NO_STATISTICS

    def prune(self, tile: Tile, limit: float, bounds: NDArray) -> int | None:
        """Set lower bounds from segment means, and count the windows left; None if none is set."""
        left = None
        self._rest -= 1
        if limit == math.inf or self._rest >= 0:
            return left
        scan = norms.norm_scan(self._norm, "float64", self._normalize)
        for level, (width, means) in enumerate(self._levels):
            scalars = self._p, self._gain * width ** (1 / self._p), self._rounding, self._size
            rows, statistics = tile.segment_means(width, level), self._statistics(tile)
            left = scan(rows, means, width, statistics, scalars, limit, level > 0, bounds)
            if not left:
                break
        if left is not None and left > 0.9 * tile.span:
            self._rest = _REST
        return left

    def finish(self, tile: Tile, limit: float, bounds: NDArray, pruned: bool) -> None:
        rows, query, rounding = tile.rows, self._query, self._rounding
        if self._single is not None:
            rows, query = tile.single(), self._single
            rounding += (4 + norms.RUN / 8) * EPSILON * 2**29 if self._normalize else 20 * 2.0**-23
        scalars = self._p, self._gain, rounding, self._size * self._normalize
        scan = norms.norm_scan(self._norm, rows.dtype.name, self._normalize)
        scan(rows, query, 1, self._statistics(tile), scalars, limit, pruned, bounds)


class NormProbe(Probe):
    def __init__(self, measure: Minkowski, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        self._scan = NormScan(self.features[0], measure.p, measure.normalize, single)
        self.size_tiles(self._scan.cost)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        left = self._scan.prune(tile, limit, bounds)
        if left != 0:
            self._scan.finish(tile, limit, bounds, pruned=left is not None)
