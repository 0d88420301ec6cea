"""What the searches return."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas


class Table:
    """A dataclass whose array fields are the columns of a table."""

    def columns(self: Any) -> dict[str, NDArray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def to_frame(self) -> "pandas.DataFrame":
        """The columns as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.columns())


@dataclass(frozen=True)
class Match:
    """One match: `series[..., start:stop]` lies at `distance` from the query."""

    start: int
    stop: int
    distance: float
    metric: str
    normalized: bool


@dataclass(frozen=True, eq=False)
class Matches(Table):
    """Matches, best first. Iterating or indexing gives each as a `Match`."""

    start: NDArray
    stop: NDArray
    distance: NDArray
    metric: str
    normalized: bool

    def __getitem__(self, index: int) -> Match:
        start, stop, distance = self.start[index], self.stop[index], self.distance[index]
        return Match(int(start), int(stop), float(distance), self.metric, self.normalized)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))
