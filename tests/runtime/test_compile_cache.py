"""What the compile cache keeps, what it drops, and what it survives, on a tiny package."""

import importlib
import os
import subprocess
import sys
import time

import pytest
from numba.core import config

from fastsim.runtime import cache, fingerprint

SOURCES = {
    "constants": "GAIN = 2.0\nOFFSET = 1.0\nTABLE = __import__('numpy').array([5.0])\n",
    "callees": """
from typing import NamedTuple
from fastsim.runtime.compiler import inline
from .constants import GAIN

class Pair(NamedTuple):
    first: float
    second: float

@inline
def _deep(x, more=0.0):
    return GAIN * x + more

@inline
def scaled(x):
    return _deep(x)
""",
    "kernels": """
from fastsim.runtime.compiler import kernel
from . import constants
from .callees import Pair, scaled
from .constants import TABLE

def made(formula):
    def apply(x):
        return formula(x)
    return kernel(apply, formula)

@kernel
def shifted(x):
    return x + constants.OFFSET + TABLE[0]

@kernel
def first(pair):
    return pair.first

CALLS = {"made": (made(scaled), 3.0), "shifted": (shifted, 3.0), "first": (first, Pair(7.0, 8.0))}
""",
}
RIGHT = {"made": 6.0, "shifted": 9.0, "first": 7.0}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the package afresh. Gives each kernel's result, and the names of those compiled."""
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    config.reload_config()
    cache._folders.cache_clear()

    def run():
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        calls = importlib.import_module("toy.kernels").CALLS
        results = {name: kernel(argument) for name, (kernel, argument) in calls.items()}
        return results, {name for name, (kernel, _) in calls.items() if kernel.stats.cache_misses}

    yield run
    monkeypatch.undo()
    config.reload_config()
    cache._folders.cache_clear()


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("constants", "2.0", "4.0", {"made": 12.0}),
        ("constants", "1.0", "2.0", {"shifted": 10.0}),
        ("constants", "5.0", "6.0", {"shifted": 10.0}),
        ("callees", "GAIN * x", "GAIN + x", {"made": 5.0}),
        ("callees", "more=0.0", "more=1.0", {"made": 7.0}),
        ("callees", "first: float\n    second", "second: float\n    first", {"first": 8.0}),
        ("kernels", "x + constants", "x - constants", {"shifted": 7.0}),
        ("kernels", "\ndef made", "\n# A comment.\nUNUSED = 1\ndef made", {}),
    ],
)
def test_an_edit_recompiles_just_what_depends_on_it(run, tmp_path, file, old, new, changes):
    assert run() == (RIGHT, set(RIGHT))
    (tmp_path / "toy" / f"{file}.py").write_text(SOURCES[file].replace(old, new))
    assert run() == (RIGHT | changes, set(changes))


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: bytes(len(whole)),
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:300] + bytes(300) + whole[600:],
    ],
    ids=["empty", "zeros", "half", "hole in the machine code"],
)
def test_a_damaged_file_is_replaced(run, tmp_path, damage):
    run()
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    assert run() == (RIGHT, set(RIGHT))
    assert run() == (RIGHT, set())


def test_a_file_that_changed_under_a_running_process_vouches_for_nothing(
    run, tmp_path, monkeypatch
):
    run()
    digest = fingerprint._file_digest.__wrapped__
    assert digest("toy.callees") != digest("toy.callees")
    monkeypatch.setattr(fingerprint, "_LOADED", time.time())
    assert digest("toy.callees") == digest("toy.callees")


def test_files_that_can_be_neither_read_nor_written(run, tmp_path):
    run()
    files = sorted(tmp_path.rglob("*.nbc"))
    for file in files:
        file.unlink()
        file.mkdir()
    assert run() == (RIGHT, set(RIGHT))
    assert sorted(files[0].parent.iterdir()) == files


def test_a_warm_cache_that_is_read_only_is_used(run, tmp_path, monkeypatch):
    run()
    # Permissions do not stop root, so the answer is given for the system.
    monkeypatch.setattr(os, "access", lambda path, mode: tmp_path not in path.parents)
    cache._folders.cache_clear()
    assert len(cache._folders()) == 2
    assert run() == (RIGHT, set())


def test_each_cpu_and_each_switch_has_its_own_files(run, tmp_path):
    def files_after(**variables):
        code = "from toy.kernels import shifted; assert shifted(3.0) == 9"
        subprocess.check_call(
            [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | variables
        )
        return {(file, file.stat().st_mtime_ns) for file in tmp_path.rglob("*.nbc")}

    run()
    own = files_after()
    assert len(own) == len(RIGHT)
    generic = files_after(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert own < generic < files_after(NUMBA_BOUNDSCHECK="0" if config.BOUNDSCHECK else "1")
