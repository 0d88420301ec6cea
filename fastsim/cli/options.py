"""The options that several commands share."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Metric = Annotated[
    str,
    Option(
        metavar="NAME",
        help="euclidean, manhattan, correlation, similb, dtw and more. A wrong name lists all.",
    ),
]
Normalize = Annotated[bool, Option("--normalize", help="Compare shapes, whatever level and scale.")]
Clock = Annotated[
    bool,
    Option(
        "--clock/--no-clock",
        show_default=False,
        help="--no-clock ignores time stamps, and takes the rows as they come.",
    ),
]
Params = Annotated[
    list[str] | None,
    Option("--param", metavar="KEY=VALUE", help="A parameter of the measure. May be repeated."),
]
Workers = Annotated[
    int | None, Option(metavar="N", help="The threads to use. The default is all cores.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Also write a .csv, .json or .npy.")
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw a .png, .svg, .pdf or .jpg.")]

_OPTIONS = {
    "clock",
    "condensed",
    "out",
    "progress",
    "k",
    "metric",
    "normalize",
    "exclusion",
    "max_distance",
    "max_lag",
    "max_seconds",
    "method",
    "rate",
    "stretch",
    "workers",
}


def parse_value(text: str) -> Any:
    """An integer, a float, a JSON value such as a list, or else the text itself."""
    for parse in int, float, json.loads:
        with contextlib.suppress(ValueError):
            return parse(text)
    return text


def parse_params(params: list[str] | None) -> dict[str, Any]:
    values = {}
    for param in params or []:
        key, _, value = param.partition("=")
        if not (key.strip() and value):
            raise ValueError(f"--param takes KEY=VALUE, such as p=3, not {param!r}.")
        if key.strip() in _OPTIONS:
            raise ValueError(
                f"{key.strip()} is no parameter of a measure. See --help for the options."
            )
        values[key.strip()] = parse_value(value.strip())
    return values
