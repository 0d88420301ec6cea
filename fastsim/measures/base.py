"""What a measure is: features of each series, a comparison of two, and perhaps a fit."""

from collections.abc import Iterator
from typing import NamedTuple

from numpy.typing import NDArray

from ..simd import scaling


class Layout(NamedTuple):
    """The shape of what is compared. A complex channel has two `parts`, each a row."""

    channels: int
    length: int
    parts: int = 1

    @property
    def rows(self) -> int:
        return self.channels * self.parts

    @property
    def size(self) -> int:
        return self.channels * self.length


class BoundMeasure:
    """A measure with its parameters, for series of one layout, that takes many at a time.

    Series become *features* once, and pairs of features give *keys*. Keys rank as distances do,
    and mostly are the distances. Subclasses take the measure's parameters as keywords.
    """

    least = 0.0
    """No key is lower."""
    unfitted: str | None = None
    """The parameter that was not given, and that `fit` has yet to take from the data."""

    def __init__(self, layout: Layout, normalize: bool) -> None:
        self.layout, self.normalize = layout, normalize

    def normalized(self, cases: NDArray) -> NDArray:
        """`(cases, rows, length)` series, z-normalised in place if that was asked."""
        if self.normalize:
            length = cases.shape[2]
            scaling.standardise(cases.reshape(-1, self.layout.parts, length), True, float(length))
        return cases

    def features(self, cases: NDArray) -> NDArray:
        """What `compare` needs of each series. Only `normalized` may overwrite them."""
        return self.normalized(cases)

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        """The key of `left[i]` and `right[j]` for each listed pair, by the definition."""
        raise NotImplementedError

    def fit(self, batches: Iterator[NDArray]) -> None:
        """Set what is `unfitted` from the reference series, which it may overwrite."""
        raise NotImplementedError

    def distances(self, keys: NDArray) -> NDArray:
        """The distances of keys, which it may overwrite."""
        return keys

    def key_of(self, distance: float) -> float:
        return distance
