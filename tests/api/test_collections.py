"""Whole series against each other: distance, pairwise, gram and neighbors."""

import numpy as np
import oracles
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist, squareform

import fastsim as fs
from fastsim.measures.table import METRICS


def having(trait):
    return [name for name in MULTICHANNEL if getattr(METRICS[name], trait)]


MULTICHANNEL = [name for name in METRICS if name != "tquest"]
every_metric = pytest.mark.parametrize("metric", MULTICHANNEL)
both_ways = pytest.mark.parametrize("normalize", [False, True], ids=["plain", "normalized"])
with_a_crowd = pytest.mark.parametrize("crowd", [0, 700])
needs_long_double = pytest.mark.skipif(not oracles.HAS_LONG_DOUBLE, reason="no long double")


def walks(*shape, seed=0):
    return 0.3 * np.random.default_rng([seed, *shape]).normal(size=shape).cumsum(axis=-1)


def usual(metric):
    """Parameters that suit any data, and that keep `matrix` from being plain Euclidean."""
    params = {"mahalanobis": {"shrinkage": 0.1}, "matrix": {"ord": 2}, "minkowski": {"p": 3}}
    return {"epsilon": 0.4} if metric in oracles.COUNTING else params.get(metric, {})


def assert_nearest(found, limits, k, skip_self=False):
    """The neighbours are the best on some matrix within `limits`, so near-ties may swap."""
    low, high = np.array(limits)
    assert found.index.shape == (len(low), k)
    assert (np.diff(found.distance) >= 0).all(), "not nearest first"
    rows = np.arange(len(low))
    if skip_self:
        low[rows, rows] = high[rows, rows] = np.inf
    for index, distance in zip(found.index.T, found.distance.T, strict=True):
        oracles.assert_within(distance, (low[rows, index], high[rows, index]))
        assert (low[rows, index] <= high.min(axis=1)).all(), "a nearer case was missed"
        low[rows, index] = high[rows, index] = np.inf


def check(X, Y, metric, normalize=False, **params):
    """Test `pairwise` and `neighbors` against the oracle, and return the matrix."""
    reference = X if Y is None else Y
    known = params if "cov" in params else oracles.fitted(reference, metric, normalize) | params
    limits = oracles.pair_bounds(X, reference, metric, normalize, **known)
    got = fs.pairwise(X, Y, metric, normalize=normalize, **params)
    oracles.assert_within(got, limits)
    k = min(3, len(reference))
    found = fs.neighbors(X, Y, metric, k=k, normalize=normalize, **params)
    assert_nearest(found, limits, k, skip_self=Y is None)
    assert found.distance.dtype == got.dtype
    return got


# Known answers, alone and among enough other cases to take the fast paths


def among(cases, crowd, level=50):
    cases = np.asarray(cases)
    others = level + np.random.default_rng(0).uniform(0, 100, (crowd, cases.shape[1]))
    return np.vstack([cases, others.astype(cases.dtype)])


@with_a_crowd
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "linear", "matrix"])
def test_a_small_step_on_a_large_offset_and_unsigned_integers(path, crowd, metric):
    X = among([[1e9, 0], [1e9 + 1, 0]], crowd)
    assert fs.distance(X[0], X[1], metric) == 1
    assert fs.pairwise(X, metric=metric)[0, 1] == pytest.approx(1, rel=1e-8)
    assert fs.neighbors(X, metric=metric).distance[:2, 0].tolist() == [1, 1]
    X = among(np.uint8([[0], [200]]), crowd)
    assert fs.distance(X[0], X[1], metric) == fs.distance(X[1], X[0], metric) == 200
    assert_allclose(fs.pairwise(X, X.copy(), metric)[:2, :2], [[0, 200], [200, 0]], rtol=1e-8)


@with_a_crowd
def test_duplicates_and_ties(path, crowd):
    found = fs.neighbors(among([[2, 5], [2, 5], [2, 8]], crowd))
    assert found.index[:3, 0].tolist() == [1, 0, 0]
    assert found.distance[:3, 0].tolist() == [0, 0, 3]
    assert fs.neighbors(among([[1, 1]], crowd), among([[0, 0], [2, 2]], crowd)).index[0, 0] == 0


@with_a_crowd
@pytest.mark.parametrize(("metric", "flat"), [("correlation", 3), ("cosine", 0)])
def test_flat_series(path, crowd, metric, flat):
    X = among([[flat] * 3, [1, 2, 4], [2 * flat] * 3], crowd)
    assert fs.distance(X[0], X[1], metric) == 1
    assert_allclose(fs.pairwise(X, metric=metric)[0, :3], [0, 1, 0], rtol=1e-8)


@pytest.mark.parametrize("copies", [1, 200])
def test_mahalanobis_known_values(path, copies):
    X = np.tile([[0, 0], [1, 0], [0, 2], [3, 1]], (copies, 1))
    want = np.sqrt(0.5 * (4 * copies - 1) / (3 * copies))  # copies change only the divisor
    for Y in (None, X):
        assert fs.pairwise(X, Y, "mahalanobis")[0, 1] == pytest.approx(want, rel=1e-8)
    line = np.tile([[0, 0], [1, 2], [2, 4], [3, 6]], (copies, 1))
    with pytest.raises(ValueError, match=r"singular.*cov=.*shrinkage="):
        fs.pairwise(line, metric="mahalanobis")


def test_mahalanobis_does_not_magnify_rounding_errors():
    X = walks(60, 32)
    X = fs.transform((X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True), keep=5)
    assert 0 < X[:, 0].std() < 1e-14
    with pytest.raises(ValueError, match="singular"):
        fs.pairwise(X, metric="mahalanobis")


# Every measure against its oracle


@every_metric
@both_ways
@pytest.mark.parametrize("channels", [(), (3,)], ids=["one channel", "three"])
def test_every_measure(path, metric, normalize, channels):
    X, Y = walks(5, *channels, 13), walks(19, *channels, 13)
    if not channels and (
        metric in ("eigenvectors", "eros") or (metric == "covariance" and normalize)
    ):
        with pytest.raises(ValueError, match="compares channels"):
            fs.pairwise(X, Y, metric, normalize=normalize)
        return
    got = check(X, Y, metric, normalize, **usual(metric))
    params = oracles.fitted(Y, metric, normalize) | usual(metric)
    params = {name: np.asarray(value, float)[()] for name, value in params.items()}
    one = fs.distance(X[1], Y[2], metric, normalize=normalize, **params)
    assert one == pytest.approx(got[1, 2], rel=1e-7, abs=1e-12)


@every_metric
@both_ways
def test_a_set_against_itself(path, metric, normalize):
    X, how = walks(75, 2, 11), {"metric": metric, "normalize": normalize, **usual(metric)}
    X[70] = X[3]
    square = fs.pairwise(X, **how)
    assert_array_equal(square, square.T)
    assert_allclose(square, fs.pairwise(X, X.copy(), **how), rtol=1e-8, atol=1e-12)
    assert_array_equal(square, fs.pairwise(X, workers=1, **how))
    if metric != "similb":
        assert not np.diag(square).any()
        assert square[3, 70] == 0
    condensed = fs.pairwise(X, condensed=True, **how)
    assert_array_equal(condensed, squareform(square, checks=False))
    assert linkage(condensed, "average").shape == (74, 4)
    slack = 2e-8 * abs(square) + 1e-12
    assert_nearest(fs.neighbors(X, k=4, **how), (square - slack, square + slack), 4, True)


@every_metric
def test_one_against_many_and_many_against_one(path, metric):
    one, many, params = walks(1, 2, 9), walks(131, 2, 9), usual(metric)
    if metric == "mahalanobis":
        params = {"cov": np.eye(18) + 0.5}
    check(one, many, metric, **params)
    check(many, one, metric, **params)


@every_metric
@both_ways
@pytest.mark.parametrize("shape", [(7, 9, 1100), (61, 55, 30)], ids=["few and long", "many"])
def test_either_side_of_few_and_the_input_is_left_alone(metric, normalize, shape):
    rows, columns, length = shape
    X, Y, params = walks(rows, 2, length), walks(columns, 2, length, seed=1), usual(metric)
    Y[3], Y[-1] = X[-1], X[0] + 1e-7
    if metric in (*oracles.ELASTIC, "sbd", "dissim", "mahalanobis"):  # their oracles are slow
        X, Y = X[:, :, :9].copy(), Y[:, :, :9].copy()
    before = X.copy(), Y.copy()
    check(X, Y, metric, normalize, **params)
    assert_array_equal(X, before[0])
    assert_array_equal(Y, before[1])


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("flat_in", ["X", "Y", "both"])
def test_a_flat_channel_on_either_side(path, metric, flat_in):
    X, Y = walks(5, 2, 8), walks(7, 2, 8)
    X[1, :, 0] = 0  # not flat, though it starts at 0
    for name, cases in ("X", X), ("Y", Y):
        if flat_in in (name, "both"):
            cases[2, 1] = cases[3] = 0
    check(X, Y, metric)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_condensed_across_several_blocks_of_columns(dtype, step):
    X = walks(1100, 3)
    out = np.zeros(step * 1100 * 1099 // 2, dtype)[::step]
    assert fs.pairwise(X, condensed=True, out=out) is out
    assert_allclose(out, pdist(X), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
@pytest.mark.parametrize("rows", [None, 1, 40], ids=["itself", "one", "some"])
def test_mirrored_and_transposed_blocks(dtype, step, rows):
    Y = walks(1100, 3)
    X = Y if rows is None else walks(rows, 3)
    out = np.zeros((len(X), step * 1100), dtype)[:, ::step]
    fs.pairwise(X, None if rows is None else Y, out=out)
    assert_allclose(out, cdist(X, Y), rtol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_a_twin_beside_a_flat_case_loses_the_tie(metric):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(16_000, 63))
    Y[-1], Y[-2], X = Y[0], 0, Y[0] + 0.1 * rng.normal(size=(20, 63))
    assert not fs.neighbors(X, Y, metric).index.any()


def test_a_twin_among_unequal_lengths_loses_the_tie():
    rng = np.random.default_rng(0)
    Y = list(rng.normal(size=(1100, 60)))
    Y[-1], Y[1], X = Y[0], Y[1][:55], Y[0] + 0.1 * rng.normal(size=(100, 60))
    assert not fs.neighbors(X, Y, "dtw", radius=8).index.any()


def test_a_dot_product_that_overflows_keeps_its_sign(path):
    X = np.random.default_rng(0).normal(size=(9, 64))
    assert_array_equal(fs.gram(X * 1e160, kernel="sigmoid"), np.sign(X @ X.T))
    assert_array_equal(fs.gram(X * 1e160, kernel="linear"), np.sign(X @ X.T) * np.inf)


def test_whitening_deeper_than_one_pass():
    rng = np.random.default_rng(0)
    factor, (X, Y) = rng.normal(size=(300, 300)), walks(2, 70, 300)
    cov = factor @ factor.T / 300 + np.eye(300)
    want = cdist(X[:9], Y, "mahalanobis", VI=np.linalg.inv(cov))
    assert_allclose(fs.pairwise(X, Y, "mahalanobis", cov=cov)[:9], want, rtol=1e-8)


@pytest.mark.parametrize("queries", [3, 150])
def test_the_lowest_index_wins_where_a_kernel_saturates(path, queries):
    X, Y = 100 + walks(queries, 8), 100 + walks(700, 8)
    found = fs.neighbors(X, Y, "sigmoid", k=4)
    assert_array_equal(found.distance, 0)
    assert_array_equal(found.index, np.tile(np.arange(4), (queries, 1)))


HARD = {
    "float32": lambda X: X.astype(np.float32),
    "float32 offset": lambda X: (X + 1e3).astype(np.float32),
    "offset": lambda X: X + 1e9,
    "near twins": lambda X: X[np.arange(len(X)) % 2] + 1e-4 * X,
    "tiny": lambda X: X * 1e-30,
    "huge": lambda X: X * 1e30,
    "one loud case": lambda X: X * np.where(np.arange(len(X)) == 7, 1e12, 1)[:, None, None],
}


@needs_long_double
@every_metric
@both_ways
@pytest.mark.parametrize("change", HARD.values(), ids=HARD)
@pytest.mark.parametrize("path", ["default", "fast"], indirect=True)
def test_hard_data(path, metric, normalize, change):
    X = change(walks(23, 3, 10))
    got = check(X[:5], X[4:], metric, normalize, **usual(metric))
    assert got.dtype == X.dtype


@needs_long_double
@pytest.mark.parametrize("metric", ["similb_kernel", "polynomial", "sigmoid"])
@pytest.mark.parametrize("change", HARD.values(), ids=HARD)
def test_hard_data_in_a_few_long_series(metric, change):
    X = change(walks(19, 1, 2100))
    check(X[:9], X[8:], metric)


@needs_long_double
@pytest.mark.parametrize("metric", ["similb_kernel", "polynomial"])
def test_a_few_twins_on_an_offset_meet_series_without_it(metric):
    X, Y = walks(9, 2100), walks(10, 2100)
    X[:4] += 1e3 * np.arange(2100)
    Y[0] = X[0] + 1e-3 * Y[0]
    check(X, Y, metric)


@needs_long_double
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "rbf"])
@pytest.mark.parametrize("change", HARD.values(), ids=HARD)
@pytest.mark.parametrize("path", ["fast"], indirect=True)
def test_hard_data_in_short_series(path, metric, change):
    X = change(walks(23, 2, 4))
    X[5], X[6, 0] = 0, 0
    check(X[:9], X[4:], metric)


@every_metric
@pytest.mark.parametrize("gap", [[np.nan], [np.inf], [-np.inf, np.inf]], ids=str)
@pytest.mark.parametrize("few", [1, 7])
def test_a_gap_among_many_cases_is_named(metric, gap, few):
    X, Y = walks(few, 2, 9), walks(300, 2, 9)
    params = {"cov": np.eye(18)} if metric == "mahalanobis" else usual(metric)
    Y[217, 1, 4 : 4 + len(gap)], Y[0] = gap, X[0]
    for call in fs.pairwise, fs.neighbors:
        for name, sides in ("Y", (X, Y)), ("X", (Y, X)):
            with pytest.raises(ValueError, match=rf"{name}\[217\] has a gap .* 4 of channel 1"):
                call(*sides, metric, **params)


@pytest.mark.parametrize("p", [1.5, 3, 7, 30])
@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_no_power_hides_a_gap_or_an_overflow(path, p, gap):
    with pytest.raises(ValueError, match=r"X\[0\] has a gap"):
        fs.pairwise(np.array([[1, gap, 3]]), np.zeros((1, 3)), "minkowski", p=p)
    x, y = np.array([1e308, 1]), np.array([-1e308, 0])
    assert fs.distance(x, y, "minkowski", p=p) == np.inf
    assert fs.pairwise([x], [y], "minkowski", p=p) == fs.profile(x, y, "minkowski", p=p) == np.inf


def test_a_whitened_difference_that_overflows_is_infinite():
    found = fs.neighbors([[1e308, 0]], [[-1e308, 0]] * 2, "mahalanobis", cov=np.eye(2), k=2)
    assert (found.index.tolist(), found.distance.tolist()) == ([[0, 1]], [[np.inf] * 2])


@pytest.mark.parametrize("ord", [1, 2, np.inf])
def test_two_normalised_channels_lie_at_right_angles_or_alike(ord):
    X = walks(40, 2, 9)
    signs = np.array([np.corrcoef(case)[0, 1] > 0 for case in X])
    got = fs.pairwise(X, metric="eigenvectors", normalize=True, ord=ord)
    assert_allclose(got, (signs != signs[:, None]) * np.sqrt(2), atol=1e-12)


def test_eigenvectors_of_very_quiet_channels():
    def distance(scale):
        return fs.distance(*walks(2, 4, 50) * [[1], [scale], [scale], [scale]], "eigenvectors")

    assert distance(1e-100) == pytest.approx(distance(1e-12), rel=1e-9)


def test_a_masked_out_is_unmasked():
    X, out = walks(1100, 3), np.ma.masked_all((1100, 1100))
    assert not np.ma.is_masked(fs.pairwise(X, out=out))


@needs_long_double
@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(
    "metric",
    ["euclidean", "minkowski", "cosine", "correlation", "similb", "similb_kernel", "matrix"],
)
def test_scales_whose_squares_leave_float64(path, metric, scale):
    check(scale * walks(19, 2, 10), None, metric, **usual(metric))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "rbf"])
@pytest.mark.parametrize("queries", [2, 150])
def test_the_lowest_index_wins_among_many_ties(path, metric, queries):
    Y = np.random.default_rng(0).integers(0, 2, (301, 6))
    exact = cdist(Y[:queries], Y, {"chebyshev": "chebyshev"}.get(metric, "cityblock"))
    found = fs.neighbors(Y[:queries], Y, metric, k=9)
    assert_array_equal(found.index, exact.argsort(kind="stable")[:, :9])


def test_rbf_ranks_as_euclidean_at_any_gamma(path):
    X = walks(60, 20)
    want = fs.neighbors(X, k=3).index
    for gamma in (1e-12, 1e6):
        assert_array_equal(fs.neighbors(X, metric="rbf", k=3, gamma=gamma).index, want)


ORDS = [1, 2, np.inf, "fro"]
NORMS = [(name, {"ord": ord}) for name in ("matrix", "covariance", "eigenvectors") for ord in ORDS]
FITTED = [
    ("mahalanobis", {"shrinkage": 0.05}),
    ("mahalanobis", {"cov": np.eye(27) + 0.3}),
    ("eros", {}),
    ("eros", {"weights": [5, 2, 1]}),
]
OTHERS = [
    *(("minkowski", {"p": p}) for p in (1, 1.5, 2, 1000, np.inf)),
    *(("similb", {"scheme": scheme, "spacing": 2}) for scheme in oracles.SCHEMES),
    ("cityblock", {}),
    ("similb_kernel", {"spacing": 3}),
    ("polynomial", {"degree": 2, "gamma": 0.5, "coef0": 0}),
    ("rbf", {"gamma": 0.01}),
    ("sigmoid", {"gamma": 0.01, "coef0": -0.5}),
]


@pytest.mark.parametrize(("metric", "params"), NORMS + FITTED + OTHERS)
def test_parameters(path, metric, params):
    check(walks(3, 3, 9), walks(21, 3, 9), metric, **params)


@pytest.mark.parametrize("channels", [2, 16, 17])
@pytest.mark.parametrize(("metric", "params"), [*NORMS[1::4], ("eros", {})])
def test_either_side_of_many_channels(channels, metric, params):
    check(walks(3, channels, 600), walks(11, channels, 600), metric, **params)


@pytest.mark.parametrize("ord", ORDS)
def test_matrix_norms_of_one_channel_and_of_more_channels_than_samples(path, ord):
    check(walks(9, 7), None, "matrix", ord=ord)
    check(walks(9, 5, 3), None, "matrix", ord=ord)


@both_ways
@pytest.mark.parametrize("metric", having("takes_complex"))
def test_complex(path, metric, normalize):
    X = walks(19, 2, 12) + 1j * walks(19, 2, 12, seed=1)
    check(X, None, metric, normalize)
    check(X.real[:3], X, metric, normalize)
    assert check(X.astype(np.complex64), None, metric, normalize).dtype == np.float32


@both_ways
@pytest.mark.parametrize("metric", having("takes_unequal"))
def test_unequal_lengths(path, metric, normalize):
    X = [walks(3, length, seed=seed) for seed, length in enumerate([9, 20, 9, 14, 31, 12])]
    params = usual(metric)
    check(X, None, metric, normalize, **params)
    check(walks(2, 3, 10), X, metric, normalize, **params)
    want = oracles.distance(X[0], X[1], metric, **oracles.fitted(X[1:2], metric), **params)
    assert fs.distance(X[0], X[1], metric, **params) == pytest.approx(want)


@both_ways
@pytest.mark.parametrize("kernel", having("kernel"))
@pytest.mark.parametrize("channels", [(), (3,)], ids=["one channel", "three"])
def test_gram(path, kernel, normalize, channels):
    X = walks(37, *channels, 13)
    for A, B in [(X, None), (X[:1], X), (X, X[:1]), (X[:9] + 1e6, X + 1e6), (np.float32(X), None)]:
        got = fs.gram(A, B, kernel, normalize=normalize)
        want = oracles.gram(A, A if B is None else B, kernel, normalize)
        tolerance = 1e-4 if A.dtype == np.float32 else 1e-8
        assert got.dtype == A.dtype
        assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10)
        assert B is not None or np.array_equal(got, got.T)


@both_ways
@pytest.mark.parametrize(("metric", "params"), NORMS + FITTED)
def test_multivariate_measures_in_a_long_series(path, metric, params, normalize):
    query, series = walks(3, 9), walks(3, 150) + 100
    query += 100
    series[:, 60:69], series[1, 100] = query, np.nan
    windows = sliding_window_view(series, 9, axis=1).swapaxes(0, 1)
    clean = windows[np.isfinite(windows).all(axis=(1, 2))]
    known = oracles.fitted(clean, metric, normalize) | params
    limits = oracles.bounds(query, series, metric, normalize, **known)
    got = fs.profile(query, series, metric, normalize=normalize, **params)
    oracles.assert_within(got, limits)
    assert got[60] == 0
    matches = fs.search(query, series, metric, k=4, normalize=normalize, **params)
    oracles.assert_greedy(matches, limits, 9, k=4)


def test_a_mapped_out(path, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (70, 12))
    X[:] = walks(70, 12)
    calls = [(fs.pairwise, {}), (fs.pairwise, {"condensed": True}), (fs.gram, {"Y": X[:3]})]
    for number, (call, how) in enumerate(calls):
        want = call(X, **how)
        out = np.memmap(tmp_path / str(number), np.float32, "w+", shape=want.shape)
        assert call(X, out=out, **how) is out
        assert_allclose(out, want, rtol=1e-6)


# Other libraries, published results, and what the table of measures claims


@pytest.mark.parametrize(
    "metric",
    ["euclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation", "mahalanobis"],
)
def test_scipy_agrees(metric):
    X, Y = walks(203, 37), walks(1100, 37)
    params = {"p": 3} if metric == "minkowski" else {}
    if metric == "mahalanobis":
        X, Y = X[:, :8], Y[:, :8]
    theirs = {"VI": np.linalg.inv(np.cov(Y.T))} if metric == "mahalanobis" else params
    want = cdist(X, Y, metric, **theirs)
    assert_allclose(fs.pairwise(X, Y, metric, **params), want, rtol=1e-8)
    assert_array_equal(fs.neighbors(X, Y, metric, k=5, **params).index, want.argsort()[:, :5])


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "sigmoid"])
def test_scikit_learn_agrees(kernel):
    kernels = pytest.importorskip("sklearn.metrics").pairwise_kernels
    X, Y = walks(203, 37), walks(1100, 37)
    assert_allclose(fs.gram(X, Y, kernel), kernels(X, Y, kernel), rtol=1e-8, atol=1e-11)


UCR_ERRORS = {
    "Beef": 0.3333,
    "CBF": 0.1478,
    "Coffee": 0.0,
    "ECG200": 0.12,
    "FaceFour": 0.2159,
    "Fish": 0.2171,
    "GunPoint": 0.0867,
    "Lightning7": 0.4247,
    "SyntheticControl": 0.12,
    "Trace": 0.24,
}


@pytest.mark.parametrize("name", UCR_ERRORS)
def test_the_ucr_archives_euclidean_errors(data, name):
    folder = data / "ucr" / name
    train, test = (np.loadtxt(folder / f"{name}_{part}.tsv") for part in ("TRAIN", "TEST"))
    nearest = fs.neighbors(test[:, 1:], train[:, 1:]).index[:, 0]
    assert np.mean(train[nearest, 0] != test[:, 0]) == pytest.approx(UCR_ERRORS[name], abs=5e-5)


def varied():
    """Short series at many scales, which crowd their space enough to break a false claim."""
    return walks(90, 3, 6) * np.geomspace(0.1, 10, 90)[:, None, None]


@both_ways
@pytest.mark.parametrize("kernel", having("definite"))
def test_definite_kernels_are(kernel, normalize):
    values = np.linalg.eigvalsh(fs.gram(varied(), kernel=kernel, normalize=normalize))
    assert values[0] >= -1e-10 * values[-1]


@both_ways
@pytest.mark.parametrize("metric", having("triangle"))
def test_the_triangle_inequality(metric, normalize):
    D = fs.pairwise(varied(), metric=metric, normalize=normalize, **usual(metric))
    assert ((D[:, :, None] + D[None]).min(axis=1) * (1 + 1e-8) + 1e-12 >= D).all()


# Errors

SET = walks(6, 2, 8)
GAPPY = np.where(SET[4, 1, 5] == SET, np.nan, SET)


@pytest.mark.parametrize("call", [fs.pairwise, fs.neighbors])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"metric": "euclid"}, ValueError, "manhattan.*eros.*'euclid'"),
        ({"p": 3}, TypeError, "p=3"),
        ({"X": GAPPY}, ValueError, r"X\[4\].*index 5 of channel 1"),
        ({"Y": GAPPY}, ValueError, r"Y\[4\].*index 5 of channel 1"),
        ({"Y": np.ma.masked_invalid(GAPPY)}, ValueError, r"Y\[4\]"),
        ({"X": [1, 2, 3]}, ValueError, "X must have shape"),
        ({"X": []}, ValueError, "X is empty"),
        ({"Y": SET[:, :1]}, ValueError, "channel"),
        ({"Y": SET[..., :5]}, ValueError, "one length"),
        ({"X": [[1, 2], [1, 2, 3]]}, ValueError, "one length"),
        ({"X": SET * 1j, "metric": "manhattan"}, TypeError, "complex"),
        ({"normalize": "yes"}, TypeError, "normalize"),
        ({"workers": 0}, ValueError, "workers"),
        ({"metric": "matrix", "ord": 3}, ValueError, "ord.*3"),
        ({"metric": "eros", "weights": [1]}, ValueError, "weights"),
        ({"metric": "eros", "weights": [2, -1]}, ValueError, "weights"),
        ({"metric": "mahalanobis", "cov": np.eye(3)}, ValueError, "cov.*16"),
        ({"metric": "mahalanobis", "shrinkage": 2}, ValueError, "shrinkage"),
        ({"X": walks(99, 4), "metric": "mahalanobis", "normalize": True}, ValueError, "singular"),
        ({"X": SET[..., :1], "metric": "covariance"}, ValueError, "2 samples"),
    ],
)
def test_errors_in_common(call, arguments, error, message):
    with pytest.raises(error, match=message):
        call(**{"X": SET} | arguments)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fs.distance([1, 2], [3, 4], "mahalanobis"), ValueError, "cov="),
        (lambda: fs.distance([1, 2], [3, np.inf]), ValueError, "y has a gap.*index 1"),
        (lambda: fs.gram(SET, kernel="manhattan"), ValueError, "kernel.*rbf"),
        (lambda: fs.neighbors(SET, k=6), ValueError, "k=6"),
        (lambda: fs.neighbors(SET, k=1.0), TypeError, "k must"),
        (lambda: fs.gram(SET, metric="linear"), TypeError, "kernel="),
        (lambda: fs.neighbors(SET, 3), TypeError, "k="),
        (lambda: fs.pairwise(SET, SET, condensed=True), ValueError, "condensed"),
        (lambda: fs.pairwise(SET, out=np.empty((6, 5))), ValueError, "out.*shape"),
        (lambda: fs.pairwise(X := np.eye(3), out=X), ValueError, "overlaps"),
        (lambda: fs.pairwise(np.zeros((2_000_000, 2))), MemoryError, "32,000.0 GB.*neighbors"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
