"""`fastsim pairwise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, shows_progress

if TYPE_CHECKING:
    from ..io import Recording


def _unpadded(path: Path, cases: "Recording") -> Any:
    """The cases without the gaps that pad the shorter ones to one length."""
    import numpy as np

    from ..data.series import gap_error

    if cases.data.ndim != 2 or not isinstance(cases.data, np.ndarray):
        return cases.data
    is_padded = np.isnan(cases.data[:, -1]).any()
    series = [case[: len(case) - np.argmin(np.isnan(case)[::-1])] for case in cases.data]
    for name, case in zip(cases.channels, series, strict=True):
        if not np.isfinite(case).all():
            advice = "Fill it, or leave that series out."
            raise gap_error(f"Series {name!r} of {path}", case[None], 1, advice)
    return series if is_padded else cases.data


@app.command()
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
    column: options.Column = None,
    decimal: options.Decimal = None,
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
    reading: Any = {"by": by, "labels": labels, "column": column or None, "decimal": decimal}
    cases = inputs.while_importing("collection", lambda: load_collection(collection, **reading))
    names, length = cases.channels, cases.data.shape[-1]
    if len(names) < 2 or length < 2:
        raise ValueError(
            f"{collection} gives {len(names)} series of {length} sample(s), which is no set. "
            "--by says whether its rows or its columns are the series."
        )
    has_labels = cases.labels is not None
    note(f"{len(names)} series of {length} samples" + (", after a label." if has_labels else "."))
    matrix = fs.pairwise(
        _unpadded(collection, cases),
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
