"""`fastsim sync`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from .. import units
from . import inputs, options
from .application import app, nothing_found, shows_progress
from .files import Files, reads_files

if TYPE_CHECKING:
    from ..api.sync import Sync
    from .report import Report

_FIELDS = "found", "offset", "offset_stderr", "drift_ppm", "drift_stderr"


def _report(paths: list[Path], results: list["Sync"], written: list[Path | None]) -> "Report":
    from .report import Report, Table

    rows, shown, jumps = [], [], []
    for path, each, output in zip(paths, results, written, strict=True):
        fields = {name: getattr(each, name) for name in _FIELDS}
        extras = {"jumps": Table(each.jumps.columns()), "output": output and str(output)}
        rows.append({"file": str(path)} | fields | extras)
        error = max(each.offset_stderr, units.FINEST_LAG / each.rate)
        offset = units.duration(each.offset, error, with_error=True)
        drift = units.number(
            each.drift_ppm, max(each.drift_stderr, units.FINEST_DRIFT), with_error=True
        )
        cells = offset, f"{drift} ppm", len(each.jumps)
        shown.append((str(path), each.found, *(cell if each.found else "-" for cell in cells)))
        for time, seconds in zip(each.jumps.time, each.jumps.seconds, strict=True):
            jumps.append((str(path), units.duration(time), units.duration(seconds, 3 * error)))
    tables: list[tuple[list[str], list]] = [(["file", "found", "offset", "drift", "jumps"], shown)]
    tables += [(["file", "time", "jump"], jumps)] * bool(jumps)
    summary = [
        Table(list(zip(names, zip(*cells, strict=True), strict=True))) for names, cells in tables
    ]
    return Report(summary[0], {"files": rows}, summary=summary)


@app.command()
@reads_files()
def sync(
    reference: Annotated[Path, Argument(metavar="REFERENCE", help="Its clock is kept.")],
    others: Annotated[list[Path], Argument(metavar="OTHER...", help="Recordings of the same.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Write each aligned file into it."),
    ] = None,
    *,
    files: Files,
    workers: options.Workers = None,
    json: options.Json = False,
    plot: options.Plot = None,
) -> None:
    """Put recordings on one clock, through drift and dropouts.

    The offset is positive if a file was started after the reference, and the drift if its clock
    runs fast. A jump is negative where it lost samples. An aligned file has the reference's start,
    rate and length, and all of its own channels: --column only picks those that are compared.

    \b
    Examples:
      fastsim sync camera.mp4 recorder.wav phone.m4a --output aligned
      fastsim sync logger1.csv logger2.csv --column pressure --plot lag.png
    """
    from dataclasses import replace

    from . import aligned
    from .outputs import Outputs

    paths = [reference, *others]
    outputs = Outputs(paths, json, None, plot)
    targets = aligned.targets(output, others, paths) if output else []
    x, *ys = inputs.read("sync", paths, files, one_each=True)
    from ..data.timeline import shared_rate

    if not (x.rate or shared_rate([x], True)):
        raise ValueError(f"{reference} has no rate, nor times in a known unit. Give --rate.")
    settings: dict[str, Any] = {"workers": workers, "progress": shows_progress()}
    results = [fs.sync(x, y, rate=files.rate, y_rate=files.rate, **settings) for y in ys]
    written: list[Path | None] = [None] * len(others)
    for at, target in enumerate(targets):
        if results[at].found:
            y = ys[at]
            if files.column and aligned.has_channels(others[at]):
                [y] = inputs.read("sync", [others[at]], replace(files, column=None))
            aligned.write(
                target, others[at], results[at]._warped(y), y, x, results[at].rate, settings
            )
            written[at] = target
    outputs.deliver(_report(others, results, written))
    if plot:
        for result, path, ax in zip(results, others, fs.plot.panels(len(others)), strict=True):
            fs.plot.sync(result, ax=ax).set_title(path.name, loc="left", parse_math=False)
        outputs.save(ax)
    if lost := [str(path) for path, each in zip(others, results, strict=True) if not each.found]:
        nothing_found(
            f"No sync was found for {', '.join(lost)}: too little is shared with {reference}, "
            "or it fits in several places."
        )
