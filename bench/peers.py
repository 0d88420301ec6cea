"""The fastest ways we know to do each job without fastsim."""

import bottleneck
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import oaconvolve
from scipy.spatial.distance import cdist


def psi(x, y):
    return x[..., 1:-1] * y[..., 1:-1] - 0.5 * (x[..., 2:] * y[..., :-2] + x[..., :-2] * y[..., 2:])


def windowed_similb(x, y, window):
    above = bottleneck.move_sum(psi(x, y), window)
    below = bottleneck.move_sum(np.sqrt(psi(x, x) ** 2 + psi(y, y) ** 2), window)
    return (np.sqrt(2) * above / below)[window - 1 :]


def normalized_profile(query, series):
    length = len(query)
    products = oaconvolve(series, ((query - query.mean()) / query.std())[::-1], mode="valid")
    deviations = bottleneck.move_std(series, length)[length - 1 :]
    return np.sqrt(np.maximum(2 * (length - products / deviations), 0))


def cdist_profile(query, series, metric, **params):
    return cdist(query[None], sliding_window_view(series, len(query)), metric, **params)[0]


def similb_profile(query, series, block=256):
    """The numerator by FFT, and the denominator in blocks that stay in cache."""
    weights = np.zeros(len(query))
    weights[1:-1] += query[1:-1]
    weights[:-2] -= query[2:] / 2
    weights[2:] -= query[:-2] / 2
    above = oaconvolve(series, weights[::-1], mode="valid")
    squares = sliding_window_view(psi(series, series) ** 2, len(query) - 2)
    own, below = psi(query, query) ** 2, np.empty(len(above))
    for start in range(0, len(above), block):
        terms = squares[start : start + block] + own
        below[start : start + block] = np.sqrt(terms, out=terms).sum(axis=1)
    return 1 - np.sqrt(2) * above / below


def greedy(profile, k, exclusion):
    profile, starts = profile.copy(), []
    while len(starts) < k and np.isfinite(profile.min()):
        starts.append(int(profile.argmin()))
        profile[max(starts[-1] - exclusion + 1, 0) : starts[-1] + exclusion] = np.inf
    return starts


def similb_matrix(X, Y):
    """The numerators by three products, and the denominators a row at a time, in cache."""
    above = X[:, 1:-1] @ Y[:, 1:-1].T - (X[:, 2:] @ Y[:, :-2].T + X[:, :-2] @ Y[:, 2:].T) / 2
    left, right, below = psi(X, X) ** 2, psi(Y, Y) ** 2, np.empty(above.shape)
    for start in range(0, len(Y), 256):
        for row, squares in zip(below, left, strict=True):
            terms = right[start : start + 256] + squares
            row[start : start + 256] = np.sqrt(terms, out=terms).sum(axis=1)
    return 1 - np.sqrt(2) * above / below
