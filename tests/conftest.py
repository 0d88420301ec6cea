import contextlib
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from fastsim.cli import main
from fastsim.fast import plan


@pytest.fixture
def data():
    """The folder of public data sets with known answers."""
    folder = os.environ.get("FASTSIM_DATA")
    if not folder:
        pytest.skip("FASTSIM_DATA is not set")
    return Path(folder)


@pytest.fixture
def force():
    """Takes the options of `plan.forced`, which then hold to the end of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(plan.forced(**options))


@pytest.fixture(params=["default", "fast", "tiled"])
def path(request, force):
    """Runs a test as shipped, on the paths for many cases, and in tiny tiles on those for few."""
    if request.param != "default":
        force(fast=True, **{"many": True} if request.param == "fast" else {"tile_length": 64})
    return request.param


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *paths):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, paths)])
        out, err = capsys.readouterr()
        parsed = json.loads(out, parse_constant=pytest.fail) if "--json" in line and out else None
        rows = [row.split() for row in out.splitlines()]
        return SimpleNamespace(code=stop.value.code, out=out, err=err, json=parsed, rows=rows)

    return run
