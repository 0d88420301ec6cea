"""A function or a `Measure` works wherever a name does."""

import functools

import dask.array
import numba
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore

import fastsim as fs
from fastsim.learn import KNeighborsClassifier

GAIN = 1.0
RNG = np.random.default_rng(0)
CASES, SERIES = RNG.standard_normal((40, 2, 12)), RNG.standard_normal((2, 300))


def lopsided(x, y, weight=2.0):
    """Neither symmetric nor positive, so that no shortcut goes unseen."""
    return (weight * np.maximum(x - y, 0) + np.maximum(y - x, 0)).sum() - 9


def in_place(x, y, weight=2.0):
    x -= y
    return (weight * np.maximum(x, 0) + np.maximum(-x, 0)).sum() - 9


class Lopsided(fs.Measure):
    def __init__(self, weight=2.0):
        self.weight = weight

    def features(self, x):
        return {"samples": x}

    def compare(self, x, y):
        return lopsided(x["samples"], y["samples"], self.weight)


COMPILED = numba.njit(lopsided)


class Compiled(fs.Measure):
    compare = staticmethod(COMPILED)


METRICS = {
    "function": lopsided,
    "compiled": COMPILED,
    "changes its input": in_place,
    "class": Lopsided,
    "instance": Lopsided(),
    "compiled compare": Compiled(),
}
every_metric = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)


def matrix(X, Y, normalize=False, **params):
    X, Y = (zscore(each, axis=-1) if normalize else each for each in (X, Y))
    return np.array([[lopsided(x, y, **params) for y in Y] for x in X])


@every_metric
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("channels", [0, slice(None)])
def test_scans(path, metric, normalize, channels):
    query, series = CASES[0, channels], SERIES[channels].copy()
    series[..., 100] = np.nan
    windows = np.moveaxis(sliding_window_view(series, 12, axis=-1), -2, 0)
    expected = np.nan_to_num(matrix([query], windows, normalize)[0], nan=np.inf)
    assert_allclose(fs.profile(query, series, metric, normalize=normalize), expected)
    found = fs.search(query, series, metric, k=5, exclusion=1, normalize=normalize)
    assert_array_equal(found.start, expected.argsort()[:5])
    options = {"max_distance": found.distance[-1], "exclusion": 1, "normalize": normalize}
    watched = fs.watch(query, np.split(series, 6, axis=-1), metric, **options)
    assert [each.start for each in watched] == sorted(found.start)


@every_metric
@pytest.mark.parametrize("count", [1, 40])
def test_collections(path, metric, count):
    X, before = CASES[:count] + 0.5, CASES.copy()
    expected = matrix(X, CASES)
    assert_allclose(fs.pairwise(X, CASES, metric), expected)
    assert_allclose(fs.gram(X, CASES, metric), expected)
    assert_allclose(fs.pairwise(CASES, metric=metric), matrix(CASES, CASES))
    assert_array_equal(fs.neighbors(X, CASES, metric, k=3).index, expected.argsort()[:, :3])
    assert fs.distance(X[0], CASES[1], metric) == pytest.approx(expected[0, 1])
    model = KNeighborsClassifier(metric=metric).fit(CASES, np.arange(40) % 3)
    assert_array_equal(model.predict(X), expected.argmin(axis=1) % 3)
    assert_array_equal(CASES, before)


@pytest.mark.parametrize("metric", [lopsided, COMPILED, Lopsided])
def test_dask(metric):
    cases, series = dask.array.from_array(CASES, 15), dask.array.from_array(SERIES, 100)
    assert_allclose(fs.pairwise(cases, metric=metric), matrix(CASES, CASES))
    assert_array_equal(
        fs.neighbors(cases, None, metric).index, fs.neighbors(CASES, None, metric).index
    )
    assert_allclose(fs.profile(CASES[0], series, metric), fs.profile(CASES[0], SERIES, metric))


@pytest.mark.parametrize("metric", [lopsided, COMPILED, Lopsided])
def test_keywords_reach_the_measure(metric):
    expected = matrix(CASES, CASES, weight=3.0)
    assert_allclose(fs.pairwise(CASES, metric=metric, weight=3.0), expected)
    with pytest.raises(TypeError, match="height"):
        fs.pairwise(CASES, metric=metric, height=3.0)


def test_a_partial_of_a_compiled_function_stays_compiled():
    found = fs.neighbors(CASES[:2], CASES, functools.partial(COMPILED, weight=3.0))
    assert_allclose(found.distance[:, 0], matrix(CASES[:2], CASES, weight=3.0).min(axis=1))
    assert found.metric == "lopsided"


def test_an_asymmetry_in_one_case_is_kept():
    def metric(x, y):
        return abs(x - y).sum() + (x[0] > 50)

    X = CASES[:, 0].copy()
    X[30, 0] = 99
    assert_allclose(fs.pairwise(X, metric=metric), cdist(X, X, metric))


def test_condensed_calls_a_function_for_half_of_the_pairs():
    calls, X = [], RNG.standard_normal((300, 4))
    found = fs.pairwise(X, metric=lambda x, y: calls.append(1) or abs(x - y).sum(), condensed=True)
    assert_allclose(found, pdist(X, "cityblock"))
    assert len(calls) < 1.3 * found.size


def test_declared_types_hold():
    @numba.njit("int64(float64[:], float64[:], float64)")
    def metric(x, y, power):
        return 100 * abs(x[0] - y[0]) * 2**-power

    X = CASES[:, 0]
    assert_array_equal(fs.pairwise(X, X, metric, power=2), cdist(X, X, metric, power=2))


def test_a_changed_global_is_seen(monkeypatch):
    metric = numba.njit(lambda x, y: GAIN * x[0])
    assert fs.distance([3], [0], metric) == 3
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    assert fs.distance([3], [0], metric) == 6


@numba.njit
def recursive(x, y):
    if len(x) == 0:
        return 0.0
    return x[0] + recursive(x[1:], y)


BY_KEYWORD = functools.partial(numba.njit(lambda x, y, *, gain: gain * x.sum()), gain=1)


@pytest.mark.parametrize("metric", [recursive, BY_KEYWORD])
def test_what_numba_cannot_call_in_a_loop(metric):
    assert_array_equal(fs.pairwise([[1, 2], [5]], metric=metric), [[3, 3], [5, 5]])


def subtracts(x, y):
    x -= y
    return x[0]


def writes_through_flat(x, y):
    difference = x[0] - y[0]
    y.flat[0] = 0
    return difference


@pytest.mark.parametrize("function", [subtracts, writes_through_flat])
def test_a_compiled_function_cannot_change_the_data(function):
    X = CASES[:, 0].copy()
    assert_allclose(fs.pairwise(X, X, numba.njit(function)), X[:, :1] - X[:, 0])
    assert_array_equal(X, CASES[:, 0])


def test_a_function_may_call_fastsim_with_another():
    def outer(x, y):
        return fs.pairwise(np.ones((70, 2)), np.ones((60, 2)), lambda a, b: 1.0, workers=2).sum()

    assert fs.distance([1], [2], outer) == 4200


def test_fit_leaves_nothing_behind_and_has_one_pass():
    class Keeps(fs.Measure):
        def __init__(self, passes):
            self.passes, self.kept = passes, []

        def fit(self, series):
            for _ in range(self.passes):
                self.kept.extend(np.array(series))

        def compare(self, x, y):
            return len(self.kept)

    measure = Keeps(1)
    assert [fs.pairwise(CASES[:1], CASES, measure)[0, 0] for _ in range(2)] == [40, 40]
    with pytest.raises(RuntimeError, match="list"):
        fs.pairwise(CASES, metric=Keeps(2))


def test_a_masked_result_is_not_a_distance_of_zero():
    with pytest.raises(ValueError, match="returned NaN"):
        fs.distance([1], [2], lambda x, y: np.ma.masked)


@pytest.mark.parametrize(
    "compile",
    [numba.njit("float64(float64[:], float64[:])"), numba.njit(fastmath=True, parallel=True)],
)
@pytest.mark.parametrize("writes", [False, True])
def test_other_ways_to_compile(compile, writes):
    def reads(x, y):
        return np.abs(x - y).sum()

    def overwrites(x, y):
        x[:] = np.abs(x - y)
        return x.sum()

    X = CASES[:, 0]
    found = fs.pairwise(X, X, compile(overwrites if writes else reads))
    assert_allclose(found, cdist(X, X, "cityblock"))


@pytest.mark.parametrize("compile", [numba.njit, lambda function: function])
def test_lengths_may_differ(compile):
    def lock_step(x, y):
        total = 0.0
        for i in range(len(x)):
            total += abs(x[i] - y[i])
        return total

    cases = [[1, 2, 3], [1, 2, np.nan], [5]]
    found = fs.pairwise(cases, metric=compile(lambda x, y: abs(x.sum() - y.sum())))
    assert_array_equal(found, [[0, 3, 1], [3, 0, 2], [1, 2, 0]])
    with pytest.raises(IndexError, match="lock_step"):
        fs.pairwise(cases, metric=compile(lock_step))


def test_fit_sees_the_reference_and_leaves_the_original():
    class Scaled(fs.Measure):
        scale = 1.0

        def fit(self, series):
            self.scale = np.std(list(series), axis=0, ddof=1)

        def compare(self, x, y):
            return np.linalg.norm((x - y) / self.scale)

    X, Y, measure = CASES[:5, 0], CASES[5:, 0], Scaled()
    assert_allclose(fs.pairwise(X, Y, measure), cdist(X, Y, "seuclidean", V=Y.var(0, ddof=1)))
    assert fs.distance(X[0], Y[0], measure) == pytest.approx(np.linalg.norm(X[0] - Y[0]))


def raises(x, y):
    raise ZeroDivisionError("no such distance")


@pytest.mark.parametrize("compile", [numba.njit, lambda function: function])
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, y: np.nan, ValueError, "<lambda> returned NaN"),
        (lambda x, y: x - y, TypeError, "<lambda> must return one real number, not .*array"),
        (lambda x, y: 1j, TypeError, "must return one real number"),
        (lambda x, y: None, TypeError, "must return one real number"),
        (raises, ZeroDivisionError, "no such distance\nThis came from the metric raises"),
    ],
)
def test_a_faulty_function_is_named(compile, function, error, message):
    function = compile(function)
    for call, arguments in (fs.pairwise, (CASES, CASES)), (fs.search, (CASES[0], SERIES)):
        with pytest.raises(error, match=message):
            call(*arguments, function)


def test_a_measure_needs_its_compare():
    with pytest.raises(NotImplementedError, match="must define compare"):
        fs.distance([1], [2], fs.Measure())


def test_a_symmetric_measure_is_called_for_half_of_the_pairs():
    calls, X = [], RNG.standard_normal((300, 4))

    class Manhattan(fs.Measure):
        symmetric = True

        def compare(self, x, y):
            calls.append(1)
            return abs(x - y).sum()

    assert_allclose(fs.pairwise(X, metric=Manhattan), cdist(X, X, "cityblock"))
    assert len(calls) < 0.65 * len(X) ** 2
