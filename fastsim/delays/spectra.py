"""Welch's averages over Hann segments of two signals, lined up at a whole lag."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.pool import Pool, spans
from ..engine.scratch import Scratch
from ..jit import fft, welch
from . import passes
from .lag_range import overlap
from .signals import Signal, sample_starts

Band = tuple[float, float]  # in cycles a sample

SHORT = 256
"""With fewer samples than this there are too few segments to average."""

_RUNS, _RUN_LENGTH = 8, 8  # a sample of a long signal: runs of successive segments


def segment_size(length: int, band: Band | None) -> int:
    """About an eighth of a short overlap. A long one spends more on averaging."""
    size = min(length / 8, 2048) if length < 1 << 17 else min(length / 32, 8192)
    if band:
        size = max(size, min(16 / (band[1] - band[0]), length / 6, 1 << 20))
    return 1 << max(round(math.log2(size)), 5)


class Grid(NamedTuple):
    """What depends only on the segments' size."""

    window: NDArray
    frequencies: NDArray  # radians a sample
    counts: NDArray


def bin_counts(size: int, is_complex: bool) -> NDArray:
    """How many bins of the whole spectrum each one stands for."""
    counts = np.full(fft.bins(size, is_complex), 1.0 if is_complex else 2.0)
    counts[0] = counts[size // 2] = 1.0
    return counts


@functools.lru_cache(maxsize=32)
def grid(size: int, is_complex: bool) -> Grid:
    frequencies = 2 * np.pi * (np.fft.fftfreq if is_complex else np.fft.rfftfreq)(size)
    window = np.sin(np.pi / size * (np.arange(size) + 0.5)) ** 2
    return Grid(window, frequencies, bin_counts(size, is_complex))


@functools.lru_cache(maxsize=32)
def band_mask(size: int, is_complex: bool, band: Band | None) -> NDArray:
    """The share of each bin that lies in the band."""
    cycles = grid(size, is_complex).frequencies / (2 * np.pi)
    if band is None:
        return np.ones(len(cycles))
    inside = np.minimum(cycles + 0.5 / size, band[1]) - np.maximum(cycles - 0.5 / size, band[0])
    return np.maximum(inside * size, 0)


def _joint_response(x: Signal, y: Signal, size: int) -> NDArray:
    """What the signals' filters do to each bin of the cross-spectrum, apart from their scale."""
    taps = np.correlate(x.taps * x.deviation, y.taps * y.deviation, "full")
    first = y.lead - y.reach - x.lead
    wrapped = np.bincount(np.arange(first, first + len(taps)) % size, taps, size)
    return fft.forward(wrapped[None].astype(x.dtype, copy=False))[0]


class Spectra:
    """Sums over segments, by bin, in the rows that `jit.welch` names.

    A long overlap is only sampled, unless `complete`d. `segments` holds the sample's spectra.
    """

    def __init__(
        self,
        x: Signal,
        y: Signal,
        lag: int,
        band: Band | None,
        stretch: tuple[int, int] | None = None,
    ) -> None:
        self.signals, self.lag, self.band = (x, y), lag, band
        start, stop = stretch or overlap(x, y, lag)
        # A filter's first outputs are missing, and that edge would line up in both signals.
        start = max(start, x.lead, y.lead - lag)
        self._stretch = start, stop
        self.length = max(stop - start, 1)
        self.size = size = segment_size(self.length, band)
        self.is_complex, self.grid = x.is_complex, grid(size, x.is_complex)
        self.total = max(2 * self.length // size - 1, 1)
        self._start = start + (self.length - (self.total + 1) * size // 2) // 2
        runs = [(0, self.total)]
        if self.total > _RUNS * _RUN_LENGTH:
            runs = [(first, _RUN_LENGTH) for first in sample_starts(self.total, _RUN_LENGTH, _RUNS)]
        self.count = len(runs) * runs[0][1]
        bins, count = len(self.grid.counts), runs[0][1]
        self.segments = np.empty((self.count, 2, bins), np.complex128)
        self.sums, self.repeats = np.zeros((welch.SUMS, bins)), 0
        origins = [self._start + first * size // 2 for first, _ in runs]
        span = (count + 1) * size // 2
        x = x.holding([(origin, origin + span) for origin in origins])
        y = y.holding([(origin + lag, origin + lag + span) for origin in origins])
        with Scratch.borrow() as scratch:
            for index, origin in enumerate(origins):
                run = self.segments[index * count : (index + 1) * count]
                self.repeats += _add_run(x, y, origin, lag, size, run, self.sums, scratch)
        self._is_filtered = x.reach + y.reach > 0
        filters = _joint_response(x, y, size) if self._is_filtered else np.ones(bins, complex)
        self.colour = np.abs(filters) + 1e-12 * self._is_filtered
        """The factors by which the filters have changed the cross-spectrum's magnitude."""
        self.alignment = filters.conj() * (1 / self.colour)
        """Unit factors that undo their phase."""
        self.levels = self._find_levels()
        """Weights for each bin, in the rows that `jit.welch` names."""

    def ends(self) -> Iterator["Spectra"]:
        """Ever closer views of the ends, which the windows fade out. A clap may lie there."""
        (start, stop), length = self._stretch, self.size
        while length >= SHORT:
            for stretch in (start, start + length), (stop - length, stop):
                yield Spectra(*self.signals, self.lag, self.band, stretch)
            length //= 8

    def complete(self, pool: Pool) -> None:
        """Take the sums over all segments."""
        (x, y), lag, size, origin = self.signals, self.lag, self.size, self._start
        shape, half = self.sums.shape, size // 2

        def task(x: Signal, y: Signal, start: int, stop: int, scratch: Scratch) -> list:
            run = scratch.array("segments", ((stop - start) // half, 2, shape[1]), np.complex128)
            sums = np.zeros(shape)
            return [sums, _add_run(x, y, origin + start, lag, size, run, sums, scratch)]

        edges = spans(self.total * half, max(tiles.TILE_LENGTH // size, _RUN_LENGTH) * half)
        reads = [(x, origin, origin + half), (y, origin + lag, origin + lag + half)]
        (self.sums, self.repeats), self.count = passes.summed(task, reads, edges, pool), self.total
        self.levels = self._find_levels()

    @property
    def cross(self) -> NDArray:
        return (self.sums[welch.REAL] + 1j * self.sums[welch.IMAGINARY]) * self.alignment

    @property
    def to_curve(self) -> float:
        """The factor from a sum over all bins to the sum of products over the whole overlap."""
        return self.length / (self.count * 3 / 8 * self.size**2)

    def _find_levels(self) -> NDArray:
        mask = band_mask(self.size, self.is_complex, self.band)
        levels = np.empty((welch.LEVELS, len(mask)))
        welch.find_levels(
            self.sums, self.count, self.repeats, mask, self.colour, self._is_filtered, levels
        )
        return levels


def _add_run(
    x: Signal,
    y: Signal,
    start: int,
    lag: int,
    size: int,
    run: NDArray,
    sums: NDArray,
    scratch: Scratch,
) -> int:
    """Fill `run` with the spectra of successive segments, and add them to `sums`.

    Returns how many have another a whole segment later.
    """
    count, window = len(run), grid(size, x.is_complex).window
    segments = scratch.array("padded", (2 * count, size), x.dtype)
    parts = segments.view(np.float64).reshape(count, 2, -1)
    for side, (signal, first) in enumerate(((x, start), (y, start + lag))):
        samples = signal.read(first, first + (count + 1) * size // 2, scratch)[0]
        welch.cut_segments(samples.view(np.float64), signal.series.parts, window, side, parts)
    fft.forward(segments, run.reshape(2 * count, -1))
    welch.accumulate(run, sums)
    return max(count - 2, 0)
