"""Motifs and discords beside the whole profile, whose time is scaled up from a prefix.

Two cases take minutes, and run only on request. FASTSIM_ATTIMO names a Python with pyattimo,
and FASTSIM_LONG=1 measures how the time grows up to ten million samples.
"""

import json
import os
import subprocess

import numpy as np
import pytest
from conftest import timed
from numpy.testing import assert_allclose

import fastsim as fs

WINDOW, K = 256, 3
CALLS = pytest.mark.parametrize("find", [fs.motifs, fs.discords], ids=["motifs", "discords"])
ATTIMO = """
import json, sys, time, numpy, pyattimo
series = numpy.load(sys.argv[1])
began = time.perf_counter()
found = list(pyattimo.MotifletsIterator(series, {0}, support=2, top_k={1}, exclusion_zone={0}))
print(json.dumps([time.perf_counter() - began, min(each.extent for each in found)]))
"""


def machine_cycle(rng, length):
    """Load, press and release in about 300 samples. The pace varies by 2%, and the noise is 10%."""
    pace = 1 + 0.02 * rng.standard_normal(length // 300 + 1).repeat(300)[:length]
    phases, levels = [0, 0.05, 0.3, 0.35, 0.6, 0.7, 1], [0, 2, 1.6, 3, 2.8, 0.3, 0]
    shape = np.interp(pace.cumsum() / 300 % 1, phases, levels)
    return shape / shape.std() + 0.1 * rng.standard_normal(length)


@pytest.fixture
def series(request, rng, scaled):
    if request.param == "ECG":
        leads = np.load(request.getfixturevalue("data") / "search" / "mitdb_100" / "signal.npy")
        return leads[: scaled(650_000, 2), 0].astype(float)
    if request.param == "cycle":
        return machine_cycle(rng, scaled(2**20, 2))
    return rng.standard_normal(scaled(2**20, 2)).cumsum()


def whole(find, series):
    return getattr(fs.matrix_profile(series, WINDOW, exclusion=WINDOW - 1), find.__name__)(K)


def same_best(ours, theirs):
    """A profile's later motifs may be farther apart, since it knows only nearest neighbours."""
    assert_allclose(ours.distance[0], theirs.distance[0], rtol=1e-8)
    assert (ours.distance <= theirs.distance * (1 + 1e-8)).all()


def check_by_scans(find, series):
    def check(found):
        assert len(found) == K
        for start, neighbor, distance in zip(
            found.start, found.neighbor, found.distance, strict=True
        ):
            values = fs.profile(series[start : start + WINDOW], series, normalize=True)
            values[max(start - WINDOW + 1, 0) : start + WINDOW] = np.inf
            assert_allclose(values[neighbor], distance, rtol=1e-7)
            if find is fs.discords:
                assert_allclose(values.min(), distance, rtol=1e-7)

    return check


@CALLS
@pytest.mark.parametrize("series", ["ECG", "walk", "cycle"], indirect=True)
def test_beside_the_whole_profile(race, request, find, series):
    prefix, name = series[: len(series) // 8], request.node.callspec.params["series"]
    same_best(find(prefix, WINDOW), whole(find, prefix))
    seconds = min(timed(lambda: whole(find, prefix))[1] for _ in range(2))
    race(
        f"{find.__name__}, {name} of {len(series):,}",
        lambda: find(series, WINDOW),
        {},
        check_by_scans(find, series),
        items=len(series),
        target=20,
        known={"whole profile, scaled from an eighth": seconds * (len(series) / len(prefix)) ** 2},
    )


@CALLS
def test_white_noise(race, rng, scaled, find):
    series = rng.standard_normal(scaled(2**17, 2))
    race(
        f"{find.__name__}, white noise",
        lambda: find(series, WINDOW),
        {"whole profile": lambda: whole(find, series)},
        same_best,
        items=len(series),
        target=0.7,
    )


@CALLS
def test_ten_lengths(race, rng, scaled, find):
    series, lengths = rng.standard_normal(scaled(2**18, 2)).cumsum(), range(210, 301, 10)

    def agree(ours, theirs):
        ranks = [each.distance[0] / each.window**0.5 for each in theirs]
        assert_allclose(
            ours.distance[0] / ours.window[0] ** 0.5, (min if find is fs.motifs else max)(ranks)
        )

    race(
        f"{find.__name__}, ten lengths",
        lambda: find(series, lengths),
        {"ten calls": lambda: [find(series, each) for each in lengths]},
        agree,
        items=len(series),
        target=2,
    )


@pytest.mark.skipif(not os.environ.get("FASTSIM_ATTIMO"), reason="FASTSIM_ATTIMO is not set")
@pytest.mark.parametrize("series", ["ECG", "walk"], indirect=True)
def test_beside_pyattimo(race, request, series, tmp_path):
    np.save(path := tmp_path / "series.npy", series)
    command = [os.environ["FASTSIM_ATTIMO"], "-c", ATTIMO.format(WINDOW, K), path]
    lines = subprocess.run(
        command, capture_output=True, check=True, cwd=tmp_path
    ).stdout.splitlines()
    seconds, closest = json.loads(lines[-1])

    def no_farther(found):
        assert found.distance[0] <= closest * (1 + 1e-6)

    race(
        f"motifs beside pyattimo, {request.node.callspec.params['series']}",
        lambda: fs.motifs(series, WINDOW),
        {},
        no_farther,
        items=len(series),
        target=10,
        known={"pyattimo": seconds},
    )


@pytest.mark.skipif(not os.environ.get("FASTSIM_LONG"), reason="FASTSIM_LONG is not set")
@CALLS
def test_growth(report, rng, scaled, find):
    series = rng.standard_normal(scaled(10**7, 2)).cumsum()
    find(series[:50_000], WINDOW)
    for share in 100, 10, 3, 1:
        part = series[: len(series) // share]
        found, seconds = timed(lambda part=part: find(part, WINDOW))
        check_by_scans(find, part)(found)
        report(f"{find.__name__}, a walk of {len(part):,}: {seconds:.2f} s")
