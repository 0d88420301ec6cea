"""`fastsim delay`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fastsim as fs

from .. import units
from . import inputs, options
from .application import app, note, nothing_found, shows_progress
from .files import Files, reads_files
from .lag_limits import LagLimits

if TYPE_CHECKING:
    from ..data.series import Series


def _check_form(
    files: int, track: int | None, hop: int | None, peaks: int | None, pairs: bool
) -> None:
    forms = {"--track": track is not None, "--peaks": peaks is not None, "--pairs": pairs}
    given = [name for name, is_given in forms.items() if is_given]
    if len(given) > 1:
        raise ValueError(f"Give {given[0]} or {given[1]}, not both.")
    if hop is not None and track is None:
        raise ValueError("--hop needs --track.")
    if peaks is not None and peaks < 1:
        raise ValueError(f"--peaks must be at least 1, not {peaks}.")
    if given and files > 2:
        raise ValueError(f"{given[0]} takes two files at most, not {files}.")
    if pairs and files < 2:
        raise ValueError("--pairs needs two files. Without it, one file gives all of its pairs.")


def _paired_names(x: "Series", y: "Series") -> list[Sequence[str]]:
    """The channels of two files, in the order in which they meet."""
    from ..data.pairing import order_by_name

    if x.channels != y.channels and min(x.channels, y.channels) > 1:
        raise ValueError(
            f"{x.name} has {x.channels} columns and {y.name} has {y.channels}. --pairs needs as "
            "many in each, or a single one in either. Choose with --column."
        )
    for each in x, y:
        each.refuse_transposed(suspect=True)
    order = x.channels == y.channels and order_by_name(x.names, y.names, y.name)
    return [x.names, [y.names[at] for at in order] if order else y.names]


def _note_repeats(periods: Any) -> None:
    if periods.size:
        spacing = " to ".join(dict.fromkeys(f"{v:.4g}" for v in (periods.min(), periods.max())))
        note(f"The signals repeat every {spacing} samples: a lag with a period is one of several.")


def _note_movement(samples: float, rate: float | None) -> None:
    size = units.duration(samples / rate) if rate else f"{units.number(samples)} samples"
    note(
        f"The lag moves by {size} over the recording, so no one lag holds throughout. "
        "For drift and dropouts, use fastsim sync."
    )


@app.command()
@reads_files()
def delay(
    x: Annotated[Path, Argument(metavar="X", help="A signal, or alone a file of several.")],
    others: Annotated[
        list[Path] | None, Argument(metavar="[Y]...", help="The other signal, or several.")
    ] = None,
    max_lag: Annotated[
        int | None,
        Option(metavar="N", help="The highest lag to search, in samples. Alone, from -N to N."),
    ] = None,
    min_lag: Annotated[
        int | None, Option(metavar="N", help="The lowest lag to search. It may be negative.")
    ] = None,
    max_seconds: Annotated[float | None, Option(metavar="S", help="--max-lag in seconds.")] = None,
    min_seconds: Annotated[float | None, Option(metavar="S", help="--min-lag in seconds.")] = None,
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
    peaks: Annotated[
        int | None, Option(metavar="K", help="List up to K distinct delays, such as echoes.")
    ] = None,
    pairs: Annotated[
        bool,
        Option(
            "--pairs", help="Compare each channel of X with the same one of Y, or one with all."
        ),
    ] = False,
    clock: options.Clock = True,
    *,
    files: Files,
    params: options.Params = None,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Estimate how much later Y is than X.

    The lag is in samples of X. Files with time stamps are put on one clock first. One file
    with two channels gives the second's delay behind the first. More channels or files give a
    matrix of each column's delay behind each row, with ? if not found, and each one's arrival.

    \b
    Examples:
      fastsim delay near.wav far.wav --max-seconds 0.5 --plot delay.png
      fastsim delay stereo.wav --track 48000
      fastsim delay log.csv --column inlet --column outlet --min-lag 0
      fastsim delay speaker.wav room.wav --peaks 3
      fastsim delay reference.wav array.wav --pairs
    """
    from . import delay_reports as reports
    from .outputs import Outputs

    paths = [x, *(others or [])]
    outputs, stencil = Outputs(paths, json, output, plot), options.parse_params(params)
    limits = LagLimits.checked(min_lag, max_lag, min_seconds, max_seconds)
    _check_form(len(paths), track, hop, peaks, pairs)
    recordings = inputs.read("timedelay", paths, files, one_each=bool(others) and not pairs)
    from ..data.timeline import shared_rate

    first = recordings[0]
    signals: list[Any] = recordings
    if pairs:
        names = _paired_names(*recordings)
    else:
        signals = inputs.signals(recordings, mixes_stereo=True)
    for each in recordings[1:]:
        inputs.note_resampling(first, each)
    rate = files.rate or shared_rate([signals[0].split()[0], *signals[1:]], clock)
    if rate is None and (limits.in_seconds or band):
        raise ValueError(
            "--min-seconds, --max-seconds and --band need --rate: "
            f"{x} has no rate, nor times in a known unit."
        )
    settings: dict[str, Any] = dict(
        method=method,
        band=band,
        polarity=polarity,
        rate=files.rate,
        clock=clock,
        workers=workers,
        progress=shows_progress(),
        **limits.option(),
        **stencil,
    )
    result: Any
    style: dict[str, Any] = {"rate": rate}
    if len(signals) > 2:
        if track is not None or peaks is not None:
            form = "--peaks" if track is None else "--track"
            raise ValueError(f"{form} takes two signals. {inputs.ask_for_column(first)}")
        result, figure, style = fs.delay_matrix(signals, **settings), "matrix", {}
        outputs.deliver(
            reports.matrix(result, list(map(str, paths)) if others else first.names, rate)
        )
        is_found = result.found.sum() > result.found.trace()
    elif pairs:
        result, figure = fs.delay_pairs(*signals, **settings), "pairs"
        outputs.deliver(reports.pairs(result, names[0], names[1], rate))
        is_found, style["names"] = result.found.any(), max(names, key=len)
    elif peaks is not None:
        result, figure = fs.delay_peaks(*signals, k=peaks, **settings), "delay"
        outputs.deliver(reports.peaks(result, rate))
        is_found = result.found.any()
    elif track is not None:
        result, figure = fs.track_delay(*signals, window=track, hop=hop, **settings), "track"
        outputs.deliver(reports.track(result, first, rate))
        is_found = result.found.any()
        if not json and math.isfinite(result.drift_ppm):
            error = max(result.drift_stderr, units.FINEST_DRIFT)
            note(f"The lag drifts by {units.number(result.drift_ppm, error, with_error=True)} ppm.")
    else:
        result, figure = fs.delay(*signals, **settings), "delay"
        outputs.deliver(reports.single(result, rate))
        is_found = result.found
        if is_found and result.movement:
            _note_movement(result.movement, rate)
    if plot:
        outputs.save(getattr(fs.plot, figure)(result, ax=fs.plot.panels(1)[0], **style))
    if not is_found:
        nothing_found(
            "No delay was found: any lag shown could be chance, or another is about as good."
        )
    _note_repeats(reports.periods(result))
