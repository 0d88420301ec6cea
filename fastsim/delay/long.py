"""One pair of any length, read a tile at a time, from memory, a file or Dask.

Its lags are proposed from all of it, but judged on a few pieces unless more are needed.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from . import blocks, cleaning, energy, fading, passes, proposal, spectra
from .correlation import correlate
from .lag_range import LagRange, all_lags, new_curve, overlap
from .options import Options
from .pairs import Curves, Pairs
from .signals import PIECE, Signal

PIECES = 8
SHORT = PIECES * PIECE
"""The longest overlap that is judged whole, as one piece."""
_MARGIN = PIECE // 16  # of a row of the curve, which filtering spoils
_HOP = PIECE - 2 * _MARGIN
_RISE = np.sin(np.pi / 2 * (np.arange(_MARGIN) + 0.5) / _MARGIN) ** 2
_ROWS = 4  # in a task


def _loudest(loudness: NDArray) -> NDArray:
    """The loudest piece in each of a few zones, so that neither a pulse nor a drift is missed."""
    zones = np.array_split(np.arange(len(loudness)), min(PIECES, len(loudness)))
    return np.array([zone[loudness[zone].argmax()] for zone in zones]) * PIECE


class LongPair(Pairs):
    _longest = _MARGIN // 2

    def __init__(
        self,
        x: Signal,
        y: Signal,
        options: Options,
        scratch: Scratch,
        pool: Pool,
        spikes: bool = False,
    ) -> None:
        super().__init__(1, (x.length, y.length), options, scratch, spikes)
        self.pool = pool
        self.signals = replace(x, despike=self.despiked), replace(y, despike=self.despiked)
        self.counts = np.array([[s.length * (s.deviation > 0)] for s in (x, y)])
        possible = all_lags(x.length, y.length)
        # The searched lags with enough beside them to interpolate, and then to filter too.
        self._known = self.searched.widened(proposal.REACH).within(possible)
        self._span = self._known.widened(_MARGIN).within(possible)
        self._scales: dict[int, NDArray] = {}
        self.is_sampled = min(x.length, y.length) > SHORT
        size = PIECE if self.is_sampled else spectra.capacity(min(x.length, y.length))
        self.grid = spectra.grid(size, x.is_complex, options.band)

    def with_spikes(self, which: NDArray) -> "LongPair":
        pair = LongPair(*self.signals, self.options, self.scratch, self.pool.quiet(), spikes=True)
        pair.is_lone = self.has_lone_spike
        return pair

    def lined_up(self, which: NDArray, lags: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        (x, y), lag, size = self.signals, int(lags[0]), self.grid.size
        start, stop = overlap(x, y, lag)
        starts = np.arange(start, max(stop, start + 1), size)
        if len(starts) > PIECES:
            own = np.arange(start // PIECE, -(-stop // PIECE))
            met = np.minimum([own + lag // PIECE, own + lag // PIECE + 1], len(y.loudness) - 1)
            loudest = _loudest(x.loudness[own] * y.loudness[np.maximum(met, 0)].max(axis=0))
            starts = np.clip(own[0] * PIECE + loudest, start, stop - size)
        left = x.pieces(starts.tolist(), size, self.scratch)[0]
        right = y.pieces((starts + lag).tolist(), size, self.scratch)[0]
        return left, right, np.arange(len(starts)), np.zeros(len(starts), np.int64)

    def clip_and_whole(self, pair: int, short: int) -> tuple[NDArray, Series]:
        clip = self.signals[short].levels(0, self.lengths[short], self.scratch)[0]
        return clip, self.signals[1 - short].series

    def whole_sums(self, lag: int) -> list:
        """The table of sums over all pieces of the overlap, its count of samples, and of pieces."""
        (start, stop), grid = overlap(*self.signals, lag), self.grid

        def task(x: Signal, y: Signal, first: int, last: int, scratch: Scratch) -> list:
            starts = np.arange(start + first, start + last, PIECE)
            left = x.pieces(starts.tolist(), PIECE, scratch)[0]
            right = y.pieces((starts + lag).tolist(), PIECE, scratch)[0]
            each = np.arange(len(starts))
            both, _, counts, _ = spectra.of_cuts(left, right, each, 0 * each, grid, scratch)
            return [
                spectra.cell_sums(both[:1], both[1:], grid, scratch, True).copy(),
                counts.sum(),
                len(starts),
            ]

        reads = [
            (s, at, at + PIECE) for s, at in zip(self.signals, (start, start + lag), strict=True)
        ]
        return passes.summed(task, reads, spans(stop - start, _ROWS * PIECE), self.pool.quiet())

    @functools.cached_property
    def _slope_sums(self) -> tuple[NDArray, NDArray]:
        """The correlation of the slopes, and a table of sums from which to flatten it."""
        x, y = (replace(signal, as_slopes=True) for signal in self.signals)
        grid, spikes = spectra.grid(PIECE, x.is_complex, None), []
        both: list[NDArray] = []
        for signal in x, y:
            starts = _loudest(signal.loudness).tolist()
            rows, energies = signal.pieces(starts, PIECE, self.scratch)
            faded = np.empty_like(rows)
            fading.fade(rows.reshape(-1, PIECE), faded.reshape(-1, PIECE))
            faded *= math.sqrt(len(signal.loudness) / len(starts))
            both.append(grid.forward(faded, self.scratch, ("spectra", len(both)))[None])
            spikes.append(energies[None])
        if self.despiked:
            self._note_spikes(*spikes)
        sums = spectra.cell_sums(both[0], both[1], grid, self.scratch, False).copy()
        curve, uncut = correlate(x, y, self._span, self.pool), all_lags(x.length, y.length)
        if self._span.low > uncut.low:
            curve[:_MARGIN] *= _RISE
        if self._span.high < uncut.high:
            curve[-_MARGIN:] *= _RISE[::-1]
        return curve, sums

    def _each_row(
        self,
        weightings: NDArray,
        band: spectra.Band | None,
        smooth: bool,
        lags: LagRange,
        use: Callable[[NDArray, int, Scratch], Any],
    ) -> list:
        """Filter the curve in rows, and `use` each one's curves with the lag at their start."""
        (curve, sums), grid = self._slope_sums, spectra.grid(PIECE, self.grid.is_complex, band)
        gains = self._gains(
            sums, grid, weightings, max(PIECE // self.grid.size // 2, smooth * 64, 1)
        )
        parts = curve.view(np.float64).reshape(len(curve), -1).T
        results: list = []

        def task(start: int, stop: int, scratch: Scratch) -> list:
            origins = range(lags.low + start - _MARGIN, lags.low + stop - _MARGIN, _HOP)
            rows = scratch.array("padded", (len(origins), len(parts), PIECE))
            for origin, row in zip(origins, rows, strict=True):
                known = self._span.within(LagRange(origin, origin + PIECE - 1))
                first, stop = known.low - origin, known.high + 1 - origin
                row[:, :first] = row[:, stop:] = 0
                row[:, first:stop] = parts[:, self._span.part(known)]
            rows[..., :_MARGIN] *= _RISE
            rows[..., -_MARGIN:] *= _RISE[::-1]
            curves = self._filtered(grid.forward(rows, scratch), gains, grid, weightings, scratch)
            return [use(row, origin, scratch) for row, origin in zip(curves, origins, strict=True)]

        self.pool.quiet().run(task, spans(lags.size, _ROWS * _HOP), results.extend)
        return results

    def propose(self, weightings: tuple[int, ...], ranks: int, smooth: bool = False) -> NDArray:
        beyond = proposal.BEYOND * (self.searched.size < _HOP)  # or rows would share their peaks

        def use(curves: NDArray, origin: int, scratch: Scratch) -> NDArray:
            places = LagRange(_MARGIN, min(_MARGIN + _HOP - 1, self.searched.high - origin))
            peaks = self.peaks_of(curves[None], places, ranks, scratch, beyond)
            peaks["lag"] += origin
            return peaks

        band = self.options.band
        return _best(self._each_row(np.array(weightings), band, smooth, self.searched, use), ranks)

    def own_peaks(self, curves: Curves, ranks: int) -> NDArray:
        first = self.searched.low + curves.origin
        found: list[NDArray] = []
        if self.options.method == "similb":
            ranked = energy.ranking(curves.values, curves.known, *self.signals, self.options)
            curves = curves._replace(values=ranked)

        def task(start: int, stop: int, scratch: Scratch) -> NDArray:
            places = LagRange(first + start, first + stop - 1)
            return self.peaks_of(curves.values[:, None], places, ranks, scratch)

        self.pool.quiet().run(task, spans(self.searched.size, tiling.TILE_LENGTH), found.append)
        peaks = _best(found, ranks)
        peaks["lag"] -= curves.origin
        return peaks

    def weighted(self, weighting: int, band: spectra.Band | None) -> Curves:
        known = self._known
        out = new_curve(known, np.float64)

        def use(curves: NDArray, origin: int, scratch: Scratch) -> None:
            target = out[origin + _MARGIN - known.low :][:_HOP]
            target[:] = curves[0, _MARGIN : _MARGIN + len(target)]

        self._each_row(np.array([weighting]), band, False, known, use)
        return Curves(out[None], -known.low, known)

    def defined(self) -> Curves:
        known = self._known
        if self.options.is_energy:
            curve = energy.curve(*self.signals, self.options, known, self.pool)
        else:
            curve = self._real(correlate(*self.signals, known, self.pool))
        return Curves(curve[None], -known.low, known)

    def scale(self, lags: NDArray) -> NDArray:
        lag = int(lags[0])
        if lag not in self._scales:
            self._scales[lag] = self._scale(lag)
        return self._scales[lag]

    def _scale(self, lag: int) -> NDArray:
        if self.options.is_energy:
            return np.array([energy.scale(*self.signals, self.options, lag, self.pool)])
        start, stop = overlap(*self.signals, lag)

        def task(x: Signal, y: Signal, first: int, last: int, scratch: Scratch) -> list:
            left = x.levels(start + first, start + last, scratch, "x")
            right = y.levels(start + lag + first, start + lag + last, scratch, "y")
            energies = np.empty((1, 2))
            blocks.shared_energies(left[None], right[None], np.zeros(1, np.int64), energies)
            return [energies]

        reads = [(s, at, at) for s, at in zip(self.signals, (start, start + lag), strict=True)]
        edges = spans(max(stop - start, 1), tiling.TILE_LENGTH)
        return np.sqrt(passes.summed(task, reads, edges, self.pool.quiet())[0].prod(axis=1))


def _best(found: list[NDArray], ranks: int) -> NDArray:
    peaks = np.concatenate(found, axis=2)
    order = np.argsort(-np.abs(peaks["height"]), axis=2, kind="stable")
    return np.take_along_axis(peaks, order[..., :ranks], axis=2)


def block_means(signal: Signal, stride: int, pool: Pool) -> NDArray:
    """A slow signal at a lower rate, as rows of parts."""

    def task(signal: Signal, start: int, stop: int, scratch: Scratch) -> NDArray:
        rows = signal.levels(start, stop + (start - stop) % stride, scratch)
        out = np.empty((len(rows), rows.shape[1] // stride))
        cleaning.means(rows.reshape(-1, stride), out.ravel())
        return out

    edges = spans(signal.length, max(tiling.TILE_LENGTH // stride, 1) * stride)
    return np.hstack(passes.listed(task, [(signal, 0, stride)], edges, pool.quiet()))
