"""The RBF kernel and its distance, from Euclidean distances."""

import math

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import sqrt, where
from ..simd.special import exp_and_less_one
from .base import Layout
from .kernels import checked_gamma
from .norms import Minkowski


@kernel
def _values(keys: NDArray, gain: float) -> None:
    """Turn Euclidean distances into the RBF kernel, in place. `gain` is the root of gamma."""
    for i in range(len(keys)):
        scaled = keys[i] * gain
        keys[i] = exp_and_less_one(-scaled * scaled)[0]


@kernel
def _distances(keys: NDArray, gain: float) -> None:
    """`_values`, but for the distances in the kernel's feature space.

    An infinite key stays, since it marks a window with a gap.
    """
    for i in range(len(keys)):
        scaled = keys[i] * gain
        distance = sqrt(-2.0 * exp_and_less_one(-scaled * scaled)[1])
        # Where the square would underflow, 2 − 2·exp(−s²) is 2s².
        distance = where(scaled < 1e-100, np.sqrt(2.0) * scaled, distance)
        keys[i] = where(keys[i] < np.inf, distance, np.inf)


class Rbf(Minkowski):
    """Ranks by Euclidean distance, since the exponential turns far pairs into ties."""

    def __init__(self, layout: Layout, normalize: bool, gamma: float | None = None) -> None:
        super().__init__(layout, normalize)
        self.gamma = checked_gamma(gamma, layout)

    def distances(self, keys: NDArray) -> NDArray:
        keys = np.ascontiguousarray(keys)
        _distances(keys.reshape(-1), math.sqrt(self.gamma))
        return keys

    def key_of(self, distance: float) -> float:
        if distance >= math.sqrt(2):
            return math.inf
        scaled = math.sqrt(-math.log1p(-distance * distance / 2))
        return max(scaled, distance / math.sqrt(2)) / math.sqrt(self.gamma)

    def kernel_values(self, keys: NDArray) -> NDArray:
        _values(keys.reshape(-1), math.sqrt(self.gamma))
        return keys
