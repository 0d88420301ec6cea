"""The fastest ways we know to do each job without fastsim."""

from functools import partial

import bottleneck
import numpy as np
from dtaidistance import dtw
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import oaconvolve
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances, pairwise_kernels


def psi(x, y):
    return x[..., 1:-1] * y[..., 1:-1] - 0.5 * (x[..., 2:] * y[..., :-2] + x[..., :-2] * y[..., 2:])


def windowed_similb(x, y, window):
    above = bottleneck.move_sum(psi(x, y), window)
    below = bottleneck.move_sum(np.sqrt(psi(x, x) ** 2 + psi(y, y) ** 2), window)
    return (np.sqrt(2) * above / below)[window - 1 :]


def aligned(name, x, y, window):
    def total(terms):
        return bottleneck.move_sum(terms, window)[window - 1 :] if window else terms.sum()

    def products(u, v):
        return (total(a * b) if window else a @ b for a, b in ((u, v), (u, u), (v, v)))

    if name == "similb":
        return np.sqrt(2) * total(psi(x, y)) / total(np.sqrt(psi(x, x) ** 2 + psi(y, y) ** 2))
    if name == "similb_kernel":
        xy, xx, yy = products(x[2:] - x[:-2], y[2:] - y[:-2])
        return np.sqrt(2) * xy / np.sqrt(xx**2 + yy**2)
    (xy, xx, yy), u, v, count = products(x, y), total(x), total(y), window or len(x)
    return (xy - u * v / count) / np.sqrt((xx - u * u / count) * (yy - v * v / count))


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


def z_normalised(cases):
    centred = cases - cases.mean(axis=-1, keepdims=True)
    deviation = centred.std(axis=-1, keepdims=True)
    return centred / np.where(deviation > 0, deviation, 1)


def grams(kernel, normalize, params):
    """Peers for a kernel's matrix of two (cases, 1, time) collections."""
    if kernel == "similb":
        return {"blocked NumPy": lambda X, Y: 1 - similb_matrix(X[:, 0], Y[:, 0])}
    if kernel == "similb_kernel":
        return {"NumPy": lambda X, Y: similb_kernel_matrix(X[:, 0], Y[:, 0])}
    return {"scikit-learn": lambda X, Y: pairwise_kernels(X[:, 0], Y[:, 0], kernel, **params)}


def similb_kernel_matrix(X, Y):
    X, Y = X[:, 2:] - X[:, :-2], Y[:, 2:] - Y[:, :-2]
    left, right = np.einsum("ij,ij->i", X, X) ** 2, np.einsum("ij,ij->i", Y, Y) ** 2
    return np.sqrt(2) * (X @ Y.T) / np.sqrt(left[:, None] + right)


def feature_distances(kernel, params, X, Y):
    if kernel == "similb_kernel":
        return np.sqrt(np.maximum(2 - 2 * similb_kernel_matrix(X[:, 0], Y[:, 0]), 0))
    X, Y = X[:, 0], Y[:, 0]
    squares = -2 * pairwise_kernels(X, Y, kernel, **params)
    for axis, cases in enumerate((X, Y)):
        inner = params.get("gamma", 1 / X.shape[1]) * np.einsum("ij,ij->i", cases, cases)
        inner += params.get("coef0", 1)
        own = {"rbf": np.ones_like, "sigmoid": np.tanh, "polynomial": lambda v: v * v * v}[kernel]
        squares += np.expand_dims(own(inner), 1 - axis)
    return np.sqrt(np.maximum(squares, 0))


def covariance_distances(metric, params, X, Y):
    X, Y = (each - each.mean(axis=2, keepdims=True) for each in (X, Y))
    X, Y = (each @ each.transpose(0, 2, 1) / (each.shape[2] - 1) for each in (X, Y))
    if metric == "covariance":
        return cdist(X.reshape(len(X), -1), Y.reshape(len(Y), -1))
    X, Y = (np.linalg.eigh(each)[1][:, :, ::-1] for each in (X, Y))
    weights = params.get("weights", np.ones(X.shape[1]))
    agreement = sum(w * np.abs(X[:, :, i] @ Y[:, :, i].T) for i, w in enumerate(weights))
    return np.sqrt(np.maximum(2 * (sum(weights) - agreement), 0))


def whitened_distances(cov, X, Y):
    whitening = np.linalg.cholesky(np.linalg.inv(cov))
    return euclidean_distances(X[:, 0] @ whitening, Y[:, 0] @ whitening)


def dtw_distances(radius, X, Y):
    block = (0, len(X)), (len(X), len(X) + len(Y))
    cases = np.vstack([X[:, 0], Y[:, 0]])
    matrix = dtw.distance_matrix_fast(cases, window=radius + 1, block=block, compact=True)
    return np.reshape(matrix, (len(X), -1))


def matrices(metric, normalize, params):
    """Peers for the distances between two (cases, channels, time) collections."""
    if metric in ("euclidean", "linear"):
        name, peer = "scikit-learn", lambda X, Y: euclidean_distances(X[:, 0], Y[:, 0])
    elif metric in ("cosine", "correlation"):
        centre = z_normalised if metric == "correlation" and not normalize else np.asarray
        name, peer = "scikit-learn", lambda X, Y: cosine_distances(centre(X[:, 0]), centre(Y[:, 0]))
    elif metric in ("manhattan", "chebyshev", "minkowski"):
        alias = metric.replace("manhattan", "cityblock")
        name, peer = "cdist", lambda X, Y: cdist(X[:, 0], Y[:, 0], alias, **params)
    elif metric == "similb":
        name, peer = "blocked NumPy", lambda X, Y: similb_matrix(X[:, 0], Y[:, 0])
    elif metric == "mahalanobis":
        name, peer = "scikit-learn", partial(whitened_distances, params["cov"])
    elif metric == "matrix":
        name, peer = (
            "NumPy",
            lambda X, Y: np.array([np.abs(Y - x).sum(axis=1).max(axis=1) for x in X]),
        )
    elif metric in ("covariance", "eigenvectors", "eros"):
        name, peer = "NumPy", partial(covariance_distances, metric, params)
    elif metric == "dtw":
        name, peer = "dtaidistance", partial(dtw_distances, params["radius"])
    else:
        name = "NumPy" if metric == "similb_kernel" else "scikit-learn"
        peer = partial(feature_distances, metric, params)
    prepare = z_normalised if normalize else np.asarray
    return {name: lambda X, Y: peer(prepare(X), prepare(Y))}


def euclidean_profile(query, series):
    level = series.mean()
    query, series = query - level, series - level
    squares = bottleneck.move_sum(series * series, len(query))[len(query) - 1 :]
    squares -= 2 * oaconvolve(series, query[::-1], mode="valid") - query @ query
    return np.sqrt(np.maximum(squares, 0))


def profiles(metric, normalize, params):
    """Peers for the profile of a (channels, time) query: by FFT, or a matrix on a sliding view."""
    if metric in ("euclidean", "linear"):
        by_fft = normalized_profile if normalize else euclidean_profile
        return {"oaconvolve + bottleneck": lambda query, series: by_fft(query[0], series[0])}
    if metric == "correlation" or (metric == "cosine" and normalize):
        return {
            "oaconvolve + bottleneck": lambda query, series: (
                normalized_profile(query[0], series[0]) ** 2 / (2 * query.size)
            )
        }
    if metric == "similb" and not normalize:
        return {"blocked NumPy": lambda query, series: similb_profile(query[0], series[0])}
    [(name, matrix)] = matrices(metric, normalize, params).items()

    def on_a_view(query, series, block=4096):
        windows = sliding_window_view(series, query.shape[1], axis=1).transpose(1, 0, 2)
        starts = range(0, len(windows), block)
        return np.hstack(
            [matrix(query[None], windows[start : start + block])[0] for start in starts]
        )

    return {name: on_a_view}
