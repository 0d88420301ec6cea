"""Sizes, shapes and types that nobody tuned for."""

from functools import partial

import numpy as np
import oracles
import peers
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import cosine_distances, euclidean_distances

import fastsim as fs
from fastsim.runtime.pool import usable_cores

JOBS = {
    "z-normalised profile": (fs.profile, "euclidean", True),
    "z-normalised search": (fs.search, "euclidean", True),
    "Manhattan profile": (fs.profile, "manhattan", False),
}
every_job = pytest.mark.parametrize("job", JOBS)


def walk(rng, *shape):
    values = rng.standard_normal(shape)
    return values.cumsum(axis=-1, out=values)


def by_channel(profile, query, series):
    pairs = zip(np.atleast_2d(query), np.atleast_2d(series), strict=True)
    return np.sqrt(sum(profile(*pair) ** 2 for pair in pairs))


def scan(race, job, label, query, series, *, with_peer=True, options=(), **notes):
    call, metric, normalize = JOBS[job]
    length, rivals = query.shape[-1], {}
    tolerance = 1e-4 if series.dtype == np.float32 else 1e-8
    if with_peer and normalize:
        peer = (
            partial(by_channel, peers.normalized_profile)
            if series.ndim > 1
            else peers.normalized_profile
        )
        rivals["oaconvolve + bottleneck"] = lambda: peer(
            query.astype(float), series.astype(float, copy=False)
        )
    elif with_peer and series.ndim == 1 and query.size * series.size < 2e9:
        rivals["cdist"] = lambda: peers.cdist_profile(query, series, "cityblock")

    def agree(ours, theirs=None):
        starts = (
            ours.start[:3]
            if call is fs.search
            else np.flatnonzero(np.isfinite(ours[:9999]))[[0, -1]]
        )
        values = ours.distance[:3] if call is fs.search else ours[starts]
        want = [
            float(oracles.distance(query, series[..., i : i + length], metric, normalize))
            for i in starts
        ]
        assert_allclose(values, want, rtol=tolerance, atol=1e-9)
        assert len(values)
        if call is fs.search:
            profile = fs.profile(query, series, metric, normalize=normalize)
            assert_allclose(values[0], profile.min(), rtol=tolerance, atol=1e-9)
        if theirs is not None:
            # The FFT peer's running sums drift on a long walk, most of all in short windows.
            got, want = (values, theirs[starts]) if call is fs.search else (ours, theirs)
            assert np.mean(np.isclose(got, want, rtol=1e-2, atol=0.05)) > 0.6

    ours = partial(call, query, series, metric, normalize=normalize, **dict(options))
    race(f"{job}: {label}", ours, rivals, agree, items=series.size, **notes)


@every_job
@pytest.mark.parametrize("power", range(2, 9))
def test_length(race, scaled, rng, job, power):
    if 10**power > scaled(10**8):
        pytest.skip("too long for this size")
    query, series = walk(rng, min(256, 10**power // 10)), walk(rng, 10**power)
    notes = {"figure": "length", "curve": job, "x": 10**power}
    scan(race, job, f"1e{power} samples", query, series, with_peer=power < 8, **notes)


@every_job
@pytest.mark.parametrize("length", [3, 16, 100, 1000, 10_000, 100_000])
def test_query_length(race, scaled, rng, job, length):
    if 2 * length > scaled(1_000_000):
        pytest.skip("too long for this size")
    notes = {"figure": "query length", "curve": job, "x": length}
    scan(
        race, job, f"query of {length:,}", walk(rng, length), walk(rng, scaled(1_000_000)), **notes
    )


@every_job
@pytest.mark.parametrize("workers", [n for n in (1, 2, 4, 8, 16, 32, 64) if n <= usable_cores()])
def test_threads(race, scaled, rng, job, workers):
    query, series = walk(rng, 256), walk(rng, scaled(8_000_000))
    notes = {"figure": "threads", "curve": job, "x": workers}
    scan(
        race,
        job,
        f"{workers} thread(s)",
        query,
        series,
        with_peer=False,
        options={"workers": workers},
        **notes,
    )


@every_job
@pytest.mark.parametrize("channels", [2, 8, 64])
def test_channels(race, scaled, rng, job, channels):
    series = walk(rng, channels, max(scaled(2_000_000) // channels, 500))
    scan(race, job, f"{channels} channels", walk(rng, channels, 128), series)


@every_job
@pytest.mark.parametrize(
    "form", ["float64", "float32", "int16", "strided", "gaps", "offset", "steps"]
)
def test_forms(race, scaled, rng, job, form):
    query, series = walk(rng, 256), walk(rng, scaled(2_000_000))
    if form in ("float32", "int16"):
        query, series = ((8 * each).astype(form) for each in (query, series))
    elif form == "strided":
        series = np.repeat(series, 3)[::3]
    elif form == "gaps":
        series[rng.integers(len(series), size=len(series) // 500)] = np.nan
    elif form == "offset":
        query, series = query + 1e9, series + 1e9
    elif form == "steps":
        series = np.round(series / 30)
    # The FFT peer gives wrong answers on the others.
    scan(race, job, form, query, series, with_peer=form not in ("gaps", "offset", "steps"))


@pytest.mark.parametrize("k", [100, 10_000])
def test_many_matches(race, scaled, rng, k):
    query, series = walk(rng, 128), walk(rng, scaled(4_000_000))
    scan(race, "z-normalised search", f"k = {k:,}", query, series, options={"k": k})


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("call", ["pairwise", "neighbors"])
@pytest.mark.parametrize(
    "shape",
    [
        (1, 100_000, 128),
        (100_000, 1, 128),
        (20, 20_000, 128),
        (3000, 3000, 3),
        (10, 10_000, 128),
        (1, 100_000, 8),
        (8, 8, 100_000),
        (30, 30, 20_000),
        (100, 100, 64),
    ],
    ids=str,
)
def test_collection_shapes(race, scaled, rng, metric, call, shape):
    longest = int(np.argmax(shape))
    rows, columns, length = (
        scaled(n) if i == longest and n > 100 else n for i, n in enumerate(shape)
    )
    X, Y = walk(rng, rows, length), walk(rng, columns, length)
    reduce = partial(np.min, axis=1, keepdims=True) if call == "neighbors" else np.asarray
    rivals = {"cdist": lambda: reduce(cdist(X, Y, metric.replace("manhattan", "cityblock")))}
    if by_products := {"euclidean": euclidean_distances, "cosine": cosine_distances}.get(metric):
        rivals["scikit-learn"] = lambda: reduce(by_products(X, Y))
    race(
        f"{call}: {metric}, {rows:,} × {columns:,} series of {length:,}",
        lambda: getattr(fs, call)(X, Y, metric),
        rivals,
        lambda ours, theirs: assert_allclose(getattr(ours, "distance", ours), theirs, 1e-6, 1e-12),
        items=rows * columns,
        unit="pairs",
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shape", [(1000, 4), (1000, 64), (50, 5000)], ids=str)
def test_condensed(race, scaled, rng, metric, shape):
    X = walk(rng, scaled(shape[0], 2), shape[1])
    race(
        f"pairwise, condensed: {metric}, {len(X):,} series of {shape[1]:,}",
        lambda: fs.pairwise(X, metric=metric, condensed=True),
        {"pdist": lambda: pdist(X, metric)},
        partial(assert_allclose, rtol=1e-8, atol=1e-12),
        items=len(X) * (len(X) - 1) // 2,
        unit="pairs",
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_one_long_pair(race, scaled, rng, metric):
    x, y = walk(rng, 2, scaled(1_000_000))
    race(
        f"distance: {metric}, {len(x):,} samples",
        lambda: fs.distance(x, y, metric),
        {"cdist": lambda: cdist(x[None], y[None], metric.replace("manhattan", "cityblock"))[0, 0]},
        partial(assert_allclose, rtol=1e-6),
        items=len(x),
    )


Q, T = np.array([1.0, 3, 2, 5]), np.array([4.0, 0, 1, 3, 2, 5, 0, 2])
X = np.array([Q, T[:4], T[4:]])
TINY = {
    "psi": (lambda: fs.psi(Q)[1], 7),
    "similb": (lambda: fs.similb(Q, Q), float(oracles.similb(Q, Q))),
    "similb_kernel": (lambda: fs.similb_kernel(Q, Q), 1),
    "correlation": (lambda: fs.correlation(Q, -Q), -1),
    "profile": (lambda: fs.profile(Q, T, normalize=True)[2], 0),
    "search": (lambda: fs.search(Q, T, normalize=True).start[0], 2),
    "distance": (lambda: fs.distance(Q, T[:4], "manhattan"), 9),
    "pairwise": (lambda: fs.pairwise(X, metric="manhattan")[0, 1], 9),
    "neighbors": (lambda: fs.neighbors(X).index[0, 0], 2),
}


@pytest.mark.parametrize("call", TINY)
def test_a_tiny_call(race, call):
    ours, want = TINY[call]
    race(
        f"A tiny {call}", ours, {}, lambda ours: assert_allclose(ours, want), items=1, unit="calls"
    )
