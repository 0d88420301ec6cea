"""The dot-product family on a long series: overlap-save FFT, after pruning where that pays."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...measures.base import Probe
from ...measures.elementwise import NormScan
from ...runtime.compiler import Kernel
from ...simd import sliding
from ...traverse.tiles import Blocking, Filter, Tile
from . import kernels as products
from . import overlap_save

# In samples of a direct scan: of one window by FFT, and of each sample that the windows overlap by.
_FFT_COST, _OVERLAP_COST = 72, 200


class ProductScan:
    """Brackets a `jit.products` formula for every window, by FFT.

    With a `lag`, it compares differences over that many samples, which `query` already holds.
    """

    def __init__(
        self,
        query: NDArray,
        count: int,
        normalize: bool,
        formula: Kernel,
        params: products.Parameters = (0.0, 0.0, 0.0),
        lag: int = 0,
    ) -> None:
        self._query, self._count, self._normalize = query, count, normalize
        self._params, self._lag = params, lag
        self._kernel = products.product_scan(formula, normalize and not lag, normalize)
        self.hop = Blocking.for_query(query.shape[1], count).hop

    @functools.cached_property
    def _prepared(self) -> tuple[Filter, NDArray]:
        centred = np.empty(self._query.shape)
        statistics = np.empty((sliding.SPREAD + 1, len(centred)))
        overlap_save.centre_query(self._query, centred, statistics)
        return Filter(centred, self._count), statistics

    def bracket(self, tile: Tile, bounds: NDArray) -> None:
        weights, query = self._prepared
        length = self._query.shape[1]
        compared = tile.differences(self._lag) if self._lag else tile
        dots = compared.dot_products(weights)
        statistics = compared.statistics(length, self._normalize and not self._lag).planes
        scales = tile.statistics(length + self._lag).planes if self._normalize else statistics
        scalars = float(length), sliding.rounding(length + self._lag)
        self._kernel(*dots, query, statistics, scales, scalars, self._params, bounds)


class ProductProbe(Probe):
    def __init__(self, measure: Any, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        self._scan = measure.product_scan(self.features[0], count)
        self.size_tiles(hop=self._scan.hop)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        self._scan.bracket(tile, bounds)


class EuclideanProbe(Probe):
    """For keys that are `gain` times a Euclidean distance: prunes, then scans what is left
    directly if that is cheaper than the FFT."""

    def __init__(
        self,
        measure: Any,
        query: NDArray,
        count: int,
        single: bool,
        gain: float,
    ) -> None:
        super().__init__(measure, query, count, single)
        self._direct = NormScan(self.features[0], 2.0, measure.normalize, single, gain)
        self._by_fft = measure.product_scan(self.features[0], count)
        self._flat_differs = measure.formula is products.correlation
        self._query_varies = bool(self.features[0].any(axis=1).all())
        self.size_tiles(hop=self._by_fft.hop)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        left = self._direct.prune(tile, limit, bounds)
        if left == 0:
            return
        direct = ((left or tile.span) - _OVERLAP_COST) * self.length <= tile.span * _FFT_COST
        if direct and self._flat_differs:
            direct = self._query_varies and tile.statistics(self.length).all_vary
        if direct:
            self._direct.finish(tile, limit, bounds, pruned=left is not None)
        else:
            self._by_fft.bracket(tile, bounds)
