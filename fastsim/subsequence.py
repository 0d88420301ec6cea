"""A query in a long series."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .engine import checks, scan
from .engine.pool import Pool
from .engine.selection import Selector
from .engine.series import Series, match_channels, result_type
from .measures.base import Layout, Probe
from .measures.references import WindowReference
from .measures.table import Metric, find_metric
from .results import Matches


def _probe(
    query: Series, series: Series, metric: Metric, normalize: bool, params: dict[str, Any]
) -> Probe:
    series.refuse_transposed(suspect=query.length > series.length)
    if query.length > series.length:
        raise ValueError(
            f"{query.name} ({query.length} samples) is longer than series ({series.length}). "
            "The query comes first, then the series."
        )
    measure = metric.bind(Layout(query.channels, query.length, query.parts), normalize, params)
    measure.fit_if_needed(WindowReference(series))
    single = result_type(query, series).__name__ == "float32"
    return measure.probe(query.read_whole(), series.length - query.length + 1, single)


def _inputs(query: ArrayLike, series: ArrayLike, metric: Metric) -> tuple[Series, Series]:
    pair = (
        Series(query, "query", allow_complex=metric.takes_complex),
        Series(series, "series", allow_complex=metric.takes_complex),
    )
    match_channels(*pair)
    return pair


def profile(
    query: ArrayLike,
    series: ArrayLike,
    metric: str = "euclidean",
    *,
    normalize: bool = False,
    out: NDArray | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> NDArray:
    """The distance from `query` to every window of `series`.

    Parameters
    ----------
    query
        `(time,)` or `(channels, time)`, with no gaps.
    series
        The same channels, at least as long. NaN, inf and masked samples are gaps.
    metric
        A name from the table of measures. `params` are its parameters, such as `p=3`.
    normalize
        Z-normalise the query and each window, channel by channel, so that only shape counts.
    out
        Where to put the result, such as a memory map.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    numpy.ndarray
        One distance for each start, and `inf` where the window touches a gap.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.profile([1, 3, 2, 5], [4, 0, 1, 3, 2, 5, 0, 2], "manhattan").tolist()
    [9.0, 7.0, 0.0, 11.0, 8.0]
    """
    pool, row = Pool(workers, progress), find_metric(metric)
    pattern, source = _inputs(query, series, row)
    probe = _probe(pattern, source, row, normalize, params)
    shape = (source.length - pattern.length + 1,)
    instead = "Use search, or pass a memory map as out."
    out = checks.output(
        out, shape, result_type(pattern, source), instead, pattern.data, source.data
    )
    scan.fill_profile(probe, source, out, pool)
    return out


def search(
    query: ArrayLike,
    series: ArrayLike,
    metric: str = "euclidean",
    *,
    k: int | None = None,
    max_distance: float | None = None,
    exclusion: int | None = None,
    normalize: bool = False,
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
        The largest distance that counts as a match.
    exclusion
        The least number of samples between two matches' starts. The default is the query's
        length, so that no matches overlap.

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
    pool, row = Pool(workers, progress), find_metric(metric)
    pattern, source = _inputs(query, series, row)
    probe = _probe(pattern, source, row, normalize, params)
    if k is not None:
        k = checks.count("k", k)
    elif max_distance is None:
        k = 1
    if max_distance is None:
        max_distance = math.inf
    max_distance = checks.number("max_distance", max_distance, probe.measure.least, infinite=True)
    exclusion = probe.length if exclusion is None else checks.count("exclusion", exclusion, 0)
    compute = functools.partial(scan.reread_keys, probe, source)
    selector = Selector(
        compute, k, probe.measure.key_limit(max_distance), min(max(exclusion, 1), source.length)
    )
    scan.select([probe], [selector], source, pool)
    picks = selector.take_picks()
    picks = picks.take(picks.low.argsort(kind="stable"))
    distance = probe.distances(picks.low).astype(result_type(pattern, source))
    within = distance <= min(max_distance, float(np.finfo(distance.dtype).max))
    start = picks.start[within]
    return Matches(start, start + probe.length, distance[within], row.name, normalize)
