"""1 − SimilB as a distance."""

import math

import numpy as np
from numpy.typing import NDArray

from ..aligned.energy import combine_energies, cross_energy, similb_ratio, sum_defined
from ..aligned.stencil import Scheme, Stencil
from ..runtime.compiler import kernel
from ..simd.scaling import is_sound, pair_gain
from .base import BoundMeasure, Layout


@kernel
def _similb_pairs(
    left: NDArray,
    i: NDArray,
    right: NDArray,
    j: NDArray,
    stencil: tuple[int, bool],
    work: tuple[NDArray, NDArray],
    out: NDArray,
) -> None:
    """1 − SimilB of `left[i]` and `right[j]`. `work` has room for three Ψ and for one pair."""
    spacing, symmetric = stencil
    energies, copies = work
    for index in range(len(out)):
        x, y = left[i[index]], right[j[index]]
        for is_rescaled in (False, True):
            cross_energy(x, y, spacing, symmetric, 1.0, energies[0])
            cross_energy(x, x, spacing, symmetric, 1.0, energies[1])
            cross_energy(y, y, spacing, symmetric, 1.0, energies[2])
            combine_energies(energies[1], energies[2])
            numerator = sum_defined(energies[0], energies[1])[0]
            denominator, defined = sum_defined(energies[1], energies[1])
            if is_rescaled or (is_sound(denominator) and defined == energies.shape[1]):
                break
            gain = pair_gain(x, y)
            for row in range(x.shape[0]):
                for n in range(x.shape[1]):
                    copies[0, row, n], copies[1, row, n] = x[row, n] * gain, y[row, n] * gain
            x, y = copies[0], copies[1]
        out[index] = 1.0 - similb_ratio(numerator, denominator)


class SimilB(BoundMeasure):
    """SimilB can exceed 1 on noise, so the distance has no lower limit."""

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
        _similb_pairs(left, i, right, j, stencil, work, keys)
        return keys

    def kernel_values(self, keys: NDArray) -> NDArray:
        return 1 - keys
