"""What every measure provides, and the direct computation that its fast paths must agree with."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.tiles import Tile
from ..jit import samples
from ..jit.brackets import HIGH, LOW

NO_STATISTICS = np.empty((0, 0, 0))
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


class Measure:
    """A metric bound to its parameters and to the layout of the series.

    Series become *features* once, and pairs of features give *keys*. Keys rank as distances do,
    and mostly are the distances. Subclasses take the metric's parameters as keywords.
    """

    least = 0.0
    """No key is lower."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        self.layout, self.normalize = layout, normalize

    def features(self, cases: NDArray) -> NDArray:
        """Prepare `(cases, rows, length)` series for `compare`. It may overwrite them."""
        if self.normalize:
            length = cases.shape[2]
            samples.standardise(cases.reshape(-1, self.layout.parts, length), True, float(length))
        return cases

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        """The key of `left[i]` and `right[j]` for each listed pair, by the definition."""
        raise NotImplementedError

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
        if count * query.size <= tiles.DIRECT_WORK:
            return Probe(self, query, count, single)
        with np.errstate(all="ignore"):  # a query that overflows leaves its brackets open
            return self.fast_probe(query, count, single)


class Probe:
    """A query with no fast path: it leaves every bracket open, so each window is computed."""

    def __init__(self, measure: Any, query: NDArray, count: int, single: bool) -> None:
        self.measure = measure
        self.length = query.shape[1]
        self.tolerance = 5e-5 if single else 5e-9
        self.distances = measure.distances
        self.features = measure.features(query[None].copy())
        self._count = count
        self.size_tiles(_DIRECT_COST * query.size)

    def size_tiles(self, cost: float = 0.0, hop: int = 1) -> None:
        """Fit the tiles to a `cost` for each window, and to whole FFT blocks of `hop` windows."""
        length = tiles.tile_length(self._count, self.measure.layout.rows, self.length, cost)
        self.tile_length = length - length % hop or length

    def keys(self, windows: NDArray) -> NDArray:
        count = len(windows)
        features = self.measure.features(windows)
        return self.measure.compare(
            self.features, np.zeros(count, np.int64), features, np.arange(count)
        )

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        bounds[LOW], bounds[HIGH] = self.measure.least, np.inf
