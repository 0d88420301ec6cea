"""`fastsim search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, nothing_found, shows_progress

if TYPE_CHECKING:
    from ..io import Recording


def _fitted(path: Path, query: "Recording", series: "Recording") -> Any:
    """The query's samples, in the series' order of channels and, for audio, at its rate."""
    import numpy as np

    data = query.data
    if query.time is None and series.time is None:
        data = inputs.at_rate_of(series, path, query)
    elif inputs.rates_differ(query, series):
        note(f"The query is at {query.rate:g} Hz, but the series at {series.rate:g} Hz.")
    order = inputs.order_by_name(series, query)
    return np.asarray(data) if order is None else np.asarray(data)[order]


@app.command()
def search(
    query: Annotated[Path, Argument(metavar="QUERY", help="The pattern to find.")],
    series: Annotated[Path, Argument(metavar="SERIES", help="The recording to find it in.")],
    metric: options.Metric = "euclidean",
    normalize: options.Normalize = False,
    k: Annotated[
        int | None,
        Option("-k", metavar="K", help="The most matches: 1, or all within --max-distance."),
    ] = None,
    max_distance: Annotated[
        float | None, Option(metavar="D", help="The largest distance that counts as a match.")
    ] = None,
    exclusion: Annotated[
        int | None,
        Option(metavar="N", help="The least samples between matches. Default: half the query."),
    ] = None,
    column: options.Column = None,
    rate: options.Rate = None,
    decimal: options.Decimal = None,
    params: options.Params = None,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Find a query in a long series.

    \b
    Examples:
      fastsim search beat.csv ecg.csv --normalize -k 5
      fastsim search click.wav tape.flac --normalize --max-distance 8 --output clicks.csv
      fastsim search step.txt log.csv --column flow --metric dtw --param radius=10
    """
    from .outputs import Outputs
    from .report import Report, Table

    outputs, settings = Outputs([query, series], json, output, plot), options.parse_params(params)
    pattern, source = inputs.read("subsequence", [query, series], column, rate, decimal)
    if len(pattern.channels) < len(source.channels):
        raise inputs.ask_for_column(series, source)
    if len(pattern.channels) > len(source.channels):
        raise inputs.ask_for_column(query, pattern)
    samples = _fitted(query, pattern, source)
    matches = fs.search(
        samples,
        source.data,
        metric,
        k=k,
        max_distance=max_distance,
        exclusion=exclusion,
        normalize=normalize,
        workers=workers,
        progress=shows_progress(),
        **settings,
    )
    table = Table(matches.columns() | inputs.times(source, matches.start))
    outputs.deliver(Report(table, {"matches": table}))
    if plot:
        axes = fs.plot.panels(2 if len(matches) else 1)
        fs.plot.matches(source.data, matches, rate=source.rate, ax=axes[0])
        if len(matches):
            fs.plot.overlay(samples, source.data, matches, rate=source.rate, ax=axes[1])
        outputs.save(axes[0])
    if not len(matches):
        has_limit = max_distance is not None
        nothing_found(
            f"No match within {max_distance}." if has_limit else "Every window has a gap."
        )
