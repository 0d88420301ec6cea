"""Every argument of every public call, in turn, gets values that make no sense for it."""

import inspect
import math

import numpy as np
import pytest

import fastsim as fs
from fastsim.measures.table import METRICS

X = np.sin(np.arange(600.0) ** 2)
CASES = X.reshape(20, 30)
PAIR = {"x": X[5:], "y": X[:-5]}
SCAN = {"query": X[:20], "series": X}
DELAY_OPTIONS = dict.fromkeys(["method", "max_lag", "rate", "max_seconds", "band", "polarity"])
CALLS = {
    **dict.fromkeys(["psi", "similb", "similb_kernel", "correlation", "suggest"], PAIR),
    **dict.fromkeys(["delay", "delay_peaks", "align", "distance", "dtw_path"], PAIR),
    **dict.fromkeys(["profile", "search"], SCAN),
    **{name: {"X": CASES} for name in ("pairwise", "gram", "neighbors", "transform")},
    "search_many": {"queries": [X[:9]], "series": X},
    "search_across": {"query": X[:20], "sources": [X]},
    "detect": {"templates": [X[:20]], "series": X},
    "watch": {"query": X[:20], "blocks": [X], "max_distance": 1},
    **{name: {"series": X, "window": 20} for name in ("matrix_profile", "motifs", "discords")},
    "sync": PAIR | {"rate": 10},
    "track_delay": PAIR | {"window": 300},
    "delay_matrix": {"signals": X.reshape(2, -1)},
    "delay_pairs": {"X": X.reshape(2, -1), "Y": X[:300]},
    "load": {"path": "x.npy"},
    **{name: {"data": CASES} for name in ("transposed", "time_last")},
}
NONSENSE = [object(), "nonsense", {"a": 1}, b"\x00", [["a"]]]
EDGES = [
    None,
    -1,
    0,
    1,
    0.5,
    True,
    math.nan,
    math.inf,
    1e300,
    2**70,
    1j,
    [],
    (3, 2),
    np.ones((2, 2, 2, 2)),
    np.array(3),
]


def arguments(name):
    parameters = inspect.signature(getattr(fs, name)).parameters.values()
    names = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
    return names + [*DELAY_OPTIONS] * (name.startswith(("align", "track_delay", "delay_")))


def check(name, given, argument):
    def call(value):
        result = getattr(fs, name)(**given | {argument: value})
        return list(result) if name == "watch" else result

    # An error names its argument, or the things that the argument holds.
    words = {"blocks": "block", "path": "path|nonsense", "queries": "quer", "column": "(?i)column"}
    for value in NONSENSE:
        # Any text may name a gap or a time, and what a list holds is checked when it is used.
        is_text = argument in ("missing", "time") and value == "nonsense"
        if is_text or (name, value) == ("time_last", [["a"]]):
            continue
        with pytest.raises((TypeError, ValueError, OSError), match=words.get(argument, argument)):
            call(value)
    for value in EDGES:
        try:
            call(value)
        except (TypeError, ValueError, OSError, MemoryError) as error:
            raised_here = error.__traceback__
            while raised_here.tb_next:
                raised_here = raised_here.tb_next
            line = inspect.getframeinfo(raised_here).code_context[0].strip()
            assert line.startswith("raise"), f"{argument}={value!r}: {error}"  # noqa: PT017


def test_every_call_is_here():
    assert set(CALLS) == {name for name in fs.__all__ if name.islower()}


@pytest.mark.parametrize(("name", "argument"), [(n, each) for n in CALLS for each in arguments(n)])
def test_arguments(name, argument, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    check(name, CALLS[name], argument)


@pytest.mark.parametrize("name", ["search", "pairwise"])
@pytest.mark.parametrize(
    ("metric", "parameter"), [(m.name, p) for m in METRICS.values() for p in m.parameters]
)
def test_parameters(path, name, metric, parameter):
    given = CALLS[name]
    if metric in ("eigenvectors", "eros"):  # they need channels
        given = {key: np.stack([x, x**2], axis=-2) for key, x in given.items()}
    if "epsilon" in METRICS[metric].parameters:
        given = given | {"epsilon": 0.5}
    check(name, given | {"metric": metric}, parameter)
