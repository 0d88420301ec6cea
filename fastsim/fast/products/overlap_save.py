"""The dot product of a query with every window, by the FFT of overlapping blocks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...simd import fft
from ...simd.lanes import LANES, add, sqrt, whole_lanes
from ...simd.special import EPSILON
from ...traverse.tiles import Tile
from .lines import take_off_chord

CENTRE, ERROR = range(2)
"""A block's summary: the mean that was taken off it, and its products' error for unit weights."""
UNDERFLOW = 1e-300
"""Added to a sum of squares, it stands for those that were too small to count."""


def fft_rounding(size: int) -> float:
    """A bound on the error of a dot product by FFT, relative to ‖block‖·‖weights‖.

    Each of a transform's log₂(size) stages multiplies by a rounded root of unity and adds, and so
    errs by under 3.4·EPSILON of its input (Higham, Accuracy and Stability of Numerical Algorithms,
    section 24.1). An output is the mean of the products of two spectra. By Cauchy-Schwarz and
    Parseval, each of the three transforms moves it by at most its own relative error times the two
    norms. One more stage's worth covers the centring and the product.
    """
    return 3 * 3.4 * (math.log2(size) + 1) * EPSILON


@kernel
def _cut_blocks(
    rows: NDArray, hop: int, rounding: float, blocks: NDArray, summary: NDArray
) -> None:
    """Copy out overlapping blocks less their means, and fill their `summary`."""
    size = blocks.shape[2]
    for row in range(blocks.shape[0]):
        for index in range(blocks.shape[1]):
            source, block = rows[row, index * hop : index * hop + size], blocks[row, index]
            first, total, squares = source[0], 0.0, 0.0
            for i in range(len(source)):
                total = add(total, source[i] - first)
            centre = first + total / len(source)
            for i in range(len(source)):
                deviation = source[i] - centre
                block[i] = deviation
                squares = add(squares, deviation * deviation)
            rest = block[len(source) :]
            for i in range(len(rest)):
                rest[i] = 0.0
            summary[CENTRE, row, index] = centre
            summary[ERROR, row, index] = rounding * sqrt(squares + UNDERFLOW)


@kernel
def _cut_detrended(
    rows: NDArray, hop: int, rounding: float, filled: int, blocks: NDArray, summary: NDArray
) -> None:
    """Copy out overlapping blocks less their chords, and fill in their ERROR."""
    for row in range(blocks.shape[0]):
        for index in range(blocks.shape[1]):
            source = rows[row, index * hop : index * hop + blocks.shape[2]]
            _, squares = take_off_chord(source, filled - index * hop, blocks[row, index])
            summary[ERROR, row, index] = rounding * sqrt(squares + UNDERFLOW)


@kernel
def _multiply(spectra: NDArray, weights: NDArray, product: NDArray) -> None:
    """The spectra of the blocks' dot products with the weights."""
    for row in range(spectra.shape[0]):
        for block in range(spectra.shape[1]):
            for i in range(spectra.shape[2]):
                product[row, block, i] = spectra[row, block, i] * weights[row, i].conjugate()


class Blocking(NamedTuple):
    """The overlap-save layout: blocks of `size` samples, each giving `hop` dot products."""

    size: int
    hop: int

    @classmethod
    def for_query(cls, length: int, count: int) -> "Blocking":
        """Blocks of a few times the query's `length`, or one smaller that has all `count`."""
        factor = 4 if length <= 1 << 14 else 2
        wanted = min(factor * length, length + whole_lanes(count) + 4 * LANES)
        size = max(1 << (wanted - 1).bit_length(), 512)
        # Rounding the overlap lets queries of like length share one transform.
        grain = max(2 * LANES, size // 16)
        for trial in size * 3 // 4, size:
            hop = (trial - length + 1) // grain * grain
            if hop >= count:
                return cls(trial, hop)
        return cls(size, hop) if hop else cls(2 * size, size)


class Filter:
    """Rows of weights, to slide along `count` windows a tile at a time.

    If they are at right angles to every line, it may `detrend` the blocks that it would centre.
    """

    def __init__(self, weights: NDArray, count: int, *, detrend: bool = False) -> None:
        self._detrend = detrend
        self._blocking = size, self.hop = Blocking.for_query(weights.shape[1], count)
        padded = np.zeros((len(weights), size))
        padded[:, : weights.shape[1]] = weights * (1 / size)
        self._spectrum = fft.forward(padded)

    def dot_products(self, tile: Tile) -> tuple[NDArray, NDArray, int]:
        """Dot products with centred blocks, by row and block; the blocks' summary; and the hop."""
        size, hop = self._blocking
        shape = len(tile.rows), -(-tile.span // hop)
        blocks = tile.array("blocks", *shape, size)

        def transform() -> tuple[NDArray, NDArray]:
            summary = tile.array("summary", 2, *shape)
            if self._detrend:
                _cut_detrended(tile.rows, hop, fft_rounding(size), tile.filled, blocks, summary)
            else:
                _cut_blocks(tile.rows, hop, fft_rounding(size), blocks, summary)
            spectra = tile.array("spectra", *shape, size // 2 + 1, dtype=np.complex128)
            fft.forward(blocks.reshape(-1, size), spectra.reshape(-1, size // 2 + 1))
            return spectra, summary

        spectra, summary = tile.derive("spectra", (self._blocking, self._detrend), transform)
        product = tile.array("product", *spectra.shape, dtype=np.complex128)
        _multiply(spectra, self._spectrum, product)
        fft.inverse(product.reshape(-1, size // 2 + 1), blocks.reshape(-1, size))
        return blocks, summary, hop
