"""Races fastsim against its peers in one run, and checks that their answers agree."""

import timeit

import numpy as np
import pytest

SHRINK = {"tiny": 200, "quick": 4, "full": 1}
PEER_SECONDS = {"tiny": 0.0, "quick": 0.2, "full": 1.5}
rows, notes = [], []


def pytest_addoption(parser):
    parser.addoption("--size", choices=SHRINK, default="full", help="how large the inputs are")


@pytest.fixture
def scaled(request):
    """Shrinks a full-size count, for a job whose time grows as its `power`."""
    shrink = SHRINK[request.config.getoption("size")]
    return lambda count, power=1: max(int(count / shrink ** (1 / power)), 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def report():
    """Adds a line to the summary."""
    return notes.append


def best_time(function, seconds):
    times = [timeit.timeit(function, number=1)]
    while sum(times) < seconds:
        times.append(timeit.timeit(function, number=1))
    return min(times)


@pytest.fixture
def race(benchmark, request):
    """Times `ours` and each of `peers`, and gives `agree` our answer and each peer's."""
    seconds = PEER_SECONDS[request.config.getoption("size")]

    def run(ours, peers, agree, *, items, unit="samples", target=None):
        answer = ours()
        times = {}
        for name, peer in peers.items():
            agree(answer, peer())
            times[name] = best_time(peer, seconds)
        rounds = int(np.clip(seconds / best_time(ours, 0), 1 if not seconds else 3, 2000))
        benchmark.pedantic(ours, rounds=rounds)
        benchmark.extra_info.update(items=items, unit=unit, target=target, peers=times)
        if benchmark.stats:
            rows.append((request.node.name, benchmark.stats.stats.min, times, target))
        return answer

    return run


def pytest_terminal_summary(terminalreporter):
    for line in notes:
        terminalreporter.write_line(line)
    for name, ours, peers, target in rows:
        peer = min(peers, key=peers.get)
        terminalreporter.write_line(
            f"{name[5:]:44}{ours * 1e3:10.2f} ms {peers[peer] * 1e3:10.2f} ms "
            f"{peers[peer] / ours:7.1f}x  target {target}  {peer}"
        )
