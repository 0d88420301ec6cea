"""Cuts Dask arrays into tasks for the user's scheduler. Only the tasks' results come back."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import numpy as np
from numpy.typing import NDArray

from ..data import storage
from ..data.clock import Holes
from ..data.series import Series

_FAN_IN = 8


@dataclass(frozen=True)
class _Description:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    parts: int
    holes: Holes | None

    @classmethod
    def of(cls, series: Series) -> "_Description":
        return cls(series.name, tuple(series.data.shape), series.dtype, series.parts, series.holes)

    def series(self, pieces: dict[int, NDArray]) -> Series:
        held = Series(storage.Held(self.shape, self.dtype, pieces), self.name, allow_complex=True)
        held.parts, held.holes = self.parts, self.holes
        return held

    def cut(self, block: Any, origin: int, size: int, start: int, stop: int) -> NDArray:
        block = np.asanyarray(block)
        place = f"samples {origin} to {origin + size}"
        storage.check_block(block, (*self.shape[:-1], size), self.name, place)
        return block[..., max(start - origin, 0) : stop - origin]

    def assemble(self, start: int, *blocks: NDArray) -> Series:
        if not blocks:
            return self.series({})
        return self.series({start: blocks[0] if len(blocks) == 1 else storage.join_in_time(blocks)})


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """A Dask task. Bind what is not a task to `function`, or Dask will search it for tasks."""
    return dask.delayed(function, pure=False, traverse=False)(*arguments)


class Chunks:
    """A series as Dask's chunks. One in memory is sent in the pieces that tasks need."""

    def __init__(self, series: Series) -> None:
        self._series, data = series, series.data
        self._description = _Description.of(series)
        self.edges = [0, series.length]
        if storage.is_dask(data):
            whole_channels = data.rechunk({0: -1}) if data.ndim == 2 else data
            self._blocks = whole_channels.to_delayed().ravel()
            self.edges = [0, *itertools.accumulate(data.chunks[-1])]

    def groups(self, total: int, least: int) -> list[int]:
        """Edges in `range(total)` that follow the chunks, but are at least `least` apart."""
        edges = [0]
        for edge in self.edges:
            if edges[-1] + least <= edge < total:
                edges.append(edge)
        return [*edges, total]

    def stretch(self, start: int, stop: int) -> Any:
        """A task that gives the series, holding only the samples from `start` to `stop`."""
        start, stop = max(start, 0), min(stop, self._series.length)
        blocks = []
        if start < stop and not self._series.is_lazy:
            rows = self._series.excerpt(start, stop).data
            blocks = [
                dask.delayed(
                    rows.reshape(*self._description.shape[:-1], -1), pure=False, traverse=False
                )
            ]
        elif start < stop:
            for index in range(
                bisect.bisect_right(self.edges, start) - 1, bisect.bisect_left(self.edges, stop)
            ):
                origin, end = self.edges[index : index + 2]
                if end > origin:
                    blocks.append(
                        task(
                            self._description.cut,
                            self._blocks[index],
                            origin,
                            end - origin,
                            start,
                            stop,
                        )
                    )
        return task(self._description.assemble, start, *blocks)


def holding(series: Series, stretches: Sequence[tuple[int, int]]) -> Series:
    """The series with a few short stretches fetched, all in one computation."""
    clipped = [(max(start, 0), min(stop, series.length)) for start, stop in stretches]
    pieces = {start: series.data[..., start:stop] for start, stop in clipped if start < stop}
    description = _Description.of(series)
    return description.series(dask.compute(pieces)[0])


def compute(tasks: Sequence[Any]) -> list:
    return list(dask.compute(*tasks))


def reduce(tasks: Sequence[Any], merge: Callable[..., Any]) -> Any:
    """A task that merges the results of `tasks` in order, a few at a time, on the workers."""
    while len(tasks) > 1:
        tasks = [task(merge, *tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def deliver(lazy: Any, out: Any) -> Any:
    """The Dask array, or if there is an `out`, that with the array's chunks computed into it."""
    if out is None:
        return lazy
    # The scheduler's workers may not share this process's memory, so the chunks come back here.
    places = dask.array.core.slices_from_chunks(lazy.chunks)
    blocks = lazy.to_delayed().ravel()
    for first in range(0, len(blocks), 4 * _FAN_IN):
        some = slice(first, first + 4 * _FAN_IN)
        for place, block in zip(places[some], compute(blocks[some]), strict=True):
            out[place] = block
    return out
