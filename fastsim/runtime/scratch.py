"""Reusable work arrays, since touching fresh memory costs more than most of a tile's passes."""

import contextlib
import math
import os
import threading
from collections.abc import Hashable

import numpy as np
from numpy.typing import DTypeLike, NDArray

_KEPT_BYTES = 48 << 20  # a worker's arrays outlive the call only up to this size
_KEPT_SECONDS = 2.0
_TRIFLING_BYTES = 1 << 18  # not worth starting a timer for
_CACHE_LINE = 64
_MOST_VIEWS = 256
_idle: list["Scratch"] = []
_release_is_due = False


def release() -> None:
    """Give back the work arrays that are kept for later calls."""
    global _release_is_due
    _release_is_due = False
    _idle.clear()


def _release_soon() -> None:
    """A busy process loses its arrays too, but makes them again in a small part of the wait."""
    global _release_is_due
    _release_is_due = True
    timer = threading.Timer(_KEPT_SECONDS, release)
    timer.daemon = True
    with contextlib.suppress(RuntimeError):  # no thread starts while Python exits
        timer.start()


if hasattr(os, "register_at_fork"):  # a child does not have its parent's timer
    os.register_at_fork(after_in_child=release)


def _aligned(raw: NDArray) -> NDArray:
    """The bytes from the first cache line's start. They are one line fewer."""
    offset = -raw.ctypes.data % _CACHE_LINE
    return raw[offset : offset - _CACHE_LINE]


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, _aligned(np.empty(size + _CACHE_LINE, np.uint8)))


class Scratch:
    """Named arrays that belong to one thread inside `with Scratch.borrow()`."""

    def __init__(self) -> None:
        self._buffers: dict[Hashable, NDArray] = {}
        self._arrays: dict[tuple, NDArray] = {}
        self._bytes = 0

    @staticmethod
    def borrow() -> "Scratch":
        try:
            return _idle.pop()
        except IndexError:
            return Scratch()

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bytes <= _KEPT_BYTES:
            _idle.append(self)
            if self._bytes > _TRIFLING_BYTES and not _release_is_due:
                _release_soon()

    def array(
        self, name: Hashable, shape: tuple[int, ...], dtype: DTypeLike = np.float64
    ) -> NDArray:
        """An array with any contents, valid until `name` is asked for again."""
        array = self._arrays.get((name, shape, dtype))
        if array is not None:
            return array
        if len(self._arrays) > _MOST_VIEWS:
            self._arrays.clear()
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < size:
            self._bytes += size - (0 if buffer is None else len(buffer))
            self._arrays.clear()  # or they would keep the old buffer alive
            buffer = self._buffers[name] = _aligned(np.zeros(size + _CACHE_LINE, np.uint8))
        array = self._arrays[name, shape, dtype] = np.ndarray(shape, dtype, buffer)
        return array
