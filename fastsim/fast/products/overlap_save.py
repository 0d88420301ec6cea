"""The steps round the FFT in a sliding dot product."""

from numpy.typing import NDArray

from ...runtime.compiler import kernel
from ...simd.lanes import add, sqrt
from ...simd.sliding import PIVOT, SHIFT, SPREAD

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
def cut_blocks(rows: NDArray, hop: int, blocks: NDArray, summary: NDArray) -> None:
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
def multiply(spectra: NDArray, weights: NDArray, product: NDArray) -> None:
    """The spectra of the blocks' dot products with the weights."""
    for row in range(spectra.shape[0]):
        for block in range(spectra.shape[1]):
            for i in range(spectra.shape[2]):
                product[row, block, i] = spectra[row, block, i] * weights[row, i].conjugate()
