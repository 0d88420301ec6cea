"""Finding the columns that a user names."""

import re
from collections.abc import Callable, Sequence
from numbers import Integral

Columns = str | int | Sequence[str | int] | None

_MOST_LISTED = 20
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")


class UnknownColumn(ValueError):
    """The file has no such column. It has `choices` others."""

    def __init__(self, message: str, choices: int = 0) -> None:
        super().__init__(message)
        self.choices = choices


def listing(names: Sequence, show: Callable[[object], str] = repr) -> str:
    shown = ", ".join(map(show, names[:_MOST_LISTED]))
    return shown + f" and {len(names) - _MOST_LISTED} more" * (len(names) > _MOST_LISTED)


def listed(value: object) -> list:
    """One value, several or None, as a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _folded(name: str) -> str:
    return " ".join(name.casefold().strip(" '\"").split())


def _matches(wanted: str | int, headers: Sequence[Sequence[str]]) -> list[int]:
    if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
        raise TypeError(f"column must be a name, a number or a list of them, not {wanted!r}.")
    if isinstance(wanted, str):
        for form in str, _folded, lambda name: _folded(_UNIT.sub("", name)):
            target = wanted if form is str else _folded(wanted)
            for names in headers:
                if found := [index for index, name in enumerate(names) if form(name) == target]:
                    return found
    return [int(wanted)] if str(wanted).isdecimal() else []


def find(column: Columns, headers: Sequence[Sequence[str]], choices: Sequence[int]) -> list[int]:
    """The positions that `column` names in any row of `headers`, or else all `choices`."""
    if column is None:
        return list(choices)
    positions = []
    for wanted in listed(column):
        found = [index for index in _matches(wanted, headers) if index in choices]
        if len(found) > 1:
            raise ValueError(f"Columns {found} are all called {wanted!r}. Choose by number.")
        if not found:
            names = listing([headers[0][index] for index in choices])
            raise UnknownColumn(
                f"No column of samples is called {wanted!r}. There are: {names}.", len(choices)
            )
        positions += found
    if not positions:
        raise ValueError("column is an empty list. Name at least one.")
    return positions
