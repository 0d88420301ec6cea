import numpy as np
import pytest
from scipy import signal

import fastsim as fs


@pytest.mark.parametrize(
    ("method", "max_lag", "length", "target"),
    [
        ("cc", 1000, 5_000_000, 12),
        ("cc", None, 5_000_000, 2),
        ("coherence", 1000, 5_000_000, 5),
        ("coherence", None, 5_000_000, 1.2),
        ("cc", None, 5000, 1),
        ("coherence", None, 5000, None),
    ],
)
def test_delay(race, scaled, rng, method, max_lag, length, target):
    length = max(scaled(length), 5000)
    source = rng.standard_normal(length + 123)
    x, y = source[123:] + rng.standard_normal(length), source[:-123] + rng.standard_normal(length)
    race(
        lambda: fs.delay(x, y, method=method, max_lag=max_lag),
        {"SciPy": lambda: signal.correlate(y, x, method="fft").argmax() - (length - 1)},
        lambda ours, theirs: np.testing.assert_equal((round(ours.lag), ours.found), (theirs, True)),
        items=length,
        target=target,
    )
