"""Bad input is refused in Python, by a message that names the argument."""

import numpy as np
import oracles
import pytest

import fastsim as fs

SERIES = np.sin(np.arange(100.0))
QUERY = SERIES[:20]
REFUSAL = (ValueError, TypeError)

both_scans = pytest.mark.parametrize("name", ["profile", "search"])


def refusal(name, *args, **options):
    with pytest.raises(REFUSAL) as caught:
        getattr(fs, name)(*args, **options)
    return str(caught.value)


@both_scans
@pytest.mark.parametrize(
    ("query", "series", "words"),
    [
        pytest.param(np.ones(101), SERIES, ["query", "101", "100"], id="query too long"),
        pytest.param([], SERIES, ["query"], id="empty query"),
        pytest.param(QUERY, [], ["series"], id="empty series"),
        pytest.param(1.0, SERIES, ["query"], id="scalar"),
        pytest.param(QUERY, None, ["series"], id="none"),
        pytest.param(list("abc"), SERIES, ["query"], id="text"),
        pytest.param(QUERY, SERIES.astype("M8[s]"), ["series"], id="dates"),
        pytest.param([[1, 2, 3], [1, 2]], np.ones((2, 100)), ["query"], id="ragged"),
        pytest.param(QUERY, np.ones((2, 2, 100)), ["series"], id="three axes"),
        pytest.param(np.ones((0, 20)), np.ones((0, 100)), ["query"], id="no channels"),
        pytest.param(np.ones((2, 20)), np.ones((3, 100)), ["channel", "2", "3"], id="channels"),
        pytest.param(QUERY, np.ones((3, 100)), ["channel"], id="one channel against three"),
        pytest.param(QUERY, np.ones((100, 1)), ["series", "transposed"], id="column"),
        pytest.param(np.ones((20, 3)), np.ones((100, 3)), ["transposed"], id="time first"),
    ],
)
def test_bad_arrays(name, query, series, words):
    message = refusal(name, query, series)
    assert [word for word in words if word not in message] == []


@both_scans
@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf, np.ma.masked], ids=str)
def test_a_gap_in_the_query_is_located(name, gap):
    query = np.ma.masked_array(QUERY.copy()) if gap is np.ma.masked else QUERY.copy()
    query[13] = gap
    message = refusal(name, query, SERIES)
    assert "query" in message
    assert "13" in message


@both_scans
def test_a_misspelt_metric_lists_the_valid_ones(name):
    message = refusal(name, QUERY, SERIES, "euclidian")
    assert [word for word in ["euclidian", *oracles.METRICS] if word not in message] == []


@both_scans
@pytest.mark.parametrize(
    ("metric", "argument", "value"),
    [
        ("euclidean", "p", 3),
        ("manhattan", "gamma", 0.5),
        ("linear", "gamma", 0.5),
        ("rbf", "degree", 2),
        ("similb_kernel", "scheme", "symmetric"),
        ("similb", "analytic", True),
        ("euclidean", "normalise", True),
    ],
)
def test_a_parameter_the_metric_does_not_take(name, metric, argument, value):
    with pytest.raises(REFUSAL, match=rf"\b{argument}\b"):
        getattr(fs, name)(QUERY, SERIES, metric, **{argument: value})


def assert_refused(name, args, argument, value):
    with pytest.raises(REFUSAL, match=rf"\b{argument}\b") as caught:
        getattr(fs, name)(*args, **{argument: value})
    assert str(value) in str(caught.value)


@both_scans
@pytest.mark.parametrize(
    ("metric", "argument", "value"),
    [
        *[("minkowski", "p", p) for p in (0.5, 0, -1, np.nan, "two")],
        *[("rbf", "gamma", gamma) for gamma in (-1, np.nan)],
        *[("similb", "spacing", spacing) for spacing in (0, -1, 2.0)],
        ("similb", "scheme", "central"),
        ("similb_kernel", "spacing", 0),
        ("polynomial", "degree", -1),
        ("sigmoid", "coef0", np.nan),
        ("euclidean", "workers", 0),
        ("euclidean", "workers", 1.5),
    ],
)
def test_bad_scan_parameters(name, metric, argument, value):
    assert_refused(name, (QUERY, SERIES, metric), argument, value)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *[("k", k) for k in (0, -1, 2.5)],
        *[("exclusion", exclusion) for exclusion in (-1, 0.5, 4.0)],
        *[("max_distance", limit) for limit in (np.nan, "near")],
    ],
)
def test_bad_choice(argument, value):
    assert_refused("search", (QUERY, SERIES), argument, value)


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        *[
            (name, "window", window)
            for name in ("psi", "similb", "similb_kernel", "correlation")
            for window in (0, -3, 0.5, 16.0, "wide")
        ],
        *[
            (name, "spacing", spacing)
            for name in ("psi", "similb", "similb_kernel")
            for spacing in (0, -1, 2.0)
        ],
        *[(name, "scheme", "central") for name in ("psi", "similb")],
        *[("psi", "dt", dt) for dt in (0, np.nan)],
    ],
)
def test_bad_aligned_parameters(name, argument, value):
    assert_refused(name, (SERIES, SERIES), argument, value)


@both_scans
@pytest.mark.parametrize(
    "metric", ["manhattan", "chebyshev", "cosine", "correlation", "polynomial", "rbf", "sigmoid"]
)
def test_complex_data_is_refused_where_it_has_no_meaning(name, metric):
    assert "complex" in refusal(name, 1j * QUERY, SERIES, metric).lower()
    assert "complex" in refusal(name, QUERY, 1j * SERIES, metric).lower()


@pytest.mark.parametrize(
    "out",
    [np.zeros(80), np.zeros(82), np.zeros((81, 2)), np.zeros(81, int), np.frombuffer(bytes(648))],
    ids=["short", "long", "two axes", "integers", "read-only"],
)
def test_bad_out(out):
    with pytest.raises(REFUSAL, match=r"\bout\b"):
        fs.profile(QUERY, SERIES, out=out)


def test_a_profile_too_large_for_memory_points_to_another_call():
    # 800 TB if it were stored; as a view it takes 8 bytes.
    series = np.broadcast_to(1.0, 10**14)
    with pytest.raises(MemoryError, match=r"search|\bout\b"):
        fs.profile(QUERY, series)


@pytest.mark.parametrize(
    ("metric", "normalize"), [("eros", False), ("eigenvectors", False), ("covariance", True)]
)
def test_measures_of_channels_refuse_one_channel(metric, normalize):
    x, y = cases = np.random.default_rng(0).normal(size=(2, 20))
    for call, arguments in [
        (fs.distance, (x, y)),
        (fs.profile, (x[:8], y)),
        (fs.search, (x[:8], y)),
        (fs.pairwise, (cases, cases)),
        (fs.neighbors, (cases, cases)),
    ]:
        with pytest.raises(ValueError, match=f"{metric}.* compares channels"):
            call(*arguments, metric, normalize=normalize)


def test_the_covariance_of_one_plain_channel_is_its_variance():
    assert fs.distance([0, 2], [0, 4], "covariance") == pytest.approx(6)
