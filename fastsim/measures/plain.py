"""DISSIM and TQuEST, written for one pair of series as users write their own measures."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from .. import checks
from .base import BoundMeasure, Layout
from .own import Measure, OwnMeasure


@numba.njit
def _dissim(x: NDArray, y: NDArray) -> float:
    """The integral of the distance between the linear interpolants, each spread over [0, 1]."""
    u, v = np.atleast_2d(x), np.atleast_2d(y)
    last_u, last_v = u.shape[1] - 1, v.shape[1] - 1
    # Time counts in ticks, so that the samples of both series fall on whole ones.
    u_step, v_step = max(last_v, 1), max(last_u, 1)
    i = j = tick = width = 0
    # A quarter of each sample, and each width as a share of the whole, so that no sum overflows.
    area, before, half_tick = 0.0, 0.0, 0.5 / (u_step * v_step)
    while tick <= u_step * v_step:
        u_share, v_share, apart = (tick - i * u_step) / u_step, (tick - j * v_step) / v_step, 0.0
        for row in range(len(u)):
            a, b = u[row, min(i, last_u)] / 4, v[row, min(j, last_v)] / 4
            u_rise, v_rise = u[row, min(i + 1, last_u)] / 4 - a, v[row, min(j + 1, last_v)] / 4 - b
            step = (a - b) + (u_share * u_rise - v_share * v_rise)
            apart = math.hypot(apart, step) if row else abs(step)
        area, before = area + width * half_tick * (before + apart), apart
        width = min((i + 1) * u_step, (j + 1) * v_step) - tick
        tick += width
        i, j = i + (tick == (i + 1) * u_step), j + (tick == (j + 1) * v_step)
    return 4 * area


@numba.njit
def _runs(x: NDArray, threshold: float) -> NDArray:
    """The first and last index of each run above the threshold."""
    runs, count = np.empty(((len(x) + 1) // 2, 2)), 0
    for i in range(len(x)):
        if x[i] > threshold:
            if i == 0 or x[i - 1] <= threshold:
                runs[count, 0], count = i, count + 1
            runs[count - 1, 1] = i
    return runs[:count]


@numba.njit
def _mean_to_nearest(runs: NDArray, others: NDArray) -> float:
    total = 0.0
    for i in range(len(runs)):
        nearest = np.inf
        for j in range(len(others)):
            first, last = runs[i, 0] - others[j, 0], runs[i, 1] - others[j, 1]
            nearest = min(nearest, first * first + last * last)
        total += math.sqrt(nearest)
    return total / max(len(runs), 1)


@numba.njit
def _tquest(x: NDArray, y: NDArray, threshold: float) -> float:
    u, v = _runs(x, threshold), _runs(y, threshold)
    return _mean_to_nearest(u, v) + _mean_to_nearest(v, u)


class Dissim(Measure):
    compare, symmetric = staticmethod(_dissim), True


class _Tquest(Measure):
    compare, symmetric = staticmethod(_tquest), True


def tquest(layout: Layout, normalize: bool, threshold: float = 0) -> BoundMeasure:
    """How far each series' runs above the `threshold` lie from the nearest of the other's."""
    params = {"threshold": checks.number("threshold", threshold)}
    if layout.channels > 1:
        raise ValueError(f"tquest takes one channel, not {layout.channels}. Pick one of them.")
    return OwnMeasure(_Tquest(), layout, normalize, params)
