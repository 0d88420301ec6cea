"""Neighbours that are sifted by sketches and by the float32 product."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import fastsim as fs
from fastsim.fast.neighbors.grid import SieveGrid
from fastsim.traverse.grid import Rows


def awkward(kind, rng, count, length):
    noise = rng.standard_normal((count, length))
    walks = noise.cumsum(axis=1)
    if kind == "twins":  # float32 cannot tell the members of a cluster apart
        return walks[rng.integers(0, 300, count)] + 1e-7 * noise
    if kind == "smooth":  # the sketch is all of it, so the bound is tight
        angles = np.outer(np.arange(3), np.arange(length) + 0.5) * np.pi / length
        return noise[:, :3] @ np.cos(angles)
    if kind == "spikes":
        walks[rng.integers(0, count, 9), 5] = [
            1e9,
            -1e9,
            1e20,
            -1e20,
            1e30,
            1e39,
            1e60,
            -1e60,
            1e99,
        ]
    if kind == "approaching":  # each block beats all before it
        return noise + np.linspace(90, 0, count)[:, None]
    return {"noise": noise, "offset": walks + 1e9, "ties": np.sign(noise) * (noise > 1.7)}.get(
        kind, walks
    )


@pytest.mark.parametrize(
    "kind", ["walks", "noise", "twins", "smooth", "spikes", "approaching", "offset", "ties"]
)
@pytest.mark.parametrize("queries", [150, 900])
def test_they_are_those_of_the_whole_matrix(force, kind, queries):
    force(fast=True, many=True, tile_length=1 << 13)
    rng = np.random.default_rng(queries)
    both = awkward(kind, rng, queries + 2500, int(rng.integers(21, 90)))
    Y, X = both[:2500], both[2500:]
    matrix = cdist(X, Y)
    expected = matrix.argsort(axis=1, kind="stable")[:, :3]
    for scale in 1, 2.0**-530, 2.0**500:
        found = fs.neighbors(X * scale, Y * scale, k=3)
        assert_allclose(found.distance / scale, np.take_along_axis(matrix, expected, 1), rtol=1e-12)
        assert kind == "spikes" or np.array_equal(found.index, expected)


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "cosine"])
def test_own_neighbours_with_flat_channels(force, metric):
    X = np.random.default_rng(0).standard_normal((1500, 2, 20)).cumsum(axis=2)
    X[::7, 1] = X[::50] = 0
    matrix = fs.pairwise(X, metric=metric) + np.diag(np.full(len(X), np.inf))
    force(fast=True, many=True, tile_length=1 << 13)
    assert_allclose(fs.neighbors(X, metric=metric, k=2).distance, np.sort(matrix)[:, :2], atol=1e-8)


@pytest.mark.parametrize(("kind", "least", "most"), [("walks", 0.8, 1), ("noise", 0, 0.2)])
def test_sketches_prune_walks_and_rest_on_noise(monkeypatch, kind, least, most):
    sketched, sifted, sketch, sift = [], [], SieveGrid._row_sketches, Rows.sifted
    monkeypatch.setattr(SieveGrid, "_row_sketches", lambda *a: sketched.append(1) or sketch(*a))
    monkeypatch.setattr(Rows, "sifted", lambda *a, **k: sifted.append(sift(*a, **k)) or sifted[-1])
    both = awkward(kind, np.random.default_rng(0), 40_200, 256).astype(np.float32)
    found = fs.neighbors(both[:200], both[200:], workers=1)
    assert least <= len(sketched) / len(sifted) <= most
    assert sum(len(each[0]) for each in sifted if each) < 0.002 * 200 * 40_000
    assert sum(each is None for each in sifted) < 4
    assert_array_equal(found.index[:9, 0], cdist(both[:9], both[200:]).argmin(axis=1))
