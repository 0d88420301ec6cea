"""The dot-product family: Euclidean, the angles, and the distances in a kernel's feature space."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ..engine import checks
from ..engine.tiles import Blocking, Filter, Tile
from ..jit import products, samples, sliding
from ..jit.compiler import Kernel
from .base import Layout, Measure, Probe
from .elementwise import Minkowski, NormScan
from .stencil import Stencil

_FFT_COST = 72  # of one window by FFT, in samples of a direct scan
_HIGHEST_DEGREE = 100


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
        with np.errstate(all="ignore"):
            statistics = np.empty((sliding.SPREAD + 1, len(self._query)))
            statistics[sliding.PIVOT] = pivot = self._query.mean(axis=1)
            centred = self._query - pivot[:, None]
            statistics[sliding.SHIFT] = shift = centred.mean(axis=1)
            centred -= shift[:, None]
            statistics[sliding.SPREAD] = np.square(centred).sum(axis=1)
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
    def __init__(self, measure: "DotProduct", query: NDArray, count: int, single: bool) -> None:
        super().__init__(measure, query, count, single)
        self._scan = measure.product_scan(query, self.features[0], count)
        self.size_tiles(hop=self._scan.hop)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        self._scan.bracket(tile, bounds)


class EuclideanProbe(Probe):
    """For keys that are `gain` times a Euclidean distance: prunes, then scans what is left
    directly if that is cheaper than the FFT."""

    def __init__(
        self,
        measure: "Euclidean | Correlation",
        query: NDArray,
        count: int,
        single: bool,
        gain: float,
    ) -> None:
        super().__init__(measure, query, count, single)
        self._direct = NormScan(self.features[0], 2.0, measure.normalize, single, gain)
        self._by_fft = measure.product_scan(query, self.features[0], count)
        self._flat_differs = isinstance(measure, Correlation)
        self._query_varies = bool(self.features[0].any(axis=1).all())
        self.size_tiles(hop=self._by_fft.hop)

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        left = self._direct.prune(tile, limit, bounds)
        if left == 0:
            return
        direct = (left or tile.span) * self.length <= tile.span * _FFT_COST
        if direct and self._flat_differs:
            direct = self._query_varies and tile.statistics(self.length).all_vary
        if direct:
            self._direct.finish(tile, limit, bounds, pruned=left is not None)
        else:
            self._by_fft.bracket(tile, bounds)


class Euclidean(Minkowski):
    def product_scan(self, query: NDArray, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, products.euclidean)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return EuclideanProbe(self, query, count, single, 1.0)


def minkowski(layout: Layout, normalize: bool, p: float = 2) -> Minkowski:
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
        with np.errstate(over="ignore"):
            scaled = keys * math.sqrt(self.gamma)
            distances = np.sqrt(-2 * np.expm1(-np.square(scaled)))
            np.multiply(scaled, math.sqrt(2), out=distances, where=scaled < 1e-100)
        distances[keys == np.inf] = np.inf
        return distances

    def key_of(self, distance: float) -> float:
        if distance >= math.sqrt(2):
            return math.inf
        scaled = math.sqrt(-math.log1p(-distance * distance / 2))
        return max(scaled, distance / math.sqrt(2)) / math.sqrt(self.gamma)


class DotProduct(Measure):
    """A measure whose key is the root of its `formula` in `jit.products`."""

    def __init__(
        self, layout: Layout, normalize: bool, formula: Kernel, params: products.Parameters
    ) -> None:
        super().__init__(layout, normalize)
        self.formula, self.params = formula, params

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys = np.empty(len(i))
        products.product_pairs(self.formula)(left, i, right, j, self.params, keys)
        return keys

    def product_scan(self, query: NDArray, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, self.formula, self.params)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return ProductProbe(self, query, count, single)


def polynomial(
    layout: Layout, normalize: bool, degree: int = 3, gamma: float | None = None, coef0: float = 1
) -> DotProduct:
    whole = checks.number("degree", degree, 1)
    if not whole.is_integer() or whole > _HIGHEST_DEGREE:
        raise ValueError(f"degree must be a whole number up to {_HIGHEST_DEGREE}, not {degree}.")
    params = _gamma(gamma, layout), checks.number("coef0", coef0), whole
    return DotProduct(layout, normalize, products.polynomial, params)


def sigmoid(
    layout: Layout, normalize: bool, gamma: float | None = None, coef0: float = 1
) -> DotProduct:
    params = _gamma(gamma, layout), checks.number("coef0", coef0), 0.0
    return DotProduct(layout, normalize, products.sigmoid, params)


class Angle(DotProduct):
    """One less the cosine between features whose mean square is 1. The key is its root."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, normalize, products.correlation, (float(layout.size), 0.0, 0.0))

    def distances(self, keys: NDArray) -> NDArray:
        return np.square(keys, out=keys)

    def key_of(self, distance: float) -> float:
        return math.sqrt(distance)


class Correlation(Angle):
    def __init__(self, layout: Layout, normalize: bool) -> None:
        super().__init__(layout, True)

    def fast_probe(self, query: NDArray, count: int, single: bool) -> Probe:
        return EuclideanProbe(self, query, count, single, (2 * self.layout.size) ** -0.5)


class Cosine(Angle):
    def features(self, cases: NDArray) -> NDArray:
        vectors = super().features(cases).reshape(len(cases), 1, -1)
        samples.standardise(vectors, False, float(self.layout.size))
        return vectors

    def product_scan(self, query: NDArray, features: NDArray, count: int) -> ProductScan:
        unscaled = Measure.features(self, query[None].copy())[0]
        return ProductScan(unscaled, count, self.normalize, products.cosine)


def cosine(layout: Layout, normalize: bool) -> Angle:
    return (Correlation if normalize and layout.channels == 1 else Cosine)(layout, normalize)


class SimilBKernel(DotProduct):
    def __init__(self, layout: Layout, normalize: bool, spacing: int = 1) -> None:
        super().__init__(layout, normalize, products.similb_kernel, (0.0, 0.0, 0.0))
        stencil = Stencil.checked("discrete", spacing)
        stencil.require(layout.length)
        self.lag = stencil.reach

    def features(self, cases: NDArray) -> NDArray:
        cases = super().features(cases)
        return cases[:, :, self.lag :] - cases[:, :, : -self.lag]

    def product_scan(self, query: NDArray, features: NDArray, count: int) -> ProductScan:
        return ProductScan(features, count, self.normalize, self.formula, lag=self.lag)
