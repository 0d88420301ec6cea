"""Formats whose signals each have a name and a rate of their own."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.recording import Recording
from ..data.stamps import EvenTimes
from . import columns
from .choosing import several


def of_one_rate(names: Sequence[str], rates: Sequence[float], column: columns.Columns) -> list[int]:
    """The signals that `column` names, or all of them."""
    if not names:
        raise ValueError("It holds no signals.")
    chosen = columns.find(column, [names], range(len(names)))
    if len({rates[at] for at in chosen}) > 1:
        raise several("rate", [f"{names[at]!r} at {rates[at]:g} Hz" for at in chosen])
    return chosen


def recording(
    data: Any, rate: float, names: Sequence[str], start: datetime.datetime | None
) -> Recording:
    # Anonymised records are moved to dates that nanoseconds from 1970 may not reach.
    is_dated = start is not None and 1678 < start.year < 2262
    time = EvenTimes(np.datetime64(start), rate, data.shape[-1]) if is_dated else None
    return Recording(data, float(rate), tuple(names), time)
