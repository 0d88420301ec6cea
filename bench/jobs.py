"""A measure with parameters and data that suit it, its peers, and a check against its oracle."""

from functools import partial

import numpy as np
import oracles
import peers
from numpy.testing import assert_allclose

MULTIVARIATE = "matrix", "covariance", "eigenvectors", "eros"


class Case:
    def __init__(self, metric, normalize, rng, shape=None):
        self.metric, self.normalize, self.rng = metric, normalize, rng
        self.shape = channels, length = shape or ((3, 48) if metric in MULTIVARIATE else (1, 144))
        weights = 0.5 ** np.arange(channels)
        self.params = {
            "minkowski": {"p": 2.5},
            "matrix": {"ord": 1},
            "eros": {"weights": weights / weights.sum()},
            "rbf": {"gamma": 1e-4},
            "sigmoid": {"gamma": 1e-4, "coef0": -1},
        }.get(metric, {})
        if metric in oracles.ELASTIC:
            self.params = {"radius": length // 20}
        if metric in oracles.COUNTING:
            self.params["epsilon"] = 0.5
        if metric == "mahalanobis":
            self.params = {"cov": np.eye(length) + 0.5}
        self.options = {"normalize": normalize, **self.params}
        self.name = metric + ", z-normalised" * normalize

    def walks(self, *cases, length=None):
        shape = *cases, self.shape[0], length or self.shape[1]
        return self.rng.standard_normal(shape).cumsum(axis=-1) / np.sqrt(shape[-1] / self.shape[1])

    def check(self, distances, pairs):
        want = [
            float(oracles.distance(*pair, self.metric, self.normalize, **self.params))
            for pair in pairs
        ]
        assert_allclose(distances, want, rtol=1e-6, atol=1e-7)

    def peers(self, kind, *arguments):
        found = getattr(peers, kind)(self.metric, self.normalize, self.params)
        return {name: partial(peer, *arguments) for name, peer in found.items()}
