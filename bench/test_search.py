import itertools
import subprocess
import sys
from functools import partial

import numpy as np
import peers
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import butter, sosfilt

import fastsim as fs

LENGTH = 256


def cdist(metric, **params):
    return {"cdist": partial(peers.cdist_profile, metric=metric, **params)}


# Our options, the peers, the samples, and the ratios to reach in a profile and in a search.
JOBS = {
    "z-normalised": (
        {"normalize": True},
        {"oaconvolve + bottleneck": peers.normalized_profile},
        4_000_000,
        (3, 4),
    ),
    "euclidean": ({}, cdist("euclidean"), 2_000_000, (10, 2)),
    "manhattan": ({"metric": "manhattan"}, cdist("cityblock"), 2_000_000, (7, 20)),
    "chebyshev": ({"metric": "chebyshev"}, cdist("chebyshev"), 2_000_000, (5, 2)),
    "p=3": ({"metric": "minkowski", "p": 3}, cdist("minkowski", p=3), 1_000_000, (80, 2)),
    "similb": ({"metric": "similb"}, {"blocked NumPy": peers.similb_profile}, 2_000_000, (5, 40)),
}


# For each sample, at the least. The FFT's blocks overlap by a quarter.
WORK = {
    "z-normalised": {"FFT": 8 / 3},
    "euclidean": {"FFT": 8 / 3},
    "manhattan": {"operations": 2 * LENGTH},
    "chebyshev": {"operations": 2 * LENGTH},
    "p=3": {"operations": 3 * LENGTH},
    "similb": {"roots": LENGTH},
}


def walks(rng, length):
    return rng.standard_normal(LENGTH).cumsum(), rng.standard_normal(length).cumsum()


@pytest.mark.parametrize("job", JOBS)
def test_profile(race, scaled, rng, job):
    options, rivals, length, targets = JOBS[job]
    query, series = walks(rng, scaled(length))
    race(
        f"Profile: {job}",
        lambda: fs.profile(query, series, **options),
        {name: partial(peer, query, series) for name, peer in rivals.items()},
        partial(assert_allclose, rtol=1e-5),
        items=len(series),
        target=targets[0],
        work={kind: amount * len(series) for kind, amount in WORK[job].items()},
    )


@pytest.mark.parametrize("job", JOBS)
def test_best_10(race, scaled, rng, job):
    """The peers are timed on their profile alone, without choosing from it."""
    options, rivals, length, targets = JOBS[job]
    query, series = walks(rng, scaled(length))
    race(
        f"Best 10: {job}",
        lambda: fs.search(query, series, k=10, exclusion=LENGTH, **options),
        {name: partial(peer, query, series) for name, peer in rivals.items()},
        lambda ours, theirs: assert_array_equal(ours.start, peers.greedy(theirs, 10, LENGTH)),
        items=len(series),
        target=targets[1],
    )


@pytest.mark.parametrize("job", ["z-normalised", "manhattan", "similb"])
@pytest.mark.parametrize("data", ["noise", "periodic", "flat"])
def test_search_without_pruning(race, scaled, rng, job, data):
    length = scaled(2_000_000)
    series = {
        "noise": rng.standard_normal(length),
        "periodic": np.sin(2 * np.pi * np.arange(length) / 50),
        "flat": np.ones(length),
    }[data]
    query, options = series[:LENGTH] + rng.standard_normal(LENGTH), JOBS[job][0]
    race(
        f"Best 10: {job}, on {data} data",
        lambda: fs.search(query, series, k=10, exclusion=LENGTH, **options),
        {"our own profile": lambda: fs.profile(query, series, **options)},
        lambda ours, profile: assert_allclose(
            ours.distance, profile[peers.greedy(profile, 10, LENGTH)], rtol=1e-8
        ),
        items=length,
        target=0.5,
    )


def agrees_with_profile(query, series, matches, **options):
    profile = fs.profile(query, series, **options)
    best = peers.greedy(profile, 10, (query.shape[-1] + 1) // 2)
    assert_allclose(matches.distance, profile[best], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("data", ["noise", "band-passed noise", "a walk"])
def test_long_search(race, scaled, rng, data, normalize):
    samples = rng.standard_normal(scaled(20_000_000) + LENGTH)
    if data == "band-passed noise":
        samples = sosfilt(butter(4, [0.04, 0.2], "band", output="sos"), samples)
    query, series = np.split(samples.cumsum() if data == "a walk" else samples, [LENGTH])
    race(
        f"Best 10: {'z-normalised' if normalize else 'euclidean'}, long, on {data}",
        lambda: fs.search(query, series, k=10, normalize=normalize),
        {},
        partial(agrees_with_profile, query, series, normalize=normalize),
        items=len(series),
    )


def test_bank_of_templates(race, scaled, rng):
    templates = rng.standard_normal((40, 12, 400))
    series = rng.standard_normal((12, scaled(1_000_000)))
    race(
        "Best 10: 40 templates of 12 channels",
        lambda: fs.search_many(templates, series, "correlation", k=10),
        {},
        lambda found: agrees_with_profile(templates[-1], series, found[-1], metric="correlation"),
        items=len(templates) * series.size,
    )


@pytest.mark.parametrize("call", ["profile", "search"])
@pytest.mark.parametrize(
    ("data", "length"),
    [*itertools.product(["meter", "ramp", "decay"], [256, 10_000]), ("clipped walk", 100_000)],
)
def test_cliffs(race, scaled, rng, data, length, call):
    """Each should cost at most three times what a walk does."""
    count = scaled(2_000_000)
    length, noise, time = min(length, count // 20), rng.standard_normal(count), np.arange(count)
    walk = noise.cumsum()
    series = {
        "meter": (1 + 0.05 * noise).cumsum(),
        "ramp": time + 0.1 * noise,
        "decay": 100 * np.exp(-3 * time / count) + 1e-4 * noise,
        "clipped walk": np.clip(walk, *np.quantile(walk, [0.3, 0.7])),
    }[data]
    first, options = count // 3, {"k": 10} if call == "search" else {}

    def run(samples):
        return getattr(fs, call)(samples[first:][:length], samples, normalize=True, **options)

    def finds_itself(ours, _):
        assert (ours.distance[0] if call == "search" else ours[first]) < 1e-6

    race(
        f"Normalised {call}: {data}, query {length:,}",
        partial(run, series),
        {"our own on a walk": partial(run, walk)},
        finds_itself,
        items=count,
        target=0.33,
    )


def test_new_process(race, size):
    if size != "full":
        pytest.skip("STUMPY compiles anew in every process")

    def first_answer(module, call):
        script = (
            f"import numpy, {module}\n"
            "series = numpy.random.default_rng(0).standard_normal(100_000).cumsum()\n"
            f"print({module}.{call}.argmin())"
        )
        return subprocess.check_output([sys.executable, "-c", script])

    race(
        "A new process, to its first answer",
        partial(first_answer, "fastsim", "profile(series[700:956], series, normalize=True)"),
        {"STUMPY": partial(first_answer, "stumpy", "mass(series[700:956], series)")},
        assert_array_equal,
        items=100_000,
        target=5,
    )
