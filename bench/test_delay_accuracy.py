"""Not speed but accuracy: prints tables of how often delays are right, and checks the default's."""

import os
from typing import NamedTuple

import numpy as np
import pytest
import scenes
from delay_scenes import HELD_OUT, TUNING, UNRELATED, draw
from delay_stage import recording

import fastsim as fs

METHODS = "coherence", "cc", "phat", "scot", "psi", "similb"
WRONG = 3  # samples, in the fixed scenes
HALVES = {"Held out": HELD_OUT, "Tuning": TUNING}
SIMILB_WORK = 1e8  # samples × lags, beyond which that method is left out
LONGEST = {"tiny": 2000, "quick": 100_000, "full": 1_000_000}
ENOUGH = 200  # trials of a kind, for chance alone not to miss a target


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def table_head(*titles):
    return "\n".join(["", row(*titles), row(*["---"] * len(titles))])


def lag_count(scene):
    if scene.max_lag is None:
        return len(scene.x) + len(scene.y)
    return np.ptp(scene.max_lag) if isinstance(scene.max_lag, tuple) else 2 * scene.max_lag


def outcome(scene):
    """Which methods are right, and what the default says of its own answer."""

    def answer(method):
        return fs.delay(scene.x, scene.y, method=method, max_lag=scene.max_lag)

    def is_right(result):
        return abs(scene.error(result.lag)) <= scene.tolerance

    default = answer("coherence")
    right, cc, phat = is_right(default), is_right(answer("cc")), is_right(answer("phat"))
    affordable = max(len(scene.x), len(scene.y)) * lag_count(scene) <= SIMILB_WORK
    others = ("scot", "psi", "similb") if affordable else ("scot", "psi")
    solvable = right or cc or phat or any(is_right(answer(method)) for method in others)
    covered = abs(scene.error(default.lag)) <= 2 * default.stderr
    return right, cc, phat, solvable, default.found, covered


class Rates(NamedTuple):
    wrong_and_found: float
    # These three are among the scenes in which some method is right.
    wrong: float
    cc_wrong: float
    phat_wrong: float
    right_and_found: float
    covered: float  # by two standard errors, among the answers that are right and found


def rates(outcomes):
    right, cc, phat, solvable, found, covered = np.array(outcomes, bool).T

    def share(hits, among):
        return hits[among].mean() if among.any() else np.nan

    return Rates(
        np.mean(~right & found),
        *(share(~hits, solvable) for hits in (right, cc, phat)),
        np.mean(right & found),
        share(covered, right & found),
    )


@pytest.mark.parametrize("half", HALVES)
def test_random_scenes(size, scaled, rng, report, half):
    count = scaled(300)
    outcomes = {
        kind: [outcome(draw(kind, rng, longest=LONGEST[size])) for _ in range(count)]
        for kind in HALVES[half]
    }
    by_kind = {kind: rates(trials) for kind, trials in outcomes.items()}
    overall = rates([trial for trials in outcomes.values() for trial in trials])
    titles = "Wrong and found", "Wrong, where any is right", "`cc` wrong", "`phat` wrong"
    report(table_head(f"{half}, {count} each", *titles, "Right and found", "Within 2 stderr"))
    for kind, shares in (by_kind | {"All": overall}).items():
        report(row(kind, *(f"{share:.1%}" for share in shares)))
    if count >= ENOUGH:
        assert overall.wrong_and_found <= 0.005
        assert overall.wrong <= 0.02
        assert overall.right_and_found >= 0.9
        assert overall.covered >= 0.9
        for kind, shares in by_kind.items():
            assert shares.wrong_and_found <= 0.05, kind
            assert shares.wrong <= min(shares.cc_wrong, shares.phat_wrong) + 0.1, kind


def test_random_unrelated_pairs(size, scaled, rng, report):
    count, found = scaled(300), {}
    for kind in UNRELATED:
        pairs = (draw(kind, rng, related=False, longest=LONGEST[size]) for _ in range(count))
        found[kind] = np.mean([fs.delay(p.x, p.y, max_lag=p.max_lag).found for p in pairs])
    overall = np.mean(list(found.values()))
    report(table_head(f"Unrelated, {count} each", "Found"))
    for kind, share in (found | {"All": overall}).items():
        report(row(kind, f"{share:.1%}"))
    if count >= ENOUGH:
        assert overall <= 0.01
        assert max(found.values()) <= 0.05


def errors(method, trials, **options):
    """Each trial's error, whether it was found, and its standard error."""
    results = [(fs.delay(x, y, method=method, **options), lag) for x, y, lag in trials]
    return np.array([(r.lag - lag, r.found, r.stderr) for r, lag in results]).T


@pytest.mark.skipif("FASTSIM_DATA" not in os.environ, reason="FASTSIM_DATA is not set")
def test_scenes(scaled, rng, report):
    count, wrong, right_trials = scaled(300), {}, []
    report(table_head("Source", "SNR, dB", "Interference", *METHODS))
    for scene in scenes.SCENES:
        trials = [scenes.trial(scene, rng) for _ in range(count)]
        for method in METHODS:
            error, found, stderr = errors(method, trials, max_lag=scenes.MAX_LAG)
            right = np.abs(error) <= WRONG
            wrong.setdefault(method, []).append(1 - right.mean())
            if method == "coherence":
                right_trials += zip(found[right], (np.abs(error) <= 2 * stderr)[right], strict=True)
        cells = [*scene[:2], scene[2] or "", *(f"{wrong[m][-1]:.0%}" for m in METHODS)]
        report(row(*cells))
    report(row("All", "", "", *(f"{np.mean(wrong[m]):.1%}" for m in METHODS)))
    found, covered = np.mean(right_trials, axis=0)
    report(f"Right peaks: {found:.1%} found, {covered:.1%} within two standard errors")
    if count >= 50:
        assert np.mean(wrong["coherence"]) <= min(np.mean(wrong["cc"]), np.mean(wrong["phat"])) / 2
        assert np.all(wrong["coherence"] <= np.minimum(wrong["cc"], wrong["phat"]) + 0.1)
        assert found >= 0.8
        assert covered >= 0.9
    if count >= ENOUGH:
        assert np.mean(wrong["coherence"]) <= 0.01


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
    x = np.resize(recording("speech"), max(scaled(600 * scenes.RATE), 60 * scenes.RATE))
    y = scenes.stretched(x, 50) + 0.1 * x.std() * rng.standard_normal(len(x))
    drift = fs.track_delay(x, y, window=scenes.RATE, max_lag=1000).drift_ppm
    report(f"A planted 50 ppm comes back as {drift:.3f}")
    assert drift == pytest.approx(50, abs=1)
