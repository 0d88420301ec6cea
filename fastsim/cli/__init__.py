"""The command line."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

import fastsim as fs

app = typer.Typer(add_completion=False, no_args_is_help=True)


def _read(path: Path) -> Any:
    import numpy as np

    return np.load(path, mmap_mode="r") if path.suffix.lower() == ".npy" else np.loadtxt(path)


def _print(matches: Any) -> None:
    print(f"{'start':>10} {'stop':>10} {'distance':>10}")
    for match in matches:
        print(f"{match.start:10} {match.stop:10} {match.distance:10.6f}")


@app.command()
def demo() -> None:
    """Find patterns planted in ten million samples."""
    from ..datasets import planted_pattern

    pattern, series, starts = planted_pattern(10_000_000, seed=0)
    fs.search(pattern, series, k=len(starts), normalize=True)
    began = time.perf_counter()
    matches = fs.search(pattern, series, k=len(starts), normalize=True)
    seconds = time.perf_counter() - began
    print("Planted at", *starts)
    _print(matches)
    print(f"{len(series) / seconds / 1e6:.0f} million samples a second")


@app.command()
def search(
    query: Path,
    series: Path,
    metric: str = "euclidean",
    normalize: bool = False,
    k: Annotated[int | None, typer.Option("-k")] = None,
    max_distance: float | None = None,
    exclusion: int | None = None,
) -> None:
    """Find a query in a long series."""
    options: dict[str, Any] = {"k": k, "max_distance": max_distance, "exclusion": exclusion}
    _print(fs.search(_read(query), _read(series), metric, normalize=normalize, **options))


def main() -> None:
    try:
        app()
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"fastsim: {error}")
