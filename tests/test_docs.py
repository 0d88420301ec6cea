"""Runs every example in the manual, and checks that its tables leave nothing out."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import fastsim as fs
from fastsim.measures.table import METRICS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for language, code in found if "pip install" not in code]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        else:
            subprocess.run(["sh", "-ec", code], check=True)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_the_table_of_measures(metric):
    text = (ROOT / "docs" / "measures.md").read_text(encoding="utf-8")
    [row] = re.findall(rf"^\| `{metric.name}` \|.*", text, re.MULTILINE)
    cells = row.split(" |")
    assert re.findall(r"`(\w+)`", cells[1]) == list(metric.parameters)
    also = [word in cells[3] for word in ("Complex", "Unequal", "`gram`")]
    assert also == [metric.takes_complex, metric.takes_unequal, metric.kernel]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(fs.__all__) <= set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))
