"""Spectra in cells of a few bins, and the level that flattens each cell."""

import functools
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..runtime.scratch import Scratch
from ..simd import fft
from ..simd.lanes import (
    Value,
    add,
    lane_max,
    lane_sum,
    load_like,
    maximum,
    sixteen_zeros,
    store,
    swap_pairs,
    where,
)
from . import fading
from .cleaning import fill

Band = tuple[float, float]  # in cycles a sample

CELL = 8
"""Bins in a cell. Bin 0 is in none."""
POWER, PEAK, MOMENT, REAL, IMAGINARY, SUMS = 0, 2, 4, 6, 7, 8
"""The rows of a table of sums over each cell. The first three are x's, and are followed by y's."""
_SIGNS = np.tile([-1.0, 1.0], CELL)
_OFFSETS = (np.arange(CELL) - (CELL - 1) / 2).repeat(2)  # of the bins from their cell's centre
_SMOOTH = 8, 9, 10, 12, 15, 16, 18, 20, 21, 24, 25, 27, 28, 30, 32
ROUNDING = 1e-22
"""More than the power that rounding leaves in a cell, as in the slopes of a straight line."""
_LINE = 3.5  # bins: the most that one line counts for. In noise, few cells have such a peak
# The ends of a cut leak 1/(158·d²) of a cell's power into one d cells off, and far less beyond the
# reach of their fading. Four exponentials follow 50 times that, so that a cell which holds only
# leakage stays faint when it is flattened.
_LEAK_HEIGHTS = tuple(0.32 * np.e**2 / d**2 / (1 + (d / 25) ** 2) ** 2 for d in (1.5, 6, 24, 96))
_LEAK_DECAYS = tuple(np.exp(-2 / d) for d in (1.5, 6, 24, 96))


def capacity(length: int) -> int:
    """`length` rounded up to one of a few sizes that transform fast."""
    step = max(1 << max(length.bit_length() - 3, 0), 4 * CELL)
    return max(-(-length // step) * step, 16 * CELL)


def transform_size(least: int) -> int:
    """The same on a finer ladder, for sizes that no batch has to share."""
    step = max(1 << max(least.bit_length() - 5, 0), 2 * CELL)
    return next(m for m in _SMOOTH if m * step >= least) * step


class Grid:
    """The frequencies of transforms of one size, in radians a sample.

    A complex signal's are put in rising order, so that the kernels can treat both kinds alike.
    """

    def __init__(self, size: int, is_complex: bool, band: Band | None) -> None:
        self.size, self.is_complex = size, is_complex
        self.cells = (size if is_complex else size // 2) // CELL
        self.frequencies = 2 * np.pi / size * np.arange(self.cells * CELL + 1) - np.pi * is_complex
        inside = np.ones(self.cells * CELL)
        if band:
            bins = self.frequencies[1:] * size / (2 * np.pi)
            inside = np.minimum(bins + 0.5, band[1] * size) - np.maximum(bins - 0.5, band[0] * size)
        shares = np.maximum(inside, 0).reshape(-1, CELL).mean(axis=1)
        self.mask = shares / (shares.max() or 1)
        self.bin_mask = np.r_[0, self.mask.repeat(CELL)]
        self.centres = self.frequencies[1:].reshape(-1, CELL).mean(axis=1)
        self.plain_cells = undo_slopes(self.centres, size)
        # Bands are a quarter of an octave wide, and at most 1/24 of the spectrum.
        half, edges = size // (2 * CELL), [0]
        while edges[-1] < half:
            edges.append(min(edges[-1] + max(min(edges[-1] // 4, -(-half // 24)), 1), half))
        rising = np.array(edges)
        self.bands = np.r_[half - rising[:0:-1], half + rising] if is_complex else rising

    @functools.lru_cache(maxsize=32)  # noqa: B019
    def plain(self, longest: int) -> NDArray:
        """`undo_slopes` for each real and imaginary part of a spectrum."""
        return undo_slopes(self.frequencies, longest).repeat(2)

    def band_of(self, first_cell: int, stop_cell: int) -> Band:
        low, high = self.frequencies[[first_cell * CELL, stop_cell * CELL]] / (2 * np.pi)
        return low, high

    def forward(self, rows: NDArray, scratch: Scratch, name: Hashable = "spectra") -> NDArray:
        """The spectra of an array whose last axes are real and imaginary part, and time."""
        out = scratch.array(name, (*rows.shape[:-2], len(self.frequencies)), np.complex128)
        spectra, rows = out.reshape(-1, out.shape[-1]), rows.reshape(-1, *rows.shape[-2:])
        if self.is_complex:
            spectra[:, :-1] = np.fft.fftshift(fft.forward(rows[:, 0] + 1j * rows[:, 1]), 1)
            spectra[:, -1] = spectra[:, 0]
        else:
            fft.forward(rows[:, 0], spectra)
        return out

    def inverse(
        self, spectra: NDArray, scratch: Scratch, name: str = "waves", as_real: bool = False
    ) -> NDArray:
        """Undo `forward`, but for the size. A complex signal `as_real` has twice the rate."""
        rows = spectra.reshape(-1, spectra.shape[-1])
        if self.is_complex and not as_real:
            ordered = np.roll(rows[:, 1:], 1 - self.size // 2, 1)
            waves = fft.inverse(ordered, np.empty_like(ordered))
        else:
            waves = fft.inverse(rows, scratch.array(name, (len(rows), 2 * CELL * self.cells)))
        return waves.reshape(*spectra.shape[:-1], -1)


grid = functools.lru_cache(maxsize=32)(Grid)


def of_cuts(
    x: NDArray, y: NDArray, pairs: NDArray, lags: NDArray, grid: Grid, scratch: Scratch
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The spectra of `fading.cut` by side and lag, and its depths, counts of samples and holds."""
    cuts = scratch.array("padded", (2, len(lags), x.shape[1], grid.size))
    depths = scratch.array("depths", (len(lags), grid.size))
    counts, holds = np.empty((2, len(lags)))
    fading.cut(x, y, pairs, lags, cuts, depths, counts, holds)
    return grid.forward(cuts, scratch), depths, counts, holds


@inline
def load_cell(floats: NDArray, cell: int) -> Value:
    """A cell's real and imaginary parts in turn, from a spectrum viewed as floats."""
    return load_like(floats, (2 + 2 * CELL * cell,), sixteen_zeros(floats))


@inline
def store_cell(floats: NDArray, cell: int, value: Value) -> None:
    store(floats, (2 + 2 * CELL * cell,), value)


@inline
def times_i(value: Value) -> Value:
    return swap_pairs(value) * load_like(_SIGNS, (0,), value)


def cross(x: NDArray, y: NDArray, out: NDArray) -> NDArray:
    """conj(x)·y, of spectra by row. `out` may be one of them."""
    _cross(*(each.view(np.float64) for each in (x, y, out)))
    return out


@kernel
def _cross(x: NDArray, y: NDArray, out: NDArray) -> None:
    for row in range(len(out)):
        a, b, c, d = x[row, 0], x[row, 1], y[row, 0], y[row, 1]
        out[row, 0], out[row, 1] = a * c + b * d, a * d - b * c
        for cell in range(out.shape[1] // (2 * CELL)):
            left, right = load_cell(x[row], cell), load_cell(y[row], cell)
            straight, crossed = left * right, times_i(left) * right
            is_real = load_like(_SIGNS, (0,), left) < 0.0
            value = where(is_real, straight + swap_pairs(straight), crossed + swap_pairs(crossed))
            store_cell(out[row], cell, value)


def cell_sums(x: NDArray, y: NDArray, grid: Grid, scratch: Scratch, paired: bool) -> NDArray:
    """A table of sums for each pair, from spectra by pair and piece.

    Those of the cross-spectrum are made only if the pieces are `paired`.
    """
    sums = scratch.array("sums", (len(x), SUMS, grid.cells))
    _sum_cells(x.view(np.float64), y.view(np.float64), paired, sums)
    return sums


@kernel
def _sum_cells(x: NDArray, y: NDArray, paired: bool, out: NDArray) -> None:
    for pair in range(len(out)):
        sums = out[pair]
        for row in range(SUMS):
            fill(sums[row], 0.0)
        for side, pieces in enumerate((x[pair], y[pair])):
            for piece, cell in np.ndindex(len(pieces), sums.shape[1]):
                value = load_cell(pieces[piece], cell)
                squares = value * value
                sums[POWER + side, cell] += lane_sum(squares)
                sums[PEAK + side, cell] += lane_max(squares + swap_pairs(squares))
                sums[MOMENT + side, cell] += lane_sum(squares * load_like(_OFFSETS, (0,), value))
        for piece, cell in np.ndindex(x.shape[1] * paired, sums.shape[1]):
            left, right = load_cell(x[pair, piece], cell), load_cell(y[pair, piece], cell)
            sums[REAL, cell] += lane_sum(left * right)
            sums[IMAGINARY, cell] += lane_sum(times_i(left) * right)


@kernel
def find_levels(powers: NDArray, peaks: NDArray, out: NDArray) -> None:
    """What to divide each cell's power by: itself, but more if it is one line or mere leakage."""
    floor = ROUNDING
    for cell in range(len(out)):
        floor = add(floor, 1e-12 * powers[cell])
    for cell in range(len(out)):
        out[cell] = maximum(maximum(powers[cell], peaks[cell] * (CELL / _LINE)), floor)
    for start, stop, step in ((0, len(out), 1), (len(out) - 1, -1, -1)):
        a = b = c = d = 0.0
        for index in range(start, stop, step):
            at = np.uint64(index)
            out[at] = maximum(out[at], maximum(maximum(a, b), maximum(c, d)))
            source = powers[at] + floor
            a, b = _leak(a, source, 0), _leak(b, source, 1)
            c, d = _leak(c, source, 2), _leak(d, source, 3)


@inline
def _leak(so_far: float, source: float, scale: int) -> float:
    return add(so_far * _LEAK_DECAYS[scale], source * (_LEAK_HEIGHTS[scale] * _LEAK_DECAYS[scale]))


@inline
def phasor(angle: float) -> tuple[float, float]:
    """The cosine and sine to 1e-8, as plain arithmetic that the compiler can vectorise."""
    a = (angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))) / 4
    s = a * a
    sine = a * (1 - s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * (1 / 362880)))))
    cosine = 1 - s * (1 / 2 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320 - s * (1 / 3628800)))))
    cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
    return cosine * cosine - sine * sine, 2 * cosine * sine


@inline
def undo_slopes(frequency: Value, size: int) -> Value:
    """The factor from the slopes' power to the signal's own, which is 1 / (2·sin(ω/2))²."""
    square = frequency * frequency
    return 1 / (square * (1 - square * (1 / 12 - square / 420)) + (2 * np.pi / size) ** 2)
