"""Vectors that are held to be summed against others, by the loops of `blocks`."""

from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, kernel
from ..runtime.scratch import aligned_empty
from . import blocks, norms
from .lanes import PANEL_BYTES, REGISTER_LANES, maximum, minimum, whole_lanes
from .special import HUGE, TINY


def as_vectors(features: NDArray) -> NDArray:
    return features.reshape(len(features), -1)


class Vectors:
    """float64 vectors, summed where they lie: for too few pairs to repay packing `Panels`."""

    precision: type = np.float64
    width = REGISTER_LANES
    """How many of them fill the lanes of a loop over their sums."""

    def __init__(self, vectors: NDArray) -> None:
        self._vectors = vectors
        self.rounding = blocks.rounding(vectors.shape[1], np.float64, blocks.FEW_DEPTH)

    def sums(
        self,
        left: NDArray,
        first: int,
        out: NDArray,
        combine: Kernel = blocks.product,
        norm: norms.Norm = norms.PLAIN_SUM,
        p: float = 1.0,
    ) -> NDArray:
        """Fill `out` from `left` and the vectors from `first` on, repeating the last to its end."""
        right = self._vectors[first : first + out.shape[1]]
        blocks.few_pair_sums(combine, norm, len(right) > 1)(left, right, p, out)
        return out


class Panels(Vectors):
    """Vectors laid out across lanes, less a `centre` and times a `gain`.

    Those that meet them must have the same `precision`.
    """

    def __init__(
        self,
        vectors: NDArray,
        precision: type = np.float64,
        centre: NDArray | None = None,
        gain: float = 1.0,
        *,
        triangular: bool = False,
    ) -> None:
        self.precision, self._triangular, length = precision, triangular, vectors.shape[1]
        self.rounding = blocks.rounding(length, precision)
        self.width = PANEL_BYTES // np.dtype(precision).itemsize
        self._panels = aligned_empty(
            (-(-len(vectors) // self.width), length, self.width), precision
        )
        centre = np.zeros(length) if centre is None else centre
        blocks.pack(precision)(vectors, centre, gain, self._panels)

    def __reduce__(self) -> NoReturn:
        raise TypeError("Panels depend on the machine's vector width, so they cannot be sent.")

    def part(self, first: int, count: int) -> NDArray:
        """The panels of `count` vectors from `first`."""
        return self._panels[first // self.width : -(-(first + count) // self.width)]

    def sums(
        self,
        left: NDArray,
        first: int,
        out: NDArray,
        combine: Kernel = blocks.product,
        norm: norms.Norm = norms.PLAIN_SUM,
        p: float = 1.0,
    ) -> NDArray:
        panels = self.part(first, out.shape[1])
        blocks.pair_sums(combine, norm, self.precision, self._triangular)(left, panels, p, out)
        return out


def hold(vectors: NDArray, few: bool) -> Vectors:
    return Vectors(vectors) if few else Panels(vectors)


def padded(values: NDArray) -> NDArray:
    """Values by case, on the last axis, with the last case repeated as in `Panels`."""
    count = values.shape[-1]
    return values.take(np.minimum(np.arange(whole_lanes(count)), count - 1), axis=-1)


def roots(
    sums: NDArray, p: float = 2.0, gain: float = 1.0, limits: tuple[float, float] = (TINY, HUGE)
) -> NDArray:
    """Sums of p-th powers, turned in place into norms, or outside the `limits` into NaN."""
    blocks.take_roots(norms.norm_of_order(p))(p, gain, limits, sums.reshape(-1))
    return sums


@kernel
def _median_of_three(a: NDArray, b: NDArray, c: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        out[i] = maximum(minimum(a[i], b[i]), minimum(maximum(a[i], b[i]), c[i]))


def middle(vectors: NDArray) -> NDArray:
    """The median of three of the vectors, by element: a centre that no one spike moves."""
    centre = np.empty(vectors.shape[1])
    _median_of_three(*(vectors[len(vectors) * share // 6] for share in (1, 3, 5)), centre)
    return centre
