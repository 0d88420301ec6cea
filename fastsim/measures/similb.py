"""1 − SimilB as a distance: a dot product above the line, and an elementwise sum below it."""

import math

import numpy as np
from numpy.typing import NDArray

from ..engine.tiles import Filter, Tile
from ..jit import similb, sliding
from .base import NO_STATISTICS, Layout, Measure, Probe
from .stencil import Scheme, Stencil

_ROOT_COST = 8  # in vector-speed operations


class SimilB(Measure):
    least = -math.inf

    def __init__(
        self, layout: Layout, normalize: bool, scheme: Scheme = "discrete", spacing: int = 1
    ) -> None:
        super().__init__(layout, normalize)
        self.stencil = Stencil.checked(scheme, spacing)
        self.stencil.require(layout.length)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        work = np.empty((3, left.shape[2] - self.stencil.reach)), np.empty((2, *left.shape[1:]))
        stencil = self.stencil.spacing, self.stencil.symmetric
        similb.similb_pairs(left, i, right, j, stencil, work, keys)
        return keys

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return SimilBProbe(self, query, count, single)


class SimilBProbe(Probe):
    def __init__(self, measure: SimilB, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        self._stencil, self._normalize = measure.stencil, measure.normalize
        rows = self.features[0]
        weights = self._stencil.weights(rows)
        self._filter = Filter(weights, count)
        # The weights' sum is Σ Ψ with a constant, which is accurate where adding them up is not.
        ones = np.ones((1, self.length))
        with_one = np.array([self._stencil.psi(row[None], ones) for row in rows])
        summary = np.empty((3, len(rows)))
        summary[similb.TOTAL] = with_one.sum(axis=1)
        summary[similb.TOTAL_SIZE] = np.abs(with_one).sum(axis=1)
        summary[similb.WEIGHT_NORM] = np.linalg.norm(weights, axis=1) + 1e-150
        self._query = summary, self._stencil.psi(rows, rows)
        self.size_tiles(
            self.length * (_ROOT_COST + self._normalize * len(rows)), self._filter.blocking.hop
        )

    def _energy(self, tile: Tile) -> tuple[NDArray, NDArray]:
        """The tile's Ψ, as `similb_scan` describes it, and the level of each row."""
        rows, length = tile.rows.shape
        if not self._normalize:
            energy = tile.array("energy", 1, 1, length - self._stencil.reach)
            self._stencil.psi(tile.rows, tile.rows, energy[0, 0])
            return energy, np.zeros(rows)
        energy = tile.array("energy", 2, rows, length - self._stencil.reach)
        level = np.sort(tile.rows[:, :: length // 7])[:, 3].copy()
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
            sliding.window_sums(sliding.values)(
                energy[0, row], energy[-1, row], width, *sums[:, row], sliding.NO_PIVOTS
            )
        return sums

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        energy, level = tile.derive("energy", self._stencil, lambda: self._energy(tile))
        sums = NO_STATISTICS
        if limit < math.inf:
            sums = tile.derive("energy sums", self.length, lambda: self._energy_sums(tile, energy))
        statistics = tile.statistics(self.length).planes if self._normalize else NO_STATISTICS
        similb.similb_scan(self._normalize)(
            tile.dot_products(self._filter),
            self._query,
            energy,
            sums,
            statistics,
            level,
            sliding.rounding(self.length),
            limit,
            bounds,
        )
