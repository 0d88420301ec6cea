"""When a jump happened: where x stops agreeing with y at the old lag, and starts at the new."""

import numpy as np
from numpy.typing import NDArray

from .fine import Gauge
from .runs import Run

_LONGEST_FRAME = 512
_BLOCK = 1 << 17


def _phases(gauge: Gauge, run: Run, start: float, frames: int, size: int) -> NDArray:
    """Each frame's cross-spectrum at the run's lag, with magnitudes of 1, or 0 in a gap."""
    count = frames * size
    sides = gauge.of_x(start, count), gauge.of_y(start, float(run.lag_at(start)), count)
    left, right = (
        np.fft.rfft(np.diff(side.reshape(frames, size).astype(float)) * np.hanning(size - 1), size)
        for side in (np.where(np.isfinite(side), side, np.nan) for side in sides)
    )
    return np.sign(np.nan_to_num(left)) * np.sign(np.nan_to_num(right)).conj()


def _agreement(
    gauge: Gauge, run: Run, known: NDArray, start: float, frames: int, size: int
) -> NDArray:
    """How like each frame's phases are to those in the windows at the `known` times."""
    each = max(gauge.span // gauge.step // size, 1)
    usual = np.mean([_phases(gauge, run, t - gauge.span / 2, each, size) for t in known], (0, 1))
    block = _BLOCK // size
    scores = [
        _phases(gauge, run, start + at * size * gauge.step, min(block, frames - at), size)
        @ usual.conj()
        for at in range(0, frames, block)
    ]
    return np.concatenate(scores).real


def locate(gauge: Gauge, before: Run, after: Run) -> float:
    """The time at which `before` ends. If y lost samples, `after` starts that much later."""
    last, first = before.points["time"][-4:], after.points["time"][:4]
    size = int(np.clip(gauge.span // gauge.step // 32, 16, _LONGEST_FRAME))
    frame = size * gauge.step
    lost = max(float(before.lag_at(first[0]) - after.lag_at(first[0])), 0)
    start = last[-1] - gauge.span / 2
    frames = max(int((first[0] + gauge.span / 2 - lost - start) / frame), 1)
    old = _agreement(gauge, before, last, start, frames, size)
    new = _agreement(gauge, after, first, start + lost, frames, size)
    gains = np.append(0, np.cumsum(old - new))
    return start + frame * float(np.median(np.flatnonzero(gains == gains.max())))
