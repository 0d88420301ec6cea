"""Collections laid out for block-by-block comparison: the part that all families share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.cases import Cases
from ..engine.matrix import Best, rule_out_diagonal
from ..engine.scratch import Scratch
from ..jit import blocks, norms
from ..jit.compiler import Kernel
from ..jit.lanes import PANEL_BYTES, whole_lanes

_FEW = 50


class Panels:
    """Vectors in the layout of `jit.blocks`, to be summed against others."""

    def __init__(self, vectors: NDArray, precision: type = np.float64) -> None:
        self.precision, self._name = precision, np.dtype(precision).name
        self.rounding = blocks.rounding(vectors.shape[1], precision)
        self._count, self._width = len(vectors), PANEL_BYTES // np.dtype(precision).itemsize
        shape = whole_lanes(len(vectors)) // self._width, vectors.shape[1], self._width
        self._panels = Scratch().array("panels", shape, precision)
        blocks.pack(self._name)(vectors, self._panels)

    def part(self, first: int, count: int) -> NDArray:
        """The panels of `count` vectors from `first`, less any that hold only padding."""
        return self._panels[
            first // self._width : -(-min(first + count, self._count) // self._width)
        ]

    def sums(
        self,
        left: NDArray,
        first: int,
        out: NDArray,
        combine: Kernel = blocks.product,
        norm: norms.Norm = norms.PLAIN_SUM,
        p: float = 1.0,
    ) -> NDArray:
        """Fill `out` from `left`, in this precision, and the vectors from `first` on."""
        panels = self.part(first, out.shape[1])
        blocks.pair_sums(combine, norm, self._name)(left, panels, p, out)
        if (done := len(panels) * self._width) < out.shape[1]:
            out[:, done:] = out[:, done - 1, None]
        return out


def are_few(held: int, others: int) -> bool:
    """Whether `few_sums` is quicker on so many vectors than to lay them out as `Panels`."""
    return held * others <= _FEW * (held + others)


def few_sums(
    left: NDArray,
    right: NDArray,
    combine: Kernel = blocks.product,
    norm: norms.Norm = norms.PLAIN_SUM,
    p: float = 1.0,
) -> NDArray:
    """What `Panels.sums` gives, from two sets of features as they lie."""
    out = np.empty((len(left), len(right)))
    sums = blocks.few_pair_sums(combine, norm, len(right) > 1)
    sums(left.reshape(len(left), -1), right.reshape(len(right), -1), p, out)
    return out


def padded(values: NDArray) -> NDArray:
    """Values by case, on the last axis, with the last case repeated as in `Panels`."""
    count = values.shape[-1]
    return values.take(np.minimum(np.arange(whole_lanes(count)), count - 1), axis=-1)


class Grid:
    """Held cases with no fast path: each pair is computed directly."""

    def __init__(self, measure: Any, features: NDArray, single: bool) -> None:
        self.measure, self.features, self.count = measure, features, len(features)
        self.cost, self.tolerance = measure.block_cost, measure.tolerance(single)

    def prepare(self, features: NDArray, scratch: Scratch) -> Any:
        """What `bracket` needs of the other cases. None means that there is no fast path."""
        return None

    def bracket(self, prepared: Any, first: int, bounds: NDArray) -> None:
        raise NotImplementedError

    def bracket_nearest(
        self, prepared: Any, first: int, bounds: NDArray, best: Best, own: int | None
    ) -> None:
        self.bracket(prepared, first, bounds)

    def rows(self, cases: Cases, start: int, stop: int, scratch: Scratch) -> "Rows":
        return Rows(self, self.measure.case_features(cases, start, stop, scratch), scratch)


class Rows:
    def __init__(self, grid: Grid, features: NDArray, scratch: Scratch) -> None:
        self.grid, self.features, self.tolerance = grid, features, grid.tolerance
        with np.errstate(all="ignore"):  # what overflows leaves its brackets open
            self.prepared = grid.prepare(features, scratch)
        self.has_fast_path = self.prepared is not None

    def bracket(
        self, first: int, bounds: NDArray, best: Best | None = None, own: int | None = None
    ) -> None:
        with np.errstate(all="ignore"):
            if best is None:
                self.grid.bracket(self.prepared, first, bounds)
            else:
                self.grid.bracket_nearest(self.prepared, first, bounds, best, own)
        rule_out_diagonal(bounds, own)

    def block(self, first: int, last: int) -> NDArray:
        return self.grid.measure.compare_all(self.features, self.grid.features[first:last])

    def keys(self, i: NDArray, j: NDArray) -> NDArray:
        return self.grid.measure.compare(self.features, i, self.grid.features, j)
