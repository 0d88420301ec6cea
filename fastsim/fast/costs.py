"""What each measure's definition costs, for the planner to weigh and to size tasks by."""

from ..measures.base import BoundMeasure
from ..measures.covariance import Covariance, Eigenvectors
from ..measures.elastic import Elastic
from ..measures.mahalanobis import Mahalanobis
from ..measures.matrix_norms import SPECTRAL, MatrixNorm
from ..measures.own import OwnMeasure
from ..measures.similb import SimilB
from ..traverse.probe import Costs

EIGEN_COST = 3000
"""Of decomposing a matrix, for each of its rows."""
_COPY_COST = 6  # of gathering and normalising one sample
_BATCH = 1 << 15  # samples, which stay in the cache
_OPERATIONS_A_SECOND = 1e10


def direct_costs(measure: BoundMeasure) -> Costs:
    size, rows, batch = measure.layout.size, measure.layout.rows, _BATCH
    pair = 2.0 * size + 100
    match measure:
        case OwnMeasure():
            pair += measure.seconds_a_pair * _OPERATIONS_A_SECOND
        case SimilB():
            pair *= 8  # it takes three energies, and a root for each sample
        case Mahalanobis():
            pair += size * size / 2 + 200
        case Elastic():
            pair += 12 * measure.cells + 1000
        case Covariance():
            pair = 30 * rows**2 + 200 + (measure.kind == SPECTRAL) * rows * EIGEN_COST
            if isinstance(measure, Eigenvectors):
                batch *= 8  # so that long windows too fill the lanes of their rotations
        case MatrixNorm():
            pair += _COPY_COST * size + (measure.kind == SPECTRAL) * rows * (EIGEN_COST + size)
            batch *= 2  # it has no fast path, and threads would queue for Python between batches
    return Costs(pair, pair + _COPY_COST * size, batch)
