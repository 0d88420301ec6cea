"""Jobs drawn at random: any measure, call, shape and kind of series that takes a peer a moment.

An id is a seed. The corners in which such draws come closest to a peer are always run.
"""

from functools import partial

import numpy as np
import pytest
from jobs import KINDS, MULTIVARIATE, Case
from numpy.testing import assert_allclose
from peers import cdist_profile
from scipy.spatial.distance import cdist, pdist

import fastsim as fs
from fastsim.measures.table import KERNELS, METRICS

DRAWS = {"tiny": 10, "quick": 40, "full": 400}
CALLS = "pairwise", "neighbors", "itself", "condensed", "gram", "profile", "search"
IN_SCIPY = "euclidean", "cosine", "correlation", "manhattan", "chebyshev"


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(DRAWS[metafunc.config.getoption("size")]))


def draw(rng):
    """A call, a measure, and how many series or windows lie on each side."""

    def between(least, most):
        return int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))

    while True:
        call, metric, normalize = rng.choice(CALLS), rng.choice(list(METRICS)), rng.random() < 0.25
        channels = between(2, 16) if metric in MULTIVARIATE else 1
        length = channels + between(2, {"mahalanobis": 200, "dtw": 2000}.get(metric, 100_000))
        rows, columns = between(1, 30_000), between(2, 30_000)
        if call in ("profile", "search"):
            rows, columns = 1, between(1, 3_000_000)
        elif call in ("itself", "condensed"):
            rows = columns
        size = channels * length
        cost = 10 + size * {"dtw": length // 10 + 1, "minkowski": 20}.get(metric, 1)
        allowed = {"gram": KERNELS, "condensed": IN_SCIPY}.get(call)
        if (
            (allowed is None or (metric in allowed and not normalize))
            and 1e5 < rows * columns * cost < 2e8
            and (rows + columns) * size < (1e8 if rows == 1 else 1e7)
            and (channels == 1 or rows + columns < 5000)
            and rows * columns < 5e6
        ):
            kind = str(rng.choice(KINDS))
            if kind == "clipped" and metric in ("eigenvectors", "eros"):
                continue  # several flat channels leave the eigenvectors undefined
            case = Case(str(metric), normalize, rng, (channels, length), kind)
            return str(call), case, rows, columns


def mostly_agree(case, ours, theirs):
    """The peers' formulas cancel on near twins and drift on short windows, so a few may differ.

    Each has its own rule for flat windows, so on clipped series only the oracle's check counts.
    """
    assert case.kind == "clipped" or np.isclose(ours, theirs, rtol=1e-2, atol=1e-4).mean() > 0.6


def scan_job(call, case, count):
    query = case.series()
    series = case.series(length=count + query.shape[1] - 1)
    rivals = case.peers("profiles", query, series)
    if case.metric == "euclidean" and not case.normalize:
        rivals["cdist"] = partial(cdist_profile, query[0], series[0], "euclidean")
    if call == "search":
        rivals = {name: lambda peer=peer: peer().min() for name, peer in rivals.items()}

    def agree(ours, theirs):
        start, value = (ours.start[0], ours.distance[0]) if call == "search" else (0, ours[0])
        case.check([value], [(query, series[:, start : start + query.shape[1]])])
        if call == "search":
            assert value == pytest.approx(
                fs.profile(query, series, case.metric, **case.options).min(), rel=1e-7, abs=1e-12
            )
        else:
            mostly_agree(case, ours, theirs)

    return partial(getattr(fs, call), query, series, case.metric, **case.options), rivals, agree


def collection_job(call, case, rows, columns):
    X = case.series(rows)
    Y = None if call in ("itself", "condensed") else case.series(columns)
    right, alias = X if Y is None else Y, case.metric.replace("manhattan", "cityblock")
    rivals = case.peers("grams" if call == "gram" else "matrices", X, right)
    if call == "condensed":
        rivals = {"pdist": partial(pdist, X[:, 0], alias)}
    elif case.metric in IN_SCIPY and not case.normalize:
        rivals["cdist"] = partial(cdist, X[:, 0], right[:, 0], alias)
    if call == "neighbors":
        rivals = {name: lambda peer=peer: peer().min(axis=1) for name, peer in rivals.items()}

    def agree(ours, theirs):
        if call == "neighbors":
            case.check(ours.distance[0], [(X[0], Y[ours.index[0, 0]])])
            mostly_agree(case, ours.distance[:, 0], theirs)
        elif call in ("gram", "condensed"):
            assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)
        else:
            case.check([ours[0, 1]], [(X[0], right[1])])
            mostly_agree(case, ours, theirs)

    ours = {
        "neighbors": fs.neighbors,
        "gram": fs.gram,
        "condensed": partial(fs.pairwise, condensed=True),
    }.get(call, fs.pairwise)
    return partial(ours, X, Y, case.metric, **case.options), rivals, agree


def run(race, call, case, rows, columns, **notes):
    channels, length = case.shape
    shape = f"{channels} × " * (channels > 1) + f"{length:,}"
    if call in ("profile", "search"):
        job, label = scan_job(call, case, columns), f"{columns:,} windows of {shape}"
    else:
        job, label = collection_job(call, case, rows, columns), f"{columns:,} series of {shape}"
        label = label if call in ("itself", "condensed") else f"{rows:,} × {label}"
    name = {"itself": "pairwise", "condensed": "pairwise, condensed"}.get(call, call)
    label += f" ({case.kind})" * (case.kind != "walks")
    with np.errstate(invalid="ignore", divide="ignore"):  # the peers divide by a flat window's 0
        race(f"{name}: {case.name}, {label}", *job, items=rows * columns, unit="pairs", **notes)


def test_a_random_job(race, seed):
    run(race, *draw(np.random.default_rng(seed)), drawn=True)


@pytest.mark.parametrize(
    ("call", "metric", "rows", "columns", "length"),
    [
        ("pairwise", "similb_kernel", 100, 100, 5000),
        ("pairwise", "similb_kernel", 8, 8, 100_000),
        ("pairwise", "similb_kernel", 30, 30, 20_000),
        ("neighbors", "similb_kernel", 10, 10_000, 128),
        ("neighbors", "sigmoid", 10, 10_000, 128),
        ("neighbors", "chebyshev", 1, 100_000, 8),
        ("neighbors", "cosine", 6000, 1, 144),
        ("neighbors", "mahalanobis", 6000, 4, 38),
        ("neighbors", "dtw", 4, 4, 2000),
        ("neighbors", "dtw", 2000, 1, 128),
        ("condensed", "manhattan", 300, 300, 8),
        ("search", "manhattan", 1, 300_000, 3),
    ],
)
def test_a_hard_corner(race, scaled, rng, call, metric, rows, columns, length):
    longest = max(rows, columns, length)
    rows, columns, length = (
        max(scaled(n), 3) if n == longest else n for n in (rows, columns, length)
    )
    run(race, call, Case(metric, False, rng, (1, length)), rows, columns)
