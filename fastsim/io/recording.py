"""What a file holds."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Recording:
    """The samples of a file, and what it says about them."""

    data: Any = field(repr=False)
    """`(time,)` or `(channels, time)`; of a collection, `(cases, time)`. Gaps are NaN."""
    rate: float | None
    """Samples a second, from an audio file's header or an evenly spaced time column."""
    channels: tuple[str, ...]
    """The name of each channel or case. One that has no name goes by its number."""
    time: NDArray | None = field(default=None, repr=False)
    """The time column: numbers in the file's own unit, or dates."""
    labels: NDArray | None = field(default=None, repr=False)
    """The class or name of each case of a collection."""
