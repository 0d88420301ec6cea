"""The cores and the memory that this process may use, within any container's limits."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path("/")


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of Linux's limits on this process: its own group's, and those above it."""
    with contextlib.suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                mount = _ROOT / "sys/fs/cgroup" / (controller if controllers else "")
                group = Path(name.lstrip("/"))
                yield from (mount / each for each in (group, *group.parents))


def _least_limit(controller: str, *layouts: tuple[str, ...]) -> float:
    """Each layout names the files that hold an amount, and perhaps the period that it is for."""
    limits = [math.inf]
    for folder in _control_groups(controller):
        for files in layouts:
            with contextlib.suppress(OSError, ValueError):  # no such file, or the word "max"
                words = " ".join((folder / name).read_text() for name in files).split()
                amount, *period = map(int, words)
                if amount > 0:
                    limits.append(amount / math.prod(period))
    return min(limits)


@functools.cache
def _cpu_quota() -> float:
    return _least_limit("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _cpu_quota()))


@functools.cache
def usable_bytes() -> float:
    if not hasattr(os, "sysconf"):  # Windows, whose allocator refuses what it cannot back
        return math.inf
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(installed, _least_limit("memory", ("memory.max",), ("memory.limit_in_bytes",)))
