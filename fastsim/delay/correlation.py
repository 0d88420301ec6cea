"""Cross-correlation over any range of lags, from the spectra of blocks.

Each block of each signal is transformed once, padded to twice its length. Summing the products of
all blocks that lie q apart gives the lags within one block of q blocks. Time is O(n log lags) and
memory O(lags) for a narrow range, and the transforms stay near cache size for a wide one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime import tiling
from ..runtime.pool import SERIAL, Pool, spans
from ..runtime.scratch import Scratch
from ..simd import fft
from ..simd.lanes import LANES
from . import blocks, passes
from .lag_range import LagRange, new_curve

_MOST_BLOCKS = 48  # that a block meets: beyond, products cost more than longer transforms
_FEWEST_BLOCKS = 4  # the FFT is twice as fast on several rows, which it puts in vector lanes
_LEAST_BLOCK, _CACHED_BLOCK = 256, 8192


class _Plan:
    """The size of the blocks for a range of lags, and the steps that correlate them."""

    def __init__(self, lengths: tuple[int, int], is_complex: bool, lag_range: LagRange) -> None:
        self.lag_range = lag_range
        self.dtype: type = np.complex128 if is_complex else np.float64
        meeting = min(lag_range.size // 2, *lengths)
        size = min(meeting, max(lengths) // (3 * _FEWEST_BLOCKS), _CACHED_BLOCK)
        size = max(size, _LEAST_BLOCK, meeting // _MOST_BLOCKS)
        self.size = size = 1 << (size - 1).bit_length()
        self.bins = fft.bins(2 * size, is_complex)
        self.batch = max(tiling.TILE_LENGTH // 2 // size, _FEWEST_BLOCKS)
        # The blocks of y that one of x meets.
        self.behind, self.ahead = lag_range.low // size, -(-lag_range.high // size)

    def _transform(
        self, name: str, signal: Any, first: int, last: int, shared: Scratch, pool: Pool
    ) -> NDArray:
        """The spectra of some blocks, by block and row, as floats padded to whole lanes."""
        size, bins, rows = self.size, self.bins, signal.rows
        count = max(min(last, -(-signal.length // size)) - first, 0)
        width = bins + -bins % (LANES // 2)
        spectra = shared.array(("blocks", name), (count * rows, width), np.complex128)

        def task(start: int, stop: int, scratch: Scratch) -> None:
            samples = signal.read((first + start) * size, (first + stop) * size, scratch)
            padded = scratch.array("padded", ((stop - start) * rows, 2 * size), self.dtype)
            blocks.pad_blocks(samples.view(np.float64), padded.view(np.float64))
            fft.forward(padded, spectra[start * rows : stop * rows, :bins])

        if count:
            pool.split(task, count, max(self.batch // rows, 1), shared)
        return spectra.view(np.float64).reshape(count, rows, 2 * width)

    def curve(self, x: Any, y: Any, first: int, last: int, shared: Scratch, pool: Pool) -> NDArray:
        """What the blocks of x from `first` to `last` add to the curve."""
        y_first = max(first + self.behind, 0)
        left = self._transform("x", x, first, last, shared, pool)
        right = self._transform("y", y, y_first, last + self.ahead, shared, pool)
        size, (x_count, rows, width) = self.size, left.shape
        low = max(self.behind, y_first - first - x_count + 1)
        count = min(self.ahead, y_first + len(right) - 1 - first) - low + 1
        curve = new_curve(self.lag_range, self.dtype)
        if count < 1 or not (x_count and len(right)):
            curve[:] = 0
            return curve
        cross, values = shared.array("cross", (count, width)), curve.view(np.float64)
        parts = len(values) // len(curve)

        def multiply(start: int, stop: int, scratch: Scratch) -> None:
            blocks.sum_cross_spectra(left, right, low + first - y_first, start, stop, cross)

        def invert(start: int, stop: int, scratch: Scratch) -> None:
            waves = scratch.array("padded", (stop - start, 2 * size), self.dtype)
            fft.inverse(cross[start:stop].view(np.complex128)[:, : self.bins], waves)
            cross[start:stop, : 2 * size * parts] = waves.view(np.float64)

        def overlap_add(start: int, stop: int, scratch: Scratch) -> None:
            origin = (self.lag_range.low - low * size) * parts + start
            blocks.overlap_add(cross, size * parts, origin, 0.5 / size, values[start:stop])

        lanes_a_task = max(16 * tiling.TILE_LENGTH // (count * x_count * rows * LANES), 8)
        pool.split(multiply, width, lanes_a_task * LANES, shared)
        pool.split(invert, count, self.batch, shared)
        pool.split(overlap_add, len(values), 4 * tiling.TILE_LENGTH, shared)
        return curve


def correlate(x: Any, y: Any, lag_range: LagRange, pool: Pool) -> NDArray:
    """Σ conj(x[n])·y[n + lag], over n and over the rows that the signals `read`."""
    plan = _Plan((x.length, y.length), x.is_complex, lag_range)
    # Workers share out the chunks of x, or for a wide range, the steps inside each chunk.
    wide, size = lag_range.size > 2 * tiling.TILE_LENGTH, plan.size
    chunk = max(tiling.TILE_LENGTH // size, (1 if wide else 4) * (plan.ahead - plan.behind), 1)
    outer, inner = (Pool(1, pool.progress), pool.quiet()) if wide else (pool, SERIAL)

    def task(x: Any, y: Any, start: int, stop: int, scratch: Scratch) -> list[NDArray]:
        return [plan.curve(x, y, start // size, stop // size, scratch, inner)]

    reads = [(x, 0, 0), (y, plan.behind * size, plan.ahead * size)]
    return passes.summed(task, reads, spans(x.length + -x.length % size, chunk * size), outer)[0]
