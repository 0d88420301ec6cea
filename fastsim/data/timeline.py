"""Signals that are to be compared lag by lag, put on one even grid."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from .clock import MONTH, Clock
from .numbers import is_single
from .pairing import at_rate_of
from .regrid import regrid
from .series import Series
from .stamps import elapsed, rate_of

NO_CLOCK = "clock=False (--no-clock) lines up the first samples instead."
_DAY = 86_400.0
_SPARSEST, _SURELY_FITS = 100, 10**7  # steps of the grid: for each row, and in all
_FEW_GAPS = 8
_UTC = "UTC", "Z", "+00:00", "Etc/UTC", "GMT"


class Placed(NamedTuple):
    """A signal on the grid."""

    series: Series
    start: float = 0.0
    """The time of its first sample, in steps of the grid since that of the first signal."""
    times: NDArray | None = None
    """Of the input's rows, in steps since the first sample, if they are not the grid's."""
    kept: NDArray | None = None
    """The input's rows that were used, if not all were."""

    def rows(self, samples: NDArray) -> NDArray:
        """The input's row that is nearest to each of these samples of the grid."""
        if self.times is not None:
            order = np.argsort(self.times, kind="stable")
            rank = np.interp(samples, self.times[order], np.arange(len(order)))
            samples = order[np.rint(rank).astype(np.int64)]
        return samples if self.kept is None else self.kept[samples]


def own_rows(signal: Series) -> NDArray | None:
    """The rows that a channel fills, if empty ones lie all among them, as a join of logs leaves.

    The table's step is then not the channel's, and two such channels may share no row at all.
    """
    clock, data = signal.clock, signal.data
    if not clock or clock.is_declared or signal.channels > 1 or type(data) is not np.ndarray:
        return None
    is_filled = ~np.isnan(data.ravel())
    gaps = np.count_nonzero(is_filled[:-1] > is_filled[1:])
    return np.flatnonzero(is_filled) if gaps > np.count_nonzero(is_filled) / 4 + _FEW_GAPS else None


def _narrowed(signal: Series, rows: NDArray | None) -> Series:
    if rows is None or not signal.clock:
        return signal
    narrowed = signal.with_samples(signal.data[..., rows])
    narrowed.clock = signal.clock.of_rows(rows)
    return narrowed


def _clocks(signals: Sequence[Series], clock: bool) -> list[Clock]:
    """The clocks of all signals, or none if any lacks one or they are to be ignored."""
    clocks = [each.clock for each in signals if each.clock]
    if not checks.flag("clock", clock) or len(clocks) < len(signals):
        return []
    doubtful = next((each for each in clocks if not each.step), None)
    if doubtful and not all(np.array_equal(each.ticks, doubtful.ticks) for each in clocks):
        raise ValueError(
            f"The times of {doubtful.name}, such as {doubtful.at(slice(1))[0]}, show no certain "
            f"step, and differ from the other signal's. Write them in full. {NO_CLOCK}"
        )
    return [] if doubtful else clocks


def shared_rate(signals: Sequence[Series], clock: bool) -> float | None:
    """The steps a second of the grid that `on_one_grid` gives."""
    if _clocks(signals, clock):
        signals = [_narrowed(each, own_rows(each)) for each in signals]
    clocks = _clocks(signals, clock)
    if not clocks or signals[0].stated_rate:
        return next((each.rate for each in signals if each.rate), None)
    unit = next((each.unit for each in clocks if each.unit), None)
    return unit and rate_of((clocks[0].step or 0) * unit)


def on_one_grid(
    signals: Sequence[Series], rate: float | None, clock: bool
) -> tuple[list[Placed], float | None]:
    """The signals at the step of the first, and that step's rate, unless the caller gave one.

    If all carry time, their stamps place them. Otherwise their first samples are lined up.
    """
    if not (clocks := _clocks(signals, clock)):
        if rate is not None:
            return [Placed(each) for each in signals], rate
        reference = next((each for each in signals if each.rate), signals[0])
        return [Placed(at_rate_of(reference, each)) for each in signals], reference.rate
    _refuse_unlike_dates(clocks)
    kept = list(map(own_rows, signals))
    signals = list(map(_narrowed, signals, kept))
    clocks = [each.clock for each in signals if each.clock]
    rate = shared_rate(signals, clock) if rate is None else rate
    # Times in an unknown unit are taken to count as the others do.
    usual_unit = next((each.unit for each in clocks if each.unit), None)
    units = [each.unit or usual_unit or 1.0 for each in clocks]
    steps = [(each.step or 0) * unit for each, unit in zip(clocks, units, strict=True)]
    starts = [_since(c, unit, clocks[0], units[0]) for c, unit in zip(clocks, units, strict=True)]
    step = steps[0]
    if usual_unit and (times := _by_calendar(clocks, units, starts, steps)):
        placed = [_regridded(*pair, 1.0, 0.0) for pair in zip(signals, times, strict=True)]
    elif all(each.is_even for each in clocks) and _are_alike(clocks):
        placed = [Placed(each) for each in signals]
    else:
        placed = [
            _placed(signal, each, unit / step, start / step)
            for signal, each, unit, start in zip(signals, clocks, units, starts, strict=True)
        ]
    moved = (each._replace(start=each.start - placed[0].start) for each in placed)
    return [each._replace(kept=rows) for each, rows in zip(moved, kept, strict=True)], rate


def _refuse_unlike_dates(clocks: list[Clock]) -> None:
    if len(calendars := {each.calendar or "standard" for each in clocks}) > 1:
        raise ValueError(
            f"The signals' dates are in the calendars {' and '.join(sorted(calendars))}. Convert "
            f"them to one, as xarray's convert_calendar does. {NO_CLOCK}"
        )
    local = next((each for each in clocks if each.zone and each.zone not in _UTC), None)
    bare = next((each for each in clocks if not each.zone and each.ticks.dtype.kind == "M"), None)
    if local and bare:
        raise ValueError(
            f"The times of {local.name} are in the zone {local.zone}, and those of {bare.name} in "
            f"none, so they may be hours apart. Give both a zone, or neither. {NO_CLOCK}"
        )


def _since(clock: Clock, unit: float, first: Clock, first_unit: float) -> float:
    """The seconds from the first stamp of `first` to that of `clock`."""
    if clock.ticks.dtype.kind == first.ticks.dtype.kind and unit == first_unit:
        return float(elapsed(np.atleast_1d(clock.origin), first.origin)[0]) * unit
    # Dates count from 1970, as Unix times do.
    origins = [np.atleast_1d(each.origin) for each in (clock, first)]
    own, other = (float(elapsed(each, np.zeros((), each.dtype))[0]) for each in origins)
    return own * unit - other * first_unit


def _are_alike(clocks: list[Clock]) -> bool:
    """Whether all have the same stamps, and so the same jitter too."""
    first, *others = clocks
    return not any(each.is_declared for each in clocks) and all(
        each.unit == first.unit
        and each.ticks.dtype.kind == first.ticks.dtype.kind
        and each.origin == first.origin
        and (each.ticks is first.ticks or np.array_equal(each.ticks, first.ticks))
        for each in others
    )


def _by_calendar(
    clocks: list[Clock], units: list[float], starts: list[float], steps: list[float]
) -> list[NDArray] | None:
    """Each row's count of steps, if all keep to whole months or to working days."""
    if min(steps) < 0.9 * _DAY:
        return None
    seconds = [start + c.times() * u for c, u, start in zip(clocks, units, starts, strict=True)]
    months = round(steps[0] / MONTH)
    if all(step == months * MONTH for step in steps):
        counts = [each / (months * MONTH) for each in seconds]
        is_monthly = all(np.abs(c - np.rint(c)).max() * months < 0.15 for c in counts)
        return [np.rint(each) for each in counts] if is_monthly else None
    if max(steps) > 1.1 * _DAY:
        return None
    days = [_dates(each / _DAY, seconds[0] / _DAY) for each in seconds]
    worked = np.bincount(np.concatenate(days) % 7, minlength=7) > 0
    if worked.all() or min(map(np.ptp, days)) < 21:
        return None
    rank = np.cumsum(worked) - 1
    return [(each // 7 * worked.sum() + rank[each % 7]).astype(float) for each in days]


def _dates(days: NDArray, reference: NDArray) -> NDArray:
    """Whole days since the start of `reference`. Markets close at different hours of one date, so
    of the two nearest counts, it is the one that keeps best to the weekdays of `reference`."""
    counts = np.rint(days - days[0]).astype(np.int64)
    is_worked = np.bincount(np.rint(reference).astype(np.int64) % 7, minlength=7) > 0
    firsts = round(days[0]), math.floor(days[0]), math.ceil(days[0])
    return counts + max(firsts, key=lambda first: is_worked[(counts + first) % 7].sum())


def _placed(signal: Series, clock: Clock, scale: float, start: float) -> Placed:
    """`scale` is the steps of the grid in one unit of the clock's times."""
    step = (clock.step or 0) * scale
    if clock.is_declared and abs(step - 1) * signal.length < 0.01:
        return Placed(signal, start)
    times = clock.times() * scale
    some = np.arange(0, signal.length, 1 + signal.length // 4096)
    if np.abs(times[some] - some).max() < 0.01 and clock.is_even:
        return Placed(signal, start)
    return _regridded(signal, times, step, start)


def _regridded(signal: Series, times: NDArray, step: float, start: float) -> Placed:
    """`times`, since `start`, and their usual `step` are in steps of the grid."""
    order = _rising_order(times, step, signal.name)
    rising = times[order]
    # The grid keeps this signal's own phase, so that rows that lie on it are not interpolated.
    phase = np.angle(np.exp(2j * np.pi * (rising[:4096] - rising[0])).mean()) / (2 * np.pi)
    first = rising[0] + (round(phase, 6) if abs(step - 1) < 1e-3 else 0.0)
    length = round(rising[-1] - first) + 1
    if length > max(_SPARSEST * len(times) * step, _SURELY_FITS):
        row = int(np.abs(np.diff(times)).argmax())
        before, after = signal.clock.at(slice(row, row + 2)) if signal.clock else (row, row + 1)
        raise ValueError(
            f"The times of {signal.name} leave over 99% of their span empty, as from {before} to "
            f"{after}. Take one stretch of it. {NO_CLOCK}"
        )
    rows = checks.allocate((signal.rows, length), float, "Pass the slower signal first.")
    for values, out in zip(signal.read(0, signal.length), rows, strict=True):
        regrid(rising, values[order], step, first, out)
    data = rows if signal.parts == 1 else rows[0::2] + 1j * rows[1::2]
    if is_single(signal.dtype):
        data = data.astype(np.float32 if signal.parts == 1 else np.complex64)
    gridded = signal.with_samples(data.reshape(*signal.data.shape[:-1], length))
    return Placed(gridded, float(start + first), times - first)


def _rising_order(times: NDArray, step: float, name: str) -> NDArray | slice:
    if (times[1:] >= times[:-1]).all():
        return slice(None)
    order = np.argsort(times, kind="stable")
    if np.mean(np.diff(times[order]) < step / 4) > 0.2:
        row = int(np.diff(times).argmin()) + 1
        raise ValueError(
            f"The times of {name} start again at row {row}, so many rows share a time. "
            f"Take one run of it. {NO_CLOCK}"
        )
    return order
