"""What every measure provides, and the direct computation that its fast paths must agree with."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..data.numbers import result_type
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..simd import samples
from ..simd.lanes import whole_lanes
from ..traverse import matrix, tiles
from ..traverse.brackets import HIGH, LOW
from ..traverse.grid import Grid, Needs, UncheckedGrid
from ..traverse.tiles import Tile

NO_STATISTICS = np.empty((0, 0, 0))
ANOTHER_ORDER = 1e-8
"""The most by which the order of a sum changes a key, relatively."""
_FIRST_TILE, _FIRST_WORK = 1 << 15, 1 << 24  # the most windows, and operations, with no limit yet
_PAIR_COST = 100
_FEWEST_WINDOWS = 12  # a fast path costs as much for one window as for a set of lanes, or an FFT
_DIRECT_COST = 8  # of gathering and comparing one sample, in vector-speed operations


class Layout(NamedTuple):
    """The shape of what is compared. A complex channel has two `parts`, each a row."""

    channels: int
    length: int
    parts: int = 1

    @property
    def rows(self) -> int:
        return self.channels * self.parts

    @property
    def size(self) -> int:
        return self.channels * self.length


class Reference(Protocol):
    def batches(self, measure: "Measure") -> Iterator[NDArray]:
        """The features of all its series."""


class Measure:
    """A metric bound to its parameters and to the layout of the series.

    Series become *features* once, and pairs of features give *keys*. Keys rank as distances do,
    and mostly are the distances. Subclasses take the metric's parameters as keywords.
    """

    least = 0.0
    """No key is lower."""

    block_slack = 0.0
    """`ANOTHER_ORDER` if `compare_all` sums in another order than `compare`."""
    fewest_held = 6
    """With fewer cases, the fast grid does not repay preparing those that meet them."""
    batch_samples = 1 << 15
    """In the windows that go to `compare` at a time."""
    prunes_by_query = False
    """Whether its grid brackets only for the neighbours of rows, so the sides cannot swap."""
    leaves_samples = False
    """Whether nothing overwrites series that are not normalised, which then need no copy."""
    unfitted: str | None = None
    """The parameter that was not given, and that `fit` has yet to take from the data."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        self.layout, self.normalize = layout, normalize
        self.direct_cost: float = _DIRECT_COST * layout.size + _PAIR_COST

    @staticmethod
    def tolerance(single: bool) -> float:
        """How wide a bracket may be, relative to its value, to stand for it."""
        return 5e-5 if single else 5e-9

    @property
    def overwrites(self) -> bool:
        """Whether series must be copied before they become features."""
        return self.normalize or not self.leaves_samples

    def fit(self, reference: Reference) -> None:
        raise NotImplementedError

    def fit_if_needed(self, reference: Reference) -> None:
        if self.unfitted:
            self.fit(reference)

    def require_fitted(self, call: str) -> None:
        if self.unfitted:
            raise ValueError(
                f"{call} has no reference set to fit this metric to. Pass {self.unfitted}=."
            )

    def features(self, cases: NDArray) -> NDArray:
        """Prepare `(cases, rows, length)` series for `compare`. It may overwrite them."""
        if self.normalize:
            length = cases.shape[2]
            samples.standardise(cases.reshape(-1, self.layout.parts, length), True, float(length))
        return cases

    def case_features(
        self, cases: Cases, start: int, stop: int, scratch: Scratch | None = None
    ) -> NDArray:
        if len(cases.lengths) > 1:
            return self.stack([self.features(cases.read(i, i + 1)) for i in range(start, stop)])
        if not self.overwrites and (view := cases.view(start, stop)) is not None:
            return self.features(cases.without_gaps(view, start))
        shape = stop - start, self.layout.rows, cases.lengths[0]
        out = scratch.array("cases", shape) if scratch else None
        return self.features(cases.read(start, stop, out))

    def held_features(self, cases: Cases, pool: Pool) -> NDArray:
        """The features of a whole collection, made a tile at a time unless they are its samples."""
        step = max(tiles.TILE_LENGTH // self.layout.size, 1)
        if cases.count <= 2 * step or len(cases.lengths) > 1:
            return self.case_features(cases, 0, cases.count)
        first = self.case_features(cases, 0, 1)
        if isinstance(cases.data, np.ndarray) and np.may_share_memory(first, cases.data):
            return self.case_features(cases, 0, cases.count)
        features = np.empty((cases.count, *first.shape[1:]))

        def task(start: int, stop: int, scratch: Scratch) -> None:
            features[start:stop] = self.case_features(cases, start, stop, scratch)

        pool.quiet().run(task, spans(cases.count, step))
        return features

    def stack(self, features: list[NDArray]) -> NDArray:
        """One array of the features of series of unequal length."""
        return np.concatenate(features)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        """The key of `left[i]` and `right[j]` for each listed pair, by the definition."""
        raise NotImplementedError

    def compare_all(self, left: NDArray, right: NDArray) -> NDArray:
        """`compare` of every pair, as a `(len(left), len(right))` array. NaN leaves a key open."""
        pairs = np.empty((2, len(left), len(right)), np.int64)
        pairs[0], pairs[1] = np.arange(len(left))[:, None], np.arange(len(right))
        return self.compare(left, pairs[0].ravel(), right, pairs[1].ravel()).reshape(len(left), -1)

    @property
    def shows_gaps(self) -> bool:
        """Whether `compare_all` takes the samples as they are, and gives NaN for any with a gap."""
        return False

    @property
    def block_cost(self) -> float:
        """Of one pair in `compare_all`."""
        return self.direct_cost

    def is_quicker_direct(self, held: int, others: int) -> bool:
        """Whether `compare_all` beats the fast grid on collections of these sizes."""
        return held < self.fewest_held or held * others * self.block_cost <= 32 * tiles.DIRECT_WORK

    def distances(self, keys: NDArray) -> NDArray:
        """The distances of keys, which it may overwrite."""
        return keys

    def key_of(self, distance: float) -> float:
        return distance

    def key_limit(self, max_distance: float) -> float:
        """A key above all whose distance may round, in either precision, to `max_distance`."""
        return math.nextafter(self.key_of(max_distance + 1e-6 * abs(max_distance)), math.inf)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> "Probe":
        return Probe(self, query, count, single)

    def probe(self, query: NDArray, count: int, single: bool) -> "Probe":
        """Prepare `query` to meet `count` windows. If `single`, float32 accuracy is enough."""
        is_small = count * self.direct_cost / _DIRECT_COST <= 2 * tiles.DIRECT_WORK
        if is_small or (tiles.DIRECT_WORK and count < _FEWEST_WINDOWS):
            return Probe(self, query, count, single)
        with np.errstate(all="ignore"):  # a query that overflows leaves its brackets open
            return self.fast_probe(query, count, single)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        return Grid(self, features, needs)

    def grid(self, features: NDArray, others: int, single: bool, shortlist: bool = False) -> Grid:
        """Prepare cases to meet so many `others`."""
        needs = Needs.of(features, others, single, shortlist)
        if tiles.DIRECT_WORK and self.is_quicker_direct(len(features), others):
            return (UncheckedGrid if self.shows_gaps else Grid)(self, features, needs)
        with np.errstate(all="ignore"):
            return self.fast_grid(features, needs)

    def distance_blocks(
        self, features: NDArray, others: int, single: bool
    ) -> tuple[Grid, matrix.BlockValues]:
        grid = self.grid(features, others, single)
        return grid, lambda rows, *span: self.distances(rows.block(*span))

    def kernel_blocks(
        self, features: NDArray, others: int, single: bool
    ) -> tuple[Grid, matrix.BlockValues]:
        raise NotImplementedError

    def nearest(self, queries: Cases, cases: Cases, k: int, pool: Pool, own: bool) -> matrix.Best:
        """Each query's `k` best cases. If those are the queries' `own`, each skips itself."""
        best = matrix.Best.empty(queries.count, k)
        swapped = not own and matrix.is_lopsided(queries, cases) and not self.prunes_by_query
        streamed, held = (cases, queries) if swapped else (queries, cases)
        features = self.held_features(held, pool)
        grid = self.grid(features, streamed.count, result_type(queries, cases) is np.float32, True)
        if swapped:
            matrix.nearest_to_grid(cases, grid, best, pool)
        else:
            matrix.nearest_in_grid(queries, grid, best, pool, own)
        return best


class Probe:
    """A query with no fast path: it leaves every bracket open, so each window is computed."""

    def __init__(self, measure: Any, query: NDArray, count: int, single: bool) -> None:
        self.measure = measure
        self.length = query.shape[1]
        self.tolerance = measure.tolerance(single)
        self.distances = measure.distances
        self.features = measure.features(query[None].copy())
        self._count, self.leaves_windows = count, not measure.overwrites
        self.batch = max(measure.batch_samples // query.size, 1)
        self.size_tiles(measure.direct_cost, least=1)

    def size_tiles(self, cost: float = 0.0, hop: int = 1, least: int = whole_lanes(1)) -> None:
        """Fit the tiles to a `cost` for each window, and to whole FFT blocks of `hop` windows.

        Fewer windows than `least` would take as long.
        """
        length = tiles.tile_length(self._count, self.measure.layout.rows, self.length, cost, least)
        self.first_tile = max(
            int(_FIRST_WORK / max(cost, _FIRST_WORK / _FIRST_TILE)), 8 * self.length
        )
        self.tile_length = length - length % hop or length

    def keys(self, windows: NDArray) -> NDArray:
        count = len(windows)
        features = self.measure.features(windows)
        return self.measure.compare(
            self.features, np.zeros(count, np.int64), features, np.arange(count)
        )

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        bounds[LOW], bounds[HIGH] = self.measure.least, np.inf
