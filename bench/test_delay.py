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
        ("coherence", None, 100_000, None),
    ],
)
def test_delay(race, scaled, rng, method, max_lag, length, target):
    length = max(scaled(length), 5000)
    source = rng.standard_normal(length + 123)
    x, y = source[123:] + rng.standard_normal(length), source[:-123] + rng.standard_normal(length)
    race(
        f"delay: {method}, {length:,} samples, "
        + (f"lags to {max_lag}" if max_lag else "all lags"),
        lambda: fs.delay(x, y, method=method, max_lag=max_lag),
        {"SciPy": lambda: signal.correlate(y, x, method="fft").argmax() - (length - 1)},
        lambda ours, theirs: np.testing.assert_equal((round(ours.lag), ours.found), (theirs, True)),
        items=length,
        target=target,
        work={"FFT": (4 if max_lag else 8) * length},
    )


def shifted_copies(rng, length, lags):
    source = rng.standard_normal(length + max(lags))
    return np.array(
        [source[max(lags) - lag :][:length] + rng.standard_normal(length) for lag in lags]
    )


def by_scipy(x, y):
    return signal.correlate(y, x, method="fft").argmax() - (len(x) - 1)


@pytest.mark.parametrize("method", ["phat", "scot", "psi", "similb", "align"])
def test_the_other_methods(race, scaled, rng, method):
    x, y = shifted_copies(rng, max(scaled(1_000_000), 5000), [0, 12])

    def ours():
        if method == "align":
            return fs.align(x, y, max_lag=100)[2]
        return fs.delay(x, y, method=method, max_lag=100)

    race(
        "align" if method == "align" else f"delay: {method}, lags to 100",
        ours,
        {} if method == "similb" else {"SciPy": lambda: by_scipy(x, y)},  # no peer has SimilB
        lambda ours, theirs=12: np.testing.assert_equal(round(ours.lag), theirs),
        items=len(x),
    )


def test_delay_matrix(race, scaled, rng):
    signals = shifted_copies(rng, max(scaled(500_000), 5000), range(0, 80, 10))
    pairs = list(zip(*np.triu_indices(len(signals), 1), strict=True))
    race(
        "delay_matrix: 8 channels",
        lambda: fs.delay_matrix(signals, max_lag=100),
        {"SciPy": lambda: [by_scipy(signals[i], signals[j]) for i, j in pairs]},
        lambda ours, theirs: np.testing.assert_equal([round(ours.lag[p]) for p in pairs], theirs),
        items=signals.size,
    )


def test_track_delay(race, scaled, rng):
    x, y = shifted_copies(rng, max(scaled(2_000_000), 32_000), [0, 12])
    starts = range(0, len(x) - 15_999, 8000)
    race(
        "track_delay: windows of 16,000",
        lambda: fs.track_delay(x, y, window=16_000, max_lag=100),
        {"SciPy": lambda: [by_scipy(x[i : i + 16_000], y[i : i + 16_000]) for i in starts]},
        lambda ours, theirs: np.testing.assert_equal(ours.lag.round(), theirs),
        items=len(x),
    )
