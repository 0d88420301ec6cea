"""Figures of delays."""

import math

import numpy as np

from ..extras import extra
from ..results import Delay, DelayTrack

with extra("plot"):
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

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


def _lag_unit(result: Delay | DelayTrack, rate: float | None) -> tuple[float, str]:
    """As `time_unit`. A result keeps no rate, but any lag other than 0 gives it away."""
    if rate is None and result.seconds is not None:
        lags, seconds = np.ravel(result.lag), np.ravel(result.seconds)
        telling = np.isfinite(seconds) & (seconds != 0)
        rate = next(iter(lags[telling] / seconds[telling]), None)
    return time_unit(rate)


def delay(result: Delay, *, rate: float | None = None, ax: Axes | None = None) -> Axes:
    """A delay's curve with the chosen peak, which is a grey cross if it could be chance.

    Parameters
    ----------
    result
        From `fastsim.delay`.
    rate
        Samples a second. The default is the result's own, which a lag of 0 or NaN does not tell.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    step, unit = _lag_unit(expect("result", result, Delay), rate)
    ax = axes_for(ax)
    if len(result.curve):
        # Not `result.lags`, which would be as large as the curve.
        draw_series(ax, as_curve(result.curve, "curve"), step, first=result._first_lag)
    ax.set(xlabel=f"Lag of y behind x ({unit})", ylabel=f"Score ({result.method})")
    lag = result.lag * step
    if result.found:
        peak = add_dots(ax, lag, result.score)
        label = f"Lag {lag:.6g} ± {result.stderr * step:.2g} {unit}"
        label += ", inverted" * (result.score < 0)
    else:
        peak = add_dots(ax, lag, result.score, "x", "0.3")
        label = "No delay found" + f": {lag:.6g} {unit} could be chance" * math.isfinite(lag)
    add_legend(ax, [(peak, label)])
    return ax


def track(track: DelayTrack, *, rate: float | None = None, ax: Axes | None = None) -> Axes:
    """The lag over time, within two standard errors, and the fitted drift.

    A window that was not found is a tick at the bottom, so that its chance lag sets no scale.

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
    lags, reach = track.lag[found] * step, 2 * track.stderr[found] * step
    entries: list[tuple[Artist, str]] = []
    if found.any():
        dots = ax.plot(times[found], lags, ".", color=COLORS[0])[0]
        has_bars = len(lags) <= BINS  # more would merge into the dots
        if has_bars:
            ax.vlines(times[found], lags - reach, lags + reach, color=COLORS[0], linewidth=0.8)
        entries.append((dots, "Lag" + " ± 2 standard errors" * has_bars))
    if math.isfinite(track.drift_ppm):
        slope, ends = track.drift_ppm / 1e6, times[found][[0, -1]]
        level = np.median(lags - slope * times[found])
        line = ax.plot(ends, level + slope * ends, color=MARK, linewidth=1, zorder=1)[0]
        entries.append((line, f"Drift {track.drift_ppm:.1f} ppm"))
    if not found.all():
        heights = np.full((~found).sum(), 0.03)
        ticks = ax.plot(
            times[~found], heights, "|", color="0.4", transform=ax.get_xaxis_transform()
        )
        entries.append((ticks[0], "Not found"))
    ax.set(xlabel=f"Time in x ({unit})", ylabel=f"Lag of y ({unit})")
    ax.ticklabel_format(axis="y", useOffset=False)
    add_legend(ax, entries)
    return ax
