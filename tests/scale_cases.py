"""Random searches whose candidates tie, overlap and form chains across any seam."""

import numpy as np
from numpy.testing import assert_array_equal

import fastsim as fs

METRICS = ["euclidean", "manhattan", "correlation", "similb", "rbf", "chebyshev"]


def random_search(seed, threshold=False):
    rng = np.random.default_rng(seed)
    length, size = int(rng.integers(300, 3000)), int(rng.integers(6, 80))
    shape = (2, length) if seed % 5 == 0 else (length,)
    time = np.arange(length)
    series = [
        rng.standard_normal(shape).cumsum(axis=-1),
        rng.integers(0, 3, shape).astype(float),
        np.broadcast_to(np.sin(time / 3) * (2 - time / length), shape).copy(),
        np.broadcast_to(time[::-1] // 2, shape).astype(np.float32),
        np.ones(shape),
    ][seed % 7 % 5]
    query = series[..., -size:] + (0.1 * rng.standard_normal(size)).astype(series.dtype)
    series[..., rng.integers(length - size, size=seed % 3)] = np.nan
    options = {"metric": rng.choice(METRICS).item(), "normalize": bool(rng.integers(2))}
    options["exclusion"] = [None, 1, 7, 3 * size][rng.integers(4)]
    if threshold or rng.integers(2):
        profile = np.sort(
            fs.profile(query, series, options["metric"], normalize=options["normalize"])
        )
        options["max_distance"] = float(profile[rng.integers(len(profile))])
    if not threshold and rng.integers(3):
        options["k"] = int(rng.integers(1, 12))
    return query, series, options


def random_sizes(seed, total):
    """Sizes that add up to `total`, of which some are 0 or 1."""
    rng = np.random.default_rng(seed)
    cuts = np.sort(rng.integers(0, total + 1, rng.choice([1, 6, 40, 300])))
    return tuple(np.diff([0, *cuts, total]).tolist())


def assert_same(got, want):
    assert_array_equal(got.start, want.start)
    assert_array_equal(got.distance, want.distance, strict=True)
