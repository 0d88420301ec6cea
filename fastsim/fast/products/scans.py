"""The dot-product family in a long series: overlap-save FFT, after sifting where that pays."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...measures import formulas
from ...runtime.compiler import Kernel
from ...simd import sliding
from ...simd.special import EPSILON
from ...traverse.probe import Probe, Scan
from ...traverse.selection import Candidates
from ...traverse.tiles import Tile
from ..statistics import window_statistics
from .kernels import product_scan
from .overlap_save import Blocking, Filter
from .recheck import recheck

_LONGEST_REST = 8  # tiles to go without a bound that keeps failing
_LONGER = 2  # sifting is so quick that Python's share of a usual tile would show
_NONE_BLOCKED = np.empty(0, bool)


def _differences(tile: Tile, lag: int) -> Tile:
    def compute() -> Tile:
        rows = tile.array("differences", len(tile.rows), tile.rows.shape[1] - lag)
        sliding.differences(tile.rows, rows)
        return Tile(rows, tile.span, tile.parts, tile.scratch, "differences")

    return tile.derive("differences", lag, compute)


class ProductProbe(Probe):
    """Brackets a formula for every window, by FFT.

    With a `lag`, it compares differences over that many samples, which the features are.
    """

    def __init__(
        self, job: Scan, formula: Kernel, params: formulas.Parameters, lag: int = 0
    ) -> None:
        super().__init__(job)
        self._normalize, self._params, self._lag = job.measure.normalize, params, lag
        self._kernel = product_scan(formula, self._normalize and not lag, self._normalize)
        self.hop = Blocking.for_query(self.length - lag, job.windows).hop
        self.size_tiles(hop=self.hop)

    @functools.cached_property
    def _prepared(self) -> tuple[Filter, NDArray]:
        """The centred query, and its PIVOT, SHIFT and SPREAD."""
        with np.errstate(all="ignore"):
            pivot = self.features[0].mean(axis=1)
            centred = self.features[0] - pivot[:, None]
            shift = centred.mean(axis=1)
            centred -= shift[:, None]
            statistics = np.array([pivot, shift, np.square(centred).sum(axis=1)])
            return Filter(centred, self.job.windows), statistics

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        (weights, query), width = self._prepared, self.length - self._lag
        compared = _differences(tile, self._lag) if self._lag else tile
        dots = weights.dot_products(compared)
        statistics = window_statistics(compared, width, self._normalize and not self._lag).planes
        scales = window_statistics(tile, self.length).planes if self._normalize else statistics
        scalars = float(width), sliding.rounding(self.length)
        self._kernel(*dots, query, statistics, scales, scalars, self._params, bounds)


class Stage(NamedTuple):
    """A bound that lists windows. It pays in tiles of `fewest`, if it leaves at most a `share`."""

    build: Callable[[NDArray], Callable[[Tile, int, float, NDArray, NDArray], int]]
    """Given the query's features."""
    fewest: int
    share: float


class Route(NamedTuple):
    """What the planner chose for a Euclidean scan."""

    stages: list[Stage]
    """The cheapest first."""
    group: int
    """How many windows the stages take at once."""
    bracketing: Callable[[NDArray], Probe]
    """The path for tiles in which they leave too many, given the query's features."""


class EuclideanProbe(Probe):
    """`gain` times the Euclidean distance. All that it needs is prepared at its first use."""

    def __init__(self, job: Scan, gain: float, route: Route) -> None:
        super().__init__(job)
        self._route, self._query = route, self.features[0]
        self._unit = gain * math.sqrt(self.length if job.measure.normalize else 1)
        self._bound = functools.cache(lambda stage, query=self._query: stage.build(query))
        # Threads may race on these, which can change only the speed.
        self._failures, self._rests = [0] * len(route.stages), [0] * len(route.stages)
        self.size_tiles(hop=Blocking.for_query(self.length, job.windows).hop)
        if route.group > 1:
            self.sifted_length = max(_LONGER * self.tile_length // route.group, 1) * route.group
            self.first_tile = max(self.first_tile // len(self._query), 8 * self.length)

    @functools.cached_property
    def _bracketing(self) -> Probe:
        with np.errstate(all="ignore"):
            return self._route.bracketing(self._query)

    def sift(self, tile: Tile, count: int, limit: float) -> Candidates | None:
        for index, stage in enumerate(self._route.stages):
            self._rests[index] -= 1
            if count < stage.fewest or self._rests[index] >= 0:
                continue
            blocked = tile.blocked(self.length)
            blocked = _NONE_BLOCKED if blocked is None else blocked
            starts = tile.array("sifted", int(count * stage.share) + 1, dtype=np.int64)
            found = self._bound(stage)(tile, count, limit / self._unit, blocked, starts)
            if found >= 0:
                self._failures[index] = 0
                return self._rechecked(tile, limit, np.sort(starts[:found]))
            self._rests[index] = min(self._failures[index], _LONGEST_REST)
            self._failures[index] += 1
        return None

    def _rechecked(self, tile: Tile, limit: float, starts: NDArray) -> Candidates:
        bounds = np.empty((2, len(starts)))
        scalars = limit, self._unit, sliding.rounding(self._query.size) + len(tile.rows) * EPSILON
        kept = recheck(tile.rows, self._query, self.measure.normalize, scalars, starts, bounds)
        return Candidates(starts[:kept], *bounds[:, :kept])

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        self._bracketing.bracket(tile, limit, bounds)
