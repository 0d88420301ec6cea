"""Step 2, propose: a few cheap correlation curves, and their highest peaks.

No one curve suits all signals, but a true lag is nearly always the highest peak of one of them.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import LANES, add, every, lane_max, load, maximum, sqrt, swap_pairs
from .cleaning import fill
from .spectra import CELL, PEAK, POWER, find_levels, load_cell, phasor, store_cell

FLAT, EXCESS, PLAIN, PHASE = range(4)
"""Weightings of the cross-spectrum: flattened; that, where both signals stand above their noise
floor; none; and flattened by its own magnitude."""

PEAKS = np.dtype([("lag", float), ("height", float)])
REACH = 32
"""How many lags on each side of a peak its interpolation reads."""
BEYOND = 256
"""How far outside the limits a better match is looked for."""
_CUTOFF = 0.92 * np.pi  # a filter leaves a peak in place, where the images of a sinc would pull it


@kernel
def find_gains(
    sums: NDArray, plain: NDArray, mask: NDArray, weightings: NDArray, work: NDArray, out: NDArray
) -> None:
    """Each pair's gain for each weighting and cell. `plain` undoes the slopes."""
    for pair in range(len(sums)):
        for side in range(2):
            powers, excess = sums[pair, POWER + side], work[2 + side]
            find_levels(powers, sums[pair, PEAK + side], work[side])
            # The noise floor is the harmonic mean of the spectrum, which its peaks hardly raise.
            total = 0.0
            for cell in range(len(mask)):
                excess[cell] = 1 / (powers[cell] * plain[cell] + 1e-150)
                total = add(total, excess[cell])
            for cell in range(len(mask)):
                excess[cell] = maximum(1 - 1.2 * len(mask) / total * excess[cell], 0.1)
        for index in range(len(weightings)):
            weighting, gains = weightings[index], out[pair, index]
            for cell in range(len(mask)):
                gain = CELL / sqrt(work[0, cell] * work[1, cell])
                gain *= work[2, cell] * work[3, cell] if weighting == EXCESS else 1.0
                gains[cell] = mask[cell] * (1.0 if weighting == PLAIN else gain)


@kernel
def weigh(
    cross: NDArray, gains: NDArray, weightings: NDArray, plain: NDArray, out: NDArray
) -> None:
    """Each cross-spectrum, as floats, under each weighting. All may share one table of `gains`."""
    for pair, index in np.ndindex(out.shape[:2]):
        factors, target = gains[min(pair, len(gains) - 1), index], out[pair, index]
        target[0] = target[1] = 0.0
        for cell in range(len(factors)):
            value = load_cell(cross[pair], cell) * factors[cell]
            if weightings[index] == PLAIN:
                value *= load_cell(plain, cell)
            elif weightings[index] == PHASE:  # held back where there is only noise to blow up
                value = value / sqrt(maximum(value * value + swap_pairs(value * value), 0.25))
            store_cell(target, cell, value)


@inline
def _highest(curve: NDArray, length: int, sign: float) -> int:
    """Where `sign` times a curve is highest, or for 0 its magnitude. It is padded with zeros."""
    best, start, other = 0.0, 0, sign or -1.0
    for first in range(0, length, 2 * LANES):
        a, b = load(curve, (first,)), load(curve, (first + LANES,))
        heights = maximum(
            maximum(a * (sign or 1.0), a * other), maximum(b * (sign or 1.0), b * other)
        )
        if not every(heights <= best):
            best, start = lane_max(heights), first
    while start < length - 1 and max(curve[start] * (sign or 1.0), curve[start] * other) < best:
        start += 1
    return start


@inline
def _clear_lobes(curve: NDArray, peak: int, step: int, envelope: bool) -> None:
    """Zero one flank of a peak, and its side lobes for as long as they keep falling.

    A lobe ends where the sign changes, or on an `envelope`, in a trough below half its height.
    """
    i, last, height, positive = peak + step, np.inf, abs(curve[peak]), curve[peak] > 0
    while 0 <= i < len(curve) and curve[i] != 0:
        start = i
        while 0 <= i < len(curve) and curve[i] != 0 and (envelope or (curve[i] > 0) == positive):
            if envelope and i != start and curve[i - step] < min(curve[i], height / 2):
                break
            i, height = i + step, max(height, abs(curve[i]))
        if height > last:
            return
        for j in range(start, i, step):
            curve[j] = 0.0
        last, height, positive = height, 0.0, not positive


@kernel
def find_peaks(
    curves: NDArray,
    low: int,
    high: int,
    beyond: int,
    sign: float,
    envelope: bool,
    work: NDArray,
    out: NDArray,
) -> None:
    """The highest peaks of each row's curves, at the circular positions from `low` to `high`.

    A peak's `lag` is its position. The first curve is searched so far `beyond` both limits, where
    a far better match would show that one within them is only its flank.
    """
    size = curves.shape[2]
    for row, index in np.ndindex(curves.shape[:2]):
        start = low - beyond * (index == 0)
        curve = work[: high + 1 + low - 2 * start]
        head, tail = curves[row, index, start % size :][: len(curve)], curves[row, index]
        for i in range(len(head)):
            curve[i] = head[i]
        rest = curve[len(head) :]
        for i in range(len(rest)):
            rest[i] = tail[i]
        fill(work[len(curve) : len(curve) + 2 * LANES], 0.0)
        for rank in range(out.shape[2]):
            at, peak = _highest(work, len(curve), sign), out[row, index, rank]
            peak.lag, peak.height = start + at, curve[at] * (sign * curve[at] >= 0)
            if 0 < at < len(curve) - 1:
                peak.lag += vertex(curve[at - 1], curve[at], curve[at + 1])
            if rank + 1 < out.shape[2]:
                _clear_lobes(curve, at, -1, envelope)
                _clear_lobes(curve, at, 1, envelope)
                curve[at] = 0.0


@inline
def vertex(before: float, at: float, after: float) -> float:
    """Where the parabola through three values turns, within half a step of the middle one."""
    bend = before - 2 * at + after
    return min(max((before - after) / (2 * bend), -0.5), 0.5) if bend else 0.0


@kernel
def _interpolate(excerpt: NDArray, offset: float, cutoff: float) -> float:
    """The value `offset` from an excerpt's middle, where it is 0, up to a `cutoff` frequency."""
    reach, total = len(excerpt) // 2, 0.0
    for i in range(len(excerpt)):
        distance = i - reach - offset + 1e-30
        window = (1 - (distance * (1 / (reach + 1))) ** 2) ** 2
        total = add(total, excerpt[i] * window * phasor(cutoff * distance)[1] / distance)
    return total / np.pi


@kernel
def climb(
    curves: NDArray, first: int, last: int, signs: NDArray, work: NDArray, peaks: NDArray
) -> None:
    """Go from each peak's position to the top nearby, unless its sign is 0, and read the height.

    The curves are circular, and known from `first` to `last`.
    """
    for row in range(len(curves)):
        curve, sign, peak = curves[row], signs[row], peaks[row]
        at = min(max(round(peak.lag), first), last)
        for step in (1, -1):
            while first <= at + step <= last and sign * (curve[at + step] - curve[at]) > 0:
                at += step
        reach = min(REACH, at - first, last - at)
        excerpt, offset = work[: 2 * reach + 1], peak.lag - at if abs(peak.lag - at) < 0.7 else 0.0
        for i in range(len(excerpt)):
            excerpt[i] = curve[at - reach + i] - curve[at]
        for _ in range(4 if sign and reach else 0):
            before = _interpolate(excerpt, offset - 0.15, _CUTOFF)
            after = _interpolate(excerpt, offset + 0.15, _CUTOFF)
            bend = before + after - 2 * _interpolate(excerpt, offset, _CUTOFF)
            move = min(max(0.075 * (before - after) / bend, -0.4), 0.4) if sign * bend < 0 else 0.0
            offset += move
            if abs(move) < 0.05:
                break
        peak.lag = at + offset * (reach > 0)
        peak.height = curve[at] + _interpolate(excerpt, offset, np.pi)
