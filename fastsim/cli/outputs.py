"""Where a result goes: standard output, and files that are written whole or not at all."""

import contextlib
import importlib
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from ..runtime import drafts
from .report import WRITERS, Report, as_json

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check(option: str, path: Path, suffixes: Collection[str], inputs: Iterable[Path]) -> None:
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{option} {path} would replace an input. Choose another name.")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} {path} must end in one of {', '.join(suffixes)}.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"{option} {path}: there is no folder {folder}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"{option} {path} is not a file. Choose another name.")
    if not all(os.access(each, os.W_OK) for each in (folder, path) if each.exists()):
        raise ValueError(f"{option} {path} is not writable.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    try:
        with drafts.replacing(path.resolve()) as file:
            yield file
    except OSError as error:
        raise OSError(f"{path} was not written: {error.strerror or error}.") from error


def print_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        for line in lines:
            print(line.encode(encoding, "replace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class Outputs:
    """A command's output options, checked before any long work."""

    def __init__(
        self, inputs: Collection[Path], json: bool, output: Path | None, plot: Path | None
    ) -> None:
        self._json, self._output, self._plot = json, output, plot
        for path in inputs:
            path.stat()  # a missing file is reported without waiting for numba
        if output:
            check("--output", output, WRITERS, inputs)
        if plot:
            check("--plot", plot, _PICTURES, inputs)
            importlib.import_module("fastsim.plot")

    def deliver(self, report: Report) -> None:
        if self._output:
            with replacing(self._output) as file:
                WRITERS[self._output.suffix.lower()](report, file)
        if self._json:
            print_lines([as_json(report)])
            return
        for index, table in enumerate(report.summary or [report.table]):
            print_lines([""] * bool(index))
            print_lines(table.lines(cut=bool(self._output) or sys.stdout.isatty()))

    def save(self, axes: Any) -> None:
        """Write the figure that `axes` is part of."""
        assert self._plot
        with replacing(self._plot) as file:
            axes.figure.savefig(file, format=self._plot.suffix.lower()[1:], dpi=150)
