"""SimilB in a long series."""

import math

import numpy as np
from numpy.typing import NDArray

from ...aligned.stencil import Stencil
from ...simd import sliding
from ...traverse.probe import Probe, Scan
from ...traverse.tiles import Tile
from ..products.overlap_save import Filter
from ..statistics import NO_STATISTICS, statistics_if
from .kernels import similb_scan
from .weights import ROOT_COST, numerator_weights


class SimilBProbe(Probe):
    """The numerator by FFT, and the denominator's roots only where a window has a chance."""

    def __init__(self, job: Scan, stencil: Stencil) -> None:
        super().__init__(job)
        self._stencil, self._normalize, rows = stencil, job.measure.normalize, self.features[0]
        weights, summary = numerator_weights(stencil, self.features)
        self._filter = Filter(weights[0], job.windows)
        self._query = summary[:, 0].copy(), stencil.psi(rows, rows)
        term_cost = ROOT_COST + len(rows) if self._normalize else ROOT_COST
        self.size_tiles(self.length * term_cost, self._filter.hop)

    def _energy(self, tile: Tile) -> tuple[NDArray, NDArray]:
        """The tile's Ψ, as `similb_scan` describes it, and the level of each row."""
        rows, length = tile.rows.shape
        if not self._normalize:
            energy = tile.array("energy", 1, 1, length - self._stencil.reach)
            self._stencil.psi(tile.rows, tile.rows, energy[0, 0])
            return energy, np.zeros(rows)
        energy = tile.array("energy", 2, rows, length - self._stencil.reach)
        level = np.sort(tile.rows[:, :: length // 7])[:, 3].copy()  # a median of 7 or 8 samples
        centred, ones = tile.array("centred", 2, 1, length)
        ones[...] = 1.0
        for row in range(rows):
            with np.errstate(over="ignore"):
                np.subtract(tile.rows[row], level[row], out=centred[0])
            self._stencil.psi(centred, centred, energy[0, row])
            self._stencil.psi(centred, ones, energy[1, row])
        return energy, level

    def _energy_sums(self, tile: Tile, energy: NDArray) -> NDArray:
        sums = tile.array("energy sums", 2, energy.shape[1], tile.span)
        if not self._normalize:
            energy = np.abs(energy, out=tile.array("magnitudes", *energy.shape))
        width = self.length - self._stencil.reach
        for row in range(energy.shape[1]):
            planes = energy[0, row], energy[-1, row]
            sliding.value_sums(*planes, width, *sums[:, row], sliding.NO_PIVOTS)
        return sums

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        energy, level = tile.derive("energy", self._stencil, lambda: self._energy(tile))
        sums = NO_STATISTICS
        if limit < math.inf:
            sums = tile.derive("energy sums", self.length, lambda: self._energy_sums(tile, energy))
        statistics = statistics_if(self._normalize, tile, self.length)
        dots, rounding = self._filter.dot_products(tile), sliding.rounding(self.length)
        scan = similb_scan(self._normalize)
        scan(dots, self._query, energy, sums, statistics, level, rounding, limit, bounds)
