"""The mean and spread of every window of a tile, which all queries of one length share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..simd import sliding
from ..traverse.tiles import Tile

NO_STATISTICS = np.empty((0, 0, 0))


class Statistics(NamedTuple):
    planes: NDArray
    """As `simd.sliding` lays them out."""
    all_vary: bool


def window_statistics(tile: Tile, width: int, scaled: bool = True) -> Statistics:
    """Every window's mean, spread and, if `scaled`, scale."""

    def compute() -> Statistics:
        planes = tile.array("statistics", sliding.STATISTICS, len(tile.rows), tile.span)
        sliding.sum_deviations(tile.rows, width, planes)
        all_vary = sliding.finish_statistics(tile.rows, width, tile.parts, scaled, planes)
        return Statistics(planes, all_vary)

    return tile.derive("statistics", (width, scaled), compute)


def statistics_if(normalize: bool, tile: Tile, width: int) -> NDArray:
    """The planes for a kernel that reads them only to normalise."""
    return window_statistics(tile, width).planes if normalize else NO_STATISTICS
