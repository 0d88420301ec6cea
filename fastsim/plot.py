"""A figure for each kind of result.

Each function draws on `ax`, or on a new pyplot figure, and returns the Axes. A long series or curve
is read in pieces and drawn as its envelope, so no peak is lost and little memory is needed.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .engine import checks
from .engine.series import Series, as_numbers, check_type, is_sliceable, match_channels
from .extras import extra
from .results import Delay, DelayMatrix, DelayTrack, Matches, MatrixProfile, WarpingPath

with extra("plot"):
    from matplotlib import colormaps
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

__all__ = [
    "alignment",
    "delay",
    "matches",
    "matrix",
    "matrix_profile",
    "overlay",
    "panels",
    "profile",
    "similarity",
    "track",
]

_BINS = 2000  # more than a figure has columns of pixels
_PIECE_VALUES = 1 << 20
_PANEL_INCHES = 9.0, 2.6
_MOST_CELLS = 1000
_MOST_NUMBERED = 10
_MOST_OVERLAID = 50
_MOST_LINKS = 100
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLORS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000"
_MARK = "#D55E00"


def _axes(ax: Axes | None, size: tuple[float, float] = _PANEL_INCHES) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, since it chooses a window system

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    return _expect("ax", ax, Axes)


def _expect(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}.")
    return value


def _unit(rate: float | None) -> tuple[float, str]:
    """The length of a sample on the axis, and the name of the axis' unit."""
    return (1.0, "samples") if rate is None else (1 / checks.positive("rate", rate), "s")


def _lag_unit(result: Delay | DelayTrack, rate: float | None) -> tuple[float, str]:
    """As `_unit`. A result keeps no rate, but any lag other than 0 gives it away."""
    if rate is None and result.seconds is not None:
        lags, seconds = np.ravel(result.lag), np.ravel(result.seconds)
        telling = np.isfinite(seconds) & (seconds != 0)
        rate = next(iter(lags[telling] / seconds[telling]), None)
    return _unit(rate)


def _series(data: Any, name: str) -> Series:
    series = Series(data, name, allow_complex=True)
    series.refuse_transposed()
    return series


def _curve(data: Any, name: str) -> Series:
    series = Series(data, name, allow_complex=True)
    if series.rows > 1:
        raise ValueError(f"{name} must be one real curve, not {series.dtype} {series.data.shape}.")
    return series


def _row(series: Series, channel: int) -> int:
    if checks.count("channel", channel, 0) >= series.channels:
        raise ValueError(f"channel must be below {series.channels}, not {channel}.")
    return channel * series.parts


def _value_label(series: Series, channel: int, normalized: bool) -> str:
    return (
        ("Z-score" if normalized else "Value")
        + f", channel {channel}" * (series.channels > 1)
        + ", real part" * (series.parts > 1)
    )


def _distance_label(result: Matches | MatrixProfile | None) -> str:
    if result is None:
        return "Distance"
    return f"Distance\n({'z-normalised ' * result.normalized}{result.metric})"


def _standardized(values: NDArray) -> NDArray:
    centred = values - values[0]
    if not centred.any():
        return centred
    centred /= np.abs(centred).max()  # so that the squares neither overflow nor vanish
    return (centred - centred.mean()) / centred.std()


def _envelope(series: Series) -> tuple[NDArray, NDArray]:
    """Indices and rows of values to draw: every sample, or each bin's least and greatest.

    Gaps, and bins that hold nothing else, are NaN.
    """
    width = 1 if series.length <= 2 * _BINS else math.ceil(series.length / _BINS)
    firsts = np.arange(0, series.length, width)
    low, high = np.full((2, series.rows, len(firsts)), np.nan)
    piece = max(_PIECE_VALUES // series.rows, 1)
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


def _draw(
    ax: Axes, series: Series, step: float, *, first: int = 0, color: str | None = None, **style: Any
) -> list[Line2D]:
    """One line for each row of `series`, whose sample 0 lies at `first` steps."""
    indices, rows = _envelope(series)
    times, lines = (indices + first) * step, []
    style.setdefault("linewidth", 1.3 if series.length <= _BINS // 2 else 0.8)
    for row, values in enumerate(rows):
        known = np.pad(~np.isnan(values), 1)
        # A line would not show a sample that has a gap on both sides.
        alone = known[1:-1] & ~known[:-2] & ~known[2:]
        dots: dict[str, Any] = {"marker": ".", "markevery": alone} if alone.any() else {}
        lines += ax.plot(times, values, color=color or _COLORS[row % len(_COLORS)], **dots, **style)
    # Gaps at the ends are part of the series too.
    ends = np.array([first, first + series.length - 1]) * step
    ax.update_datalim(np.column_stack([ends, ends]), updatey=False)
    ax.margins(x=0.01)
    return lines


def _legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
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


def _dots(ax: Axes, x: ArrayLike, y: ArrayLike, marker: str = "o", color: str = _MARK) -> Line2D:
    return ax.plot(x, y, linestyle="none", marker=marker, markersize=5, color=color)[0]


def _count(found: Matches) -> str:
    return {0: "No match", 1: "1 match"}.get(len(found), f"{len(found):,} matches")


def _check_inside(name: str, needed: NDArray, series: Series) -> None:
    if needed.max(initial=0) > series.length:
        raise ValueError(
            f"{name} must fit in {series.name}, which has {series.length} samples, but "
            f"{needed.max()} are needed. Pass the data that gave the result."
        )


def panels(count: int) -> list[Axes]:
    """Stacked Axes on a new figure that needs no display, and that pyplot does not hold.

    Returns
    -------
    list of matplotlib.axes.Axes
        From top to bottom. Save them with `axes[0].figure.savefig(path)`.

    Examples
    --------
    >>> top, bottom = panels(2)
    >>> profile([3, 1, 2], ax=top).get_ylabel()
    'Distance'
    """
    width, height = _PANEL_INCHES
    figure = Figure((width, height * checks.count("count", count)), layout="constrained")
    return list(figure.subplots(count, squeeze=False)[:, 0])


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
    source, (step, unit) = _series(series, "series"), _unit(rate)
    _check_inside("matches", _expect("matches", matches, Matches).stop, source)
    ax = _axes(ax)
    lines = _draw(ax, source, step)
    spans = np.column_stack([matches.start, matches.stop - 1]) * step
    # The edges keep a match in sight when it is narrower than a pixel.
    shades = PolyCollection(
        [[(left, 0), (left, 1), (right, 1), (right, 0)] for left, right in spans],
        facecolor=(_MARK, 0.25),
        edgecolor=(_MARK, 0.7 if len(spans) <= _MOST_OVERLAID else 0.1),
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
    if 1 < len(lines) <= len(_COLORS):
        _legend(ax, list(zip(lines, names if source.channels > 1 else parts, strict=True)))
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
    pattern, source, (step, unit) = _series(query, "query"), _series(series, "series"), _unit(rate)
    match_channels(pattern, source)
    _check_inside("matches", _expect("matches", matches, Matches).stop, source)
    row, shown, ax = _row(source, channel), matches[:_MOST_OVERLAID], _axes(ax)

    def draw(rows: NDArray, **style: Any) -> Line2D:
        values = _standardized(rows[row]) if matches.normalized else rows[row]
        return _draw(ax, Series(values, "window"), step, **style)[0]

    entries = [(draw(pattern.read_whole(), color="black", zorder=3), "Query")]
    source = source.holding([(each.start, each.stop) for each in shown])
    alpha = max(0.9 / math.sqrt(len(shown) or 1), 0.2)
    lines = [draw(source.read(each.start, each.stop), color=_MARK, alpha=alpha) for each in shown]
    if lines:
        best = f"Best {len(shown)} of " * (len(shown) < len(matches))
        entries.append((lines[0], best + _count(matches)))
    ax.set_xlabel(f"Time from the match's start ({unit})")
    ax.set_ylabel(_value_label(source, channel, matches.normalized))
    _legend(ax, entries)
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
    curve, (step, unit) = _curve(values, "values"), _unit(rate)
    if matches is not None:
        _check_inside("matches", _expect("matches", matches, Matches).start + 1, curve)
    ax = _axes(ax)
    _draw(ax, curve, step)
    ax.set(xlabel=f"Start of the window ({unit})", ylabel=_distance_label(matches))
    if matches is not None:
        _legend(ax, [(_dots(ax, matches.start * step, matches.distance), _count(matches))])
    return ax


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
    step, unit = _lag_unit(_expect("result", result, Delay), rate)
    ax = _axes(ax)
    if len(result.curve):
        # Not `result.lags`, which would be as large as the curve.
        _draw(ax, _curve(result.curve, "curve"), step, first=result._first_lag)
    ax.set(xlabel=f"Lag of y behind x ({unit})", ylabel=f"Score ({result.method})")
    lag = result.lag * step
    if result.found:
        peak = _dots(ax, lag, result.score)
        label = f"Lag {lag:.6g} ± {result.stderr * step:.2g} {unit}"
        label += ", inverted" * (result.score < 0)
    else:
        peak = _dots(ax, lag, result.score, "x", "0.3")
        label = "No delay found" + f": {lag:.6g} {unit} could be chance" * math.isfinite(lag)
    _legend(ax, [(peak, label)])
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
    step, unit = _lag_unit(_expect("track", track, DelayTrack), rate)
    ax, found, times = _axes(ax), track.found, track.center * step
    lags, reach = track.lag[found] * step, 2 * track.stderr[found] * step
    entries: list[tuple[Artist, str]] = []
    if found.any():
        dots = ax.plot(times[found], lags, ".", color=_COLORS[0])[0]
        has_bars = len(lags) <= _BINS  # more would merge into the dots
        if has_bars:
            ax.vlines(times[found], lags - reach, lags + reach, color=_COLORS[0], linewidth=0.8)
        entries.append((dots, "Lag" + " ± 2 standard errors" * has_bars))
    if math.isfinite(track.drift_ppm):
        slope, ends = track.drift_ppm / 1e6, times[found][[0, -1]]
        level = np.median(lags - slope * times[found])
        line = ax.plot(ends, level + slope * ends, color=_MARK, linewidth=1, zorder=1)[0]
        entries.append((line, f"Drift {track.drift_ppm:.1f} ppm"))
    if not found.all():
        heights = np.full((~found).sum(), 0.03)
        ticks = ax.plot(
            times[~found], heights, "|", color="0.4", transform=ax.get_xaxis_transform()
        )
        entries.append((ticks[0], "Not found"))
    ax.set(xlabel=f"Time in x ({unit})", ylabel=f"Lag of y ({unit})")
    ax.ticklabel_format(axis="y", useOffset=False)
    _legend(ax, entries)
    return ax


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
    named = _expect("curves", curves, Mapping).items()
    sources = [(str(name), _curve(values, f"curves[{name!r}]")) for name, values in named]
    (step, unit), ax = _unit(rate), _axes(ax)
    entries = [
        (_draw(ax, curve, step, color=_COLORS[index % len(_COLORS)], alpha=0.85)[0], name)
        for index, (name, curve) in enumerate(sources)
    ]
    ax.set(xlabel=f"Time ({unit})", ylabel="Similarity")
    _legend(ax, entries)
    return ax


def _block_means(values: Any) -> NDArray:
    """A matrix of no more cells than a figure can show, read a band of rows at a time."""
    height, width = (math.ceil(size / _MOST_CELLS) for size in values.shape)
    edges, bands = np.arange(0, values.shape[1], width), []
    # Each slice of a stored or lazy matrix has a cost of its own, so several bands share one.
    rows = height * max(_PIECE_VALUES // (height * values.shape[1]), 1)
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
    elif hasattr(data, "to_numpy") or isinstance(data, np.ndarray) or not is_sliceable(data):
        data = as_numbers(data, "values")
    check_type(np.dtype(data.dtype), "values", allow_complex=True)
    if len(data.shape) != 2 or 0 in data.shape or data.dtype.kind == "c":
        hint = " Expand a condensed one with SciPy's squareform." * (len(data.shape) == 1)
        raise ValueError(f"values must be a real matrix, not {data.dtype} {data.shape}.{hint}")
    ax, cells, (height, width) = _axes(ax, (5.5, 4.4)), _block_means(data), data.shape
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
    step, unit = _unit(rate)
    motifs, discords = _expect("result", result, MatrixProfile).motifs(k), result.discords(k)
    ax = _axes(ax)
    _draw(ax, _curve(result.distance, "distance"), step)
    ax.set(xlabel=f"Start of the window ({unit})", ylabel=_distance_label(result))
    if len(motifs):
        # After a join with another series, the neighbours do not lie on this axis.
        starts = np.append(motifs.start, motifs.neighbor) if result.self_join else motifs.start
        closest = _dots(ax, starts * step, result.distance[starts])
        farthest = _dots(ax, discords.start * step, discords.distance, "^", "black")
        _legend(ax, [(closest, "Motif"), (farthest, "Discord")])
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
    first, second, (step, unit) = _series(x, "x"), _series(y, "y"), _unit(rate)
    match_channels(first, second)
    _check_inside("path", _expect("path", path, WarpingPath).x + 1, first)
    _check_inside("path", path.y + 1, second)
    upper, lower = (each.read_whole()[_row(each, channel)] for each in (first, second))
    if path.normalized:
        upper, lower = _standardized(upper), _standardized(lower)
    shift = lower.max() - upper.min() + (0.3 * max(np.ptp(upper), np.ptp(lower)) or 1.0)
    lower, ax = lower - shift, _axes(ax)
    steps = np.linspace(0, len(path) - 1, min(len(path), _MOST_LINKS)).round().astype(int)
    links = [
        [(i * step, upper[i]), (j * step, lower[j])]
        for i, j in zip(path.x[steps], path.y[steps], strict=True)
    ]
    ax.add_collection(LineCollection(links, colors="0.7", linewidths=0.6, zorder=1))
    above = _draw(ax, Series(upper, "x"), step, color=_COLORS[0])[0]
    below = _draw(ax, Series(lower, "y"), step, color=_MARK)[0]
    ax.set(xlabel=f"Time ({unit})", ylabel=_value_label(first, channel, path.normalized))
    _legend(ax, [(above, "x"), (below, f"y {'−' if shift > 0 else '+'} {abs(shift):.3g}")])
    return ax
