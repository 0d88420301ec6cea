"""Cross-correlation over any range of lags, from the spectra of blocks.

Each block of each signal is transformed once, padded to twice its length. Summing the products of
all blocks that lie q apart gives the lags within one block of q blocks. Time is O(n log lags) and
memory O(lags) for a narrow range, and the transforms stay near cache size for a wide one.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from ..engine import checks, tiles
from ..engine.pool import Pool, spans
from ..engine.scratch import Scratch
from ..jit import fft, lags
from ..jit.lanes import LANES
from .signals import over_spans

_SERIAL = Pool(1)
_MOST_BLOCKS = 48  # that a block meets: beyond, products cost more than longer transforms
_LEAST_BLOCK = 256
_CACHED_BLOCK = 1 << 13
_ONE_BLOCK = 1 << 14


class LagRange(NamedTuple):
    """The lags from `low` to `high`, inclusive. At a lag, x[n] meets y[n + lag]."""

    low: int
    high: int

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def widened(self, margin: int) -> "LagRange":
        return LagRange(self.low - margin, self.high + margin)

    def within(self, other: "LagRange") -> "LagRange":
        return LagRange(max(self.low, other.low), min(self.high, other.high))

    def index(self, other: "LagRange") -> slice:  # type: ignore[override]
        """Where the lags of `other` lie in a curve over this range."""
        return slice(other.low - self.low, other.high - self.low + 1)


def all_lags(x: Any, y: Any) -> LagRange:
    return LagRange(1 - x.length, y.length - 1)


def overlap(x: Any, y: Any, lag: int) -> tuple[int, int]:
    """The stretch of x that meets y."""
    return max(0, -lag), min(x.length, y.length - lag)


def new_curve(lag_range: LagRange, dtype: type) -> NDArray:
    return checks.allocate((lag_range.size,), dtype, "Limit the lags with max_lag.")


def _block_size(shortest: int, longest: int, lag_count: int) -> int:
    if longest <= min(_ONE_BLOCK, 2 * lag_count):
        return next_fast_len(longest, real=True)
    meeting = min(shortest, lag_count // 2)
    size = max(_LEAST_BLOCK, min(meeting, _CACHED_BLOCK), meeting // _MOST_BLOCKS)
    return 1 << (size - 1).bit_length()


class _Blocks(NamedTuple):
    """Spectra by block and row, padded to whole lanes. The first is of block number `first`."""

    spectra: NDArray
    first: int


def _transform(
    signal: Any, size: int, first: int, last: int, pool: Pool, work: NDArray | None
) -> _Blocks:
    bins = fft.bins(2 * size, signal.is_complex)
    rows = getattr(signal, "rows", 1)
    shape = max(last - first, 0), rows, bins + -bins % (LANES // 2)
    spectra = work(shape)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        samples = signal.read((first + start) * size, (first + stop) * size, scratch)
        padded = scratch.array("padded", (stop - start, rows, 2 * size), signal.dtype)
        padded[:, :, :size] = samples.reshape(rows, -1, size).transpose(1, 0, 2)
        padded[:, :, size:] = spectra[start:stop, :, bins:] = 0
        target = spectra[start:stop].reshape(-1, shape[2])[:, :bins]
        fft.forward(padded.reshape(-1, 2 * size), target)

    if first < last:
        pool.run(task, spans(last - first, _blocks_a_task(size * rows)))
    return _Blocks(spectra, first)


def _blocks_a_task(size: int) -> int:
    return max(tiles.TILE_LENGTH // 2 // size, 1)


def _curve(
    x: _Blocks, y: _Blocks, size: int, lag_range: LagRange, dtype: type, pool: Pool, work: Any
) -> NDArray:
    # Blocks q apart give the lags from (q − 1)·size to (q + 1)·size.
    low = max(lag_range.low // size, y.first - x.first - len(x.spectra) + 1)
    high = min(-(-lag_range.high // size), y.first + len(y.spectra) - 1 - x.first)
    curve = new_curve(lag_range, dtype)
    if low > high or not (len(x.spectra) and len(y.spectra)):
        curve[:] = 0
        return curve
    cross = work((high - low + 1, x.spectra.shape[2]))
    views = x.spectra.view(np.float64), y.spectra.view(np.float64)

    def multiply(start: int, stop: int, scratch: Scratch) -> None:
        lags.sum_cross_spectra(*views, low + x.first - y.first, start, stop, cross.view(np.float64))

    pairs = len(cross) * x.spectra.shape[0] * x.spectra.shape[1]
    pool.run(
        multiply,
        spans(2 * cross.shape[1], max(16 * tiles.TILE_LENGTH // pairs // LANES, 8) * LANES),
    )
    bins = fft.bins(2 * size, dtype is np.complex128)

    def invert(start: int, stop: int, scratch: Scratch) -> None:
        # The result replaces the spectrum, which takes at least as much room.
        waves = fft.inverse(
            cross[start:stop, :bins], scratch.array("padded", (stop - start, 2 * size), dtype)
        )
        np.multiply(waves, 0.5 / size, out=cross[start:stop].view(dtype)[:, : 2 * size])

    pool.run(invert, spans(len(cross), _blocks_a_task(size)))
    waves, values = cross.view(np.float64), curve.view(np.float64)
    parts = len(values) // len(curve)

    def overlap_add(start: int, stop: int, scratch: Scratch) -> None:
        first = (lag_range.low - low * size) * parts + start
        lags.overlap_add(waves, size * parts, first, values[start:stop])

    pool.run(overlap_add, spans(len(values), 4 * tiles.TILE_LENGTH))
    return curve


def correlate(
    signals: Sequence[Any], pairs: Sequence[tuple[int, int]], lag_range: LagRange, pool: Pool
) -> Iterator[NDArray]:
    """For each pair of `signals`, Σ conj(x[n])·y[n + lag] over n and over their rows."""
    lengths = [signal.length for signal in signals]
    size = _block_size(min(lengths), max(lengths), lag_range.size)
    behind, ahead = lag_range.low // size, -(-lag_range.high // size)
    lefts, rights = ({pair[side] for pair in pairs} for side in (0, 1))
    # Each signal's blocks, relative to a chunk of x's.
    reaches = [
        (min(behind, 0), max(ahead, 0))
        if i in lefts & rights
        else (0, 0)
        if i in lefts
        else (behind, ahead)
        for i in range(len(signals))
    ]
    total = -(-max(lengths[i] for i in lefts) // size)
    wide = lag_range.size > 2 * tiles.TILE_LENGTH
    chunk = max(tiles.TILE_LENGTH // size, (1 if wide else 4) * (ahead - behind), 1)

    def curves(
        sources: Sequence[Any], start: int, stop: int, scratch: Scratch, inner: Pool
    ) -> Iterator[NDArray]:
        def work(name: object) -> Any:
            return lambda shape: scratch.array(("spectra", name), shape, np.complex128)

        blocks = [
            _transform(
                signal,
                size,
                max(start + before, 0),
                min(stop + after, -(-signal.length // size)),
                inner,
                work(i),
            )
            for i, (signal, (before, after)) in enumerate(zip(sources, reaches, strict=True))
        ]
        for i, j in pairs:
            own = blocks[i].spectra[start - blocks[i].first : stop - blocks[i].first]
            yield _curve(
                _Blocks(own, start),
                blocks[j],
                size,
                lag_range,
                sources[i].dtype,
                inner,
                work("cross"),
            )

    if total <= chunk:
        with Scratch.borrow() as scratch:
            yield from curves(signals, 0, total, scratch, pool)
        return
    sums: list[NDArray] = []

    def task(*arguments: Any) -> list[NDArray]:
        *sources, start, stop, scratch = arguments
        inner = Pool(pool.workers) if wide else _SERIAL
        return list(curves(sources, start // size, -(-stop // size), scratch, inner))

    def collect(result: list[NDArray]) -> None:
        if not sums:
            sums.extend(result)
            return
        for curve, more in zip(sums, result, strict=True):
            curve += more

    reads = [
        (s, before * size, after * size)
        for s, (before, after) in zip(signals, reaches, strict=True)
    ]
    outer = Pool(1, pool.progress) if wide else pool
    over_spans(task, reads, spans(total * size, chunk * size), outer, collect)
    yield from sums


def apply_response(curve: NDArray, response: NDArray, pool: Pool) -> NDArray:
    """The curve through a filter, given on a segment's bins. It reaches half a segment each way."""
    is_complex = curve.dtype.kind == "c"
    length = len(response) if is_complex else 2 * (len(response) - 1)
    half = length // 2
    taps = np.roll(
        fft.inverse(response[None].astype(complex), np.empty((1, length), curve.dtype)), half
    )
    size = min(4 * length, next_fast_len(len(curve) + length, real=True) + 1 >> 1 << 1)
    padded = np.zeros((1, size), curve.dtype)
    padded[:, :length] = taps * np.sin(np.pi / length * np.arange(length)) ** 2 / (length * size)
    gains, hop = fft.forward(padded), size - length
    out = np.empty_like(curve)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        count = -(-(stop - start) // hop)
        blocks = scratch.array("padded", (count, size), curve.dtype)
        for block, first in zip(blocks, range(start - half, stop, hop), strict=False):
            piece = curve[max(first, 0) : first + size]
            if len(piece) < size:
                block[:] = 0
            block[max(-first, 0) :][: len(piece)] = piece
        spectra = fft.forward(blocks, scratch.array("product", (count, gains.size), np.complex128))
        spectra *= gains
        out[start:stop] = fft.inverse(spectra, blocks)[:, length:].reshape(-1)[: stop - start]

    pool.run(task, spans(len(curve), max(tiles.TILE_LENGTH // hop, 1) * hop))
    return out
