"""Times two commits case by case, in turns, so that a machine that slows down slows both."""

import contextlib
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEAST_LOSS = 1.1
SHORTEST = 1e-3  # seconds. Below this, a case is judged by what it adds to a call's fixed cost
LEAST_ADDED = 5e-5
TURNS, SECONDS, RETRIALS = 3, 0.15, 3


@contextlib.contextmanager
def contestant(commit, options):
    """A connection to pytest on this commit, or for "." on the working tree."""
    with tempfile.TemporaryDirectory() as folder:
        parts = "fastsim", "bench", "tests", "pyproject.toml"
        if commit != ".":
            archive = subprocess.check_output(["git", "archive", commit, *parts], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        shutil.copy(ROOT / "bench" / "turns.py", folder)
        home, (ours, theirs) = ROOT if commit == "." else folder, multiprocessing.Pipe()
        settings = {"PYTHONPATH": os.pathsep.join([str(home), folder])}
        process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "pytest",
                "-p",
                "turns",
                "--override-ini=addopts=",
                "bench",
                *options,
            ],
            cwd=home,
            env=os.environ | settings | {"FASTSIM_REFEREE": str(theirs.fileno())},
            pass_fds=[theirs.fileno()],
            stdout=subprocess.DEVNULL,
        )
        theirs.close()
        with process, ours:
            yield ours


def loss(sides):
    """The new time over the old one, and the old one. A loss has to show again in longer trials."""
    times = [], []
    for trial in range(1, RETRIALS + 2):
        while len(times[0]) < TURNS * trial or sum(times[0]) < SECONDS * trial**2:
            for side, taken in zip(sides, times, strict=True):
                side.send(True)
                taken.append(side.recv())
        typical = statistics.median(new / old for old, new in zip(*times, strict=True))
        ratio, old = min(typical, min(times[1]) / min(times[0])), min(times[0])
        if not is_slower(ratio, old):
            break
    return ratio, old


def is_slower(ratio, old):
    return ratio > LEAST_LOSS and (old > SHORTEST or (ratio - 1) * old > LEAST_ADDED)


def cases(sides):
    """The label of each race of one test that both sides reach, while they wait to be timed."""
    labels = [side.recv() for side in sides]
    while any(labels):
        yield labels
        for at, side in enumerate(sides):
            if labels[at]:
                side.send(False)
                labels[at] = side.recv()
    for side in sides:
        side.send(None)


def compare(old, new, options):
    """Print the cases that have slowed or failed, and return whether there are any."""
    ratios, faults = [], 0
    with contestant(old, options) as first, contestant(new, options) as second:
        sides, before = (first, second), set(first.recv())
        tests = [name for name in second.recv() if name in before]
        for side in sides:
            side.send(tests)
        for _ in tests:
            for labels in cases(sides):
                if all(labels):
                    ratio, seconds = loss(sides)
                    ratios.append(ratio)
                    if is_slower(ratio, seconds):
                        faults += 1
                        print(f"{ratio:5.2f}× of {seconds * 1e3:8.3f} ms: {labels[1]}", flush=True)
                elif labels[0]:
                    faults += 1
                    print(f"failed: {labels[0]}", flush=True)
    middle = statistics.median(ratios)
    print(f"{faults} of {len(ratios)} cases slowed or failed. The median takes {middle:.2f}×.")
    return bool(faults)
