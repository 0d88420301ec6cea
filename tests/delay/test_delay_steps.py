"""The delay's vectorised steps, each against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastsim.delay import cleaning, fading, proposal, spectra
from fastsim.runtime.scratch import Scratch


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def test_phasors(rng):
    for angle in rng.uniform(-1, 1, 50) * 10 ** rng.uniform(-3, 5, 50):
        assert_allclose(spectra.phasor(angle), (np.cos(angle), np.sin(angle)), atol=2e-8)


def test_cross_spectra_and_their_sums_by_cell(rng):
    grid = spectra.grid(spectra.capacity(int(rng.integers(10, 900))), False, None)
    x, y = np.fft.rfft(rng.standard_normal((2, 3, 2, grid.size)))
    product = x.conj() * y
    assert_allclose(spectra.cross(x[0], y[0], np.empty_like(x[0])), product[0], atol=1e-9)

    def cells(values):
        return values[..., 1:].reshape(3, 2, grid.cells, -1)

    sums = spectra.cell_sums(x, y, grid, Scratch(), True)
    assert_allclose(sums[:, spectra.REAL], cells(product.real).sum(axis=(1, 3)), atol=1e-8)
    assert_allclose(sums[:, spectra.IMAGINARY], cells(product.imag).sum(axis=(1, 3)), atol=1e-8)
    for side, powers in enumerate([cells(abs(x) ** 2), cells(abs(y) ** 2)]):
        offsets = np.arange(powers.shape[3]) - np.arange(powers.shape[3]).mean()
        assert_allclose(sums[:, spectra.POWER + side], powers.sum(axis=(1, 3)))
        assert_allclose(sums[:, spectra.PEAK + side], powers.max(axis=3).sum(axis=1))
        assert_allclose(sums[:, spectra.MOMENT + side], (powers @ offsets).sum(axis=1), atol=1e-8)


def test_slopes_bridge_a_short_gap_and_a_spike_but_not_a_long_gap(rng):
    row = np.sin(np.arange(rng.integers(300, 400)) / 9)
    kept = np.delete(np.arange(len(row)), [50, 51, 52, 120])
    want = np.diff(np.interp(np.arange(len(row)), kept, row[kept]), append=np.nan)
    row[50:53], row[120], row[200:260], want[199:260] = np.nan, 40, np.nan, np.nan
    out = np.empty((1, len(row)))
    cleaning.to_slopes(row[None], True, out, np.empty((1, 3)))
    assert_allclose(out[0], want, atol=1e-12)


def test_a_cut_keeps_a_copy_a_copy_whatever_the_gaps(rng):
    source, lag = rng.standard_normal(700), int(rng.integers(1, 150))
    x, y = source[None, None, lag : lag + 512].copy(), 3 * source[None, None, :512]
    for side, start in zip((x, y), rng.integers(480, size=2), strict=True):
        side[..., start : start + 30] = np.nan
    out, depths, (counts, holds) = np.empty((2, 1, 1, 512)), np.empty((1, 512)), np.empty((2, 1))
    fading.cut(x, y, np.array([0]), np.array([lag]), out, depths, counts, holds)
    shared = np.pad(np.isfinite(x[0, 0, :-lag] + y[0, 0, lag:]), (0, lag))
    assert_allclose(out[1], 3 * out[0], atol=1e-12)
    assert (out[0, 0, 0] != 0).tolist() == np.isfinite(depths[0]).tolist() == shared.tolist()
    assert counts[0] == shared.sum()


@pytest.mark.parametrize("sign", [-1.0, 0.0, 1.0])
def test_the_first_peak_is_the_highest_of_a_circular_curve(rng, sign):
    curves, low = rng.standard_normal((3, 2, 600)), int(rng.integers(-290, 0))
    lags = np.arange(low, low + rng.integers(20, 590))
    peaks = np.empty((3, 2, 2), proposal.PEAKS)
    proposal.find_peaks(curves, low, int(lags[-1]), 0, sign, False, np.empty(1000), peaks)
    values = curves[..., lags]
    best = (sign * values if sign else abs(values)).argmax(axis=2)
    assert_allclose(peaks["lag"][..., 0], lags[best], atol=0.5)
    assert_allclose(peaks["height"][..., 0], np.take_along_axis(values, best[..., None], 2)[..., 0])
