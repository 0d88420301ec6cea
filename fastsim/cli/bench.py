"""`fastsim bench`."""

import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastsim as fs

from . import inputs, options
from .application import app, note
from .files import Files, reads_files

_QUERY, _CASES, _JOINED, _MAX_LAG = 256, 1000, 16_384, 1000
_LEAST = 4 * _QUERY
_SECONDS = 0.2  # to go on repeating each job


def _jobs(series: Any, **how: Any) -> Iterator[tuple[str, int, str, Callable[[], Any]]]:
    """Each job's name, how much it does and of what, and a call that does it."""
    import numpy as np

    count, short = len(series), series[:_JOINED]
    filled = np.nan_to_num(series[: _QUERY * _CASES], posinf=0, neginf=0)
    cases = filled[: len(filled) - len(filled) % _QUERY].reshape(-1, _QUERY)
    query, few = cases[len(cases) // 2], cases[: _CASES // 5]
    yield (
        "search, z-normalised",
        count,
        "samples",
        lambda: fs.search(query, series, k=10, normalize=True, **how),
    )
    yield (
        "profile, z-normalised",
        count,
        "samples",
        lambda: fs.profile(query, series, normalize=True, **how),
    )
    yield (
        "profile, manhattan",
        count,
        "samples",
        lambda: fs.profile(query, series, "manhattan", **how),
    )
    yield "delay", count, "samples", lambda: fs.delay(series[7:], series, max_lag=_MAX_LAG, **how)
    yield "pairwise, euclidean", len(cases) ** 2, "pairs", lambda: fs.pairwise(cases, cases, **how)
    yield (
        "pairwise, dtw",
        len(few) ** 2,
        "pairs",
        lambda: fs.pairwise(few, few, "dtw", radius=0.1, **how),
    )
    yield (
        "matrix_profile",
        len(short) ** 2 // 2,
        "pairs",
        lambda: fs.matrix_profile(short, _QUERY, **how),
    )


def _best_seconds(call: Callable[[], Any]) -> float:
    call()  # so that compiling is not timed
    times = [timeit.timeit(call, number=1)]
    while sum(times) < _SECONDS:
        times.append(timeit.timeit(call, number=1))
    return min(times)


@app.command()
@reads_files(without=("rate",))
def bench(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A recording. The default is a random walk.")
    ] = None,
    samples: Annotated[
        int, Option(metavar="N", min=_LEAST, help="The most samples to use.")
    ] = 4_000_000,
    *,
    files: Files,
    workers: options.Workers = None,
    json: options.Json = False,
    output: options.Output = None,
) -> None:
    """Measure the throughput on this machine, with queries and cases of 256 samples.

    \b
    Examples:
      fastsim bench
      fastsim bench ecg.csv --column lead1 --workers 1
    """
    import numpy as np

    from ..checks import allocate
    from ..runtime.pool import Pool
    from .outputs import Outputs
    from .report import Report, Table

    outputs = Outputs([file] if file else [], json, output, None)
    threads = Pool(workers).workers
    if not file and files != Files():
        raise ValueError("--column and its like say how to read FILE, but none is given.")
    if file:
        [recording] = inputs.read("subsequence", [file], files)
        if recording.channels > 1:
            raise inputs.ask_for_column(recording)
        series = np.asarray(recording.data[:samples])
        if series.dtype.kind == "c":
            raise ValueError(f"{file} is complex, and these jobs take real samples.")
        if len(series) < _LEAST:
            raise ValueError(f"{file} has {len(series)} samples, and this needs at least {_LEAST}.")
    else:
        series = allocate((samples,), float, "Lower --samples.")
        np.random.default_rng(0).standard_normal(out=series).cumsum(out=series)
    note(
        f"Timing {len(series):,} samples on {threads} thread(s). Compiling, if needed, comes first."
    )
    names, amounts, units, calls = zip(*_jobs(series, workers=workers), strict=True)
    seconds = np.array([_best_seconds(call) for call in calls])
    rates = np.array(amounts) / seconds / 1e6
    table = Table({"job": names, "seconds": seconds, "million_a_second": rates, "of": units})
    outputs.deliver(Report(table, {"jobs": table}))
