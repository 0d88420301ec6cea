"""Similarity of two aligned signals, in a sliding window or over their whole length."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.gaps import has_gaps
from ..runtime.scratch import Scratch
from ..simd import fft, moments, scaling, sliding
from ..simd.lanes import LANES, whole_lanes
from . import energy, pearson
from .pair import Fill, Pair
from .stencil import Stencil


def _typical(rows: NDArray) -> float:
    """A level that no spike sets, so that a spike cannot push the other windows out of range."""
    sizes = np.abs(rows[:, :: rows.shape[1] // 9 + 1]).tolist()
    by_row = [sorted(size for size in row if 0 < size < math.inf) for row in sizes]
    return max((row[(len(row) - 1) // 2] for row in by_row if row), default=0) or scaling.peak(rows)


def _padded(scratch: Scratch, name: str, rows: int, length: int) -> NDArray:
    """Rows for `length` values, and for the rest of a last set of lanes."""
    return scratch.array(name, (rows, whole_lanes(length + 2 * LANES)))


def _window_sums(terms: NDArray, window: int, count: int, scratch: Scratch) -> NDArray:
    """The first `count` window sums of each padded row."""
    sums = scratch.array("sums", (len(terms) + 1, whole_lanes(count)))
    for row in range(0, len(terms), 2):
        pair = terms[row], terms[min(row + 1, len(terms) - 1)]
        sliding.value_sums(*pair, window, *sums[row : row + 2], sliding.NO_PIVOTS)
    return sums[:-1, :count]


def _curve(pair: Pair, fill: Fill, stencil_reach: int, stencil_lead: int, window: int) -> NDArray:
    most = pair.length - stencil_reach
    if window > most:
        raise ValueError(f"window={window} does not fit: these signals allow at most {most}.")
    return pair.curve(fill, stencil_reach + window - 1, stencil_lead + window // 2)


def psi_curve(pair: Pair, stencil: Stencil, window: int, factor: float) -> NDArray:
    def fill(x: NDArray, y: NDArray, scratch: Scratch, out: NDArray) -> None:
        if window == 1:
            stencil.psi(x, y, out, factor)
        else:
            length = len(out) + window - 1
            terms = _padded(scratch, "terms", 1, length)
            stencil.psi(x, y, terms[0, :length], factor / window)
            out[...] = _window_sums(terms, window, len(out), scratch)[0]

    return _curve(pair, fill, stencil.reach, stencil.lead, window)


class EnergyRatio:
    """A similarity that is a ratio of sums of terms, each of which is a product of two samples."""

    sums: int
    """How many sums the ratio is made of."""

    def __init__(self, stencil: Stencil) -> None:
        self.stencil = stencil

    def fill_terms(self, x: NDArray, y: NDArray, terms: NDArray) -> None:
        """Put the terms in the first `sums` of three rows. The first is NaN wherever any is."""
        raise NotImplementedError

    def ratios(self, sums: NDArray, out: NDArray) -> None:
        raise NotImplementedError

    def clean_sums(self, x: NDArray, y: NDArray) -> Sequence[float] | None:
        """The sums of the terms, if there is a quicker way and it met no gap and no extreme."""
        return None

    def _terms(
        self, x: NDArray, y: NDArray, size: Callable[[NDArray], float], scratch: Scratch
    ) -> tuple[NDArray, int]:
        """Padded rows of terms, and the exponent that put the signals in range."""
        (x, y), exponent = scaling.in_range(max(size(x), size(y)), x, y)
        length = x.shape[1] - self.stencil.reach
        terms = _padded(scratch, "terms", 3, length)
        self.fill_terms(x, y, terms[:, :length])
        return terms[: self.sums], exponent

    def curve(self, pair: Pair, window: int) -> NDArray:
        def fill(x: NDArray, y: NDArray, scratch: Scratch, out: NDArray) -> None:
            terms, _ = self._terms(x, y, _typical, scratch)
            self.ratios(_window_sums(terms, window, len(out), scratch), out)

        return _curve(pair, fill, self.stencil.reach, self.stencil.lead, window)

    def overall(self, pair: Pair) -> float:
        def summarise(x: NDArray, y: NDArray, scratch: Scratch) -> tuple[Sequence, float, int]:
            if sums := self.clean_sums(x, y):
                return sums, x.shape[1] - self.stencil.reach, 0
            terms, exponent = self._terms(x, y, scaling.peak, scratch)
            terms = terms[:, : x.shape[1] - self.stencil.reach]
            totals = [energy.sum_defined(row, terms[0]) for row in terms]
            return [total for total, _ in totals], totals[0][1], exponent

        totals, counts, exponents = zip(*pair.partials(summarise, self.stencil.reach), strict=True)
        if not any(counts):
            return math.nan
        out = np.empty(1)
        self.ratios(scaling.total_of_squares(totals, exponents)[:, None], out)
        return float(out[0])


class AlignedSimilB(EnergyRatio):
    """√2·Σ Ψ(x, y) / Σ √(Ψ(x, x)² + Ψ(y, y)²)."""

    sums = 2

    def fill_terms(self, x: NDArray, y: NDArray, terms: NDArray) -> None:
        for row, signals in enumerate(((x, y), (x, x), (y, y))):
            self.stencil.psi(*signals, terms[row])
        energy.combine_energies(terms[1], terms[2])

    def ratios(self, sums: NDArray, out: NDArray) -> None:
        energy.similb_ratios(*sums, out)


class AlignedKernel(EnergyRatio):
    """√2·Σ x′y′ / √((Σ x′²)² + (Σ y′²)²), where x′ and y′ are slopes."""

    sums = 3

    def fill_terms(self, x: NDArray, y: NDArray, terms: NDArray) -> None:
        energy.slope_products(x, y, self.stencil.spacing, *terms)

    def clean_sums(self, x: NDArray, y: NDArray) -> Sequence[float] | None:
        sums = energy.slope_sums(x, y, self.stencil.spacing)
        return sums if scaling.is_moderate(sums[1] + sums[2]) else None

    def ratios(self, sums: NDArray, out: NDArray) -> None:
        energy.kernel_ratios(*sums, out)


def correlation_curve(pair: Pair, window: int) -> NDArray:
    def fill(x: NDArray, y: NDArray, scratch: Scratch, out: NDArray) -> None:
        sums = scratch.array("sums", (6, whole_lanes(len(out))))
        u, v = _padded(scratch, "terms", 2, x.shape[1])
        out[...] = 0.0
        for row in range(len(x)):
            for padded, signal in (u, x[row : row + 1]), (v, y[row : row + 1]):
                [padded[: x.shape[1]]], _ = scaling.in_range(_typical(signal), signal[0])
            for signals, first in ((u, u), 0), ((v, v), 2), ((u, v), 4):
                sliding.deviation_sums(
                    *signals, window, *sums[first : first + 2], sliding.NO_PIVOTS
                )
            pearson.add_correlations(sums, window, 1 / len(x), out)

    return _curve(pair, fill, 0, 0, window)


def _channel_moments(x: NDArray, y: NDArray, out: NDArray) -> None:
    pearson.shared_moments(x, y, out)
    xx, yy = out[moments.SCATTER, 0], out[moments.SCATTER + 1, 1]
    if not (scaling.is_moderate(xx) and scaling.is_moderate(yy)):
        ([x], x_exponent), ([y], y_exponent) = (
            scaling.in_range(scaling.peak(each[None]), each) for each in (x, y)
        )
        pearson.shared_moments(x, y, out)
        out[moments.EXPONENT] = x_exponent, y_exponent


def overall_correlation(pair: Pair) -> float:
    def summarise(x: NDArray, y: NDArray, scratch: Scratch) -> NDArray:
        if len(x) > 1 and (has_gaps(x) or has_gaps(y)):  # a gap in one channel is one in all
            x = np.where((np.isfinite(x) & np.isfinite(y)).all(axis=0), x, np.nan)
        by_channel = np.zeros((len(x), moments.SCATTER + 2, 2))
        for row in range(len(x)):
            _channel_moments(x[row], y[row], by_channel[row])
        return by_channel

    ratios = []
    for tiles in zip(*pair.partials(summarise, 0), strict=True):
        if (total := moments.pooled(tiles)) is None:
            return math.nan
        (xx, xy), (_, yy) = total[moments.SCATTER :]
        ratios.append(pearson.correlation(xy, xx, yy))
    return sum(ratios) / len(ratios)


def analytic_signal(rows: NDArray) -> NDArray:
    """x + j·Hilbert(x) for each row, taking each run between gaps on its own."""
    result = np.full(rows.shape, np.nan, np.complex128)
    for row, target in zip(rows, result, strict=True):
        edges = np.flatnonzero(np.diff(np.isfinite(row), prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            run = row[None, start:stop]
            spectrum = fft.forward(run - run[0, 0]) * (-1j / run.size)
            spectrum[0, 0] = 0
            if run.size % 2 == 0:
                spectrum[0, -1] = 0
            target[start:stop] = run[0] + 1j * fft.inverse(spectrum, np.empty(run.shape))[0]
    return result
