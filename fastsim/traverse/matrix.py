"""Walks the pairs of two collections in blocks, and keeps every distance or only the nearest.

What overflows in a fast path leaves its bracket open, so NumPy's warnings are off in the tasks.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..runtime import tiling
from ..runtime.pool import Pool, checkpoint, spans
from ..runtime.scratch import Scratch
from ..simd.lanes import whole_lanes
from . import features, heaps
from .grid import Grid, Rows
from .heaps import Best

_HEAP_COST = 400
_MOST_COLUMNS = 1024
_GROUP = 4  # rows that the kernels take at once
_WORTH_A_READ = 16  # rows that repay a pass over the grid
_FEWEST_TASKS, _SIFTING_TASKS = 4, 16
_SIFTED_BLOCKS = 16
_THIN, _THIN_TILES = 16, 4  # with fewer held cases than this, a task needs so many tiles of others


def _whole_groups(rows: int) -> int:
    return rows + -rows % _GROUP


def _block_shape(cases: Cases, grid: Grid, extra_cost: float = 0) -> tuple[int, int]:
    """The rows of a task, and the columns that they meet at a time. Each row may cost extra."""
    size = cases.channels * cases.lengths[-1]
    cost = grid.cost + (grid.row_cost + extra_cost) / grid.count
    cells = tiling.tile_length(cases.count * grid.count, 1, 0, cost)
    columns = min(whole_lanes(min(grid.count, max(cells // _GROUP, 1))), _MOST_COLUMNS)
    if grid.count < _THIN:
        in_cache = max(_THIN_TILES * tiling.TILE_LENGTH // size, _GROUP)
    else:
        in_cache = max(tiling.TILE_LENGTH // size, _WORTH_A_READ)
    rows = min(cells // min(columns, grid.count), in_cache)
    if grid.cost <= size:  # then reading the grid takes longer than the sums of a few rows
        share = _whole_groups(cases.count // _FEWEST_TASKS)
        rows = max(rows, min(share, _WORTH_A_READ, tiling.LONGEST_TASK // (size * columns)))
    rows = max(rows - rows % _GROUP, 1)
    tasks = math.ceil(cases.count / rows)
    return min(_whole_groups(math.ceil(cases.count / tasks)), rows), columns


def _column_spans(first: int, total: int, step: int) -> Iterator[tuple[int, int]]:
    for start in range(first, total, step):
        checkpoint()
        yield start, min(start + step, total)


def _rows(grid: Grid, cases: Cases | None, start: int, stop: int, scratch: Scratch) -> Rows:
    """Some of `cases`, or without them some of the grid's own."""
    if cases is None:
        return Rows(grid, grid.features[start:stop], scratch)
    if grid.shows_gaps and (view := cases.view(start, stop)) is not None:
        return Rows(grid, view, scratch, partial(cases.without_gaps, view, start))
    return Rows(grid, features.of_cases(grid.measure, cases, start, stop, scratch), scratch)


def fill(
    cases: Cases,
    grid: Grid,
    write: Callable[[int, int, int, NDArray], None],
    pool: Pool,
    *,
    upper: bool,
) -> None:
    """`write(row, first, last, block)` all blocks.

    If `upper`, the cases are the grid's own, and only blocks that reach the diagonal are written.
    """
    height, width = _block_shape(cases, grid)

    @np.errstate(all="ignore")
    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = _rows(grid, None if upper else cases, start, stop, scratch)
        origin = start - start % grid.grain if upper else 0
        # With `upper`, the first block holds all of these rows' square on the diagonal.
        step = max(width, whole_lanes(stop - origin)) if upper else width
        for first, last in _column_spans(origin, grid.count, step):
            write(start, first, last, rows.block(first, last))

    pool.run(task, spans(cases.count, height), unit="cases")


def _nearest_shape(
    cases: Cases, grid: Grid, tasks: int, extra_cost: float = 0
) -> tuple[int, int, int]:
    """`_block_shape`, and the columns that are sifted at a time, which needs no room for bounds."""
    height, width = _block_shape(cases, grid, extra_cost)
    if not grid.sifts:
        return height, width, width
    in_cache = 2 * tiling.TILE_LENGTH // grid.measure.layout.size
    height = max(height, min(in_cache, math.ceil(cases.count / tasks), _MOST_COLUMNS))
    width = min(width, whole_lanes(max(tiling.TILE_LENGTH // height, 1)))
    return height, width, _SIFTED_BLOCKS * width


def nearest_in_grid(queries: Cases, grid: Grid, best: Best, pool: Pool, own: bool) -> None:
    """Find each query's best cases in the grid. If those are its `own`, each skips itself."""
    height, width, wide = _nearest_shape(
        queries, grid, _SIFTING_TASKS, grid.direct_cost + _HEAP_COST
    )

    @np.errstate(all="ignore")
    def task(start: int, stop: int, scratch: Scratch) -> None:
        rows = _rows(grid, None if own else queries, start, stop, scratch)
        mine, skip = Best(best.keys[start:stop], best.indices[start:stop]), start if own else None
        origin = 0
        while origin < grid.count:
            checkpoint()
            # Among as many cases again as were seen, about k beat the limit.
            end = min(origin + min(max(origin, width), wide), grid.count)
            if found := rows.sifted(origin, end, mine.keys[:, 0], own=skip):
                heaps.offer_all(*found, *mine)
            else:
                for first, last in _column_spans(origin, end, width):
                    heaps.offer_all(*rows.candidates(first, last, mine, own=skip), *mine)
            origin = end

    pool.run(task, spans(queries.count, height), unit="cases")


def nearest_to_grid(cases: Cases, grid: Grid, best: Best, pool: Pool) -> None:
    """Find the best of many `cases` for each of the few queries that the grid holds.

    The worst key so far only ever falls, so it is safe to read while others merge.
    """
    height, width, wide = _nearest_shape(cases, grid, _FEWEST_TASKS)  # the first are cut smaller

    def bracketed(rows: Rows, origin: int, end: int) -> Iterator[tuple]:
        for first, last in _column_spans(origin, end, width):
            known = Best.empty(last - first, best.keys.shape[1])
            known.indices[:] = best.indices[first:last, :1]
            known.keys[:] = best.keys[first:last, :1]
            yield rows.candidates(first, last, known, by_column=True)

    @np.errstate(all="ignore")
    def task(start: int, stop: int, scratch: Scratch) -> list:
        rows, found = _rows(grid, cases, start, stop, scratch), []
        for origin, end in _column_spans(0, grid.count, wide):
            sifted = rows.sifted(origin, end, best.keys[origin:end, 0], by_column=True)
            for case, query, keys in [sifted] if sifted else bracketed(rows, origin, end):
                found.append((query, case + start, keys))
        return found

    def collect(found: list) -> None:
        for each in found:
            heaps.offer_all(*each, *best)

    # Small first tasks give a limit to sift by.
    first_step = max(height // 4, 1) if grid.sifts else None
    pool.run(task, spans(cases.count, height, first_step), collect, "cases")
