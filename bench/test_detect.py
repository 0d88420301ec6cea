"""The matched filter. EQcorrscan needs NumPy 1, so EQCORRSCAN_PYTHON names a Python that has it."""

import contextlib
import json
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastsim as fs
from fastsim.runtime.machine import usable_cores

TEMPLATES, CHANNELS, LENGTH, MOVEOUT = 40, 12, 400, 600


@pytest.fixture
def job(rng, scaled):
    """Noise, with two weak copies of each template; and where they are."""
    samples = max(scaled(1_000_000), 4 * (LENGTH + MOVEOUT))
    series = rng.standard_normal((CHANNELS, samples), np.float32)
    templates = rng.standard_normal((TEMPLATES, CHANNELS, LENGTH), np.float32)
    offsets = rng.integers(MOVEOUT, size=(TEMPLATES, CHANNELS))
    half = (samples - LENGTH - MOVEOUT) // 2
    starts = rng.integers(half - LENGTH, size=(TEMPLATES, 2)) + np.array([0, half])
    for template, lags, own in zip(templates, offsets, starts, strict=True):
        for start in own:
            windows = (start + lags)[:, None] + np.arange(LENGTH)
            series[np.arange(CHANNELS)[:, None], windows] += 0.3 * template
    return {"templates": templates, "series": series, "offsets": offsets}, starts


@contextlib.contextmanager
def eqcorrscan(arrays, starts, folder):
    """The peers. Their process has started and read its input before they are timed."""
    if not (python := os.environ.get("EQCORRSCAN_PYTHON")):
        yield {}
        return
    np.savez(folder / "job.npz", **arrays)
    command = [python, "-I", Path(__file__).with_name("eqcorrscan_peer.py"), folder / "job.npz"]
    places = {"template": np.arange(TEMPLATES).repeat(2).tolist(), "start": starts.ravel().tolist()}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def run(**options):
            print(json.dumps(places | {"options": options}), file=peer.stdin, flush=True)
            return np.array(json.loads(peer.stdout.readline())) / CHANNELS

        assert peer.stdout.readline() == "ready\n"
        cores = usable_cores()
        yield {
            "EQcorrscan": partial(run, cores_inner=cores, cores_outer=1),
            "EQcorrscan, tuned": partial(run, cores_inner=1, cores_outer=cores, fft_len=2**13),
        }


def test_detect(race, job, tmp_path):
    arrays, starts = job

    def agree(found, theirs=None):
        scores = dict(zip(zip(found.template, found.start, strict=True), found.score, strict=True))
        planted = [scores[index, start] for index, own in enumerate(starts) for start in own]
        assert len(found) < 1.2 * len(planted)
        if theirs is not None:
            assert_allclose(planted, theirs, atol=1e-4)

    with eqcorrscan(arrays, starts, tmp_path) as peers:
        race(
            f"detect, {TEMPLATES} templates × {CHANNELS} channels",
            partial(fs.detect, **arrays),
            peers,
            agree,
            items=TEMPLATES * arrays["series"].size,
            target=6,
        )
