"""Matrices and neighbours of Dask collections, one task for each pair of chunks."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array
import numpy as np
from numpy.typing import NDArray

from ..data import storage
from ..data.cases import Cases
from ..runtime import cluster
from .heaps import EMPTY, Best

_CASES_A_CHUNK = 4096  # of a collection in memory that meets a Dask one


class _Part(NamedTuple):
    cases: Any  # a task
    start: int
    size: int


def _excerpt(
    name: str, parts: int, padded: bool, start: int, shape: tuple[int, ...] | None, block: Any
) -> Cases:
    if shape:
        storage.check_block(block, shape, name, f"cases {start} to {start + shape[0]}")
    cases = Cases(block, name, allow_complex=True, padded=padded, first=start)
    cases.parts = parts
    return cases


def _parts(cases: Cases) -> list[_Part]:
    data, parts, start = cases.data, [], 0
    if storage.is_dask(data):
        blocks = data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel()
        sized: list[tuple] = [
            (block, count, (count, *data.shape[1:]))
            for block, count in zip(blocks, data.chunks[0], strict=True)
        ]
    else:
        slices = (
            cases.excerpt(i, i + _CASES_A_CHUNK) for i in range(0, cases.count, _CASES_A_CHUNK)
        )
        sized = [
            (dask.delayed(each, pure=False, traverse=False), len(each), None) for each in slices
        ]
    for block, count, shape in sized:
        if count:
            excerpt = functools.partial(
                _excerpt, cases.name, cases.parts, cases.padded, start, shape
            )
            parts.append(_Part(cluster.task(excerpt, block), start, count))
        start += count
    return parts


def matrix(left: Cases, right: Cases, block: Callable[..., NDArray], dtype: type) -> Any:
    """A Dask array of `block(rows, columns)`, or on a collection's diagonal `block(rows)`."""
    rows = _parts(left)
    columns = rows if left is right else _parts(right)
    cells: list[list[Any]] = []
    for i, row in enumerate(rows):
        cells.append([])
        for j, column in enumerate(columns):
            if left is right and j < i:
                cells[i].append(cells[j][i].T)
                continue
            sides = [row.cases] if row is column else [row.cases, column.cases]
            cells[i].append(
                dask.array.from_delayed(cluster.task(block, *sides), (row.size, column.size), dtype)
            )
    return dask.array.block(cells)


def _nearest(
    find: Callable[..., Best], own: bool, start: int, queries: Cases, cases: Cases
) -> Best:
    best = find(queries, cases, own)
    best.indices[best.indices != EMPTY] += start
    return best


def _merge(*parts: Best) -> Best:
    return Best(*map(np.hstack, zip(*parts, strict=True))).ordered(parts[0].keys.shape[1])


def nearest(queries: Cases, cases: Cases, find: Callable[..., Best]) -> Best:
    """Merges, on the workers, what `find(queries, cases, own)` gives for each pair of chunks."""
    rows = _parts(queries)
    columns, tasks = rows if queries is cases else _parts(cases), []
    for row in rows:
        found = []
        for column in columns:
            search = functools.partial(_nearest, find, row is column, column.start)
            found.append(cluster.task(search, row.cases, column.cases))
        tasks.append(cluster.reduce(found, _merge))
    return Best(*map(np.vstack, zip(*cluster.compute(tasks), strict=True)))
