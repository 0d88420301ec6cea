"""What the pipeline asks of the signals, and the answer for a batch of short pairs in memory."""

import abc
import copy
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime.scratch import Scratch
from ..simd.lanes import LANES
from . import blocks, cleaning, clips, fading, proposal, scoring, spectra
from .lag_range import LagRange
from .options import Options
from .signals import gain_for, share_gaps, slopes_of, surveyed

_SPIKY, _LONE = 0.02, 0.4  # shares: of the energy in spikes, and of that in the largest


class Curves(NamedTuple):
    """A real, circular curve for each pair. A lag lies `origin` before its position."""

    values: NDArray
    origin: int
    known: LagRange


class Pairs(abc.ABC):
    """Some pairs of signals that are alike in size, under the same options."""

    grid: spectra.Grid  # on which lined-up signals are compared
    counts: NDArray  # of samples, by side and pair. It is 0 for a constant signal
    is_spiky: NDArray  # whether cleaning took out enough to matter
    has_lone_spike: NDArray  # whether much of that was one sample
    is_lone: NDArray  # whether this is the second look, which keeps such a sample
    _longest: int  # period, that filtering a curve can bring out
    is_sampled = is_whole = False

    def __init__(
        self, count: int, lengths: tuple[int, int], options: Options, scratch: Scratch, spikes: bool
    ) -> None:
        """The default method takes spikes out, unless it is asked to keep the `spikes`."""
        self.lengths, self.options, self.scratch = lengths, options, scratch
        self.searched = options.searched(*lengths)
        self.despiked = options.method == "coherence" and not spikes
        self.is_spiky = self.has_lone_spike = self.is_lone = np.zeros(count, bool)

    @functools.cached_property
    def shorter(self) -> NDArray:
        return np.minimum(*self.counts)

    @functools.cached_property
    def chance(self) -> NDArray:
        return scoring.chance_level(np.minimum(np.add(*self.counts) + 1, self.searched.size))

    @property
    def envelope(self) -> bool:
        return self.options.envelope(self.grid.is_complex)

    @abc.abstractmethod
    def lined_up(self, which: NDArray, lags: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The first four arguments of `fading.cut`, with equally many pieces for each pair."""

    @abc.abstractmethod
    def propose(self, weightings: tuple[int, ...], ranks: int, smooth: bool = False) -> NDArray:
        """Peaks by pair, weighting and rank. `smooth` flattening leaves no ghosts of echoes."""

    @abc.abstractmethod
    def clip_and_whole(self, pair: int, short: int) -> tuple[NDArray, Series]:
        """The samples of a pair's `short` side, and the other side."""

    def best_fits(self, ranks: int) -> NDArray:
        """Peaks like those of one more weighting, or of none if neither signal is a clip."""
        count, short = self.counts.shape[1], int(np.argmin(self.lengths))
        if self.grid.is_complex or not clips.is_clip(self.lengths, self.searched):
            return np.empty((count, 0, ranks), proposal.PEAKS)
        sides = (self.clip_and_whole(pair, short) for pair in range(count))
        fits = (
            clips.best_fits(*two, not short, self.searched, self.options.sign, ranks)
            for two in sides
        )
        return np.array(list(fits))[:, None]

    @abc.abstractmethod
    def weighted(self, weighting: int, band: spectra.Band | None) -> Curves:
        """The correlation of the slopes under one weighting."""

    @abc.abstractmethod
    def defined(self) -> Curves:
        """The curves of a method that has a formula, before they are divided by their `scale`."""

    @abc.abstractmethod
    def scale(self, lags: NDArray) -> NDArray: ...

    @abc.abstractmethod
    def with_spikes(self, which: NDArray) -> "Pairs": ...

    def unsampled(self) -> "Pairs":
        """These pairs, to be judged on `whole_sums` where they were on a sample."""
        pairs = copy.copy(self)
        pairs.is_sampled, pairs.is_whole = False, True
        return pairs

    def whole_sums(self, lag: int) -> list:
        raise NotImplementedError("only a pair that is sampled has more to give")

    def _note_spikes(self, x: NDArray, y: NDArray) -> None:
        """From each side's energies, by pair and row."""
        totals = np.array([side.sum(axis=1) for side in (x, y)])
        largest = np.array([side[..., 2].max(axis=1) for side in (x, y)])
        self.is_spiky = (totals[..., 1] > _SPIKY * totals[..., 0]).any(axis=0)
        self.has_lone_spike = (largest > _LONE * totals[..., 1]).any(axis=0)

    def _gains(self, sums: NDArray, grid: spectra.Grid, weightings: NDArray, group: int) -> NDArray:
        """By pair, weighting and cell. A `group` of cells shares its level."""
        if group > 1:
            starts = np.arange(0, grid.cells, group)
            sizes = np.diff(starts, append=grid.cells)
            sums = (np.add.reduceat(sums, starts, axis=2) / sizes).repeat(sizes, axis=2)
        gains = np.empty((len(sums), len(weightings), grid.cells))
        work = self.scratch.array("work", (4, grid.cells))
        proposal.find_gains(sums, grid.plain_cells, grid.mask, weightings, work, gains)
        return gains

    def _filtered(
        self,
        cross: NDArray,
        gains: NDArray,
        grid: spectra.Grid,
        weightings: NDArray,
        scratch: Scratch,
    ) -> NDArray:
        """Circular curves by row and weighting."""
        shape = len(cross), len(weightings), cross.shape[1]
        weighted = scratch.array("weighted", shape, np.complex128)
        plain = grid.plain(self._longest)
        proposal.weigh(cross.view(float), gains, weightings, plain, weighted.view(float))
        return self._real(grid.inverse(weighted, scratch))

    def _real(self, curves: NDArray) -> NDArray:
        return np.abs(curves) if self.envelope else np.ascontiguousarray(curves.real)

    def peaks_of(
        self, curves: NDArray, places: LagRange, ranks: int, scratch: Scratch, beyond: int = 0
    ) -> NDArray:
        """The peaks by row, curve and rank."""
        out = np.empty((*curves.shape[:-1], ranks), proposal.PEAKS)
        work = scratch.array("work", (places.size + 2 * beyond + 2 * LANES,))
        proposal.find_peaks(curves, *places, beyond, self.options.sign, self.envelope, work, out)
        return out

    def own_peaks(self, curves: Curves, ranks: int) -> NDArray:
        places = LagRange(*(lag + curves.origin for lag in self.searched))
        peaks = self.peaks_of(curves.values[:, None], places, ranks, self.scratch)
        peaks["lag"] -= curves.origin
        return peaks


def room(scratch: Scratch, name: str, count: int, parts: int, length: int) -> NDArray:
    """An array by pair, part and time, with gaps beyond the `length` that is to be filled."""
    rows = scratch.array(("given", name), (count, parts, spectra.capacity(length)))
    rows[..., length:] = np.nan
    return rows


class ShortPairs(Pairs):
    """From two arrays that `room` has given.

    Nothing in a pair's answer depends on the others. The arrays are overwritten.
    """

    def __init__(
        self, x: NDArray, y: NDArray, options: Options, scratch: Scratch, spikes: bool = False
    ) -> None:
        lengths = x.shape[2], y.shape[2]
        super().__init__(len(x), lengths, options, scratch, spikes)
        self.levels, despike = (x, y), self.despiked
        self.counts = np.array([_standardise(x), _standardise(y)])
        self.slopes = [scratch.array((name, despike), s.shape) for name, s in (("x", x), ("y", y))]
        energies = [slopes_of(s, despike, out) for s, out in zip((x, y), self.slopes, strict=True)]
        if despike:
            self._note_spikes(*energies)
        self.grid = spectra.grid(min(lengths), x.shape[1] == 2, options.band)
        margin = max(min(proposal.BEYOND, self.grid.size // 16), proposal.REACH)
        self._known = self.searched.widened(margin).within(LagRange(-lengths[0], lengths[1]))
        # Transforms this long do not wrap round within the known lags.
        least = max(lengths[0] + self._known.high, lengths[1] - self._known.low, *lengths)
        self._size = spectra.transform_size(max(least, self._known.size - 1))
        self._longest = self._size
        self._cross: tuple[NDArray, NDArray] | None = None

    def with_spikes(self, which: NDArray) -> "ShortPairs":
        x, y = (side[which] for side in self.levels)
        pairs = ShortPairs(x, y, self.options, self.scratch, spikes=True)
        pairs.is_lone = self.has_lone_spike[which]
        return pairs

    def lined_up(self, which: NDArray, lags: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        return self.slopes[0], self.slopes[1], which, lags

    def clip_and_whole(self, pair: int, short: int) -> tuple[NDArray, Series]:
        return self.levels[short][pair, 0], Series(self.levels[1 - short][pair, 0], "series")

    def _spectra(self, sides: tuple[NDArray, ...] | list[NDArray], faded: bool) -> NDArray:
        (count, parts, _), size = sides[0].shape, self._size
        padded = self.scratch.array("padded", (2, count, parts, size))
        for side, out in zip(sides, padded, strict=True):
            rows, out = side.reshape(count * parts, -1), out.reshape(-1, size)
            if faded:
                fading.fade(rows, out)
            else:
                cleaning.standardise(rows, np.zeros(len(rows)), np.ones(len(rows)), 0.0, out)
        return spectra.grid(size, parts == 2, None).forward(padded, self.scratch)

    def _curves(self, weightings: NDArray, band: spectra.Band | None, smooth: bool) -> NDArray:
        grid = spectra.grid(self._size, self.grid.is_complex, band)
        if self._cross is None:
            x, y = self._spectra(self.slopes, True)
            sums = spectra.cell_sums(x[:, None], y[:, None], grid, self.scratch, False).copy()
            cross = self.scratch.array(("cross", self.despiked), x.shape, complex)
            self._cross = spectra.cross(x, y, cross), sums
        cross, sums = self._cross
        group = max(self._size // self.grid.size // 2, smooth * grid.cells // 16)
        gains = self._gains(sums, grid, weightings, group)
        return self._filtered(cross, gains, grid, weightings, self.scratch)

    def propose(self, weightings: tuple[int, ...], ranks: int, smooth: bool = False) -> NDArray:
        curves = self._curves(np.array(weightings), self.options.band, smooth)
        beyond = min(self.searched.low - self._known.low, self._known.high - self.searched.high)
        return self.peaks_of(curves, self.searched, ranks, self.scratch, beyond - 1)

    def weighted(self, weighting: int, band: spectra.Band | None) -> Curves:
        return Curves(self._curves(np.array([weighting]), band, False)[:, 0].copy(), 0, self._known)

    def defined(self) -> Curves:
        x, y = self._spectra(self.levels, False)
        grid = spectra.grid(self._size, self.grid.is_complex, None)
        curves = grid.inverse(spectra.cross(x, y, x), self.scratch, name="curves")
        return Curves(self._real(curves), 0, self._known)

    def scale(self, lags: NDArray) -> NDArray:
        energies = np.empty((len(lags), 2))
        blocks.shared_energies(*self.levels, lags, energies)
        return self._size * np.sqrt(energies[:, 0] * energies[:, 1])


def _standardise(signals: NDArray) -> NDArray:
    """Clean, centre and scale in place. Return each one's count of samples, if they vary."""
    share_gaps(signals)
    rows = signals.reshape(-1, signals.shape[2])
    surveys = surveyed(rows)
    for _ in range(cleaning.MOST_OUTAGES if surveys["far"].any() else 0):
        hit = cleaning.is_outage(surveys, surveys["count"])
        rows[hit] = np.where(rows[hit] == surveys["outage"][hit, None], np.nan, rows[hit])
        surveys[hit] = surveyed(rows[hit])
    gains = gain_for(surveys["deviation"].reshape(len(signals), -1).max(axis=1))
    cleaning.standardise(
        rows, surveys["centre"].copy(), gains.repeat(signals.shape[1]), math.nan, rows
    )
    return surveys["count"][:: signals.shape[1]] * (gains > 0)
