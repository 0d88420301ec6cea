"""When the rows of a series were taken: their usual step, and the holes between them."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .recording import Recording
from .stamps import EvenTimes, elapsed, even_step

MONTH = 2_629_746.0
"""The seconds in a mean month."""
_FEW_ROWS = 4  # an Easter weekend in daily prices
_RUNS, _RUN = 16, 4096  # the rows that show the usual step
_BLOCK = 1 << 16
_PACKET = 64  # rows


class Holes(NamedTuple):
    """The `rows` that follow more than a few lost ones, and how many steps were `lost` there."""

    rows: NDArray
    lost: NDArray

    def within(self, start: int, stop: int) -> "Holes | None":
        """Those between the rows from `start` to `stop`, counted from `start`."""
        first, last = self.rows.searchsorted([start + 1, stop])
        return Holes(self.rows[first:last] - start, self.lost[first:last]) if first < last else None

    def _for_windows(self, length: int) -> NDArray:
        return self.rows[self.lost > length / 10]

    def longest_run(self, length: int, total: int) -> int:
        """The most of `total` rows that lie between two holes that count for this `length`."""
        return int(np.diff(self._for_windows(length), prepend=0, append=total).max())

    def spanned(self, length: int, count: int) -> NDArray:
        """Which of the first `count` windows span a hole of over a tenth of their `length`."""
        rows = np.append(self._for_windows(length), count + length)
        starts = np.arange(count)
        return rows[rows.searchsorted(starts, "right")] < starts + length


def _sampled_runs(ticks: NDArray) -> list[NDArray]:
    """The steps in a few runs of rows from all over the series."""
    if len(ticks) <= _RUNS * _RUN:
        return [elapsed(ticks[1:], ticks[:-1])]
    starts = np.linspace(0, len(ticks) - _RUN - 1, _RUNS).astype(int)
    return [elapsed(ticks[at + 1 : at + _RUN + 1], ticks[at : at + _RUN]) for at in starts]


def _packet_limit(steps: NDArray) -> float | None:
    """The step up to which rows count as stamped together, if many are.

    A logger with a coarse clock, or one that gets its samples in packets, stamps them so.
    """
    spans = steps[: len(steps) // _PACKET * _PACKET].reshape(-1, _PACKET).mean(axis=1)
    limit = float(np.median(spans)) / 20 if len(spans) else 0.0
    if len(inside := steps[steps <= limit]) <= len(steps) / 4:
        return None
    # Short sessions of a real clock tick evenly, and the rows of a packet do not.
    low, high = np.quantile(inside, [0.1, 0.9])
    return None if low > 0.8 * high else limit


def _spread(times: NDArray, limit: float) -> NDArray:
    """The times with each packet's rows spread evenly up to the next one, unless a hole follows."""
    firsts = np.flatnonzero(np.abs(np.diff(times, prepend=np.inf)) > limit)
    if len(firsts) < 2:
        return times
    counts, spans = np.diff(firsts, append=len(times)), np.diff(times[firsts])
    paces = spans / counts[:-1]
    usual = np.median(paces)
    paces = np.append(np.where(np.abs(paces) > 2 * abs(usual), usual, paces), usual)
    within = np.arange(len(times)) - firsts.repeat(counts)
    return times[firsts].repeat(counts) + within * paces.repeat(counts)


def _roundest(step: float, doubt: float) -> float:
    """The step, or the rate, with the fewest digits that lies within `doubt` of `step`."""
    for digits in range(1, 13):
        for near in float(f"{step:.{digits}g}"), 1 / float(f"{1 / step:.{digits}g}"):
            if abs(near - step) <= doubt:
                return near
    return step


def _usual_step(steps: NDArray) -> float | None:
    """The time from one row to the next where none is missing."""
    steps = steps[steps > 0]
    if not len(steps):
        return None
    # Where most rows are missing, the median is several steps, and the short ones show the grid.
    short, usual = np.quantile(steps, [0.1, 0.5], method="lower")
    near = steps[steps < 10 * short] / short
    if len(near) > len(steps) / 2 and np.mean(np.abs(near - np.rint(near)) < 0.1) > 0.9:
        usual = short
    single = steps[(steps > 0.5 * usual) & (steps < 1.5 * usual)]
    doubt = 4 * single.std() / math.sqrt(len(single))
    return _roundest(float(single.mean()), min(doubt, 0.02 * usual))


def _longest_ordinary(steps: NDArray) -> float:
    """The longest of these steps, in usual ones, that is no hole.

    A log of events or of changes has steps of all sizes, which thin out smoothly. Holes stand apart
    from the shorter steps, or are rare.
    """
    limit = _FEW_ROWS + 1.5
    while True:
        below, above = np.histogram(steps, [limit / 2, limit, 2 * limit])[0]
        if not below > 1.5 * above > max(len(steps) / 200, 10):
            return limit
        limit *= 2


class Clock:
    """The time stamps of a series. Steps and times count in seconds for dates, and else in the
    stamps' own `unit`."""

    def __init__(self, recording: Recording, length: int, name: str) -> None:
        self.name, self.zone, self.calendar = name, recording.zone, recording.calendar
        time = getattr(recording.time, "array", recording.time)  # pandas would index by label
        self._shown = time if hasattr(time, "dtype") else np.asarray(time)
        ticks = self._shown if recording.ticks is None else recording.ticks
        self.ticks: Any = ticks if isinstance(ticks, EvenTimes) else np.asarray(ticks)
        if self.ticks.dtype in ("datetime64[Y]", "datetime64[M]"):
            self.ticks = np.asarray(ticks, "datetime64[D]")  # months have no length in seconds
        self.unit = 1.0 if self.ticks.dtype.kind in "Mm" else recording.time_unit
        if self.ticks.shape != (length,):
            raise ValueError(f"{name} has {length} samples, but times of shape {self.ticks.shape}.")

    def of_channel(self, name: str = "") -> "Clock":
        """This clock, but exact for a channel that was put on it to the nearest sample."""
        if not self.is_declared:
            return self
        recording = Recording(None, None, (), self.ticks.of_channel(name), zone=self.zone)
        return Clock(recording, len(self.ticks), self.name)

    def of_rows(self, rows: NDArray) -> "Clock":
        ticks, unit = self.ticks[rows], self.unit
        recording = Recording(None, None, (), ticks, None, unit, None, self.zone, self.calendar)
        return Clock(recording, len(rows), self.name)

    def at(self, rows: NDArray | slice) -> NDArray:
        """The stamps of some rows, as the input has them."""
        return np.asarray(self._shown[rows])

    @property
    def is_declared(self) -> bool:
        """Whether it is a header's start and rate, and so is exact."""
        return isinstance(self.ticks, EvenTimes)

    @functools.cached_property
    def _regular(self) -> NDArray:
        """The ticks, or if rows share a stamp or lack one, times of their own since `origin`."""
        if self.is_declared or self.ticks.dtype.kind not in "Mmiuf":
            return self.ticks
        steps = np.abs(np.concatenate(_sampled_runs(self.ticks)))
        limit = _packet_limit(steps[np.isfinite(steps)]) if np.isfinite(steps).any() else None
        # The least of the stamps is NaN or NaT if any is.
        if limit is None and not np.isnan(self.ticks.min()):
            return self.ticks
        times = elapsed(self.ticks, self.origin)
        known = np.flatnonzero(np.isfinite(times))
        if 0 < len(known) < len(times):
            times = np.interp(np.arange(len(times)), known, times[known])
        return times if limit is None else _spread(times, limit)

    @functools.cached_property
    def origin(self) -> Any:
        """The first stamp."""
        first = self.ticks[0]
        return self.ticks[np.isnan(self.ticks).argmin()] if np.isnan(first) else first

    def times(self, rows: slice = slice(None)) -> NDArray:
        """The time of each row since `origin`."""
        ticks = self._regular
        return elapsed(ticks[rows], self.origin) if ticks is self.ticks else ticks[rows]

    @functools.cached_property
    def _is_shuffled(self) -> bool:
        steps = np.concatenate(_sampled_runs(self._regular))
        return min((steps > 0).sum(), (steps < 0).sum()) > len(steps) / 3

    @functools.cached_property
    def step(self) -> float | None:
        """The usual time from one row to the next, or None if the stamps show none."""
        if self.is_declared:
            return 1 / self.ticks.rate
        if self.ticks.dtype.kind not in "Mmiuf":
            return None
        ticks = np.sort(self._regular) if self._is_shuffled else self._regular
        steps = np.abs(np.concatenate(_sampled_runs(ticks)))
        step = _usual_step(steps)
        months = round(step / MONTH) if step and self.ticks.dtype.kind == "M" else 0
        # Months, quarters and years differ in length by a few days.
        is_by_calendar = months and np.ptp(steps) and abs((step or 0) / MONTH - months) < 0.06
        return months * MONTH if is_by_calendar else step

    @property
    def runs_back(self) -> bool:
        """Whether the newest row comes first."""
        if self.is_declared or not self.step:
            return False
        return bool(np.median(np.concatenate(_sampled_runs(self._regular))) < 0)

    @functools.cached_property
    def is_even(self) -> bool:
        """Whether no row is missing or out of order."""
        return self.is_declared or bool(self.step and even_step(self._regular))

    @functools.cached_property
    def holes(self) -> Holes | None:
        """A step back in time counts as one too."""
        if self.is_declared or not self.step:
            return None
        if self._is_shuffled and len(self.ticks) > _PACKET:
            raise ValueError(
                f"The rows of {self.name} are not in the order of their times. Sort them, or pass "
                "clock=False (--no-clock) to take them as they come."
            )
        ticks, rows, lost = self._regular, [], []
        # The stamps are compared in their own type, which is several times as fast.
        raw = ticks.view(ticks.dtype.byteorder + "i8") if ticks.dtype.kind in "Mm" else ticks
        step = self.step / _tick(ticks.dtype)
        limit = step * _longest_ordinary(np.abs(np.concatenate(_sampled_runs(ticks))) / self.step)
        for start in range(0, len(raw) - 1, _BLOCK):
            block = raw[start : start + _BLOCK + 1]
            steps = np.abs(np.diff(block.astype(np.int64, copy=False) if _is_whole(raw) else block))
            if steps.max() > limit:
                after = np.flatnonzero(steps > limit)
                rows.append(start + 1 + after)
                lost.append(np.rint(steps[after] / step) - 1)
        return Holes(np.concatenate(rows), np.concatenate(lost)) if rows else None


def _is_whole(ticks: NDArray) -> bool:
    return ticks.dtype.kind in "iu"


def _tick(dtype: np.dtype) -> float:
    """The seconds in the finest step that dates of this type can take. For numbers it is 1."""
    if dtype.kind not in "Mm":
        return 1.0
    return float(elapsed(np.ones(1, np.int64).astype(dtype), np.zeros((), dtype))[0])
