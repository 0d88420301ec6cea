"""`fastsim delay`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note, nothing_found, shows_progress

if TYPE_CHECKING:
    from ..io import Recording
    from .report import Report

_FIELDS = "lag", "seconds", "score", "found", "stderr", "method"


def single_report(result: "fs.Delay") -> "Report":
    from .report import Report, Table

    fields = {name: getattr(result, name) for name in _FIELDS}
    return Report(Table({name: v for name, v in fields.items() if v is not None}), fields)


def _track_report(track: "fs.DelayTrack", clock: "Recording") -> "Report":
    from .report import Report, Table

    when = inputs.times(clock, track.center, "center_")
    table = Table({"center": track.center} | when | track.columns())
    return Report(table, {"track": table, "drift_ppm": track.drift_ppm, "method": track.method})


def _matrix_report(result: "fs.DelayMatrix", names: tuple[str, ...]) -> "Report":
    import numpy as np

    from .report import Report, Table

    def square(corner: str, values: Any, digits: int) -> Table:
        numbers = np.char.mod(f"%.{digits}f", values.round(digits) + 0.0)  # adding 0 clears "-0"
        cells = np.char.add(numbers, np.where(result.found, "", "?"))
        return Table([(corner, names), *zip(names, cells.T, strict=True)])

    squares = [square("lag", result.lag, 3)]
    if result.seconds is not None:
        squares.append(square("seconds", result.seconds, 6))
    pairs = result.columns()
    table = Table(pairs | {side: np.array(names)[pairs[side]] for side in "xy"})
    document = {"channels": names} | {name: getattr(result, name) for name in _FIELDS}
    return Report(table, document, result.lag, squares)


@app.command()
def delay(
    x: Annotated[Path, Argument(metavar="X", help="A signal, or alone a file of several.")],
    y: Annotated[Path | None, Argument(metavar="Y", help="The other signal.")] = None,
    max_lag: Annotated[
        int | None, Option(metavar="N", help="The largest lag to search, in samples.")
    ] = None,
    max_seconds: Annotated[float | None, Option(metavar="S", help="The same, in seconds.")] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="coherence, cc, phat, scot, psi or similb.")
    ] = "coherence",
    band: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="The frequencies to use, in Hz."),
    ] = None,
    polarity: Annotated[
        str, Option(metavar="SIGN", help="positive, negative (Y is inverted) or auto.")
    ] = "auto",
    track: Annotated[
        int | None, Option(metavar="WINDOW", help="Follow the delay in windows of so many samples.")
    ] = None,
    hop: Annotated[
        int | None, Option(metavar="N", help="The samples between windows. Default: half of one.")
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
    """Estimate how much later Y is than X.

    The lag is in samples of X. One file with two channels gives the second's delay behind the
    first. With more it gives a matrix: each column's delay behind each row, and ? if not found.

    \b
    Examples:
      fastsim delay near.wav far.wav --max-seconds 0.5 --plot delay.png
      fastsim delay stereo.wav --track 48000
      fastsim delay log.csv --column inlet --column outlet
    """
    from .outputs import Outputs

    paths = [x, y] if y else [x]
    outputs, stencil = Outputs(paths, json, output, plot), options.parse_params(params)
    if max_lag is not None and max_seconds is not None:
        raise ValueError("Give --max-lag or --max-seconds, not both.")
    if hop is not None and track is None:
        raise ValueError("--hop needs --track.")
    recordings = inputs.read("timedelay", paths, column, rate, decimal, one_each=bool(y))
    signals, rate = inputs.signals(paths, recordings), recordings[0].rate or recordings[-1].rate
    if rate is None and (max_seconds is not None or band):
        raise ValueError(
            f"--max-seconds and --band need --rate: {x} has no rate, nor evenly spaced times."
        )
    settings: dict[str, Any] = dict(
        method=method,
        max_lag=max_lag,
        max_seconds=max_seconds,
        band=band,
        polarity=polarity,
        rate=rate,
        workers=workers,
        progress=shows_progress(),
        **stencil,
    )
    result: Any
    if len(signals) > 2:
        if track is not None:
            raise ValueError(
                f"--track takes two signals. {inputs.ask_for_column(x, recordings[0])}"
            )
        result, figure = fs.delay_matrix(recordings[0].data, **settings), "matrix"
        outputs.deliver(_matrix_report(result, recordings[0].channels))
        is_found = result.found.sum() > result.found.trace()
    elif track is not None:
        result, figure = fs.track_delay(*signals, window=track, hop=hop, **settings), "track"
        outputs.deliver(_track_report(result, recordings[0]))
        is_found = result.found.any()
        if not json and math.isfinite(result.drift_ppm):
            note(f"The lag drifts by {result.drift_ppm:z.2f} ppm.")
    else:
        result, figure = fs.delay(*signals, **settings), "delay"
        outputs.deliver(single_report(result))
        is_found = result.found
    if plot:
        outputs.save(getattr(fs.plot, figure)(result, ax=fs.plot.panels(1)[0]))
    if not is_found:
        nothing_found("No delay was found: any lag shown could be chance.")
