"""Figures of delays."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .. import units
from ..api.results import Delay, DelayPeaks, Delays, DelayTrack
from ..api.sync import Sync
from ..extras import extra

with extra("plot"):
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator

from .canvas import (
    BINS,
    COLORS,
    MARK,
    add_dots,
    add_legend,
    as_curve,
    axes_for,
    draw_series,
    expect,
    time_unit,
)

_MOST_REPEATS = 50  # on each side of the lag
_MOST_LISTED, _MOST_NAMES = 7, 32
_Entries = list[tuple[Artist, str]]


def _lag_unit(result: Delay | Delays | DelayTrack, rate: float | None) -> tuple[float, str]:
    """As `time_unit`. A result keeps no rate, but any lag other than 0 gives it away."""
    if rate is None and result.seconds is not None:
        lags, seconds = np.ravel(result.lag), np.ravel(result.seconds)
        telling = np.isfinite(seconds) & (seconds != 0)
        rate = next(iter(lags[telling] / seconds[telling]), None)
    return time_unit(rate)


def _heights(result: Delay | DelayPeaks, lags: NDArray) -> NDArray:
    """The curve at the whole lags nearest to `lags`."""
    return result._curve.values.take(
        np.rint(lags).astype(int) - result._curve.first_lag, mode="clip"
    )


def _written(lag: float, error: float, step: float, unit: str, with_error: bool = False) -> str:
    lag, error = float(lag), max(float(error), units.FINEST_LAG)
    if unit == "s":
        return units.duration(lag * step, error * step, with_error=with_error)
    return f"{units.number(lag, error, with_error=with_error)} {unit}"


def _drift_label(result: DelayTrack | Sync) -> str:
    error = max(result.drift_stderr, units.FINEST_DRIFT)
    return f"Drift {units.number(result.drift_ppm, error, with_error=True)} ppm"


def _mark_peaks(ax: Axes, result: Delay | DelayPeaks, step: float, unit: str) -> _Entries:
    lags, scores, errors = map(np.ravel, (result.lag, result.score, result.stderr))
    if not np.any(result.found):
        doubt = f": {_written(lags[0], errors[0], step, unit)} is in doubt"
        label = "No delay found" + doubt * math.isfinite(lags[0])
        return [(add_dots(ax, lags * step, scores, "x", "0.3"), label)]
    # A lesser peak's score is its own, and need not lie on the strongest one's curve.
    heights = np.append(scores[0], _heights(result, lags[1:]))
    dots = add_dots(ax, lags * step, heights)
    entries: _Entries = []
    for at, lag in enumerate(lags[:_MOST_LISTED] * step):
        if len(lags) == 1:
            label = f"Lag {_written(lags[at], errors[at], step, unit, True)}"
        else:
            label = f"{at + 1}: {_written(lags[at], errors[at], step, unit)}"
            ax.annotate(
                str(at + 1),
                (lag, heights[at]),
                (5, 0),
                textcoords="offset points",
                va="center",
                color=MARK,
                fontsize="small",
            )
        entries.append((dots, label + ", inverted" * int(scores[at] < 0)))
    return entries


def _mark_repeats(ax: Axes, result: Delay | DelayPeaks, step: float, unit: str) -> _Entries:
    """Rings at the repeats of the strongest delay."""
    lag, period = np.ravel(result.lag)[0], np.array(result.period, float).flat[0]
    if math.isnan(period):
        return []
    turns = np.arange(-_MOST_REPEATS, _MOST_REPEATS + 1)
    lags = lag + period * turns[turns != 0]
    values, first, _ = result._curve
    lags = lags[(first <= lags) & (lags <= first + len(values) - 1)]
    rings = add_dots(ax, lags * step, _heights(result, lags))
    rings.set_markerfacecolor("none")
    return [(rings, f"Repeats every {_written(period, math.nan, step, unit)}")]


def delay(result: Delay | Delays, *, rate: float | None = None, ax: Axes | None = None) -> Axes:
    """A delay's curve with the chosen peak, which is a grey cross if it was not found.

    Several peaks are numbered, the strongest first. If the signals repeat, rings mark the 50
    nearest repeats on each side.

    Parameters
    ----------
    result
        From `fastsim.delay` or `delay_peaks`. That of `delay_pairs` is drawn by `pairs`.
    rate
        Samples a second. The default is the result's own, which a lag of 0 or NaN does not tell.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    if not isinstance(result, DelayPeaks):
        if isinstance(result, Delays):
            return pairs(result, rate=rate, ax=ax)
        expect("result", result, Delay)
    step, unit = _lag_unit(result, rate)
    ax = axes_for(ax)
    values, first, _ = result._curve  # after a coarse search, only the lags near the answer
    if len(values):
        draw_series(ax, as_curve(values, "curve"), step, first=first)
    ax.set(xlabel=f"Lag of y behind x ({unit})", ylabel=f"Score ({result.method})")
    add_legend(ax, _mark_peaks(ax, result, step, unit) + _mark_repeats(ax, result, step, unit))
    return ax


def _draw_found(
    ax: Axes, places: NDArray, result: Delays | DelayTrack, step: float, unit: str
) -> _Entries:
    """The lags that were found, within two standard errors, and the axis for them."""
    ax.set_ylabel(f"Lag of y ({unit})")
    ax.ticklabel_format(axis="y", useOffset=False)
    found = result.found
    if not found.any():
        return []
    lags, reach = result.lag[found] * step, 2 * result.stderr[found] * step
    dots = ax.plot(places[found], lags, ".", color=COLORS[0])[0]
    has_bars = len(lags) <= BINS  # more would merge into the dots
    if has_bars:
        ax.vlines(places[found], lags - reach, lags + reach, color=COLORS[0], linewidth=0.8)
    return [(dots, "Lag" + " ± 2 standard errors" * has_bars)]


def _draw_missed(ax: Axes, places: NDArray) -> _Entries:
    """Ticks at the bottom, so that lags which were not found set no scale."""
    if not len(places):
        return []
    heights = np.full(len(places), 0.03)
    ticks = ax.plot(places, heights, "|", color="0.4", transform=ax.get_xaxis_transform())
    return [(ticks[0], "Not found")]


def pairs(
    result: Delays,
    *,
    names: Sequence[str] | None = None,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each pair's lag within two standard errors. One that was not found is a tick at the bottom.

    Parameters
    ----------
    result
        From `delay_pairs`.
    names
        One for each pair, to stand in place of the row numbers of up to 32 pairs.
    rate
        Samples a second. The default is the result's own, which lags of 0 or NaN do not tell.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    step, unit = _lag_unit(expect("result", result, Delays), rate)
    if names is not None and len(names) != len(result):
        raise ValueError(f"names must have one for each of {len(result)} pairs, not {len(names)}.")
    ax, rows = axes_for(ax), np.arange(len(result))
    entries = _draw_found(ax, rows, result, step, unit) + _draw_missed(ax, rows[~result.found])
    margin = max(0.5, 0.01 * len(rows))
    ax.set(xlabel="Pair", xlim=(-margin, len(rows) - 1 + margin))
    if names is not None and len(names) <= _MOST_NAMES:
        labels = list(map(str, names))
        is_crowded = len(labels) * (max(map(len, labels)) + 1) > 90  # letters across a panel
        ax.set_xticks(rows, labels, parse_math=False, rotation=90 * is_crowded)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(ax, entries)
    return ax


def track(track: DelayTrack, *, rate: float | None = None, ax: Axes | None = None) -> Axes:
    """The lag over time, within two standard errors, and the fitted drift.

    A window that was not found is a tick at the bottom, so that its lag sets no scale.

    Parameters
    ----------
    track
        From `track_delay`.
    rate
        Samples a second. The default is the track's own, which lags of 0 or NaN do not tell.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    step, unit = _lag_unit(expect("track", track, DelayTrack), rate)
    ax, found, times = axes_for(ax), track.found, track.center * step
    entries = _draw_found(ax, times, track, step, unit)
    if math.isfinite(track.drift_ppm):
        slope, ends = track.drift_ppm / 1e6, times[found][[0, -1]]
        level = np.median(track.lag[found] * step - slope * times[found])
        line = ax.plot(ends, level + slope * ends, color=MARK, linewidth=1, zorder=1)[0]
        entries.append((line, _drift_label(track)))
    ax.set_xlabel(f"Time in x ({unit})")
    add_legend(ax, entries + _draw_missed(ax, times[~found]))
    return ax


def sync(result: Sync, *, ax: Axes | None = None) -> Axes:
    """The lag of each window over time, with the fit through them and a line at each jump.

    Parameters
    ----------
    result
        From `fastsim.sync`.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    time, found = expect("result", result, Sync).time, np.isfinite(result.lag)
    ax, error = axes_for(ax), max(result.offset_stderr, units.FINEST_LAG / result.rate)
    ax.set(xlabel="Time in x (s)", ylabel="Lag of y (s)")
    ax.ticklabel_format(axis="y", useOffset=False)
    if not result.found:
        add_legend(ax, [(add_dots(ax, time, time, "x", "0.3"), "No sync found")])
        return ax
    dots = ax.plot(time[found], result.lag[found], ".", color=COLORS[0])[0]
    entries: _Entries = [(dots, f"Offset {units.duration(result.offset, error, with_error=True)}")]
    cuts = np.searchsorted(time[found], result.jumps.time)
    broken = (np.insert(each[found], cuts, np.nan) for each in (time, result.lag_at(time)))
    entries.append((ax.plot(*broken, color=MARK, linewidth=1)[0], _drift_label(result)))
    marks = [ax.axvline(at, color="0.4", linestyle=":", linewidth=1) for at in result.jumps.time]
    sizes = ", ".join(units.duration(each, 3 * error) for each in result.jumps.seconds[:3])
    entries += [(mark, f"Jumps: {sizes}" + ", …" * (len(marks) > 3)) for mark in marks[:1]]
    add_legend(ax, entries + _draw_missed(ax, time[~found]))
    return ax
