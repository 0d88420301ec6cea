"""The options that say how to read files, which every command with input takes."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .options import parse_value


@dataclass(frozen=True)
class Files:
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A column, channel or data set, by name or number from 0. May be repeated.",
        ),
    ] = None
    rate: Annotated[
        float | None,
        Option(metavar="HZ", help="Samples a second, in place of the files' own rates."),
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="A table's decimal mark, . or , if it is in doubt.")
    ] = None
    skip: Annotated[
        int | None, Option(metavar="N", help="Pass over the first N lines of a table.")
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether a table's first row names its columns."),
    ] = None
    time: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The time column. Give two for a date and a time of day."),
    ] = None
    no_time: Annotated[bool, Option("--no-time", help="No column is the time.")] = False
    missing: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value that marks a gap, such as -9999. May be repeated."),
    ] = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise ValueError(f"--rate must be above 0, not {self.rate}.")
        if self.time and self.no_time:
            raise ValueError("Give --time or --no-time, not both.")

    def reading(self) -> dict[str, Any]:
        """The options of `load`, but for the column."""
        time = self.time[0] if self.time and len(self.time) == 1 else self.time or None
        return {
            "decimal": self.decimal,
            "skip": self.skip,
            "header": self.header,
            "time": False if self.no_time else time,
            "missing": list(map(_marker, self.missing)) if self.missing else None,
        }


def _marker(text: str) -> float | str:
    value = parse_value(text)
    return value if type(value) in (int, float) else text


def reads_files(*, without: tuple[str, ...] = ()) -> Callable[[Callable], Callable]:
    """Give a command one option for each field of `Files`, in place of its argument `files`."""
    fields = {n: p for n, p in inspect.signature(Files).parameters.items() if n not in without}

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            files = Files(**{name: given.pop(name) for name in fields})
            command(**given, files=files)

        own = inspect.signature(command).parameters.values()
        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for parameter in own
            for each in (fields.values() if parameter.name == "files" else [parameter])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
