"""Figures of motifs and discords."""

import numpy as np
from numpy.typing import ArrayLike

from ..api.results import WindowPairs
from ..data.series import Series
from ..extras import extra

with extra("plot"):
    from matplotlib.axes import Axes

from .canvas import (
    COLORS,
    MARK,
    add_legend,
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

_MOTIF_COLORS = COLORS[1:5]
_MOST_LABELLED = 10  # of each kind


def _checked(name: str, pairs: WindowPairs, series: Series) -> WindowPairs:
    check_inside(
        name,
        np.maximum(expect(name, pairs, WindowPairs).start, pairs.neighbor) + pairs.window,
        series,
    )
    return pairs


def motifs(
    series: ArrayLike,
    motifs: WindowPairs | None,
    discords: WindowPairs | None = None,
    *,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The series with every pick shaded. The best ten of each kind are labelled, M1 or D1 and on.

    Parameters
    ----------
    series
        What was looked through. Each channel is a line.
    motifs, discords
        From `fastsim.motifs` and `fastsim.discords`. Either may be None.
    rate
        Samples a second, for an axis in seconds.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    source, (step, unit) = as_series(series, "series"), time_unit(rate)
    marks = []
    for name, pairs in ("motifs", motifs), ("discords", discords):
        if pairs is None:
            continue
        for i in range(len(_checked(name, pairs, source))):
            *starts, length = pairs._pair(i, source.length)
            label = f"{name[0].upper()}{i + 1}" * (i < _MOST_LABELLED)
            if name == "motifs":
                marks += [
                    (at, length, label, _MOTIF_COLORS[i % len(_MOTIF_COLORS)]) for at in starts
                ]
            else:
                marks.append((starts[0], length, label, MARK))
    ax = axes_for(ax)
    draw_series(ax, source, step)
    middles: list[tuple[float, int]] = []
    for start, length, label, color in marks:
        # The edges keep a pick in sight when it is narrower than a pixel.
        ax.axvspan(
            start * step,
            (start + length - 1) * step,
            facecolor=(color, 0.3),
            edgecolor=color,
            zorder=3,
        )
        if label:
            middle = start + (length - 1) / 2
            below = {line for other, line in middles if abs(other - middle) < 0.035 * source.length}
            middles.append((middle, line := min(set(range(len(below) + 1)) - below)))
            ax.annotate(
                label,
                (middle * step, 1),
                (0, 2 + 11 * line),
                ax.get_xaxis_transform(),
                "offset points",
                ha="center",
                color=color,
            )
    ax.set(xlabel=f"Time ({unit})", ylabel="Value")
    return ax


def shapes(
    series: ArrayLike,
    motifs: WindowPairs,
    i: int = 0,
    *,
    rate: float | None = None,
    channel: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """A pair's two windows on top of each other, z-normalised if they were compared so.

    Parameters
    ----------
    series, motifs
        The argument and the result of `fastsim.motifs`, or of `fastsim.discords`.
    i
        Which pair to draw, from 0.
    rate
        Samples a second, for an axis in seconds.
    channel
        Which one to draw.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    source, (step, unit) = as_series(series, "series"), time_unit(rate)
    *starts, length = _checked("motifs", motifs, source)._pair(i, source.length)
    row, ax, entries = channel_row(source, channel), axes_for(ax), []
    for start, color in zip(starts, ("black", _MOTIF_COLORS[i % len(_MOTIF_COLORS)]), strict=True):
        values = source.read(start, start + length)[row]
        window = Series(standardized(values) if motifs.normalized else values, "window")
        entries.append(
            (draw_series(ax, window, step, color=color)[0], f"From {round(start * step, 4):,.12g}")
        )
    ax.set_title(f"Pair {i + 1}, at a distance of {motifs.distance[i]:.4g}", loc="left")
    ax.set_xlabel(f"Time from the window's start ({unit})")
    ax.set_ylabel(value_label(source, channel, motifs.normalized))
    add_legend(ax, entries)
    return ax
