"""The dot product of a query with every window, by the FFT of overlapping blocks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...simd import fft
from ...simd.lanes import LANES, add, sqrt, whole_lanes
from ...simd.sliding import PIVOT, SHIFT, SPREAD
from ...traverse.tiles import Tile

CENTRE, NORM = range(2)


@kernel
def centre_query(query: NDArray, centred: NDArray, statistics: NDArray) -> None:
    """Each row less its mean, and its PIVOT, SHIFT and SPREAD."""
    for row in range(len(query)):
        source, target = query[row], centred[row]
        pivot = shift = spread = 0.0
        for i in range(len(source)):
            pivot = add(pivot, source[i])
        pivot /= len(source)
        for i in range(len(source)):
            shift = add(shift, source[i] - pivot)
        shift /= len(source)
        for i in range(len(source)):
            target[i] = (source[i] - pivot) - shift
            spread = add(spread, target[i] * target[i])
        statistics[PIVOT, row], statistics[SHIFT, row], statistics[SPREAD, row] = (
            pivot,
            shift,
            spread,
        )


@kernel
def _cut_blocks(rows: NDArray, hop: int, blocks: NDArray, summary: NDArray) -> None:
    """Copy out overlapping blocks less their means, and note each one's CENTRE and NORM."""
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
            # The constant stands for squares lost to underflow.
            summary[CENTRE, row, index], summary[NORM, row, index] = centre, sqrt(squares + 1e-300)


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
    """Rows of weights, to slide along `count` windows a tile at a time."""

    def __init__(self, weights: NDArray, count: int) -> None:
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
            _cut_blocks(tile.rows, hop, blocks, summary)
            spectra = tile.array("spectra", *shape, size // 2 + 1, dtype=np.complex128)
            fft.forward(blocks.reshape(-1, size), spectra.reshape(-1, size // 2 + 1))
            return spectra, summary

        spectra, summary = tile.derive("spectra", self._blocking, transform)
        product = tile.array("product", *spectra.shape, dtype=np.complex128)
        _multiply(spectra, self._spectrum, product)
        fft.inverse(product.reshape(-1, size // 2 + 1), blocks.reshape(-1, size))
        return blocks, summary, hop
