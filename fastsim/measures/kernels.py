"""Distances in a kernel's feature space: √(K(x, x) + K(y, y) − 2·K(x, y))."""

import functools

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..aligned import energy
from ..aligned.stencil import Stencil
from ..runtime.compiler import Kernel, inline, kernel
from ..simd import sliding
from ..simd.lanes import LANES, absolute, add, fill, load, maximum, sqrt, store, where
from ..simd.scaling import is_sound, pair_gain
from ..simd.special import HUGE, TINY
from . import formulas
from .base import BoundMeasure, Layout
from .formulas import Parameters, Sums

_HIGHEST_DEGREE = 100
# The rows of the array that gathers the sums of many pairs, for a formula to take at once.
_APART, _XY, _XX, _YY, _GAP, _GAMMA, _UNIT = _ROWS = range(7)


@inline
def _direct_sums(x: NDArray, y: NDArray, gain: float) -> tuple[float, ...]:
    """The fields of `Sums` up to `gap`."""
    apart = xy = xx = yy = gap = 0.0
    for row in range(x.shape[0]):
        for n in range(x.shape[1]):
            a, b = x[row, n] * gain, y[row, n] * gain
            apart, gap = add(apart, (a - b) * (a - b)), add(gap, (a - b) * (a + b))
            xy, xx, yy = add(xy, a * b), add(xx, a * a), add(yy, b * b)
    return apart, xy, xx, yy, gap


@functools.cache
def _product_pairs(formula: Kernel) -> Kernel:
    """A kernel for the distance from `left[i]` to `right[j]`, for each listed i and j."""
    # Sums out of range are taken again at another scale. A bounded kernel has an answer even if
    # they overflow. One that is linear near 0 has a distance in proportion to minute samples.
    bounded = formula in (formulas.similb_kernel, formulas.sigmoid)
    linear_near_zero = formula in (formulas.polynomial, formulas.sigmoid)

    def pairs(
        left: NDArray,
        i: NDArray,
        right: NDArray,
        j: NDArray,
        params: Parameters,
        work: NDArray,
        out: NDArray,
    ) -> None:
        zero = fill(work, 0.0)
        for first in range(0, len(out), LANES):
            count = min(LANES, len(out) - first)
            for lane in range(count):
                x, y = left[i[first + lane]], right[j[first + lane]]
                sums, gamma, unit = _direct_sums(x, y, 1.0), params[0], 1.0
                if linear_near_zero and sums[_XX] + sums[_YY] <= TINY:
                    unit = 1e100 / pair_gain(x, y)
                    sums = _direct_sums(x, y, 1 / unit)
                elif bounded and not is_sound(sums[_XX] + sums[_YY]):
                    gain = pair_gain(x, y)
                    sums, gamma = _direct_sums(x, y, gain), min(gamma / gain / gain, HUGE)
                for row in range(len(sums)):
                    work[row, lane] = sums[row]
                work[_GAMMA, lane], work[_UNIT, lane] = gamma, unit
            apart, xy = load(work, (_APART, 0)), load(work, (_XY, 0))
            xx, yy, gap = load(work, (_XX, 0)), load(work, (_YY, 0)), load(work, (_GAP, 0))
            lanes = Sums(apart, xy, xx, yy, gap, zero, zero, 0.0)
            square = formula(lanes, (load(work, (_GAMMA, 0)), params[1], params[2]))[0]
            root = load(work, (_UNIT, 0)) * sqrt(maximum(square, 0.0))
            store(work, (0, 0), where(absolute(square) < np.inf, root, np.inf))
            for lane in range(count):
                out[first + lane] = work[0, lane]

    return kernel(pairs, formula)


def checked_gamma(gamma: float | None, layout: Layout) -> float:
    return 1 / layout.size if gamma is None else checks.positive("gamma", gamma)


class KernelDistance(BoundMeasure):
    """For a kernel that is a function of dot products. The key is the root of its `formula`."""

    formula = staticmethod(formulas.euclidean)
    params: Parameters = 1.0, 0.0, 0.0

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        keys, work = np.empty(len(i)), np.ones((len(_ROWS), LANES))
        _product_pairs(self.formula)(left, i, right, j, self.params, work, keys)
        return keys

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        """The kernel's values, in place of the products of rows and columns with these squares."""
        raise NotImplementedError


class Polynomial(KernelDistance):
    """K = (gamma·⟨x, y⟩ + coef0) ** degree."""

    formula = staticmethod(formulas.polynomial)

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
        self.params = checked_gamma(gamma, layout), checks.number("coef0", coef0), whole

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        gamma, coef0, degree = self.params
        base, xy[...] = gamma * xy + coef0, 1
        for _ in range(int(degree)):
            xy *= base
        return xy


class Sigmoid(KernelDistance):
    """K = tanh(gamma·⟨x, y⟩ + coef0)."""

    formula = staticmethod(formulas.sigmoid)

    def __init__(
        self, layout: Layout, normalize: bool, gamma: float | None = None, coef0: float = 1
    ) -> None:
        super().__init__(layout, normalize)
        self.params = checked_gamma(gamma, layout), checks.number("coef0", coef0), 0.0

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        xy *= self.params[0]
        xy += self.params[1]
        return np.tanh(xy, out=xy)


class SimilBKernel(KernelDistance):
    """K = √2·⟨x, y⟩ / √(‖x‖⁴ + ‖y‖⁴) of the slopes, which are differences over `lag` samples."""

    formula = staticmethod(formulas.similb_kernel)

    def __init__(self, layout: Layout, normalize: bool, spacing: int = 1) -> None:
        super().__init__(layout, normalize)
        stencil = Stencil.checked("discrete", spacing)
        stencil.require(layout.length)
        self.lag = stencil.reach

    def features(self, cases: NDArray) -> NDArray:
        cases = super().features(cases)
        slopes = np.empty((*cases.shape[:2], cases.shape[2] - self.lag))
        sliding.differences(cases.reshape(-1, cases.shape[2]), slopes.reshape(-1, slopes.shape[2]))
        return slopes

    def kernel(self, xy: NDArray, xx: NDArray, yy: NDArray) -> NDArray:
        energy.kernel_matrix(xy, xx, yy)
        return xy
