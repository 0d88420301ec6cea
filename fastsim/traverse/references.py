"""The series that a measure is fitted to: a collection's cases, or a long series' windows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..data.series import Series
from ..measures.base import Measure
from ..simd import samples
from . import tiles

_LEAST_BATCH = 256


def _batch_size(measure: Measure) -> int:
    return max(
        4 * tiles.TILE_LENGTH // measure.layout.size,
        min(_LEAST_BATCH, (1 << 22) // measure.layout.size),
        1,
    )


class CaseReference:
    def __init__(self, cases: Cases) -> None:
        self._cases = cases

    def batches(self, measure: Measure) -> Iterator[NDArray]:
        return map(measure.features, self._cases.batches(_batch_size(measure)))


class WindowReference:
    """The windows that touch no gap."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def batches(self, measure: Measure) -> Iterator[NDArray]:
        length, step = measure.layout.length, _batch_size(measure)
        for start in range(0, self._series.length - length + 1, step):
            rows = self._series.read(start, min(start + step + length - 1, self._series.length))
            gaps = np.append(0, ~np.isfinite(rows).all(axis=0)).cumsum()
            usable = gaps[length:] == gaps[:-length]
            holes = self._series.holes
            if holes and (inside := holes.within(start, start + rows.shape[1])):
                usable &= ~inside.spanned(length, len(usable))
            starts = np.flatnonzero(usable)
            if len(starts):
                windows = np.empty((len(starts), len(rows), length))
                samples.gather(rows, starts, windows)
                yield measure.features(windows)
