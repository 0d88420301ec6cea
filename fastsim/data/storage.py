"""Reading series that are not in memory: memory maps, HDF5, Zarr, Dask and their like."""

import math
import mmap
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 4 << 20
_CACHE_BYTES = 48 << 20


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def check_mapping(array: NDArray, name: str) -> None:
    """Raise if the array maps a file that has since been cut short. Reading it would crash."""
    root: Any = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if isinstance(root, np.memmap) and isinstance(root.base, mmap.mmap):
        stored = max(root.base.size() - root.offset, 0) // root.itemsize
        if stored < root.size:
            raise OSError(f"{name} is truncated: its file ends at value {stored} of {root.size}.")


class Stored:
    """`(channels, time)` slices of an array that is read when it is indexed.

    Compressed chunks are read whole and kept a while, so that each is unpacked once.
    """

    def __init__(self, data: Any, name: str) -> None:
        self._data, self._name = data, name
        self._channels, self._length = (1, *data.shape)[-2:]
        chunk = (getattr(data, "chunks", None) or [None])[-1]
        self._block = 0
        if isinstance(chunk, int):
            sample_bytes = self._channels * np.dtype(data.dtype).itemsize
            whole_chunks = chunk * max(_BLOCK_BYTES // (chunk * sample_bytes), 1)
            self._block = min(whole_chunks, _CACHE_BYTES // 2 // sample_bytes)
            self._most = _CACHE_BYTES // max(self._block * sample_bytes, 1)
        self._cache: dict[int, list] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return Stored, (self._data, self._name)

    def read(self, start: int, stop: int) -> NDArray:
        size = self._block
        if not size:
            return self._fetch(start, stop)
        blocks = range(start // size, (stop - 1) // size + 1)
        parts = [self._cached(i)[:, max(start - i * size, 0) : stop - i * size] for i in blocks]
        return parts[0] if len(parts) == 1 else join_in_time(parts)

    def _cached(self, index: int) -> NDArray:
        with self._lock:
            entry = self._cache[index] = self._cache.pop(index, [threading.Lock(), None])
            if len(self._cache) > self._most:
                del self._cache[next(iter(self._cache))]
        with entry[0]:
            if entry[1] is None:
                entry[1] = self._fetch(
                    index * self._block, min((index + 1) * self._block, self._length)
                )
            return entry[1]

    def _fetch(self, start: int, stop: int) -> NDArray:
        shape, time = self._data.shape, slice(start, stop)
        index, place = (
            (slice(None), time) if len(shape) == 2 else time,
            f"samples {start} to {stop}",
        )
        return fetch(self._data, index, (*shape[:-1], stop - start), self._name, place).reshape(
            -1, stop - start
        )


def fetch(data: Any, index: Any, shape: tuple[int, ...], name: str, place: str) -> NDArray:
    """`data[index]` in memory, or an error that names the `place`."""
    try:
        block = data[index]
        block = np.asanyarray(block.compute() if is_dask(block) else block)
    except Exception as error:
        raise OSError(f"{name} could not be read at {place}: {error}") from error
    check_block(block, shape, name, place)
    return block


def join_in_time(parts: Sequence[NDArray]) -> NDArray:
    masked = any(map(np.ma.isMaskedArray, parts))
    return (np.ma.concatenate if masked else np.concatenate)(parts, axis=-1)


def check_block(block: Any, shape: tuple[int, ...], name: str, place: str) -> None:
    if np.shape(block) != shape:
        raise ValueError(
            f"{name} gave a block of shape {np.shape(block)} for {place}, not {shape}. "
            "It may be truncated."
        )


def check_sizes_known(shape: tuple[int, ...], name: str) -> None:
    if math.isnan(sum(shape)):
        raise ValueError(f"{name} has chunks of unknown size. Call its compute_chunk_sizes().")


class Transposed:
    """A time-first array, such as an HDF5 data set, seen as `(channels, time)`."""

    def __init__(self, data: Any) -> None:
        self._data, self.shape, self.dtype = data, tuple(data.shape)[::-1], data.dtype
        self.chunks = (getattr(data, "chunks", None) or ())[::-1]

    def __getitem__(self, index: tuple) -> NDArray:
        return np.asanyarray(self._data[index[::-1]]).T


def transposed(data: Any) -> Any:
    """A `(time, channels)` array as `(channels, time)`, without reading it.

    HDF5 data sets and Zarr arrays have no `.T`. This stands in for it in the calls that take a
    long series.
    """
    if not (hasattr(data, "shape") and hasattr(data, "__getitem__")):
        raise TypeError(f"data must be an array, not {data!r:.40}.")
    return data.T if hasattr(data, "T") else Transposed(data) if len(data.shape) == 2 else data


class Held:
    """Stands for a long array of which only some stretches are at hand. The rest reads as gaps."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, pieces: dict[int, NDArray]) -> None:
        self.shape, self.dtype, self._pieces = shape, dtype, pieces

    def __getitem__(self, index: Any) -> NDArray:
        time = index if isinstance(index, slice) else index[-1]

        def shared(origin: int) -> int:
            return min(time.stop, origin + self._pieces[origin].shape[-1]) - max(time.start, origin)

        origin = max(self._pieces, key=shared, default=None)
        if origin is not None and shared(origin) == time.stop - time.start:
            return self._pieces[origin][..., time.start - origin : time.stop - origin]
        block = np.ma.masked_all((*self.shape[:-1], time.stop - time.start), self.dtype)
        if origin is not None and (count := shared(origin)) > 0:
            first = max(time.start, origin)
            block[..., first - time.start :][..., :count] = self._pieces[origin][
                ..., first - origin :
            ][..., :count]
        return block


class Channel:
    """One channel of a stored array."""

    def __init__(self, data: Any, index: int) -> None:
        self._data, self._index = data, index
        self.shape, self.dtype, self.chunks = (
            data.shape[1:],
            data.dtype,
            getattr(data, "chunks", None),
        )

    def __getitem__(self, time: Any) -> Any:
        return self._data[self._index, time if isinstance(time, slice) else time[-1]]


class _OneWriter:
    def __init__(self, out: Any) -> None:
        self._out, self.shape, self._lock = out, out.shape, threading.Lock()

    def __setitem__(self, index: Any, values: NDArray) -> None:
        with self._lock:
            self._out[index] = values


def shared_output(out: Any) -> Any:
    """`out`, safe for threads. Zarr rewrites whole chunks, so two writers would undo each other."""
    return out if isinstance(out, np.ndarray) else _OneWriter(out)
