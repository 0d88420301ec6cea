"""1 − SimilB as a distance: a dot product above the line, and an elementwise sum below it."""

import math

import numpy as np
from numpy.typing import NDArray

from ..aligned.stencil import Scheme, Stencil
from ..fast.norms import kernels as norms
from ..fast.similb import kernels as similb
from ..fast.sums import blocks
from ..fast.sums.vectors import hold, padded
from ..runtime.scratch import Scratch
from ..simd import sliding
from ..simd.special import EPSILON
from ..traverse import matrix
from ..traverse.brackets import HIGH, LOW
from ..traverse.grid import Grid, Needs
from ..traverse.tiles import Filter, Tile
from .base import NO_STATISTICS, Layout, Measure, Probe

_ROOT_COST = 8  # in vector-speed operations


class SimilB(Measure):
    least = -math.inf
    leaves_samples = True

    def __init__(
        self, layout: Layout, normalize: bool, scheme: Scheme = "discrete", spacing: int = 1
    ) -> None:
        super().__init__(layout, normalize)
        self.stencil = Stencil.checked(scheme, spacing)
        self.stencil.require(layout.length)
        self.direct_cost *= 3  # it takes three energies of each pair

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        work = np.empty((3, left.shape[2] - self.stencil.reach)), np.empty((2, *left.shape[1:]))
        stencil = self.stencil.spacing, self.stencil.symmetric
        similb.similb_pairs(left, i, right, j, stencil, work, keys)
        return keys

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return SimilBProbe(self, query, count, single)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        return SimilBGrid(self, features, needs)

    def kernel_blocks(
        self, features: NDArray, others: int, single: bool
    ) -> tuple[Grid, matrix.BlockValues]:
        return self.grid(features, others, False), lambda rows, *span: 1 - rows.block(*span)

    def by_case(self, x: NDArray, y: NDArray) -> NDArray:
        """Ψ of each pair of `(cases, rows, length)` series, in one pass over them end to end."""
        cases, rows, length = x.shape
        x, y = (np.ascontiguousarray(each.transpose(1, 0, 2)).reshape(rows, -1) for each in (x, y))
        energies = np.empty(cases * length)
        self.stencil.psi(x, y, energies[: -self.stencil.reach])
        return energies.reshape(cases, length)[:, : -self.stencil.reach]

    def weights(self, features: NDArray) -> tuple[NDArray, NDArray]:
        """The numerator's weights for each case and row, and their summary for `jit.similb`."""
        weights = self.stencil.weights(features)
        # The weights' sum is Σ Ψ with a constant, which is accurate where adding them up is not.
        each_row = features.reshape(-1, 1, features.shape[2])
        with_one = self.by_case(each_row, np.ones(each_row.shape)).reshape(*features.shape[:2], -1)
        summary = np.empty((3, *features.shape[:2]))
        summary[similb.TOTAL] = with_one.sum(axis=2)
        summary[similb.TOTAL_SIZE] = np.abs(with_one).sum(axis=2)
        summary[similb.WEIGHT_NORM] = np.linalg.norm(weights, axis=2) + 1e-150
        return weights, summary


class SimilBGrid(Grid):
    def __init__(self, measure: SimilB, features: NDArray, needs: Needs) -> None:
        super().__init__(measure, features, needs)
        self.cost, self.row_cost = features.shape[2] * _ROOT_COST, measure.direct_cost
        # Each row is centred, and its mean meets the weights' sum as one more element.
        means = features.mean(axis=2)
        centred = (features - means[:, :, None]).reshape(len(features), -1)
        self._samples = hold(np.concatenate((centred, means), axis=1), needs.few)
        self._sizes = padded(
            np.array([np.linalg.norm(centred, axis=1) + 1e-150, np.abs(means).max(axis=1)])
        )
        self._squares = hold(measure.by_case(features, features) ** 2, needs.few)
        self.grain = self._samples.width

    def prepare(self, features: NDArray, scratch: Scratch) -> tuple[NDArray, ...]:
        weights, summary = self.measure.weights(features)
        vectors = np.concatenate((weights.reshape(len(weights), -1), summary[similb.TOTAL]), axis=1)
        sizes = summary[[similb.WEIGHT_NORM, similb.TOTAL_SIZE]].sum(axis=2, keepdims=True)
        return vectors, sizes, self.measure.by_case(features, features) ** 2

    def bracket(self, prepared: tuple[NDArray, ...], first: int, bounds: NDArray) -> None:
        vectors, sizes, squares = prepared
        above = self._samples.sums(vectors, first, bounds[LOW])
        below = self._squares.sums(squares, first, bounds[HIGH], blocks.total, norms.SUM_OF_ROOTS)
        own = self._sizes[:, first : first + bounds.shape[2]]
        ratio = math.sqrt(2) * above / below
        reach = (sizes[0] * own[0] + sizes[1] * own[1]) / below + np.abs(ratio)
        error = 2 * self._samples.rounding * reach + EPSILON
        known = (below > similb.SMALLEST) & (below < similb.LARGEST) & (error < np.inf)
        bounds[LOW] = np.where(known, 1 - ratio - error, -np.inf)
        bounds[HIGH] = np.where(known, 1 - ratio + error, np.inf)


class SimilBProbe(Probe):
    def __init__(self, measure: SimilB, query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        self._stencil, self._normalize = measure.stencil, measure.normalize
        rows = self.features[0]
        weights, summary = measure.weights(self.features)
        self._filter = Filter(weights[0], count)
        self._query = summary[:, 0].copy(), self._stencil.psi(rows, rows)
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
