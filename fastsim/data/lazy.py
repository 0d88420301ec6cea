"""Series that are read or computed a slice at a time."""

import abc
import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .storage import View, in_full

_CHUNK = 1 << 12


class LazySeries(View):
    """A `(time,)` or `(channels, time)` array that takes integers and slices, from any thread."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        # With chunks, the engine reads large blocks and keeps them, so each is decoded once.
        self.chunks = (*shape[:-1], _CHUNK)

    @abc.abstractmethod
    def _read(self, start: int, stop: int) -> NDArray:
        """All channels from `start` to `stop`, which lie within the series."""

    def __getitem__(self, index: Any) -> NDArray:
        *channels, time = in_full(index, self.ndim)
        wanted = range(self.shape[-1])[time]
        if isinstance(wanted, int):
            return self._read(wanted, wanted + 1)[(*channels, 0)]
        if not wanted:
            return np.empty((*self.shape[:-1], 0), self.dtype)[(*channels, ...)]
        first, last = sorted((wanted[0], wanted[-1]))
        return self._read(first, last + 1)[(*channels, slice(None, None, wanted.step))]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"


class Resampled(LazySeries):
    """`data` at `ratio` times its rate. The first sample stays at time 0."""

    def __init__(self, data: Any, ratio: float) -> None:
        self._data = data
        self._up, self._down = Fraction(ratio).limit_denominator(100_000).as_integer_ratio()
        length = math.ceil(data.shape[-1] * self._up / self._down)
        super().__init__((*data.shape[:-1], length), np.result_type(data.dtype, np.float32))

    def _read(self, start: int, stop: int) -> NDArray:
        from scipy.signal import resample_poly

        up, down = self._up, self._down
        # The two grids meet every `down` old and `up` new samples, so cuts are made only there.
        # The margin, in such periods, covers the filter: ten samples of the slower grid each way.
        margin = 10 // min(up, down) + 1
        first, last = max(start // up - margin, 0), -(-stop // up) + margin
        block = np.asarray(self._data[..., first * down : last * down], self.dtype)
        block = resample_poly(block, up, down, axis=-1, padtype="edge")
        return block[..., start - first * up : stop - first * up]


class MixedDown(LazySeries):
    """The mean of the channels of `data`."""

    def __init__(self, data: Any) -> None:
        self._data = data
        super().__init__(data.shape[-1:], np.result_type(data.dtype, np.float32))

    def _read(self, start: int, stop: int) -> NDArray:
        return np.asarray(self._data[:, start:stop], self.dtype).mean(axis=0)
