"""A recording of any length as three features a frame, from one pass over it.

The mean follows a slow signal. The two energies follow the loudness of a fast one, which survives
drift, another room and a lost polarity.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..runtime.compiler import kernel
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from .reading import Pair, rows

_FRAMES = 100_000  # the geometric mean of both sketches' lengths, whose square is the search's cost
_MOST_FRAMES = 1 << 21
_TILE = 1 << 19  # values read at once


class Sketch(NamedTuple):
    """Frames of `stride` samples of x. Rows: the mean, the variance and the mean squared slope."""

    x: NDArray
    y: NDArray
    stride: float

    def pooled(self, factor: int) -> "Sketch":
        if factor == 1:
            return self
        return Sketch(_pooled(self.x, factor), _pooled(self.y, factor), self.stride * factor)


def _pooled(features: NDArray, factor: int) -> NDArray:
    frames = features[:, : features.shape[1] // factor * factor].reshape(3, -1, factor)
    is_known = np.isfinite(frames[0])
    with np.errstate(invalid="ignore"):  # a frame that is all gaps stays one
        out = frames.sum(axis=2, where=is_known) / is_known.sum(axis=1)
        out[1] += ((frames[0] - out[0, :, None]) ** 2).sum(axis=1, where=is_known) / factor
    return out


def stride_for(x_length: float, y_length: float) -> int:
    longer = max(x_length, y_length)
    return math.ceil(max(math.sqrt(x_length * y_length) / _FRAMES, longer / _MOST_FRAMES))


@kernel
def _summarise(values: NDArray, edges: NDArray, out: NDArray) -> None:
    for frame in range(len(edges) - 1):
        count, total, squares, slopes, base, last = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for sample in values[edges[frame] : edges[frame + 1]]:
            if abs(sample) < np.inf:
                if not count:
                    base = np.float64(sample)  # so that an offset cannot cancel
                value = sample - base
                count, total, squares = count + 1, total + value, squares + value * value
                slopes, last = slopes + (value - last) ** 2, value
        out[frame, 0] = base + total / count
        out[frame, 1] = squares / count - (total / count) ** 2
        out[frame, 2] = slopes / count


def _features(series: Series, stride: float, pool: Pool) -> NDArray:
    out = np.empty((int(series.length / stride), 3))

    def task(start: int, stop: int, scratch: Scratch) -> None:
        edges = np.rint(np.arange(start, stop + 1) * stride).astype(np.int64)
        values = np.ascontiguousarray(rows(series, edges[0], edges[-1], True)[0]).view()
        values.flags.writeable = False  # or the kernel would be compiled for both kinds
        _summarise(values, edges - edges[0], out[start:stop])

    if len(out):
        pool.run(task, spans(len(out), math.ceil(_TILE / series.channels / stride)), unit="frames")
    return out.T


def of(pair: Pair, pool: Pool) -> Sketch:
    x, y, ratio = pair
    stride = max(stride_for(x.length, y.length / ratio), 1 / ratio)
    return Sketch(_features(x, stride, pool), _features(y, stride * ratio, pool), stride)
