import numpy as np
import peers
import pytest
from numpy.testing import assert_allclose

import fastsim as fs


def test_psi(race, scaled, rng):
    x, y = rng.standard_normal((2, scaled(4_000_000)))
    race(
        "psi",
        lambda: fs.psi(x, y),
        {"NumPy": lambda: peers.psi(x, y)},
        lambda ours, theirs: assert_allclose(ours[1:-1], theirs, atol=1e-12),
        items=len(x),
        target=5,
        work={"bytes": 3 * x.nbytes},
    )


def test_windowed_similb(race, scaled, rng):
    x, y = rng.standard_normal((2, scaled(4_000_000)))
    race(
        "Windowed similb",
        lambda: fs.similb(x, y, window=257),
        {"NumPy + bottleneck": lambda: peers.windowed_similb(x, y, 257)},
        lambda ours, theirs: assert_allclose(ours[129:-129], theirs, atol=1e-9),
        items=len(x),
        target=5,
        work={"bytes": 3 * x.nbytes},
    )


@pytest.mark.parametrize("window", [None, 257])
@pytest.mark.parametrize("name", ["similb", "similb_kernel", "correlation"])
def test_the_other_aligned_measures(race, scaled, rng, name, window):
    if (name, window) == ("similb", 257):
        pytest.skip("it has a benchmark of its own")
    x, y = rng.standard_normal((2, scaled(2_000_000)))
    race(
        name + ", windowed" * bool(window),
        lambda: getattr(fs, name)(x, y, window=window),
        {"NumPy + bottleneck" if window else "NumPy": lambda: peers.aligned(name, x, y, window)},
        lambda ours, theirs: assert_allclose(
            ours[~np.isnan(ours)] if window else ours, theirs, atol=1e-9
        ),
        items=len(x),
    )


def test_suggest(race, scaled, rng):
    x = np.sin(np.arange(scaled(2_000_000)) * np.pi / 20)
    x += 0.1 * rng.standard_normal(len(x))
    race(
        "suggest",
        lambda: fs.suggest(x),
        {},
        lambda ours: assert_allclose(ours.spacing, 10),
        items=len(x),
    )
