"""The dot-product family: Euclidean, the angles, and the distances in a kernel's feature space."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..aligned import energy
from ..aligned.stencil import Stencil
from ..fast.products import kernels as products
from ..fast.products.grids import KernelGrid, ProductGrid
from ..fast.products.scans import EuclideanProbe, ProductProbe, ProductScan
from ..fast.sums.vectors import SHORT, Vectors, as_vectors
from ..runtime.scratch import Scratch
from ..simd import samples
from ..traverse import matrix
from ..traverse.grid import Grid, Needs
from ..traverse.tiles import Tile
from . import cosines, rbf
from .base import Layout, Measure, Probe
from .elementwise import DifferenceNorm, Minkowski, NormGrid

_HIGHEST_DEGREE = 100


class DotProduct(Measure):
    """A measure whose key is the root of its `formula` in `jit.products`."""

    formula = staticmethod(products.euclidean)
    params = 0.0, 0.0, 0.0
    leaves_samples = True

    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, normalize)
        if layout.size <= SHORT:  # a pair on its own then costs about as much as a row of lanes
            self.fewest_held = 3

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        work = np.ones(products.PAIR_WORK)
        products.product_pairs(self.formula)(left, i, right, j, self.params, work, keys)
        return keys

    @property
    def block_cost(self) -> float:
        return 2 * self.layout.size + 100

    def product_scan(self, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, self.formula, self.params)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return ProductProbe(self, query, count, single)

    def vectors(self, features: NDArray) -> NDArray:
        """Each series as the one vector whose sums the formula takes."""
        return as_vectors(features)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        return ProductGrid(self, features, self.vectors, needs)

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        """The kernel's values, in place of the products of rows and columns with these squares."""
        return xy

    def kernel_blocks(
        self, features: NDArray, others: int, single: bool
    ) -> tuple[Grid, matrix.BlockValues]:
        needs = Needs.of(features, others, single)
        grid = KernelGrid(self, features, needs, self.formula is products.similb_kernel)
        return grid, grid.values


class Euclidean(DifferenceNorm, DotProduct):
    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return EuclideanProbe(self, query, count, single, 1.0)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        if self.layout.size > SHORT:
            return super().fast_grid(features, needs)
        return NormGrid(self, features, needs, 2.0)  # which spares the brackets


def minkowski(layout: Layout, normalize: bool, p: float = 2) -> Measure:
    measure = Minkowski(layout, normalize, p)
    return Euclidean(layout, normalize) if measure.p == 2 else measure


def _gamma(gamma: float | None, layout: Layout) -> float:
    return 1 / layout.size if gamma is None else checks.positive("gamma", gamma)


class Rbf(Euclidean):
    """Ranks by Euclidean distance, since the exponential turns far pairs into ties."""

    def __init__(self, layout: Layout, normalize: bool, gamma: float | None = None) -> None:
        super().__init__(layout, normalize)
        self.gamma = _gamma(gamma, layout)

    def distances(self, keys: NDArray) -> NDArray:
        keys = np.ascontiguousarray(keys)
        rbf.distances(keys.reshape(-1), math.sqrt(self.gamma))
        return keys

    def key_of(self, distance: float) -> float:
        if distance >= math.sqrt(2):
            return math.inf
        scaled = math.sqrt(-math.log1p(-distance * distance / 2))
        return max(scaled, distance / math.sqrt(2)) / math.sqrt(self.gamma)

    def kernel_blocks(
        self, features: NDArray, others: int, single: bool
    ) -> tuple[Grid, matrix.BlockValues]:
        def values(rows: matrix.Rows, first: int, last: int) -> NDArray:
            keys = rows.block(first, last)
            rbf.values(keys.reshape(-1), math.sqrt(self.gamma))
            return keys

        return self.grid(features, others, False), values


class Polynomial(DotProduct):
    formula = staticmethod(products.polynomial)

    def __init__(
        self,
        layout: Layout,
        normalize: bool,
        degree: int = 3,
        gamma: float | None = None,
        coef0: float = 1,
    ) -> None:
        super().__init__(layout, normalize)
        whole = checks.number("degree", degree, 1)
        if not whole.is_integer() or whole > _HIGHEST_DEGREE:
            raise ValueError(
                f"degree must be a whole number up to {_HIGHEST_DEGREE}, not {degree}."
            )
        self.params = _gamma(gamma, layout), checks.number("coef0", coef0), whole

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        gamma, coef0, degree = self.params
        base, xy[...] = gamma * xy + coef0, 1
        for _ in range(int(degree)):
            xy *= base
        return xy


class Sigmoid(DotProduct):
    formula = staticmethod(products.sigmoid)

    def __init__(
        self, layout: Layout, normalize: bool, gamma: float | None = None, coef0: float = 1
    ) -> None:
        super().__init__(layout, normalize)
        self.params = _gamma(gamma, layout), checks.number("coef0", coef0), 0.0

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        xy *= self.params[0]
        xy += self.params[1]
        return np.tanh(xy, out=xy)


class Angle(DifferenceNorm, DotProduct):
    """One less the cosine between `vectors` whose mean square is 1.

    The key is its root, which is `gain` times the Euclidean distance between them.
    """

    formula = staticmethod(products.correlation)

    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, normalize)
        self.params, self.gain = (float(layout.size), 0.0, 0.0), (2 * layout.size) ** -0.5

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        if self.layout.size > SHORT:
            return super().fast_grid(features, needs)
        return ShortAngleGrid(self, features, needs._replace(single=False), 2.0)

    def vectors(self, features: NDArray, gain: float = 1.0) -> NDArray:
        """A flat row gets an axis of its own, at right angles to every other row."""
        vectors = np.empty((len(features), features[0].size + features.shape[1]))
        cosines.with_flat_axes(features, gain, vectors)
        return vectors

    def distances(self, keys: NDArray) -> NDArray:
        return np.square(keys, out=keys)

    def key_of(self, distance: float) -> float:
        return math.sqrt(distance)


class ShortAngleGrid(NormGrid):
    least = 1e-10  # nearer twins would feel the rounding of their unit vectors

    def vectors(self, features: NDArray) -> NDArray:
        return self.measure.vectors(features, self.measure.gain)


def _flat_rows(features: NDArray) -> NDArray:
    """Which rows of normalised series are flat, as (case, row)."""
    flat = features[:, :, 0] == 0
    if flat.any():
        flat[flat] = ~features[flat].any(axis=1)
    return flat


def _live_gain(dead: NDArray, channels: int) -> NDArray:
    """Turns a key over all channels into one over all but the `dead`, which add 0 to its sum."""
    return np.sqrt(channels / np.maximum(channels - dead, 1))


def _leave_out_dead(keys: NDArray, left: NDArray, right: NDArray) -> None:
    """Rescale a block of keys, or planes of their bounds, given each side's `_flat_rows`."""
    if left.any() and right.any():
        dead = left.astype(float) @ right.T.astype(float)
        keys[..., : len(right)] *= _live_gain(dead, left.shape[1])


class Correlation(Angle):
    """The mean is over the channels that are not dead, which is to say flat on both sides."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, True)

    def may_have_dead(self, features: NDArray) -> bool:
        return self.layout.channels > 1 and bool(_flat_rows(features).any())

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = DotProduct.compare(self, left, i, right, j)
        # The first samples rule out most pairs, and spare a pass over whole collections.
        if self.layout.channels > 1 and not left[i, :, 0].all() and not right[j, :, 0].all():
            (rows, i), (columns, j) = (np.unique(each, return_inverse=True) for each in (i, j))
            dead = _flat_rows(left[rows])[i] & _flat_rows(right[columns])[j]
            keys *= _live_gain(dead.sum(axis=1), self.layout.channels)
        return keys

    def compare_all(self, left: NDArray, right: NDArray) -> NDArray:
        if left[:, :, 0].all() and right[:, :, 0].all():  # no row is flat
            keys = super().compare_all(left, right)
        else:
            keys = super().compare_all(self.vectors(left), self.vectors(right))
            _leave_out_dead(keys, _flat_rows(left), _flat_rows(right))
        keys *= self.gain
        return keys

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        has_dead = len(query) > 1 and self.may_have_dead(self.features(query[None].copy()))
        return (LiveProbe if has_dead else EuclideanProbe)(self, query, count, single, self.gain)

    def fast_grid(self, features: NDArray, needs: Needs) -> Grid:
        if not self.may_have_dead(features):
            return super().fast_grid(features, needs)
        if self.layout.size > SHORT:
            return LiveProductGrid(self, features, needs)
        return LiveShortGrid(self, features, needs)


class LiveProbe(EuclideanProbe):
    """For a query with flat channels. Leaving one out only raises a key, so pruning still holds."""

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        super().bracket(tile, limit, bounds)
        dead, changes = np.zeros(tile.span, np.int64), np.zeros(tile.rows.shape[1], np.int64)
        for index in np.flatnonzero(_flat_rows(self.features)[0]):
            row = tile.rows[index]
            np.cumsum(row[1:] != row[:-1], out=changes[1:])
            dead += changes[self.length - 1 :][: tile.span] == changes[: tile.span]
        bounds *= _live_gain(dead, len(tile.rows))


class LiveProductGrid(ProductGrid):
    def __init__(self, measure: Correlation, features: NDArray, needs: Needs) -> None:
        super().__init__(measure, features, measure.vectors, needs)
        self._flat = _flat_rows(features)

    def prepare(self, features: NDArray, scratch: Scratch) -> Any:
        return super().prepare(features, scratch), _flat_rows(features)

    def bracket(self, prepared: Any, first: int, bounds: NDArray) -> None:
        super().bracket(prepared[0], first, bounds)
        _leave_out_dead(bounds, prepared[1], self._flat[first : first + bounds.shape[2]])


class LiveShortGrid(ShortAngleGrid):
    def __init__(self, measure: Correlation, features: NDArray, needs: Needs) -> None:
        super().__init__(measure, features, needs._replace(single=False), 2.0)
        self._flat = _flat_rows(features)

    def block(self, features: NDArray, first: int, last: int, scratch: Scratch) -> NDArray:
        keys = super().block(features, first, last, scratch)
        _leave_out_dead(keys, _flat_rows(features), self._flat[first:last])
        return keys


class Cosine(Angle):
    """Its features are not scaled, so that a few cases need no copy. A gap shows in their norms."""

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        cosines.cosine_pairs(left, i, right, j, keys)
        return keys

    def compare_all(self, left: NDArray, right: NDArray) -> NDArray:
        rows, columns = as_vectors(left), as_vectors(right)
        keys = Vectors(columns).sums(rows, 0, np.empty((len(left), len(right))))
        cosines.from_products(rows, columns, np.empty(len(left) + len(right)), keys)
        return keys

    def vectors(self, features: NDArray, gain: float = 1.0) -> NDArray:
        scaled = features.reshape(len(features), 1, -1).copy()
        samples.standardise(scaled, False, float(self.layout.size))
        return super().vectors(scaled, gain)

    def product_scan(self, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, products.cosine)


def cosine(layout: Layout, normalize: bool) -> Angle:
    return (Correlation if normalize and layout.channels == 1 else Cosine)(layout, normalize)


class SimilBKernel(DotProduct):
    formula = staticmethod(products.similb_kernel)

    def __init__(self, layout: Layout, normalize: bool, spacing: int = 1) -> None:
        super().__init__(layout, normalize)
        stencil = Stencil.checked("discrete", spacing)
        stencil.require(layout.length)
        self.lag = stencil.reach

    def features(self, cases: NDArray) -> NDArray:
        cases = super().features(cases)
        slopes = np.empty((*cases.shape[:2], cases.shape[2] - self.lag))
        samples.differences(cases.reshape(-1, cases.shape[2]), slopes.reshape(-1, slopes.shape[2]))
        return slopes

    def product_scan(self, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, self.formula, lag=self.lag)

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        energy.kernel_matrix(xy, xx, yy)
        return xy
