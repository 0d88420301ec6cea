"""Similarity of two aligned signals, in a sliding window or over their whole length."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.gaps import has_gaps
from ..runtime.scratch import Scratch
from ..simd import fft, scaling, sliding
from ..simd.lanes import LANES, whole_lanes
from . import energy, pearson
from .pair import Fill, Pair
from .stencil import Stencil

_SAFE_EXPONENT = 200  # levels within 2^±200 leave room for products, also of much quieter samples


def _is_moderate(sum_of_squares: float) -> bool:
    return 4.0**-_SAFE_EXPONENT < sum_of_squares < 4.0**_SAFE_EXPONENT


def _typical(rows: NDArray) -> float:
    """A level that no spike sets, so that a spike cannot push the other windows out of range."""
    sizes = np.abs(rows[:, :: rows.shape[1] // 9 + 1]).tolist()
    by_row = [sorted(size for size in row if 0 < size < math.inf) for row in sizes]
    return max((row[(len(row) - 1) // 2] for row in by_row if row), default=0) or scaling.peak(rows)


def _in_range(size: Callable[[NDArray], float], *signals: NDArray) -> tuple[list[NDArray], int]:
    """The signals over one power of two that keeps their products in range, and its exponent."""
    level = max(map(size, signals))
    exponent = math.frexp(level)[1] if level else -2000
    if not level or abs(exponent) < _SAFE_EXPONENT:
        return list(signals), 0 if level else exponent
    with np.errstate(over="ignore"):
        return [np.ldexp(each, -exponent) for each in signals], exponent


def _padded(scratch: Scratch, name: str, rows: int, length: int) -> NDArray:
    """Rows for `length` values, and for the rest of a last set of lanes."""
    return scratch.array(name, (rows, whole_lanes(length + 2 * LANES)))


def _window_sums(terms: NDArray, window: int, count: int, scratch: Scratch) -> NDArray:
    """The first `count` window sums of each padded row."""
    sums = scratch.array("sums", (len(terms) + 1, whole_lanes(count)))
    for row in range(0, len(terms), 2):
        pair = terms[row], terms[min(row + 1, len(terms) - 1)]
        sliding.window_sums(sliding.values)(*pair, window, *sums[row : row + 2], sliding.NO_PIVOTS)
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
        """Padded rows of terms, and the exponent of the power of two that they were divided by."""
        (x, y), exponent = _in_range(size, x, y)
        length = x.shape[1] - self.stencil.reach
        terms = _padded(scratch, "terms", 3, length)
        self.fill_terms(x, y, terms[:, :length])
        return terms[: self.sums], 2 * exponent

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
        scaled = np.ldexp(totals, np.subtract(exponents, max(exponents))[:, None])
        out = np.empty(1)
        self.ratios(scaled.sum(axis=0)[:, None], out)
        return float(out[0])


class AlignedSimilB(EnergyRatio):
    sums = 2

    def fill_terms(self, x: NDArray, y: NDArray, terms: NDArray) -> None:
        for row, signals in enumerate(((x, y), (x, x), (y, y))):
            self.stencil.psi(*signals, terms[row])
        energy.combine_energies(terms[1], terms[2])

    def ratios(self, sums: NDArray, out: NDArray) -> None:
        energy.similb_ratios(*sums, out)


class AlignedKernel(EnergyRatio):
    sums = 3

    def fill_terms(self, x: NDArray, y: NDArray, terms: NDArray) -> None:
        energy.slope_products(x, y, self.stencil.spacing, *terms)

    def clean_sums(self, x: NDArray, y: NDArray) -> Sequence[float] | None:
        sums = energy.slope_sums(x, y, self.stencil.spacing)
        return sums if _is_moderate(sums[1] + sums[2]) else None

    def ratios(self, sums: NDArray, out: NDArray) -> None:
        energy.kernel_ratios(*sums, out)


def correlation_curve(pair: Pair, window: int) -> NDArray:
    def fill(x: NDArray, y: NDArray, scratch: Scratch, out: NDArray) -> None:
        sums = scratch.array("sums", (6, whole_lanes(len(out))))
        u, v = _padded(scratch, "terms", 2, x.shape[1])
        out[...] = 0.0
        for row in range(len(x)):
            for padded, signal in (u, x), (v, y):
                padded[: x.shape[1]] = _in_range(_typical, signal[row : row + 1])[0][0]
            for index, signals in enumerate(((u, u), (v, v), (u, v))):
                sliding.window_sums(sliding.deviations)(
                    *signals, window, *sums[2 * index : 2 * index + 2], sliding.NO_PIVOTS
                )
            pearson.add_correlations(sums, window, 1 / len(x), out)

    return _curve(pair, fill, 0, 0, window)


def overall_correlation(pair: Pair) -> float:
    def summarise(x: NDArray, y: NDArray, scratch: Scratch) -> NDArray:
        if len(x) > 1 and (has_gaps(x) or has_gaps(y)):
            x = np.where((np.isfinite(x) & np.isfinite(y)).all(axis=0), x, np.nan)
        summary = np.empty((len(x), 10))
        for row in range(len(x)):
            *_, xx, yy, _ = moments = pearson.shared_moments(x[row], y[row])
            if _is_moderate(xx) and _is_moderate(yy):
                summary[row] = *moments, 0, 0
                continue
            ([u], x_exponent), ([v], y_exponent) = (
                _in_range(scaling.peak, s[row : row + 1]) for s in (x, y)
            )
            summary[row] = *pearson.shared_moments(u[0], v[0]), x_exponent, y_exponent
        return summary

    by_channel = np.array(pair.partials(summarise, 0)).transpose(1, 0, 2)
    ratios = [
        _merged_correlation(*tiles[tiles[:, 0] > 0].T) for tiles in by_channel if tiles[:, 0].any()
    ]
    return sum(ratios) / len(ratios) if ratios else math.nan


def _merged_correlation(counts: NDArray, *columns: NDArray) -> float:
    """Pool the tiles' `shared_moments`, each of which is in its own power of two."""
    x_first, x_shift, y_first, y_shift, xx, yy, xy, x_exponent, y_exponent = columns

    def gains_and_steps(
        first: NDArray, shift: NDArray, exponent: NDArray
    ) -> tuple[NDArray, NDArray]:
        gains = np.exp2(exponent - exponent.max())
        means = (first * gains - first[0] * gains[0]) + shift * gains
        return gains, means - counts @ means / counts.sum()

    x_gain, x_step = gains_and_steps(x_first, x_shift, x_exponent)
    y_gain, y_step = gains_and_steps(y_first, y_shift, y_exponent)
    return pearson.correlation(
        xy @ (x_gain * y_gain) + counts @ (x_step * y_step),
        xx @ x_gain**2 + counts @ x_step**2,
        yy @ y_gain**2 + counts @ y_step**2,
    )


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
