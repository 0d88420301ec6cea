"""Sums over every pair of two sets of vectors: dot products, norms and SimilB's roots.

With many vectors on both sides, the lanes run across one side's. With few, they run along time.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import Kernel, inline, kernel
from .lanes import PANEL_BYTES, Value, load_like, panel_zeros, store, where, widen
from .norms import Norm

DEPTH = 256
"""Terms summed at a time. That much of a panel stays in cache, and the rounding stays small."""
FEW_DEPTH = 512


def rounding(length: int, precision: type, depth: int = DEPTH) -> float:
    """A bound on a sum's error, relative to the sum of its terms' magnitudes.

    A run of `depth` terms takes as many additions, each of which errs by half an epsilon of the
    `precision`. Up to 16 more operations convert the values and form a term. The runs' sums are
    then added in float64.
    """
    return (min(length, depth) / 2 + 8) * float(np.finfo(precision).eps) + length / depth * 2.0**-52


@inline
def difference(x: Value, y: Value) -> Value:
    return x - y


@inline
def product(x: Value, y: Value) -> Value:
    return x * y


@inline
def total(x: Value, y: Value) -> Value:
    return x + y


@functools.cache
def pack(precision: type) -> Kernel:
    """A kernel that lays vectors out as (panel, element, lane), repeating the last to fill up."""
    lanes = PANEL_BYTES // np.dtype(precision).itemsize
    zero, width, group, run = map(np.uint64, (0, lanes, min(lanes, 8), 64))

    def transpose(vectors: NDArray, centre: NDArray, gain: float, panels: NDArray) -> None:
        length, last = np.uint64(vectors.shape[1]), np.uint64(len(vectors) - 1)
        for panel in range(np.uint64(len(panels))):
            for first in range(zero, length, run):
                # More vectors at a time would compete for the same sets of the cache.
                for origin in range(zero, width, group):
                    for n in range(first, min(first + run, length)):
                        level = centre[n]
                        for lane in range(group):
                            source = min(panel * width + origin + lane, last)
                            panels[panel, n, origin + lane] = (vectors[source, n] - level) * gain

    return kernel(transpose, precision)


@functools.cache
def pair_sums(combine: Kernel, norm: Norm, precision: type, triangular: bool) -> Kernel:
    """A kernel that sets out[i, j] to the `merge` over n of term(combine(left[i, n], right[j, n])).

    Four vectors of `left` meet a panel of `right` at a time, all in registers. If `triangular`,
    right[j] is 0 after element j.
    """
    term, merge, _ = norm

    def sums(left: NDArray, panels: NDArray, p: float, out: NDArray) -> None:
        zero, last = panel_zeros(panels), len(left) - 1
        for first in range(0, left.shape[1], DEPTH):
            for panel in range(len(panels)):
                j = panel * panels.shape[2]
                stop = min(first + DEPTH, left.shape[1])
                if triangular:
                    stop = min(stop, j + panels.shape[2])
                for i0 in range(0, len(left) if first < stop else 0, 4):
                    i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
                    x0, x1, x2, x3 = left[i0], left[i1], left[i2], left[i3]
                    a = b = c = d = zero
                    for n in range(np.uint64(first), np.uint64(stop)):
                        y = load_like(panels, (panel, n, 0), zero)
                        a = merge(a, term(combine(x0[n], y), p))
                        b = merge(b, term(combine(x1[n], y), p))
                        c = merge(c, term(combine(x2[n], y), p))
                        d = merge(d, term(combine(x3[n], y), p))
                    sum0, sum1, sum2, sum3 = widen(a), widen(b), widen(c), widen(d)
                    if first:
                        sum0 = merge(sum0, load_like(out, (i0, j), zero))
                        sum1 = merge(sum1, load_like(out, (i1, j), zero))
                        sum2 = merge(sum2, load_like(out, (i2, j), zero))
                        sum3 = merge(sum3, load_like(out, (i3, j), zero))
                    store(out, (i0, j), sum0)
                    store(out, (i1, j), sum1)
                    store(out, (i2, j), sum2)
                    store(out, (i3, j), sum3)

    return kernel(sums, combine, *norm, precision, triangular)


@functools.cache
def few_pair_sums(combine: Kernel, norm: Norm, by_twos: bool) -> Kernel:
    """`pair_sums` on float64 vectors as they lie: four of `left` meet one or two of `right`."""
    term, merge, _ = norm
    # Unsigned indices spare each short vector the checks for negative ones.
    zero, one, four, depth, step = map(np.uint64, (0, 1, 4, FEW_DEPTH, 2 if by_twos else 1))

    def few_sums(left: NDArray, right: NDArray, p: float, out: NDArray) -> None:
        rows, length = np.uint64(len(left)), np.uint64(left.shape[1])
        columns = np.uint64(len(right))
        for first in range(zero, length, depth):
            stop, last = min(first + depth, length), rows - one
            for i0 in range(zero, rows, four):
                i1 = min(i0 + one, last)
                i2 = min(i1 + one, last)
                i3 = min(i2 + one, last)
                for j in range(zero, columns if by_twos else one, step):
                    k = min(j + one, columns - one)
                    a = b = c = d = e = f = g = h = 0.0
                    for n in range(first, stop):
                        x0, x1, x2, x3 = left[i0, n], left[i1, n], left[i2, n], left[i3, n]
                        y, z = right[j, n], right[k, n]
                        a = merge(a, term(combine(x0, y), p))
                        b = merge(b, term(combine(x1, y), p))
                        c = merge(c, term(combine(x2, y), p))
                        d = merge(d, term(combine(x3, y), p))
                        if by_twos:
                            e = merge(e, term(combine(x0, z), p))
                            f = merge(f, term(combine(x1, z), p))
                            g = merge(g, term(combine(x2, z), p))
                            h = merge(h, term(combine(x3, z), p))
                    if first:
                        a, b = merge(a, out[i0, j]), merge(b, out[i1, j])
                        c, d = merge(c, out[i2, j]), merge(d, out[i3, j])
                        e, f = merge(e, out[i0, k]), merge(f, out[i1, k])
                        g, h = merge(g, out[i2, k]), merge(h, out[i3, k])
                    if by_twos:
                        out[i0, k], out[i1, k], out[i2, k], out[i3, k] = e, f, g, h
                    out[i0, j], out[i1, j], out[i2, j], out[i3, j] = a, b, c, d
        for j in range(columns, np.uint64(out.shape[1])):
            for i in range(rows):
                out[i, j] = out[i, columns - one]

    return kernel(few_sums, combine, *norm, by_twos)


@functools.cache
def take_roots(norm: Norm) -> Kernel:
    """A kernel that turns sums into `gain` times their roots, or outside the `limits` into NaN."""
    root = norm.root

    def roots(p: float, gain: float, limits: tuple[float, float], sums: NDArray) -> None:
        for i in range(len(sums)):
            is_inside = (sums[i] > limits[0]) & (sums[i] < limits[1])
            sums[i] = where(is_inside, gain * root(sums[i], p), np.nan)

    return kernel(roots, root)
