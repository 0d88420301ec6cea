"""Walks the pairs of two collections in blocks, and keeps every distance or only the nearest."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..jit import brackets, nearest, samples
from ..jit.brackets import LOW
from ..jit.compiler import Kernel
from ..jit.lanes import whole_lanes
from . import tiles
from .cases import Cases
from .pool import Pool, checkpoint, spans
from .scratch import Scratch

_MOST_COLUMNS = 1024
_THIN = 16  # held cases: with fewer, a tile of the others is too little work for a task
_LOPSIDED = 4  # a collection this many times the other's size is the one to read in pieces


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
    """Some cases, ready to meet a grid's."""

    has_fast_path: bool
    tolerance: float
    slack: float
    """How far `block` may differ from `keys`, relatively. Only `keys` can settle a tie."""

    def columns(self, count: int) -> int:
        """How many columns the bounds on `count` of the grid's cases need, to fill whole lanes."""

    def bracket(
        self, first: int, bounds: NDArray, best: Best | None = None, own: int | None = None
    ) -> None:
        """Bound the keys with the grid's cases from `first` on, as (plane, row, column).

        Pairs that cannot enter `best` may get infinite bounds, and row i with column `own` + i
        gets NaN.
        """

    def block(self, first: int, last: int) -> NDArray:
        """The keys with the grid's cases from `first` to `last`, directly, in a new array."""

    def keys(self, i: NDArray, j: NDArray) -> NDArray:
        """The listed pairs' keys, directly."""


class Grid(Protocol):
    """A collection under a measure, held whole, for other cases to meet."""

    count: int
    cost: float

    def rows(self, cases: Cases, start: int, stop: int, scratch: Scratch) -> Rows: ...


BlockValues = Callable[[Any, int, int, int, Scratch], NDArray]


def is_lopsided(few: Cases, many: Cases) -> bool:
    return many.count > _LOPSIDED * few.count


def _block_shape(cases: Cases, grid: Grid) -> tuple[int, int]:
    cells = tiles.tile_length(cases.count * grid.count, 1, 0, grid.cost)
    columns = min(whole_lanes(min(grid.count, max(cells // 4, 1))), _MOST_COLUMNS)
    size = cases.channels * cases.lengths[-1]
    stretch, fewest = (4, 4) if grid.count < _THIN else (1, 16)
    rows = min(cells // min(columns, grid.count), max(tiles.TILE_LENGTH * stretch // size, fewest))
    return max(rows - rows % 4, 1), columns


def _column_spans(first: int, total: int, step: int) -> Iterator[tuple[int, int]]:
    for start in range(first, total, step):
        checkpoint()
        yield start, min(start + step, total)


def block_keys(rows: Rows, count: int, first: int, last: int, scratch: Scratch) -> NDArray:
    """The keys of `count` rows with the grid's cases from `first` to `last`, until the next."""
    if not rows.has_fast_path:
        return rows.block(first, last)
    bounds = scratch.array("bounds", (2, count, rows.columns(last - first)))
    rows.bracket(first, bounds)
    flat = bounds.reshape(2, -1)
    loose = scratch.array("starts", flat.shape[1:], np.int64)
    found = brackets.midpoints(flat, len(loose), rows.tolerance, loose)
    if found:
        i, j = np.divmod(loose[:found], bounds.shape[2])
        i, j = i[j < last - first], j[j < last - first]
        bounds[LOW, i, j] = rows.keys(i, j + first)
    return bounds[LOW, :, : last - first]


def fill(
    cases: Cases,
    grid: Grid,
    values: BlockValues,
    write: Callable[[int, int, NDArray], None],
    pool: Pool,
    *,
    upper: bool,
) -> None:
    """`write(row, column, block)` all blocks, or if `upper` those that reach the diagonal."""
    height, width = _block_shape(cases, grid)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = grid.rows(cases, start, stop, scratch)
        origin = start - start % whole_lanes(1) if upper else 0
        # With `upper`, the first block holds all of these rows' square on the diagonal.
        step = max(width, whole_lanes(stop - origin)) if upper else width
        for first, last in _column_spans(origin, grid.count, step):
            with np.errstate(over="ignore"):
                write(start, first, values(rows, stop - start, first, last, scratch))

    pool.run(task, spans(cases.count, height), unit="cases")


def write_block(out: Any, row: int, column: int, block: NDArray) -> None:
    out[row : row + block.shape[0], column : column + block.shape[1]] = block


def write_transposed(out: Any, row: int, column: int, block: NDArray) -> None:
    write_block(out, column, row, block.T)


def write_symmetric(out: Any, row: int, column: int, block: NDArray) -> None:
    """Write what lies on or above the diagonal, and its mirror image."""
    stop, last = row + len(block), column + block.shape[1]
    if column < stop:
        square = block[:, row - column : stop - column]
        out[row:stop, row:stop] = np.where(np.tri(len(block), dtype=bool), square.T, square)
    if stop < last:
        first = max(stop, column)
        out[row:stop, first:last] = block[:, first - column :]
        out[first:last, row:stop] = block[:, first - column :].T


def write_condensed(out: Any, row: int, column: int, block: NDArray) -> None:
    count = (1 + math.isqrt(1 + 8 * out.shape[0])) // 2
    i = np.arange(row, min(row + len(block), column + block.shape[1] - 1))
    skips = np.maximum(i + 1 - column, 0)
    origins = i * count - (i + 1) * (i + 2) // 2 + column + skips
    if isinstance(out, np.ndarray) and out.flags.carray and out.dtype in (np.float64, np.float32):
        samples.scatter_rows(out.dtype.name)(
            np.ascontiguousarray(block), skips, origins, np.asarray(out)
        )
        return
    for values, skip, origin in zip(block, skips.tolist(), origins.tolist(), strict=False):
        out[origin : origin + len(values) - skip] = values[skip:]


def rule_out_diagonal(block: NDArray, offset: int | None) -> None:
    """Set NaN where row i meets column `offset` + i, on the last two axes."""
    if offset is not None:
        rows = np.arange(max(-offset, 0), min(block.shape[-2], block.shape[-1] - offset))
        block[..., rows, rows + offset] = np.nan


def _shortlist(
    kernel: Kernel, values: NDArray, how: tuple, best: Best, scratch: Scratch
) -> NDArray:
    """The (query, case) pairs that one of `jit.nearest`'s kernels finds may enter `best`."""
    pairs = scratch.array("pairs", (2, math.prod(values.shape[-2:])), np.int64)
    trial = np.empty(best.keys.shape[1]), np.empty(best.keys.shape[1], np.int64)
    return pairs[:, : kernel(values, *how, tuple(best), trial, pairs)]


def nearest_in_grid(queries: Cases, grid: Grid, best: Best, pool: Pool, own: int | None) -> None:
    """Find each query's best cases in the grid. Query i is case `own` + i, and skips itself."""
    height, width = _block_shape(queries, grid)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = grid.rows(queries, start, stop, scratch)
        mine = Best(best.keys[start:stop], best.indices[start:stop])
        for first, last in _column_spans(0, grid.count, width):
            diagonal = None if own is None else own + start - first
            if rows.has_fast_path:
                bounds = scratch.array("bounds", (2, stop - start, rows.columns(last - first)))
                rows.bracket(first, bounds, mine, diagonal)
                i, j = _shortlist(nearest.shortlist, bounds, (last - first,), mine, scratch)
                keys = rows.keys(i, j + first)
            elif grid.count == 1 and own is None:  # nothing to choose from
                i, j = np.arange(stop - start), np.zeros(stop - start, np.int64)
                keys = rows.keys(i, j)
            else:
                block = rows.block(first, last)
                rule_out_diagonal(block, diagonal)
                i, j = _shortlist(
                    nearest.shortlist_block, block, (False, rows.slack), mine, scratch
                )
                keys = rows.keys(i, j + first) if rows.slack else block[i, j]
            nearest.offer_all(i, j + first, keys, *mine)

    pool.run(task, spans(queries.count, height), unit="cases")


def nearest_to_grid(cases: Cases, grid: Grid, best: Best, pool: Pool) -> None:
    """Find the best of many `cases` for each of the few queries that the grid holds."""
    height, width = _block_shape(cases, grid)

    def candidates(rows: Rows, count: int, first: int, last: int, scratch: Scratch) -> tuple:
        # The worst key so far only ever falls, so it is safe to read while others merge.
        known = Best.empty(last - first, best.keys.shape[1])
        known.indices[:] = best.indices[first:last, :1]
        known.keys[:] = best.keys[first:last, :1]
        if rows.has_fast_path:
            bounds = scratch.array("bounds", (2, count, rows.columns(last - first)))
            rows.bracket(first, bounds)
            by_query = scratch.array("by query", (2, last - first, whole_lanes(count)))
            by_query[:, :, :count] = bounds[:, :, : last - first].transpose(0, 2, 1)
            query, case = _shortlist(nearest.shortlist, by_query, (count,), known, scratch)
            return query, case, rows.keys(case, query + first)
        block = rows.block(first, last)
        query, case = _shortlist(nearest.shortlist_block, block, (True, rows.slack), known, scratch)
        return query, case, rows.keys(case, query + first) if rows.slack else block[case, query]

    def task(start: int, stop: int, scratch: Scratch) -> list:
        rows, found = grid.rows(cases, start, stop, scratch), []
        for first, last in _column_spans(0, grid.count, width):
            query, case, keys = candidates(rows, stop - start, first, last, scratch)
            found.append((query + first, case + start, keys))
        return found

    def collect(found: list) -> None:
        for each in found:
            nearest.offer_all(*each, *best)

    pool.run(task, spans(cases.count, height), collect, "cases")
