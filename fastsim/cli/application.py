"""The application that commands register on, its exit codes and its standard error."""

import sys
from typing import Annotated, NoReturn

import typer

NOTHING_FOUND, BAD_INPUT, CRASHED = 1, 2, 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def note(message: str) -> None:
    print(f"fastsim: {message}", file=sys.stderr)


def explained(error: Exception) -> str:
    """The error's message, on one line."""
    has_file = isinstance(error, OSError) and error.filename
    message = f"{error.filename}: {error.strerror}." if has_file else error  # type: ignore[attr-defined]
    return " ".join(str(message).splitlines()) or type(error).__name__


def nothing_found(message: str) -> NoReturn:
    note(message)
    raise typer.Exit(NOTHING_FOUND)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print("fastsim", version("fastsim-series"))
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find patterns, delays and similar series in tables, arrays, sound and seismic files.

    \b
    Examples:
      fastsim demo
      fastsim search beat.csv ecg.csv --normalize -k 5
      fastsim delay left.wav right.wav --plot delay.png

    The exit code is 0 for a result, 1 if nothing was found, and 2 for bad input.
    """
