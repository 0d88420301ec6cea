"""A single channel as the delay estimators read it: centred, scaled and perhaps filtered."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.pool import Pool, spans
from ..engine.scratch import Scratch
from ..engine.series import Series
from ..jit import samples, whitening
from . import passes

_ORDER = 16
_SLIVER = 1 / 32  # of a signal: so little that its energy is taken to be average
# A spike is at least 6 deviations from the rest, and holds at least 1/10² of the energy.
_SPIKE_SIZE, _SPIKE_SHARE = 6, 10
_FIT_PIECES, _FIT_LENGTH = 8, 512
_ONE_READ = 1 << 15


class Signal:
    """Sample n is Σ taps[j]·(series[n − lead + j] − mean), and is missing if that meets a gap."""

    rows, taps = 1, np.ones(1)
    unpredictable = 1.0
    """The share of the power that whitening has left."""

    def __init__(
        self, series: Series, pool: Pool, kept: tuple[NDArray, NDArray] | None = None
    ) -> None:
        """The series less its mean, over its `deviation`. That is 0 if nothing varies.

        Samples outside the `kept` range, which is given for each part, count as gaps.
        """
        self.series, self.length, self.is_complex = series, series.length, series.parts == 2
        self.dtype: type = np.complex128 if self.is_complex else np.float64
        self._kept, edges = kept, spans(self.length, tiles.TILE_LENGTH)
        if len(edges) == 2 and not series.is_lazy:
            with Scratch.borrow() as scratch:
                by_part = _summarise(self, 0, self.length, scratch)
        else:
            summaries = passes.listed(_summarise, [(self, 0, 0)], edges, pool.quiet())
            by_part = [_pooled(each) for each in zip(*summaries, strict=True)]
        counts, self.mean, deviations, breaks, peaks = zip(*by_part, strict=True)
        self.count, self.breaks, deviation = min(counts), max(breaks), math.hypot(*deviations)
        self.deviation, self._peak = deviation if deviation > 1e-305 else 0.0, max(peaks)
        self.taps, self.lead = np.array([self.deviation and 1 / deviation]), 0

    def raw(self, start: int, stop: int, scratch: Scratch) -> NDArray:
        rows = self.series.look(start, stop, scratch, "raw")
        if self._kept:
            return np.where((rows < self._kept[0]) | (rows > self._kept[1]), np.nan, rows)
        return rows

    def _pieces(self) -> tuple["Signal", list[int]]:
        starts = sample_starts(self.length, _FIT_LENGTH, _FIT_PIECES)
        return self.holding([(start, start + _FIT_LENGTH) for start in starts]), starts

    def despiked(self, pool: Pool) -> "Signal":
        """This signal without its far outliers, or itself if they are too weak to matter."""
        if self._peak <= self.deviation * max(math.sqrt(self.count) / _SPIKE_SHARE, _SPIKE_SIZE):
            return self
        held, starts = self._pieces()
        rows = np.hstack([held.series.read(s, min(s + _FIT_LENGTH, self.length)) for s in starts])
        rows = rows[:, np.isfinite(rows).all(axis=0)]
        if not rows.size:
            return self
        low, high = np.quantile(rows, [0.02, 0.98], axis=1, keepdims=True, method="nearest")
        calm = Signal(self.series, pool, (low - 2 * (high - low), high + 2 * (high - low)))
        return calm if calm.count < self.count else self

    def changed(self, **attributes: Any) -> "Signal":
        other = object.__new__(Signal)
        vars(other).update(vars(self), **attributes)
        return other

    def with_series(self, series: Series | None) -> "Signal":
        return self.changed(series=series)

    def holding(self, stretches: list[tuple[int, int]]) -> "Signal":
        """This signal, ready to give a few short stretches."""
        if not self.series.is_lazy:
            return self
        wider = [(start - self.reach, stop + self.reach) for start, stop in stretches]
        return self.with_series(self.series.holding(wider))

    @property
    def reach(self) -> int:
        """How far beyond a stretch reading it may look."""
        return len(self.taps) - 1

    def read_parts(self, start: int, stop: int, missing: float, scratch: Scratch) -> NDArray:
        """Rows of real and perhaps imaginary parts, in a scratch array. Any range may be read."""
        parts, extra = self.series.parts, len(self.taps) - 1
        out = scratch.array("conditioned", (parts, stop - start))
        first = min(max(start, self.lead), stop)
        last = max(min(stop, self.length - extra + self.lead), first)
        if first == last:
            out.fill(missing)
            return out
        raw = self.raw(first - self.lead, last - self.lead + extra, scratch)
        for part in range(parts):
            whitening.condition(
                raw[part], self.mean[part], self.taps, missing, first - start, out[part]
            )
        return out

    def read(self, start: int, stop: int, scratch: Scratch) -> NDArray:
        """One row, real or complex, with zeros for what is missing. The next read overwrites it."""
        if not self.is_complex:
            return self.read_parts(start, stop, 0.0, scratch)
        real, imaginary = self.read_parts(start, stop, math.nan, scratch)
        values = (real + 1j * imaginary)[None]
        values[np.isnan(values)] = 0
        return values

    def filtered(self, taps: NDArray, lead: int) -> "Signal":
        """This signal, which has no filter yet, through one."""
        return self.changed(taps=taps * self.taps[0], lead=lead)

    def whitened(self) -> "Signal":
        """What a linear prediction from the samples before leaves over.

        Strong low frequencies then cannot leak, and the signal's ends and gaps make no steps.
        """
        # A longer filter would lose more round each gap.
        order = int(min(_ORDER, self.count // 32, max(self.count / (4 * self.breaks + 1), 1)))
        if not order:
            return self
        moments, taps = np.zeros((order + 1, order + 1)), np.empty(order + 1)
        held, starts = self._pieces()
        # One read is quicker than several, unless it must pass over much between the pieces.
        is_near = self.length <= _ONE_READ and held is self
        reads = [starts] if is_near else [[start] for start in starts]
        with Scratch.borrow() as scratch:
            for some in reads:
                rows = held.read_parts(some[0], some[-1] + _FIT_LENGTH, math.nan, scratch)
                for part in range(len(rows)):
                    offsets = np.array(some) - some[0]
                    whitening.add_lagged_products(rows[part], offsets, _FIT_LENGTH, moments)
        unpredictable = whitening.solve_predictor(moments, taps)
        if math.isnan(unpredictable):
            return self
        return self.changed(taps=taps * self.taps[0], lead=order, unpredictable=unpredictable)

    def energy(self, start: int, stop: int, pool: Pool) -> float:
        """Σ |sample|² from `start` to `stop`, of a signal that is only centred and scaled."""

        def within(first: int, last: int) -> float:
            def task(signal: Signal, begin: int, end: int, scratch: Scratch) -> float:
                return samples.sum_of_squares(
                    signal.read_parts(first + begin, first + end, 0.0, scratch)
                )

            if first == last:
                return 0.0
            edges = spans(last - first, tiles.TILE_LENGTH)
            return sum(passes.listed(task, [(self, first, first)], edges, pool.quiet()))

        if stop - start > (1 - _SLIVER) * self.length:
            return self.count * (stop - start) / self.length
        if 2 * (stop - start) > self.length:
            rest = self.count - within(0, start) - within(stop, self.length)
            if rest > 1e-3 * self.count:
                return rest
        return within(start, stop)


def sample_starts(length: int, size: int, most: int) -> list[int]:
    """Where pieces of `size` start that cover `length`, or else `most` evenly spread ones."""
    if length <= size * most:
        return list(range(0, length, size))
    return [index * (length - size) // (most - 1) for index in range(most)]


def _summarise(signal: Signal, start: int, stop: int, scratch: Scratch) -> list:
    rows = signal.raw(start, stop, scratch)
    return [whitening.summarise(rows[part]) for part in range(len(rows))]


def _pooled(summaries: Sequence[tuple[float, ...]]) -> tuple[float, ...]:
    """One summary from those of a row's tiles."""
    filled = [summary for summary in summaries if summary[0]]
    if len(filled) < 2:
        return filled[0] if filled else summaries[0]
    counts, means, deviations, breaks, peaks = np.array(filled).T
    shares = counts / counts.sum()
    mean = means[0] + shares @ (means - means[0])
    deviation = math.hypot(*np.sqrt(shares) * np.hypot(deviations, means - mean))
    return counts.sum(), mean, deviation, breaks.sum(), peaks.max()
