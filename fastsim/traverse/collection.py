"""Two collections under a measure, from the planner's choice to a whole matrix or the nearest."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import storage
from ..data.cases import Cases
from ..data.numbers import result_type
from ..fast import plan
from ..measures.base import BoundMeasure
from ..runtime.pool import Pool
from . import features, matrix, writers
from .heaps import Best


def fill(
    measure: BoundMeasure,
    as_kernel: bool,
    pool: Pool,
    left: Cases,
    right: Cases | None = None,
    out: Any = None,
) -> Any:
    """The matrix of `left` with `right` or itself, or its upper triangle if `out` is a vector."""
    streamed, held, writer = left, right or left, writers.write_block
    dtype = result_type(streamed, held)
    if out is None:
        out = np.empty((streamed.count, held.count), dtype)
    if right is None:
        writer = writers.write_condensed if len(out.shape) == 1 else writers.write_symmetric
    elif swapped := plan.swapped(measure, streamed, held, for_neighbors=False):
        measure, streamed, held, writer = swapped, held, streamed, writers.write_transposed
    prepared = features.of_collection(measure, held, pool)
    grid, finish = plan.matrix(measure, prepared, streamed.count, dtype is np.float32, as_kernel)
    write = functools.partial(writer, storage.shared_output(out))

    def deliver(row: int, first: int, last: int, block: NDArray) -> None:
        write(row, first, last, finish(block))

    matrix.fill(streamed, grid, deliver, pool, upper=right is None)
    return out


def nearest(
    measure: BoundMeasure, k: int, pool: Pool, queries: Cases, cases: Cases, own: bool
) -> Best:
    """Each query's `k` best cases. If those are the queries' `own`, each skips itself."""
    best, single = Best.empty(queries.count, k), result_type(queries, cases) is np.float32
    swapped = None if own else plan.swapped(measure, queries, cases, for_neighbors=True)
    measure, streamed, held = (swapped, cases, queries) if swapped else (measure, queries, cases)
    prepared = features.of_collection(measure, held, pool)
    grid = plan.grid(measure, prepared, streamed.count, single, shortlist=True)
    if swapped:
        matrix.nearest_to_grid(cases, grid, best, pool)
    else:
        matrix.nearest_in_grid(queries, grid, best, pool, own)
    return best
