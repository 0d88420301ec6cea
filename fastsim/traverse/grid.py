"""A collection that is held for other cases to meet. Each fast path for a matrix is a subclass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..measures.base import BoundMeasure
from ..runtime.scratch import Scratch
from . import brackets, heaps
from .heaps import Best
from .probe import Costs
from .writers import write_transposed

ANOTHER_ORDER = 1e-8
"""The most by which the order of a sum changes a key, relatively."""
ToVectors = Callable[[NDArray], NDArray]
"""Gives, for the features of each case, the one vector that a path sums over."""


class Held(NamedTuple):
    """What a grid is made for."""

    measure: BoundMeasure
    features: NDArray
    single: bool
    """Whether float32 accuracy is enough."""
    few: bool
    """Whether so few cases meet that packing them into panels would not pay."""
    are_samples: bool
    """Whether the features are the samples themselves."""
    costs: Costs


class Grid:
    """The direct path: it compares every pair by the definition."""

    grain = 1
    """A span of the held cases must start at a multiple of this."""
    slack = 0.0
    """By how much a key from `estimate` may differ from the definition's, relatively."""
    is_exact = False
    """Whether `estimate` gives final values, which need not be keys."""
    shows_gaps = False
    """Whether a case with a gap leaves its keys open, so that others need no check for one."""
    sifts = False
    """Whether `sift` is worth trying."""

    def __init__(self, job: Held) -> None:
        self.measure, self.features, self.count = job.measure, job.features, len(job.features)
        self.tolerance, self.direct_cost = brackets.tolerance(job.single), job.costs.window
        self.cost = job.costs.pair
        self.row_cost = job.measure.layout.size if job.are_samples else job.costs.window

    def prepare(self, features: NDArray, scratch: Scratch) -> Any:
        """What `estimate` needs of the other cases, for all the spans that they meet."""

    def estimate(self, rows: "Rows", first: int, last: int) -> NDArray:
        """`(plane, row, column)` for the held cases from `first` to `last`, and spare columns.

        One plane holds keys, with NaN for those left open. Two hold brackets.
        """
        pairs = np.empty((2, len(rows.features), last - first), np.int64)
        pairs[0], pairs[1] = np.arange(len(rows.features))[:, None], np.arange(first, last)
        return rows.keys(pairs[0].ravel(), pairs[1].ravel()).reshape(1, *pairs.shape[1:])

    def estimate_nearest(
        self, rows: "Rows", first: int, last: int, best: Best, own: int | None
    ) -> NDArray:
        """`estimate`, but a pair that cannot enter `best` may get infinite bounds.

        Row i with column `own` + i must not count towards that.
        """
        return self.estimate(rows, first, last)

    def sift(
        self, rows: "Rows", first: int, last: int, limits: NDArray, by_column: bool
    ) -> NDArray | None:
        """The (row, column) pairs whose keys may be within the `limits`, if they are few.

        There is a limit for each row, or if `by_column` for each of these held cases.
        """
        return None


class Rows:
    """Some cases, ready to meet a grid's. A result lasts only until the next.

    If they are not yet checked for gaps, `refuse_gaps` does that.
    """

    def __init__(
        self,
        grid: Grid,
        features: NDArray,
        scratch: Scratch,
        refuse_gaps: Callable[[], object] = lambda: None,
    ) -> None:
        self.features, self.scratch = features, scratch
        self._grid, self._refuse_gaps = grid, refuse_gaps
        self.prepared = grid.prepare(features, scratch)
        self.sketches: NDArray | None = None
        """What `sift` keeps from one span to the next."""

    def room(self, planes: int, columns: int) -> NDArray:
        """A work array for `estimate`, with spare columns to fill the lanes."""
        width = columns + -columns % self._grid.grain
        return self.scratch.array("bounds", (planes, len(self.features), width))

    def keys(self, i: NDArray, j: NDArray) -> NDArray:
        return self._grid.measure.compare(self.features, i, self._grid.features, j)

    def block(self, first: int, last: int) -> NDArray:
        """The keys with the held cases from `first` to `last`, and perhaps spare columns."""
        planes = self._grid.estimate(self, first, last)
        return planes[0] if self._grid.is_exact else self._settled(planes, first, last)

    def _settled(self, planes: NDArray, first: int, last: int) -> NDArray:
        low, high = planes[0], planes[-1]
        loose = self.scratch.array("starts", (low.size,), np.int64)
        if found := brackets.midpoints(low.ravel(), high.ravel(), self._grid.tolerance, loose):
            self._refuse_gaps()
            i, j = np.divmod(loose[:found], low.shape[1])
            i, j = i[j < last - first], j[j < last - first]
            low[i, j] = self.keys(i, j + first)
        return low

    def sifted(
        self,
        first: int,
        last: int,
        limits: NDArray,
        *,
        by_column: bool = False,
        own: int | None = None,
    ) -> tuple[NDArray, NDArray, NDArray] | None:
        """What `candidates` gives, from the heaps' worst keys alone, if those leave few pairs."""
        pairs = self._grid.sift(self, first, last, limits, by_column)
        if pairs is None:
            return None
        if own is not None:
            pairs = pairs[:, pairs[0] + own != pairs[1] + first]
        i, j = np.ascontiguousarray(pairs[0]), pairs[1] + first
        return i, j, self.keys(i, j)

    def candidates(
        self, first: int, last: int, best: Best, *, by_column: bool = False, own: int | None = None
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The rows, held cases and exact keys of the pairs that may enter `best`.

        `best` has a heap for each row, or if `by_column` for each of these held cases. Row i skips
        case `own` + i.
        """
        grid, height, width = self._grid, len(self.features), last - first
        if grid.count == 1 and own is None and not by_column:  # nothing to choose from
            self._refuse_gaps()
            i, j = np.arange(height), np.zeros(height, np.int64)
            return i, j, self.keys(i, j)
        diagonal = None if own is None else own - first
        if by_column:
            planes = grid.estimate(self, first, last)
        else:
            planes = grid.estimate_nearest(self, first, last, best, diagonal)
        slack = grid.slack if len(planes) == 1 else 0.0
        if len(planes) == 1:
            self._settled(planes, first, last)
        if diagonal is not None:
            rows = np.arange(max(-diagonal, 0), min(height, width - diagonal))
            planes[:, rows, rows + diagonal] = np.nan
        if by_column:
            by_query = self.scratch.array("by query", (len(planes), width, height))
            for plane, target in zip(planes, by_query, strict=True):
                write_transposed(target, 0, 0, width, plane)
            j, i = self._shortlist(by_query, height, slack, best)
        else:
            i, j = self._shortlist(planes, width, slack, best)
        is_final = len(planes) == 1 and not slack
        return i, j + first, planes[0, i, j] if is_final else self.keys(i, j + first)

    def _shortlist(self, planes: NDArray, count: int, slack: float, best: Best) -> NDArray:
        """The (query, column) pairs that may enter `best`."""
        pairs = self.scratch.array("pairs", (2, planes[0].size), np.int64)
        trial = np.empty(best.keys.shape[1]), np.empty(best.keys.shape[1], np.int64)
        found = heaps.shortlist((planes[0], planes[-1]), count, slack, tuple(best), trial, pairs)
        return pairs[:, :found]
