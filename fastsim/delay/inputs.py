"""A delay call's signals: single channels on one grid, with the options that apply to them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data import traces
from ..data.cases import is_array_of_series, is_uneven
from ..data.lazy import MixedDown
from ..data.pairing import order_by_name
from ..data.series import Series, is_stored
from ..data.timeline import Placed, on_one_grid, own_rows
from .batches import Side
from .options import Options, checked_options


def single_channel(data: Any, name: str) -> Series:
    series = Series(data, name, allow_complex=True)
    if series.is_stereo:
        mono = series.with_samples(MixedDown(series.data))
        mono.names, mono.stated_rate = (), series.stated_rate
        return mono
    if series.channels > 1:
        raise ValueError(
            f"{name} must be a single channel, not of shape {series.data.shape}"
            + f" with the channels {list(series.names)}"[:200] * bool(series.names)
            + ". "
            "Pick one, or use delay_matrix or delay_pairs."
        )
    return series


def several(data: Any, name: str, clock: bool, *, stacks: bool = False) -> Series | list[Series]:
    """Many signals: as one series if they share an array and its times, and else one by one.

    If it `stacks`, a list of plain arrays of one length becomes one array, which is read faster.
    """
    if traces.is_stream(data):
        # Each channel keeps its own rate and start, which are finer than a shared grid.
        data = list(traces.by_channel(data).values() if clock else data)
    elif is_array_of_series(data):
        data = list(data)
    elif not _is_list_of_series(data) or (stacks and not _stay_apart(data)):
        return Series(data, name, allow_complex=True)
    return [single_channel(row, f"{name}[{at}]") for at, row in enumerate(data)]


def _is_list_of_series(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and not np.isscalar(data[0])


def _stay_apart(rows: Sequence[Any]) -> bool:
    return is_stored(rows[0]) or isinstance(rows[0], np.memmap) or is_uneven(rows)


class Gridded(NamedTuple):
    signals: list[Placed]
    rate: float | None
    options: Options

    @classmethod
    def of(
        cls, signals: list[Series], rate: float | None = None, clock: bool = True, **options: Any
    ) -> "Gridded":
        parts = max(each.parts for each in signals)
        for each in signals:
            each.parts = parts
        placed, rate = on_one_grid(signals, rate, clock)
        return cls(placed, rate, checked_options(parts == 2, rate=rate, **options))


class OnePair(NamedTuple):
    x: Series
    y: Series
    options: Options
    rate: float | None
    offset: float
    """What the lag on their shared clock is more than that between their first samples."""
    placed_x: Placed

    @classmethod
    def of(cls, x: Series, y: Series, **options: Any) -> "OnePair":
        (first, second), rate, checked = Gridded.of([x, y], **options)
        return cls.placed(first, second, rate, checked)

    @classmethod
    def placed(cls, x: Placed, y: Placed, rate: float | None, options: Options) -> "OnePair":
        offset = y.start - x.start
        shifted = options.for_start(offset, x.series.length, y.series.length)
        return cls(x.series, y.series, shifted, rate, offset, x)


class Batch(NamedTuple):
    """Pairs that can be estimated together, since the same options apply to all."""

    rows: NDArray | slice
    x: Side
    y: Side
    options: Options
    offset: NDArray | float
    rate: NDArray | float | None


def _side(series: Series) -> Side:
    if isinstance(series.data, np.ndarray):
        return Side(series.data.reshape(series.channels, series.length), series.name)
    return Side(series.split(), series.name)


def grouped(pairs: Sequence[OnePair]) -> Iterator[Batch]:
    groups = defaultdict(list)
    for row, pair in enumerate(pairs):
        groups[pair.options].append(row)
    for options, rows in groups.items():
        members = [pairs[row] for row in rows]
        sides = Side([each.x for each in members], "X"), Side([each.y for each in members], "Y")
        offsets, rates = np.array([(each.offset, each.rate) for each in members], float).T
        yield Batch(np.array(rows), *sides, options, offsets, rates)


def _shares_its_times(series: Series) -> bool:
    """Whether one clock serves all channels. Traces have their own, as have joined logs."""
    if not series.clock:
        return True
    return not series.clock.is_declared and all(own_rows(each) is None for each in series.split())


def row_by_row(X: Any, Y: Any, options: dict[str, Any]) -> list[Batch]:
    """Each row of `X` with the same of `Y`, or with its only one."""
    x, y = (
        several(*side, options.get("clock", True), stacks=True) for side in ((X, "X"), (Y, "Y"))
    )
    counts = [len(side) if isinstance(side, list) else side.channels for side in (x, y)]
    if counts[0] != counts[1] and min(counts) > 1:
        raise ValueError(
            f"X has {counts[0]} rows and Y has {counts[1]}. They must have as many, or one must "
            "be a single series. Time is the last axis."
        )
    if isinstance(x, Series) and isinstance(y, Series):
        if counts[0] == counts[1] and (order := order_by_name(x.names, y.names, "Y")):
            y.pick(order)
        if _shares_its_times(x) and _shares_its_times(y):
            pair = OnePair.of(x, y, **options)
            sides = _side(pair.x), _side(pair.y)
            return [Batch(slice(None), *sides, pair.options, pair.offset, pair.rate)]
    xs, ys = (side if isinstance(side, list) else side.split() for side in (x, y))
    if not any(each.clock or each.stated_rate for each in xs + ys):
        _, rate, checked = Gridded.of(xs + ys, **options)
        return [Batch(slice(None), Side(xs, "X"), Side(ys, "Y"), checked, 0.0, rate)]
    if len(xs) == len(ys) and (traces.is_stream(X) or traces.is_stream(Y)):
        names = ([name for each in side for name in each.names] for side in (xs, ys))
        ys = [ys[at] for at in order_by_name(next(names), next(names), "Y") or range(len(ys))]
    rows = range(max(counts))
    return list(grouped([OnePair.of(xs[i % len(xs)], ys[i % len(ys)], **options) for i in rows]))
