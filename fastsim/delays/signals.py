"""A single channel as the delay estimators read it: centred, scaled and perhaps filtered."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import tiles
from ..engine.pool import Pool, spans
from ..engine.scratch import Scratch
from ..engine.series import Series
from ..jit import lags, samples

_ORDER = 16
_RIDGE = 1e-5  # holds the whitener's range to about 50 dB, so that it cannot dig up rounding noise
_FIT_PIECES, _FIT_LENGTH = 16, 1024


class Signal:
    """Sample n is Σ taps[j]·(series[n − lead + j] − mean), and is missing if that meets a gap."""

    rows = 1

    def __init__(self, series: Series, pool: Pool) -> None:
        """The series less its mean, over its `deviation`. That is 0 if nothing varies."""
        self.series, self.length, self.is_complex = series, series.length, series.parts == 2
        self.dtype: type = np.complex128 if self.is_complex else np.float64
        summaries = over_spans(
            _summarise, [(self, 0, 0)], spans(self.length, tiles.TILE_LENGTH), pool.quiet()
        )
        by_part = (
            summaries[0] if len(summaries) == 1 else map(_pooled, zip(*summaries, strict=True))
        )
        counts, self.mean, deviations, breaks = zip(*by_part, strict=True)
        self.count, self.breaks, deviation = min(counts), max(breaks), math.hypot(*deviations)
        self.deviation = deviation if deviation > 1e-305 else 0.0
        self.taps, self.lead = np.array([self.deviation and 1 / deviation]), 0

    def changed(self, **attributes: Any) -> "Signal":
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def read_parts(self, start: int, stop: int, missing: float, scratch: Scratch) -> NDArray:
        """Rows of real and perhaps imaginary parts, in a scratch array. Any range may be read."""
        parts, extra = self.series.parts, len(self.taps) - 1
        out = scratch.array("conditioned", (parts, stop - start))
        first = min(max(start, self.lead), stop)
        last = max(min(stop, self.length - extra + self.lead), first)
        if first > start or last < stop:
            out[:, : first - start] = out[:, last - start :] = missing
        if first < last:
            span = first - self.lead, last - self.lead + extra
            raw = None if extra else self.series.view(*span)
            if raw is None:
                raw = self.series.read(*span, scratch.array("raw", (parts, span[1] - span[0])))
            for part in range(parts):
                target = out[part, first - start : last - start]
                lags.condition(raw[part], self.mean[part], self.taps, missing, target)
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
        moments = np.zeros((order + 1, order + 1))
        with Scratch.borrow() as scratch:
            for start in sample_starts(self.length, _FIT_LENGTH, _FIT_PIECES):
                rows = self.read_parts(start, start + _FIT_LENGTH, math.nan, scratch)
                lags.add_lagged_products(
                    rows, scratch.array("whole", (_FIT_LENGTH - order,)), moments
                )
        # Predicting backwards too halves the noise in the fit, and keeps it stable.
        moments += moments[::-1, ::-1]
        if not moments[0, 0] > 0:
            return self
        ridge = _RIDGE * moments[0, 0] * np.eye(order)
        prediction = np.linalg.solve(moments[:-1, :-1] + ridge, moments[:-1, -1])
        return self.filtered(np.append(-prediction, 1.0), order)

    def energy(self, start: int, stop: int, pool: Pool) -> float:
        """Σ |sample|² from `start` to `stop`, of a signal that is only centred and scaled."""

        def within(first: int, last: int) -> float:
            def task(signal: Signal, begin: int, end: int, scratch: Scratch) -> float:
                return samples.sum_of_squares(
                    signal.read_parts(first + begin, first + end, 0.0, scratch), 1.0
                )

            if first == last:
                return 0.0
            edges = spans(last - first, tiles.TILE_LENGTH)
            return sum(over_spans(task, [(self, first, first)], edges, pool.quiet()))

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


def over_spans(
    task: Callable[..., Any],
    reads: Sequence[tuple[Any, int, int]],
    edges: Sequence[int],
    pool: Pool,
    collect: Callable[[Any], object] | None = None,
) -> list:
    """Run `task(*signals, start, stop, scratch)` on each span, and list or `collect` the results.

    Each of `reads` is a signal, and how far from `start` and `stop` the task reads it.
    """
    results: list = []
    signals = [signal for signal, _, _ in reads]
    pool.run(lambda *span: task(*signals, *span), edges, collect or results.append)
    return results


def _summarise(signal: Signal, start: int, stop: int, scratch: Scratch) -> list:
    rows = signal.series.view(start, stop)
    if rows is None:
        rows = signal.series.read(
            start, stop, scratch.array("raw", (signal.series.parts, stop - start))
        )
    return [lags.summarise(rows[part]) for part in range(len(rows))]


def _pooled(summaries: Sequence[tuple[float, float, float, float]]) -> tuple[float, ...]:
    """One summary from those of a row's tiles."""
    filled = [summary for summary in summaries if summary[0]]
    if len(filled) < 2:
        return filled[0] if filled else summaries[0]
    counts, means, deviations, breaks = np.array(filled).T
    shares = counts / counts.sum()
    mean = means[0] + shares @ (means - means[0])
    deviation = math.hypot(*np.sqrt(shares) * np.hypot(deviations, means - mean))
    return counts.sum(), mean, deviation, breaks.sum()
