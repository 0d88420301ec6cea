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
REDUNDANCY = 35 / 18 * 19 / 18
"""By how much the overlap of Hann bins, and of Hann segments, raises the variance of their sum."""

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
    counts: NDArray  # how many bins of the whole spectrum each one stands for


@functools.lru_cache(maxsize=32)
def grid(size: int, is_complex: bool) -> Grid:
    frequencies = 2 * np.pi * (np.fft.fftfreq if is_complex else np.fft.rfftfreq)(size)
    counts = np.full(len(frequencies), 1.0 if is_complex else 2.0)
    counts[[0, size // 2]] = 1.0
    return Grid(np.sin(np.pi / size * (np.arange(size) + 0.5)) ** 2, frequencies, counts)


def band_mask(size: int, is_complex: bool, band: Band | None) -> NDArray:
    """The share of each bin that lies in the band."""
    cycles = grid(size, is_complex).frequencies / (2 * np.pi)
    if band is None:
        return np.ones(len(cycles))
    inside = np.minimum(cycles + 0.5 / size, band[1]) - np.maximum(cycles - 0.5 / size, band[0])
    return np.maximum(inside * size, 0)


def response(signal: Signal, size: int) -> NDArray:
    """What the signal's filter does to each bin, apart from its scale."""
    taps: NDArray = np.zeros((1, size), signal.dtype)
    taps[0, signal.lead - np.arange(len(signal.taps))] = signal.taps * signal.deviation
    return fft.forward(taps)[0]


def _transform(
    signal: Signal, start: int, count: int, size: int, out: NDArray, scratch: Scratch
) -> None:
    samples = signal.read(start, start + (count + 1) * size // 2, scratch)[0]
    segments = scratch.array("padded", (count, size), signal.dtype)
    window = grid(size, signal.is_complex).window
    welch.cut_segments(
        samples.view(np.float64), signal.series.parts, window, segments.view(np.float64)
    )
    fft.forward(segments, out)


class Spectra:
    """Sums over segments, by bin, in the rows that `jit.welch` names.

    A long overlap is only sampled, unless `whole`. `x` and `y` hold the sampled segments' spectra.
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
        self.x, self.y = np.empty((2, self.count, len(self.grid.counts)), np.complex128)
        self.sums = np.zeros((welch.SUMS, self.x.shape[1]))
        self.repeats = 0
        count = runs[0][1]
        origins, span = (
            [self._start + first * size // 2 for first, _ in runs],
            (count + 1) * size // 2,
        )
        x = x.holding([(origin, origin + span) for origin in origins])
        y = y.holding([(origin + lag, origin + lag + span) for origin in origins])
        with Scratch.borrow() as scratch:
            for index, origin in enumerate(origins):
                left, right = self.x[index * count :][:count], self.y[index * count :][:count]
                self.repeats += _add_run(x, y, origin, lag, size, left, right, self.sums, scratch)
        self.filters = None
        if len(x.taps) > 1 or len(y.taps) > 1:
            self.filters = response(x, size).conj() * response(y, size)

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
            spectra = scratch.array(
                "segments", (2, (stop - start) // half, shape[1]), np.complex128
            )
            sums = np.zeros(shape)
            return [
                sums,
                _add_run(x, y, origin + start, lag, size, spectra[0], spectra[1], sums, scratch),
            ]

        vars(self).pop("levels", None)
        edges = spans(self.total * half, max(tiles.TILE_LENGTH // size, _RUN_LENGTH) * half)
        reads = [(x, origin, origin + half), (y, origin + lag, origin + lag + half)]
        (self.sums, self.repeats), self.count = passes.summed(task, reads, edges, pool), self.total

    @functools.cached_property
    def alignment(self) -> NDArray:
        """Unit factors that undo the phase of the signals' filters."""
        if self.filters is None:
            return np.ones(len(self.grid.counts), np.complex128)
        return np.exp(-1j * np.angle(self.filters))

    @property
    def cross(self) -> NDArray:
        return (self.sums[welch.REAL] + 1j * self.sums[welch.IMAGINARY]) * self.alignment

    @property
    def to_curve(self) -> float:
        """The factor from a sum over all bins to the sum of products over the whole overlap."""
        return self.length / (self.count * 3 / 8 * self.size**2)

    @property
    def colour(self) -> NDArray | float:
        """The factor by which the filters have changed the cross-spectrum's magnitude."""
        return 1.0 if self.filters is None else np.abs(self.filters) + 1e-12

    @functools.cached_property
    def levels(self) -> NDArray:
        """Weights for each bin, in the rows that `jit.welch` names."""
        mask = band_mask(self.size, self.is_complex, self.band)
        levels = np.empty((welch.LEVELS, len(mask)))
        colour = np.ones(len(mask)) * self.colour
        welch.find_levels(
            self.sums, self.count, self.repeats, mask, colour, self.filters is not None, levels
        )
        return levels


def _add_run(
    x: Signal,
    y: Signal,
    start: int,
    lag: int,
    size: int,
    left: NDArray,
    right: NDArray,
    sums: NDArray,
    scratch: Scratch,
) -> int:
    """Add successive segments to `sums`, and return how many have another a whole segment later."""
    _transform(x, start, len(left), size, left, scratch)
    _transform(y, start + lag, len(left), size, right, scratch)
    welch.accumulate(left, right, sums)
    return max(len(left) - 2, 0)
