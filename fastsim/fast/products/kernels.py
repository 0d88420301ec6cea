"""Brackets on a formula of `measures.formulas`, from dot products that may have cancelled."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...measures.formulas import Estimate, Parameters, Sums
from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import (
    LANES,
    REGISTER_LANES,
    absolute,
    add,
    fill,
    load,
    load_like,
    maximum,
    register_zeros,
    sqrt,
    store,
    where,
)
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT, SPREAD
from ...simd.special import EPSILON, TINY
from ...traverse.brackets import HIGH, LOW
from .overlap_save import NORM

FFT_ROUNDING = 16 * EPSILON
"""Bounds the error of a dot product by FFT, relative to the norms of the block and the query."""


@inline
def _store_root(bounds: NDArray, i: int, sums: Sums, estimate: Estimate) -> None:
    square, error = estimate
    # The formulas' errors are of first order, which holds only while the sums are roughly right.
    known = (absolute(square) + error < np.inf) & (sums.error < 0.01 * (sums.xx + sums.yy))
    store(bounds, (LOW, i), where(known, sqrt(maximum(square - error, 0.0)), 0.0))
    store(bounds, (HIGH, i), where(known, sqrt(maximum(square + error, 0.0)), np.inf))


@functools.cache
def product_scan(formula: Kernel, centred: bool, scaled: bool) -> Kernel:
    """A kernel that brackets every window's distance, from its dot products with a centred query.

    `products` and `summary` are by row and block. `query` and `statistics` describe the query and
    the windows, which lose their means if `centred`, and take the SCALE in `scales` if `scaled`.
    """

    def scan(
        products: NDArray,
        summary: NDArray,
        hop: int,
        query: NDArray,
        statistics: NDArray,
        scales: NDArray,
        scalars: tuple[float, float],
        params: Parameters,
        bounds: NDArray,
    ) -> None:
        length, rounding = scalars
        zero = fill(bounds, 0.0)
        for block in range(products.shape[1]):
            for offset in range(0, min(hop, bounds.shape[1] - block * hop), LANES):
                i = block * hop + offset
                apart = xy = xx = yy = gap = error = xy_error = zero
                for row in range(len(products)):
                    x_spread, y_spread = query[SPREAD, row], load(statistics, (SPREAD, row, i))
                    pivot, shift = (
                        load(statistics, (PIVOT, row, i)),
                        load(statistics, (SHIFT, row, i)),
                    )
                    product = load(products, (row, block, offset))
                    fft_error = zero + FFT_ROUNDING * summary[NORM, row, block] * sqrt(
                        x_spread + 1e-300
                    )
                    condition = zero
                    if scaled:
                        scale = load(scales, (SCALE, row, i))
                        condition = load(scales, (CONDITION, row, i))
                        pivot, shift, y_spread = (
                            pivot * scale,
                            shift * scale,
                            y_spread * scale * scale,
                        )
                        product, fft_error = product * scale, fft_error * scale
                    about_pivot = y_spread + length * shift * shift
                    x_mean, y_mean, step = 0.0, zero, zero
                    if not centred:
                        x_mean, y_mean = query[PIVOT, row] + query[SHIFT, row], pivot + shift
                        step = (query[PIVOT, row] - pivot) + (query[SHIFT, row] - shift)
                    row_xx = x_spread + length * x_mean * x_mean
                    row_yy = y_spread + length * y_mean * y_mean
                    row_apart = (x_spread + y_spread) - 2.0 * product + length * step * step
                    apart += row_apart
                    xy += product + length * x_mean * y_mean
                    xx, yy = xx + row_xx, yy + row_yy
                    gap += (x_spread - y_spread) + length * step * (x_mean + y_mean)
                    reach = x_spread + about_pivot + length * step * step + condition * row_yy
                    error += 2.0 * fft_error + rounding * reach + TINY
                    size = sqrt(row_xx * (row_yy + about_pivot))
                    xy_error += fft_error + rounding * (1.0 + condition) * size
                sums = Sums(apart, xy, xx, yy, gap, error, xy_error, rounding)
                _store_root(bounds, i, sums, formula(sums, params))

    return kernel(scan, formula, centred, scaled)


CENTRED, WHOLE, EXCESS = range(3)
"""A vector's square less the centre, its own square, and that less the centre's square."""
NORMS = 3


@functools.cache
def centre_vectors(precision: type | None) -> Kernel:
    """A kernel for the vectors' norms. Given a `precision`, it also writes them out, centred."""
    copies = precision is not None

    def centre(
        vectors: NDArray, middle: NDArray, gain: float, out: NDArray, norms: NDArray
    ) -> None:
        for i in range(len(vectors)):
            centred = whole = excess = 0.0
            for n in range(len(middle)):
                value, step = vectors[i, n], vectors[i, n] - middle[n]
                if copies:
                    out[i, n] = step * gain
                centred, whole = add(centred, step * step), add(whole, value * value)
                excess = add(excess, step * (value + middle[n]))
            norms[CENTRED, i], norms[WHOLE, i], norms[EXCESS, i] = centred, whole, excess

    return kernel(centre, precision)


@functools.cache
def product_matrix(formula: Kernel) -> Kernel:
    """A kernel that turns products of centred vectors, in HIGH and in `unit`, into brackets."""

    def finish(
        x: NDArray,
        y: NDArray,
        first: int,
        scalars: tuple[float, float, float],
        params: Parameters,
        bounds: NDArray,
    ) -> None:
        unit, rounding, underflow = scalars
        columns, zero = bounds.shape[1] // x.shape[1], register_zeros(bounds)
        for i in range(x.shape[1]):
            xx = zero + x[WHOLE, i]
            for j in range(first, first + columns, REGISTER_LANES):
                cell = i * columns + j - first
                reach, yy = (
                    x[CENTRED, i] + load_like(y, (CENTRED, j), zero),
                    load_like(y, (WHOLE, j), zero),
                )
                apart = reach - (2.0 * unit) * load_like(bounds, (HIGH, cell), zero)
                gap, error = (
                    x[EXCESS, i] - load_like(y, (EXCESS, j), zero),
                    rounding * reach + (underflow + TINY),
                )
                xy, xy_error = 0.5 * (xx + yy - apart), error + rounding * (xx + yy)
                sums = Sums(apart, xy, xx, yy, gap, error, xy_error, rounding)
                _store_root(bounds, cell, sums, formula(sums, params))

    return kernel(finish, formula)
