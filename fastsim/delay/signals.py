"""A single channel of any length, as the delay reads it: cleaned, centred and scaled."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from . import cleaning, passes

PIECE = 1 << 14
"""A long signal is sampled in pieces of this length."""
_LEAST_DEVIATION = 1e-305


def surveyed(rows: NDArray) -> NDArray:
    out = np.empty(rows.shape[:-1], cleaning.SURVEY)
    cleaning.survey(rows.reshape(-1, rows.shape[-1]), out.ravel())
    return out


def gain_for(deviation: Any) -> Any:
    return (deviation > _LEAST_DEVIATION) / np.maximum(deviation, _LEAST_DEVIATION)


def slopes_of(levels: NDArray, despike: bool, out: NDArray) -> NDArray:
    """Fill `out`, and return the energies that `cleaning.to_slopes` gives for each row."""
    spikes, length = np.empty((*levels.shape[:-1], 3)), levels.shape[-1]
    cleaning.to_slopes(
        levels.reshape(-1, length), despike, out.reshape(-1, length), spikes.reshape(-1, 3)
    )
    return spikes


def share_gaps(parts: NDArray) -> None:
    """Make a gap in either part of a complex sample one in both: NaN is stored as NaN + 0j."""
    if parts.shape[-2] == 2:
        np.copyto(parts, np.nan, where=~np.isfinite(parts).all(axis=-2, keepdims=True))


def padded(series: Series, start: int, stop: int, out: NDArray) -> NDArray:
    """Any range of samples, with gaps beyond the ends."""
    first, last = (min(max(edge, start), stop) - start for edge in (0, series.length))
    out[:, :first] = out[:, last:] = np.nan
    if first < last:
        series.read(start + first, start + last, out[:, first:last])
    return out


@dataclass(frozen=True, eq=False)
class Signal:
    series: Series
    length: int
    is_complex: bool
    outages: tuple[float, ...] = ()
    mean: Any = None  # of each part
    deviation: float = 0.0
    loudness: Any = None  # of each piece
    taps: NDArray | None = None  # of a symmetric filter
    as_slopes: bool = False  # what `read` gives
    despike: bool = False
    rows = 1

    @classmethod
    def of(cls, series: Series, pool: Pool) -> "Signal":
        signal = cls(series, series.length, series.parts == 2)
        edges = spans(series.length, max(tiling.TILE_LENGTH // PIECE, 1) * PIECE)
        while True:
            pieces = np.hstack(passes.listed(_survey, [(signal, 0, 0)], edges, pool.quiet()))
            outages = _outages(pieces)
            if not outages or len(signal.outages) >= cleaning.MOST_OUTAGES:
                break
            signal = replace(signal, outages=signal.outages + outages)
        shares = pieces["count"] / np.maximum(pieces["count"].sum(axis=1, keepdims=True), 1)
        base = np.take_along_axis(pieces["centre"], shares.argmax(axis=1)[:, None], 1)
        mean = base + (shares * (pieces["centre"] - base)).sum(axis=1, keepdims=True)
        spreads = np.sqrt(shares) * np.hypot(pieces["deviation"], pieces["centre"] - mean)
        deviation = math.hypot(*spreads.ravel())
        loudness = pieces["deviation"].sum(axis=0) * gain_for(deviation) * shares[0]
        return replace(signal, mean=mean[:, 0], deviation=deviation, loudness=loudness)

    def with_series(self, series: Any) -> "Signal":
        return replace(self, series=series)

    @property
    def reach(self) -> int:
        """How far beyond a stretch reading it may look."""
        return max(cleaning.CONTEXT, 0 if self.taps is None else len(self.taps) // 2)

    def raw(self, start: int, stop: int, scratch: Scratch) -> NDArray:
        if start >= 0 and stop <= self.length:
            rows = self.series.look(start, stop, scratch, "raw")
        else:
            rows = scratch.array("raw", (self.series.parts, stop - start))
            padded(self.series, start, stop, rows)
        share_gaps(rows)  # two parts are always a copy, never a view of the caller's data
        for value in self.outages:
            rows = np.where(rows == value, np.nan, rows)
        return rows

    def levels(self, start: int, stop: int, scratch: Scratch, name: str = "levels") -> NDArray:
        """Rows of real and perhaps imaginary parts, in a scratch array. Any range may be read."""
        half = 0 if self.taps is None else len(self.taps) // 2
        rows = self.raw(start - half, stop + half, scratch)
        out, gains = scratch.array(name, rows.shape), np.full(len(rows), gain_for(self.deviation))
        cleaning.standardise(rows, self.mean, gains, math.nan, out)
        if self.taps is None:
            return out
        return np.array([np.convolve(row, self.taps, "valid") for row in out])

    def slopes(self, start: int, stop: int, scratch: Scratch) -> tuple[NDArray, NDArray]:
        """The same for the slopes, and their `slopes_of` energies."""
        levels = self.levels(start - cleaning.CONTEXT, stop + cleaning.CONTEXT, scratch)
        out = scratch.array("slopes", levels.shape)
        spikes = slopes_of(levels, self.despike, out)
        return out[:, cleaning.CONTEXT : -cleaning.CONTEXT], spikes

    def read(self, start: int, stop: int, scratch: Scratch) -> NDArray:
        """One row, real or complex, to correlate. The next read overwrites it."""
        parts = (
            self.slopes(start, stop, scratch)[0]
            if self.as_slopes
            else self.levels(start, stop, scratch)
        )
        return parts[:1] + 1j * parts[1:] if self.is_complex else parts

    def pieces(self, starts: list[int], size: int, scratch: Scratch) -> tuple[NDArray, NDArray]:
        """The slopes of some pieces, as (piece, part, time), and their energies."""
        stretches = [(start - self.reach, start + size + self.reach) for start in starts]
        held = self.with_series(self.series.holding(stretches))
        out, spikes = np.empty((len(starts), self.series.parts, size)), []
        for start, rows in zip(starts, out, strict=True):
            rows[...], energies = held.slopes(start, start + size, scratch)
            spikes.append(energies)
        return out, np.concatenate(spikes)


def _survey(signal: Signal, start: int, stop: int, scratch: Scratch) -> NDArray:
    size = min(PIECE, stop - start)
    rows = signal.raw(start, stop + (start - stop) % size, scratch)
    return surveyed(rows.reshape(len(rows), -1, size))


def _outages(pieces: NDArray) -> tuple[float, ...]:
    """The values that are outages, judged over all the pieces in which they were seen."""
    seen = pieces[pieces["far"] > 0]
    values = np.unique(seen["outage"])[: 4 * cleaning.MOST_OUTAGES]
    same = pieces["outage"].ravel() == values[:, None]
    runs = {name: same @ pieces[name].ravel() for name in ("far", "ends", "held")}
    outages = values[cleaning.is_outage(runs, pieces["count"].sum())]
    return tuple(outages[: cleaning.MOST_OUTAGES])
