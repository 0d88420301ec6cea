"""A checked query, with the rule that picks its matches. Both can be sent to workers."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..data.series import Series
from ..fast import plan
from ..measures.base import BoundMeasure
from ..runtime.pool import Pool
from . import scan
from .probe import Probe
from .selection import Candidates, Selector


def usual_exclusion(length: int) -> int:
    # With the whole length, back-to-back cycles would exclude each other.
    return (length + 1) // 2


class Rule(NamedTuple):
    k: int | None
    max_distance: float
    exclusion: int
    is_auto: bool = False
    """Whether `max_distance` has yet to be found from the data."""
    below: float = math.inf
    """A key that every pick must beat, such as the kth best of other series."""

    @classmethod
    def checked(
        cls, k: Any, max_distance: Any, exclusion: Any, length: int, least: float
    ) -> "Rule":
        if k is not None:
            k = checks.count("k", k)
        elif max_distance is None:
            k = 1
        is_auto = isinstance(max_distance, str)
        if is_auto and max_distance != "auto":
            raise TypeError(f'max_distance must be a number or "auto", not {max_distance!r:.40}.')
        if max_distance is None or is_auto:
            max_distance = math.inf
        if exclusion is None:
            exclusion = usual_exclusion(length)
        exclusion = checks.duration("exclusion", exclusion, 0)
        return cls(
            k,
            checks.number("max_distance", max_distance, least, infinite=True),
            min(max(exclusion, 1), 1 << 60),
            is_auto,
        )


class Query(NamedTuple):
    measure: BoundMeasure
    rows: NDArray
    dtype: type
    """Of the distances that it reports."""

    @property
    def length(self) -> int:
        return self.rows.shape[1]

    def probe(self, samples: int) -> Probe:
        """The query, prepared for a series of so many samples."""
        return plan.probe(
            self.measure, self.rows, max(samples - self.length + 1, 1), self.dtype is np.float32
        )

    def key_limit(self, rule: Rule) -> float:
        """A key above all whose distance may round, in either precision, to the rule's limit."""
        distance = rule.max_distance + 1e-6 * abs(rule.max_distance)
        return min(math.nextafter(self.measure.key_of(distance), math.inf), rule.below)

    def selector(
        self, rule: Rule, probe: Probe, series: Series, kind: type[Selector] = Selector
    ) -> Selector:
        compute = functools.partial(scan.reread_keys, probe, series)
        return kind(compute, rule.k, self.key_limit(rule), rule.exclusion)

    def matches(self, rule: Rule, picks: Candidates) -> tuple[NDArray, NDArray]:
        """The starts and distances of the picks whose distance, as reported, the rule allows."""
        distance = self.measure.distances(picks.low)
        if self.dtype is np.float64 and rule.max_distance == math.inf:
            return picks.start, distance
        with np.errstate(over="ignore"):
            distance = distance.astype(self.dtype, copy=False)
            within = distance <= rule.max_distance
        return picks.start[within], distance[within]


def best_picks(
    jobs: Sequence[tuple[Query, Rule]], probes: Sequence[Probe], series: Series, pool: Pool
) -> list[Candidates]:
    """Each job's picks, best first, from one pass over the series."""
    selectors = [
        query.selector(rule, probe, series)
        for (query, rule), probe in zip(jobs, probes, strict=True)
    ]
    if jobs and series.is_lazy:
        from . import cluster_scan

        cluster_scan.select(jobs, selectors, series)
    elif jobs:
        scan.select(probes, selectors, series, pool)
    for selector in selectors:
        selector.finish()
    return [selector.take_picks().best_first() for selector in selectors]
