"""Reading series that are not in memory: memory maps, HDF5, Zarr, Dask and their like."""

import abc
import math
import mmap
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .numbers import as_numbers
from .spill import Spilled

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

    Compressed chunks are read whole and kept a while, so that each is unpacked once. Where
    those of one stretch of time are too large for that, they are kept on disk.
    """

    def __init__(self, data: Any, name: str) -> None:
        self._data, self._name = data, name
        self._channels, self._length = (1, *data.shape)[-2:]
        chunks = getattr(data, "chunks", None) or [None]
        self._block, self._group, chunk = 0, 0, chunks[-1]
        if isinstance(chunk, int):
            chunk, item_bytes = min(chunk, self._length), np.dtype(data.dtype).itemsize
            chunk_bytes = chunk * self._channels * item_bytes
            self._block = chunk * max(_BLOCK_BYTES // chunk_bytes, 1)
            self._most = max(_CACHE_BYTES // (self._block // chunk * chunk_bytes), 2)
            if 2 * chunk_bytes > _CACHE_BYTES:
                rows = chunks[0] if len(chunks) == 2 else 1
                self._group = rows * max(_BLOCK_BYTES // (rows * chunk * item_bytes), 1)
                # An HDF5 chunk with no filter is read in part, and may be larger than memory.
                if getattr(data, "compression", "unknown") is None:
                    self._block = 0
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

    def _cached(self, index: int) -> NDArray | Spilled:
        with self._lock:
            entry = self._cache[index] = self._cache.pop(index, [threading.Lock(), None])
            if len(self._cache) > self._most:
                del self._cache[next(iter(self._cache))]
        with entry[0]:
            if entry[1] is None:
                entry[1] = self._unpack(index * self._block)
            return entry[1]

    def _unpack(self, start: int) -> NDArray | Spilled:
        stop, step = min(start + self._block, self._length), self._group
        if not step:
            return self._fetch(start, stop)
        firsts = range(0, self._channels, step)
        return Spilled((self._fetch(start, stop, slice(i, i + step)) for i in firsts), self._name)

    def _fetch(self, start: int, stop: int, rows: slice = slice(None)) -> NDArray:
        index: Any = slice(start, stop)
        shape: tuple[int, ...] = (stop - start,)
        if len(self._data.shape) == 2:
            index, shape = (rows, index), (len(range(self._channels)[rows]), *shape)
        block = fetch(self._data, index, shape, self._name, f"samples {start} to {stop}")
        return block.reshape(-1, stop - start)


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


def in_full(index: Any, ndim: int) -> list[Any]:
    """An index of integers, slices and an ellipsis, with one entry for each axis."""
    parts = list(index) if isinstance(index, tuple) else [index]
    at = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    parts[at : at + 1] = [slice(None)] * (ndim - len(parts) + (at < len(parts)))
    return parts


class View(abc.ABC):
    """An array that is read when it is indexed, with integers and slices."""

    shape: tuple[int, ...]

    @abc.abstractmethod
    def __getitem__(self, index: Any) -> NDArray: ...

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[...], dtype)


class Turned(View):
    """A stored array, such as an HDF5 data set, seen with its axes in another order."""

    def __init__(self, data: Any, axes: Sequence[int]) -> None:
        self._data, self._axes, self.dtype = data, list(axes), data.dtype
        self.shape = tuple(data.shape[axis] for axis in axes)
        chunks = getattr(data, "chunks", None) or getattr(data, "encoding", {}).get("chunksizes")
        self.chunks = tuple(chunks[axis] for axis in axes) if chunks else ()

    def __getitem__(self, index: Any) -> NDArray:
        parts = dict(zip(self._axes, in_full(index, self.ndim), strict=True))
        block = np.asanyarray(self._data[tuple(parts[axis] for axis in range(self.ndim))])
        kept = [axis for axis in self._axes if not isinstance(parts[axis], int | np.integer)]
        return block.transpose([sorted(kept).index(axis) for axis in kept])


def transposed(data: Any) -> Any:
    """A time-first series or collection with time last, without reading it.

    `(time, channels)` becomes `(channels, time)`, and `(cases, time, channels)` becomes
    `(cases, channels, time)`, as does each series of a list. It serves HDF5 data sets and Zarr
    arrays too, which have no `.T`.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> fs.transposed(np.zeros((40, 100, 6))).shape
    (40, 6, 100)
    """
    if isinstance(data, list | tuple):
        if all(hasattr(case, "shape") or np.ndim(case) == 2 for case in data):
            return [transposed(c if hasattr(c, "shape") else as_numbers(c, "data")) for c in data]
        data = as_numbers(data, "data")
    if not (hasattr(data, "shape") and hasattr(data, "__getitem__")):
        raise TypeError(f"data must be an array, not {data!r:.40}.")
    if len(data.shape) < 2:
        return data
    axes = [*range(len(data.shape) - 2), len(data.shape) - 1, len(data.shape) - 2]
    if isinstance(data, np.ndarray) or is_dask(data):
        return data.transpose(axes)
    return data.T if len(axes) == 2 and hasattr(data, "T") else Turned(data, axes)


class Stacked(View):
    """Stored series of one length, as the channels of one."""

    def __init__(self, channels: Sequence[Any]) -> None:
        self._channels = channels
        self.shape = len(channels), channels[0].shape[-1]
        self.dtype = np.result_type(*(each.dtype for each in channels))
        self.chunks = getattr(channels[0], "chunks", None)

    def __getitem__(self, index: Any) -> NDArray:
        rows, time = in_full(index, 2)
        if not isinstance(rows, slice):
            return np.asanyarray(self._channels[rows][time])
        parts = [np.asanyarray(each[time]) for each in self._channels[rows]]
        return (np.ma.stack if any(map(np.ma.isMaskedArray, parts)) else np.stack)(parts)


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


class Picked(View):
    """Some channels of a stored array, in any order. One given as a number is `(time,)`."""

    def __init__(self, data: Any, channels: int | list[int]) -> None:
        self._data, self._channels, self.dtype = data, channels, data.dtype
        self.shape = (*np.shape(channels), data.shape[-1])
        self.chunks = getattr(data, "chunks", None)

    def __getitem__(self, index: Any) -> Any:
        *rows, time = in_full(index, self.ndim)
        channels = np.asarray(self._channels)[tuple(rows)]
        if not channels.ndim:
            return self._data[int(channels), time]
        first = int(channels.min())
        return np.asanyarray(self._data[first : int(channels.max()) + 1, time])[channels - first]


class _OneWriter:
    def __init__(self, out: Any) -> None:
        self._out, self.shape, self._lock = out, out.shape, threading.Lock()

    def __setitem__(self, index: Any, values: NDArray) -> None:
        with self._lock:
            self._out[index] = values


def shared_output(out: Any) -> Any:
    """`out`, safe for threads. Zarr rewrites whole chunks, so two writers would undo each other."""
    return out if isinstance(out, np.ndarray) else _OneWriter(out)
