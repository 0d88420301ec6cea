"""A user's compiled function in a long series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..traverse.probe import Probe


class InPlaceProbe(Probe):
    """Hands the function each window of one channel as it lies, with no copy."""

    def _distinct_keys(self, rows: NDArray, starts: NDArray) -> NDArray:
        windows = sliding_window_view(rows[0], self.length)[:, None]
        return self.measure.compare(self.features, np.zeros_like(starts), windows, starts)
