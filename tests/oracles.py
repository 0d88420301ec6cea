"""Slow, literal versions of every measure, sharing no code with the package.

They work in long double, so on x86 and on Arm Linux they have digits and range to spare.
"""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import hilbert

LONG = np.longdouble
HAS_LONG_DOUBLE = np.finfo(LONG).eps < np.finfo(np.float64).eps
ROOT_2 = np.sqrt(LONG(2))

SCHEMES = ["discrete", "backward", "forward", "symmetric"]
METRICS = [
    "euclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "similb",
    "similb_kernel",
    "linear",
    "polynomial",
    "rbf",
    "sigmoid",
]
COUNTING = ["lcss", "swale", "edr"]
ELASTIC = ["dtw", "adtw", *COUNTING, "erp", "msm", "twe"]


def channels(x):
    """`x` as (channels, time) in long double, with NaN for every kind of gap."""
    kind = np.clongdouble if np.iscomplexobj(x) else LONG
    x = np.ma.filled(x.astype(kind), np.nan) if np.ma.isMaskedArray(x) else np.array(x, kind)
    return np.atleast_2d(np.where(np.isfinite(x), x, np.nan))


def _ratio(top, bottom, otherwise):
    return np.where(bottom == 0, otherwise, top / np.where(bottom == 0, 1, bottom))


def _total(x):
    return x.sum(axis=(-2, -1))


def znormalize(x):
    # Taking off the first sample changes nothing, but keeps an offset out of the mean's rounding.
    x = x - x[..., :1]
    x = x - x.mean(axis=-1, keepdims=True)
    return _ratio(x, np.sqrt((abs(x) ** 2).mean(axis=-1, keepdims=True)), 0)


# Aligned signals


def _at(x, k):
    """x[n + k] at every n, NaN outside the signal."""
    n = np.arange(x.shape[-1]) + k
    inside = (n >= 0) & (n < x.shape[-1])
    out = np.full_like(x, np.nan)
    out[..., inside] = x[..., n[inside]]
    return out


def _analytic(x):
    out = np.full(x.shape, np.nan, np.clongdouble)
    for row, source in zip(out, x, strict=True):
        for run in np.ma.clump_unmasked(np.ma.masked_invalid(source)):
            row[run] = hilbert(source[run].astype(np.float64))
    return out


def _pair(x, y, analytic=False):
    x, y = channels(x), channels(x if y is None else y)
    return (_analytic(x), _analytic(y)) if analytic else (x, y)


def _psi(x, y, scheme, k):
    def real(x, y):
        # Arithmetic on NaN is very slow in long double, so the ends are left out of it.
        out = np.full(np.broadcast_shapes(x.shape, y.shape), np.nan, LONG)
        n = np.arange(k, x.shape[-1] - k)
        cross = x[..., n + k] * y[..., n - k] + x[..., n - k] * y[..., n + k]
        out[..., n] = x[..., n] * y[..., n] - cross / 2
        return out

    d = real(x.real, y.real)
    if np.iscomplexobj(x) or np.iscomplexobj(y):
        d += real(x.imag, y.imag)
    d = d.sum(axis=-2)
    if scheme == "symmetric":
        return (_at(d, -k) + 2 * d + _at(d, k)) / 4
    return _at(d, {"discrete": 0, "backward": -k, "forward": k}[scheme])


def _sums(terms, window):
    """Each term summed where all are defined, or else over the window round every n."""
    terms = np.array(np.broadcast_arrays(*terms))
    if window is None:
        return np.where(np.isnan(terms).any(axis=0), 0, terms).sum(axis=-1)
    out = np.full_like(terms, np.nan)
    for n in range(terms.shape[-1]):
        start = n - window // 2
        if start >= 0 and start + window <= terms.shape[-1]:
            out[..., n] = terms[..., start : start + window].sum(axis=-1)
    return np.where(np.isnan(out).any(axis=0), np.nan, out)


def _similb(x, y, window=None, scheme="discrete", spacing=1):
    xy, xx, yy = (_psi(a, b, scheme, spacing) for a, b in [(x, y), (x, x), (y, y)])
    top, bottom = _sums([xy, np.sqrt(xx**2 + yy**2)], window)
    return _ratio(ROOT_2 * top, bottom, 0)


def _similb_kernel(x, y, window=None, spacing=1):
    dx, dy = (_at(a, spacing) - _at(a, -spacing) for a in (x, y))
    products = [(a * b.conj()).real.sum(axis=-2) for a, b in [(dx, dy), (dx, dx), (dy, dy)]]
    xy, xx, yy = _sums(products, window)
    # With √2 inside the root, a copy gives exactly 1.
    return _ratio(xy, np.sqrt((xx**2 + yy**2) / 2), 1)


def _cosine(x, y, axis):
    xx, yy = (x * x).sum(axis), (y * y).sum(axis)
    return _ratio((x * y).sum(axis), np.sqrt(xx * yy), (xx == 0) & (yy == 0)).clip(-1, 1)


def _pearson(x, y):
    return _cosine(znormalize(x), znormalize(y), -1).mean(axis=-1)


def psi(x, y=None, *, window=None, scheme="discrete", spacing=1, dt=1.0, analytic=False):
    values = _psi(*_pair(x, y, analytic), scheme, spacing) / (spacing * LONG(dt)) ** 2
    if window is not None:
        values = _sums([values], window)[0] / window
    return values.astype(np.float64)


def similb(x, y, *, window=None, scheme="discrete", spacing=1, analytic=False):
    return _similb(*_pair(x, y, analytic), window, scheme, spacing).astype(np.float64)[()]


def similb_kernel(x, y, *, window=None, spacing=1, analytic=False):
    return _similb_kernel(*_pair(x, y, analytic), window, spacing).astype(np.float64)[()]


def _correlation_distance(x, y):
    """A channel that is flat on both sides adds 0 to the sum, and is left out of the count."""
    dead = (x == x[..., :1]).all(axis=-1) & (y == y[..., :1]).all(axis=-1)
    return (1 - _pearson(x, y)) * dead.shape[-1] / np.maximum((~dead).sum(axis=-1), 1)


def correlation(x, y, *, window=None):
    x, y = _pair(x, y)
    clean = ~np.isnan(x + y).any(axis=0)
    if window is None:
        return float(_pearson(x[:, clean], y[:, clean]))
    out = np.full(len(clean), np.nan)
    for start in range(len(clean) - window + 1):
        span = slice(start, start + window)
        if clean[span].all():
            out[start + window // 2] = _pearson(x[:, span], y[:, span])
    return out


# Distances. Here x is (channels, time), and y may have an axis of windows in front.


def _minkowski(x, y, p=2):
    gap = abs(x - y)
    largest = gap.max(axis=(-2, -1))
    if p == np.inf:
        return largest
    # Even long double overflows at p = 1000, unless the largest term is taken out.
    return largest * _total(_ratio(gap, largest[..., None, None], 0) ** p) ** (1 / LONG(p))


def _rbf(x, y, gamma=None):
    gamma = 1 / LONG(x.size) if gamma is None else gamma
    return np.sqrt(-2 * np.expm1(-gamma * _minkowski(x, y) ** 2))


def _feature_square(metric, x, y, eps=0, gamma=None, degree=3, coef0=1):
    """K(x,x) − 2K(x,y) + K(y,y), and how far relative errors of `eps` can move it."""
    gamma = 1 / LONG(x.size) if gamma is None else gamma
    kernel = np.tanh if metric == "sigmoid" else lambda z: z**degree
    square = doubt = 0
    for weight, terms in [(1, x * x), (-2, x * y), (1, y * y)]:
        z = gamma * _total(terms) + coef0
        dz = eps * (gamma * _total(abs(terms)) + abs(coef0))
        moved = np.maximum(abs(kernel(z + dz) - kernel(z)), abs(kernel(z - dz) - kernel(z)))
        square = square + weight * kernel(z)
        doubt = doubt + abs(weight) * (moved + eps * abs(kernel(z)))
    return square, doubt


def _root(square):
    return np.sqrt(np.maximum(square, 0))


def _mahalanobis(x, y, cov, shrinkage=0):
    cov = np.asarray(cov, np.float64)
    cov = (1 - shrinkage) * cov + shrinkage * np.diag(cov).mean() * np.eye(len(cov))
    gap = (x - y).ravel().astype(np.float64)
    return np.sqrt(gap @ np.linalg.solve(cov, gap))


def _norm(matrix, ord="fro"):
    return np.linalg.norm(matrix.astype(np.float64), ord)


def _covariance(x):
    x = x - x[:, :1]
    x = x - x.mean(axis=1, keepdims=True)
    return x @ x.T / (x.shape[1] - 1)


def _axes(x):
    """Unit eigenvectors of the channel covariance, as columns, by falling eigenvalue."""
    return np.linalg.eigh(_covariance(x).astype(np.float64)).eigenvectors[:, ::-1]


def _wobble(x):
    covariance = np.nan_to_num(_covariance(x).astype(np.float64), posinf=0, neginf=0)
    values = np.linalg.eigvalsh(covariance)
    gap = np.diff(values).min(initial=np.inf)
    return min(1e-15 * values[-1] / gap, 1e-9) if gap > 0 else 0.0


def _eigenvectors(x, y, ord="fro"):
    a, b = _axes(x), _axes(y)
    return _norm(a - b * np.where((a * b).sum(axis=0) < 0, -1, 1), ord)


def _eros(x, y, weights):
    return _root(2 - 2 * np.average(abs((_axes(x) * _axes(y)).sum(axis=0)), weights=weights))


def _reach(radius, n, m):
    if isinstance(radius, float):
        # The decimal that was typed: in binary, 0.07 × 100 is just above 7.
        return math.ceil(Fraction(str(radius)) * max(n, m))
    return max(n, m) if radius is None else radius


def _band(n, m, radius):
    """The cells of the band, row by row. Samples count from 1, so 0 is the border."""
    reach = _reach(radius, n, m)
    for i in range(n + 1):
        for j in range(max(i - reach - max(n - m, 0), 0), min(i + reach + max(m - n, 0), m) + 1):
            yield i, j


def _samples(x):
    """`x` by time, with a zero at index 0."""
    return [0 * x[..., 0], *np.moveaxis(x, -1, 0)]


def _d(a, b):
    return np.sqrt(((a - b) ** 2).sum(axis=-1))


def _cheapest(x, y, radius, both, only_x, only_y, skips_at_the_start):
    """The least cost of a path, from the costs of the three steps that may end at (i, j)."""
    n, m, table = x.shape[-1], y.shape[-1], {(0, 0): LONG(0)}
    for i, j in _band(n, m, radius):
        if (i and j) or (skips_at_the_start and (i or j)):
            steps = ((i - 1, j - 1), both), ((i - 1, j), only_x), ((i, j - 1), only_y)
            ways = (table[cell] + cost(i, j) for cell, cost in steps if cell in table)
            table[i, j] = functools.reduce(np.minimum, ways)
    return table[n, m]


def _adtw(x, y, penalty=1, radius=None):
    a, b = _samples(x), _samples(y)
    square = functools.lru_cache(1)(lambda i, j: ((a[i] - b[j]) ** 2).sum(axis=-1))

    def warp(i, j):
        return square(i, j) + penalty

    return np.sqrt(_cheapest(x, y, radius, square, warp, warp, False))


def _common_length(x, y, epsilon, radius):
    a, b, n, m = _samples(x), _samples(y), x.shape[-1], y.shape[-1]
    band, longest = set(_band(n, m, radius)), np.zeros((n + 1, m + 1, *y.shape[:-2]))
    for i, j in itertools.product(range(1, n + 1), range(1, m + 1)):
        longest[i, j] = np.maximum(longest[i - 1, j], longest[i, j - 1])
        if (i, j) in band:
            matched = longest[i - 1, j - 1] + (_d(a[i], b[j]) <= epsilon)
            longest[i, j] = np.maximum(longest[i, j], matched)
    return longest[n, m]


def _lcss(x, y, epsilon=0.25, radius=None):
    return 1 - _common_length(x, y, epsilon, radius) / min(x.shape[-1], y.shape[-1])


def _swale(x, y, epsilon=0.25, reward=50, penalty=8, radius=None):
    n, m, common = x.shape[-1], y.shape[-1], _common_length(x, y, epsilon, radius)
    return reward * (max(n, m) - common) + penalty * (n + m - 2 * common)


def _edr(x, y, epsilon=0.25, radius=None):
    a, b = _samples(x), _samples(y)
    costs = lambda i, j: _d(a[i], b[j]) > epsilon, lambda i, j: 1, lambda i, j: 1
    return _cheapest(x, y, radius, *costs, True) / max(x.shape[-1], y.shape[-1])


def _erp(x, y, gap=0, radius=None):
    a, b = _samples(x), _samples(y)
    costs = lambda i, j: _d(a[i], b[j]), lambda i, j: _d(a[i], gap), lambda i, j: _d(b[j], gap)
    return _cheapest(x, y, radius, *costs, True)


def _msm(x, y, cost=1, radius=None):
    a, b = _samples(x), _samples(y)

    def split(new, u, v):
        between = ((u <= new) & (new <= v)) | ((v <= new) & (new <= u))
        return cost + np.where(between, 0, np.minimum(abs(new - u), abs(new - v)))

    costs = (
        lambda i, j: abs(a[i] - b[j]),
        lambda i, j: split(a[i], a[i - 1], b[j]),
        lambda i, j: split(b[j], a[i], b[j - 1]),
    )
    return _cheapest(x, y, radius, *costs, False).sum(axis=-1)


def _twe(x, y, stiffness=0.001, penalty=1, radius=None):
    a, b = _samples(x), _samples(y)
    costs = (
        lambda i, j: _d(a[i], b[j]) + _d(a[i - 1], b[j - 1]) + 2 * stiffness * abs(i - j),
        lambda i, j: _d(a[i], a[i - 1]) + stiffness + penalty,
        lambda i, j: _d(b[j], b[j - 1]) + stiffness + penalty,
    )
    return _cheapest(x, y, radius, *costs, False)


def _sbd(x, y, radius=None):
    n, m, xx, yy = x.shape[-1], y.shape[-1], _total(x * x), _total(y * y)
    reach, products = _reach(radius, n, m), []
    for lag in range(-min(reach, n - 1), min(reach, m - 1) + 1):
        low, high = max(-lag, 0), min(n, m - lag)
        products.append(_total(x[..., low:high] * y[..., low + lag : high + lag]))
    return 1 - _ratio(np.max(products, axis=0), np.sqrt(xx * yy), (xx == 0) & (yy == 0))


def _dissim(x, y):
    lasts = [max(each.shape[-1] - 1, 1) for each in (x, y)]
    times = sorted({Fraction(i, last) for last in lasts for i in range(last + 1)})

    def at(series, time):
        i, share = divmod(time * (series.shape[-1] - 1), 1)
        rise = series[..., i + 1] - series[..., i] if share else 0
        return series[..., i] + rise * LONG(share.numerator) / share.denominator

    heights = [_d(at(x, time), at(y, time)) for time in times]
    return np.trapezoid(heights, [float(time) for time in times], axis=0)


def _tquest(x, y, threshold=0):
    a, b = (
        [(run.start, run.stop - 1) for run in np.ma.clump_masked(np.ma.array(row, mask=above))]
        for row, above in ((each[0], each[0] > threshold) for each in (x, y))
    )
    if not (a and b):
        return np.inf if a or b else 0.0
    apart = np.array([[math.dist(u, v) for v in b] for u in a])
    return apart.min(axis=1).mean() + apart.min(axis=0).mean()


def _each_window(measure):
    def stacked(x, y, **params):
        if y.ndim == 2:
            return measure(x, y, **params)
        return np.array([measure(x, window, **params) for window in y])

    return stacked


_DISTANCES = {
    "euclidean": lambda x, y: _minkowski(x, y, 2),
    "manhattan": lambda x, y: _total(abs(x - y)),
    "cityblock": lambda x, y: _total(abs(x - y)),
    "chebyshev": lambda x, y: _minkowski(x, y, np.inf),
    "minkowski": _minkowski,
    "cosine": lambda x, y: 1 - _cosine(x, y, (-2, -1)),
    "correlation": _correlation_distance,
    "similb": lambda x, y, **params: 1 - _similb(x, y, **params),
    "similb_kernel": lambda x, y, **params: _root(2 - 2 * _similb_kernel(x, y, **params)),
    # x·x − 2x·y + y·y is the squared Euclidean distance, which does not cancel on an offset.
    "linear": lambda x, y: _minkowski(x, y, 2),
    "polynomial": lambda x, y, **params: _root(_feature_square("polynomial", x, y, **params)[0]),
    "rbf": _rbf,
    "sigmoid": lambda x, y, **params: _root(_feature_square("sigmoid", x, y, **params)[0]),
    "mahalanobis": _each_window(_mahalanobis),
    "matrix": _each_window(lambda x, y, ord="fro": _norm(x - y, ord)),
    "covariance": _each_window(lambda x, y, ord="fro": _norm(_covariance(x) - _covariance(y), ord)),
    "eigenvectors": _each_window(_eigenvectors),
    "eros": _each_window(_eros),
    "dtw": lambda x, y, radius=None: _adtw(x, y, 0, radius),
    "adtw": _adtw,
    "lcss": _lcss,
    "swale": _swale,
    "edr": _edr,
    "erp": _erp,
    "msm": _msm,
    "twe": _twe,
    "sbd": _sbd,
    "dissim": _dissim,
    "tquest": _each_window(_tquest),
}


def distance(x, y, metric="euclidean", normalize=False, **params):
    x, y = _pair(x, y)
    if normalize:
        x, y = znormalize(x), znormalize(y)
    return float(_DISTANCES[metric](x, y, **params))


# Collections


def _cases(X, normalize):
    return [znormalize(channels(x)) if normalize else channels(x) for x in X]


def fitted(reference, metric, normalize=False):
    """The parameters that `metric` takes from a reference set, when they are not given."""
    cases = _cases(reference, normalize)
    if metric == "mahalanobis":
        return {"cov": _covariance(np.array([x.ravel() for x in cases]).T)}
    if metric == "eros":
        spectra = [np.linalg.eigvalsh(_covariance(x).astype(np.float64))[::-1] for x in cases]
        return {"weights": np.mean(spectra, axis=0)}
    return {}


def gram(X, Y, kernel="rbf", normalize=False, **params):
    X, Y = _cases(X, normalize), np.array(_cases(Y, normalize))
    gamma, coef0 = params.get("gamma", 1 / LONG(X[0].size)), params.get("coef0", 1)
    row = {
        "linear": lambda x: _total(x * Y),
        "polynomial": lambda x: (gamma * _total(x * Y) + coef0) ** params.get("degree", 3),
        "sigmoid": lambda x: np.tanh(gamma * _total(x * Y) + coef0),
        "rbf": lambda x: np.exp(-gamma * _total((x - Y) ** 2)),
        "similb": lambda x: _similb(x, Y, **params),
        "similb_kernel": lambda x: _similb_kernel(x, Y, **params),
    }[kernel]
    return np.array([row(x) for x in X], np.float64)


# A query in a long series


def _windows(query, series, normalize):
    """The query, the gap-free windows as (windows, channels, time), and which starts those are."""
    query, series = _pair(query, series)
    windows = sliding_window_view(series, query.shape[1], axis=1).swapaxes(0, 1)
    clean = ~np.isnan(windows).any(axis=(1, 2))
    if normalize:
        return znormalize(query), znormalize(windows[clean]), clean
    return query, windows[clean], clean


def _spread(values, clean):
    out = np.full(len(clean), np.inf)
    out[clean] = values
    return out


def profile(query, series, metric="euclidean", normalize=False, **params):
    query, windows, clean = _windows(query, series, normalize)
    return _spread(_DISTANCES[metric](query, windows, **params), clean)


def greedy(distances, exclusion, k=None, max_distance=None):
    """The starts chosen from a profile, best first."""
    if k is None and max_distance is None:
        k = 1
    left, starts = np.array(distances, np.float64), []
    while len(starts) != k:
        best = int(np.argmin(left))  # The first of equals.
        if left[best] == np.inf or (max_distance is not None and left[best] > max_distance):
            break
        starts.append(best)
        left[best] = np.inf
        left[abs(np.arange(len(left)) - best) < exclusion] = np.inf
    return np.array(starts, np.int64)


def search(query, series, metric="euclidean", *, k=None, max_distance=None, exclusion=None, **how):
    """The starts of the matches, and their distances."""
    distances = profile(query, series, metric, **how)
    exclusion = (np.shape(query)[-1] + 1) // 2 if exclusion is None else exclusion
    starts = greedy(distances, exclusion, k, max_distance)
    return starts, distances[starts]


# The promised accuracy


def bounds(query, series, metric="euclidean", normalize=False, **params):
    """The least and the greatest acceptable value for each window of a profile.

    That is 1e-8 relative (float32: 1e-4), widened by rounding where the definition cancels.
    """
    single = _all_single(query, series)
    query, windows, clean = _windows(query, series, normalize)
    low, high = _limits(query, windows, metric, normalize, single, params)
    return _spread(low, clean), _spread(high, clean)


def pair_bounds(X, Y, metric="euclidean", normalize=False, **params):
    """`bounds` for every pair of two collections, as (2, X, Y)."""
    single, X, Y = _all_single(X[0], Y[0]), _cases(X, normalize), _cases(Y, normalize)
    groups = [np.array(Y)] if len({y.shape for y in Y}) == 1 else [y[None] for y in Y]
    rows = [
        np.hstack([_limits(x, y, metric, normalize, single, params) for y in groups]) for x in X
    ]
    return np.stack(rows, axis=1).astype(np.float64)


def _all_single(*inputs):
    return all(np.asarray(a).dtype.char in "fF" for a in inputs)


def _limits(query, windows, metric, normalize, single, params):
    rtol, eps = (1e-4, 2e-6) if single else (1e-8, 1e-13)
    if metric in ("polynomial", "sigmoid"):
        square, doubt = _feature_square(metric, query, windows, eps, **params)
        low, high = _root(square - doubt), _root(square + doubt)
    else:
        low = high = _DISTANCES[metric](query, windows, **params)
    if metric in ("similb_kernel", "eros"):
        low, high = _root(low**2 - eps), _root(high**2 + eps)
    is_scaled = normalize or metric in ("cosine", "correlation", "sbd")
    slack = eps * np.sqrt(query.size) if is_scaled else 0
    if metric in ("erp", "msm", "twe"):  # they sum the samples' errors, and not their squares
        slack *= np.sqrt(query.size)
    if metric == "tquest":  # a count of samples, which may be inf
        return low * (1 - rtol), high * (1 + rtol)
    if metric == "eigenvectors":
        # They are found in float64, and move by the error over the eigengap.
        slack = 100 * eps + _wobble(query) + np.array([_wobble(each) for each in windows])
    if metric == "covariance":
        slack = eps * _norm(_covariance(query))
    if metric == "similb":
        # The accuracy is that of SimilB, about 1 where the distance is about 0.
        slack = rtol / 10
        # Where Ψ nearly vanishes, SimilB is a ratio of roundings: the normalisation's, or our own.
        how = params.get("scheme", "discrete"), params.get("spacing", 1)
        below = np.nansum(np.hypot(_psi(query, query, *how), _psi(windows, windows, *how)), axis=-1)
        noise = (eps if normalize else 1e-18) * _total(abs(query) ** 2)
        slack = slack + noise * (1 + abs(low)) / np.maximum(below, noise + np.finfo(LONG).tiny)
    low, high = low - rtol * abs(low) - slack, high + rtol * abs(high) + slack
    return low if metric == "similb" else np.maximum(low, 0), high


def assert_within(got, limits):
    low, high = limits
    assert got.shape == low.shape, f"shape {got.shape}, not {low.shape}"
    wrong = np.flatnonzero(~((low <= got) & (got <= high)))
    assert not wrong.size, f"{wrong.size} wrong: " + "; ".join(
        f"[{i}] is {got.flat[i]}, outside {low.flat[i]} … {high.flat[i]}" for i in wrong[:3]
    )


def assert_greedy(matches, limits, length, k=None, max_distance=None, exclusion=None):
    """The matches are the greedy choice on some profile within `limits`, so near-ties may swap."""
    low, high = limits
    if k is None and max_distance is None:
        k = 1
    limit = np.inf if max_distance is None else max_distance
    reach = max((length + 1) // 2 if exclusion is None else exclusion, 1)
    starts, distances = np.asarray(matches.start), np.asarray(matches.distance)
    np.testing.assert_array_equal(matches.stop, starts + length)
    assert_within(distances, (low[starts], high[starts]))
    assert (np.diff(distances) >= 0).all(), f"not best first: {distances}"
    assert k is None or len(starts) <= k, f"{len(starts)} matches for k={k}"
    free = np.isfinite(high)
    for start in starts:
        assert free[start], f"{start} touches a gap or an earlier pick of {starts}"
        assert low[start] <= limit, f"{start} is beyond max_distance"
        best = np.argmin(np.where(free, high, np.inf))
        assert low[start] <= high[best], f"{start} was picked before the better {best}"
        free[max(start - reach + 1, 0) : start + reach] = False
    if len(starts) != k:
        missed = np.flatnonzero(free & (high <= limit))
        assert not missed.size, f"missed {missed[:5]} after {starts}"
