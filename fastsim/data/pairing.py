"""Making several inputs fit each other: the same channels, in one order and at one rate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .lazy import Resampled
from .series import Series


def order_by_name(wanted: Sequence[str], have: Sequence[str], name: str) -> list[int] | None:
    """Where `have` holds each channel of `wanted`, or None if their positions are to pair them."""
    if not (wanted and have) or tuple(wanted) == tuple(have):
        return None
    if len({each.casefold() for each in have}) == len(have):
        wanted, have = ([each.casefold() for each in names] for names in (wanted, have))
    if len(set(wanted)) < len(wanted) or len(set(have)) < len(have):
        return None
    # Channels that have no name go by their number, which says little about what they hold.
    is_named = not all(each.isdecimal() for each in wanted)
    if set(wanted) <= set(have) and (is_named or len(wanted) == len(have)):
        order = [have.index(each) for each in wanted]
        return order if order != list(range(len(have))) else None
    moved = [each for at, each in enumerate(wanted) if each in have and have.index(each) != at]
    if moved and is_named and len(wanted) == len(have):
        raise ValueError(
            f"{name} has the channel {moved[0]!r} in another place, and lacks "
            f"{next(each for each in wanted if each not in have)!r}. Named channels are paired by "
            "name. To pair them by position, pass plain arrays."
        )
    return None


def refuse_all_transposed(*inputs: Any) -> None:
    """Raise if all look time-first. One that does not vouches for the others' channels."""
    errors = []
    for each in inputs:
        try:
            each.refuse_transposed()
        except ValueError as error:
            errors.append(error)
    if errors and (len(errors) == len(inputs) or len({each.channels for each in inputs}) > 1):
        raise errors[0]


def match_channels(*inputs: Series) -> None:
    """Put all channels in the order of the last input, and read all as complex if one is."""
    last = inputs[-1]
    for other in inputs[:-1]:
        if other.channels != last.channels:
            last.refuse_transposed(suspect=True)
            other.refuse_transposed(suspect=True)
            counts = (
                f"{each.channels} channel(s)" + f" {list(each.names)}"[:200] * bool(each.names)
                for each in (other, last)
            )
            raise ValueError(
                f"{other.name} has {next(counts)} but {last.name} has {next(counts)}. "
                "They must have the same, with time as the last axis."
            )
        if order := order_by_name(last.names, other.names, other.name):
            other.pick(order)
    parts = max(each.parts for each in inputs)
    for each in inputs:
        each.parts = parts


def fitted_queries(queries: list[Series], series: Series, clock: bool = True) -> list[Series]:
    """The queries with the channels of `series`, its direction of time, and its header's rate.

    If they name only some of its channels, the series is narrowed to those.
    """
    names = queries[0].names if queries and queries[0].channels < series.channels else ()
    if order := order_by_name(names, series.names, series.name):
        series.pick(order)
    match_channels(*queries, series)
    return [_in_step_with(series, query, clock) for query in queries]


def _in_step_with(series: Series, query: Series, clock: bool) -> Series:
    # A shape from a daily log may well be sought in an hourly one, but not a sound at half speed.
    if query.has_header_rate and series.has_header_rate:
        return at_rate_of(series, query)
    is_back = [each.clock.runs_back for each in (series, query) if clock and each.clock]
    if is_back in ([True, False], [False, True]):
        return query.with_samples(np.asanyarray(query.data[...])[..., ::-1])
    return query


def rates_differ(x: Series, y: Series) -> bool:
    """Whether they part by over a sample. Less than that is the rounding of a time column."""
    return bool(x.rate and y.rate and abs(x.rate / y.rate - 1) * min(x.length, y.length) > 1)


def at_rate_of(reference: Series, series: Series) -> Series:
    """The series, resampled as it is read if its rate is not that of `reference`."""
    if not (reference.rate and series.rate and rates_differ(reference, series)):
        return series
    return series.with_samples(Resampled(series.data, reference.rate / series.rate))
