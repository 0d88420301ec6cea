"""Containers, clusters of mixed CPUs, and machines on which something cannot run."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import fastsim as fs
from fastsim.cli import inputs
from fastsim.runtime import drafts, machine
from fastsim.runtime.pool import Pool
from fastsim.simd import lanes

NARROW = "+sse2,-avx"
x86_only = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86 features")


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


MIXED_CLUSTER = """
import multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor
import dask, dask.array as da, numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
import fastsim as fs
from fastsim.simd.lanes import LANES

os.environ.pop("NUMBA_CPU_FEATURES", None)
if sys.argv[1:]:
    os.environ["NUMBA_CPU_FEATURES"] = sys.argv[1]
worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
assert worker.submit(eval, "__import__('fastsim.simd.lanes').simd.lanes.LANES").result() != LANES
dask.config.set(scheduler="processes", pool=worker)

rng = np.random.default_rng(0)
"""
MAHALANOBIS = """
X = rng.normal(size=(90, 21))
want = cdist(X, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
assert_allclose(fs.pairwise(da.from_array(X, (50, 21)), metric="mahalanobis"), want, 1e-8)
"""
SCANS = """
source = rng.normal(size=3003)
assert fs.search(source[990:1030], da.from_array(source, 1000)).start == 990

x, y = source[3:], source[:-3]
got = fs.delay(da.from_array(x, 1000), y, method="similb", max_lag=4)
assert_allclose(got.curve, fs.delay(x, y, method="similb", max_lag=4).curve, atol=1e-9)
"""


@x86_only
@pytest.mark.skipif(lanes.LANES == 8, reason="this machine has no wider lanes")
@pytest.mark.parametrize("narrow", ["client", "worker"])
@pytest.mark.parametrize("calls", [MAHALANOBIS, SCANS], ids=["mahalanobis", "search and delay"])
def test_a_client_and_a_worker_of_different_vector_widths(calls, narrow):
    if calls is SCANS and not os.environ.get("FASTSIM_SLOW"):
        pytest.skip("compiles many kernels a second time, so it needs FASTSIM_SLOW=1")
    if narrow == "client":
        done = python("-c", MIXED_CLUSTER + calls, NUMBA_CPU_FEATURES=NARROW)
    else:
        done = python("-c", MIXED_CLUSTER + calls, NARROW)
    assert done.returncode == 0, done.stderr


GROUPS = {
    "version 2, limited above": (
        "0::/pod/job",
        {
            "pod/cpu.max": "150000 100000",
            "pod/memory.max": "1000000",
            "pod/job/cpu.max": "max 100000",
            "pod/job/memory.max": "max",
        },
    ),
    "version 2, in a namespace": ("0::/", {"cpu.max": "150000 100000", "memory.max": "1000000"}),
    "version 1, mounted at its own group": (
        "4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/",
        {
            "cpu/cpu.cfs_quota_us": "150000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
    ),
}


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Takes the process's control groups and their files, on a host of 64 cores."""

    def forget():
        machine._cpu_quota.cache_clear()
        machine.usable_bytes.cache_clear()

    def enter(membership, limits):
        files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
        for name, text in (files | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        forget()

    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    yield enter
    forget()


@pytest.mark.skipif(os.name != "posix", reason="control groups")
@pytest.mark.parametrize("layout", GROUPS)
def test_a_containers_limits(container, layout):
    container(*GROUPS[layout])
    assert (Pool().workers, Pool(5).workers) == (2, 5)
    with pytest.raises(MemoryError, match="more than there is"):
        fs.pairwise(np.ones((1000, 3)))


def test_a_container_without_limits(container):
    container("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"})
    assert Pool().workers == 64
    assert machine.usable_bytes() > 1e8


def test_a_mapped_file_that_was_cut_short_before_the_call(tmp_path):
    np.arange(100_000.0).tofile(tmp_path / "series")
    mapped = np.memmap(tmp_path / "series", float, "r")
    os.truncate(tmp_path / "series", 80_000)
    with pytest.raises(OSError, match="ends at value 10000 of 100000"):
        fs.search([1, 2, 3], mapped)


@pytest.fixture
def table(tmp_path):
    np.savetxt(tmp_path / "table.csv", np.sin(np.arange(50)))
    return tmp_path / "table.csv"


def test_numba_switched_off(table):
    done = python("-m", "fastsim", "search", table, table, NUMBA_DISABLE_JIT="1")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Unset NUMBA_DISABLE_JIT" in done.stderr


@x86_only
def test_a_cpu_that_polars_was_not_built_for(table):
    code = """
import importlib.util, pathlib, sys
path = pathlib.Path(importlib.util.find_spec("polars").origin).with_name("_cpu_check.py")
spec = importlib.util.spec_from_file_location("polars._cpu_check", path)
check = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(check)
flags = check._read_cpu_flags()
check._read_cpu_flags = lambda: dict.fromkeys(flags, False)
from fastsim.cli import run
run()
"""
    done = python("-c", code, "search", table, table)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Install `polars" in done.stderr


def test_an_early_end_of_file_is_not_nothing_found(command, table, monkeypatch):
    def read(*arguments):
        raise EOFError("Ran out of input")

    monkeypatch.setattr(inputs, "_load_all", read)
    done = command("search", table, table)
    assert (done.code, done.err) == (2, "fastsim: A file ends too soon: Ran out of input\n")


def test_a_draft_is_an_ordinary_file_of_its_folder(tmp_path):
    """On Windows a file keeps the permissions of the folder in which it was made."""
    (tmp_path / "plain").touch()
    with drafts.replacing(tmp_path / "result") as file:
        assert os.path.dirname(file.name) == str(tmp_path)
    assert (tmp_path / "result").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert len(list(tmp_path.iterdir())) == 2
