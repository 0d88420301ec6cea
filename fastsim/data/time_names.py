"""Which column of numbers tells the time, by its name, and in what unit."""

from typing import NamedTuple

from numpy.typing import NDArray


class NamedTime(NamedTuple):
    unit: float | None
    """The seconds in one, if that is known."""


def named_time(name: str, head: NDArray) -> NamedTime | None:
    """Whether a column of this name, which starts with the numbers in `head`, is a time."""
    is_time = name.casefold() in ("t", "time") and len(head) > 1 and (head[1:] >= head[:-1]).all()
    return NamedTime(1.0) if is_time else None
