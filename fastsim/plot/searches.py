"""Figures of matches and profiles."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..api.results import Matches, MatrixProfile
from ..data.pairing import fitted_queries
from ..data.series import Series
from ..extras import extra

with extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

from .canvas import (
    BINS,
    COLORS,
    MARK,
    add_dots,
    add_legend,
    as_curve,
    as_series,
    axes_for,
    channel_row,
    check_inside,
    draw_series,
    expect,
    standardized,
    time_unit,
    value_label,
)

_MOST_NUMBERED = 10
_MOST_OVERLAID = 50
_MOST_IN_BANDS, _MOST_BAND_VALUES = 2000, 1 << 22
_DENSITY_BINS, _MATCHES_A_BIN = 100, 8


def _distance_label(result: Matches | MatrixProfile | None) -> str:
    if result is None:
        return "Distance"
    return f"Distance\n({'z-normalised ' * result.normalized}{result.metric})"


def _count(found: Matches) -> str:
    return {0: "No match", 1: "1 match"}.get(len(found), f"{len(found):,} matches")


def _draw_density(ax: Axes, starts: NDArray, length: int, step: float, unit: str) -> None:
    """Bars of the matches' count, in room made below the series."""
    count = min(len(starts) // _MATCHES_A_BIN + 1, _DENSITY_BINS)
    heights, edges = np.histogram(starts * step, count, (0, length * step))
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(2 * low - high, high)
    bars: Any = ax.twinx()
    bars.stairs(heights, edges, fill=True, color=MARK, alpha=0.6)
    ticks = MaxNLocator(3, integer=True).tick_values(0, heights.max())
    bars.set(ylim=(0, 2.1 * heights.max()), yticks=[t for t in ticks if t <= heights.max()])
    width = np.format_float_positional(edges[1], 3, fractional=False, trim="-")
    bars.set_ylabel(f"Matches in\n{width} {unit}", loc="bottom")
    bars.margins(x=0.01)


def _check_matches(matches: Matches, series: Series) -> None:
    sources = expect("matches", matches, Matches).source
    if sources is not None and len(set(sources.tolist())) > 1:
        raise ValueError(
            "matches lie in several sources. Pass those of this series: "
            "matches[matches.source == key]."
        )
    check_inside("matches", matches.stop, series)


def matches(
    series: ArrayLike, matches: Matches, *, rate: float | None = None, ax: Axes | None = None
) -> Axes:
    """The series with its matches shaded. The best ten are numbered, where there is room.

    Over 50 matches are drawn as their density over time, on a second axis.

    Parameters
    ----------
    series
        What was searched. Each channel is a line.
    matches
        From `search`.
    rate
        Samples a second, for an axis in seconds.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    source, (step, unit) = as_series(series, "series"), time_unit(rate)
    _check_matches(matches, source)
    ax = axes_for(ax)
    lines = draw_series(ax, source, step)
    spans = np.column_stack([matches.start, matches.stop - 1]) * step
    if len(spans) > _MOST_OVERLAID:
        _draw_density(ax, matches.start, source.length, step, unit)
        spans = spans[:_MOST_NUMBERED]
    # The edges keep a match in sight when it is narrower than a pixel.
    shades = PolyCollection(
        [[(left, 0), (left, 1), (right, 1), (right, 0)] for left, right in spans],
        facecolor=(MARK, 0.25),
        edgecolor=(MARK, 0.7),
        linewidth=0.8,
        transform=ax.get_xaxis_transform(),
    )
    ax.add_collection(shades, autolim=False)
    middles = spans[:_MOST_NUMBERED].mean(axis=1)
    for rank, middle in enumerate(middles):
        # Two numbers that touch would read as one, so the better match keeps its own.
        if (np.abs(middles[:rank] - middle) > 0.02 * source.length * step).all():
            place = ax.get_xaxis_transform()
            ax.text(middle, 1.01, str(rank + 1), transform=place, ha="center", va="bottom")
    ax.set_title(_count(matches), loc="left", pad=16)
    ax.set(xlabel=f"Time ({unit})", ylabel="Value")
    parts = ["real", "imaginary"] if source.is_complex else [""]
    names = [f"channel {each} {part}".strip() for each in range(source.channels) for part in parts]
    if 1 < len(lines) <= len(COLORS):
        add_legend(ax, list(zip(lines, names if source.channels > 1 else parts, strict=True)))
    return ax


def overlay(
    query: ArrayLike,
    series: ArrayLike,
    matches: Matches,
    *,
    rate: float | None = None,
    channel: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The query on top of its matches, all z-normalised if the search was.

    Over 50 matches are drawn as bands that hold half and 98% of them, with the worst one.

    Parameters
    ----------
    query, series, matches
        The arguments and the result of `search`.
    rate
        Samples a second, for an axis in seconds.
    channel
        Which one to draw. Of a complex channel, the real part is drawn.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    pattern, source, (step, unit) = (
        as_series(query, "query"),
        as_series(series, "series"),
        time_unit(rate),
    )
    [pattern] = fitted_queries([pattern], source)
    _check_matches(matches, source)
    row, ax, is_many = channel_row(source, channel), axes_for(ax), len(matches) > _MOST_OVERLAID
    most = max(min(_MOST_IN_BANDS, _MOST_BAND_VALUES // pattern.length), _MOST_OVERLAID)
    shown = matches[np.linspace(0, len(matches) - 1, min(len(matches), most)).astype(int)]
    source = source.holding([(each.start, each.stop) for each in shown])

    def scaled(rows: NDArray) -> NDArray:
        return standardized(rows[row]) if matches.normalized else rows[row]

    def draw(values: NDArray, **style: Any) -> Line2D:
        return draw_series(ax, Series(values, "window"), step, **style)[0]

    entries: list[tuple[Any, str]] = [
        (draw(scaled(pattern.read_whole()), color="black", zorder=3), "Query")
    ]
    # In time order, a stored series is read once.
    windows = {
        at: scaled(source.read(at, stop))
        for at, stop in sorted(zip(shown.start.tolist(), shown.stop.tolist(), strict=True))
    }
    if is_many:
        at = np.unique(np.linspace(0, pattern.length - 1, BINS).astype(int))
        stack = [each[at * len(each) // pattern.length] for each in windows.values()]
        for tail, alpha, label in (1, 0.2, f"98% of {_count(matches)}"), (25, 0.6, "Half"):
            low, high = np.percentile(stack, [tail, 100 - tail], axis=0)
            band = ax.fill_between(at * step, low, high, color=MARK, alpha=alpha, linewidth=0)
            entries.append((band, label))
        entries.append((draw(windows[shown[-1].start], linewidth=0.8), "Worst"))
    elif windows:
        alpha = max(0.9 / math.sqrt(len(windows)), 0.2)
        lines = [draw(windows[each.start], color=MARK, alpha=alpha) for each in shown]
        entries.append((lines[0], _count(matches)))
    ax.set_xlabel(f"Time from the match's start ({unit})")
    ax.set_ylabel(value_label(source, channel, matches.normalized))
    add_legend(ax, entries)
    return ax


def distances(matches: Matches, *, ax: Axes | None = None) -> Axes:
    """The matches' distances by rank, with `max_distance`.

    After `max_distance="auto"`, the best of the windows that were cut off follow in grey.

    Parameters
    ----------
    matches
        From `search` or `search_across`.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    beyond, ax, entries = expect("matches", matches, Matches)._beyond, axes_for(ax), []
    parts = [(matches.distance, 0, MARK, _count(matches))]
    if beyond is not None and len(beyond):
        parts.append((beyond, len(matches), "0.55", "Background"))
    for values, before, color, label in parts:
        # The ends are where a gap would show, so all of their dots are drawn.
        ranks = np.arange(len(values))
        ranks = ranks[
            (np.minimum(ranks, ranks[::-1]) < BINS) | (ranks % (len(ranks) // BINS + 1) == 0)
        ]
        dots = add_dots(ax, before + ranks + 1, values[ranks], color=color)
        dots.set_markersize(5 if len(matches) <= _MOST_OVERLAID else 2.5)
        entries.append((dots, label))
    if matches.max_distance is not None and math.isfinite(matches.max_distance):
        cut = ax.axhline(matches.max_distance, color="black", linestyle="--", linewidth=1)
        entries.append((cut, f"Cut at {matches.max_distance:.4g}"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Rank", ylabel=_distance_label(matches))
    add_legend(ax, entries)
    return ax


def profile(
    values: ArrayLike,
    matches: Matches | None = None,
    *,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A distance profile, blank where its windows touch a gap.

    Parameters
    ----------
    values
        From `fastsim.profile`.
    matches
        From `search` with the same arguments. Each gets a dot.
    rate
        Samples a second, for an axis in seconds.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    curve, (step, unit) = as_curve(values, "values"), time_unit(rate)
    if matches is not None:
        check_inside("matches", expect("matches", matches, Matches).start + 1, curve)
    ax = axes_for(ax)
    draw_series(ax, curve, step)
    ax.set(xlabel=f"Start of the window ({unit})", ylabel=_distance_label(matches))
    if matches is not None:
        add_legend(ax, [(add_dots(ax, matches.start * step, matches.distance), _count(matches))])
    return ax


def matrix_profile(
    result: MatrixProfile, *, rate: float | None = None, k: int = 1, ax: Axes | None = None
) -> Axes:
    """A matrix profile with its motifs and discords.

    Parameters
    ----------
    result
        From `fastsim.matrix_profile`.
    rate
        Samples a second, for an axis in seconds.
    k
        How many motifs and how many discords to mark.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    step, unit = time_unit(rate)
    motifs, discords = expect("result", result, MatrixProfile).motifs(k), result.discords(k)
    ax = axes_for(ax)
    draw_series(ax, as_curve(result.distance, "distance"), step)
    ax.set(xlabel=f"Start of the window ({unit})", ylabel=_distance_label(result))
    if len(motifs):
        # After a join with another series, the neighbours do not lie on this axis.
        starts = np.append(motifs.start, motifs.neighbor) if result.self_join else motifs.start
        closest = add_dots(ax, starts * step, result.distance[starts])
        farthest = add_dots(ax, discords.start * step, discords.distance, "^", "black")
        add_legend(ax, [(closest, "Motif"), (farthest, "Discord")])
    return ax
