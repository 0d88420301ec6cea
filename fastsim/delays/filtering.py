"""Puts a curve through the filter that a weighting of its frequencies stands for."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.pool import Pool, spans
from ..engine.scratch import Scratch
from ..jit import fft


@functools.lru_cache(maxsize=32)
def _taper(length: int, size: int) -> NDArray:
    return np.sin(np.pi / length * np.arange(length)) ** 2 / (length * size)


def apply_response(curve: NDArray, response: NDArray, part: slice, pool: Pool) -> NDArray:
    """A `part` of the filtered curve. The response is on a segment's bins, and so the filter
    reaches half a segment each way."""
    length = len(response) if curve.dtype.kind == "c" else 2 * (len(response) - 1)
    out, half = np.empty(part.stop - part.start, curve.dtype), length // 2
    size = (4 if len(out) > 8 * length else 2) * length
    circular = fft.inverse(response[None], np.empty((1, length), curve.dtype))[0]
    hop = size - length
    taps = np.concatenate((circular[half:], circular[:half])) * _taper(length, size)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        count, first = -(-(stop - start) // hop), part.start + start - half
        blocks = scratch.array("padded", (count + 1, size), curve.dtype)
        # The taps are one more row, since the FFT takes twice as long over a row on its own.
        blocks[count, :length], blocks[count, length:] = taps, 0
        for index, origin in enumerate(range(first, first + count * hop, hop)):
            piece = curve[max(origin, 0) : origin + size]
            if len(piece) == size:
                blocks[index] = piece
            else:
                blocks[index] = 0
                blocks[index, max(-origin, 0) :][: len(piece)] = piece
        bins = fft.bins(size, curve.dtype.kind == "c")
        spectra = fft.forward(blocks, scratch.array("product", (count + 1, bins), complex))
        spectra[:count] *= spectra[count]
        waves = fft.inverse(spectra[:count], blocks[:count])[:, length:]
        whole, rest = divmod(stop - start, hop)
        out[start : stop - rest].reshape(whole, hop)[...] = waves[:whole]
        out[stop - rest : stop] = waves[-1, :rest]

    pool.quiet().run(task, spans(len(out), max(tiles.TILE_LENGTH // size - 1, 1) * hop))
    return out
