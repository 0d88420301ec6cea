"""Random scans and collections against the oracle.

FASTSIM_CASES sets how many scans, and there are a third as many collections. An id is a seed.
"""

import os

import numpy as np
import oracles
import pytest

import fastsim as fs
from fastsim.measures.table import METRICS
from fastsim.runtime import tiling

CASES = int(os.environ.get("FASTSIM_CASES", "300"))
SQUARED = "matrix", "covariance", "eigenvectors", "eros", "mahalanobis"
"""Measures that square the samples, or whose oracles do, in float64."""

LAYOUTS = [
    lambda x: x,
    np.asfortranarray,
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    lambda x: x[..., ::-1].copy()[..., ::-1],
    lambda x: np.broadcast_to(x, x.shape),  # Read-only.
    np.ma.masked_invalid,
]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_params(rng, metric, channels, length):
    if "radius" in METRICS[metric].parameters:
        # No two samples are exactly this epsilon apart, where rounding would decide.
        own = {name: pick(rng, 0, 0.3137, 2.71) for name in METRICS[metric].parameters}
        own |= {"epsilon": pick(rng, 0.3137, 2.71)} if "epsilon" in own else {}
        return own | {"radius": pick(rng, None, 0, 1, 3, 0.2)}
    if metric == "tquest":
        return {"threshold": pick(rng, -0.3137, 0.3137)}
    if metric in ("matrix", "covariance", "eigenvectors"):
        return {"ord": pick(rng, 1, 2, np.inf, "fro")}
    if metric == "eros":
        return {"weights": rng.random(channels)}
    if metric == "mahalanobis":
        factor = rng.normal(size=(channels * length, 3))
        return {"cov": factor @ factor.T + np.eye(len(factor)), "shrinkage": pick(rng, 0, 0.3)}
    if metric == "minkowski":
        return {"p": pick(rng, 1, 1.5, 2, 3, 4, 9, 300, np.inf)}
    if metric == "similb":
        scheme = pick(rng, *oracles.SCHEMES) if length >= 5 else "discrete"
        return {"scheme": scheme, "spacing": pick(rng, 1, max(length // 8, 1))}
    if metric == "similb_kernel":
        return {"spacing": pick(rng, 1, max(length // 4, 1))}
    if metric == "polynomial":
        return pick(rng, {}, {"degree": pick(rng, 1, 2, 4), "gamma": 0.05, "coef0": 0.5})
    if metric in ("rbf", "sigmoid"):
        return pick(rng, {}, {"gamma": pick(rng, 1e-4, 0.1)})
    return {}


def draw_signal(rng, shape):
    noise = rng.normal(size=shape)
    time = np.arange(shape[-1])
    return pick(
        rng,
        noise,
        0.2 * noise.cumsum(axis=-1),
        np.sin(rng.uniform(0.05, 1) * time) + 0.01 * noise,
        noise[:, time % min(rng.integers(1, 30), shape[-1])],  # Exact ties.
        np.round(noise)[:, time // rng.integers(1, 40)],  # Flat stretches, some of them zero.
    )


def draw_data(rng, metric, length):
    is_delicate = metric in ("eigenvectors", "eros")
    dtype = np.dtype(pick(rng, "f8", "f8", "f8", "f4", *() if is_delicate else ("i2", "i8")))
    channels = max(pick(rng, 1, 1, 2, 3), 2 if is_delicate or metric == "covariance" else 1)
    channels = 1 if metric == "tquest" else channels
    both = draw_signal(rng, (channels, 2 * length + pick(rng, 0, 5, *rng.integers(20, 500, 4))))
    if is_delicate:
        # Eigenvectors are defined only where the eigenvalues differ.
        both = rng.normal(size=both.shape) * 3.0 ** np.arange(channels)[:, None]
    query, series = both[:, :length], both[:, length:]
    for _ in range(rng.integers(3)):
        start = rng.integers(series.shape[1] - length + 1)
        error = pick(rng, 0, 1e-5, 0.1) * rng.normal(size=query.shape)
        series[:, start : start + length] = query + error

    if dtype.kind == "i":
        both = np.round(both * pick(rng, 3, 300)) + pick(rng, 0, 10_000)
    else:
        wide = dtype.itemsize == 8 and oracles.HAS_LONG_DOUBLE
        both += pick(rng, 0, 0, 10, 1e7 if wide else 1e3)
        if rng.random() < 0.2 and not is_delicate:
            series[rng.integers(channels), rng.integers(series.shape[1])] = 1e12 if wide else 1e5
        # Powers of two keep exact ties and exact zeros exact.
        far = (600 if wide else 60) // (3 if metric in SQUARED else 1)
        both *= 2.0 ** pick(rng, 0, 0, -20, -far, 3 if metric == "polynomial" else far)
        for _ in range(pick(rng, 0, 0, 1, 3)):
            start = rng.integers(series.shape[1])
            gap = pick(rng, np.nan, np.inf, -np.inf)
            series[rng.integers(channels), start : start + pick(rng, 1, 9)] = gap

    both = both.astype(dtype)
    both = both[0] if channels == 1 and rng.random() < 0.8 else both
    return pick(rng, *LAYOUTS)(both[..., :length]), pick(rng, *LAYOUTS)(both[..., length:])


def draw_case(force, seed):
    rng = np.random.default_rng(seed)
    tile_length, large = pick(rng, 16, 64, 100, 257, None), pick(rng, 2, 1, 0)
    force(fast=large > 0, many=large > 1, tile_length=tile_length)
    metric = list(METRICS)[seed % len(METRICS)]
    length = int(3 * (50 if metric in oracles.METRICS else 4) ** rng.random())
    length += 5 * (metric in ("eigenvectors", "eros"))
    query, series = draw_data(rng, metric, length)
    params = draw_params(rng, metric, query.size // length, length)
    return rng, metric, query, series, {"normalize": pick(rng, False, True), **params}


@pytest.mark.parametrize("seed", range(CASES))
def test_random_scan(force, seed):
    rng, metric, query, series, options = draw_case(force, seed)
    length = query.shape[-1]
    limits = oracles.bounds(query, series, metric, **options)
    options["workers"] = pick(rng, None, 1, 2, 5)
    # Shown only on failure.
    print(metric, options, series.dtype, query.shape, series.shape, tiling.TILE_LENGTH)

    oracles.assert_within(fs.profile(query, series, metric, **options), limits)

    choice = {
        "k": pick(rng, None, 1, 2, 5, 1000),
        "max_distance": pick(rng, None, max(float(rng.choice(limits[1])), 0)),
        "exclusion": pick(rng, None, None, 1, 2, length // 2, 3 * length),
    }
    print(choice)
    matches = fs.search(query, series, metric, **choice, **options)
    oracles.assert_greedy(matches, limits, length, **choice)


@pytest.mark.parametrize("seed", range(CASES, CASES + CASES // 3))
def test_random_collection(force, seed):
    rng, metric, query, series, options = draw_case(force, seed)
    windows = np.lib.stride_tricks.sliding_window_view(np.ma.filled(series, 0), query.shape[-1], -1)
    cases = [query, *np.moveaxis(windows, -2, 0)[:90]]
    Y = np.array([case for case in cases if np.isfinite(case).all() and case.any()] or [query])
    X, Y = Y[rng.integers(len(Y), size=pick(rng, 1, 2, 7))], pick(rng, *LAYOUTS)(Y)
    low, high = oracles.pair_bounds(X, Y, metric, **options)
    options["workers"], k = pick(rng, None, 1, 5), int(rng.integers(1, min(len(Y), 6) + 1))
    print(metric, options, Y.dtype, X.shape, Y.shape, k, tiling.TILE_LENGTH)

    oracles.assert_within(fs.pairwise(X, Y, metric, **options), (low, high))
    oracles.assert_within(fs.pairwise(Y, X, metric, **options).T, (low, high))
    found = fs.neighbors(X, Y, metric, k=k, **options)
    oracles.assert_within(found.distance, (np.sort(low)[:, :k], np.sort(high)[:, :k]))
    oracles.assert_within(
        found.distance, [np.take_along_axis(b, found.index, 1) for b in (low, high)]
    )
