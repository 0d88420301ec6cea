"""A query that is prepared to meet a series' windows. Each fast path for a scan is a subclass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..measures.base import BoundMeasure
from ..runtime import tiling
from ..runtime.pool import checkpoint
from ..simd.lanes import whole_lanes
from . import windows
from .brackets import HIGH, LOW, tolerance
from .selection import Candidates
from .tiles import Tile

_FIRST_TILE, _FIRST_WORK = 1 << 15, 1 << 24  # the most windows, and operations, with no limit yet
_LONGEST_TILE = 1 << 19  # unless one FFT block has more windows


class Costs(NamedTuple):
    """Of computing by the definition, in operations at vector speed."""

    pair: float
    """Of one `compare`."""
    window: float
    """Of that, with the copy and the features of one of its series."""
    batch: int
    """The samples that go to `features` at a time."""


class Scan(NamedTuple):
    """What a probe is made for."""

    measure: BoundMeasure
    query: NDArray
    windows: int
    single: bool
    """Whether float32 accuracy is enough."""
    costs: Costs


class Probe:
    """The direct path: it leaves every bracket open, so that each window is computed."""

    def __init__(self, job: Scan) -> None:
        self.job, self.measure, self.length = job, job.measure, job.query.shape[1]
        self.tolerance = tolerance(job.single)
        self.features = job.measure.features(job.query[None].copy())
        self.size_tiles(job.costs.window, least=1)

    def size_tiles(self, cost: float = 0.0, hop: int = 1, least: int = whole_lanes(1)) -> None:
        """Fit the tiles to a `cost` for each window, and to whole FFT blocks of `hop` windows.

        Fewer windows than `least` would take as long.
        """
        length = tiling.tile_length(self.job.windows, len(self.job.query), self.length, cost, least)
        if hop > 1:
            length = min(length, max(hop, _LONGEST_TILE))
        self.tile_length = length - length % hop or length
        self.sifted_length = self.tile_length
        """Of a search's tiles. Where `sift` gives up, they are bracketed in pieces."""
        affordable = int(_FIRST_WORK / max(cost, _FIRST_WORK / _FIRST_TILE))
        self.first_tile = max(affordable, 8 * self.length)

    def sift(self, tile: Tile, count: int, limit: float) -> Candidates | None:
        """All windows that may be below `limit`, if a bound shows them to be few."""
        return None

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        """Bound every window's key, or set LOW to at least `limit` where it is no lower."""
        bounds[LOW], bounds[HIGH] = self.measure.least, np.inf

    def keys(self, rows: NDArray, starts: NDArray) -> NDArray:
        """The keys of the windows at `starts`, by the definition."""
        distinct, origin = np.empty((2, len(starts)), np.int64)
        count = windows.find_repeats(rows, starts, self.length, distinct, origin)
        starts, total = distinct[:count], len(starts)
        size = max(min(self.job.costs.batch // self.job.query.size, len(starts)), 1)
        # One window of one row is contiguous as it lies.
        needs_copy = size > 1 or len(rows) > 1 or self.measure.normalize
        keys, batch = np.empty(len(starts)), np.empty((size * needs_copy, len(rows), self.length))
        for first in range(0, len(starts), size):
            checkpoint()
            chosen = starts[first : first + size]
            if needs_copy:
                windows.gather(rows, chosen, batch)
            else:
                batch = rows[None, :, chosen[0] : chosen[0] + self.length]
            features, index = self.measure.features(batch[: len(chosen)]), np.arange(len(chosen))
            keys[first : first + size] = self.measure.compare(
                self.features, 0 * index, features, index
            )
        return keys if count == total else keys[origin]
