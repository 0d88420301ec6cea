"""A pytest plugin that lets `run.py compare` time two commits' benchmarks in turns.

It stands in for the `race` fixture, so each commit runs its own benchmarks on its own package.
"""

import functools
import os
import timeit
from multiprocessing.connection import Connection

import pytest


@functools.cache
def referee():
    return Connection(int(os.environ["FASTSIM_REFEREE"]))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    referee().send([each.nodeid for each in items if "race" in each.fixturenames])
    shared = {name: at for at, name in enumerate(referee().recv())}
    items[:] = sorted((e for e in items if e.nodeid in shared), key=lambda e: shared[e.nodeid])


def pytest_runtest_logfinish():
    referee().send(None)
    referee().recv()  # the other side may still be timing, and the next case would disturb it


def race(label, ours, peers, agree, **notes):
    answer = ours()
    referee().send(label)
    while referee().recv():
        referee().send(timeit.timeit(ours, number=1))
    return answer


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    if fixturedef.argname == "race":
        fixturedef.cached_result = race, fixturedef.cache_key(request), None
        return race
    return None
