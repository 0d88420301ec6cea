"""`fastsim motifs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, nothing_found, shows_progress
from .files import Files, reads_files


@app.command()
@reads_files()
def motifs(
    series: Annotated[Path, Argument(metavar="SERIES", help="The recording to look through.")],
    window: Annotated[int, Option(metavar="M", help="The length of a pattern, in samples.")],
    k: Annotated[
        int, Option("-k", metavar="K", min=1, help="How many motifs, and how many discords.")
    ] = 3,
    normalize: Annotated[bool, Option(help="Compare shapes, whatever level and scale.")] = True,
    exclusion: Annotated[
        int | None,
        Option(metavar="N", help="Skip neighbours up to N samples away. Default: M/4."),
    ] = None,
    clock: options.Clock = True,
    *,
    files: Files,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Find what repeats in a series, and what stands out.

    Motifs are the closest pairs of windows. Discords are the windows farthest from any other.

    \b
    Examples:
      fastsim motifs ecg.csv --window 180
      fastsim motifs log.csv --column flow --window 640 -k 1 --plot motifs.png
    """
    import numpy as np

    from .outputs import Outputs
    from .report import Report, Table

    outputs = Outputs([series], json, output, plot)
    [source] = inputs.read("selfjoin", [series], files)
    if source.channels > 1 and not files.column:
        raise inputs.ask_for_column(source)
    inputs.note_reversed(source)
    result = fs.matrix_profile(
        source,
        window,
        normalize=normalize,
        exclusion=exclusion,
        clock=clock,
        workers=workers,
        progress=shows_progress(),
    )
    closest, farthest = (
        inputs.untimed(pairs)
        | inputs.times(source, pairs.start)
        | inputs.times(source, pairs.neighbor, "neighbor_")
        for pairs in (result.motifs(k), result.discords(k))
    )
    kinds = np.repeat(["motif", "discord"], [len(closest["start"]), len(farthest["start"])])
    both = {name: np.concatenate([closest[name], farthest[name]]) for name in closest}
    document = {"motifs": Table(closest), "discords": Table(farthest)}
    outputs.deliver(Report(Table({"kind": kinds} | both), document))
    if plot:
        outputs.save(fs.plot.matrix_profile(result, rate=source.rate, ax=fs.plot.panels(1)[0]))
    if not len(kinds):
        nothing_found(f"No window of {window} samples has a neighbour. Try a shorter one.")
