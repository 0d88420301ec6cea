"""A user's compiled function in a long series."""

import numpy as np
from numpy.typing import NDArray

from ..traverse.probe import Probe
from ..traverse.tiles import Tile


class InPlaceProbe(Probe):
    """Hands the function each window of one channel as it lies, with no copy."""

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        if tile.blocked(self.length) is not None:  # the function must not see a bridged gap
            return super().bracket(tile, limit, bounds)
        count = max(min(tile.filled - self.length + 1, tile.span), 0)
        bounds[:, :count], bounds[:, count:] = self.keys(tile.rows, np.arange(count)), np.inf
        return None

    def keys(self, rows: NDArray, starts: NDArray) -> NDArray:
        shape = rows.shape[1] - self.length + 1, 1, self.length
        windows = np.ndarray(shape, float, rows, strides=(rows.itemsize, 0, rows.itemsize))
        return self.measure.compare(self.features, np.zeros(len(starts), np.int64), windows, starts)
