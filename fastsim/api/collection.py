"""Whole series against each other: one pair, all pairs, or each one's nearest.

A collection is `(cases, time)`, `(cases, channels, time)` or a list of series, with no gaps.
For the measures that take unequal lengths, NaN at the end of a case is padding.
"""

import copy
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data import storage
from ..data.cases import Cases
from ..data.numbers import result_type
from ..data.pairing import match_channels, refuse_all_transposed
from ..data.series import Series
from ..measures.base import BoundMeasure, Layout
from ..measures.elastic import Dtw
from ..measures.own import OwnMeasure
from ..measures.table import Metric, MetricLike, find_metric, require_fitted
from ..runtime.pool import SERIAL, Pool
from ..traverse import collection, features
from .results import Neighbors, WarpingPath

_FIRST = np.zeros(1, np.int64)


def _layout(metric: Metric, channels: int, parts: int, lengths: set[int]) -> Layout:
    if len(lengths) > 1 and not metric.takes_unequal:
        raise ValueError(
            f"{metric.name} needs series of one length, but they have {min(lengths)} to "
            f"{max(lengths)} samples. Resample them, use search, or use dtw, covariance, "
            "eigenvectors or eros."
        )
    return Layout(channels, max(lengths), parts)


def _bind(
    X: Any, Y: Any, metric: Metric, normalize: bool, params: dict[str, Any]
) -> tuple[Cases, Cases, BoundMeasure]:
    allowed = {"allow_complex": metric.takes_complex, "padded": metric.takes_unequal}
    left = Cases(X, "X", **allowed)
    right = left if Y is None else Cases(Y, "Y", **allowed)
    refuse_all_transposed(left, right)
    if left.channels != right.channels:
        raise ValueError(
            f"X has {left.channels} channel(s) but Y has {right.channels}. They must have the same."
        )
    left.order_like(right)
    left.parts = right.parts = max(left.parts, right.parts)
    layout = _layout(metric, left.channels, left.parts, {*left.lengths, *right.lengths})
    return left, right, metric.bind(layout, normalize, params)


def _bind_pair(
    x: Any, y: Any, metric: Metric, normalize: bool, params: dict[str, Any]
) -> tuple[NDArray, NDArray, BoundMeasure]:
    """The features of two series, each as a collection of one, and the measure."""
    first = Series(x, "x", allow_complex=metric.takes_complex)
    second = Series(y, "y", allow_complex=metric.takes_complex)
    refuse_all_transposed(first, second)
    match_channels(first, second)
    layout = _layout(metric, first.channels, first.parts, {first.length, second.length})
    measure = metric.bind(layout, normalize, params)
    left, right = (
        first.read_whole(copy=measure.normalize)[None],
        second.read_whole(copy=measure.normalize)[None],
    )
    if measure.unfitted == "weights":
        measure.fit(iter([right.copy()]))
    require_fitted(measure, "distance")
    return measure.features(left), measure.features(right), measure


def distance(
    x: ArrayLike,
    y: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    normalize: bool = False,
    **params: Any,
) -> float:
    """The distance between two series, each `(time,)` or `(channels, time)`.

    Parameters
    ----------
    metric
        A name from the table of measures, a function of two series, or a `Measure`. `params` are
        its parameters, such as `p=3`.
    normalize
        Z-normalise each series first, channel by channel, so that only shape counts.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.distance([0, 0], [3, 4]), fs.distance([0, 0], [3, 4], "manhattan")
    (5.0, 7.0)
    """
    left, right, measure = _bind_pair(x, y, find_metric(metric), normalize, params)
    return float(measure.distances(measure.compare(left, _FIRST, right, _FIRST))[0])


def dtw_path(
    x: ArrayLike, y: ArrayLike, *, radius: float | None = None, normalize: bool = False
) -> WarpingPath:
    """The alignment of two series that gives their DTW distance.

    Parameters
    ----------
    radius
        The band: in samples if an integer, a fraction of the longer length if a float below 1, or
        None for no band. The path needs one byte for each cell of the band.
    normalize
        Z-normalise each series first, channel by channel.

    Examples
    --------
    >>> import fastsim as fs
    >>> path = fs.dtw_path([0, 1, 2], [0, 0, 1, 2])
    >>> path.x.tolist(), path.y.tolist(), path.distance
    ([0, 0, 1, 2], [0, 1, 2, 3], 0.0)
    """
    left, right, measure = _bind_pair(x, y, find_metric("dtw"), normalize, {"radius": radius})
    assert isinstance(measure, Dtw)
    steps = measure.path(left[0], right[0])
    length = float(measure.compare(left, _FIRST, right, _FIRST)[0])
    return WarpingPath(steps[0], steps[1], length, "dtw", normalize)


def _matrix(
    left: Cases,
    right: Cases,
    measure: BoundMeasure,
    pool: Pool,
    as_kernel: bool,
    condensed: bool,
    out: Any,
) -> Any:
    dtype, is_lazy = result_type(left, right), _is_lazy(left, right) and not condensed
    if not (is_lazy and out is None):
        shape = (left.count * (left.count - 1) // 2,) if condensed else (left.count, right.count)
        out = checks.output(
            out, shape, dtype, "Use neighbors, or pass a memory map as out.", left.data, right.data
        )
    features.fit(measure, right)
    may_differ = isinstance(measure, OwnMeasure) and not measure.is_symmetric
    if left is right and not condensed and may_differ:
        right = copy.copy(left)  # so that neither half of the matrix mirrors the other
    if not is_lazy:
        return collection.fill(
            measure, as_kernel, pool, left, None if left is right else right, out
        )
    from ..runtime import cluster
    from ..traverse import cluster_matrix

    block = functools.partial(collection.fill, measure, as_kernel, SERIAL)
    return cluster.deliver(cluster_matrix.matrix(left, right, block, dtype), out)


def _is_lazy(left: Cases, right: Cases) -> bool:
    return storage.is_dask(left.data) or storage.is_dask(right.data)


def pairwise(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: MetricLike = "euclidean",
    *,
    normalize: bool = False,
    condensed: bool = False,
    out: NDArray | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> NDArray:
    """The distance from every series of `X` to every series of `Y`, or of `X` itself.

    Parameters
    ----------
    X, Y
        `(cases, time)`, `(cases, channels, time)` or a list of series.
    metric
        A name from the table of measures, a function of two series, or a `Measure`. `params` are
        its parameters, such as `p=3`.
    normalize
        Z-normalise each series first, channel by channel, so that only shape counts.
    condensed
        Return only the upper triangle, as SciPy's `pdist` does and its `linkage` takes.
    out
        Where to put the result, such as a memory map.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    numpy.ndarray
        `(len(X), len(Y))`. Without `Y`, a named metric's is exactly symmetric. For Dask
        collections it is a Dask array, unless `condensed`.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.pairwise([[0, 0], [3, 4], [6, 8]], condensed=True).tolist()
    [5.0, 10.0, 5.0]
    """
    pool = Pool(workers, progress)
    if checks.flag("condensed", condensed) and Y is not None:
        raise ValueError(
            "condensed=True gives one triangle of X against itself, so Y must be None."
        )
    bound = _bind(X, Y, find_metric(metric), normalize, params)
    return _matrix(*bound, pool, as_kernel=False, condensed=condensed, out=out)


def gram(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    kernel: MetricLike = "rbf",
    *,
    normalize: bool = False,
    out: NDArray | None = None,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> NDArray:
    """The kernel's value for every pair, as `SVC(kernel="precomputed")` takes it.

    `kernel` is linear, polynomial, rbf, sigmoid, similb_kernel, similb, or a function of two
    series. The other options are `pairwise`'s.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.gram([[1, 2], [3, 4]], kernel="linear").tolist()
    [[5.0, 11.0], [11.0, 25.0]]
    """
    pool, metric = Pool(workers, progress), find_metric(kernel, "kernel")
    return _matrix(
        *_bind(X, Y, metric, normalize, params), pool, as_kernel=True, condensed=False, out=out
    )


def neighbors(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: MetricLike = "euclidean",
    *,
    k: int = 1,
    normalize: bool = False,
    workers: int | None = None,
    progress: bool = False,
    **params: Any,
) -> Neighbors:
    """The `k` series of `Y` that are nearest to each of `X`, exactly, without holding the matrix.

    The lowest index wins a tie. Without `Y`, they are the nearest other series of `X`. The other
    options are `pairwise`'s.

    Returns
    -------
    Neighbors
        `index` and `distance`, each `(len(X), k)`, nearest first.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.neighbors([[2, 5], [2, 5], [2, 8]]).index.tolist()
    [[1], [0], [0]]
    """
    pool, row, k = Pool(workers, progress), find_metric(metric), checks.count("k", k)
    queries, cases, measure = _bind(X, Y, row, normalize, params)
    if k > cases.count - (Y is None):
        among = "other cases in X" if Y is None else "cases in Y"
        raise ValueError(f"k={k} is more than the {cases.count - (Y is None)} {among}.")
    checks.allocate((2, queries.count, k), np.float64, "Lower k, or pass X in parts.")
    features.fit(measure, cases)
    if _is_lazy(queries, cases):
        from ..traverse import cluster_matrix

        best = cluster_matrix.nearest(
            queries, cases, functools.partial(collection.nearest, measure, k, SERIAL)
        )
    else:
        best = collection.nearest(measure, k, pool, queries, cases, Y is None)
    keys, index = best.ordered(k)
    distances = measure.distances(keys).astype(result_type(queries, cases), copy=False)
    return Neighbors(index, distances, row.name, normalize)
