"""Every measure in the table, plain and z-normalised, through every call that takes one."""

from functools import partial

import numpy as np
import oracles
import pytest
import sklearn.neighbors
from jobs import Case
from numpy.testing import assert_allclose

import fastsim as fs
from fastsim.learn import KNeighborsClassifier
from fastsim.measures.table import KERNELS, METRICS

every_metric = pytest.mark.parametrize("metric", METRICS)
both_ways = pytest.mark.parametrize("normalize", [False, True], ids=["plain", "z-normalised"])


@every_metric
@both_ways
@pytest.mark.parametrize("call", ["profile", "search"])
def test_scans(race, scaled, rng, metric, normalize, call):
    case = Case(metric, normalize, rng)
    query, series = case.walks(), case.walks(length=scaled(200_000))

    def windows(starts):
        return [(query, series[:, start : start + query.shape[1]]) for start in starts]

    def agree(ours, theirs=None):
        if call == "search":
            case.check(ours.distance, windows(ours.start))
        else:
            case.check(ours[[0, 99, -1]], windows([0, 99, len(ours) - 1]))
        if theirs is not None:
            got, want = (ours.distance[0], theirs.min()) if call == "search" else (ours, theirs)
            assert_allclose(got, want, rtol=1e-4, atol=1e-6)

    ours = partial(
        getattr(fs, call),
        query,
        series,
        metric,
        **case.options,
        **{"k": 3} if call == "search" else {},
    )
    race(
        f"{call}: {case.name}",
        ours,
        case.peers("profiles", query, series),
        agree,
        items=series.shape[1],
    )


def through_an_estimator(matrix, labels):
    """scikit-learn's classifier on a peer's matrix. It needs no training matrix, and takes no
    negative distances."""
    model = sklearn.neighbors.KNeighborsClassifier(1, metric="precomputed")
    model.fit(np.zeros((len(labels), len(labels))), labels)
    distances = matrix()
    least = distances.min()
    return model.kneighbors(distances - least)[0] + least


@every_metric
@both_ways
@pytest.mark.parametrize("call", ["pairwise", "neighbors", "estimator"])
def test_collections(race, scaled, rng, metric, normalize, call):
    case = Case(metric, normalize, rng)
    X, Y = case.walks(2, scaled(500, 2))
    labels = np.arange(len(Y)) % 3
    model = KNeighborsClassifier(metric=metric, normalize=normalize, metric_params=case.params)

    ours = {
        "pairwise": lambda: fs.pairwise(X, Y, metric, **case.options),
        "neighbors": lambda: fs.neighbors(X, Y, metric, **case.options),
        "estimator": lambda: model.fit(Y, labels).kneighbors(X),
    }[call]

    def agree(ours, theirs=None):
        if call == "pairwise":
            distance, index = ours.min(axis=1), ours.argmin(axis=1)
        else:
            pair = (ours.distance, ours.index) if call == "neighbors" else ours
            distance, index = (each[:, 0] for each in pair)
        case.check(distance[:3], zip(X[:3], Y[index[:3]], strict=True))
        if theirs is not None:
            assert_allclose(distance, theirs.min(axis=1), rtol=1e-4, atol=1e-6)

    rivals = case.peers("matrices", X, Y)
    if call == "estimator":
        rivals = {
            name: partial(through_an_estimator, peer, labels) for name, peer in rivals.items()
        }
    race(f"{call}: {case.name}", ours, rivals, agree, items=len(X) * len(Y), unit="pairs")


@pytest.mark.parametrize("kernel", KERNELS)
def test_gram(race, scaled, rng, kernel):
    case = Case(kernel, False, rng)
    X, Y = case.walks(2, scaled(1500, 2))

    def agree(ours, theirs=None):
        want = oracles.gram(X[:2], Y[:2], kernel, **case.params).astype(float)
        assert_allclose(ours[:2, :2], want, rtol=1e-8)
        assert_allclose(ours, ours if theirs is None else theirs, rtol=1e-6, atol=1e-9)

    ours = partial(fs.gram, X, Y, kernel, **case.params)
    race(
        f"gram: {kernel}",
        ours,
        case.peers("grams", X, Y),
        agree,
        items=len(X) * len(Y),
        unit="pairs",
    )


@every_metric
def test_one_pair(race, rng, metric):
    case = Case(metric, False, rng)
    x, y = case.walks(2)
    ours = partial(fs.distance, x, y, metric, **case.params)
    race(
        f"distance: {metric}",
        ours,
        {},
        lambda ours: case.check([ours], [(x, y)]),
        items=1,
        unit="pairs",
    )
