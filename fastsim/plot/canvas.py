"""What the figures share: axes, units, legends, and the envelope of a long series."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.series import Series
from ..extras import extra
from ..simd import scaling

with extra("plot"):
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

BINS = 2000  # more than a figure has columns of pixels
PIECE_VALUES = 1 << 20
PANEL_INCHES = 9.0, 2.6
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000"
MARK = "#D55E00"


def axes_for(ax: Axes | None, size: tuple[float, float] = PANEL_INCHES) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, since it chooses a window system

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    return expect("ax", ax, Axes)


def expect(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")
    return value


def time_unit(rate: float | None) -> tuple[float, str]:
    """The length of a sample on the axis, and the name of the axis' unit."""
    return (1.0, "samples") if rate is None else (1 / checks.positive("rate", rate), "s")


def as_series(data: Any, name: str) -> Series:
    series = Series(data, name, allow_complex=True)
    series.refuse_transposed()
    return series


def as_curve(data: Any, name: str) -> Series:
    series = Series(data, name, allow_complex=True)
    if series.rows > 1:
        raise ValueError(f"{name} must be one real curve, not {series.dtype} {series.data.shape}.")
    return series


def channel_row(series: Series, channel: int) -> int:
    if checks.count("channel", channel, 0) >= series.channels:
        raise ValueError(f"channel must be below {series.channels}, not {channel}.")
    return channel * series.parts


def value_label(series: Series, channel: int, normalized: bool) -> str:
    return (
        ("Z-score" if normalized else "Value")
        + f", channel {channel}" * (series.channels > 1)
        + ", real part" * (series.parts > 1)
    )


def standardized(values: NDArray) -> NDArray:
    copy = np.array(values, float)
    scaling.standardise(copy[None, None], True, float(len(copy)))
    return copy


def _envelope(series: Series) -> tuple[NDArray, NDArray]:
    """Indices and rows of values to draw: every sample, or each bin's least and greatest.

    Gaps, and bins that hold nothing else, are NaN.
    """
    width = 1 if series.length <= 2 * BINS else math.ceil(series.length / BINS)
    firsts = np.arange(0, series.length, width)
    low, high = np.full((2, series.rows, len(firsts)), np.nan)
    piece = max(PIECE_VALUES // series.rows, 1)
    for start in range(0, series.length, piece):
        stop = min(start + piece, series.length)
        values = series.read(start, stop)
        values[np.isinf(values)] = np.nan
        bins = slice(start // width, (stop - 1) // width + 1)
        edges = np.maximum(firsts[bins] - start, 0)
        for extreme, kept in (np.fmin, low), (np.fmax, high):
            kept[:, bins] = extreme(kept[:, bins], extreme.reduceat(values, edges, axis=1))
    if width == 1:
        return firsts, low
    middles = (firsts + np.minimum(firsts + width, series.length) - 1) / 2
    return middles.repeat(2), np.stack([low, high], axis=-1).reshape(series.rows, -1)


def draw_series(
    ax: Axes, series: Series, step: float, *, first: int = 0, color: str | None = None, **style: Any
) -> list[Line2D]:
    """One line for each row of `series`, whose sample 0 lies at `first` steps."""
    indices, rows = _envelope(series)
    times, lines = (indices + first) * step, []
    style.setdefault("linewidth", 1.3 if series.length <= BINS // 2 else 0.8)
    for row, values in enumerate(rows):
        known = np.pad(~np.isnan(values), 1)
        # A line would not show a sample that has a gap on both sides.
        alone = known[1:-1] & ~known[:-2] & ~known[2:]
        dots: dict[str, Any] = {"marker": ".", "markevery": alone} if alone.any() else {}
        lines += ax.plot(times, values, color=color or COLORS[row % len(COLORS)], **dots, **style)
    # Gaps at the ends are part of the series too.
    ends = np.array([first, first + series.length - 1]) * step
    ax.update_datalim(np.column_stack([ends, ends]), updatey=False)
    ax.margins(x=0.01)
    return lines


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """A legend in room made above the data, whose labels are shown exactly as given."""
    if not entries:
        return
    columns = min(len(entries), 4)
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),  # matplotlib would drop a label that starts with an underscore
        loc="upper right",
        ncols=columns,
        fontsize="small",
        borderaxespad=0.3,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)
    if math.isfinite(span := ax.dataLim.height):
        room = 0.2 * math.ceil(len(entries) / columns) * span
        ax.update_datalim([(0, ax.dataLim.y1 + room)], updatex=False)
        ax.autoscale_view()


def add_dots(ax: Axes, x: ArrayLike, y: ArrayLike, marker: str = "o", color: str = MARK) -> Line2D:
    return ax.plot(x, y, linestyle="none", marker=marker, markersize=5, color=color)[0]


def panels(count: int) -> list[Axes]:
    """Stacked Axes on a new figure that needs no display, and that pyplot does not hold.

    Returns
    -------
    list of matplotlib.axes.Axes
        From top to bottom. Save them with `axes[0].figure.savefig(path)`.

    Examples
    --------
    >>> import fastsim as fs
    >>> top, bottom = fs.plot.panels(2)
    >>> fs.plot.profile([3, 1, 2], ax=top).get_ylabel()
    'Distance'
    """
    width, height = PANEL_INCHES
    figure = Figure((width, height * checks.count("count", count)), layout="constrained")
    return list(figure.subplots(count, squeeze=False)[:, 0])


def check_inside(name: str, needed: NDArray, series: Series) -> None:
    if needed.max(initial=0) > series.length:
        raise ValueError(
            f"{name} must fit in {series.name}, which has {series.length} samples, but "
            f"{needed.max()} are needed. Pass the data that gave the result."
        )
