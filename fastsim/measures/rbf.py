"""The RBF kernel and its distance, from Euclidean distances."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..simd.lanes import sqrt, where
from ..simd.special import exp_and_less_one


@kernel
def values(keys: NDArray, gain: float) -> None:
    """Turn Euclidean distances into the RBF kernel, in place. `gain` is the root of gamma."""
    for i in range(len(keys)):
        scaled = keys[i] * gain
        keys[i] = exp_and_less_one(-scaled * scaled)[0]


@kernel
def distances(keys: NDArray, gain: float) -> None:
    """`values`, but for the distances in the kernel's feature space.

    An infinite key stays, since it marks a window with a gap.
    """
    for i in range(len(keys)):
        scaled = keys[i] * gain
        distance = sqrt(-2.0 * exp_and_less_one(-scaled * scaled)[1])
        distance = where(scaled < 1e-100, np.sqrt(2.0) * scaled, distance)
        keys[i] = where(keys[i] < np.inf, distance, np.inf)
