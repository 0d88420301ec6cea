"""The dot-product family in a long series: overlap-save FFT, after pruning where that pays."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...measures import formulas
from ...runtime.compiler import Kernel
from ...simd import sliding
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..norms.probe import NormProbe
from ..statistics import window_statistics
from .kernels import product_scan
from .overlap_save import Blocking, Filter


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
        """The centred query, and its PIVOT, SHIFT and SPREAD. Pruning may leave no need of them."""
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


class EuclideanProbe(NormProbe):
    """Prunes, and then takes the FFT of a tile in which too many windows are left."""

    def __init__(self, job: Scan, gain: float, prefers_fft: Callable[[int, int], bool]) -> None:
        """`prefers_fft` is given the windows that are left, and all those of the tile."""
        super().__init__(job, 2.0, gain)
        self._by_fft = ProductProbe(job, formulas.euclidean, (gain * gain, 0.0, 0.0))
        self._prefers_fft = prefers_fft
        self.size_tiles(hop=self._by_fft.hop)

    def finish(self, tile: Tile, limit: float, bounds: NDArray, left: int | None) -> None:
        if self._prefers_fft(left or tile.span, tile.span):
            self._by_fft.bracket(tile, limit, bounds)
        else:
            super().finish(tile, limit, bounds, left)
