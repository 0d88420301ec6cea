"""A query in a long series."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.arrivals import Arrivals
from ..data.cases import unwrap_cases
from ..data.numbers import result_type
from ..data.pairing import fitted_queries
from ..data.series import Series
from ..measures.base import BoundMeasure, Layout
from ..measures.table import Metric, MetricLike, find_metric, require_fitted
from ..runtime.pool import Pool
from ..traverse import features, scan
from ..traverse.cut import draw_background
from ..traverse.query import Query, Rule, best_picks
from ..traverse.stream import Stream
from .auto import cut_at_gaps
from .results import Match, Matches


def _prepare(
    queries: dict[str, Any],
    series: Any,
    metric: Metric,
    normalize: bool,
    clock: bool,
    params: dict[str, Any],
) -> tuple[list[Query], Series]:
    patterns = [
        Series(data, name, allow_complex=metric.takes_complex) for name, data in queries.items()
    ]
    source = Series(series, "series", allow_complex=metric.takes_complex)
    patterns = fitted_queries(patterns, source, checks.flag("clock", clock))
    measures: dict[int, BoundMeasure] = {}
    prepared = []
    for pattern in patterns:
        source.refuse_transposed(suspect=pattern.length > source.length)
        if pattern.length > source.length:
            raise ValueError(
                f"{pattern.name} ({pattern.length} samples) is longer than series "
                f"({source.length}). The query comes first, then the series."
            )
        if pattern.length not in measures:
            source.heed_clock(clock, pattern.length)
            layout = Layout(pattern.channels, pattern.length, pattern.parts)
            measures[pattern.length] = metric.bind(layout, normalize, params)
        prepared.append(
            Query(measures[pattern.length], pattern.read_whole(), result_type(pattern, source))
        )
    return prepared, source


def profile(
    query: ArrayLike,
    series: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    normalize: bool = False,
    clock: bool = True,
    out: NDArray | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Any:
    """The distance from `query` to every window of `series`.

    Parameters
    ----------
    query
        `(time,)` or `(channels, time)`, with no gaps.
    series
        The same channels, at least as long. NaN, inf and masked samples are gaps.
    metric
        A name from the table of measures, a function of two series, or a `Measure`. `params` are
        its parameters, such as `p=3`.
    normalize
        Z-normalise the query and each window, channel by channel, so that only shape counts.
    clock
        If the series carries time, a window is a gap too when it spans a hole of more than a
        tenth of the query, and more than four rows. False ignores the time stamps.
    out
        Where to put the result, such as a memory map.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    numpy.ndarray
        One distance for each start, and `inf` where the window touches a gap. For a Dask array it
        is a Dask array too.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.profile([1, 3, 2, 5], [4, 0, 1, 3, 2, 5, 0, 2], "manhattan").tolist()
    [9.0, 7.0, 0.0, 11.0, 8.0]
    """
    pool = Pool(workers, progress)
    [pattern], source = _prepare(
        {"query": query}, series, find_metric(metric), normalize, clock, params
    )
    is_lazy = source.is_lazy
    if not (is_lazy and out is None):
        shape, instead = (
            (source.length - pattern.length + 1,),
            "Use search, or pass a memory map as out.",
        )
        out = checks.output(out, shape, pattern.dtype, instead, query, source.data)
    features.fit(pattern.measure, source)
    if not is_lazy:
        scan.fill_profile(pattern.probe(source.length), source, out, pool)
        return out
    from ..runtime import cluster
    from ..traverse import cluster_scan

    return cluster.deliver(cluster_scan.profile(pattern, source), out)


def _search(
    queries: dict[str, Any],
    series: Any,
    metric: MetricLike,
    choice: tuple[Any, Any, Any],
    normalize: bool,
    clock: bool,
    pool: Pool,
    params: dict[str, Any],
) -> list[Matches]:
    row = find_metric(metric)
    patterns, source = _prepare(queries, series, row, normalize, clock, params)
    rules = [Rule.checked(*choice, each.length, each.measure.least) for each in patterns]
    for pattern in patterns:
        features.fit(pattern.measure, source)
    probes = [pattern.probe(source.length) for pattern in patterns]

    def run(wanted: dict[int, Rule]) -> dict[int, Matches]:
        jobs = [(patterns[at], rule) for at, rule in wanted.items()]
        found = best_picks(jobs, [probes[at] for at in wanted], source, pool)
        results = {}
        for at, (pattern, rule), picks in zip(wanted, jobs, found, strict=True):
            start, distance = pattern.matches(rule, picks)
            stop, time = start + pattern.length, source.times(start)
            limit = None if choice[1] is None else rule.max_distance
            results[at] = Matches(start, stop, distance, row.name, normalize, time, limit)
        return results

    if rules and rules[0].is_auto:
        backgrounds = [draw_background(probe, source) for probe in probes]
        return cut_at_gaps(run, patterns, rules, backgrounds.__getitem__)
    return list(run(dict(enumerate(rules))).values())


def search(
    query: ArrayLike,
    series: ArrayLike,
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
    """The windows of `series` that are nearest to `query`.

    The choice is greedy and exact: the best window first, the lowest start on a tie, and each pick
    removes every start closer to it than `exclusion`. The other options are `profile`'s.

    Parameters
    ----------
    k
        The most matches to return. It is 1 if there is no `max_distance` either.
    max_distance
        The largest distance that counts as a match. `"auto"` keeps the matches before the clear gap
        that parts them from the background, and only the best if there is none.
    exclusion
        The least number of samples between two matches' starts. The default is half the query's
        length, rounded up. With the whole length, no matches overlap.

    Returns
    -------
    Matches
        Best first. It may be empty.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.search([10, 30, 20, 50], [4, 0, 1, 3, 2, 5, 0, 2], normalize=True).start.tolist()
    [2]
    """
    choice, pool = (k, max_distance, exclusion), Pool(workers, progress)
    return _search({"query": query}, series, metric, choice, normalize, clock, pool, params)[0]


def search_many(
    queries: Sequence[ArrayLike] | NDArray,
    series: ArrayLike,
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
) -> list[Matches]:
    """What `search` gives for each of `queries`, in one pass over `series`.

    The queries may differ in length. Those of one length share the most work.

    Examples
    --------
    >>> import fastsim as fs
    >>> [found.start.tolist() for found in fs.search_many([[3, 2], [5, 0, 2]], [4, 3, 2, 5, 0, 2])]
    [[1], [3]]
    """
    queries, _ = unwrap_cases(queries, "queries")
    listed = list(queries) if np.iterable(queries) else [queries]
    if any(map(np.isscalar, listed)):
        raise ValueError("queries must be a list of series. For one query, use search.")
    named = {f"queries[{index}]": query for index, query in enumerate(listed)}
    choice, pool = (k, max_distance, exclusion), Pool(workers, progress)
    return _search(named, series, metric, choice, normalize, clock, pool, params)


def watch(
    query: ArrayLike,
    blocks: Iterable[ArrayLike],
    metric: MetricLike = "euclidean",
    *,
    max_distance: float,
    exclusion: int | None = None,
    normalize: bool = False,
    clock: bool = True,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Iterator[Match]:
    """The matches that `search` would give, in time order, while the series is still arriving.

    Each comes as soon as no later sample can change it: once the windows up to `exclusion` after
    it are complete, unless a better one among them is still open. The options are `search`'s.

    Parameters
    ----------
    blocks
        Successive pieces of the series, of any lengths, each `(time,)` or `(channels, time)`.

    Examples
    --------
    >>> import fastsim as fs
    >>> blocks = [[0, 1, 2], [3], [], [0, 0, 1, 2, 3]]
    >>> [match.start for match in fs.watch([1, 2, 3], blocks, max_distance=0.5)]
    [1, 6]
    """
    pool, row = Pool(workers, progress), find_metric(metric)
    pattern = Series(query, "query", allow_complex=row.takes_complex)
    pattern.refuse_transposed()
    measure = row.bind(Layout(pattern.channels, pattern.length, pattern.parts), normalize, params)
    require_fitted(measure, "watch")
    rule = Rule.checked(
        None,
        checks.number("max_distance", max_distance, infinite=True),
        exclusion,
        pattern.length,
        measure.least,
    )
    if (
        not isinstance(blocks, Iterable)
        or getattr(blocks, "ndim", 1) == 0
        or isinstance(blocks, str | bytes | dict)
    ):
        raise TypeError(f"blocks must be an iterable of arrays, not {blocks!r:.40}.")
    rows, source = pattern.read_whole(), iter(blocks)
    arrivals = Arrivals(pattern, checks.flag("clock", clock))

    def matches(picks: Iterable[tuple[int, float]]) -> Iterator[Match]:
        for start, distance in picks:
            stop, time = start + pattern.length, arrivals.time(start)
            yield Match(start, stop, distance, row.name, normalize, time)

    def run() -> Iterator[Match]:
        stream = None
        with pool.meter(None, "samples") as advance:
            for block in arrivals.checked(source):
                if stream is None:
                    prepared = Query(measure, rows, result_type(pattern, block))
                    stream = Stream(prepared, rule, pattern.parts, block.shape[1], pool.quiet())
                yield from matches(stream.push(block, arrivals.holes))
                arrivals.forget_before(stream.earliest_open)
                advance(block.shape[1])
        if stream:
            yield from matches(stream.finish())

    return run()
