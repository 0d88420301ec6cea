import peers
from numpy.testing import assert_allclose

import fastsim as fs


def test_psi(race, scaled, rng):
    x, y = rng.standard_normal((2, scaled(4_000_000)))
    race(
        lambda: fs.psi(x, y),
        {"NumPy": lambda: peers.psi(x, y)},
        lambda ours, theirs: assert_allclose(ours[1:-1], theirs, atol=1e-12),
        items=len(x),
        target=5,
    )


def test_windowed_similb(race, scaled, rng):
    x, y = rng.standard_normal((2, scaled(4_000_000)))
    race(
        lambda: fs.similb(x, y, window=257),
        {"NumPy + bottleneck": lambda: peers.windowed_similb(x, y, 257)},
        lambda ours, theirs: assert_allclose(ours[129:-129], theirs, atol=1e-9),
        items=len(x),
        target=5,
    )
