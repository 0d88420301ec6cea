"""The figure of a matched filter's detections."""

import numpy as np

from ..api.detection import Detections
from ..extras import extra

with extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator

from .canvas import COLORS, add_dots, add_legend, axes_for, expect, time_unit

_MOST_LARGE_DOTS = 300


def _draw_scores(ax: Axes, found: Detections, step: float, size: float) -> None:
    entries = []
    for index, (threshold, color) in enumerate(zip(found.thresholds, COLORS, strict=False)):
        own = found.template == index
        dots = add_dots(ax, found.start[own] * step, found.score[own], color=color)
        dots.set_markersize(size)
        entries.append((dots, f"template {index}"))
        if np.isfinite(threshold):
            ax.axhline(threshold, color=color, linestyle="--", linewidth=0.8)
    ax.set_ylabel("Score")
    add_legend(ax, entries if len(entries) > 1 else [])


def _draw_rows(ax: Axes, found: Detections, step: float, size: float) -> None:
    order = found.score.argsort()  # the best are drawn last, so that none is hidden
    dots = ax.scatter(found.start[order] * step, found.template[order], size**2, found.score[order])
    if len(found):
        dots.set_clim(found.threshold.min(), found.score.max())
    ax.figure.colorbar(dots, ax=ax, label="Score", pad=0.01)
    margin = max(0.5, len(found.thresholds) / 30)
    ax.set(ylabel="Template", ylim=(len(found.thresholds) - 1 + margin, -margin))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))


def detections(found: Detections, *, rate: float | None = None, ax: Axes | None = None) -> Axes:
    """Each detection's score over time, with a dashed line at each template's threshold.

    With more than six templates, each has a row, and the colour of a dot is its score.

    Parameters
    ----------
    found
        From `detect`.
    rate
        Samples a second, for an axis in seconds.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    count, (step, unit) = len(expect("found", found, Detections)), time_unit(rate)
    ax = axes_for(ax)
    draw = _draw_scores if len(found.thresholds) <= len(COLORS) else _draw_rows
    draw(ax, found, step, 5 if count <= _MOST_LARGE_DOTS else 2)
    end = found.series_length * step
    ax.set(xlabel=f"Time ({unit})", xlim=(-0.01 * end, 1.01 * end))
    title = {0: "No detection", 1: "1 detection"}.get(count, f"{count:,} detections")
    ax.set_title(title, loc="left")
    return ax
