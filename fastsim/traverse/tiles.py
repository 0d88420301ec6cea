"""A tile: a slice of a long series, and a place for what fast paths derive from it and share."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data import gaps
from ..data.clock import Holes
from ..data.series import RowSeries, Series
from ..runtime.scratch import Scratch
from ..simd.lanes import LANES, whole_lanes

Derived = TypeVar("Derived")


class Tile:
    """`rows` of finite samples for `span` windows, a whole number of lanes, and their overlap.

    Gaps are bridged, and the rows padded, with a held level, so no kernel meets a NaN or an edge.
    """

    def __init__(
        self, rows: NDArray, span: int, parts: int, scratch: Scratch, name: str = ""
    ) -> None:
        self.rows, self.span, self.parts, self.scratch = rows, span, parts, scratch
        self._gaps_before: NDArray | None = None
        self._holes: Holes | None = None
        self.filled = rows.shape[1]
        """How many samples come before the padding."""
        self._name = name
        self._derived: dict[Hashable, tuple] = {}

    @classmethod
    def read(
        cls,
        series: Series,
        start: int,
        stop: int,
        overlap: int,
        scratch: Scratch,
        *,
        copy: bool = True,
    ) -> "Tile":
        """Without `copy`, the rows may be the series' own memory, padded with its next samples."""
        span = whole_lanes(stop - start)
        padded = whole_lanes(span + overlap + 2 * LANES)
        stop, gaps_before = min(stop + overlap, series.length), None
        rows = (
            None if copy or start + padded > series.length else series.view(start, start + padded)
        )
        if rows is None or gaps.has_gaps(rows):
            rows = scratch.array("rows", (series.rows, padded))
            series.read(start, stop, rows[:, : stop - start])
            rows[:, stop - start :] = rows[:, stop - start - 1, None]
            if gaps.has_gaps(rows):
                gaps_before = scratch.array("gaps", (padded + 1,), np.int64)
                gaps.bridge_gaps(rows, gaps_before)
        tile = cls(rows, span, series.parts, scratch)
        tile.filled, tile._gaps_before = stop - start, gaps_before
        tile._holes = series.holes and series.holes.within(start, stop)
        return tile

    def part(self, first: int, count: int, overlap: int, scratch: Scratch) -> "Tile":
        """A tile of only `count` of these windows."""
        source = RowSeries(self.rows, self.parts)
        source.length, source.holes = self.filled, self._holes
        tile = Tile.read(source, first, first + count, overlap, scratch)
        if self._gaps_before is not None:
            times = np.arange(first, first + tile.rows.shape[1] + 1)
            tile._gaps_before = self._gaps_before.take(times, mode="clip")
        return tile

    def blocked(self, length: int) -> NDArray | None:
        """Which windows of this `length` touch a gap or span a hole in time, if any may."""
        blocked = self._holes.spanned(length, self.span) if self._holes else None
        if self._gaps_before is None:
            return blocked
        touched = self.array("touched", self.span, dtype=bool)
        gaps.mark_touched(self._gaps_before, length, touched)
        return touched if blocked is None else touched | blocked

    def array(self, name: Hashable, *shape: int, dtype: type = np.float64) -> NDArray:
        return self.scratch.array((self._name, name), shape, dtype)

    def derive(self, name: Hashable, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """`compute()`, shared by successive callers that give the same `name` and `key`."""
        last = self._derived.get(name)
        if last is None or last[0] != key:
            last = self._derived[name] = key, compute()
        return last[1]
