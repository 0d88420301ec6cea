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
from ...simd.sliding import PIVOT, SHIFT, SPREAD, load_statistics
from ...simd.special import TINY
from ...traverse.brackets import HIGH, LOW
from .overlap_save import ERROR, UNDERFLOW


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

    In each row, Σ (x − y)² is the two spreads, less twice the product, plus length·step², where
    `step` is the difference of the means. The product errs as `fft_rounding` says. By
    `sliding.rounding`, the rest errs by at most twice `rounding` of the squares that went into
    it, which for the window are those about its pivot. A scale that is off by rounding·condition
    adds that share of the window's squares, twice. `xy` errs by the same shares of ‖x‖·‖y‖.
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
                    x_spread = query[SPREAD, row]
                    pivot, shift, y_spread, _, _ = load_statistics(statistics, row, i, zero)
                    product, condition = load(products, (row, block, offset)), zero
                    fft_error = zero + summary[ERROR, row, block] * sqrt(x_spread + UNDERFLOW)
                    if scaled:
                        _, _, _, scale, condition = load_statistics(scales, row, i, zero)
                        pivot, shift = pivot * scale, shift * scale
                        y_spread = y_spread * scale * scale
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
                    squares = x_spread + about_pivot + length * step * step + condition * row_yy
                    error += 2.0 * (fft_error + rounding * squares) + TINY
                    size = sqrt(row_xx * (row_yy + about_pivot))
                    xy_error += fft_error + rounding * (1.0 + condition) * size
                sums = Sums(apart, xy, xx, yy, gap, error, xy_error, rounding)
                _store_root(bounds, i, sums, formula(sums, params))

    return kernel(scan, formula, centred, scaled)


CENTRED, WHOLE, EXCESS = range(3)
"""The norms of a vector v, given a centre c: ‖v − c‖², ‖v‖², and ‖v‖² − ‖c‖² with no cancelling."""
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
    """A kernel that turns products of centred vectors, in HIGH and in `unit`, into brackets.

    Σ (x − y)² is the two centred squares less twice the product. Each of the three sums errs by at
    most half of `rounding` times its terms' magnitudes, and those of twice the product are at most
    the two squares. So the whole errs by `rounding` times the squares, and what underflowed.
    """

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
                yy = load_like(y, (WHOLE, j), zero)
                squares = x[CENTRED, i] + load_like(y, (CENTRED, j), zero)
                apart = squares - (2.0 * unit) * load_like(bounds, (HIGH, cell), zero)
                gap = x[EXCESS, i] - load_like(y, (EXCESS, j), zero)
                error = rounding * squares + (underflow + TINY)
                xy, xy_error = 0.5 * (xx + yy - apart), error + rounding * (xx + yy)
                sums = Sums(apart, xy, xx, yy, gap, error, xy_error, rounding)
                _store_root(bounds, cell, sums, formula(sums, params))

    return kernel(finish, formula)
