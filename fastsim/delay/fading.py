"""Prepares slopes for a transform, in which an abrupt end would leak into every frequency."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import absolute, add, sqrt, where
from .cleaning import fill, hold_of, next_gap, next_sample

_LEAST_FADED = 16  # samples in a run
_BUSY = 6.0  # times a run's mean power


@inline
def _sums(run: NDArray) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(run)):
        total, squares = add(total, run[i]), add(squares, run[i] * run[i])
    return total, squares


@inline
def _full_ramp(length: int) -> int:
    """Long enough that noise at an end makes no step."""
    return int(sqrt(length)) if length >= _LEAST_FADED else 0


@kernel
def _ramps(run: NDArray) -> tuple[int, int, float]:
    """How many samples to fade at each end, and the run's sum. A pulse at an end is spared."""
    (total, squares), head = _sums(run), _full_ramp(len(run))
    tail, busy = head, _BUSY * squares / max(len(run), 1)
    while head and _sums(run[:head])[1] > busy * head:
        head //= 2
    while tail and _sums(run[len(run) - tail :])[1] > busy * tail:
        tail //= 2
    return head, tail, total


@inline
def _smoothstep(i: int, ramp: int) -> float:
    t = (i + 0.5) * (1 / ramp)
    return t * t * (3 - 2 * t)


@kernel
def _fade(run: NDArray, head: int, tail: int, total: float, out: NDArray) -> None:
    """Take off the mean, and bring both ends smoothly to 0."""
    ending, out_ending = run[len(run) - tail :], out[len(run) - tail :]
    for i in range(head):
        total = add(total, (_smoothstep(i, head) - 1) * run[i])
    for i in range(tail):
        total = add(total, -_smoothstep(i, tail) * ending[i])
    mean = total / (len(run) - (head + tail) / 2) if len(run) >= _LEAST_FADED else 0.0
    for i in range(len(run)):
        out[i] = run[i] - mean
    for i in range(head):
        out[i] *= _smoothstep(i, head)
    for i in range(tail):
        out_ending[i] *= 1 - _smoothstep(i, tail)


@kernel
def fade(slopes: NDArray, out: NDArray) -> None:
    """Copy each row with its runs between gaps faded, and zeros for the rest."""
    for index in range(len(slopes)):
        row, target, stop = slopes[index], out[index], 0
        while stop < len(row):
            start = next_sample(row, stop)
            fill(target[stop:start], 0.0)
            stop = next_gap(row, start)
            head, tail, total = _ramps(row[start:stop])
            _fade(row[start:stop], head, tail, total, target[start:stop])
        fill(target[stop:], 0.0)


@kernel
def cut(
    x: NDArray,
    y: NDArray,
    pairs: NDArray,
    lags: NDArray,
    out: NDArray,
    depths: NDArray,
    counts: NDArray,
    holds: NDArray,
) -> None:
    """`fade` what the slopes of some `pairs` share at their `lags`, the same way on both sides.

    Then a copy stays a copy, whatever its ends hold. `out` is (side, lag, part, time). `depths`
    says how far each sample lies from any fading, and is −∞ where one is missing.
    """
    for index, part in np.ndindex(len(pairs), x.shape[1]):
        first = max(-lags[index], 0)
        left, right = x[pairs[index], part, first:], y[pairs[index], part, first + lags[index] :]
        u, v, marks = out[0, index, part], out[1, index, part], depths[index]
        shared, stop, counts[index] = marks[: min(len(left), len(right))], 0, 0
        holds[index] = min(hold_of(left[: len(shared)]), hold_of(right[: len(shared)]))
        for i in range(len(shared)):
            shared[i] = where(absolute(left[i] + right[i]) < np.inf, 0.0, np.nan)
        while True:
            start = next_sample(shared, stop)
            missing = slice(stop, start if start < len(shared) else len(marks))
            for row, value in ((u, 0.0), (v, 0.0), (marks, -np.inf)):
                fill(row[missing], value)
            if start == len(shared):
                break
            stop = next_gap(shared, start)
            run, length = slice(start, stop), stop - start
            (a, b, x_total), (c, d, y_total) = _ramps(left[run]), _ramps(right[run])
            head, tail, full = min(a, c), min(b, d), _full_ramp(length)
            _fade(left[run], head, tail, x_total, u[run])
            _fade(right[run], head, tail, y_total, v[run])
            opening = head if head == full else -len(marks)
            closing, inside = length - 1 - (tail if tail == full else -len(marks)), marks[run]
            for i in range(length):
                inside[i] = min(i - opening, closing - i)
            counts[index] += length
