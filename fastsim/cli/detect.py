"""`fastsim detect`."""

import os
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fastsim as fs

from . import folders, inputs, options
from .application import app, note, nothing_found, shows_progress
from .files import Files, reads_files


@app.command()
@reads_files()
def detect(
    templates: Annotated[
        Path,
        Argument(metavar="TEMPLATES", help="A template's file, or a folder or pattern of them."),
    ],
    series: Annotated[Path, Argument(metavar="SERIES", help="The recording to find them in.")],
    mad: Annotated[
        float | None,
        Option(
            metavar="M",
            help="Detect this many median absolute deviations above the median score. Default: 8.",
        ),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="R", help="Detect at this score or above, in place of --mad.")
    ] = None,
    exclusion: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The least samples between one template's detections. Default: half its length.",
        ),
    ] = None,
    clock: options.Clock = True,
    *,
    files: Files,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Find repeats of many templates, by their channels' mean correlation.

    Channels are paired by name. In a miniSEED template, the traces' start times give the offsets.

    \b
    Examples:
      fastsim detect events/ day.mseed --output detections.csv
      fastsim detect knock.csv machine.h5 --threshold 0.7 --plot knocks.png
    """
    import numpy as np

    from .outputs import Outputs
    from .report import Report, Table

    if mad is not None and threshold is not None:
        raise ValueError("Give --mad or --threshold, not both.")
    paths = folders.expand([templates], without=series)
    outputs = Outputs([*paths, series], json, output, plot)
    *patterns, source = inputs.read("detection", [*paths, series], files)
    inputs.note_reversed(source)
    for each in patterns:
        if each.has_header_rate and source.has_header_rate:
            inputs.note_resampling(source, each)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        found = fs.detect(
            patterns,
            source,
            mad=8 if mad is None else mad,
            threshold=threshold,
            exclusion=exclusion,
            clock=clock,
            workers=workers,
            progress=shows_progress(),
        )
    folder = os.path.commonpath([path.parent for path in paths])
    names = np.array([str(path.relative_to(folder)) for path in paths])
    columns = inputs.untimed(found) | {"template": names[found.template]}
    table = Table(columns | inputs.times(source, found.start))
    thresholds = dict(zip(names.tolist(), found.thresholds.tolist(), strict=True))
    outputs.deliver(Report(table, {"detections": table, "thresholds": thresholds}))
    if plot:
        outputs.save(fs.plot.detections(found, rate=source.rate, ax=fs.plot.panels(1)[0]))
    if not len(found):
        nothing_found("No score reaches its threshold.")
