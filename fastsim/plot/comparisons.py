"""Figures of whole series against each other."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..api.results import DelayMatrix, WarpingPath
from ..data.numbers import as_numbers, check_type
from ..data.pairing import match_channels
from ..data.series import Series, is_stored
from ..extras import extra

with extra("plot"):
    from matplotlib import colormaps
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import MaxNLocator

from .canvas import (
    COLORS,
    MARK,
    PIECE_VALUES,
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

_MOST_CELLS = 1000
_MOST_NUMBERED = 10
_MOST_LINKS = 100


def similarity(
    curves: Mapping[str, ArrayLike], *, rate: float | None = None, ax: Axes | None = None
) -> Axes:
    """Windowed similarities of two aligned signals, on one time axis.

    Parameters
    ----------
    curves
        Each label with its values, such as `{"SimilB": fs.similb(x, y, window=15)}`.
    rate
        Samples a second, for an axis in seconds.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    named = expect("curves", curves, Mapping).items()
    sources = [(str(name), as_curve(values, f"curves[{name!r}]")) for name, values in named]
    (step, unit), ax = time_unit(rate), axes_for(ax)
    entries = [
        (draw_series(ax, curve, step, color=COLORS[index % len(COLORS)], alpha=0.85)[0], name)
        for index, (name, curve) in enumerate(sources)
    ]
    ax.set(xlabel=f"Time ({unit})", ylabel="Similarity")
    add_legend(ax, entries)
    return ax


def _block_means(values: Any) -> NDArray:
    """A matrix of no more cells than a figure can show, read a band of rows at a time."""
    height, width = (math.ceil(size / _MOST_CELLS) for size in values.shape)
    edges, bands = np.arange(0, values.shape[1], width), []
    # Each slice of a stored or lazy matrix has a cost of its own, so several bands share one.
    rows = height * max(PIECE_VALUES // (height * values.shape[1]), 1)
    for start in range(0, values.shape[0], rows):
        block = np.ma.masked_invalid(np.asanyarray(values[start : start + rows]).astype(float))
        tops = np.arange(0, len(block), height)
        sums, counts = (
            np.add.reduceat(np.add.reduceat(each, edges, axis=1, dtype=float), tops)
            for each in (block.filled(0), ~np.ma.getmaskarray(block))
        )
        bands.append(sums / np.where(counts, counts, np.nan))
    return np.vstack(bands)


def matrix(
    values: ArrayLike | DelayMatrix, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """A matrix as an image with a colour bar. Gaps, and delays that were not found, are grey.

    Up to 10 rows and columns, the values are written in the cells. Beyond 1000, blocks of cells
    are averaged.

    Parameters
    ----------
    values
        From `pairwise`, `gram` or `delay_matrix`.
    label
        For the colour bar. The default is "Distance", or the lag with its unit.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    data: Any = values
    names, colors, limits = ("Series of Y", "Series of X", "Distance"), "viridis", None
    if isinstance(values, DelayMatrix):
        lags, unit = (values.lag, "samples") if values.seconds is None else (values.seconds, "s")
        data, colors = np.where(values.found, lags, np.nan), "RdBu_r"
        names = "Signal y", "Signal x", f"Lag of y behind x ({unit})"
        reach = np.abs(lags[values.found]).max(initial=0) or 1.0
        limits = -reach, reach
    elif not is_stored(data):
        data = as_numbers(data, "values")
    check_type(np.dtype(data.dtype), "values", allow_complex=True)
    if len(data.shape) != 2 or 0 in data.shape or data.dtype.kind == "c":
        hint = " Expand a condensed one with SciPy's squareform." * (len(data.shape) == 1)
        raise ValueError(f"values must be a real matrix, not {data.dtype} {data.shape}.{hint}")
    ax, cells, (height, width) = axes_for(ax, (5.5, 4.4)), _block_means(data), data.shape
    image = ax.imshow(
        cells,
        colormaps[colors].with_extremes(bad="0.7"),
        aspect="auto",
        extent=(-0.5, width - 0.5, height - 0.5, -0.5),
        clim=limits,
    )
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label(names[2] if label is None else label, parse_math=False)
    ax.set(xlabel=names[0], ylabel=names[1])
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if max(height, width) <= _MOST_NUMBERED:
        for row, column in np.argwhere(np.isfinite(cells)):
            value = cells[row, column]
            is_light = np.dot(image.cmap(image.norm(value))[:3], [0.3, 0.6, 0.1]) > 0.5
            color = "black" if is_light else "white"
            ax.text(column, row, f"{value:.3g}", color=color, ha="center", va="center", size=8)
    return ax


def alignment(
    x: ArrayLike,
    y: ArrayLike,
    path: WarpingPath,
    *,
    rate: float | None = None,
    channel: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """`x` above `y`, z-normalised if the path is, with up to 100 links between samples that meet.

    Parameters
    ----------
    x, y, path
        The arguments and the result of `dtw_path`.
    rate
        Samples a second, for an axis in seconds.
    channel
        Which one to draw.
    ax
        Where to draw. The default is a new pyplot figure.
    """
    first, second, (step, unit) = as_series(x, "x"), as_series(y, "y"), time_unit(rate)
    match_channels(first, second)
    check_inside("path", expect("path", path, WarpingPath).x + 1, first)
    check_inside("path", path.y + 1, second)
    upper, lower = (each.read_whole()[channel_row(each, channel)] for each in (first, second))
    if path.normalized:
        upper, lower = standardized(upper), standardized(lower)
    shift = lower.max() - upper.min() + (0.3 * max(np.ptp(upper), np.ptp(lower)) or 1.0)
    lower, ax = lower - shift, axes_for(ax)
    steps = np.linspace(0, len(path) - 1, min(len(path), _MOST_LINKS)).round().astype(int)
    links = [
        [(i * step, upper[i]), (j * step, lower[j])]
        for i, j in zip(path.x[steps], path.y[steps], strict=True)
    ]
    ax.add_collection(LineCollection(links, colors="0.7", linewidths=0.6, zorder=1))
    above = draw_series(ax, Series(upper, "x"), step, color=COLORS[0])[0]
    below = draw_series(ax, Series(lower, "y"), step, color=MARK)[0]
    ax.set(xlabel=f"Time ({unit})", ylabel=value_label(first, channel, path.normalized))
    add_legend(ax, [(above, "x"), (below, f"y {'−' if shift > 0 else '+'} {abs(shift):.3g}")])
    return ax
