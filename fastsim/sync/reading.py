"""Any stretch of a recording: mixed down, or resampled to any step and phase."""

import math
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from ..data.numbers import copy_as_rows, result_type
from ..data.series import Series

_SETTLING = 160  # samples of the slower grid, after which the resampler has forgotten an edge
_TAPS, _KAISER = 32, 9.0  # on each side of the filter that shifts by a fraction of a sample


class Pair(NamedTuple):
    x: Series
    y: Series
    ratio: float = 1.0


def _mean(block: NDArray) -> NDArray:
    """One row, with a gap where any channel has one. A channel that is all gaps is left out."""
    live = [row for row in block if np.isfinite(row[0]) or np.isfinite(row).any()] or [block[0]]
    with np.errstate(invalid="ignore", over="ignore"):
        return sum(live[1:], live[0])[None] / len(live)


def rows(series: Series, start: int, stop: int, mixed: bool) -> NDArray:
    """Floats that must not be written to, with gaps beyond the ends. `mixed` gives one row."""
    first, last = max(start, 0), min(stop, series.length)
    dtype = result_type(series)
    if first >= last:
        return np.full((1 if mixed else series.channels, stop - start), np.nan, dtype)
    block = series.stretch(first, last)
    if block.dtype != dtype or np.ma.isMaskedArray(block):
        stored, block = block, np.empty(block.shape, dtype)
        copy_as_rows(stored, block, 1)
    if mixed and len(block) > 1:
        block = _mean(block)
    if (first, last) != (start, stop):
        block = np.pad(block, ((0, 0), (first - start, stop - last)), constant_values=np.nan)
    return block


def resampled(series: Series, first: float, step: float, count: int, mixed: bool) -> NDArray:
    """Rows of the values at `first + step * arange(count)`, NaN where the nearest is a gap."""
    whole = math.floor(first)
    if step == 1 and whole == first:
        return rows(series, whole, whole + count, mixed)
    # Reading starts early by a whole number of steps, and so between two samples.
    lead = math.ceil(_SETTLING * max(1 / step, 1))
    origin = first - lead * step
    start = math.floor(origin) - _TAPS
    block = rows(series, start, math.ceil(first + (count + lead) * step) + _TAPS + 1, mixed)
    out = np.full((len(block), count), np.nan, block.dtype)
    offsets = np.arange(-_TAPS, _TAPS + 1) - origin % 1
    taps = np.sinc(offsets) * np.i0(_KAISER * np.sqrt(1 - (offsets / (_TAPS + 1)) ** 2))
    taps = (taps / taps.sum()).astype(block.dtype)
    for row, target in zip(block, out, strict=True):
        is_known = np.isfinite(row)
        if not is_known.any():
            continue
        if has_gaps := not is_known.all():
            known = is_known.nonzero()[0]
            row = np.interp(np.arange(len(row)), known, row[known]).astype(row.dtype)
        # The resampler keeps 20 bits, so it gets only what varies, at a scale that floats hold.
        level, scale = row[len(row) // 2], np.ptp(row) or 1
        shifted = np.correlate((row - level) / scale, taps).astype(np.float32, copy=False)
        target[:] = soxr.resample(shifted, step, 1)[lead : lead + count] * scale + level
        if has_gaps:
            nearest = np.rint(first - start + step * np.arange(count)).astype(np.int64)
            target[~is_known[nearest]] = np.nan
    return out
