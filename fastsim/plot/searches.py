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

from .canvas import (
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


def _distance_label(result: Matches | MatrixProfile | None) -> str:
    if result is None:
        return "Distance"
    return f"Distance\n({'z-normalised ' * result.normalized}{result.metric})"


def _count(found: Matches) -> str:
    return {0: "No match", 1: "1 match"}.get(len(found), f"{len(found):,} matches")


def matches(
    series: ArrayLike, matches: Matches, *, rate: float | None = None, ax: Axes | None = None
) -> Axes:
    """The series with its matches shaded. The best ten are numbered, where there is room.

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
    check_inside("matches", expect("matches", matches, Matches).stop, source)
    ax = axes_for(ax)
    lines = draw_series(ax, source, step)
    spans = np.column_stack([matches.start, matches.stop - 1]) * step
    # The edges keep a match in sight when it is narrower than a pixel.
    shades = PolyCollection(
        [[(left, 0), (left, 1), (right, 1), (right, 0)] for left, right in spans],
        facecolor=(MARK, 0.25),
        edgecolor=(MARK, 0.7 if len(spans) <= _MOST_OVERLAID else 0.1),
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
    """The query on top of its best 50 matches, all z-normalised if the search was.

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
    check_inside("matches", expect("matches", matches, Matches).stop, source)
    row, shown, ax = channel_row(source, channel), matches[:_MOST_OVERLAID], axes_for(ax)

    def draw(rows: NDArray, **style: Any) -> Line2D:
        values = standardized(rows[row]) if matches.normalized else rows[row]
        return draw_series(ax, Series(values, "window"), step, **style)[0]

    entries = [(draw(pattern.read_whole(), color="black", zorder=3), "Query")]
    source = source.holding([(each.start, each.stop) for each in shown])
    alpha = max(0.9 / math.sqrt(len(shown) or 1), 0.2)
    lines = [draw(source.read(each.start, each.stop), color=MARK, alpha=alpha) for each in shown]
    if lines:
        best = f"Best {len(shown)} of " * (len(shown) < len(matches))
        entries.append((lines[0], best + _count(matches)))
    ax.set_xlabel(f"Time from the match's start ({unit})")
    ax.set_ylabel(value_label(source, channel, matches.normalized))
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
