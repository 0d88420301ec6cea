from functools import partial

import numpy as np
import peers
import pytest
import pywt
import scipy.fft
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neighbors import NearestNeighbors

import fastsim as fs

GAMMA = 1e-4
JOBS = {
    "euclidean": (fs.pairwise, {"scikit-learn": euclidean_distances}, 1.4),
    "rbf gram": (
        partial(fs.gram, gamma=GAMMA),
        {"scikit-learn": partial(rbf_kernel, gamma=GAMMA)},
        1.3,
    ),
    "manhattan": (
        partial(fs.pairwise, metric="manhattan"),
        {"cdist": partial(cdist, metric="cityblock")},
        6,
    ),
    "chebyshev": (
        partial(fs.pairwise, metric="chebyshev"),
        {"cdist": partial(cdist, metric="chebyshev")},
        5,
    ),
    "similb": (partial(fs.pairwise, metric="similb"), {"blocked NumPy": peers.similb_matrix}, 5),
}
WORK = {"manhattan": {"operations": 2}, "chebyshev": {"operations": 2}, "similb": {"roots": 1}}


@pytest.fixture
def walks(scaled, rng):
    return rng.standard_normal((2, scaled(3000, 2), 256)).cumsum(axis=2)


@pytest.mark.parametrize("job", JOBS)
def test_matrix(race, walks, job):
    ours, rivals, target = JOBS[job]
    race(
        f"Matrix: {job}",
        partial(ours, *walks),
        {name: partial(peer, *walks) for name, peer in rivals.items()},
        partial(assert_allclose, rtol=1e-8),
        items=walks.shape[1] ** 2,
        unit="pairs",
        target=target,
        work={
            kind: each * walks[0].size * walks.shape[1]
            for kind, each in WORK.get(job, {"operations": 1}).items()
        },
    )


def test_5_nearest(race, walks):
    X, Y = walks
    race(
        "5 nearest neighbours",
        lambda: fs.neighbors(X, Y, k=5),
        {"scikit-learn": lambda: NearestNeighbors(algorithm="brute").fit(Y).kneighbors(X)},
        lambda ours, theirs: assert_array_equal(ours.index, theirs[1]),
        items=len(X) ** 2,
        unit="pairs",
        target=1.5,
        work={"operations": X.size * len(Y) / 2},
    )


@pytest.mark.parametrize("kind", ["dft", "dwt"])
def test_transform(race, walks, kind):
    X = walks[0]
    rivals = {
        "dft": {"SciPy": lambda: scipy.fft.rfft(X, norm="ortho")},
        "dwt": {"PyWavelets": lambda: np.hstack(pywt.wavedec(X, "haar", "periodization"))},
    }

    def agree(ours, theirs):
        if kind == "dft":  # each frequency between the first and the last stands for two
            ours, theirs = ours[:, 1:-1], np.sqrt(2) * theirs.view(float)[:, 2:-2]
        assert_allclose(ours, theirs, atol=1e-9)

    race(
        f"transform: {kind}",
        lambda: fs.transform(X, kind),
        rivals[kind],
        agree,
        items=X.size,
    )
