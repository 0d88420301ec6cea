"""A container's data sets as one recording, or as a collection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data import frames
from ..data.objects import TimeLast
from ..data.recording import Recording
from . import cases, columns, contents, stored
from .choosing import Container, Pick, several, turned
from .contents import Contents, DataSet
from .options import Reading


def _timed(recording: Recording, clock: DataSet | None) -> Recording:
    if clock is None:
        return recording
    ticks = np.asarray(clock.data)
    if ticks.dtype.kind not in "Mmiuf":
        raise ValueError(f"The time {clock} holds neither dates nor numbers.")
    when = contents.stated_time(clock, ticks) if clock.is_numeric else {}
    when = when or frames.times_in(clock.leaf, ticks, by_name=True) or {"time": ticks}
    timed = frames.with_rate(replace(recording, rate=None, **when))
    if recording.rate and timed.rate and not 0.99 < timed.rate / recording.rate < 1.01:
        timed = replace(timed, time_unit=None)  # it was a guess, which the stated rate refutes
    return replace(timed, rate=recording.rate or timed.rate)


def _as_channels(container: Container, picks: list[Pick], *, may_pad: bool = False) -> Recording:
    sources = list(dict.fromkeys(pick.source for pick in picks))
    time, clock = container.time_channel(), None
    channels, names = container.channels([*picks, time] if time else picks)
    if time:
        (data, row), name = channels.pop(), names.pop()
        clock = DataSet(name, stored.joined([(data, row)]))
        if container.reading.column is None:
            kept = [at for at, each in enumerate(channels) if each[0] is not data or each[1] != row]
            channels, names = [channels[at] for at in kept], [names[at] for at in kept]
        if not channels:
            raise ValueError("It holds no signal beside the time.")
    lengths = {data.shape[-1] for data, _ in channels}
    if any(len(data.shape) > 2 for data, _ in channels):
        if len(sources) > 1:
            raise several("shape", sources)
        data = channels[0][0]
        if picks[0].channel is not None:
            data = np.stack([data[row] for _, row in channels])
    elif len(lengths) == 1:
        data = stored.joined(channels)
    elif may_pad and all(row is None for _, row in channels):
        padded = cases.padded([np.asarray(data) for data, _ in channels])
        return Recording(padded, container.stated_rate(sources), tuple(names))
    else:
        raise several("length", sources)
    if clock and len(clock.data) != data.shape[-1]:
        raise ValueError(f"The time {clock} does not fit the signals' {data.shape[-1]} samples.")
    is_stated = all(container.time_axis(each) is not None for each in sources)
    form = TimeLast if is_stated else Recording
    recording = form(data, container.stated_rate(sources), tuple(names))
    return _timed(recording, clock or container.clock(sources, data.shape[-1]))


def read(held: Contents, reading: Reading) -> Recording:
    container = Container(held, reading)
    return _as_channels(container, container.picks())


def _label_set(container: Container, count: int, signals: Sequence[DataSet]) -> DataSet | None:
    """The data set that labels the cases. Of `X_train`'s, that is `y_train` and not `y_test`."""
    found = [
        each
        for each in container.held.sets
        if each.data.shape == (count,) and each not in signals and cases.is_label(each.leaf, "y")
    ]
    ending = signals[0].leaf.partition("_")[2]
    alike = [e for e in found if (e.group, e.leaf.partition("_")[2]) == (signals[0].group, ending)]
    return next(iter(alike or found[: len(found) == 1]), None)


def read_collection(
    held: Contents, reading: Reading, by: str | None, labels: bool | None
) -> Recording:
    container = Container(held, reading)
    picks = container.picks()
    tables = [pick for pick in picks if len(pick.source.data.shape) > 1]
    if tables and reading.column is None:
        picks = [
            pick for pick in picks if pick in tables or not cases.is_label(pick.source.leaf, "y")
        ]
    if not tables and (by == "rows" or labels):
        cases.refuse_column(reading)
        if not picks[0].source.name:
            raise ValueError(f"Its shape is {picks[0].source.data.shape}, so it has no rows.")
        if len({pick.source.data.shape for pick in picks}) > 1:
            raise several("length", [pick.source for pick in picks])
        shape = picks[0].source.data.shape
        others = [each for each in held.sets if not each.is_numeric and each.data.shape == shape]
        table = [*(pick.source for pick in picks), *others]
        return cases.of_rows({each.leaf: np.asarray(each.data) for each in table}, labels)
    if len(picks) == 1 and picks[0].channel is None and tables:
        return _rows_of(container, picks[0].source, by, labels)
    if by == "rows" or labels:
        cases.refuse_column(reading)
        raise several("shape", [pick.source for pick in picks])
    if len({pick.source for pick in tables}) == 1 and picks[0].channel is not None:
        return _rows_of(container, picks[0].source, "columns", labels, picks)
    if len(tables) > 1 and reading.column is None:
        raise several("name", [pick.source for pick in picks])
    return _as_channels(container, picks, may_pad=True)


def _rows_of(
    container: Container,
    source: DataSet,
    by: str | None,
    labels: bool | None,
    picks: Sequence[Pick] = (),
) -> Recording:
    """One array as a collection. It is not turned by its shape, since cases may be many."""
    shape = source.data.shape
    axis = {"rows": None, "columns": 0}[by] if by else container.time_axis(source)
    if len(shape) != 2 and by == "columns":
        raise ValueError(f"Its shape is {shape}, so it has no columns to choose from.")
    axes = sorted(range(len(shape)), key=lambda at: at == axis)
    data, names = turned(source.data, axes), container.names_along(source, axes[0])
    marks = None if labels is False else _label_set(container, len(names), [source])
    classes = cases.as_labels(np.asarray(marks.data)) if marks else None
    if labels and not marks:
        if len(shape) != 2:
            raise ValueError(f"Its shape is {shape}, so it has no column of labels.")
        data, classes = data[:, 1:], data[:, 0]
    if picks:
        rows = columns.find([pick.channel for pick in picks], [names], range(len(names)))  # type: ignore[misc]
        data, names = np.stack([data[row] for row in rows]), tuple(names[row] for row in rows)
        classes = None if classes is None else classes[rows]
    form = TimeLast if by or axis is not None else Recording
    recording = form(data, container.stated_rate([source]), names, labels=classes)
    return _timed(recording, container.clock([source], data.shape[-1]))
