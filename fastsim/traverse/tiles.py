"""A tile: a slice of a long series, with what its measures derive from it and may share."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..data.clock import Holes
from ..data.series import RowSeries, Series
from ..fast.products import overlap_save
from ..runtime.scratch import Scratch
from ..simd import fft, samples, sliding
from ..simd.lanes import LANES, whole_lanes

TILE_LENGTH = 1 << 17
"""Samples in a tile, over all rows: few enough for the cache, and enough to hide Python's share."""
DIRECT_WORK = 1 << 14
"""Jobs of up to this many sample comparisons are computed directly, with no fast path."""

LONGEST_TASK = 1 << 29  # operations, so that Ctrl-C is seen soon
_SHORTEST_TASK = 1 << 22
_LEAST_TASKS = 16

Derived = TypeVar("Derived")


def tile_length(count: int, rows: int, overlap: int, cost: float = 0.0, least: int = 1) -> int:
    """How many of `count` windows go in a tile, if each takes `cost` vector-speed operations.

    The cost limits it to a multiple of `least`.
    """
    length = max(TILE_LENGTH // rows, 4 * overlap)
    if cost:
        shared_out = max(count / _LEAST_TASKS, _SHORTEST_TASK / cost)
        affordable = int(min(shared_out, LONGEST_TASK / cost))
        length = min(length, max(affordable - affordable % least, least))
    return max(length, 1)


class Statistics(NamedTuple):
    planes: NDArray
    all_vary: bool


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
    """Rows of weights to slide along a tile."""

    def __init__(self, weights: NDArray, count: int) -> None:
        self.blocking = Blocking.for_query(weights.shape[1], count)
        padded = np.zeros((len(weights), self.blocking.size))
        padded[:, : weights.shape[1]] = weights * (1 / self.blocking.size)
        self.spectrum = fft.forward(padded)


class Tile:
    """`rows` of finite samples for `span` windows, a whole number of lanes, and their overlap.

    Gaps are bridged, and the rows padded, with a held level, so no kernel meets a NaN or an edge.
    """

    def __init__(
        self, rows: NDArray, span: int, parts: int, scratch: Scratch, name: str = ""
    ) -> None:
        self.rows, self.span, self.parts, self.scratch = rows, span, parts, scratch
        self.gaps_before: NDArray | None = None
        self.holes: Holes | None = None
        self._name = name
        self._derived: dict[Hashable, tuple] = {}

    @classmethod
    def read(cls, series: Series, start: int, stop: int, overlap: int, scratch: Scratch) -> "Tile":
        span = whole_lanes(stop - start)
        rows = scratch.array("rows", (series.rows, whole_lanes(span + overlap + 2 * LANES)))
        stop = min(stop + overlap, series.length)
        series.read(start, stop, rows[:, : stop - start])
        rows[:, stop - start :] = rows[:, stop - start - 1, None]
        tile = cls(rows, span, series.parts, scratch)
        tile.holes = series.holes and series.holes.within(start, stop)
        if samples.has_gaps(rows):
            tile.gaps_before = scratch.array("gaps", (rows.shape[1] + 1,), np.int64)
            samples.bridge_gaps(rows, tile.gaps_before)
        return tile

    def part(self, first: int, count: int, overlap: int, scratch: Scratch) -> "Tile":
        """A tile of only `count` of these windows, which must touch no gap."""
        return Tile.read(RowSeries(self.rows, self.parts), first, first + count, overlap, scratch)

    def array(self, name: Hashable, *shape: int, dtype: type = np.float64) -> NDArray:
        return self.scratch.array((self._name, name), shape, dtype)

    def derive(self, name: Hashable, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """`compute()`, shared by successive callers that give the same `name` and `key`."""
        last = self._derived.get(name)
        if last is None or last[0] != key:
            last = self._derived[name] = key, compute()
        return last[1]

    def single(self) -> NDArray:
        """The rows in float32."""

        def compute() -> NDArray:
            rows = self.array("single", *self.rows.shape, dtype=np.float32)
            rows[...] = self.rows
            return rows

        return self.derive("single", None, compute)

    def differences(self, lag: int) -> "Tile":
        def compute() -> Tile:
            rows = self.array("differences", len(self.rows), self.rows.shape[1] - lag)
            samples.differences(self.rows, rows)
            return Tile(rows, self.span, self.parts, self.scratch, "differences")

        return self.derive("differences", lag, compute)

    def statistics(self, width: int, scaled: bool = True) -> Statistics:
        """Every window's mean, spread and, if `scaled`, scale, as `jit.sliding` lays them out."""

        def compute() -> Statistics:
            planes = self.array("statistics", sliding.STATISTICS, len(self.rows), self.span)
            sliding.sum_deviations(self.rows, width, planes)
            all_vary = sliding.finish_statistics(self.rows, width, self.parts, scaled, planes)
            return Statistics(planes, all_vary)

        return self.derive("statistics", (width, scaled), compute)

    def segment_means(self, width: int, level: int) -> NDArray:
        def compute() -> NDArray:
            means = self.array(("means", level), *self.rows.shape)
            sliding.segment_means(self.rows, width, means)
            return means

        return self.derive(("means", level), width, compute)

    def dot_products(self, weights: Filter) -> tuple[NDArray, NDArray, int]:
        """Dot products with centred blocks, by row and block; the blocks' summary; and the hop."""
        size, hop = weights.blocking
        shape = len(self.rows), -(-self.span // hop)
        blocks = self.array("blocks", *shape, size)

        def compute() -> tuple[NDArray, NDArray]:
            summary = self.array("summary", 2, *shape)
            overlap_save.cut_blocks(self.rows, hop, blocks, summary)
            spectra = self.array("spectra", *shape, size // 2 + 1, dtype=np.complex128)
            fft.forward(blocks.reshape(-1, size), spectra.reshape(-1, size // 2 + 1))
            return spectra, summary

        spectra, summary = self.derive("spectra", weights.blocking, compute)
        product = self.array("product", *spectra.shape, dtype=np.complex128)
        overlap_save.multiply(spectra, weights.spectrum, product)
        fft.inverse(product.reshape(-1, size // 2 + 1), blocks.reshape(-1, size))
        return blocks, summary, hop
