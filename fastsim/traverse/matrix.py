"""Walks the pairs of two collections in blocks, and keeps every distance or only the nearest."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..runtime.pool import Pool, checkpoint, spans
from ..runtime.scratch import Scratch
from ..simd.lanes import whole_lanes
from . import heaps as nearest
from . import tiles

_MOST_COLUMNS = 1024
_GROUP = 4  # rows that the kernels take at once
_WORTH_A_READ = 16  # rows that repay a pass over the grid
_FEWEST_TASKS = 4
_THIN, _THIN_TILES = 16, 4  # with fewer held cases than this, a task needs so many tiles of others
_LONG = 1000  # values: preparing such cases costs more than to transpose their block


class Best(NamedTuple):
    """For each query, a heap of the best cases so far."""

    keys: NDArray
    indices: NDArray

    @classmethod
    def empty(cls, queries: int, k: int) -> "Best":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), nearest.EMPTY))

    def ordered(self, k: int) -> "Best":
        """The best `k` of each row, best first, and so no longer heaps."""
        if self.keys.shape[1] == 1:
            return self
        order = np.lexsort((self.indices, self.keys))[:, :k]
        return Best(*(np.take_along_axis(each, order, axis=1) for each in self))


class Rows(Protocol):
    """Some cases, ready to meet a grid's from `first` to `last`.

    A result may have spare columns after those, and lasts only until the next.
    """

    def block(self, first: int, last: int) -> NDArray:
        """The keys, to the measure's tolerance."""

    def candidates(
        self, first: int, last: int, best: Best, *, by_column: bool = False, own: int | None = None
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The rows, cases and exact keys of the pairs that may enter `best`.

        `best` has a heap for each row, or if `by_column` for each of these cases. Row i skips
        case `own` + i.
        """


class Grid(Protocol):
    """A collection under a measure, held whole, for other cases to meet."""

    count: int
    cost: float
    """Of one pair."""
    row_cost: float
    """Of preparing a case to meet it."""
    pick_cost: float
    """Of settling one query's nearest case."""
    grain: int
    """A span of its cases must start at a multiple of this."""

    def rows(self, cases: Cases, start: int, stop: int, scratch: Scratch) -> Rows: ...

    def own_rows(self, start: int, stop: int, scratch: Scratch) -> Rows: ...


BlockValues = Callable[[Any, int, int], NDArray]
"""What a matrix holds, from `Rows` and a span of the grid's cases, as in `Rows.block`."""


def is_lopsided(few: Cases, many: Cases) -> bool:
    """Whether to hold the `few` and read the `many` in pieces, though these are the columns."""
    is_long = many.channels * many.lengths[-1] > _LONG
    return many.count > (1.5 if is_long else 4) * few.count


def _whole_groups(rows: int) -> int:
    return rows + -rows % _GROUP


def _block_shape(cases: Cases, grid: Grid, extra_cost: float = 0) -> tuple[int, int]:
    """The rows of a task, and the columns that they meet at a time. Each row may cost extra."""
    size = cases.channels * cases.lengths[-1]
    cost = grid.cost + (grid.row_cost + extra_cost) / grid.count
    cells = tiles.tile_length(cases.count * grid.count, 1, 0, cost)
    columns = min(whole_lanes(min(grid.count, max(cells // _GROUP, 1))), _MOST_COLUMNS)
    if grid.count < _THIN:
        in_cache = max(_THIN_TILES * tiles.TILE_LENGTH // size, _GROUP)
    else:
        in_cache = max(tiles.TILE_LENGTH // size, _WORTH_A_READ)
    rows = min(cells // min(columns, grid.count), in_cache)
    if grid.cost <= size:  # then reading the grid takes longer than the sums of a few rows
        share = _whole_groups(cases.count // _FEWEST_TASKS)
        rows = max(rows, min(share, _WORTH_A_READ, tiles.LONGEST_TASK // (size * columns)))
    rows = max(rows - rows % _GROUP, 1)
    tasks = math.ceil(cases.count / rows)
    return min(_whole_groups(math.ceil(cases.count / tasks)), rows), columns


def _column_spans(first: int, total: int, step: int) -> Iterator[tuple[int, int]]:
    for start in range(first, total, step):
        checkpoint()
        yield start, min(start + step, total)


def fill(
    cases: Cases,
    grid: Grid,
    values: BlockValues,
    write: Callable[[int, int, int, NDArray], None],
    pool: Pool,
    *,
    upper: bool,
) -> None:
    """`write(row, first, last, block)` all blocks.

    If `upper`, the cases are the grid's own, and only blocks that reach the diagonal are written.
    """
    height, width = _block_shape(cases, grid)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = (grid.own_rows if upper else partial(grid.rows, cases))(start, stop, scratch)
        origin = start - start % grid.grain if upper else 0
        # With `upper`, the first block holds all of these rows' square on the diagonal.
        step = max(width, whole_lanes(stop - origin)) if upper else width
        for first, last in _column_spans(origin, grid.count, step):
            with np.errstate(over="ignore"):
                write(start, first, last, values(rows, first, last))

    pool.run(task, spans(cases.count, height), unit="cases")


def nearest_in_grid(queries: Cases, grid: Grid, best: Best, pool: Pool, own: bool) -> None:
    """Find each query's best cases in the grid. If those are its `own`, each skips itself."""
    height, width = _block_shape(queries, grid, grid.pick_cost)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = (grid.own_rows if own else partial(grid.rows, queries))(start, stop, scratch)
        mine = Best(best.keys[start:stop], best.indices[start:stop])
        for first, last in _column_spans(0, grid.count, width):
            found = rows.candidates(first, last, mine, own=start if own else None)
            nearest.offer_all(*found, *mine)

    pool.run(task, spans(queries.count, height), unit="cases")


def nearest_to_grid(cases: Cases, grid: Grid, best: Best, pool: Pool) -> None:
    """Find the best of many `cases` for each of the few queries that the grid holds."""
    height, width = _block_shape(cases, grid)

    def task(start: int, stop: int, scratch: Scratch) -> list:
        rows, found = grid.rows(cases, start, stop, scratch), []
        for first, last in _column_spans(0, grid.count, width):
            # The worst key so far only ever falls, so it is safe to read while others merge.
            known = Best.empty(last - first, best.keys.shape[1])
            known.indices[:] = best.indices[first:last, :1]
            known.keys[:] = best.keys[first:last, :1]
            case, query, keys = rows.candidates(first, last, known, by_column=True)
            found.append((query, case + start, keys))
        return found

    def collect(found: list) -> None:
        for each in found:
            nearest.offer_all(*each, *best)

    pool.run(task, spans(cases.count, height), collect, "cases")
