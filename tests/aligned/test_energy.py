"""Ψ, SimilB, its kernel and correlation on aligned signals."""

import numpy as np
import oracles
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs

X = [1, 3, 2, 5, 4, 0]
Y = [2, 1, 4, 3, 5, 1]
SIMILARITIES = ["similb", "similb_kernel", "correlation"]
ENERGIES = ["psi", "similb", "similb_kernel"]

every_measure = pytest.mark.parametrize("name", ["psi", *SIMILARITIES])
every_scheme = pytest.mark.parametrize("scheme", oracles.SCHEMES)
whole_and_windowed = pytest.mark.parametrize("window", [None, 16])
needs_long_double = pytest.mark.skipif(not oracles.HAS_LONG_DOUBLE, reason="no long double")


def signals(shape=300, seed=0):
    """Two noisy oscillations, alike but not equal."""
    noise = np.random.default_rng(seed).normal(size=(2, *np.atleast_1d(shape)))
    return np.sin(0.4 * np.arange(noise.shape[-1])) + 0.5 * noise


def check(name, x, y, rtol=1e-8, atol=1e-11, **options):
    got = getattr(fs, name)(x, y, **options)
    want = getattr(oracles, name)(x, y, **options)
    assert np.shape(got) == np.shape(want)
    assert_allclose(got, want, rtol=rtol, atol=atol)
    return got


@pytest.mark.parametrize(
    ("scheme", "want"),
    [
        ("discrete", [nan, -1, 1, 2, 17.5, nan]),
        ("backward", [nan, nan, -1, 1, 2, 17.5]),
        ("forward", [-1, 1, 2, 17.5, nan, nan]),
        ("symmetric", [nan, nan, 0.75, 5.625, nan, nan]),
    ],
)
@pytest.mark.parametrize("source", [fs, oracles], ids=["package", "oracle"])
def test_psi_known_values(source, scheme, want):
    assert_allclose(source.psi(X, Y, scheme=scheme), want)


@pytest.mark.parametrize(
    ("name", "y", "want"),
    [("similb", Y, 0.370759), ("similb", X, 0.568627), ("similb_kernel", Y, 0.699326)],
)
@pytest.mark.parametrize("source", [fs, oracles], ids=["package", "oracle"])
def test_similarity_known_values(source, name, y, want):
    got = getattr(source, name)(X, y)
    assert isinstance(got, float)
    assert got == pytest.approx(want, abs=1e-6)


@pytest.mark.parametrize("name", ["similb", "similb_kernel"])
@pytest.mark.parametrize(("gain", "want"), [(1, 1), (2, 0.685994), (-1, -1)])
def test_sinusoid_against_a_multiple(path, name, gain, want):
    x = np.cos(0.3 * np.arange(1000) + 1)
    assert getattr(fs, name)(x, gain * x) == pytest.approx(want, abs=1e-6)


def test_energy_of_a_sinusoid():
    x = 3 * np.cos(0.3 * np.arange(200) + 1)
    assert_allclose(fs.psi(x)[1:-1], 9 * np.sin(0.3) ** 2)


def test_similb_is_not_clipped():
    # Ψ(x, y) is -1/2 and Ψ(x, x) is -1/100, while Ψ(y, y) is 0.
    assert fs.similb([1, 0, 0.01], [0, 0, 1]) == pytest.approx(-50 * np.sqrt(2))


@every_scheme
@pytest.mark.parametrize("name", ["psi", "similb"])
@pytest.mark.parametrize("spacing", [1, 2, 7])
@pytest.mark.parametrize("window", [None, 1, 2, 17, 100])
def test_schemes_agree_with_oracle(path, name, scheme, spacing, window):
    check(name, *signals(), scheme=scheme, spacing=spacing, window=window)


@pytest.mark.parametrize("spacing", [1, 2, 7])
@pytest.mark.parametrize("window", [None, 1, 2, 17, 100])
def test_kernel_agrees_with_oracle(path, spacing, window):
    check("similb_kernel", *signals(), spacing=spacing, window=window)


@pytest.mark.parametrize("window", [None, 2, 3, 16, 101, 300])
def test_correlation_agrees_with_oracle(path, window):
    check("correlation", *signals(), window=window)


@pytest.mark.parametrize("spike", [1e3, 1e9, 1.7e308])
def test_correlation_with_a_spike_as_its_first_sample(spike):
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    x[0] = y[1] = spike
    y[0] = spike / 2
    want = np.corrcoef(x / spike, y / spike)[0, 1]
    assert fs.correlation(x, y) == pytest.approx(want, rel=1e-13)


@whole_and_windowed
def test_dt(window):
    check("psi", *signals(), dt=0.25, spacing=3, window=window)


@every_measure
@whole_and_windowed
def test_channels(path, name, window):
    check(name, *(signals((3, 300)) * [[1], [5], [0.1]]), window=window)


@pytest.mark.parametrize("name", ENERGIES)
@pytest.mark.parametrize("shape", [300, (2, 300)])
@whole_and_windowed
def test_complex(path, name, shape, window):
    x, y = signals(shape) + 1j * signals(shape, seed=1)
    assert np.isrealobj(check(name, x, y, window=window))
    check(name, x, y.real, window=window)


@pytest.mark.parametrize("name", ENERGIES)
@pytest.mark.parametrize("gap", [False, True])
@whole_and_windowed
def test_analytic(path, name, gap, window):
    x, y = signals(301)
    if gap:
        x[120:123] = y[120:123] = nan
    check(name, x, y, analytic=True, window=window)


@every_measure
@pytest.mark.parametrize("gap", [nan, np.inf, -np.inf])
@whole_and_windowed
def test_gaps(path, name, gap, window):
    x, y = signals()
    x[[0, 63, 64, 200]] = y[[100, 299]] = gap
    check(name, x, y, window=window)


@every_scheme
def test_a_gap_spoils_only_the_stencils_that_hold_it(scheme):
    x, y = signals((2, 100))
    x[1, 50] = nan
    check("psi", x, y, scheme=scheme, spacing=3)
    check("similb", x, y, scheme=scheme, spacing=3)


@every_measure
def test_masked_samples_are_gaps(name):
    x, y = signals()
    check(name, np.ma.masked_array(x, np.arange(300) == 150), y, window=16)


@pytest.mark.parametrize(
    ("name", "options", "first", "last"),
    [
        ("psi", {"window": 4}, 3, 17),
        ("psi", {"window": 5}, 3, 16),
        ("psi", {"window": 18}, 10, 10),
        ("psi", {"window": 4, "scheme": "backward"}, 4, 18),
        ("psi", {"window": 4, "scheme": "forward"}, 2, 16),
        ("similb", {"window": 5, "scheme": "symmetric", "spacing": 2}, 6, 13),
        ("similb_kernel", {"window": 4, "spacing": 3}, 5, 15),
        ("correlation", {"window": 4}, 2, 18),
        ("correlation", {"window": 5}, 2, 17),
    ],
)
def test_where_a_window_fits(name, options, first, last):
    got = getattr(fs, name)(*signals(20), **options)
    assert got.shape == (20,)
    assert_array_equal(np.flatnonzero(~np.isnan(got)), np.arange(first, last + 1))


@pytest.mark.parametrize(
    ("name", "both", "one"), [("similb", 0, 0), ("similb_kernel", 1, 0), ("correlation", 1, 0)]
)
def test_silence(name, both, one):
    measure, silence = getattr(fs, name), np.zeros(50)
    assert measure(silence, silence) == both
    assert measure(silence, signals(50)[0]) == one
    assert_array_equal(measure(silence, silence, window=5)[10:40], both)


@every_measure
@pytest.mark.parametrize(
    ("left", "right", "want"),
    [("f4", "f4", "f4"), (">f4", "f4", "f4"), ("f4", "f8", "f8"), ("i2", "i2", "f8")],
)
def test_precision_follows_the_input(name, left, right, want):
    x, y = 10 * signals()
    got = check(name, x.astype(left), y.astype(right), rtol=1e-4, atol=1e-5, window=16)
    assert got.dtype == want


@pytest.mark.parametrize("name", SIMILARITIES)
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-19), ("f4", 1e19), ("i2", 6500), ("f8", 1e-200), ("f8", 1e200)]
)
@whole_and_windowed
def test_a_common_scale_changes_nothing(path, name, dtype, scale, window):
    x, y = np.tile([X, Y], 40)
    got = getattr(fs, name)((x * scale).astype(dtype), (y * scale).astype(dtype), window=window)
    tolerance = 1e-4 if dtype == "f4" else 1e-8
    assert_allclose(got, getattr(oracles, name)(x, y, window=window), rtol=tolerance)


@needs_long_double
@every_measure
@whole_and_windowed
def test_large_offset(path, name, window):
    # Ψ grows with the offset, and so does what rounding may cost where it crosses zero.
    atol = 1e-2 if name == "psi" else 1e-9
    check(name, *(signals() + 1e8), atol=atol, window=window)


@every_measure
@pytest.mark.parametrize("window", [5, 64])
def test_a_spike_does_not_leak(path, name, window):
    x, y = signals()
    want = getattr(oracles, name)(x, y, window=window)
    x[40] = 1e12
    got = getattr(fs, name)(x, y, window=window)
    clear = abs(np.arange(300) - 40) > window // 2 + 1
    assert_allclose(got[clear], want[clear], rtol=1e-8, atol=1e-11)


@every_measure
@whole_and_windowed
def test_symmetry(name, window):
    x, y = signals()
    measure = getattr(fs, name)
    assert_allclose(measure(x, y, window=window), measure(y, x, window=window), atol=1e-12)


@every_scheme
def test_psi_is_bilinear(scheme):
    (x, y), (z, _) = signals(), signals(seed=1)
    want = 2 * fs.psi(x, y, scheme=scheme) - 3 * fs.psi(z, y, scheme=scheme)
    assert_allclose(fs.psi(2 * x - 3 * z, y, scheme=scheme), want, atol=1e-12)


def test_psi_is_shift_invariant():
    x, y = signals()
    assert_allclose(fs.psi(x[7:], y[7:])[1:], fs.psi(x, y)[8:], atol=1e-12)


def test_kernel_is_bounded_and_positive_semidefinite():
    rows = signals((6, 40)).reshape(12, 40).cumsum(axis=1) * np.arange(1, 13)[:, None]
    gram = np.array([[fs.similb_kernel(a, b) for b in rows] for a in rows])
    assert_allclose(np.diag(gram), 1)
    assert abs(gram).max() <= 1
    assert np.linalg.eigvalsh(gram).min() > -1e-12


@every_measure
@whole_and_windowed
def test_workers_change_nothing(path, name, window):
    x, y = signals(3000)
    one, three = (getattr(fs, name)(x, y, window=window, workers=n) for n in (1, 3))
    assert_array_equal(one, three)


@every_measure
def test_input_is_left_alone(name):
    pair = signals()
    pair[0, 9] = np.inf
    before = pair.copy()
    getattr(fs, name)(*pair, window=16)
    assert_array_equal(pair, before)


@every_measure
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones(37), np.ones(41), "41"),
        (np.ones((2, 40)), np.ones((3, 40)), "channel|shape"),
        (np.ones((2, 2, 40)), np.ones((2, 2, 40)), r"\bx\b"),
        (np.ones((40, 2)), np.ones((40, 2)), "transposed"),
        ([], [], r"\bx\b"),
        (X, list("abcdef"), r"\by\b"),
    ],
)
def test_bad_signals(name, x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(fs, name)(x, y)
