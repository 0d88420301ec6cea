"""`fastsim similb`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, nothing_found, shows_progress
from .files import Files, reads_files

if TYPE_CHECKING:
    from ..data.series import Series


def _measures(x: Any, y: Any, params: dict[str, Any], **common: Any) -> dict[str, Any]:
    unschemed = {name: value for name, value in params.items() if name != "scheme"}
    return {
        "similb": fs.similb(x, y, **params, **common),
        "similb_kernel": fs.similb_kernel(x, y, **unschemed, **common),
        "correlation": fs.correlation(x, y, **common),
    }


def _row_for_row(x: "Series", y: "Series") -> tuple[Any, Any]:
    """Both signals at the rate of x, if their rows can be taken to meet."""
    import numpy as np

    from ..data.pairing import at_rate_of

    if x.clock and y.clock and x.clock.step and y.clock.step:
        is_shared = x.length == y.length and np.array_equal(x.clock.times(), y.clock.times())
        for each in () if is_shared else (x, y):
            if not (each.rate or (each.clock and each.clock.is_even)):
                raise ValueError(
                    f"The times in {each.name} are uneven, so its rows do not line up with the "
                    "other file's. Add the missing rows with empty cells, or pass --rate to take "
                    "the rows as evenly spaced."
                )
        starts = [str(each.at(slice(1))[0]) for each in (x.clock, y.clock)]
        if starts[0] != starts[1]:
            note("The files start at {} and {}, but their first rows are lined up.".format(*starts))
    inputs.note_reversed(x)
    inputs.note_resampling(x, y)
    return x, at_rate_of(x, y)


def _lowest(curve: Any, clock: "Series") -> dict[str, Any]:
    """The least value of a curve and its place, where the signals differ most."""
    import numpy as np

    at = np.argmin(np.nan_to_num(curve, nan=np.inf), keepdims=True)
    return {"lowest": curve[at], "at": at} | inputs.times(clock, at, "at_")


@app.command()
@reads_files()
def similb(
    x: Annotated[Path, Argument(metavar="X", help="A signal, or alone a file of two.")],
    y: Annotated[Path | None, Argument(metavar="Y", help="A signal aligned with X.")] = None,
    window: Annotated[
        str | None,
        Option(metavar="T", help="Also compare in a sliding window of T samples, or auto."),
    ] = None,
    *,
    files: Files,
    params: options.Params = None,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Compare two aligned signals by SimilB and correlation.

    It prints SimilB, the SimilB kernel and Pearson's correlation. With --window it also prints
    where each is lowest, and --output and --json hold the curves. --window auto also chooses the
    scheme and the spacing, unless --param gives them.

    \b
    Examples:
      fastsim similb before.csv after.csv
      fastsim similb left.wav right.wav --window auto --plot similb.png
    """
    import numpy as np

    from .outputs import Outputs
    from .report import Report, Table

    paths = [x, y] if y else [x]
    outputs, settings = Outputs(paths, json, output, plot), options.parse_params(params)
    if unknown := settings.keys() - {"scheme", "spacing", "analytic"}:
        raise ValueError(f"--param takes scheme, spacing or analytic here, not {min(unknown)}.")
    recordings = inputs.read("energy", paths, files, one_each=bool(y))
    signals, clock = inputs.signals(recordings), recordings[0]
    if len(signals) > 2:
        raise inputs.ask_for_column(clock)
    first, second = _row_for_row(*signals)
    common = {"workers": workers, "progress": shows_progress()}
    width = options.parse_value(window or "auto")
    # The suggested window suits the suggested scheme and spacing, not the default ones.
    sliding = {"scheme": "auto", "spacing": "auto"} | settings if width == "auto" else settings
    overall = _measures(first, second, settings if window is None else sliding, **common)
    if window is not None or plot:
        curves = _measures(first, second, sliding, window=width, **common)
        if width == "auto":
            suggested = fs.suggest(first, second)
            width = suggested.window
            scheme, spacing = (
                getattr(suggested, name) if sliding[name] == "auto" else sliding[name]
                for name in ("scheme", "spacing")
            )
            note(
                f"The window is {width} samples: {suggested.reason}. "
                f"The scheme is {scheme}, and the spacing {spacing}."
            )
    if window is None:
        outputs.deliver(Report(Table(overall), overall))
    else:
        lows = [_lowest(curve, clock) for curve in curves.values()]
        summary: dict[str, Any] = {"measure": list(overall), "overall": list(overall.values())}
        summary |= {name: np.concatenate([low[name] for low in lows]) for name in lows[0]}
        samples = np.arange(len(curves["similb"]))
        table = Table({"sample": samples} | inputs.times(clock, samples) | curves)
        document = overall | {"window": width, "curves": curves}
        outputs.deliver(Report(table, document, summary=[Table(summary)]))
    if plot:
        outputs.save(fs.plot.similarity(curves, rate=clock.rate, ax=fs.plot.panels(1)[0]))
    if all(map(math.isnan, overall.values())):
        nothing_found("The gaps leave nothing to compare.")
