"""Kernels that centre, scale and filter a signal, and fit the filter that whitens it."""

import numpy as np
from numpy.typing import NDArray

from .compiler import inline, kernel
from .lanes import LANES, absolute, add, every, fill, load, maximum, sqrt, store, where
from .special import unit_gain

_RIDGE = 1e-5  # holds the whitener's range to about 50 dB, so that it cannot dig up rounding noise


@kernel
def summarise(row: NDArray) -> tuple[float, ...]:
    """Of the finite samples: their count, mean and deviation, how many gaps follow one, and the
    largest distance from the mean."""
    first = count = total = peak = squares = breaks = far = 0.0
    for i in range(len(row)):
        if absolute(row[i]) < np.inf:
            first = row[i]
            break
    for i in range(len(row)):
        present = absolute(row[i]) < np.inf
        step = where(present, row[i] - first, 0.0)
        count, total = add(count, where(present, 1.0, 0.0)), add(total, step)
        peak = maximum(peak, absolute(step))
    shift, gain = total / max(count, 1.0), unit_gain(peak)
    for i in range(len(row)):
        step = where(absolute(row[i]) < np.inf, ((row[i] - first) - shift) * gain, 0.0)
        squares, far = add(squares, step * step), maximum(far, absolute(step))
    if count < len(row):
        for i in range(1, len(row)):
            breaks += absolute(row[i - 1]) < np.inf and not absolute(row[i]) < np.inf
    return count, first + shift, sqrt(squares / max(count, 1.0)) / gain, breaks, far / gain


@kernel
def condition(
    row: NDArray, mean: float, taps: NDArray, missing: float, skip: int, out: NDArray
) -> None:
    """Filter `row` less its mean into `out`, from `skip` on. What touches a gap, and the rest of
    `out`, becomes `missing`."""
    count = len(row) - len(taps) + 1
    for edge in (out[:skip], out[skip + count :]):
        for i in range(len(edge)):
            edge[i] = missing
    whole = count - count % LANES
    for i in range(0, whole, LANES):
        lanes = fill(out, 0.0)
        for j in range(len(taps)):
            lanes += (load(row, (i + j,)) - mean) * taps[j]
        store(out, (skip + i,), where(absolute(lanes) < np.inf, lanes, missing))
    for i in range(whole, count):
        value = 0.0
        for j in range(len(taps)):
            value += (row[i + j] - mean) * taps[j]
        out[skip + i] = where(absolute(value) < np.inf, value, missing)


@inline
def _next_gap(x: NDArray, i: int, stop: int) -> int:
    while i + LANES <= stop and every(absolute(load(x, (i,))) < np.inf):
        i += LANES
    while i < stop and absolute(x[i]) < np.inf:
        i += 1
    return i


@kernel
def add_lagged_products(x: NDArray, starts: NDArray, length: int, moments: NDArray) -> None:
    """Add Σ x[n + i]·x[n + j] for i ≥ j, over the n in each piece where no such sample is NaN."""
    order = len(moments) - 1
    for piece in range(len(starts)):
        first, end = starts[piece], min(starts[piece] + length, len(x))
        while first < end:
            stop = _next_gap(x, first, end)
            run, count, first = x[first:stop], stop - first - order, stop + 1
            for lag in range(order + 1 if count > 0 else 0):
                late, total = run[lag:], 0.0
                for n in range(count):
                    total = add(total, run[n] * late[n])
                moments[lag, 0] += total
                # Each step down a diagonal drops the first product and adds one more.
                for j in range(order - lag):
                    total += run[count + j] * late[count + j] - run[j] * late[j]
                    moments[lag + j + 1, j + 1] += total


@kernel
def solve_predictor(moments: NDArray, taps: NDArray) -> float:
    """Set the taps that leave the least power, and return its share: NaN if there is no power.

    It overwrites `moments`, whose lower triangle `add_lagged_products` has filled.
    """
    order = len(moments) - 1
    # Predicting backwards too halves the noise in the fit, and keeps it stable.
    for i in range(order + 1):
        for j in range(min(i, order - i) + 1):
            both = moments[i, j] + moments[order - j, order - i]
            moments[i, j] = moments[order - j, order - i] = both
    power = moments[0, 0]
    for pivot in range(order):
        moments[pivot, pivot] += _RIDGE * power
        for i in range(pivot + 1, order + 1):
            factor = moments[i, pivot] / moments[pivot, pivot]
            for j in range(pivot + 1, i + 1):
                moments[i, j] -= factor * moments[j, pivot]
    taps[order], squares = 1.0, 0.0
    for j in range(order - 1, -1, -1):
        total = 0.0
        for i in range(j + 1, order + 1):
            total += moments[i, j] * taps[i]
        taps[j] = -total / moments[j, j]
        squares += taps[j] * taps[j]
    return moments[order, order] / power - _RIDGE * squares
