"""Templates of any form, as weighted traces that each meet one channel of a series."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data import objects, traces
from ..data.cases import is_array_of_series
from ..data.lazy import Resampled
from ..data.numbers import as_numbers, gap_error
from ..data.pairing import rates_differ
from ..data.recording import numbered
from ..data.series import Series
from ..data.stamps import elapsed
from ..simd import scaling


class Traces(NamedTuple):
    """A template's traces of one length. The `shapes` have a mean of 0 and a norm of 1."""

    channels: NDArray
    offsets: NDArray
    weights: NDArray
    shapes: NDArray

    @property
    def length(self) -> int:
        return self.shapes.shape[1]

    def take(self, index: NDArray | slice) -> "Traces":
        return Traces(*(column[index] for column in self))


class Template(NamedTuple):
    groups: list[Traces]
    """From the shortest traces to the longest."""
    reach: int
    """The samples from its start to the end of its last trace."""

    @property
    def length(self) -> int:
        return self.groups[-1].length


class _Trace(NamedTuple):
    row: int
    """Of the template."""
    offset: int
    samples: NDArray


def listed(templates: Any, series: Series) -> list[Series]:
    """Each template as a series. One alone needs no list."""
    if isinstance(templates, list | tuple) or is_array_of_series(templates):
        items = [templates] if any(map(np.isscalar, templates[:1])) else list(templates)
    elif traces.is_stream(templates) or objects.is_labelled(templates):
        items = list(templates) if getattr(templates, "ndim", 0) == 3 else [templates]
    else:
        array = as_numbers(templates, "templates")
        if not 1 <= array.ndim <= 3:
            raise ValueError(
                f"templates must be a list, or have shape (templates, channels, time), not "
                f"{array.shape}."
            )
        is_one = array.ndim == 1 or (array.ndim == 2 and series.channels > 1)
        items = [array] if is_one else list(array)
    if not items:
        raise ValueError("templates is empty. Pass at least one.")
    return [Series(item, f"templates[{index}]") for index, item in enumerate(items)]


def _by_template(name: str, values: Any, templates: list[Series]) -> list[NDArray | None]:
    """A row of `values` for each template. A single row serves them all."""
    if values is None:
        return [None] * len(templates)
    rows = list(
        values if isinstance(values, list | tuple) else np.atleast_1d(as_numbers(values, name))
    )
    if len(rows) == len(templates) and all(each.channels == 1 for each in templates):
        rows = [np.atleast_1d(row) for row in rows]
    elif any(map(np.isscalar, rows)):
        rows = [rows] * len(templates)
    if len(rows) != len(templates):
        raise ValueError(
            f"{name} must have a row for each of the {len(templates)} templates, not {len(rows)}."
        )
    checked: list[NDArray | None] = []
    for given, template in zip(rows, templates, strict=True):
        row = as_numbers(given, name)
        if row.shape != (template.channels,):
            raise ValueError(
                f"{name} must have shape (templates, channels). {template.name} has "
                f"{template.channels} channel(s), but its row has shape {row.shape}."
            )
        if row.dtype.kind == "c" or not (np.isfinite(row) & (row >= 0)).all():
            raise ValueError(f"{name} must be finite and at least 0, not {row.tolist()!r:.80}.")
        checked.append(row.astype(float))
    return checked


def _has_names(series: Series) -> bool:
    is_distinct = len({name.casefold() for name in series.names}) == series.channels
    return is_distinct and series.names != numbered(series.channels)


def _holds_traces(series: Series) -> bool:
    """Whether its channels came with their own start times, as ObsPy's do."""
    return bool(series.clock and series.clock.is_declared)


def _channels(template: Series, series: Series) -> list[int | None]:
    """The channel of `series` that each of the template's meets, if there is one."""
    if _has_names(template) and _has_names(series):
        places = {name.casefold(): at for at, name in enumerate(series.names)}
        channels = [places.get(name.casefold()) for name in template.names]
        # Other stations are other signals, whereas a table may just have other headings.
        are_stations = _holds_traces(template) and _holds_traces(series) and series.channels > 1
        if are_stations or any(each is not None for each in channels):
            return channels
    if template.channels != series.channels:
        series.refuse_transposed(suspect=True)
        template.refuse_transposed(suspect=True)
        raise ValueError(
            f"{template.name} has {template.channels} channel(s) but {series.name} has "
            f"{series.channels}. They must have the same, with time as the last axis, or name "
            "them. A template's channel of NaN is left out."
        )
    return list(range(series.channels))


def _skew(series: Series, channel: int) -> float:
    """The seconds by which a channel is later than the clock that it was put on."""
    if not (series.clock and series.names and _holds_traces(series)):
        return 0.0
    return float(
        elapsed(series.clock.of_channel(series.names[channel]).origin, series.clock.origin)
    )


def _runs(template: Series) -> Iterator[_Trace]:
    """Each stretch of samples. NaN pads traces that start and end at different times."""
    rows = template.read(0, template.length)
    known = np.isfinite(rows)
    is_partial = known.any(axis=1, keepdims=True) & ~known
    if is_partial.any() and not _holds_traces(template):
        advice = "Fill it or cut it off, or make the whole channel NaN to leave it out."
        raise gap_error(template.name, np.where(is_partial, rows, 0), 1, advice)
    for row, samples in enumerate(rows):
        edges = np.flatnonzero(np.diff(known[row], prepend=False, append=False)).tolist()
        for first, stop in zip(edges[::2], edges[1::2], strict=True):
            yield _Trace(row, first, samples[first:stop])


def _in_step(
    template: Series, series: Series, channels: list[int | None], clock: bool
) -> list[_Trace]:
    """The template's traces at the rate of `series`, and in its direction of time."""
    runs = list(_runs(template))
    if clock and {each.clock and each.clock.runs_back for each in (template, series)} == {
        True,
        False,
    }:
        runs = [_Trace(row, template.length - at - len(x), x[::-1]) for row, at, x in runs]
    if not (runs and template.has_header_rate and series.has_header_rate):
        return runs
    assert template.rate
    assert series.rate
    seconds = []
    for row, offset, _ in runs:
        channel = channels[row]
        late = _skew(template, row) - (0.0 if channel is None else _skew(series, channel))
        seconds.append(offset / template.rate + late)
    offsets = np.rint((np.array(seconds) - min(seconds)) * series.rate).astype(int).tolist()
    ratio = series.rate / template.rate
    return [
        _Trace(
            row, offset, _resampled(samples, ratio) if rates_differ(template, series) else samples
        )
        for (row, _, samples), offset in zip(runs, offsets, strict=True)
    ]


def _resampled(samples: NDArray, ratio: float) -> NDArray:
    # The filter would turn a level into ripple, and a flat trace into a live one.
    return Resampled(samples - samples[0], ratio)[: math.floor((len(samples) - 1) * ratio) + 1]


def _fitted(
    template: Series, series: Series, offsets: NDArray | None, weights: NDArray | None, clock: bool
) -> Template | None:
    """None if it shares no channel with the series."""
    channels = _channels(template, series)
    if all(each is None for each in channels):
        return None
    if offsets is not None and (offsets % 1).any():
        raise ValueError(
            f"offsets must be whole samples, not {offsets.tolist()!r:.80}. If they are in seconds, "
            "pass np.round(seconds * rate)."
        )
    by_length: dict[int, list[tuple]] = {}
    firsts: dict[int, int] = {}
    reach = 0
    for row, own_offset, samples in _in_step(template, series, channels, clock):
        first, offset = firsts.setdefault(row, own_offset), own_offset
        if offsets is not None:
            offset += int(offsets[row]) - first
        weight = 1.0 if weights is None else weights[row]
        shape = np.array(samples)
        scaling.standardise(shape[None, None], True, 1.0)
        if weight and channels[row] is not None and shape.any():
            weight = (
                weight if weights is None else weight / weights.max()
            )  # so that sums are finite
            by_length.setdefault(len(shape), []).append((channels[row], offset, weight, shape))
            reach = max(reach, offset + len(shape))
    if not by_length:
        raise ValueError(
            f"{template.name} has no channel to match: each is flat, all NaN or not in "
            f"{series.name}, or its entry in weights is 0."
        )
    series.refuse_transposed(suspect=reach > series.length)
    if reach > series.length:
        raise ValueError(
            f"{template.name} ({reach} samples, with its offsets) is longer than {series.name} "
            f"({series.length}). The templates come first, then the series."
        )
    columns = (zip(*by_length[length], strict=True) for length in sorted(by_length))
    return Template([Traces(*map(np.array, each)) for each in columns], reach)


def fitted(
    templates: list[Series], series: Series, offsets: Any, weights: Any, clock: bool
) -> dict[int, Template]:
    """By their positions, the templates that share a channel with `series`."""
    rows = _by_template("offsets", offsets, templates), _by_template("weights", weights, templates)
    bank, strangers = {}, []
    for index, (template, lags, shares) in enumerate(zip(templates, *rows, strict=True)):
        if usable := _fitted(template, series, lags, shares, clock):
            bank[index] = usable
        else:
            strangers.append(template)
    if strangers:
        others = f" and {len(strangers) - 1} more" * (len(strangers) > 1)
        message = (
            f"{series.name} has no channel of {strangers[0].name}{others}: it has "
            f"{list(series.names)!r:.120}, and not {list(strangers[0].names)!r:.120}."
        )
        if not bank:
            raise ValueError(f"{message} To pair channels by position, pass plain arrays.")
        warnings.warn(f"{message} Only the other templates are used.", stacklevel=3)
    return bank
