"""The default delay's inner steps, each against its definition."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from fastsim.delays.filtering import apply_response
from fastsim.delays.peaks import Peak
from fastsim.delays.signals import Signal
from fastsim.delays.spectra import Spectra
from fastsim.delays.weights import coherent
from fastsim.engine import tiles
from fastsim.engine.pool import SERIAL
from fastsim.engine.series import Series
from fastsim.jit import welch


def signal(values):
    return Signal(Series(values, "x", allow_complex=True), SERIAL)


@pytest.mark.parametrize("seed", range(12))
def test_the_whitener_is_the_least_squares_predictor(seed):
    rng = np.random.default_rng(seed)
    length = [300, 2000, 9000, 40_000][seed % 4]
    parts = rng.normal(size=(1 + seed % 3 // 2, length))
    parts += 0.3 * parts.cumsum(axis=1) + 50
    parts[:, rng.integers(length, size=3 * (seed % 2))] = np.nan
    whitened = signal(parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0]).whitened()

    order = len(whitened.taps) - 1
    starts = range(0, length, 512) if length <= 4096 else np.arange(8) * (length - 512) // 7
    centred = parts - np.nanmean(parts, axis=1, keepdims=True)
    runs = np.vstack(
        [sliding_window_view(row[at : at + 512], order + 1) for row in centred for at in starts]
    )
    runs = runs[np.isfinite(runs).all(axis=1)]
    runs = np.vstack([runs, runs[:, ::-1]])
    past, power = runs[:, :-1], runs[:, 0] @ runs[:, 0]
    want = np.linalg.solve(past.T @ past + 1e-5 * power * np.eye(order), past.T @ runs[:, -1])
    assert order > 0
    assert_allclose(whitened.taps * whitened.deviation, [*-want, 1], atol=1e-8)
    assert whitened.unpredictable == pytest.approx(np.sum((runs[:, -1] - past @ want) ** 2) / power)


def naive_weights(cross, free, count):
    chance, size = 12 * welch.REDUNDANCY / count, len(cross)
    widths = [*(w for w in (5, 15, 45, 135, 405, 1215, 3645) if w < size), 2 * size]

    def bands(values, width):
        near = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) <= width // 2
        return (near & free) @ values, np.maximum((near & free).sum(axis=1), 1)

    def stands_out(values, width):
        sums, bins = bands(values, width)
        return free & (abs(sums) ** 2 > chance * bins), abs(sums / bins) ** 2

    local = bands(cross, 45)[0]
    across = (cross * local.conj()).imag / (abs(local) + 1e-300)
    uneven = cross - cross.real.sum() / free.sum()
    if 2 * count * across @ across > 1.5 * free.sum():
        return "echoes", np.ones(size)
    if not any(stands_out(uneven, width)[0].any() for width in widths):
        return "even", np.ones(size)
    squared = np.zeros(size)
    for width in widths:
        taken, values = stands_out(cross, width)
        squared[taken], free = np.minimum(values[taken], 0.3), free & ~taken
    return "uneven", np.sqrt(squared) / (1 - squared)


@pytest.mark.parametrize("length", [3000, 9000])
@pytest.mark.parametrize("kind", ["even", "uneven", "echoes"])
def test_the_likelihood_weights(kind, length):
    source, first, second = np.random.default_rng(0).normal(size=(3, length))
    heard = {
        "even": source,
        "uneven": np.convolve(source, np.hanning(9), "same") / 2,
        "echoes": source + 3 * np.roll(source, 21),
    }[kind]
    x = (heard if kind == "uneven" else source) + first
    spectra = Spectra(signal(x), signal(heard + second), 0, None)
    whitening = spectra.levels[welch.FLAT] * spectra.levels[welch.FRESH]
    found, want = naive_weights(spectra.cross * whitening, whitening > 0, spectra.count)
    assert found == kind
    assert_allclose(coherent(spectra, Peak(0.0, 1.0)), whitening * want, rtol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_a_response_filters_as_its_tapered_taps_do(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(tiles, "TILE_LENGTH", int(rng.choice([64, 1 << 17])))
    curve, taps = rng.normal(size=rng.integers(40, 900)), rng.normal(size=32)
    response = np.fft.rfft(taps)
    if seed % 2:
        curve, response = curve + 1j * curve[::-1], np.fft.fft(taps)
    part = slice(*sorted(rng.choice(len(curve) + 1, 2, replace=False).tolist()))
    tapered = np.roll(taps, 16) * np.sin(np.pi / 32 * np.arange(32)) ** 2
    want = np.convolve(curve, tapered)[16:][part]
    assert_allclose(apply_response(curve, response, part, SERIAL), want, atol=1e-12)
