"""A collection that is held for block-by-block comparison: the part that all families share."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..fast.sums.vectors import are_few
from ..runtime.scratch import Scratch
from . import brackets, tiles
from . import heaps as nearest
from .brackets import HIGH, LOW
from .matrix import Best
from .writers import write_transposed

_HEAP_COST = 400


class Needs(NamedTuple):
    """What a grid is made for."""

    single: bool
    """float32 accuracy is enough."""
    shortlist: bool
    """Brackets may be wide, since they only choose the pairs to compute."""
    few: bool
    """So few cases meet that panels would not pay."""

    @classmethod
    def of(cls, held: NDArray, others: int, single: bool, shortlist: bool = False) -> "Needs":
        return cls(
            single, shortlist, tiles.DIRECT_WORK > 0 and are_few(len(held), others, held[0].size)
        )


class Grid:
    """Held cases, whose keys come straight from `block`, or from brackets if it can `prepare`."""

    def __init__(self, measure: Any, features: NDArray, needs: Needs) -> None:
        self.measure, self.features, self.count = measure, features, len(features)
        self.cost, self.tolerance = measure.block_cost, measure.tolerance(needs.single)
        self.slack, self.grain = measure.block_slack, 1
        self.row_cost = measure.direct_cost if measure.overwrites else measure.layout.size
        self.pick_cost = measure.direct_cost + _HEAP_COST

    def room(self, rows: int, columns: int, scratch: Scratch, *planes: int) -> NDArray:
        """A work array for a block, with spare columns to fill the lanes."""
        return scratch.array("bounds", (*planes, rows, columns + -columns % self.grain))

    def block(self, features: NDArray, first: int, last: int, scratch: Scratch) -> NDArray:
        """`Measure.compare_all` with the held cases, within `slack`. It may add spare columns."""
        return self.measure.compare_all(features, self.features[first:last])

    def prepare(self, features: NDArray, scratch: Scratch) -> Any:
        """What `bracket` needs of the other cases, or None if it cannot take them."""
        return None

    def bracket(self, prepared: Any, first: int, bounds: NDArray) -> None:
        """Bound the keys with the held cases from `first` on, as (plane, row, column)."""
        raise NotImplementedError

    def bracket_nearest(
        self, prepared: Any, first: int, bounds: NDArray, best: Best, own: int | None
    ) -> None:
        """`bracket`, but a pair that cannot enter `best` may get infinite bounds.

        Row i with column `own` + i must not count towards that.
        """
        self.bracket(prepared, first, bounds)

    def rows(self, cases: Cases, start: int, stop: int, scratch: Scratch) -> "Rows":
        return Rows(self, self.measure.case_features(cases, start, stop, scratch), scratch)

    def own_rows(self, start: int, stop: int, scratch: Scratch) -> "Rows":
        return Rows(self, self.features[start:stop], scratch)


class UncheckedGrid(Grid):
    """For a measure that `shows_gaps`: it looks for one only in cases that leave a key open."""

    def rows(self, cases: Cases, start: int, stop: int, scratch: Scratch) -> "Rows":
        view = cases.view(start, stop)
        if view is None:
            return super().rows(cases, start, stop, scratch)
        return Rows(self, view, scratch, partial(cases.without_gaps, view, start))


class Rows:
    """The `engine.matrix.Rows` of every grid. If a key is open, `check` first looks for a gap."""

    def __init__(
        self, grid: Grid, features: NDArray, scratch: Scratch, check: Callable | None = None
    ) -> None:
        self._grid, self._features, self._scratch, self._check = grid, features, scratch, check
        with np.errstate(all="ignore"):  # what overflows leaves its brackets open
            self.prepared = grid.prepare(features, scratch)

    def room(self, columns: int, *planes: int) -> NDArray:
        return self._grid.room(len(self._features), columns, self._scratch, *planes)

    def _refuse_gaps(self) -> None:
        if self._check:
            self._check()

    def _keys(self, i: NDArray, j: NDArray) -> NDArray:
        return self._grid.measure.compare(self._features, i, self._grid.features, j)

    def block(self, first: int, last: int) -> NDArray:
        if self.prepared is None:
            low = high = self._grid.block(self._features, first, last, self._scratch)
        else:
            bounds = self.room(last - first, 2)
            with np.errstate(all="ignore"):
                self._grid.bracket(self.prepared, first, bounds)
            low, high = bounds[LOW], bounds[HIGH]
        loose = self._scratch.array("starts", (low.size,), np.int64)
        if found := brackets.midpoints(low.ravel(), high.ravel(), self._grid.tolerance, loose):
            self._refuse_gaps()
            i, j = np.divmod(loose[:found], low.shape[1])
            i, j = i[j < last - first], j[j < last - first]
            low[i, j] = self._keys(i, j + first)
        return low

    def candidates(
        self, first: int, last: int, best: Best, *, by_column: bool = False, own: int | None = None
    ) -> tuple[NDArray, NDArray, NDArray]:
        if self._grid.count == 1 and own is None and not by_column:  # nothing to choose from
            self._refuse_gaps()
            i, j = np.arange(len(self._features)), np.zeros(len(self._features), np.int64)
            return i, j, self._keys(i, j)
        diagonal, count = None if own is None else own - first, last - first
        if self.prepared is None:
            bounds, slack = self.block(first, last)[None], self._grid.slack
        else:
            bounds, slack = self.room(count, 2), 0.0
            with np.errstate(all="ignore"):
                if by_column:
                    self._grid.bracket(self.prepared, first, bounds)
                else:
                    self._grid.bracket_nearest(self.prepared, first, bounds, best, diagonal)
        if diagonal is not None:
            rows = np.arange(max(-diagonal, 0), min(len(self._features), count - diagonal))
            bounds[:, rows, rows + diagonal] = np.nan
        if by_column:
            by_query = self._scratch.array("by query", (len(bounds), count, len(self._features)))
            for plane, target in zip(bounds, by_query, strict=True):
                write_transposed(target, 0, 0, count, plane)
            j, i = self._shortlist(by_query, len(self._features), slack, best)
        else:
            i, j = self._shortlist(bounds, count, slack, best)
        is_exact = self.prepared is None and not slack
        return i, j + first, bounds[0, i, j] if is_exact else self._keys(i, j + first)

    def _shortlist(self, bounds: NDArray, count: int, slack: float, best: Best) -> NDArray:
        """The (query, column) pairs that may enter `best`, by a plane of keys or two of bounds."""
        pairs = self._scratch.array("pairs", (2, bounds[0].size), np.int64)
        trial = np.empty(best.keys.shape[1]), np.empty(best.keys.shape[1], np.int64)
        found = nearest.shortlist((bounds[0], bounds[-1]), count, slack, tuple(best), trial, pairs)
        return pairs[:, :found]
