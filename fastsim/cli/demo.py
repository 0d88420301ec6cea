"""`fastsim demo`."""

import time

import fastsim as fs

from . import options
from .application import app, note

_LENGTH = 10_000_000


@app.command()
def demo(plot: options.Plot = None) -> None:
    """Find planted patterns and a delay in made-up signals."""
    from . import delay_reports
    from .outputs import Outputs, print_lines
    from .report import Table

    outputs = Outputs([], False, None, plot)
    note("The first run compiles for a few seconds. Later runs do not.")
    pattern, series, starts = fs.datasets.planted_pattern(_LENGTH, seed=0)
    print_lines([f"A chirp is hidden in a random walk at {', '.join(map(str, starts))}.", ""])
    fs.search(pattern, series, k=len(starts), normalize=True)  # so that compiling is not timed
    began = time.perf_counter()
    matches = fs.search(pattern, series, k=len(starts), normalize=True)
    seconds = time.perf_counter() - began
    speed = f"{seconds * 1e3:.0f} ms: {_LENGTH / seconds / 1e6:.0f} million samples a second"
    print_lines(
        [*Table(matches.columns()).lines(), "", f"Searched {_LENGTH:,} samples in {speed}."]
    )

    print_lines(["", "A pulse comes back 300 samples later, weaker and in noise.", ""])
    echo = fs.delay(*fs.datasets.echo(10, seed=0))
    print_lines(delay_reports.single(echo, None).summary[0].lines())
    if plot:
        axes = fs.plot.panels(3)
        fs.plot.matches(series, matches, ax=axes[0])
        fs.plot.overlay(pattern, series, matches, ax=axes[1])
        outputs.save(fs.plot.delay(echo, ax=axes[2]))
