"""The dot-product family: measures that are a function of a few sums over a pair.

Each measure is one function from `Sums` to its squared distance and that value's error. It is
written in the squared difference, which is exact for near twins where the plain products cancel.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd.lanes import (
    LANES,
    REGISTER_LANES,
    Value,
    absolute,
    add,
    every,
    fill,
    load,
    load_like,
    maximum,
    minimum,
    register_zeros,
    sqrt,
    store,
    where,
)
from ...simd.samples import largest
from ...simd.sliding import CONDITION, PIVOT, SCALE, SHIFT, SPREAD
from ...simd.special import EPSILON, HUGE, TINY, hypot, tanh, unit_gain
from ...traverse.brackets import HIGH, LOW
from .overlap_save import NORM

Parameters = tuple[float, float, float]
Estimate = tuple[Value, Value]

FFT_ROUNDING = 16 * EPSILON
"""Bounds the error of a dot product by FFT, relative to the norms of the block and the query."""


class Sums(NamedTuple):
    apart: Value  # Σ (x − y)²
    contrast: Value  # the same, but a row that is flat in just one counts as uncorrelated
    xy: Value
    xx: Value
    yy: Value
    gap: Value  # xx − yy, without the cancellation
    error: Value  # of apart
    xy_error: Value
    rounding: float  # the relative error of a sum with no cancellation


@inline
def euclidean(sums: Sums, params: Parameters) -> Estimate:
    return sums.apart, sums.error


@inline
def correlation(sums: Sums, params: Parameters) -> Estimate:
    """1 − r of series with a mean square of 1. The parameter is their size."""
    gain = 0.5 / params[0]
    return sums.contrast * gain, sums.error * gain


@inline
def cosine(sums: Sums, params: Parameters) -> Estimate:
    x_norm, y_norm = sqrt(sums.xx), sqrt(sums.yy)
    inverse = where(minimum(sums.xx, sums.yy) > TINY, 1.0 / (x_norm * y_norm), np.nan)
    # The first form is accurate on a shared offset, the second when the scales differ.
    stretch = sums.gap / (x_norm + y_norm)
    near, near_error = 0.5 * (sums.apart - stretch * stretch) * inverse, 4.0 * sums.error * inverse
    far = 1.0 - sums.xy * inverse
    far_error = sums.xy_error * inverse + sums.rounding + sums.error * 0.0
    return where(near_error < far_error, near, far), minimum(near_error, far_error)


@inline
def similb_kernel(sums: Sums, params: Parameters) -> Estimate:
    """2 − 2K of two differenced series."""
    norm = np.sqrt(2.0) * hypot(sums.xx, sums.yy)
    excess = sums.gap * (sums.gap / (norm + sums.xx + sums.yy))  # norm − xx − yy
    inverse = 1.0 / norm
    square = where(norm > 0.0, 2.0 * (excess + sums.apart) * inverse, 0.0)
    return square, where(norm > TINY, 16.0 * sums.error * inverse, np.nan)


@inline
def _kernel_arguments(sums: Sums, gamma: float, coef0: float) -> tuple[Value, ...]:
    """u, v and w of the pairs xx, yy and xy, then u − w and v − w."""
    u, v, w = gamma * sums.xx + coef0, gamma * sums.yy + coef0, gamma * sums.xy + coef0
    near = sums.apart < minimum(sums.xx, sums.yy)
    u_step = gamma * where(near, 0.5 * (sums.apart + sums.gap), sums.xx - sums.xy)
    v_step = gamma * where(near, 0.5 * (sums.apart - sums.gap), sums.yy - sums.xy)
    return u, v, w, u_step, v_step


@inline
def polynomial(sums: Sums, params: Parameters) -> Estimate:
    """uᵈ + vᵈ − 2wᵈ, built up by degree from the differences."""
    gamma, coef0, degree = params
    u, v, w, u_step, v_step = _kernel_arguments(sums, gamma, coef0)
    largest_argument = gamma * maximum(sums.xx, sums.yy) + abs(coef0)
    square, u_excess, v_excess, w_power = gamma * sums.apart, u_step, v_step, w
    error = (8.0 * degree * degree * gamma) * sums.error
    for _ in range(int(degree) - 1):
        square = w * square + u_step * u_excess + v_step * v_excess + w_power * gamma * sums.apart
        u_excess = u * u_excess + u_step * w_power
        v_excess = v * v_excess + v_step * w_power
        w_power = w_power * w
        error = error * largest_argument
    return where(sums.apart == 0.0, 0.0, square), error


@inline
def sigmoid(sums: Sums, params: Parameters) -> Estimate:
    gamma, coef0, _ = params
    u, v, w, u_step, v_step = _kernel_arguments(sums, gamma, coef0)
    tu, tv, tw = tanh(u), tanh(v), tanh(w)
    steps = absolute(u_step) + absolute(v_step)
    is_near = steps < 1.0
    near = tw
    if not every(steps >= 1.0):
        near = tanh(u_step) * (1.0 - tu * tw) + tanh(v_step) * (1.0 - tv * tw)
    v_slope, w_slope = 1.0 - tv * tv, 1.0 - tw * tw
    near_error = 8.0 * gamma * sums.error * (1.0 + absolute(w - coef0)) * (v_slope + w_slope)
    v_error, w_error = gamma * (sums.rounding * sums.yy + sums.error), gamma * sums.xy_error
    far_error = 4.0 * (v_error * v_slope + w_error * w_slope)
    # A slope read at a value that is far off says nothing.
    usable = (w_error < 0.01 * (1.0 + absolute(w))) & (v_error < 0.01 * (1.0 + absolute(v)))
    error = where(usable, where(is_near, near_error, far_error), np.nan)
    return where(is_near, near, (tu - tw) + (tv - tw)), error


_APART, _CONTRAST, _XY, _XX, _YY, _GAP, _GAMMA, _UNIT = range(8)
PAIR_WORK = 8, LANES
"""The shape of the array that gathers the sums of many pairs, for the formula to take at once."""


@inline
def _direct_sums(x: NDArray, y: NDArray, gain: float) -> tuple[float, ...]:
    """The fields of `Sums` up to `gap`."""
    apart = contrast = xy = xx = yy = gap = 0.0
    for row in range(x.shape[0]):
        row_apart = row_xx = row_yy = 0.0
        for n in range(x.shape[1]):
            a, b = x[row, n] * gain, y[row, n] * gain
            row_apart = add(row_apart, (a - b) * (a - b))
            row_xx, row_yy = add(row_xx, a * a), add(row_yy, b * b)
            xy, gap = add(xy, a * b), add(gap, (a - b) * (a + b))
        apart, xx, yy = apart + row_apart, xx + row_xx, yy + row_yy
        contrast += 2.0 * x.shape[1] if (row_xx == 0.0) != (row_yy == 0.0) else row_apart
    return apart, contrast, xy, xx, yy, gap


@functools.cache
def product_pairs(formula: Kernel) -> Kernel:
    """A kernel for the distance from `left[i]` to `right[j]`, for each listed i and j."""
    bounded = formula in (similb_kernel, sigmoid)  # so that sums out of range have an answer
    linear_near_zero = formula in (polynomial, sigmoid)

    def pairs(
        left: NDArray,
        i: NDArray,
        right: NDArray,
        j: NDArray,
        params: Parameters,
        work: NDArray,
        out: NDArray,
    ) -> None:
        zero = fill(work, 0.0)
        for first in range(0, len(out), LANES):
            count = min(LANES, len(out) - first)
            for lane in range(count):
                x, y = left[i[first + lane]], right[j[first + lane]]
                sums, gamma, unit = _direct_sums(x, y, 1.0), params[0], 1.0
                if linear_near_zero and sums[_XX] + sums[_YY] <= TINY:
                    unit = 1e100 / unit_gain(max(largest(x), largest(y)))
                    sums = _direct_sums(x, y, 1 / unit)
                elif bounded and not TINY < sums[_XX] + sums[_YY] < HUGE:
                    gain = unit_gain(max(largest(x), largest(y)))
                    sums, gamma = _direct_sums(x, y, gain), min(gamma / gain / gain, HUGE)
                for row in range(len(sums)):
                    work[row, lane] = sums[row]
                work[_GAMMA, lane], work[_UNIT, lane] = gamma, unit
            apart, contrast, xy = (
                load(work, (_APART, 0)),
                load(work, (_CONTRAST, 0)),
                load(work, (_XY, 0)),
            )
            xx, yy, gap = load(work, (_XX, 0)), load(work, (_YY, 0)), load(work, (_GAP, 0))
            lanes = Sums(apart, contrast, xy, xx, yy, gap, zero, zero, 0.0)
            square = formula(lanes, (load(work, (_GAMMA, 0)), params[1], params[2]))[0]
            root = load(work, (_UNIT, 0)) * sqrt(maximum(square, 0.0))
            store(work, (0, 0), where(absolute(square) < np.inf, root, np.inf))
            for lane in range(count):
                out[first + lane] = work[0, lane]

    return kernel(pairs, formula)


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
                apart = contrast = xy = xx = yy = gap = error = xy_error = zero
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
                    contrast += where(row_xx * row_yy == 0.0, 2.0 * row_apart, row_apart)
                    xy += product + length * x_mean * y_mean
                    xx, yy = xx + row_xx, yy + row_yy
                    gap += (x_spread - y_spread) + length * step * (x_mean + y_mean)
                    reach = x_spread + about_pivot + length * step * step + condition * row_yy
                    error += 2.0 * fft_error + rounding * reach + TINY
                    size = sqrt(row_xx * (row_yy + about_pivot))
                    xy_error += fft_error + rounding * (1.0 + condition) * size
                sums = Sums(apart, contrast, xy, xx, yy, gap, error, xy_error, rounding)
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
    """A kernel that turns sums over pairs, in HIGH, into brackets on distances.

    The sums are products of centred vectors, in some `unit`, or if that is 0, squared differences.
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
                reach, yy = (
                    x[CENTRED, i] + load_like(y, (CENTRED, j), zero),
                    load_like(y, (WHOLE, j), zero),
                )
                apart = load_like(bounds, (HIGH, cell), zero)
                if unit:
                    apart = reach - (2.0 * unit) * apart
                gap, error = (
                    x[EXCESS, i] - load_like(y, (EXCESS, j), zero),
                    rounding * reach + (underflow + TINY),
                )
                xy, xy_error = 0.5 * (xx + yy - apart), error + rounding * (xx + yy)
                sums = Sums(apart, apart, xy, xx, yy, gap, error, xy_error, rounding)
                _store_root(bounds, cell, sums, formula(sums, params))

    return kernel(finish, formula)
