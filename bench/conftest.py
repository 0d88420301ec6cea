"""Races fastsim against its peers in one run, and checks that their answers agree."""

import cProfile
import os
import timeit
import tracemalloc
from pathlib import Path

import limits
import numpy as np
import pytest

from fastsim.runtime import scratch
from fastsim.runtime.pool import usable_cores
from fastsim.simd import fft

SHRINK = {"tiny": 200, "quick": 8, "full": 1}
SECONDS = {"tiny": 0.0, "quick": 0.03, "full": 0.25}
"""How long to go on repeating each contestant."""
CLOSE = 1.5
"""A case that is not this many times as fast as its peer is profiled."""
lines = []


def pytest_addoption(parser):
    parser.addoption("--size", choices=SHRINK, default="quick", help="how large the inputs are")


def pytest_benchmark_update_json(config, output_json):
    machine = output_json["machine_info"]
    machine.update(cores=usable_cores(), size=config.getoption("size"), limits=limits.measure())


def pytest_terminal_summary(terminalreporter):
    for line in lines:
        terminalreporter.write_line(line)


@pytest.fixture
def size(request):
    return request.config.getoption("size")


@pytest.fixture
def scaled(size):
    """Shrinks a full-size count, for a job whose time grows as its `power`."""
    return lambda count, power=1: max(int(count / SHRINK[size] ** (1 / power)), 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data():
    if not os.environ.get("FASTSIM_DATA"):
        pytest.skip("FASTSIM_DATA is not set")
    return Path(os.environ["FASTSIM_DATA"])


@pytest.fixture
def report():
    """Adds a line to the summary."""
    return lines.append


def timed(function):
    began = timeit.default_timer()
    result = function()
    return result, timeit.default_timer() - began


def best_time(function, first, seconds):
    """The first call may have compiled, so there is always one more, and then `seconds` of them."""
    times = [timed(function)[1]] if seconds else []
    while sum(times) < seconds:
        times.append(timed(function)[1])
    return min([first, *times])


def peak_bytes(function):
    """What the call allocates in this process, its result and its work arrays included."""
    scratch.release()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def kernel_seconds(function):
    """The least time that the calling thread spends in compiled loops, and in the FFT of those."""
    package = Path(fft.__file__).parents[1]
    folders = tuple(str(path) for path in package.rglob("*.py") if "compiler " in path.read_text())

    def once():
        with cProfile.Profile() as profile:
            function()
        # To the profiler, a kernel is a function in those files that calls no other.
        leaves = [
            (getattr(entry.code, "co_filename", ""), entry.totaltime)
            for entry in profile.getstats()
            if not entry.calls
        ]
        return [
            sum(seconds for file, seconds in leaves if file.startswith(place))
            for place in (folders, fft.__file__)
        ]

    return min(once() for _ in range(5))


@pytest.fixture
def race(benchmark, size):
    """Times `ours` and each of `peers`, and gives `agree` our answer and each peer's.

    With no peers, `agree` gets our answer alone. `work` is what the job must do at the least, by
    the kinds that `limits` measures. A case may be the point `x` on a `curve` of a `figure`.
    `known` holds the seconds of peers that are too slow to repeat, and were timed by the case.
    """
    seconds = SECONDS[size]

    def run(label, ours, peers, agree, *, items, unit="samples", **notes):
        answer, first_call = timed(ours)
        times = dict(notes.pop("known", {}))
        for name, peer in peers.items():
            theirs, first = timed(peer)
            agree(answer, theirs)
            times[name] = best_time(peer, first, seconds)
        if not peers:
            agree(answer)
        if benchmark.disabled:
            return benchmark(lambda: answer)
        memory = peak_bytes(ours)
        benchmark.pedantic(ours, rounds=int(np.clip(seconds / timed(ours)[1], 3, 2000)))
        best = benchmark.stats.stats.min
        benchmark.extra_info.update(
            notes,
            label=label,
            rate=items / best,
            unit=unit,
            peers=times,
            memory=memory,
            first_call=first_call,
        )
        # Only on one core does the profiler see all of the work.
        if times and min(times.values()) < CLOSE * best and usable_cores() == 1:
            benchmark.extra_info["kernels"] = kernel_seconds(ours)
        ratio = f"{min(times.values()) / best:7.2f}× {min(times, key=times.get)}" if times else ""
        target = f", target {notes['target']}×" if notes.get("target") else ""
        lines.append(f"{label:58}{best * 1e3:10.3f} ms {ratio}{target}")
        return answer

    return run
