"""Cross-correlation over any range of lags, from the spectra of blocks.

Each block of each signal is transformed once, padded to twice its length. Summing the products of
all blocks that lie q apart gives the lags within one block of q blocks. Time is O(n log lags) and
memory O(lags) for a narrow range, and the transforms stay near cache size for a wide one.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.pool import SERIAL, Pool, spans
from ..engine.scratch import Scratch
from ..jit import fft, lags
from ..jit.lanes import LANES
from . import passes
from .lag_range import LagRange, new_curve

_MOST_BLOCKS = 48  # that a block meets: beyond, products cost more than longer transforms
_FEWEST_BLOCKS = 4  # the FFT is twice as fast on several rows, which it puts in vector lanes
_LEAST_BLOCK, _CACHED_BLOCK = 256, 8192


class _Blocks(NamedTuple):
    """Spectra by block and row, padded to whole lanes. The first is of block number `first`."""

    spectra: NDArray
    first: int


class _Plan:
    def __init__(
        self, lengths: tuple[int, ...], is_complex: bool, pairs: tuple, lag_range: LagRange
    ) -> None:
        self.pairs, self.lag_range = pairs, lag_range
        self.dtype: type = np.complex128 if is_complex else np.float64
        meeting = min(lag_range.size // 2, *lengths)
        size = min(meeting, max(lengths) // (3 * _FEWEST_BLOCKS), _CACHED_BLOCK)
        size = max(size, _LEAST_BLOCK, meeting // _MOST_BLOCKS)
        self.size = size = 1 << (size - 1).bit_length()
        self.bins = fft.bins(2 * size, is_complex)
        # The blocks of y that one of x meets, and those that each signal needs for a chunk of x.
        self.behind, self.ahead = lag_range.low // size, -(-lag_range.high // size)
        lefts, rights = map(set, zip(*pairs, strict=True))
        self.reaches = []
        for index in range(len(lengths)):
            needs = [0] * (index in lefts) + [self.behind, self.ahead] * (index in rights) or [0]
            self.reaches.append((min(needs), max(needs)))
        self.blocks = -(-max([lengths[index] for index in lefts]) // size)

    @property
    def batch(self) -> int:
        return max(tiles.TILE_LENGTH // 2 // self.size, _FEWEST_BLOCKS)

    def curves(
        self, signals: Sequence[Any], first: int, last: int, scratch: Scratch, pool: Pool
    ) -> Iterator[NDArray]:
        """Each pair's curve, from x's blocks `first` to `last`."""
        blocks = [
            self._transform(index, signal, first, last, scratch, pool)
            for index, signal in enumerate(signals)
        ]
        for i, j in self.pairs:
            own = blocks[i].spectra[first - blocks[i].first : last - blocks[i].first]
            yield self._curve(_Blocks(own, first), blocks[j], scratch, pool)

    def _transform(
        self, index: int, signal: Any, first: int, last: int, shared: Scratch, pool: Pool
    ) -> _Blocks:
        size, bins, rows, (before, after) = self.size, self.bins, signal.rows, self.reaches[index]
        first = max(first + before, 0)
        count = max(min(last + after, -(-signal.length // size)) - first, 0)
        width = bins + -bins % (LANES // 2)
        spectra = shared.array(("spectra", index), (count * rows, width), np.complex128)

        def task(start: int, stop: int, scratch: Scratch) -> None:
            samples = signal.read((first + start) * size, (first + stop) * size, scratch)
            padded = scratch.array("padded", ((stop - start) * rows, 2 * size), self.dtype)
            lags.pad_blocks(samples.view(np.float64), padded.view(np.float64))
            fft.forward(padded, spectra[start * rows : stop * rows, :bins])

        if count:
            pool.split(task, count, max(self.batch // rows, 1), shared)
        return _Blocks(spectra.view(np.float64).reshape(count, rows, 2 * width), first)

    def _curve(self, x: _Blocks, y: _Blocks, shared: Scratch, pool: Pool) -> NDArray:
        size, (x_count, rows, width) = self.size, x.spectra.shape
        low = max(self.behind, y.first - x.first - x_count + 1)
        count = min(self.ahead, y.first + len(y.spectra) - 1 - x.first) - low + 1
        curve = new_curve(self.lag_range, self.dtype)
        if count < 1 or not (x_count and len(y.spectra)):
            curve[:] = 0
            return curve
        cross, values = shared.array("cross", (count, width)), curve.view(np.float64)
        parts = len(values) // len(curve)

        def multiply(start: int, stop: int, scratch: Scratch) -> None:
            lags.sum_cross_spectra(
                x.spectra, y.spectra, low + x.first - y.first, start, stop, cross
            )

        def invert(start: int, stop: int, scratch: Scratch) -> None:
            waves = scratch.array("padded", (stop - start, 2 * size), self.dtype)
            fft.inverse(cross[start:stop].view(np.complex128)[:, : self.bins], waves)
            cross[start:stop, : 2 * size * parts] = waves.view(np.float64)

        def overlap_add(start: int, stop: int, scratch: Scratch) -> None:
            first = (self.lag_range.low - low * size) * parts + start
            lags.overlap_add(cross, size * parts, first, 0.5 / size, values[start:stop])

        lanes_a_task = max(16 * tiles.TILE_LENGTH // (count * x_count * rows * LANES), 8)
        pool.split(multiply, width, lanes_a_task * LANES, shared)
        pool.split(invert, count, self.batch, shared)
        pool.split(overlap_add, len(values), 4 * tiles.TILE_LENGTH, shared)
        return curve


_plan = functools.lru_cache(maxsize=8)(_Plan)


def _counted(curves: Iterator[NDArray], count: int, pool: Pool) -> Iterator[NDArray]:
    with pool.meter(count, "pairs") as advance:
        for curve in curves:
            advance(1)
            yield curve


def correlate(
    signals: Sequence[Any], pairs: Sequence[tuple[int, int]], lag_range: LagRange, pool: Pool
) -> Iterator[NDArray]:
    """For each pair of `signals`, Σ conj(x[n])·y[n + lag] over n and over their rows."""
    lengths = tuple([signal.length for signal in signals])
    plan = _plan(lengths, signals[0].is_complex, tuple(pairs), lag_range)
    # Workers share out the chunks of x, or for a wide range, the steps inside each chunk.
    wide, size = lag_range.size > 2 * tiles.TILE_LENGTH, plan.size
    chunk = max(tiles.TILE_LENGTH // size, (1 if wide else 4) * (plan.ahead - plan.behind), 1)
    if plan.blocks <= chunk:
        with Scratch.borrow() as scratch:
            curves = plan.curves(signals, 0, plan.blocks, scratch, pool.quiet())
            yield from _counted(curves, len(pairs), pool) if pool.progress else curves
        return
    outer, inner = (Pool(1, pool.progress), pool.quiet()) if wide else (pool, SERIAL)

    def task(*arguments: Any) -> list[NDArray]:
        *sources, start, stop, scratch = arguments
        return list(plan.curves(sources, start // size, stop // size, scratch, inner))

    reads = [(s, a * size, b * size) for s, (a, b) in zip(signals, plan.reaches, strict=True)]
    yield from passes.summed(task, reads, spans(plan.blocks * size, chunk * size), outer)
