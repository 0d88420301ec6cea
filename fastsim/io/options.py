"""What a caller can say about a file, where no rule can know it."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from .columns import Columns, listed

Decimal = Literal[".", ","]
Time = str | int | Sequence[str | int] | Literal[False] | None
Missing = str | float | Sequence[str | float] | None

DECIMAL_OPTION = 'Say which with --decimal , or --decimal . (in Python, decimal=",").'
HEADER_OPTION = "Say which with --header or --no-header (in Python, header=True or False)."
SKIP_OPTION = "To pass over lines at the top, use --skip N (in Python, skip=N)."
MISSING_OPTION = "If it marks a gap, use --missing VALUE (in Python, missing=VALUE)."
TIME_OPTION = "Use --time NAME or --no-time (in Python, time=NAME or time=False)."
NO_TABLE = "It holds no rows of numbers, and is in no other format that can be read."


def _is(value: object, kind: type) -> bool:
    return isinstance(value, str | kind) and not isinstance(value, bool)


@dataclass(frozen=True)
class Reading:
    """The options of `fs.load`. None leaves each to its rule."""

    column: Columns = None
    decimal: Decimal | None = None
    skip: int | None = None
    """The lines, or a sheet's rows, to pass over before anything is looked at."""
    header: bool | None = None
    """Whether the first line that is left names the columns."""
    time: Time = None
    """The time column, a pair for a date and a time of day, or False if there is none."""
    missing: Missing = None
    """The texts and numbers that mark a gap."""

    def __post_init__(self) -> None:
        if not all(_is(each, Integral) for each in listed(self.column)):
            raise TypeError(
                f"column must be a name, a number or a list of them, not {self.column!r:.40}."
            )
        if not (self.decimal is None or _is(self.decimal, str)) or self.decimal not in (
            None,
            ".",
            ",",
        ):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r:.40}.')
        if self.skip is not None:
            if isinstance(self.skip, str) or not _is(self.skip, Integral):
                raise TypeError(f"skip must be a number of lines, not {self.skip!r:.40}.")
            if self.skip < 0:
                raise ValueError(f"skip must be 0 or more, not {self.skip}.")
        if not isinstance(self.header, bool | None):
            raise TypeError(
                f"header must be True or False, not {self.header!r:.40}. "
                "To pass over lines above it, use skip."
            )
        is_named = 0 < len(self.times) < 3 and all(_is(each, Integral) for each in self.times)
        if not (is_named or self.time is None or self.time is False):
            raise TypeError(
                "time must be a column's name or number, a pair of them for a date and a time of "
                f"day, or False, not {self.time!r:.40}."
            )
        if not all(_is(mark, Real) for mark in self.marks):
            raise TypeError(
                f"missing must be a text, a number or a list of them, not {self.missing!r:.40}."
            )

    @property
    def times(self) -> list[str | int]:
        """The columns that `time` names."""
        return [] if self.time is False else listed(self.time)

    @property
    def marks(self) -> list[str | float]:
        """`missing` as a list."""
        return listed(self.missing)
