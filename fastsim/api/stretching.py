"""The `stretch` of a search: the lengths that a match may have, and the query at each of them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..measures.base import BoundMeasure, Layout
from ..measures.table import Metric
from ..traverse.query import Query

_STEP = 1.02
_GROWTH = {"euclidean": 0.5, "correlation": 0.0, "dtw": 0.5}
"""The power of the length with which a metric's keys grow."""


def resampled(rows: NDArray, length: int) -> NDArray:
    times = np.linspace(0, rows.shape[1] - 1, length)
    return np.array([np.interp(times, np.arange(len(row)), row) for row in rows])


class Stretch(NamedTuple):
    least: float
    most: float
    growth: float

    @classmethod
    def checked(cls, stretch: Any, metric: Metric) -> "Stretch":
        if stretch is None:
            return cls(1.0, 1.0, 0.0)
        factors = stretch.tolist() if isinstance(stretch, np.ndarray) else stretch
        if not isinstance(factors, tuple | list) or len(factors) != 2:
            raise TypeError(
                "stretch must be the least and the greatest factor on the query's length, such as "
                f"(0.7, 1.3); not {stretch!r:.40}."
            )
        least, most = (checks.positive("stretch", factor) for factor in factors)
        if least > most:
            raise ValueError(f"stretch must have the smaller factor first, not ({least}, {most}).")
        if metric.parameters is None or metric.name not in _GROWTH:
            raise ValueError(f"stretch needs one of {', '.join(_GROWTH)}; not {metric.name}.")
        return cls(least, most, _GROWTH[metric.name])

    def shortest(self, length: int) -> int:
        # One sample has no shape, and would match everywhere. No series is as long as the cap.
        return max(round(min(self.least * length, 2.0**62)), min(length, 2))

    def lengths(self, own: int, room: int) -> list[int]:
        """Outwards from the query's `own`, in steps of at most 2% or else of one sample."""
        shortest = self.shortest(own)
        longest = max(round(min(self.most * own, room)), shortest)
        lengths = [min(max(own, shortest), longest)]
        while (last := lengths[0]) > shortest:
            lengths.insert(0, max(min(math.ceil(last / _STEP), last - 1), shortest))
        while (last := lengths[-1]) < longest:
            lengths.append(min(max(math.floor(last * _STEP), last + 1), longest))
        return lengths

    def applied(self, query: Query, room: int, bind: Callable[[Layout], BoundMeasure]) -> Query:
        """The query with its variants, for a series of `room` samples that holds the shortest."""
        lengths, variants = self.lengths(query.length, room), []
        if lengths == [query.length]:
            return query
        for length in lengths:
            measure = bind(query.measure.layout._replace(length=length))
            variant = Query(measure, resampled(query.rows, length), query.dtype)
            variants.append((variant, (query.length / length) ** self.growth))
        return query._replace(variants=tuple(variants))
