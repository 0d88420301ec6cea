"""A checked query, with the rule that picks its matches. Both can be sent to workers."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..data.series import Series
from ..fast import plan
from ..measures.base import BoundMeasure
from . import scan
from .probe import Probe
from .selection import Candidates, Selector


class Rule(NamedTuple):
    k: int | None
    max_distance: float
    exclusion: int

    @classmethod
    def checked(
        cls, k: Any, max_distance: Any, exclusion: Any, length: int, least: float
    ) -> "Rule":
        if k is not None:
            k = checks.count("k", k)
        elif max_distance is None:
            k = 1
        if max_distance is None:
            max_distance = math.inf
        if exclusion is None:
            # With the whole length, back-to-back cycles would exclude each other.
            exclusion = (length + 1) // 2
        exclusion = checks.duration("exclusion", exclusion, 0)
        return cls(
            k,
            checks.number("max_distance", max_distance, least, infinite=True),
            min(max(exclusion, 1), 1 << 60),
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
        return math.nextafter(self.measure.key_of(distance), math.inf)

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
