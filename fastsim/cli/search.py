"""`fastsim search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, nothing_found, shows_progress
from .files import Files, reads_files

if TYPE_CHECKING:
    from ..data.series import Series


def _fitted(query: "Series", series: "Series", clock: bool) -> "Series":
    """The query as the library would search for it, with a note on what that takes."""
    from ..data.pairing import fitted_queries, order_by_name, rates_differ

    is_named = query.channels < series.channels and order_by_name(query.names, series.names, "")
    if query.channels != series.channels and not is_named:
        raise inputs.ask_for_column(max(query, series, key=lambda each: each.channels))
    for each in query, series:
        inputs.note_reversed(each)
    [fitted] = fitted_queries([query], series, clock)
    if query.has_header_rate and series.has_header_rate:
        inputs.note_resampling(series, query)
    elif rates_differ(query, series):
        note(f"The query is at {query.rate:g} Hz, but the series at {series.rate:g} Hz.")
    return fitted


@app.command()
@reads_files()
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
    clock: options.Clock = True,
    *,
    files: Files,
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
    pattern, source = inputs.read("subsequence", [query, series], files)
    samples = _fitted(pattern, source, clock)
    matches = fs.search(
        samples,
        source,
        metric,
        k=k,
        max_distance=max_distance,
        exclusion=exclusion,
        normalize=normalize,
        clock=clock,
        workers=workers,
        progress=shows_progress(),
        **settings,
    )
    table = Table(inputs.untimed(matches) | inputs.times(source, matches.start))
    outputs.deliver(Report(table, {"matches": table}))
    if plot:
        axes = fs.plot.panels(2 if len(matches) else 1)
        fs.plot.matches(source, matches, rate=source.rate, ax=axes[0])
        if len(matches):
            fs.plot.overlay(samples, source, matches, rate=source.rate, ax=axes[1])
        outputs.save(axes[0])
    if not len(matches):
        if max_distance is not None:
            nothing_found(f"No match within {max_distance}.")
        nothing_found("Every window has a gap.")
