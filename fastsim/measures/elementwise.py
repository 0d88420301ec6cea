"""The elementwise family: Manhattan, Chebyshev and Minkowski distances."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..fast.norms import kernels as norms
from ..fast.sums import blocks
from ..fast.sums.vectors import Panels, Vectors, are_few, as_vectors
from ..runtime.scratch import Scratch
from ..simd import samples, sliding
from ..simd.special import HUGE, SAFE_RANGE, TINY
from ..traverse.grid import Grid, Needs
from ..traverse.tiles import Tile
from .base import ANOTHER_ORDER, NO_STATISTICS, Layout, Measure, Probe

_SEGMENTS = 16  # each level of lower bound has about this many times the segments of the last
_LEAST_SEGMENT = 4
_REST = 4  # tiles to go without the lower bounds, after one where they pruned next to nothing
_PLAIN_ORDERS = 1, 2, math.inf
_POWER_ROUNDING = 1e-12
_SUM_COST = 20  # of starting and finishing one pair's sum


def norm_of_pairs(left: NDArray, i: NDArray, right: NDArray, j: NDArray, p: float = 2.0) -> NDArray:
    """The p-norm of `left[i] − right[j]`, for each listed pair."""
    keys = np.empty(len(i))
    norms.norm_pairs(norms.norm_of_order(p))(as_vectors(left), i, as_vectors(right), j, p, keys)
    return keys


def roots(sums: NDArray, p: float = 2.0, limits: tuple[float, float] = (TINY, HUGE)) -> NDArray:
    """Sums of p-th powers, turned in place into norms, or into NaN outside the `limits`."""
    blocks.take_roots(norms.norm_of_order(p))(p, limits, sums.reshape(-1))
    return sums


def _sum_powers(held: Vectors, vectors: NDArray, first: int, out: NDArray, p: float) -> NDArray:
    return held.sums(vectors, first, out, blocks.difference, norms.norm_of_order(p), p)


class DifferenceNorm(Measure):
    """A measure whose key is the p-norm of the difference of two series' features, or of vectors
    made from them."""

    p = 2.0
    block_slack = ANOTHER_ORDER
    leaves_samples = True

    @property
    def shows_gaps(self) -> bool:
        return not self.normalize and self.p < math.inf  # a maximum passes over NaN

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        return norm_of_pairs(left, i, right, j, self.p)

    def compare_all(self, left: NDArray, right: NDArray) -> NDArray:
        sums, held = np.empty((len(left), len(right))), Vectors(as_vectors(right))
        return roots(_sum_powers(held, as_vectors(left), 0, sums, self.p), self.p)

    @property
    def block_cost(self) -> float:
        return self.layout.size * _term_cost(self.p) / 2 + _SUM_COST

    def is_quicker_direct(self, held: int, others: int) -> bool:
        return are_few(held, others, self.layout.size)


class Minkowski(DifferenceNorm):
    def __init__(self, layout: Layout, normalize: bool, p: float = 2) -> None:
        super().__init__(layout, normalize)
        self.p = checks.number("p", p, 1, infinite=True)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return NormProbe(self, query, count, single)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        return NormGrid(self, features, needs, self.p)


def _term_cost(p: float) -> int:
    return 1 if p in _PLAIN_ORDERS else 2 if p.is_integer() else 16


def _root_rounding(p: float) -> float:
    return 0.0 if p in _PLAIN_ORDERS else _POWER_ROUNDING


def _suits_single(p: float, peak: float) -> bool:
    """float32 runs twice as fast, if the powers of typical differences stay in its range."""
    power = 1.0 if p == math.inf else p
    return power.is_integer() and (abs(math.log10(peak or 1.0)) + 1) * power < 20


class NormGrid(Grid):
    """Sums differences in panels. They do not cancel, and so need no brackets."""

    least = 0.0
    """A sum below this leaves its key open."""

    def __init__(self, measure: Measure, features: NDArray, needs: Needs, p: float) -> None:
        super().__init__(measure, features, needs)
        self._p, vectors = p, self.vectors(features)
        self.cost = vectors.shape[1] * _term_cost(p) / 2
        # Normalised features are no longer exact in float32, so near twins would cancel.
        single = needs.single and not measure.normalize and _suits_single(p, samples.peak(vectors))
        self._panels = Panels(vectors, np.float32 if single else np.float64)
        self.grain, self.slack = self._panels.width, max(3 * self._panels.rounding, ANOTHER_ORDER)

    def vectors(self, features: NDArray) -> NDArray:
        return as_vectors(features)

    def block(self, features: NDArray, first: int, last: int, scratch: Scratch) -> NDArray:
        with np.errstate(over="ignore"):
            vectors: NDArray = self.vectors(features).astype(self._panels.precision, copy=False)
        sums = self.room(len(features), last - first, scratch)
        tiny, huge = SAFE_RANGE[self._panels.precision]
        _sum_powers(self._panels, vectors, first, sums, self._p)
        return roots(sums, self._p, (max(tiny, self.least), huge))


class NormScan:
    """Brackets `gain` times the p-norm of a query less each window, coarsely or in full."""

    def __init__(
        self, query: NDArray, p: float, normalize: bool, single: bool, gain: float = 1.0
    ) -> None:
        self._query, self._p, self._normalize, self._gain = query, p, normalize, gain
        self._norm = norms.norm_of_order(p)
        self._rest = 0  # threads may race on it, which can change only the speed
        self.cost = query.size * _term_cost(p)
        peak = samples.peak(query)
        self._size = gain * (peak + normalize) * query.size ** (1 / p)
        self._rounding = sliding.rounding(query.size) + _root_rounding(p)
        self._single = query.astype(np.float32) if single and _suits_single(p, peak) else None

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
        scan = norms.norm_scan(self._norm, np.float64, self._normalize)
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
        precision: type = np.float64
        if self._single is not None:
            rows, query, precision = tile.single(), self._single, np.float32
            rounding += (norms.RUN / 2 + 4 if not self._normalize else 8) * float(
                np.finfo(np.float32).eps
            )
        scalars = self._p, self._gain, rounding, self._size * self._normalize
        scan = norms.norm_scan(self._norm, precision, self._normalize)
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
