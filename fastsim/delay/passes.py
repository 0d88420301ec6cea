"""Runs a task on each span of some signals: on the pool, or for Dask arrays on their scheduler.

A task is `task(*signals, start, stop, scratch)`. Each of `reads` is a signal, and how far from
`start` and from `stop` the task reads it. A task must hold no other reference to the signals.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..runtime.pool import SERIAL, Pool

Reads = Sequence[tuple[Any, int, int]]


def listed(task: Callable[..., Any], reads: Reads, edges: Sequence[int], pool: Pool) -> list:
    """The tasks' results, in order."""
    return _run(lambda *arguments: [task(*arguments)], reads, edges, pool, _extend)


def summed(task: Callable[..., list], reads: Reads, edges: Sequence[int], pool: Pool) -> list:
    """The sums of the tasks' results, each of which is a list of numbers or arrays."""
    return _run(task, reads, edges, pool, _add)


def _extend(total: list, more: list) -> None:
    total += more


def _add(total: list, more: list) -> None:
    if not total:
        total += more
        return
    for index, value in enumerate(more):
        total[index] = total[index] + value


def _run(
    task: Callable[..., list], reads: Reads, edges: Sequence[int], pool: Pool, merge: Any
) -> list:
    signals = [read[0] for read in reads]
    if any(signal.series.is_lazy for signal in signals):
        return _on_cluster(task, reads, edges, merge)
    total: list = []
    pool.run(functools.partial(task, *signals), edges, functools.partial(merge, total))
    return total


def _on_worker(task: Any, blanks: list, edges: Sequence[int], merge: Any, *series: Any) -> list:
    signals = [blank.with_series(held) for blank, held in zip(blanks, series, strict=True)]
    return _run(task, [(signal, 0, 0) for signal in signals], edges, SERIAL, merge)


def _merged(merge: Any, *results: list) -> list:
    total: list = []
    for result in results:
        merge(total, result)
    return total


def _on_cluster(task: Callable[..., list], reads: Reads, edges: Sequence[int], merge: Any) -> list:
    from ..runtime import cluster

    chunks = [cluster.Chunks(signal.series) for signal, _, _ in reads]
    blanks = [signal.with_series(None) for signal, _, _ in reads]
    finest = max(chunks, key=lambda each: len(each.edges))
    cuts = sorted({bisect.bisect_left(edges, edge) for edge in finest.groups(edges[-1], 1)})
    tasks = []
    for first, last in itertools.pairwise(cuts):
        stretches = [
            each.stretch(edges[first] + before - signal.reach, edges[last] + after + signal.reach)
            for each, (signal, before, after) in zip(chunks, reads, strict=True)
        ]
        work = functools.partial(_on_worker, task, blanks, edges[first : last + 1], merge)
        tasks.append(cluster.task(work, *stretches))
    return cluster.compute([cluster.reduce(tasks, functools.partial(_merged, merge))])[0]
