"""`fastsim search`."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import fastsim as fs

from . import folders, inputs, options
from .application import BAD_INPUT, app, explained, note, nothing_found, shows_progress
from .files import Files, reads_files

if TYPE_CHECKING:
    from ..data.series import Series


def _check_pair(query: "Series", series: "Series") -> None:
    """Raise if a column must be chosen, and note what it takes to fit the query to the series."""
    from ..data.pairing import order_by_name, rates_differ

    is_named = query.channels < series.channels and order_by_name(query.names, series.names, "")
    if query.channels != series.channels and not is_named:
        raise inputs.ask_for_column(max(query, series, key=lambda each: each.channels))
    inputs.note_reversed(series)
    if query.has_header_rate and series.has_header_rate:
        inputs.note_resampling(series, query)
    elif rates_differ(query, series):
        note(f"The query is at {query.rate:g} Hz, but {series.name} at {series.rate:g} Hz.")


class _Recordings(Mapping):
    """Files by name, each read when it is asked for."""

    def __init__(self, query: "Series", paths: list[Path], files: Files) -> None:
        self._query, self._paths, self._files = query, paths, files
        self.rates: dict[str, float | None] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._paths)

    def __getitem__(self, name: str) -> "Series":
        files = self._files
        recording = fs.load(name, column=files.column or None, **files.reading())
        series = inputs.named(Path(name), recording, files)
        if name not in self.rates:
            _check_pair(self._query, series)
            self.rates[name] = series.rate
        return series


def _limit(text: str | None) -> Any:
    limit = text if text in (None, "auto") else options.parse_value(text or "")
    if limit != "auto" and text is not None and type(limit) not in (int, float):
        raise ValueError(f"--max-distance takes a number or auto, not {text!r}.")
    return limit


def _search_all(query: "Series", sources: _Recordings, settings: dict) -> tuple[Any, dict]:
    """The matches, and the columns that say when they are."""
    import numpy as np

    from ..api.across import UnreadSourceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnreadSourceWarning)
        matches: Any = fs.search_across(query, sources, **settings)
    for name, error in matches.unread.items():
        message = explained(error)
        note(message if name in message else f"{name}: {message}")
    columns = {}
    if any(sources.rates.values()):
        rates = np.array([sources.rates[name] or np.nan for name in matches.source])
        columns["seconds"] = matches.start / rates
    if matches.time is not None:
        columns["time"] = matches.time
        if matches.time.dtype == object:  # the files keep time in different ways
            columns["time"] = np.array(["" if each is None else str(each) for each in matches.time])
    return matches, columns


@app.command()
@reads_files()
def search(
    query: Annotated[Path, Argument(metavar="QUERY", help="The pattern to find.")],
    series: Annotated[
        list[Path],
        Argument(metavar="SERIES...", help="Where to find it: files, folders or patterns."),
    ],
    metric: options.Metric = "euclidean",
    normalize: options.Normalize = False,
    k: Annotated[
        int | None,
        Option("-k", metavar="K", help="The most matches: 1, or all within --max-distance."),
    ] = None,
    max_distance: Annotated[
        str | None,
        Option(
            metavar="D",
            help="The largest distance that counts as a match. auto cuts at the clear gap.",
        ),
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
    """Find a query in a long series, or in many.

    \b
    Examples:
      fastsim search beat.csv ecg.csv --normalize -k 5
      fastsim search click.wav tapes/ --normalize --max-distance auto --output clicks.csv
      fastsim search step.txt 'logs/*.csv' --column flow --metric dtw --param radius=10
    """
    from .outputs import Outputs
    from .report import Report, Table

    is_many = len(series) > 1 or folders.stands_for_many(series[0])
    paths, limit = folders.expand(series, without=query), _limit(max_distance)
    outputs = Outputs(
        [query, *(filter(Path.exists, paths) if is_many else paths)], json, output, plot
    )
    settings: dict[str, Any] = options.parse_params(params) | {
        "metric": metric,
        "k": k,
        "max_distance": limit,
        "exclusion": exclusion,
        "normalize": normalize,
        "clock": clock,
        "workers": workers,
        "progress": shows_progress(),
    }
    if is_many:
        pattern = inputs.named(
            query, inputs.while_importing("across", lambda: inputs.load_query(query, files)), files
        )
        inputs.note_reversed(pattern)
        sources = _Recordings(pattern, paths, files)
        matches, times = _search_all(pattern, sources, settings)
    else:
        pattern, source = inputs.read("subsequence", [query, *paths], files)
        inputs.note_reversed(pattern)
        _check_pair(pattern, source)
        matches = fs.search(pattern, source, **settings)
        times = inputs.times(source, matches.start)
    table = Table(inputs.untimed(matches) | times)
    document: dict[str, Any] = {"matches": table}
    if limit == "auto":
        document["max_distance"] = matches.max_distance
    if is_many:
        document["unread"] = list(matches.unread)
    outputs.deliver(Report(table, document))
    if limit == "auto" and len(matches):
        note(f"The cut is at a distance of {matches.max_distance:.6g}.")
    if plot and (len(matches) or not is_many):
        outputs.save(
            _draw(pattern, sources[matches[0].source] if is_many else source, matches, clock)
        )
    if matches.unread:
        note(f"{len(matches.unread)} of {len(paths)} files were not searched.")
        raise Exit(BAD_INPUT)
    if not len(matches):
        if limit not in (None, "auto"):
            nothing_found(f"No match within {limit}.")
        nothing_found("Every window has a gap" + ", or the files are too short" * is_many + ".")


def _draw(query: "Series", series: "Series", matches: Any, clock: bool) -> Any:
    """A figure of the matches in `series`, which of many is the one with the best."""
    from ..data.pairing import fitted_queries

    [query] = fitted_queries([query], series, clock)
    own = matches if matches.source is None else matches[matches.source == series.name]
    has_ranks = len(matches) > 1 or (len(matches) and matches.max_distance is not None)
    axes = fs.plot.panels(1 + bool(len(matches)) + bool(has_ranks))
    fs.plot.matches(series, own, rate=series.rate, ax=axes[0])
    if matches.source is not None:
        axes[0].set_title(series.name, loc="right", pad=16, parse_math=False)
    if len(matches):
        fs.plot.overlay(query, series, own, rate=series.rate, ax=axes[1])
    if has_ranks:
        fs.plot.distances(matches, ax=axes[2])
    return axes[0]
