"""A plain, one-thread numba version of the UCR Suite's cascade (Rakthanmanon et al., 2012).

It is not the authors' program. It has their steps: running z-normalisation, LB_Kim, LB_Keogh both
ways in the query's sorted order, and DTW that abandons early by the bound on what is left.
"""

import numba
import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d


@numba.njit
def _kim(series, start, query, mean, scale, best):
    last = len(query) - 1
    bound = 0.0
    for depth in range(3):
        for origin, step in ((0, 1), (last, -1)):
            at, least = origin + step * depth, np.inf
            value = (series[start + at] - mean) * scale
            for nearer in range(depth + 1):
                other = origin + step * nearer
                earlier = (series[start + other] - mean) * scale
                least = min(least, (value - query[other]) ** 2, (earlier - query[at]) ** 2)
            bound += least
        if bound >= best:
            break
    return bound


@numba.njit
def _dtw(window, query, rest, radius, best, old, new):
    length = len(query)
    old[:] = np.inf
    old[0] = 0.0
    for i in range(length):
        low, least = max(0, i - radius), np.inf
        new[low] = left = np.inf
        for j in range(low, min(length, i + radius + 1)):
            left = (window[i] - query[j]) ** 2 + min(left, old[j], old[j + 1])
            new[j + 1], least = left, min(least, left)
        if i + radius + 2 <= length:
            new[i + radius + 2] = np.inf
        if least + rest[min(i + radius + 1, length)] >= best:
            return np.inf
        old, new = new, old
    return old[length]


@numba.njit
def _search(series, lower, upper, query, query_lower, query_upper, order, radius):
    length, best, where = len(query), np.inf, -1
    terms, rest, window = np.zeros((2, length)), np.zeros(length + 1), np.empty(length)
    old, new = np.empty(length + 1), np.empty(length + 1)
    total = squares = 0.0
    for start in range(len(series) - length + 1):
        if start % 4096 == 0:
            total = series[start : start + length].sum()
            squares = (series[start : start + length] ** 2).sum()
        else:
            gone, come = series[start - 1], series[start + length - 1]
            total, squares = total + come - gone, squares + come * come - gone * gone
        mean = total / length
        scale = 1 / np.sqrt(squares / length - mean * mean)
        if _kim(series, start, query, mean, scale, best) >= best:
            continue
        first = second = 0.0
        for j in order:
            window[j] = value = (series[start + j] - mean) * scale
            terms[0, j] = max(value - query_upper[j], query_lower[j] - value, 0.0) ** 2
            first += terms[0, j]
            if first >= best:
                break
        if first >= best:
            continue
        for j in order:
            low, high = (lower[start + j] - mean) * scale, (upper[start + j] - mean) * scale
            terms[1, j] = max(query[j] - high, low - query[j], 0.0) ** 2
            second += terms[1, j]
            if second >= best:
                break
        if second >= best:
            continue
        for j in range(length - 1, -1, -1):
            rest[j] = rest[j + 1] + terms[int(second > first), j]
        cost = _dtw(window, query, rest, radius, best, old, new)
        if cost < best:
            best, where = cost, start
    return where, np.sqrt(best)


def best_match(query, series, radius):
    query = (query - query.mean()) / query.std()

    def envelope(values):
        return minimum_filter1d(values, 2 * radius + 1), maximum_filter1d(values, 2 * radius + 1)

    order = np.argsort(-np.abs(query))
    return _search(series, *envelope(series), query, *envelope(query), order, radius)
