"""The error bounds of the fast paths, against sums in a wider type and against the definitions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from fastsim.data.series import Series
from fastsim.fast import plan
from fastsim.fast.products import overlap_save
from fastsim.measures.base import Layout
from fastsim.measures.covariance import Covariance, Eigenvectors
from fastsim.measures.kernels import Polynomial, Sigmoid, SimilBKernel
from fastsim.measures.norms import Minkowski
from fastsim.measures.similb import SimilB
from fastsim.runtime.scratch import Scratch
from fastsim.simd import moments
from fastsim.traverse.tiles import Tile

COUNT = 1500


def signal(kind, rows, length):
    noise = np.random.default_rng(0).standard_normal((rows, length))
    time = np.arange(length) + 100 * np.arange(rows)[:, None]
    return {
        "noise": noise,
        "offset": noise.cumsum(axis=1) + 1e7,
        "tone on a ramp": np.sin(time / 30) + time / 7,
        "spike": noise + 1e6 * (time == 700),
    }[kind]


def tile_of(series, length):
    return Tile.read(Series(series, "series"), 0, COUNT, length - 1, Scratch())


every_signal = pytest.mark.parametrize("kind", ["noise", "offset", "tone on a ramp", "spike"])


@every_signal
@pytest.mark.parametrize("length", [3, 100, 1000])
def test_products_by_fft_are_within_their_bound(kind, length):
    series = signal(kind, 1, COUNT + length - 1)
    weights = series[:, :length] - series[:, :length].mean()
    products, summary, hop = overlap_save.Filter(weights, COUNT).dot_products(
        tile_of(series, length)
    )
    block, offset = np.divmod(np.arange(COUNT), hop)
    centres, errors = summary[:, 0, block]
    windows = sliding_window_view(series[0].astype(np.longdouble), length) - centres[:, None]
    misses = np.abs(products[0, block, offset] - windows @ weights[0])
    assert (misses <= errors * np.linalg.norm(weights)).all()


@every_signal
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    "kind_of_measure",
    [Minkowski, Polynomial, Sigmoid, SimilBKernel, SimilB, Covariance, Eigenvectors],
)
def test_a_scans_brackets_hold_the_definition(force, kind, normalize, kind_of_measure):
    force(fast=True)
    length = 100
    series, measure = (
        signal(kind, 2, COUNT + length - 1),
        kind_of_measure(Layout(2, 100), normalize),
    )
    probe = plan.probe(measure, series[:, 300 : 300 + length].copy(), COUNT, False)
    tile = tile_of(series, length)
    bounds = np.empty((2, tile.span))
    probe.bracket(tile, np.inf, bounds)
    keys, (low, high) = probe.keys(tile.rows, np.arange(COUNT)), bounds[:, :COUNT]
    own_rounding = 1e-14 * np.abs(keys)
    assert (low <= keys + own_rounding).all()
    assert (keys - own_rounding <= high).all()


def test_pooled_moments_are_those_of_all_the_samples():
    samples = np.random.default_rng(0).standard_normal((60, 3)) + np.array([0, 1e9, -5])
    parts = [np.zeros((moments.SCATTER + 3, 3))]
    for piece, exponents in zip(
        np.split(samples, [1, 25]), [(0, 40, -9), (7, 0, -9), (-3, 2, -20)], strict=True
    ):
        piece = np.ldexp(piece, np.negative(exponents))
        steps = piece - piece[0]
        centred = steps - steps.mean(axis=0)
        header = [[len(piece)] * 3, exponents, piece[0], steps.mean(axis=0)]
        parts.append(np.vstack([header, centred.T @ centred]))
    assert moments.pooled(parts[:1]) is None
    total = moments.pooled(parts)
    units = 2 ** total[moments.EXPONENT]
    assert total[moments.COUNT, 0] == 60
    assert_allclose((total[moments.ORIGIN] + total[moments.SHIFT]) * units, samples.mean(axis=0))
    scatter = total[moments.SCATTER :] * units * units[:, None]
    assert_allclose(scatter, 59 * np.cov((samples - samples[0]).T), rtol=1e-12)
