"""A collection that is held for block-by-block comparison: the part that all families share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.cases import Cases
from ..engine.matrix import Best, rule_out_diagonal
from ..engine.scratch import Scratch
from ..jit.lanes import LANES, whole_lanes
from .vectors import are_few


class Needs(NamedTuple):
    """What a grid is made for."""

    single: bool
    """float32 accuracy is enough."""
    shortlist: bool
    """Brackets may be wide, since they only choose the pairs to compute."""
    few: bool
    """So few cases meet that panels would not pay."""

    @classmethod
    def of(cls, held: int, others: int, single: bool, shortlist: bool = False) -> "Needs":
        # A product in panels takes half the work of a difference, so panels pay sooner.
        return cls(single, shortlist, tiles.DIRECT_WORK > 0 and are_few(2 * held, 2 * others))


class Grid:
    """Held cases with no fast path: each pair is computed directly."""

    def __init__(self, measure: Any, features: NDArray, needs: Needs) -> None:
        self.measure, self.features, self.count = measure, features, len(features)
        self.cost, self.tolerance = measure.block_cost, measure.tolerance(needs.single)
        self.grain = whole_lanes(1) if needs.single or not needs.few else LANES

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
        self.slack = grid.measure.block_slack
        with np.errstate(all="ignore"):  # what overflows leaves its brackets open
            self.prepared = grid.prepare(features, scratch)
        self.has_fast_path = self.prepared is not None

    def columns(self, count: int) -> int:
        return count + -count % self.grid.grain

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
