"""The command line, each run in a new process; and the first call on an empty compile cache."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs

READ_CSV = "import pandas; print(len(pandas.read_csv('series.csv')))"


def python(*arguments, **environment):
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    ).stdout


def command(*arguments):
    return json.loads(python("-m", "fastsim", *arguments, "--json"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("columns", [1, 2])
def test_search_in_a_csv(race, scaled, rng, columns):
    series = rng.standard_normal(scaled(10_000_000)).cumsum()
    table = {"time": np.arange(len(series)) / 1000} if columns == 2 else {}
    pl.DataFrame(table | {"level": series}).write_csv("series.csv")
    np.save("query.npy", series[5000:5256])
    race(
        f"fastsim search: a CSV of {len(series):,} rows, {columns} column(s)",
        lambda: command("search", "query.npy", "series.csv", "--normalize")["matches"][0],
        {"pandas.read_csv, as a process": lambda: python("-c", READ_CSV)},
        lambda ours, rows: assert_array_equal([ours["start"], int(rows)], [5000, len(series)]),
        items=len(series),
        target=1,
    )


def test_load(race, scaled, rng):
    pl.DataFrame({"level": rng.standard_normal(scaled(2_000_000))}).write_csv("series.csv")
    race(
        "load: a CSV",
        lambda: fs.load("series.csv").data,
        {"pandas": lambda: pd.read_csv("series.csv")["level"]},
        lambda ours, theirs: assert_allclose(ours, theirs, atol=1e-12),
        items=scaled(2_000_000),
    )


@pytest.mark.parametrize("name", ["delay", "similb", "pairwise", "motifs"])
def test_the_other_commands(race, scaled, rng, name):
    source = 0.1 * rng.standard_normal(scaled(5_000_000))
    soundfile.write("stereo.wav", np.transpose([source[40:], source[:-40]]), 16_000)
    np.save("cases.npy", cases := rng.standard_normal((100, 256)))
    np.save("short.npy", short := np.tile(source[: scaled(10_000, 2)], 2))
    arguments, items, check = {
        "delay": (
            ["stereo.wav", "--max-lag", 100],
            len(source),
            lambda found: assert_allclose(found["lag"], 40, atol=0.01),
        ),
        "similb": (
            ["stereo.wav"],
            len(source),
            lambda found: assert_allclose(found["correlation"], 0, atol=0.05),
        ),
        "pairwise": (
            ["cases.npy"],
            cases.size,
            lambda found: assert_allclose(found["distances"], fs.pairwise(cases)),
        ),
        "motifs": (
            ["short.npy", "--window", 100],
            len(short),
            lambda found: assert_allclose(found["motifs"][0]["distance"], 0),
        ),
    }[name]
    race(f"fastsim {name}", lambda: command(name, *arguments), {}, check, items=items)


def test_help(race):
    race(
        "fastsim --help",
        lambda: python("-m", "fastsim", "--help"),
        {},
        lambda text: text.index(b"search"),
        items=1,
        unit="calls",
    )


@pytest.mark.parametrize(
    "call",
    [
        "psi(x[:700]).size",
        "profile(x[700:956], x, normalize=True).argmin()",
        "search(x[700:956], x, normalize=True).start[0]",
        "search(x[700:956], x, 'manhattan').start[0]",
        "neighbors(x.reshape(-1, 100), x.reshape(-1, 100)).index[700, 0]",
        "delay(x[700:], x).lag",
    ],
)
def test_the_very_first_call(race, size, tmp_path_factory, call):
    if size != "full":
        pytest.skip("each round compiles anew")
    script = "import numpy, fastsim\nx = numpy.random.default_rng(0).random(10**6)\n"
    script += f"print(fastsim.{call})"
    race(
        f"First call, compiling: {call.split('(')[0]}" + ", manhattan" * ("manhattan" in call),
        lambda: python("-c", script, NUMBA_CACHE_DIR=str(tmp_path_factory.mktemp("cache"))),
        {},
        lambda text: assert_allclose(float(text), 700, atol=0.01),
        items=1,
        unit="calls",
    )


def test_a_plot_of_a_long_series(race, scaled, rng):
    series = rng.integers(-999, 1000, scaled(100_000_000), np.int16)
    found = fs.search(series[:100], series[:10_000])

    def draw():
        axes = fs.plot.matches(series, found, ax=fs.plot.panels(1)[0])
        axes.figure.savefig("series.png")
        return axes.dataLim.intervaly

    race(
        "plot.matches",
        draw,
        {},
        lambda limits: assert_allclose(limits, [-999, 999]),
        items=len(series),
    )
