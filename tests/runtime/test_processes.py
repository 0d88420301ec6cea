"""Forks, threads, the compile cache and Ctrl-C. What could hang or abort runs in a child."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import fastsim as fs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

# Only a hang should ever reach this, even when several children compile on one core.
TIMEOUT = 300

PRELUDE = """
import json
import numpy as np
import fastsim as fs

series = np.random.default_rng(0).normal(size=200_000)

def job(_=None):
    # Long enough for several tiles, so that the thread pool is in use.
    return fs.profile(series[:64], series, workers=2)[::20_000].tolist()
"""


@contextmanager
def child(code, **options):
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            # The whole group, so that a hung pool leaves no workers behind.
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def answer(process):
    out, err = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, err
    return json.loads(out)


def run(code, **options):
    with child(code, **options) as process:
        return answer(process)


def assert_right(results, count):
    series = np.random.default_rng(0).normal(size=200_000)
    want = [oracles.distance(series[:64], series[i : i + 64]) for i in range(0, 200_000, 20_000)]
    assert results == [results[0]] * count
    assert_allclose(results[0], want, rtol=1e-8)


def test_a_forked_pool_after_a_call_in_the_parent():
    code = """
import multiprocessing
first = job()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(json.dumps([first, *pool.map(job, range(4)), job()]))
"""
    assert_right(run(code), 6)


def test_loading_tables_in_a_forked_pool_after_the_parent_did(tmp_path):
    code = """
import multiprocessing, os, polars
polars.DataFrame({"a": series[:50_000], "b": 1.0}).write_csv("table.csv")
polars.read_csv("table.csv").write_parquet("table.parquet")
np.save("array.npy", series[:50_000])
os.mkdir("below")

def load(name):
    assert np.array_equal(fs.load(name, column="a" if "table" in name else None).data, want)
    try:
        fs.load("table.csv", column="c")
    except ValueError as error:
        refusal = str(error)
    os.chdir("below")
    shape = fs.io.load_collection("../table.csv").data.shape
    os.chdir("..")
    return refusal, shape, type(fs.load(name).data).__name__

want, names = series[:50_000], ["table.csv", "table.parquet", "array.npy"]
first = list(map(load, names))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(json.dumps([first, pool.map(load, names)]))
"""
    parent, children = run(code, cwd=tmp_path)
    assert children == parent


def test_scratch_memory_is_given_back_when_idle():
    code = """
import threading, tracemalloc
from fastsim.runtime import scratch
job()
scratch.release()
tracemalloc.start()
threads = [threading.Thread(target=job) for _ in range(24)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
for thread in threading.enumerate():
    if isinstance(thread, threading.Timer):
        thread.join()
print(json.dumps(tracemalloc.get_traced_memory()))
"""
    held, peak = run(code)
    assert held < 1e6 < peak / 5


def test_eight_threads_at_once():
    code = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
barrier = Barrier(8)

def together(_):
    barrier.wait()
    return job()

with ThreadPoolExecutor(8) as pool:
    print(json.dumps(list(pool.map(together, range(24)))))
"""
    assert_right(run(code), 24)


def test_four_processes_on_one_empty_cache(tmp_path):
    code, env = "print(json.dumps(job()))", {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    with (
        child(code, env=env) as a,
        child(code, env=env) as b,
        child(code, env=env) as c,
        child(code, env=env) as d,
    ):
        results = [answer(process) for process in (a, b, c, d)]
    written = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}
    assert written
    # A fifth must be able to use what they left, without compiling anything again.
    assert_right([*results, run(code, env=env)], 5)
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")} == written


def test_nowhere_to_write_a_cache(tmp_path):
    # Permissions do not stop root. A plain file where each folder should be stops everyone.
    package = tmp_path / "fastsim"
    shutil.copytree(Path(fs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    env = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    env.pop("NUMBA_CACHE_DIR", None)
    env["PYTHONPATH"] = str(tmp_path)

    source, result = run("print(json.dumps([fs.__file__, job()]))", env=env, cwd=tmp_path)
    assert Path(source).parent.samefile(package)
    assert_right([result], 1)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c(workers):
    code = f"""
import signal
# A shell starts background jobs with SIGINT ignored, and children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
long = np.tile(series, 100)
fs.profile(series[:64], series[:5000], "minkowski", p=2.5)
print("compiled", flush=True)
# 2e11 fractional powers: many minutes of work.
fs.profile(series[:10_000], long, "minkowski", p=2.5, workers={workers})
"""
    with child(code) as process:
        assert process.stdout.readline() == "compiled\n", process.stderr.read()
        time.sleep(0.5)  # Let it get into the call.
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode != 0
    assert "KeyboardInterrupt" in err


def test_no_kernel_is_compiled_for_two_signatures():
    """A second signature, as from a read-only or strided array, costs a second compilation."""
    kernels = run(
        """
import gc

for dtype in "f8", "f4":
    series = series[:3000].astype(dtype)
    for metric in "euclidean", "manhattan", "similb", "dtw":
        fs.search(series[:99], series, metric, k=2, normalize=True)
        fs.neighbors(series.reshape(-1, 10), metric=metric)
    fs.delay(series[9:], series), fs.delay(series + 0j, series[:99]), fs.correlation(series, series)
kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
ours = [each for each in kernels if each.__module__.startswith("fastsim")]
print(json.dumps([(each.__qualname__, len(each.signatures)) for each in ours]))
"""
    )
    assert len(kernels) > 30
    assert [name for name, signatures in kernels if signatures > 1] == []
