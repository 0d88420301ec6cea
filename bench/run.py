"""Runs, compares and reports the benchmarks.

python bench/run.py save NAME [--size full] [--one-core] [pytest options]
python bench/run.py compare OLD NEW [pytest options]      two commits; . is the working tree
python bench/run.py report NAME                           rewrites the figures in the docs
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from side_by_side import compare

ROOT = Path(__file__).resolve().parent.parent
SAVED = ROOT / ".benchmarks"
WITHOUT_PEERS = (  # and slow, so that a run on one core has no use for them
    "bench/test_delay_accuracy.py",
    "bench/test_sync.py::test_accuracy",
    "bench/test_sync.py::test_peak_memory",
    "bench/test_sync.py::test_random_scenes",
    "bench/test_commands.py::test_the_very_first_call",
    "bench/test_scale.py::test_stored",
    "bench/test_scale.py::test_three_billion_samples",
)
THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"


def path_of(name, one_core=False):
    return SAVED / f"{name}{'.one-core' * one_core}.json"


def save(name, options, *, one_core=False):
    SAVED.mkdir(exist_ok=True)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-P", "-m", "pytest", "-q", "--benchmark-quiet", "bench"]
    command += [f"--benchmark-json={path_of(name, one_core)}", *options]
    if one_core:
        environment |= dict.fromkeys(THREAD_LIMITS, "1")
        command += ["--deselect=" + case for case in WITHOUT_PEERS]
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    return subprocess.run(command, cwd=ROOT, env=environment).returncode


def load(name, one_core=False):
    """The machine, and each case by its label."""
    run = json.loads(path_of(name, one_core).read_text())
    cases = {}
    for case in run["benchmarks"]:
        notes = case["extra_info"]
        cases[notes["label"]] = notes | {"file": case["fullname"].split("::")[0]} | case["stats"]
    return run["machine_info"], cases


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for command, names in ("save", ["name"]), ("compare", ["old", "new"]), ("report", ["name"]):
        subparser = commands.add_parser(command)
        for name in names:
            subparser.add_argument(name)
    commands.choices["save"].add_argument("--one-core", action="store_true", help="needs Linux")
    commands.choices["save"].epilog = "Other options go to pytest, such as --size full or -k dtw."
    arguments, options = parser.parse_known_args()
    if arguments.command == "save":
        return save(arguments.name, options, one_core=arguments.one_core)
    if arguments.command == "compare":
        return compare(arguments.old, arguments.new, options)
    import report

    one_core = load(arguments.name, True)[1] if path_of(arguments.name, True).exists() else {}
    return report.write(ROOT, *load(arguments.name), one_core)


if __name__ == "__main__":
    sys.exit(main())
