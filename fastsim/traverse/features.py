"""Reading a collection's cases, or a series' windows, for a measure."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..data.cases import Cases
from ..data.series import Series
from ..measures.base import BoundMeasure
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from . import windows
from .tiles import Tile

_LEAST_BATCH = 256


def _joined(features: list[NDArray]) -> NDArray:
    """One array, in which shorter features are padded with NaN."""
    if len({each.shape for each in features}) == 1:
        return np.concatenate(features)
    length = max(each.shape[2] for each in features)
    joined = np.full((len(features), features[0].shape[1], length), np.nan)
    for target, [rows] in zip(joined, features, strict=True):
        target[:, : rows.shape[1]] = rows
    return joined


def of_cases(
    measure: BoundMeasure, cases: Cases, start: int, stop: int, scratch: Scratch | None = None
) -> NDArray:
    if len(cases.lengths) > 1:
        return _joined([measure.features(cases.read(i, i + 1)) for i in range(start, stop)])
    if not measure.normalize and (view := cases.view(start, stop)) is not None:
        return measure.features(cases.without_gaps(view, start))
    shape = stop - start, measure.layout.rows, cases.lengths[0]
    room = scratch.array("cases", shape) if scratch else None
    return measure.features(cases.read(start, stop, room))


def of_collection(measure: BoundMeasure, cases: Cases, pool: Pool) -> NDArray:
    """Made a tile at a time, unless they are the collection's own samples."""
    step = max(tiling.TILE_LENGTH // measure.layout.size, 1)
    if cases.count <= 2 * step or len(cases.lengths) > 1:
        return of_cases(measure, cases, 0, cases.count)
    first = of_cases(measure, cases, 0, 1)
    if isinstance(cases.data, np.ndarray) and np.may_share_memory(first, cases.data):
        return of_cases(measure, cases, 0, cases.count)
    features = np.empty((cases.count, *first.shape[1:]), first.dtype)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        features[start:stop] = of_cases(measure, cases, start, stop, scratch)

    pool.quiet().run(task, spans(cases.count, step))
    return features


def _whole_windows(series: Series, length: int, step: int) -> Iterator[NDArray]:
    """The windows that touch no gap, up to `step` at a time."""
    scratch, total = Scratch(), series.length - length + 1
    for start in range(0, total, step):
        count = min(step, total - start)
        tile = Tile.read(series, start, start + count, length - 1, scratch)
        blocked = tile.blocked(length)
        starts = np.arange(count) if blocked is None else np.flatnonzero(~blocked[:count])
        if len(starts):
            batch = np.empty((len(starts), series.rows, length))
            windows.gather(tile.rows, starts, batch)
            yield batch


def fit(measure: BoundMeasure, reference: Cases | Series | Iterator[Series]) -> None:
    """Fit the measure, if it needs that, to a collection's cases or to windows of series."""
    if not measure.unfitted:
        return
    size = measure.layout.size
    step = max(4 * tiling.TILE_LENGTH // size, min(_LEAST_BATCH, (1 << 22) // size), 1)
    if isinstance(reference, Cases):
        measure.fit(reference.batches(step))
    else:
        several = [reference] if isinstance(reference, Series) else reference
        length = measure.layout.length
        measure.fit(batch for each in several for batch in _whole_windows(each, length, step))
