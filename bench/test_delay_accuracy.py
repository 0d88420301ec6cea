"""Not speed but accuracy: prints a row for each scene and method, and checks the default's."""

import os

import numpy as np
import pytest
import scenes

import fastsim as fs

METHODS = "coherence", "cc", "phat", "scot", "psi", "similb"
WRONG = 3  # samples


def errors(method, trials, **options):
    """Each trial's error, whether it was found, and its standard error."""
    results = [(fs.delay(x, y, method=method, **options), lag) for x, y, lag in trials]
    return np.array([(r.lag - lag, r.found, r.stderr) for r, lag in results]).T


@pytest.mark.skipif("FASTSIM_DATA" not in os.environ, reason="FASTSIM_DATA is not set")
def test_scenes(scaled, rng, report):
    count, wrong, right_trials = scaled(300), {}, []
    report("| Source | SNR, dB | Interference | " + " | ".join(METHODS) + " |")
    for scene in scenes.SCENES:
        trials = [scenes.trial(scene, rng) for _ in range(count)]
        for method in METHODS:
            error, found, stderr = errors(method, trials, max_lag=scenes.MAX_LAG)
            right = np.abs(error) <= WRONG
            wrong.setdefault(method, []).append(1 - right.mean())
            if method == "coherence":
                right_trials += zip(found[right], (np.abs(error) <= 2 * stderr)[right], strict=True)
        cells = [*scene[:2], scene[2] or "", *(f"{wrong[m][-1]:.0%}" for m in METHODS)]
        report("| " + " | ".join(map(str, cells)) + " |")
    report("| All | | | " + " | ".join(f"{np.mean(wrong[m]):.1%}" for m in METHODS) + " |")
    found, covered = np.mean(right_trials, axis=0)
    report(f"Right peaks: {found:.1%} found, {covered:.1%} within two standard errors")
    if count >= 50:
        assert np.mean(wrong["coherence"]) <= min(np.mean(wrong["cc"]), np.mean(wrong["phat"])) / 2
        assert np.all(wrong["coherence"] <= np.minimum(wrong["cc"], wrong["phat"]) + 0.1)
        assert found >= 0.8
        assert covered >= 0.9


def test_error_against_the_cramer_rao_bound(scaled, rng, report):
    trials = [scenes.trial(("white", 0, None), rng) for _ in range(scaled(1000))]
    error = errors("coherence", trials, max_lag=scenes.MAX_LAG)[0]
    # At 0 dB the squared coherence is 1/4, and a white source's mean square frequency is π²/3.
    ratio = np.sqrt(np.mean(error**2)) / np.sqrt(9 / (np.pi**2 * scenes.LENGTH))
    report(f"RMS error at 0 dB: {ratio:.2f} times the Cramér-Rao bound")
    assert ratio <= (1.25 if len(trials) >= 100 else 3)


@pytest.mark.parametrize("kind", ["white", "band", "low-pass", "walk"])
def test_false_alarms(scaled, rng, report, kind):
    found = []
    for length, count in (1000, 1000), (16_000, 400), (1_000_000, 10):
        for _ in range(scaled(count)):
            x, y = (scenes.source(kind, length + 1000, rng)[1000:] for _ in "xy")
            found.append(fs.delay(x, y).found)
    report(f"Unrelated {kind} noise: {sum(found)} of {len(found)} found")
    assert np.mean(found) <= 0.01


@pytest.mark.skipif("FASTSIM_DATA" not in os.environ, reason="FASTSIM_DATA is not set")
def test_drift_in_ten_minutes_of_speech(scaled, rng, report):
    x = np.resize(scenes.speech(), max(scaled(600 * scenes.RATE), 60 * scenes.RATE))
    y = scenes.stretched(x, 50) + 0.1 * x.std() * rng.standard_normal(len(x))
    drift = fs.track_delay(x, y, window=scenes.RATE, max_lag=1000).drift_ppm
    report(f"A planted 50 ppm comes back as {drift:.3f}")
    assert drift == pytest.approx(50, abs=1)
