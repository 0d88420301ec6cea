"""A query in many series."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..data.cases import unwrap_cases
from ..data.numbers import result_type
from ..data.pairing import fitted_queries
from ..data.series import Series
from ..measures.base import BoundMeasure, Layout
from ..measures.table import Metric, MetricLike, find_metric
from ..runtime.pool import Pool
from ..traverse import features
from ..traverse.cut import Background
from ..traverse.probe import Probe
from ..traverse.query import Query, Rule, usual_exclusion
from ..traverse.sources import Opened, Sweep
from .auto import cut_at_gaps
from .results import Matches

_UNREADABLE = OSError, ValueError, TypeError, ModuleNotFoundError


class UnreadSourceWarning(UserWarning):
    """`search_across` went on without a source."""


class _Sources:
    """Opens each source when it is due, and fits the query to it."""

    def __init__(
        self, pattern: Series, sources: Any, metric: Metric, clock: bool, settings: tuple
    ) -> None:
        self._pattern, self._metric, self._clock, self._settings = pattern, metric, clock, settings
        if isinstance(sources, Mapping):
            self.keys = np.fromiter(sources, object)
        else:
            if isinstance(sources, str | bytes | os.PathLike) or not np.iterable(sources):
                raise TypeError(
                    f"sources must be a list or a dict of series or paths, not {sources!r:.40}."
                )
            sources = list(unwrap_cases(sources, "sources")[0])
            if any(np.isscalar(each) and not isinstance(each, str) for each in sources):
                raise ValueError("sources must be a list of series. For one series, use search.")
            self.keys = np.arange(len(sources))
        self._sources = sources
        self.unread: dict[int, Exception] = {}
        self._measures: dict[Layout, BoundMeasure] = {}
        self._probes: dict[tuple, Probe] = {}

    def _fitted(self, at: int) -> tuple[Series, Series] | None:
        """The query and the series, unless that is too short or cannot be read."""
        key, is_outside = self.keys.item(at), True
        try:
            data, name = self._sources[key], f"sources[{key!r}]"
            if isinstance(data, str | os.PathLike):
                from ..io import load

                name, data = os.fspath(data), load(data)
            else:
                is_outside = isinstance(data, Series)  # as the command line hands its files over
            if getattr(data, "shape", None) == (0,) or (isinstance(data, list) and not data):
                return None
            series = Series(data, name, allow_complex=self._metric.takes_complex)
            own = Series(self._pattern, "query", allow_complex=True)
            [pattern] = fitted_queries([own], series, self._clock)
            series.refuse_transposed()
            if pattern.length > series.length:
                return None
            holes = series.clock.holes if self._clock and series.clock else None
            if holes and holes.longest_run(pattern.length, series.length) < pattern.length:
                return None
            series.heed_clock(self._clock, pattern.length)
        except _UNREADABLE as error:
            if not is_outside:
                raise
            self.unread[at] = error
            return None
        return pattern, series

    def _all_of(self, layout: Layout) -> Iterator[Series]:
        for fitted in map(self._fitted, range(len(self.keys))):
            if fitted and _layout(fitted[0]) == layout:
                yield fitted[1]

    def open(self, at: int, rule: Rule, keeps_exclusion: bool) -> Opened | None:
        if at in self.unread or not (fitted := self._fitted(at)):
            return None
        pattern, series = fitted
        if (layout := _layout(pattern)) not in self._measures:
            self._measures[layout] = self._metric.bind(layout, *self._settings)
            features.fit(self._measures[layout], self._all_of(layout))
        query = Query(self._measures[layout], pattern.read_whole(), result_type(pattern, series))
        kind = layout, query.rows.tobytes(), query.dtype, series.length.bit_length()
        if kind not in self._probes:
            self._probes[kind] = query.probe((1 << series.length.bit_length()) - 1)
        if not keeps_exclusion:  # a query that was resampled has another length
            rule = rule._replace(exclusion=usual_exclusion(query.length))
        return Opened(query, rule, self._probes[kind], series)


def _layout(pattern: Series) -> Layout:
    return Layout(pattern.channels, pattern.length, pattern.parts)


def search_across(
    query: ArrayLike,
    sources: Iterable[Any] | Mapping[Any, Any],
    metric: MetricLike = "euclidean",
    *,
    k: int | None = None,
    max_distance: float | Literal["auto"] | None = None,
    exclusion: int | None = None,
    normalize: bool = False,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Matches:
    """The best matches of `query` in many series or files. The options are `search`'s.

    `k` counts over all sources, and on a tie the earlier source wins. A source that is shorter than
    the query is skipped. A file that cannot be read, or that lacks the query's channels, is named
    in a warning and in the result's `unread`. If that is so of all, the first error is raised.

    Parameters
    ----------
    sources
        A list or a dict of series, or of paths for `load`. Files are opened a few at a time.

    Returns
    -------
    Matches
        Best first. `source` holds each match's position in the list, or its key.

    Examples
    --------
    >>> import fastsim as fs
    >>> found = fs.search_across([1, 3, 2], {"mon": [5, 1, 3, 3], "tue": [1, 3, 2, 0]}, k=2)
    >>> [(match.source, match.start) for match in found]
    [('tue', 0), ('mon', 1)]
    """
    pool, row = Pool(workers, progress), find_metric(metric)
    pattern = Series(query, "query", allow_complex=row.takes_complex)
    pattern.refuse_transposed()
    whole = Query(row.bind(_layout(pattern), normalize, params), pattern.read_whole(), np.float64)
    given = Rule.checked(k, max_distance, exclusion, whole.length, whole.measure.least)
    opener = _Sources(pattern, sources, row, checks.flag("clock", clock), (normalize, params))
    backgrounds: list[Background] = []

    def run(wanted: dict[int, Rule]) -> dict[int, Matches]:
        rule = wanted[0]
        keeps_exclusion = exclusion is not None and rule.exclusion == given.exclusion
        sweep = Sweep(rule.k, draws=given.is_auto and not backgrounds)
        found = sweep.run(lambda at: opener.open(at, rule, keeps_exclusion), len(opener.keys), pool)
        backgrounds.extend(sweep.backgrounds)
        opener.unread |= sweep.errors
        unread = {opener.keys.item(at): opener.unread[at] for at in sorted(opener.unread)}
        limit = None if max_distance is None else rule.max_distance
        window, source = (found.start, found.stop, found.distance), opener.keys[found.source]
        return {0: Matches(*window, row.name, normalize, found.time, limit, source, unread)}

    def background(_: int) -> Background:
        return Background(*map(np.concatenate, zip(*backgrounds, strict=True)))

    if given.is_auto:
        [matches] = cut_at_gaps(run, [whole], [given], background)
    else:
        matches = run({0: given})[0]
    if matches.unread and len(matches.unread) == len(opener.keys):
        raise next(iter(matches.unread.values()))
    for key, error in matches.unread.items():
        warnings.warn(f"sources[{key!r}] was not searched: {error}", UnreadSourceWarning, 2)
    return matches
