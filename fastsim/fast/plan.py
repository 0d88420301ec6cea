"""The planner: which path computes a job, from its measure, its sizes and its precision.

Every threshold between two paths is here. Costs count operations at vector speed. Each choice is
logged to `fastsim.plan` at the level DEBUG.
"""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..measures import formulas
from ..measures.angles import Angle, Correlation, Cosine
from ..measures.base import BoundMeasure
from ..measures.covariance import Covariance, Eigenvectors
from ..measures.elastic import Elastic
from ..measures.kernels import KernelDistance, SimilBKernel
from ..measures.mahalanobis import Mahalanobis
from ..measures.matrix_norms import FROBENIUS
from ..measures.norms import Minkowski
from ..measures.own import OwnMeasure
from ..measures.rbf import Rbf
from ..measures.similb import SimilB
from ..runtime import tiling
from ..simd.lanes import PANEL_LANES
from ..simd.vectors import as_vectors, middle
from ..traverse.grid import Grid, Held, ToVectors
from ..traverse.probe import Probe, Scan
from .costs import EIGEN_COST, direct_costs
from .covariance.grid import EigenvectorGrid
from .covariance.probe import CovarianceProbe
from .elastic.paths import ElasticGrid, ElasticProbe, FewHeldGrid, have_one_length
from .neighbors.grid import SieveGrid
from .norms.grid import NormGrid
from .norms.probe import NormProbe
from .own import InPlaceProbe
from .products.angles import CorrelationProbe, FewCosines, FlatAwareGrid, unit_vectors
from .products.coarse import CoarseBound
from .products.grids import KernelGrid, ProductGrid
from .products.lines import Split
from .products.scans import EuclideanProbe, ProductProbe, Route, Stage
from .products.sieve import Sieve, windows_a_group
from .products.trends import TrendProbe
from .similb.grid import SimilBGrid
from .similb.probe import SimilBProbe

# A job that costs less than this by the definition is done before a fast path is set up.
_SMALL_JOB = 1 << 18
# A fast path costs as much for one window as for a set of lanes, or for one FFT.
_FEWEST_WINDOWS = 12
# In samples of a direct scan: one window by FFT, and each sample by which the blocks overlap.
_FFT_COST, _OVERLAP_COST = 72, 200
# In samples of a recheck: a window's bracket, its float32 bound, and the start of a recheck.
_BRACKET_COST, _SIEVE_COST, _WINDOW_COST = 60, 16, 100
# Up to this length, plain differences that abandon early are quicker than a transform.
_LONGEST_UNSIFTED = 32
# The coarse bound cuts a query into about this many segments, if each has enough samples.
_SEGMENTS, _NARROWEST_SEGMENT = 16, 4
# The fewest samples in a float32 block; and in one block of every row, the usual and the most.
_SHORTEST_BLOCK, _SIEVE_SAMPLES, _MOST_SIEVE_SAMPLES = 128, 1 << 15, 1 << 16
# Blocks in lanes beat float64 even if only one lane in this many has a block.
_EMPTIEST_GROUP = 6
# A limit falls only between tiles, so a search needs several of those that are long.
_LONG_GROUP, _FEWEST_LONG_GROUPS = 1 << 18, 8
# A normalised query is nearly a line if its line leaves less than this share of its squares.
_STRAIGHT = 0.02
# In vectors of up to this many values, finishing a pair's bracket costs more than its sum.
_SHORT = 20
# Packing into panels pays once there are this many pairs for each vector.
_PAIRS_A_VECTOR, _PAIRS_A_SHORT_VECTOR = 50, 15
# Below this many held cases, preparing those that meet them costs more than it saves.
_FEWEST_HELD, _FEWEST_SHORT_HELD, _FEWEST_WHITENED = 6, 3, 2
# The side with this many times the cases is streamed, though its blocks must then be transposed.
_LOPSIDED, _LOPSIDED_IF_LONG, _LONG = 4, 1.5, 1000
# Neighbours are sifted from this many pairs on: by sketches of up to so many coefficients, and in
# full if a panel of the vectors stays in cache.
_FEWEST_SIFTED, _MOST_COEFFICIENTS, _VALUES_A_COEFFICIENT, _LONGEST_SIFTED = 1 << 21, 24, 4, 2048
# Twins whose squared distance is below this would feel the rounding of their unit vectors.
_NEAREST_ANGLE = 1e-10
# Warping in lanes: the most cells, so that Ctrl-C is seen soon; the most values in a series that
# each worker packs for itself; and the cells for one query from which pruning pays.
_MOST_CELLS_IN_LANES, _LONGEST_IN_A_PANEL, _WORTH_PRUNING = 1 << 23, 1 << 14, 1 << 16

_log = logging.getLogger("fastsim.plan")
_ignores_small = _ignores_few = False


@contextlib.contextmanager
def forced(
    *, fast: bool = False, many: bool = False, tile_length: int | None = None
) -> Iterator[None]:
    """For tests: plan as if no job were small (`fast`) or had few cases (`many`), in such tiles."""
    global _ignores_small, _ignores_few
    before = _ignores_small, _ignores_few, tiling.TILE_LENGTH
    _ignores_small, _ignores_few = fast, many
    tiling.TILE_LENGTH = tile_length or tiling.TILE_LENGTH
    try:
        yield
    finally:
        _ignores_small, _ignores_few, tiling.TILE_LENGTH = before


def _report(path: Probe | Grid, sizes: str, *counts: int) -> None:
    if _log.isEnabledFor(logging.DEBUG):
        names = (type(each).__name__ for each in (path.measure, getattr(path, "inner", path)))
        _log.debug("%s on %s: %s", next(names), sizes.format(*counts), next(names))


def probe(measure: BoundMeasure, query: NDArray, count: int, single: bool) -> Probe:
    """The path for a query and `count` windows. If `single`, float32 accuracy is enough."""
    if isinstance(measure, OwnMeasure):
        measure.time_on(measure.features(query[None].copy()))
    job = Scan(measure, query, count, single, direct_costs(measure))
    if not _ignores_small and (count * job.costs.window <= _SMALL_JOB or count < _FEWEST_WINDOWS):
        path = Probe(job)
    else:
        with np.errstate(all="ignore"):  # a query that overflows leaves its brackets open
            path = _fast_probe(job)
    _report(path, "{:,} windows", count)
    return path


def _sieve_size(job: Scan) -> int | None:
    """Of the float32 blocks: four queries long, or less if that wastes lanes or memory."""
    rows, length = job.query.shape
    size = max(1 << (4 * length - 1).bit_length(), _SHORTEST_BLOCK)
    most = max(_LONG_GROUP, job.windows // _FEWEST_LONG_GROUPS)
    while size >= max(3 * length, 2 * _SHORTEST_BLOCK) and (
        rows * size > _SIEVE_SAMPLES or windows_a_group(size, length) > min(most, job.windows)
    ):
        size //= 2
    fits = rows * size <= _MOST_SIEVE_SAMPLES and windows_a_group(size, length) <= most
    return size if fits else None


def _euclidean_route(job: Scan, gain: float) -> Route:
    length, normalize = job.query.shape[1], job.measure.normalize

    def share(cost: float) -> float:
        """Of the windows: to recheck so many costs as much as the next step does for all."""
        return 0.5 if _ignores_small else cost / (length + _WINDOW_COST)

    def bracketing(query: NDArray) -> Probe:
        if normalize and length > 2 and Split.of(query, True).is_straight(_STRAIGHT):
            return TrendProbe(job, gain)
        if (job.windows - _OVERLAP_COST) * length > job.windows * _FFT_COST:
            return ProductProbe(job, formulas.euclidean, (gain * gain, 0.0, 0.0))
        return NormProbe(job, 2.0, gain)

    # Two samples have no rest, and the two rows of a complex channel share one scale.
    longest_unsifted = 2 if normalize or _ignores_small else _LONGEST_UNSIFTED
    if length <= longest_unsifted or (normalize and job.measure.layout.parts > 1):
        return Route([], 1, bracketing)
    stages, group, next_cost = [], 1, _BRACKET_COST
    if size := _sieve_size(job):
        hop, whole = size - length + 1, windows_a_group(size, length)
        fewest = hop if _ignores_small else max(whole // _EMPTIEST_GROUP, hop)
        lone = float(isinstance(job.measure, Correlation))
        sieve = functools.partial(Sieve, normalized=normalize, size=size, lone=lone)
        stages.append(Stage(sieve, fewest, share(_BRACKET_COST)))
        if job.windows >= fewest and (job.windows >= whole or not _ignores_small):
            group, next_cost = whole, _SIEVE_COST
    if (width := length // _SEGMENTS) >= _NARROWEST_SEGMENT:
        coarse = functools.partial(CoarseBound, normalized=normalize, width=width)
        stages.insert(0, Stage(coarse, 1, share(next_cost)))
    return Route(stages, group, bracketing)


def _fast_probe(job: Scan) -> Probe:
    match measure := job.measure:
        case Minkowski(p=2):
            return EuclideanProbe(job, 1.0, _euclidean_route(job, 1.0))
        case Minkowski():
            return NormProbe(job, measure.p)
        case Correlation():
            return CorrelationProbe(job, measure.gain, _euclidean_route(job, measure.gain))
        case Cosine():
            return ProductProbe(job, formulas.cosine, (0.0, 0.0, 0.0))
        case KernelDistance():
            lag = measure.lag if isinstance(measure, SimilBKernel) else 0
            return ProductProbe(job, measure.formula, measure.params, lag)
        case SimilB():
            return SimilBProbe(job, measure.stencil)
        case Eigenvectors():
            return CovarianceProbe(job, measure, measure.layout.rows * EIGEN_COST)
        case Covariance():
            return CovarianceProbe(job, measure, 0)
        case Elastic() if measure.cells <= _MOST_CELLS_IN_LANES:
            return ElasticProbe(job, measure)
        case OwnMeasure(is_compiled=True, normalize=False) if measure.layout.rows == 1:
            return InPlaceProbe(job)
    return Probe(job)


def swapped(
    measure: BoundMeasure, left: Cases, right: Cases, for_neighbors: bool
) -> BoundMeasure | None:
    """The measure with its sides exchanged, if `left` should be held and `right` streamed."""
    is_long = right.channels * right.lengths[-1] > _LONG
    if right.count <= (_LOPSIDED_IF_LONG if is_long else _LOPSIDED) * left.count:
        return None
    if for_neighbors and isinstance(measure, Elastic):  # it prunes for the streamed side only
        return None
    return measure.swapped() if isinstance(measure, OwnMeasure) else measure


def _held(measure: BoundMeasure, features: NDArray, others: int, single: bool) -> Held:
    if isinstance(measure, OwnMeasure):
        measure.time_on(features)
    least = _PAIRS_A_VECTOR if features[:1].size > _SHORT else _PAIRS_A_SHORT_VECTOR
    few = not _ignores_few and len(features) * others <= least * (len(features) + others)
    are_samples = not measure.normalize and type(measure).features is BoundMeasure.features
    return Held(measure, features, single, few, are_samples, direct_costs(measure))


def grid(
    measure: BoundMeasure, features: NDArray, others: int, single: bool, shortlist: bool = False
) -> Grid:
    """The path for held cases and so many `others`. A `shortlist` may have wide brackets."""
    job = _held(measure, features, others, single)
    if not _ignores_small and len(features) * others * job.costs.pair <= _SMALL_JOB:
        path = Grid(job)
    else:
        with np.errstate(all="ignore"):
            path = _fast_grid(job, others, shortlist)
    _report(path, "{:,} × {:,} series", others, len(features))
    return path


def _fast_grid(job: Held, others: int, shortlist: bool) -> Grid:
    count, is_short = len(job.features), job.measure.layout.size <= _SHORT
    precision = np.float32 if shortlist and not (job.few or is_short) else np.float64

    def holds(fewest: int) -> bool:
        return _ignores_few or count >= fewest

    def euclidean(gain: float = 1.0, vectors: ToVectors = as_vectors, least: float = 0.0) -> Grid:
        if job.few or is_short:
            return NormGrid(job, 2.0, gain, vectors, least)
        if shortlist and (_ignores_small or count * others >= _FEWEST_SIFTED):
            size = job.features[0].size
            coefficients = min(size // _VALUES_A_COEFFICIENT, _MOST_COEFFICIENTS)
            return SieveGrid(job, gain, vectors, coefficients, size <= _LONGEST_SIFTED)
        return ProductGrid(job, precision, formulas.euclidean, (gain * gain, 0.0, 0.0), vectors)

    match measure := job.measure:
        case Minkowski():
            return euclidean() if measure.p == 2 else NormGrid(job, measure.p)
        case Cosine() if job.few:
            return FewCosines(job)
        case Angle():
            vectors, rows = as_vectors, measure.layout.rows
            if isinstance(measure, Cosine):
                vectors, rows = unit_vectors, 1
            least = _NEAREST_ANGLE / measure.gain**2
            return FlatAwareGrid(job, euclidean(measure.gain, vectors, least), rows)
        case KernelDistance() if holds(_FEWEST_SHORT_HELD if is_short else _FEWEST_HELD):
            return ProductGrid(job, precision, measure.formula, measure.params)
        case Mahalanobis() if holds(_FEWEST_WHITENED):
            whiten = measure.whitening_about(middle(as_vectors(job.features)))
            return ProductGrid(job, precision, to_vectors=whiten)
        case SimilB() if holds(_FEWEST_HELD):
            return SimilBGrid(job, measure.stencil)
        case Eigenvectors() if measure.kind == FROBENIUS and holds(_FEWEST_HELD):
            return EigenvectorGrid(job, measure.column_weights)
        case Covariance() if measure.kind == FROBENIUS and not isinstance(measure, Eigenvectors):
            return NormGrid(job)
        case Elastic() if measure.cells <= _MOST_CELLS_IN_LANES:
            if not have_one_length(job.features):
                return Grid(job)
            if holds(_FEWEST_HELD):
                prunes = shortlist and (_ignores_small or count * measure.cells > _WORTH_PRUNING)
                return ElasticGrid(job, measure, prunes)
            if measure.layout.size <= _LONGEST_IN_A_PANEL:
                return FewHeldGrid(job, measure, max(PANEL_LANES // 8, 2))
    return Grid(job)


def matrix(
    measure: BoundMeasure, features: NDArray, others: int, single: bool, as_kernel: bool
) -> tuple[Grid, Callable[[NDArray], NDArray]]:
    """The path for a matrix of distances or of a kernel, and what turns its blocks into those."""
    if not as_kernel or isinstance(measure, OwnMeasure):
        return grid(measure, features, others, single), measure.distances
    if isinstance(measure, Rbf | SimilB):
        return grid(measure, features, others, False), measure.kernel_values
    kernel = measure.kernel if isinstance(measure, KernelDistance) else None
    job = _held(measure, features, others, single)
    path = KernelGrid(job, kernel, scale_free=isinstance(measure, SimilBKernel))
    _report(path, "{:,} × {:,} series", others, len(features))
    return path, np.asarray
