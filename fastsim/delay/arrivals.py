"""One delay for each of several signals, from the delays of their pairs."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

_AGREEMENT, _LEAST_MISS = 6.0, 0.5  # standard errors, and samples


def fitted(lag: NDArray, found: NDArray, stderr: NDArray, score: NDArray) -> NDArray:
    """Each signal's lag behind the first, or NaN if no found pairs link the two.

    The least absolute misses leave a wrong pair with all of its error. Least squares then averages
    the others.
    """
    groups = connected_components(sparse.csr_array(found), directed=False)[1]
    is_linked = groups == groups[0]
    out = np.where(is_linked, 0.0, np.nan)
    is_mirror = np.tril(found.T & (lag == -lag.T)) | np.eye(len(lag), dtype=bool)
    pairs = (found & ~is_mirror & is_linked).nonzero()
    if not len(pairs[0]):
        return out
    unknown = np.flatnonzero(is_linked)[1:]
    unit = sparse.eye_array(len(lag), format="csr")[:, unknown]
    design, lags = unit[pairs[1]] - unit[pairs[0]], lag[pairs]
    # Scores only break ties, as among three signals, so that no one pair outvotes two.
    votes = 1 + 0.1 * np.minimum(np.abs(score[pairs]), 1)
    # The dual problem has a constraint for each signal, whose multiplier is that signal's lag.
    dual = optimize.linprog(-lags, A_eq=design.T, b_eq=0 * unknown, bounds=np.c_[-votes, votes])
    rough = -dual.eqlin.marginals
    misses, errors = lags - design @ rough, np.fmax(stderr[pairs], 1e-3).astype(float)
    weights = (np.abs(misses) < _AGREEMENT * errors + _LEAST_MISS) / errors**2
    weighted = design.T * weights
    out[unknown] = rough + np.linalg.lstsq((weighted @ design).toarray(), weighted @ misses)[0]
    return out
