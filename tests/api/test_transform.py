"""The orthonormal DFT and DWT."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import fastsim as fs

KINDS = [{}, *({"kind": "dwt", "wavelet": name} for name in ("haar", "db4", "sym20", "coif3"))]
every_kind = pytest.mark.parametrize("how", KINDS, ids=lambda how: how.get("wavelet", "dft"))


def walks(*shape):
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=-1)


@every_kind
@pytest.mark.parametrize("length", [1, 2, 3, 7, 16, 33, 100])
def test_it_is_orthonormal_at_any_length(how, length):
    basis = fs.transform(np.eye(length), **how)
    assert_allclose(basis @ basis.T, np.eye(length), atol=1e-9)


@every_kind
def test_keep_gives_a_lower_bound_that_rises_to_the_distance(how):
    X = walks(12, 50)
    whole = fs.transform(X, **how)
    assert_allclose(pdist(whole), pdist(X), rtol=1e-9)
    for keep in (1, 2, 9, 50):
        kept = fs.transform(X, keep=keep, **how)
        assert_array_equal(kept, whole[:, :keep])
        assert (pdist(kept) <= pdist(X) * (1 + 1e-9)).all()


@pytest.mark.parametrize("length", [8, 9])
@pytest.mark.parametrize("offset", [0, 2.0**40])
def test_the_dft_follows_its_definition(length, offset):
    x, angle = walks(length).round(), 2 * np.pi * np.arange(length) / length
    waves = [wave for k in range(1, length) for wave in (np.cos(k * angle), -np.sin(k * angle))]
    want = [(x + offset).sum() / length**0.5]
    want += [x @ wave / np.linalg.norm(wave) for wave in waves[: length - 1]]
    assert_allclose(fs.transform(x + offset), want, rtol=1e-12, atol=1e-12)


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("wavelet", ["haar", "db2", "db20", "sym5", "coif3"])
@pytest.mark.parametrize(("length", "levels"), [(1, 0), (2, 1), (27, 5), (256, 8)])
def test_the_dwt_is_pywavelets_on_a_zero_padded_series(wavelet, length, levels):
    x = walks(length)
    want = pywt.wavedec(np.pad(x, (0, 2**levels - length)), wavelet, "periodization", levels)
    assert_allclose(fs.transform(x, "dwt", wavelet=wavelet), np.concatenate(want), atol=1e-12)


@every_kind
def test_shapes_types_and_layouts(path, how):
    X = walks(5, 3, 20).round()
    want = np.array([[fs.transform(row, **how) for row in case] for case in X])
    X.flags.writeable = False
    for same in (X, X.tolist(), X.astype(">i2"), np.asfortranarray(X), X.astype(np.float32)):
        got = fs.transform(same, **how)
        assert got.dtype == (np.float32 if np.asarray(same).dtype == np.float32 else np.float64)
        assert_allclose(got, want, rtol=1e-6, atol=1e-12)


def test_a_gap_is_named(path):
    X = walks(9, 2, 20)
    X[7, 1, 4] = np.inf
    for gappy, place in [
        (X, r"X\[7\]\[1\]"),
        (np.ma.masked_invalid(X[7]), r"X\[1\]"),
        (X[7, 1], "X"),
    ]:
        with pytest.raises(ValueError, match=f"{place} has a gap .* index 4"):
            fs.transform(gappy)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"kind": "fft"}, ValueError, "dft, dwt"),
        ({"keep": 0}, ValueError, "keep"),
        ({"keep": 4}, ValueError, "at most the 3"),
        ({"keep": 2.0}, TypeError, "keep"),
        ({"wavelet": "db2"}, ValueError, "kind='dwt'"),
        ({"kind": "dwt", "wavelet": "bior2.2"}, ValueError, "orthogonal"),
        ({"kind": "dwt", "wavelet": "dmey"}, ValueError, "orthogonal"),
        ({"kind": "dwt", "wavelet": "morl"}, ValueError, "morl.*haar"),
        ({"kind": "dwt", "wavelet": 4}, TypeError, "wavelet"),
        ({"X": [1j, 2]}, TypeError, "complex"),
        ({"X": []}, ValueError, "empty"),
        ({"X": 3.0}, ValueError, "axes"),
        ({"X": [[1, 2], [3]]}, ValueError, "differ in length"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        fs.transform(**{"X": [1, 2, 3]} | arguments)
