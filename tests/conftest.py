import os
from pathlib import Path

import pytest

from fastsim.engine import tiles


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
