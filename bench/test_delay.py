import timeit

import numpy as np
import pytest
from delay_scenes import HELD_OUT, KINDS, TUNING, UNRELATED, draw
from scipy import fft, signal

import fastsim as fs
from fastsim.runtime.pool import usable_cores


@pytest.mark.parametrize(
    ("method", "max_lag", "length", "target"),
    [
        ("cc", 1000, 5_000_000, 12),
        ("cc", None, 5_000_000, 2),
        ("coherence", 1000, 5_000_000, 8),
        ("coherence", None, 5_000_000, 1.5),
        ("cc", None, 5000, None),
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
    starts = range(0, len(x) - 9_999, 5000)
    race(
        "track_delay: windows of 10,000",
        lambda: fs.track_delay(x, y, window=10_000, max_lag=100),
        {"SciPy": lambda: [by_scipy(x[i : i + 10_000], y[i : i + 10_000]) for i in starts]},
        lambda ours, theirs: np.testing.assert_equal(ours.lag.round(), theirs),
        items=len(x),
        target=2,
    )


@pytest.mark.parametrize(("method", "target"), [("cc", 1.5), ("coherence", 0.2)])
def test_delay_pairs(race, scaled, rng, method, target):
    X, Y = np.stack([shifted_copies(rng, 500, [0, 1 + n % 40]) for n in range(scaled(4000))], 1)

    def by_batched_fft():
        x, y = (fft.rfft(side, 1000, workers=usable_cores()) for side in (X, Y))
        return fft.irfft(x.conj() * y, workers=usable_cores()).argmax(axis=1)

    race(
        f"delay_pairs: {method}, 4,000 pairs of 500",
        lambda: fs.delay_pairs(X, Y, method=method),
        {"SciPy": by_batched_fft},
        lambda ours, theirs: np.testing.assert_equal(ours.lag.round(), theirs),
        items=len(X),
        unit="pairs",
        target=target,
    )


@pytest.mark.parametrize("max_lag", [250, None])
@pytest.mark.parametrize("length", [20_000, 1_000_000])
def test_no_kind_of_signal_is_a_cliff(size, rng, report, length, max_lag):
    """Prints each kind's mean time over that of white noise, with its troubles drawn at random."""
    if size != "full":
        pytest.skip("it only measures")

    def seconds(x, y):
        return min(timeit.repeat(lambda: fs.delay(x, y, max_lag=max_lag), number=1, repeat=4))

    ratios = {}
    kinds = [(kind, True) for kind in TUNING + HELD_OUT] + [(kind, False) for kind in UNRELATED]
    for kind, related in kinds:
        if not 0 < (KINDS[kind].recorded or 0) < 3 * length:
            scenes = (draw(kind, rng, related, layout=(length, length, 40)) for _ in range(4))
            mean = np.mean([seconds(scene.x, scene.y) for scene in scenes])
            white = seconds(*shifted_copies(rng, length, [0, 40]))
            ratios[kind if related else f"unrelated {kind}"] = mean / white
    worst = ", ".join(f"{k} {ratios[k]:.1f}" for k in sorted(ratios, key=ratios.get)[:-6:-1])
    median = np.median(list(ratios.values()))
    report(f"{length:,} samples, max_lag={max_lag}: median {median:.1f} times white noise; {worst}")
