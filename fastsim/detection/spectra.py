"""The spectra of a tile's blocks, and their correlation with traces, in two layouts.

A block is centred and scaled to a norm of 1, and a trace has a mean of 0 and a norm of 1. Their dot
product at a window, times the window's *gain*, is then Pearson's r. The gain is the block's norm
over the window's own, and so also says by how much the FFT's error grows.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2r

from ..fast.products.overlap_save import Blocking, fft_rounding
from ..runtime.compiler import Kernel, inline, kernel
from ..runtime.scratch import Scratch
from ..simd import fft, lane_fft
from ..simd.lane_fft import BLOCKS
from ..simd.lanes import where
from ..simd.special import EPSILON
from .templates import Template, Traces

BATCH = 8
"""The rows in one inverse FFT: enough to fill its vectors, and few enough to stay in cache."""
_COMPLEX: dict[type, type] = {np.float32: np.complex64, np.float64: np.complex128}
_AXES = np.array([1])


def rounding(size: int, precision: type) -> float:
    """The error of r at a gain of 1.

    Two blocks may share a transform, so their norm is √2. The last term is for rounding the
    filter, the gain and their product.
    """
    return (math.sqrt(2) * fft_rounding(size) / EPSILON + 4) * float(np.finfo(precision).eps)


class Filter:
    """A template, with the spectra of its traces as they are needed."""

    def __init__(self, template: Template) -> None:
        self.template = template
        # Added up in the order that `add_exact` takes, so that a copy scores exactly 1.
        self.total_weight = np.concatenate([each.weights for each in template.groups]).cumsum()[-1]
        self._spectra: dict[tuple, NDArray] = {}

    def spectra(self, traces: Traces, layout: "InRows | InLanes") -> NDArray:
        key = traces.length, layout.size, type(layout), layout.precision
        if key not in self._spectra:
            shares = traces.weights / self.total_weight
            self._spectra[key] = layout.filter_spectra(traces.shapes * shares[:, None])
        return self._spectra[key]


class Channel(NamedTuple):
    """Its finite samples, its blocks' means and norms, and its windows' gains by block."""

    row: NDArray
    means: NDArray
    norms: NDArray
    gains: NDArray


@functools.cache
def _cut_blocks(precision: type) -> Kernel:
    def cut(row: NDArray, hop: int, means: NDArray, norms: NDArray, blocks: NDArray) -> None:
        for index in range(len(means)):
            source, block = row[index * hop :], blocks[index]
            mean, norm = means[index], norms[index]
            inverse = 1.0 / norm
            for i in range(len(block)):
                block[i] = where(norm > 0.0, (source[i] - mean) * inverse, 0.0)

    return kernel(cut, precision)


@inline
def _add_products(a: NDArray, b: NDArray, out: NDArray) -> None:
    for i in range(min(len(a), len(out))):
        out[i] += a[i] * b[i]


@functools.cache
def _add_by_rows(precision: type) -> Kernel:
    def add_by_rows(
        spectra: NDArray,
        gains: NDArray,
        held: NDArray,
        channels: NDArray,
        offsets: NDArray,
        filters: NDArray,
        products: NDArray,
        dots: NDArray,
        axes: NDArray,
        scores: NDArray,
    ) -> None:
        hop = gains.shape[2]
        for trace in range(len(channels)):
            channel, offset, response = channels[trace], offsets[trace], filters[trace]
            if not held[channel]:
                continue
            end = (offset + len(scores) - 1) // hop + 1
            for first in range(offset // hop, end, BATCH):
                count = min(BATCH, end - first)
                for index in range(count):
                    spectrum, product = spectra[channel, first + index], products[index]
                    for i in range(len(product)):
                        product[i] = spectrum[i] * response[i]
                c2r(products[:count], dots[:count], axes, False, 1.0, 1)
                for index in range(count):
                    origin = (first + index) * hop - offset
                    skip = max(-origin, 0)
                    gain = gains[channel, first + index, skip:]
                    _add_products(gain, dots[index, skip:], scores[origin + skip :])

    return kernel(add_by_rows, precision)


class InRows:
    """Any number of blocks, each in a row, in either precision."""

    def __init__(
        self,
        shape: tuple[int, int],
        blocking: Blocking,
        precision: type,
        scratch: Scratch,
        slot: int,
    ) -> None:
        (self.size, self._hop), self.precision, self._scratch = blocking, precision, scratch
        bins, name = fft.bins(self.size, False), (precision, slot)
        self._spectra = scratch.array(("spectra", name), (*shape, bins), _COMPLEX[precision])
        self._gains = scratch.array(("gains", name), (*shape, self._hop), precision)
        self._held = np.zeros(shape[0], bool)

    def filter_spectra(self, weights: NDArray) -> NDArray:
        padded = np.zeros((len(weights), self.size))
        padded[:, : weights.shape[1]] = weights / self.size
        return fft.forward(padded).conj().astype(_COMPLEX[self.precision])

    def hold(self, index: int, channel: Channel) -> None:
        blocks = self._scratch.array("blocks", (len(channel.means), self.size), self.precision)
        _cut_blocks(self.precision)(channel.row, self._hop, channel.means, channel.norms, blocks)
        fft.forward(blocks, self._spectra[index])
        self._gains[index], self._held[index] = channel.gains, True

    def add_correlations(self, template: Filter, traces: Traces, scores: NDArray) -> None:
        """Add the weighted r of each trace whose channel is held here."""
        _add_by_rows(self.precision)(
            self._spectra,
            self._gains,
            self._held,
            traces.channels,
            traces.offsets,
            template.spectra(traces, self),
            self._scratch.array("products", (BATCH, self._spectra.shape[2]), self._spectra.dtype),
            self._scratch.array("dots", (BATCH, self.size), self.precision),
            _AXES,
            scores,
        )


@kernel
def _into_lanes(blocks: NDArray, out: NDArray) -> None:
    lane_fft.into_lanes(blocks, out)


@kernel
def _add_by_lanes(
    spectra: NDArray,
    gains: NDArray,
    held: NDArray,
    channels: NDArray,
    offsets: NDArray,
    filters: NDArray,
    roots: NDArray,
    dots: NDArray,
    flat_dots: NDArray,
    sums: NDArray,
    scores: NDArray,
) -> None:
    """`gains` and `sums` are `(hop, BLOCKS)` laid flat, and `flat_dots` is `dots` laid flat.

    An offset then moves all values by one distance, or by another if they pass into the block
    before. Those that it moves out of their row land on starts that lie beyond `scores`.
    """
    hop = len(sums) // BLOCKS
    for i in range(len(sums)):
        sums[i] = 0
    for trace in range(len(channels)):
        if held[channels[trace]]:
            gain, (blocks, rows) = gains[channels[trace]], divmod(offsets[trace], hop)
            lane_fft.dot_products(spectra[channels[trace]], filters[trace], roots, dots)
            later, earlier = rows * BLOCKS + blocks, blocks + 1
            _add_products(gain[later:], flat_dots[later:], sums)
            _add_products(gain[earlier:], flat_dots[earlier:], sums[(hop - rows) * BLOCKS :])
    for first in range(0, hop, BLOCKS):  # a square at a time, which stays in cache
        for block in range(BLOCKS):
            out, column = scores[block * hop + first :], sums[first * BLOCKS + block :]
            for i in range(min(len(out), BLOCKS)):
                out[i] += column[i * BLOCKS]


class InLanes:
    """Up to BLOCKS blocks in float32, one in each lane, which is several times as fast."""

    precision = np.float32

    def __init__(self, channels: int, blocking: Blocking, scratch: Scratch, slot: int) -> None:
        (self.size, self._hop), self._scratch = blocking, scratch
        self._spectra = self._array(("lane spectra", slot), channels, self.size, BLOCKS)
        self._gains = self._array(("lane gains", slot), channels, self._hop * BLOCKS)
        self._held, self._roots = np.zeros(channels, bool), lane_fft.roots_of_unity(self.size)

    def _array(self, name: object, *shape: int) -> NDArray:
        return self._scratch.array(name, shape, np.float32)

    def filter_spectra(self, weights: NDArray) -> NDArray:
        return lane_fft.filter_spectra(weights, self.size)

    def hold(self, index: int, channel: Channel) -> None:
        count, blocks = len(channel.means), self._array("blocks", BLOCKS, self.size)
        blocks[count:] = 0
        _cut_blocks(np.float32)(channel.row, self._hop, channel.means, channel.norms, blocks)
        _into_lanes(blocks, self._spectra[index])
        lane_fft.transform(self._spectra[index], self._roots)
        blocks[:count, : self._hop], self._held[index] = channel.gains, True
        _into_lanes(blocks, self._gains[index].reshape(-1, BLOCKS))

    def add_correlations(self, template: Filter, traces: Traces, scores: NDArray) -> None:
        dots = self._array("dots", self.size, BLOCKS)
        _add_by_lanes(
            self._spectra,
            self._gains,
            self._held,
            traces.channels,
            traces.offsets,
            template.spectra(traces, self),
            self._roots,
            dots,
            dots.ravel(),
            self._array("sums", self._hop * BLOCKS),
            scores,
        )
