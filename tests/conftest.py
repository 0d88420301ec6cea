import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from fastsim.cli import main
from fastsim.traverse import tiles


@pytest.fixture
def data():
    """The folder of public data sets with known answers."""
    folder = os.environ.get("FASTSIM_DATA")
    if not folder:
        pytest.skip("FASTSIM_DATA is not set")
    return Path(folder)


@pytest.fixture(params=["default", "fast", "tiled"])
def path(request, monkeypatch):
    """Runs a test as shipped, then with small inputs on the fast paths, then in tiny tiles too."""
    if request.param != "default":
        monkeypatch.setattr(tiles, "DIRECT_WORK", 0)
    if request.param == "tiled":
        monkeypatch.setattr(tiles, "TILE_LENGTH", 64)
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
