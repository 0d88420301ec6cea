import importlib.util
import math

import numpy as np
import pytest
import ucr_suite
from dtaidistance import dtw
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.learn import KNeighborsClassifier

RADIUS = 26  # a tenth of 256; dtaidistance's window is one more


def test_matrix(race, scaled, rng):
    X = rng.standard_normal((scaled(300, 2), 256)).cumsum(axis=1)
    pairs = len(X) * (len(X) - 1) // 2
    race(
        "DTW matrix",
        lambda: fs.pairwise(X, metric="dtw", radius=RADIUS),
        {"dtaidistance": lambda: dtw.distance_matrix_fast(X, window=RADIUS + 1)},
        lambda ours, theirs: assert_allclose(ours, theirs, rtol=1e-8),
        items=pairs,
        unit="pairs",
        target=10,
        work={"operations": 4 * pairs * 256 * (2 * RADIUS + 1)},
    )


def test_nearest_on_the_ucr_sets(race, scaled, data):
    sets = []
    for folder in sorted((data / "ucr").iterdir()):
        train, test = (
            np.loadtxt(folder / f"{folder.name}_{part}.tsv")[:, 1:] for part in ("TRAIN", "TEST")
        )
        sets.append(
            (test[: scaled(len(test))].copy(), train.copy(), math.ceil(train.shape[1] / 10))
        )

    def ours():
        models = (KNeighborsClassifier(metric="dtw", metric_params={"radius": r}) for *_, r in sets)
        fitted = (
            m.fit(train, np.arange(len(train)) % 2)
            for m, (_, train, _) in zip(models, sets, strict=True)
        )
        return [m.kneighbors(test)[1][:, 0] for m, (test, _, _) in zip(fitted, sets, strict=True)]

    def by_matrix(test, train, radius):
        block = (0, len(test)), (len(test), len(test) + len(train))
        matrix = dtw.distance_matrix_fast(
            np.vstack([test, train]), window=radius + 1, block=block, compact=True
        )
        return np.reshape(matrix, (len(test), -1)).argmin(axis=1)

    race(
        "DTW 1-NN on ten UCR sets, by the estimator",
        ours,
        {"dtaidistance": lambda: [by_matrix(*each) for each in sets]},
        lambda ours, theirs: assert_array_equal(np.hstack(ours), np.hstack(theirs)),
        items=sum(len(test) * len(train) for test, train, _ in sets),
        unit="pairs",
        target=20,
    )


@pytest.mark.parametrize("kind", ["a walk", "an ECG"])
def test_best_match(race, scaled, rng, request, kind):
    if kind == "a walk":
        whole = rng.standard_normal(1_000_256).cumsum()
    else:
        leads = np.load(request.getfixturevalue("data") / "search" / "mitdb_100" / "signal.npy")
        whole = leads.T.ravel()[:1_000_256].astype(float)
    query, series = whole[:256], whole[256:][: scaled(1_000_000)]
    rivals = {"UCR cascade in numba": lambda: ucr_suite.best_match(query, series, RADIUS)}
    if importlib.util.find_spec("_ucrdtw"):
        from _ucrdtw import ucrdtw

        rivals["UCR Suite"] = lambda: ucrdtw(series, query, RADIUS / 256, False)
    race(
        f"Best DTW match in {kind}",
        lambda: fs.search(query, series, "dtw", normalize=True, radius=RADIUS)[0],
        rivals,
        lambda ours, theirs: assert_allclose([ours.start, ours.distance], theirs, rtol=1e-6),
        items=len(series),
        target=4,
    )


def test_one_pair_and_its_path(race, scaled, rng):
    x, y = rng.standard_normal((2, scaled(2000, 2))).cumsum(axis=1)
    race(
        "DTW path of one pair",
        lambda: fs.dtw_path(x, y),
        {"dtaidistance": lambda: dtw.warping_path_fast(x, y)},
        lambda ours, theirs: assert_array_equal([ours.x, ours.y], np.transpose(theirs)),
        items=len(x) * len(y),
        unit="cells",
    )


@pytest.mark.parametrize("radius", [3, 100])
def test_one_long_pair(race, scaled, rng, radius):
    x, y = rng.standard_normal((2, scaled(20_000))).cumsum(axis=1)
    race(
        f"DTW of one pair of {len(x):,} samples, radius {radius}",
        lambda: fs.distance(x, y, "dtw", radius=radius),
        {"dtaidistance": lambda: dtw.distance_fast(x, y, window=radius + 1)},
        assert_allclose,
        items=len(x) * (2 * radius + 1),
        unit="cells",
    )
