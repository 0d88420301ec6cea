"""`fastsim pairwise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, shows_progress
from .files import Files, reads_files

if TYPE_CHECKING:
    from ..io import Recording


def _refuse_gaps(path: Path, cases: "Recording") -> None:
    """The library would give a case's number, where the file has a name for it."""
    import numpy as np

    from ..data.numbers import gap_error

    if cases.data.ndim == 2 and isinstance(cases.data, np.ndarray):
        for name, case in zip(cases.channels, cases.data, strict=True):
            unpadded = case[None, : len(case) - np.argmin(np.isnan(case)[::-1])]
            if not np.isfinite(unpadded).all():
                advice = "Fill it, or leave that series out."
                raise gap_error(f"Series {name!r} of {path}", unpadded, 1, advice)


@app.command()
@reads_files(without=("rate",))
def pairwise(
    collection: Annotated[Path, Argument(metavar="SET", help="A file of several series.")],
    metric: options.Metric = "euclidean",
    normalize: options.Normalize = False,
    by: Annotated[
        str | None,
        Option(
            metavar="rows|columns",
            help="Which are the series. Default: columns under a header or in audio, else rows.",
        ),
    ] = None,
    labels: Annotated[
        bool | None,
        Option("--labels/--no-labels", help="Whether rows start with a label, if in doubt."),
    ] = None,
    *,
    files: Files,
    params: options.Params = None,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Give the distance between every two series of a set.

    \b
    Examples:
      fastsim pairwise sensors.csv --metric correlation --plot matrix.png
      fastsim pairwise GunPoint_TRAIN.tsv --metric dtw --param radius=0.1 --output dtw.npy
    """
    from ..io import load_collection
    from .outputs import Outputs
    from .report import Report, Table

    outputs, settings = Outputs([collection], json, output, plot), options.parse_params(params)
    reading: Any = {"by": by, "labels": labels, "column": files.column or None} | files.reading()
    cases = inputs.while_importing("collection", lambda: load_collection(collection, **reading))
    names, length = cases.channels, cases.data.shape[-1]
    if len(names) < 2 or length < 2:
        raise ValueError(
            f"{collection} gives {len(names)} series of {length} sample(s), which is no set. "
            "--by says whether its rows or its columns are the series."
        )
    has_labels = cases.labels is not None
    note(f"{len(names)} series of {length} samples" + (", after a label." if has_labels else "."))
    _refuse_gaps(collection, cases)
    matrix = fs.pairwise(
        fs.time_last(cases) if cases.labels is not None else cases,
        None,
        metric,
        normalize=normalize,
        workers=workers,
        progress=shows_progress(),
        **settings,
    )
    classes = [("label", cases.labels)] * has_labels
    table = Table([("series", names), *classes, *zip(names, matrix.T, strict=True)])
    document = {"series": names, "labels": cases.labels, "distances": matrix}
    outputs.deliver(Report(table, document, matrix))
    if plot:
        outputs.save(fs.plot.matrix(matrix, ax=fs.plot.panels(1)[0]))
