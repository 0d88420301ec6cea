"""A measure with parameters and data that suit it, its peers, and a check against its oracle."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import oracles
import peers
from numpy.testing import assert_allclose

MULTIVARIATE = "matrix", "covariance", "eigenvectors", "eros"
REAL = "mitdb_100/signal.npy", "robot_dog/robot_dog.txt"
KINDS = "walks", "noise", "meters", "decays", "clipped", "periodic", "real"


@cache
def _recording(name):
    path = Path(os.environ["FASTSIM_DATA"], "search", name)
    return np.load(path)[:, 0].astype(float) if path.suffix == ".npy" else np.loadtxt(path)


def make_series(kind, rng, shape):
    """Rows of one of the `KINDS`. Without FASTSIM_DATA, walks stand in for real series."""
    noise, time = rng.standard_normal(shape), np.arange(shape[-1])

    def each(low, high):
        return rng.uniform(low, high, (*shape[:-1], 1))

    if kind == "real" and os.environ.get("FASTSIM_DATA"):
        samples = _recording(rng.choice(REAL))
        # The noise keeps two laps of the recording from being exact copies.
        stretches = samples.take(each(0, len(samples)).astype(int) + time, mode="wrap")
        return (stretches - samples.mean()) / samples.std() + 1e-3 * noise
    if kind == "meters":
        return 1e3 * each(0, 1) + (1 + 0.1 * np.abs(noise)).cumsum(axis=-1) / 64
    if kind == "decays":
        return each(5, 20) * np.exp(-time / len(time) * each(2, 6)) + 1e-3 * noise
    if kind == "clipped":
        return np.clip(8 * np.sin(time * each(0.001, 0.1) + each(0, 7)) + noise, -3, 3)
    if kind == "periodic":
        return np.sin(time * each(0.01, 0.5) + each(0, 7)) + 0.01 * noise
    return noise if kind == "noise" else noise.cumsum(axis=-1)


class Case:
    def __init__(self, metric, normalize, rng, shape=None, kind="walks"):
        self.kind = kind
        self.metric, self.normalize, self.rng = metric, normalize, rng
        self.shape = channels, length = shape or ((3, 48) if metric in MULTIVARIATE else (1, 144))
        weights = 0.5 ** np.arange(channels)
        self.params = {
            "minkowski": {"p": 2.5},
            "matrix": {"ord": 1},
            "eros": {"weights": weights / weights.sum()},
            "dtw": {"radius": length // 20},
            "rbf": {"gamma": 1e-4},
            "sigmoid": {"gamma": 1e-4, "coef0": -1},
        }.get(metric, {})
        if metric == "mahalanobis":
            self.params = {"cov": np.eye(length) + 0.5}
        self.options = {"normalize": normalize, **self.params}
        self.name = metric + ", z-normalised" * normalize

    def walks(self, *cases, length=None):
        shape = *cases, self.shape[0], length or self.shape[1]
        return self.rng.standard_normal(shape).cumsum(axis=-1) / np.sqrt(shape[-1] / self.shape[1])

    def series(self, *cases, length=None):
        """`walks`, or series of the case's own kind."""
        if self.kind == "walks":
            return self.walks(*cases, length=length)
        return make_series(self.kind, self.rng, (*cases, self.shape[0], length or self.shape[1]))

    def check(self, distances, pairs):
        want = [
            float(oracles.distance(*pair, self.metric, self.normalize, **self.params))
            for pair in pairs
        ]
        assert_allclose(distances, want, rtol=1e-6, atol=1e-7)

    def peers(self, kind, *arguments):
        found = getattr(peers, kind)(self.metric, self.normalize, self.params)
        return {name: partial(peer, *arguments) for name, peer in found.items()}
