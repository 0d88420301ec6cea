"""A bound on many pairs at once, from the means of `step` samples.

Each window holds an *anchor*: the first multiple of `step` from its start. If two windows are
within d, so are their `inner` parts from the anchor on, and the means of those are within
d / √step. A *cell* is an anchor and a lag, and bounds the `step` pairs with that anchor and lag.
Normalised windows differ in gain and offset, so the anchor's means are regressed on the partner's.
What is left is at most d·σ / √step, with σ the largest deviation among the anchor's windows.

Down a diagonal, the cells' centred products follow each other as in `diagonals`, here in float32.
"""

import functools

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, kernel
from ..runtime.scratch import aligned_empty
from ..simd.lanes import (
    LANES,
    expected,
    fill,
    lane_bits,
    load,
    maximum,
    sqrt,
    store,
    where,
    whole_lanes,
)
from .diagonals import BASE, INVERSE, SAMPLES
from .runs import ROUNDING

RISE, DEVIATION, SCALE, LEVEL, SLOPE = range(5)
"""Planes by channel, for the inner part at each start. RISE and DEVIATION update a product from one
`step` before. SCALE is one over the centred norm, or if plain that norm's square. LEVEL is the
mean, about the channel's median and times √inner. SLOPE is the second mean less the first."""
WIDE = 2 * LANES
_SHAVE = 1e-5  # more than the relative error of a cell's own few operations
_QUIETEST = 1e-15  # products of smaller norms could underflow
_STALE = 16  # sums that have been this many times as large as now are worth taking afresh
_ALL_LANES = (1 << WIDE) - 1 if WIDE < 64 else -1


@kernel
def _describe(
    samples: NDArray,
    step: int,
    inner: int,
    origin: float,
    normalized: bool,
    work: NDArray,
    planes: NDArray,
    norms: NDArray,
) -> None:
    """Fill one channel's planes and norms. Means are about a sample, so offsets cost no digits."""
    for j in range(0, len(work), LANES):
        first, total = load(samples, (j,)), fill(samples, 0.0)
        for n in range(1, step):
            total += load(samples, (j + n,)) - first
        store(work, (j,), total * (1 / step))
    for j in range(0, len(norms), LANES):
        first, total, squares = load(samples, (j,)), fill(samples, 0.0), fill(samples, 0.0)
        shift = load(work, (j,))
        for n in range(j + step, j + inner * step, step):
            mean = (load(samples, (n,)) - first) + (load(work, (n,)) - shift)
            total, squares = total + mean, squares + mean * mean
        centre, end = total * (1 / inner), j + inner * step
        spread = maximum(squares - total * centre, 0.0)
        come = (load(samples, (end,)) - first) + (load(work, (end,)) - shift)
        norm = sqrt(spread)
        store(norms, (j,), norm)
        store(planes, (RISE, j + step), come * 0.5)
        store(planes, (DEVIATION, j + step), come - come * (1 / inner) - (centre + centre))
        store(planes, (SCALE, j), where(norm > 0.0, 1.0 / norm, 0.0) if normalized else spread)
        store(planes, (LEVEL, j), ((first - origin) + shift + centre) * np.sqrt(inner))
        slope = (load(samples, (j + step,)) - first) + (load(work, (j + step,)) - shift)
        store(planes, (SLOPE, j), slope)


def _by_anchor(values: NDArray, step: int, anchors: int) -> NDArray:
    """The largest of the values, none below 0, of each anchor's windows."""
    edges = np.maximum(np.arange(anchors) * step - (step - 1), 0)
    padded = np.pad(values[..., : anchors * step], [(0, 0)] * (values.ndim - 1) + [(0, step)])
    return np.maximum.reduceat(
        padded[..., : edges[-1] + step], np.minimum(edges, values.shape[-1]), axis=-1
    )


class Means:
    """The cells of one `step`, for windows of one or more lengths, as `Windows.prepare` gives."""

    def __init__(self, prepared: dict[int, tuple[NDArray, NDArray]], count: int, step: int) -> None:
        """`count` is that of the shortest windows."""
        shortest = min(prepared)
        planes = prepared[shortest][0]
        self.step, self.inner, self.normalize = step, (shortest - step + 1) // step, len(planes) > 1
        self._count, self._anchors = count, (count + step - 2) // step + 1
        channels, size = planes.shape[1], whole_lanes(count + 2 * step + shortest + WIDE)
        self._planes = aligned_empty((channels, 5, size + whole_lanes(step)), np.float32)
        self._planes[:, :, :step] = 0
        norms, work = np.empty((channels, size)), np.empty(size + whole_lanes(shortest))
        for row in range(channels):
            samples = planes[SAMPLES, row, : count + shortest - 1]
            samples = np.pad(samples, (0, len(work) + step - len(samples)), "edge")
            origin = float(np.median(samples[:: len(samples) // 1000 + 1]))
            _describe(
                samples,
                step,
                self.inner,
                origin,
                self.normalize,
                work,
                self._planes[row],
                norms[row],
            )
        self._norms = norms[:, ::step][:, : self._anchors].copy()
        with np.errstate(all="ignore"):
            self._near = self._extremes(norms)
            self._weigh(prepared)
        self._kernel = _sift(self.normalize, channels == 1)

    def _extremes(self, norms: NDArray) -> NDArray:
        """By anchor: its largest norm and SCALE, and the same among the lanes that start there."""
        top = np.maximum(norms.max(axis=0), _QUIETEST)
        top[self.step :] = np.maximum(top[self.step :], top[: -self.step])
        scale = self._planes[:, SCALE, : len(top)].max(axis=0) if self.normalize else top * 0 + 1
        groups = len(top) // self.step
        near = np.stack([top, scale])[:, : groups * self.step]
        near = np.maximum.reduceat(near, np.arange(groups) * self.step, axis=1)
        for shift in (1 << bit for bit in range(max(WIDE // self.step, 1).bit_length() - 1)):
            near[:, :-shift] = np.maximum(near[:, :-shift], near[:, shift:])
        return np.vstack([top[:: self.step][:groups], near]).astype(np.float32)

    def _weigh(self, prepared: dict[int, tuple[NDArray, NDArray]]) -> None:
        """Find how much of each anchor's means a rank of 1 may leave unexplained."""
        self._reach = np.zeros(self._norms.shape)
        self._live = np.zeros(self._anchors, bool)
        for length, (planes, by_window) in prepared.items():
            usable = by_window[BASE] < np.inf
            self._live |= _by_anchor(usable, self.step, self._anchors)
            squares = np.float64(length)
            if self.normalize:
                inverse = planes[INVERSE, :, : len(usable)]
                norms = np.divide(1, inverse, out=np.zeros(inverse.shape), where=inverse > 0)
                squares = _by_anchor(norms, self.step, self._anchors) ** 2
            self._reach = np.maximum(self._reach, squares / self.step)

    def anchors_within(self, rank: float) -> NDArray:
        """For pairs within `rank`: each anchor's weights, what a cell must reach, and if it counts.

        If plain, levels take the place of weights, and the rank is in the kernels' units.
        """
        with np.errstate(all="ignore"):
            if self.normalize:
                weights = np.where(self._reach > 0, self._reach**-0.5, 0)
                bars = np.square(self._norms * weights).sum(axis=0) * (1 - _SHAVE) - rank**2
                if len(weights) == 1:  # the kernel then spares itself the weight and the square
                    bars = np.where(bars > 0, np.sqrt(bars) / weights[0], -np.inf)
            else:
                weights = self._planes[:, LEVEL, :: self.step][:, : self._anchors]
                blur = 4 * ROUNDING * np.sqrt(np.square(weights, dtype=float).sum(axis=0))
                reach = np.square(rank * np.sqrt(self._reach[0]) + blur + _QUIETEST)
                bars = np.square(self._norms).sum(axis=0) * (1 - _SHAVE) - reach * (1 + _SHAVE)
            anchors = np.vstack([weights, bars, self._live]).astype(np.float32)
        anchors[-2, anchors[-2] == np.inf] = np.nan
        return anchors

    def survivors(
        self,
        anchors: NDArray,
        block: tuple[int, int, int, int],
        state: NDArray,
        runs: NDArray,
        most: int,
    ) -> tuple[int, int]:
        """Fill `runs` with all pairs of a block that may be within the rank of `anchors`.

        Returns how many runs and pairs there are. It gives up at −1 runs if they do not fit, or
        hold over `most` pairs. The block's first diagonal must be a multiple of `step`.
        """
        first, last, diagonal, last_diagonal = block
        cells = -(-first // self.step), -(-(last - 1) // self.step) + 1, diagonal, last_diagonal
        sizes = self.step, self.inner, self._count, most
        return self._kernel(self._planes, self._near, anchors, sizes, cells, state, runs)


@functools.cache
def _sift(normalized: bool, one_channel: bool) -> Kernel:
    def sift(
        planes: NDArray,
        near: NDArray,
        anchors: NDArray,
        sizes: tuple[int, int, int, int],
        block: tuple[int, int, int, int],
        state: NDArray,
        runs: NDArray,
    ) -> tuple[int, int]:
        (step, inner, count, most), (first, last, first_diagonal, last_diagonal) = sizes, block
        channels, zero = 1 if one_channel else len(planes), fill(planes, 0.0)
        rounding = np.float32((2 * (last - first) + 4 * inner * inner) * ROUNDING)
        listed = pairs = 0
        opened = runs[len(runs) - WIDE :, 0]
        for diagonal in range(first_diagonal, last_diagonal, WIDE):
            stop = min(last, (count - diagonal + step - 2) // step + 1)
            ahead = diagonal // step
            at, fresh, before = first, True, 0
            sums, norms = zero, np.float32(0)
            while at < stop or before:
                now = 0
                if at < stop:
                    own, i, j, score = (
                        np.uint64(at),
                        np.uint64(at * step),
                        at * step + diagonal,
                        zero,
                    )
                    here = near[0, own] * near[1, np.uint64(at + ahead)]
                    norms = here if fresh else max(norms, here)
                    slack = rounding * norms * near[2, np.uint64(at + ahead)]
                    for row in range(channels):
                        if fresh:
                            # Summed by parts, the product needs only the steps between means.
                            total = mean = 0.0
                            for n in range(inner - 1):
                                mean += planes[row, SLOPE, at * step + n * step] * (inner - 1 - n)
                            sums, value = zero, -mean / inner
                            for n in range(inner - 1):
                                total += value
                                value += planes[row, SLOPE, at * step + n * step]
                                sums -= load(planes, (row, SLOPE, j + n * step)) * total
                        else:
                            sums = sums if one_channel else load(state, (row, 0))
                            sums += load(planes, (row, DEVIATION, j)) * planes[row, RISE, i]
                            sums += load(planes, (row, RISE, j)) * planes[row, DEVIATION, i]
                        if not one_channel:
                            store(state, (row, 0), sums)
                        scales = load(planes, (row, SCALE, j))
                        if not normalized:
                            apart = load(planes, (row, LEVEL, j)) - anchors[row, own]
                            score += (sums + slack) * 2.0 - (apart * apart + scales * (1 - _SHAVE))
                        elif one_channel:
                            score = sums * scales + slack
                        else:
                            explained = maximum(0.0, sums * scales + slack) * anchors[row, own]
                            score += explained * explained
                    now = ~lane_bits(score < anchors[channels, own]) & _ALL_LANES
                    if expected(now == before and (now == 0 or norms < here * _STALE)):
                        at, fresh = at + 1, False
                        continue
                    if anchors[channels + 1, own] == 0:
                        now = 0
                    elif not (fresh or norms < here * _STALE):
                        fresh = True
                        continue
                changed = now ^ before
                while changed:
                    slot, changed = trailing_zeros(changed), changed & (changed - 1)
                    if now >> slot & 1:
                        opened[slot] = at
                        continue
                    runs[listed, 0], runs[listed, 1] = (
                        (opened[slot] - 1) * step + 1,
                        diagonal + slot,
                    )
                    runs[listed, 2] = (at - opened[slot]) * step
                    listed, pairs = listed + 1, pairs + runs[listed, 2]
                if listed > len(runs) - 2 * WIDE or pairs > most:
                    return -1, pairs
                at, fresh, before = at + 1, False, now
        return listed, pairs

    return kernel(sift, normalized, one_channel)
