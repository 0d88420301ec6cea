"""Arrays that stay in their files until they are sliced. All pickle, and serve any thread."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..data.lazy import LazySeries
from ..data.storage import in_full


class _Sliced:
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: Any) -> NDArray:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"


class FileArray(_Sliced):
    """An HDF5 or Zarr array, described by `like` and read by `fetch`, which takes rising slices."""

    def __init__(self, path: Path, like: Any, fetch: Callable[[tuple], Any]) -> None:
        self._path, self._fetch = path, fetch
        self.shape, self.dtype = tuple(like.shape), np.dtype(like.dtype)
        # With chunks, the engine reads large blocks and keeps them.
        self.chunks = like.chunks or (1,) * len(self.shape)
        self.compression = getattr(like, "compression", "unknown")

    def __getitem__(self, index: Any) -> NDArray:
        parts = in_full(index, self.ndim)
        rising: list[int | slice] = []
        backwards = []
        for part, size in zip(parts, self.shape, strict=True):
            wanted = range(size)[part]
            if isinstance(wanted, int):
                rising.append(wanted)
            else:
                backwards.append(slice(None, None, 1 if wanted.step > 0 else -1))
                wanted = wanted[backwards[-1]] or range(0)
                rising.append(slice(wanted.start, wanted.stop, wanted.step))
        try:
            block = self._fetch(tuple(rising))
        except MemoryError:
            raise
        except Exception as error:
            raise OSError(f"{self._path} is damaged, or has changed: {error}") from error
        return np.asarray(block)[tuple(backwards)]


class Converted(_Sliced):
    """`data`, with `convert` applied to each value as it is read."""

    def __init__(self, data: Any, convert: Callable[[NDArray], NDArray]) -> None:
        self._data, self._convert = data, convert
        self.shape, self.chunks = tuple(data.shape), getattr(data, "chunks", None)
        self.dtype = convert(np.zeros(0, data.dtype)).dtype

    def __getitem__(self, index: Any) -> NDArray:
        return self._convert(np.asarray(self._data[index]))[()]


def converted(data: Any, convert: Callable[[NDArray], NDArray]) -> Any:
    """`convert(data)`: at once for an array in memory, else as it is read."""
    return convert(data) if type(data) is np.ndarray else Converted(data, convert)


def _blank(marks: Sequence[float], values: NDArray) -> NDArray:
    blanked = values.astype(values.dtype if values.dtype.kind in "fc" else np.float64)
    # A float32 file holds −999.9 rounded, so the mark is rounded alike.
    with np.errstate(over="ignore"):
        for mark in np.array(marks).astype(blanked.dtype):
            blanked[blanked == mark] = np.nan
    return blanked


def with_gaps(data: Any, marks: Sequence[float]) -> Any:
    """`data`, with NaN for each value that is one of the `marks`."""
    return converted(data, functools.partial(_blank, marks)) if len(marks) else data


class Joined(LazySeries):
    """Channels of one length. Each is a 1-D array and None, or a 2-D array and a row of it."""

    def __init__(self, channels: Sequence[tuple[Any, int | None]]) -> None:
        self._channels, first = channels, channels[0][0]
        dtype = np.result_type(*{data.dtype for data, _ in channels})
        super().__init__((len(channels), first.shape[-1])[len(channels) == 1 :], dtype)
        self.chunks = (1, *(getattr(first, "chunks", None) or self.chunks))[-self.ndim :]

    def __getitem__(self, index: Any) -> NDArray:
        *rows, time = in_full(index, self.ndim)
        some = self._channels[rows[0]] if rows and isinstance(rows[0], slice) else ()
        if not 0 < len(some) < len(self._channels):
            return super().__getitem__(index)
        block = Joined(some)[..., time].astype(self.dtype, copy=False)  # the rest stay unread
        return block[None] if len(some) == 1 else block

    def _read(self, start: int, stop: int) -> NDArray:
        blocks: dict[int, tuple[int, NDArray]] = {}
        lines = []
        for data, row in self._channels:
            if row is None:
                lines.append(data[start:stop])
                continue
            # Rows of one array may share chunks, so they are read together.
            if id(data) not in blocks:
                rows = [at for other, at in self._channels if other is data and at is not None]
                blocks[id(data)] = min(rows), data[min(rows) : max(rows) + 1, start:stop]
            top, block = blocks[id(data)]
            lines.append(block[row - top])
        return lines[0] if self.ndim == 1 else np.stack(lines)


def joined(channels: Sequence[tuple[Any, int | None]]) -> Any:
    """`Joined`, or a plain array where that needs no reading."""
    arrays = [data for data, _ in channels]
    first, rows = arrays[0], [row for _, row in channels]
    is_whole = rows == [None] or (
        len(rows) > 1 and rows == list(range(len(first))[: len(rows) + 1])
    )
    if is_whole and all(data is first for data in arrays):
        return first
    if len(channels) == 1 and isinstance(first, np.ndarray):
        return first[rows[0]]
    lazy = Joined(channels)
    return lazy[...] if all(type(data) is np.ndarray for data in arrays) else lazy
