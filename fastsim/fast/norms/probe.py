"""Norms in a long series."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ...simd import scaling, sliding
from ...simd.norms import norm_of_order
from ...simd.special import EPSILON, SINGLE_EPSILON
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..statistics import statistics_if
from .kernels import PLAIN_ORDERS, RUN, norm_scan, suits_single, term_cost

_SEGMENTS = 16  # each level of lower bound has about this many times the segments of the last
_LEAST_SEGMENT = 4
_REST = 4  # tiles to go without the lower bounds, after one where they pruned next to nothing
_POWER_ROUNDING = 1e-12  # of `special.power`, whose logarithm can be as large as 700


def _in_single(tile: Tile) -> NDArray:
    def compute() -> NDArray:
        rows = tile.array("single", *tile.rows.shape, dtype=np.float32)
        rows[...] = tile.rows
        return rows

    return tile.derive("single", None, compute)


def _segment_means(tile: Tile, width: int, level: int) -> NDArray:
    def compute() -> NDArray:
        means = tile.array(("means", level), *tile.rows.shape)
        sliding.segment_means(tile.rows, width, means)
        return means

    return tile.derive(("means", level), width, compute)


class NormProbe(Probe):
    """Brackets `gain` times the p-norm of a query less each window, first by segment means.

    By Jensen's inequality, Σ |d|ᵖ over a segment is at least its width times |mean of d|ᵖ. So the
    norm of the differences of the means, times width^(1/p), is a lower bound.
    """

    def __init__(self, job: Scan, p: float, gain: float = 1.0) -> None:
        super().__init__(job)
        query, normalize = self.features[0], job.measure.normalize
        self._query, self._p, self._normalize, self._gain = query, p, normalize, gain
        self._norm = norm_of_order(p)
        self._rest = 0  # threads may race on it, which can change only the speed
        self.size_tiles(query.size * term_cost(p))
        peak = scaling.peak(query)
        self._size = gain * (peak + 1 if normalize else peak) * query.size ** (1 / p)
        # `norm_scan` adds one run's sum to the total at a time, and each row ends a run.
        self._rounding = sliding.rounding(query.size) + len(query) * EPSILON
        if p not in PLAIN_ORDERS:
            self._rounding += _POWER_ROUNDING
        self._single = query.astype(np.float32) if job.single and suits_single(p, peak) else None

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

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        left = self.prune(tile, limit, bounds)
        if left != 0:
            self.finish(tile, limit, bounds, left)

    def prune(self, tile: Tile, limit: float, bounds: NDArray) -> int | None:
        """Set lower bounds from segment means, and count the windows left; None if none is set."""
        left = None
        self._rest -= 1
        if limit == math.inf or self._rest >= 0:
            return left
        scan = norm_scan(self._norm, np.float64, self._normalize)
        for level, (width, means) in enumerate(self._levels):
            scalars = self._p, self._gain * width ** (1 / self._p), self._rounding, self._size
            rows = _segment_means(tile, width, level)
            statistics = statistics_if(self._normalize, tile, self.length)
            left = scan(rows, means, width, statistics, scalars, limit, level > 0, bounds)
            if not left:
                break
        if left is not None and left > 0.9 * tile.span:
            self._rest = _REST
        return left

    def finish(self, tile: Tile, limit: float, bounds: NDArray, left: int | None) -> None:
        """Bracket the windows that `prune` has `left`."""
        rows, query, rounding = tile.rows, self._query, self._rounding
        precision: type = np.float64
        if self._single is not None:
            rows, query, precision = _in_single(tile), self._single, np.float32
            # A run is summed in float32. If normalised, 1 + CONDITION and `size` each double this.
            rounding += (8 if self._normalize else RUN / 2 + 4) * SINGLE_EPSILON
        scalars = self._p, self._gain, rounding, self._size if self._normalize else 0.0
        statistics = statistics_if(self._normalize, tile, self.length)
        scan = norm_scan(self._norm, precision, self._normalize)
        scan(rows, query, 1, statistics, scalars, limit, left is not None, bounds)
