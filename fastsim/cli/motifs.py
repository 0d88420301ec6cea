"""`fastsim motifs`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, nothing_found, shows_progress
from .files import Files, reads_files

_FEWEST_LENGTHS, _WIDEST_RATIO = 10, 1.1
_MOST_SHAPES = 6


def _lengths(text: str) -> int | Sequence[int]:
    import numpy as np

    parts = [options.parse_value(each) for each in text.split(":")]
    if len(parts) > 3 or not all(type(each) is int and 0 < each < 2**53 for each in parts):
        raise ValueError(
            f"--window takes whole samples above 0, as 200, 100:300 or 100:300:50, not {text!r}."
        )
    if len(parts) == 1:
        return parts[0]
    low, high, *step = parts
    if low > high:
        raise ValueError(f"--window {text} runs backwards. Put the shorter length first.")
    if step:
        return range(low, high + 1, *step)
    count = max(math.ceil(math.log(high / low, _WIDEST_RATIO)) + 1, _FEWEST_LENGTHS)
    return np.unique(np.geomspace(low, high, count).round().astype(int)).tolist()


@app.command()
@reads_files()
def motifs(
    series: Annotated[Path, Argument(metavar="SERIES", help="The recording to look through.")],
    window: Annotated[
        str,
        Option(
            metavar="M", help="The length of a pattern in samples, or LOW:HIGH[:STEP] to try many."
        ),
    ],
    k: Annotated[
        int, Option("-k", metavar="K", min=1, help="How many motifs, and how many discords.")
    ] = 3,
    normalize: Annotated[bool, Option(help="Compare shapes, whatever level and scale.")] = True,
    exclusion: Annotated[
        int | None,
        Option(
            metavar="N", help="Compute the whole profile, with no neighbours up to N samples away."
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
    """Find what repeats in a series, and what stands out.

    Motifs are the closest pairs of windows. Discords are the windows farthest from any other.

    \b
    Examples:
      fastsim motifs ecg.csv --window 180
      fastsim motifs ecg.csv --window 100:300
      fastsim motifs log.csv --column flow --window 640 -k 1 --plot motifs.png
    """
    import numpy as np

    from .outputs import Outputs
    from .report import Report, Table

    lengths = _lengths(window)
    if exclusion is not None and not isinstance(lengths, int):
        raise ValueError("--exclusion needs one --window, and not a range.")
    outputs = Outputs([series], json, output, plot)
    [source] = inputs.read("selfjoin", [series], files)
    if source.channels > 1 and not files.column:
        raise inputs.ask_for_column(source)
    inputs.note_reversed(source)
    shared: dict[str, Any] = {"normalize": normalize, "clock": clock, "workers": workers}
    shared["progress"] = shows_progress()
    if exclusion is not None and isinstance(lengths, int):
        profile = fs.matrix_profile(source, lengths, exclusion=exclusion, **shared)
        found = profile.motifs(k), profile.discords(k)
    else:
        found = (
            fs.motifs(source, lengths, k=k, **shared),
            fs.discords(source, lengths, k=k, **shared),
        )
    closest, farthest = (
        inputs.untimed(pairs)
        | inputs.times(source, pairs.start)
        | inputs.times(source, pairs.neighbor, "neighbor_")
        for pairs in found
    )
    kinds = np.repeat(["motif", "discord"], [len(closest["start"]), len(farthest["start"])])
    both = {name: np.concatenate([closest[name], farthest[name]]) for name in closest}
    document = {"motifs": Table(closest), "discords": Table(farthest)}
    outputs.deliver(Report(Table({"kind": kinds} | both), document))
    if plot:
        top, *below = fs.plot.panels(1 + min(len(found[0]), _MOST_SHAPES))
        for i, ax in enumerate(below):
            fs.plot.shapes(source, found[0], i, rate=source.rate, ax=ax)
        outputs.save(fs.plot.motifs(source, *found, rate=source.rate, ax=top))
    if not len(kinds):
        nothing_found(f"No window of {window} samples has a neighbour. Try a shorter one.")
