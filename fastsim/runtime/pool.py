"""Runs tasks over fixed spans on a thread pool, and hands their results over in order.

Kernels release the GIL, so threads scale like numba's `prange`, yet survive a fork, calls from
several threads, and Ctrl-C.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any

from .. import checks
from .machine import usable_cores
from .scratch import Scratch

Task = Callable[[int, int, Scratch], Any]

_MOST_THREADS = 1024
_LEAD = 4  # how many spans each worker may run ahead of the first unfinished one


_serving = threading.local()


@functools.cache
def _threads() -> ThreadPoolExecutor:
    """Threads start as calls need them, and stay, since starting one takes a small job's time."""
    return ThreadPoolExecutor(_MOST_THREADS, "fastsim")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_threads.cache_clear)


def checkpoint() -> None:
    """For long tasks to call now and then. It ends one whose call failed or was interrupted."""
    queue = getattr(_serving, "queue", None)
    if queue is not None and queue.stopped:
        raise CancelledError


def spans(total: int, step: int, first_step: int | None = None) -> list[int]:
    """The edges that cut `range(total)` into steps, which may grow from a `first_step`."""
    edges, size = [0], first_step or step
    while size < step and edges[-1] + size < total:
        edges.append(edges[-1] + size)
        size = max(size, edges[-1] // 2)
    return [*edges[:-1], *range(edges[-1], total, step), total]


class Pool:
    """How one call runs: its `workers` and whether it shows `progress`."""

    def __init__(self, workers: int | None = None, progress: bool = False) -> None:
        self._workers = None if workers is None else checks.count("workers", workers)
        self.progress = checks.flag("progress", progress)

    @property
    def workers(self) -> int:
        return self._workers or usable_cores()

    def run(
        self,
        task: Task,
        edges: Sequence[int],
        collect: Callable[[Any], object] | None = None,
        unit: str = "samples",
    ) -> None:
        """Call `task(start, stop, scratch)` on the span between each two successive `edges`.

        `collect` gets the results one at a time and in order, so no result depends on the workers.
        """
        if len(edges) == 2 and not self.progress:
            with Scratch.borrow() as scratch:
                result = task(edges[0], edges[1], scratch)
            if collect:
                collect(result)
            return
        workers = min(self.workers, len(edges) - 1)
        with self.meter(edges[-1] - edges[0], unit) as advance:
            queue = _Queue(task, edges, collect, advance, _LEAD * workers)
            helpers = [_threads().submit(queue.work) for _ in range(workers - 1)]
            try:
                queue.work()
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
            finally:
                queue.stop()
                wait([helper for helper in helpers if not helper.cancel()])

    def split(self, task: Task, total: int, step: int, scratch: Scratch) -> None:
        """`run` on steps of `range(total)`, from inside a task that holds `scratch`."""
        if total <= step or self._workers == 1:
            for start in range(0, total, step):
                task(start, min(start + step, total), scratch)
        else:
            self.run(task, spans(total, step))

    def quiet(self) -> "Pool":
        """This pool with no progress bar, for a call's lesser passes."""
        return Pool(self._workers) if self.progress else self

    @contextlib.contextmanager
    def meter(self, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        """A function to call with each amount of work done."""
        if not self.progress:
            yield lambda amount: None
            return
        from tqdm.auto import tqdm

        with tqdm(total=total, unit=f" {unit}", unit_scale=True) as bar:
            yield bar.update


SERIAL = Pool(1)


class _Queue:
    def __init__(
        self,
        task: Task,
        edges: Sequence[int],
        collect: Callable[[Any], object] | None,
        advance: Callable[[int], object],
        lead: int,
    ) -> None:
        self._task, self._edges, self._total = task, edges, len(edges) - 1
        self._collect, self._advance, self._lead = collect, advance, lead
        self._handed_out = self._collected = 0
        self.stopped = False
        self._finished: dict[int, Any] = {}
        self._turn = threading.Condition()

    def stop(self) -> None:
        with self._turn:
            self._handed_out, self.stopped = self._total, True
            self._turn.notify_all()

    def work(self) -> None:
        outer, _serving.queue = getattr(_serving, "queue", None), self
        try:
            with Scratch.borrow() as scratch:
                while (index := self._next()) is not None:
                    result = self._task(self._edges[index], self._edges[index + 1], scratch)
                    self._finished[index] = result
                    self._collect_finished()
        except BaseException as error:
            is_echo = self.stopped and isinstance(error, CancelledError)
            self.stop()
            if not is_echo:
                raise
        finally:
            _serving.queue = outer

    def _next(self) -> int | None:
        with self._turn:
            while self._collected + self._lead <= self._handed_out < self._total:
                self._turn.wait()
            if self._handed_out >= self._total:
                return None
            self._handed_out += 1
            return self._handed_out - 1

    def _collect_finished(self) -> None:
        # Only the thread that takes the oldest result can go on, so `collect` runs in one thread
        # at a time, yet outside the lock, where it holds up no other worker.
        while True:
            with self._turn:
                index = self._collected
                if index not in self._finished:
                    return
                result = self._finished.pop(index)
            if self._collect:
                self._collect(result)
            self._advance(self._edges[index + 1] - self._edges[index])
            with self._turn:
                self._collected += 1
                self._turn.notify_all()
