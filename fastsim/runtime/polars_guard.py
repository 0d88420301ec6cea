"""Keeps polars from hanging after a fork, and from crashing on a CPU that it was not built for.

A forked child inherits polars' thread pool but not its threads, and would wait for them for ever.
So such a child has its tables read by one fresh process, which ends when the child does.
"""

import functools
import os
import pickle
import sys
import threading
import warnings
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

# After this warning, which names the build to install, polars would run an illegal instruction.
warnings.filterwarnings("error", "Missing required CPU features", RuntimeWarning, "polars")


def _start() -> Any:
    import subprocess

    # Not multiprocessing, which lets no worker of a pool start a process.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


class _FreshProcess:
    def __init__(self) -> None:
        self._process: Any = None
        self._turn = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._turn:
            # An interrupted call leaves no process here, whose late reply the next would read.
            process, self._process = self._process or _start(), None
            pickle.dump((os.getcwd(), function, arguments), process.stdin)
            process.stdin.flush()
            if not process.stdout.peek(1):
                raise OSError(f"The process that reads tables ended with code {process.wait()}.")
            result, self._process = pickle.load(process.stdout), process
        if isinstance(result, Exception):
            raise result
        return result


def _serve() -> None:
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while requests.peek(1):  # type: ignore[union-attr]
        folder, function, arguments = pickle.load(requests)
        try:
            os.chdir(folder)
            pickle.dump(function(*arguments), replies, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            pickle.dump(error, replies)
        replies.flush()


_fresh: _FreshProcess | None = None


def _after_fork() -> None:
    global _fresh
    _fresh = _FreshProcess() if "polars" in sys.modules else None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def guarded(reader: ModuleType) -> Any:
    """The module of a file format, or if it would hang here, a stand-in that reads elsewhere."""
    if _fresh is None or not any(each is sys.modules["polars"] for each in vars(reader).values()):
        return reader
    return SimpleNamespace(
        read=functools.partial(_fresh.call, reader.read),
        read_collection=functools.partial(_fresh.call, reader.read_collection),
    )
