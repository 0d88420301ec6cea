"""The planner picks the path that suits a job, and says which."""

import logging

import numpy as np
import pytest

import fastsim as fs

RNG = np.random.default_rng(0)


@pytest.fixture
def chosen(caplog):
    caplog.set_level(logging.DEBUG, "fastsim.plan")
    return lambda: caplog.messages[-1].rpartition(": ")[2]


@pytest.mark.parametrize(
    ("metric", "samples", "expected"),
    [
        ("euclidean", 100, "Probe"),
        ("euclidean", 5000, "EuclideanProbe"),
        ("manhattan", 5000, "NormProbe"),
        ("correlation", 5000, "CorrelationProbe"),
        ("polynomial", 5000, "ProductProbe"),
        ("similb", 5000, "SimilBProbe"),
        ("dtw", 5000, "KeoghProbe"),
        ("msm", 5000, "ElasticProbe"),
        ("mahalanobis", 5000, "Probe"),
    ],
)
def test_scans(chosen, metric, samples, expected):
    fs.search(RNG.standard_normal(32), RNG.standard_normal(samples), metric)
    assert chosen() == expected


@pytest.mark.parametrize(
    ("metric", "shape", "expected"),
    [
        ("euclidean", (3, 3, 64), "Grid"),
        ("euclidean", (2, 3000, 64), "NormGrid"),
        ("euclidean", (200, 200, 4), "NormGrid"),
        ("euclidean", (200, 200, 64), "ProductGrid"),
        ("correlation", (200, 200, 64), "ProductGrid"),
        ("cosine", (2, 3000, 64), "FewCosines"),
        ("dtw", (50, 50, 64), "ElasticGrid"),
        ("dtw", (2, 50, 64), "FewHeldGrid"),
    ],
)
def test_collections(chosen, metric, shape, expected):
    fs.pairwise(*(RNG.standard_normal((count, shape[2])) for count in shape[:2]), metric)
    assert chosen() == expected


def test_a_path_can_be_forced(chosen, force):
    force(fast=True, many=True)
    fs.pairwise(RNG.standard_normal((3, 64)))
    assert chosen() == "ProductGrid"
