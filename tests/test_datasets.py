"""The made-up signals have the properties that they claim."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import hilbert

import fastsim as fs
from fastsim import datasets


def test_cbf_is_seeded():
    assert_array_equal(datasets.cbf(4, seed=1)[0], datasets.cbf(4, seed=1)[0])
    assert not np.array_equal(datasets.cbf(4, seed=1)[0], datasets.cbf(4, seed=2)[0])


def test_cbf_has_the_mean_that_its_formula_gives():
    X, labels = datasets.cbf(4000, seed=0)
    ramps = np.array([(np.arange(1, 129) - a) / w for a in range(16, 33) for w in range(32, 97)])
    inside = (ramps >= 0) & (ramps <= 1)
    for label, shape in enumerate([1, ramps, 1 - ramps]):
        assert_allclose(
            X[labels == label].mean(axis=0), 6 * (shape * inside).mean(axis=0), atol=0.2
        )
    assert X[:, :15].std() == pytest.approx(1, abs=0.01)


def test_only_similb_tells_the_three_shapes_apart():
    f1, f2, f3 = datasets.three_shapes()
    assert fs.distance(f2, f1) == pytest.approx(fs.distance(f2, f3))
    assert fs.correlation(f2, f1) == pytest.approx(fs.correlation(f2, f3))
    assert abs(fs.similb(f2, f1) - fs.similb(f2, f3)) > 0.01


def test_the_chirps_cross_at_125():
    phases = np.unwrap(np.angle(hilbert(datasets.crossing_chirps(phase=1))))
    frequencies = np.gradient(phases, axis=1) / (2 * np.pi)
    want = [[0.075, 0.125, 0.175], [0.175, 0.125, 0.075]]
    assert_allclose(frequencies[:, [75, 125, 175]], want, atol=0.01)
    assert np.nanargmax(fs.similb(*datasets.crossing_chirps(), window=15)) == 125


def test_similb_dips_at_the_discontinuity():
    curve = fs.similb(*datasets.discontinuity(), window=17)
    assert abs(np.nanargmin(curve) - 200) <= 17 // 2 + 1  # Ψ reaches one sample further
    assert_allclose(curve[np.r_[9:191, 210:491]], 1)


@pytest.mark.parametrize("length", [65, 81])
def test_the_echo_has_its_delay_size_and_noise(length):
    pulse, received = datasets.echo(6, seed=0, length=length)
    received[300 : 300 + length] -= 0.7 * pulse
    assert 20 * np.log10(0.7 * pulse.std() / received.std()) == pytest.approx(6, abs=0.75)


def test_errors():
    with pytest.raises(ValueError, match="per_class"):
        datasets.cbf(0, seed=0)
    with pytest.raises(ValueError, match="at most 300"):
        datasets.echo(0, seed=0, length=301)
