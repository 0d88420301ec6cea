"""Step 1, clean: find a signal's outages and lone samples, and turn it into slopes.

Slopes, the differences between neighbours, have no offset, and hardly show a drift. All later
steps work on them. A gap is NaN throughout.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import (
    LANES,
    Value,
    absolute,
    add,
    every,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)
from ..simd.special import unit_gain

SURVEY = np.dtype(
    [(name, float) for name in ("count", "centre", "deviation", "outage", "far", "ends", "held")]
)
"""A row's moments, and the value most like an outage's: how many `ends` its runs have, how many of
those are `far` jumps, and how many samples it `held`."""

MOST_OUTAGES = 3  # values, in one signal
BRIDGED = 12  # samples: the longest gap that is filled with a straight line
_NEIGHBOURS = 8  # on each side: the samples that say how rough a signal is at some place
CONTEXT = 4 * BRIDGED
"""How far from a sample the cleaning looks."""
_LEAST_RUN, _WIDEST_SPIKE = 4, 3
_CLIFF, _LONE = 5.0, 7.0  # times the mean slope nearby
_FILL = 1e7  # times the range of the rest
_STRETCH = 32


@inline
def next_gap(row: NDArray, i: int) -> int:
    while i + LANES <= len(row) and every(absolute(load(row, (i,))) < np.inf):
        i += LANES
    while i < len(row) and absolute(row[i]) < np.inf:
        i += 1
    return i


@inline
def next_sample(row: NDArray, i: int) -> int:
    while i < len(row) and not absolute(row[i]) < np.inf:
        i += 1
    return i


@inline
def fill(row: NDArray, value: float) -> None:
    for i in range(len(row)):
        row[i] = value


@inline
def _roughness(row: NDArray, start: int, stop: int) -> tuple[float, int, int]:
    """The sum of the slopes' sizes, their count, and how often they change sign."""
    total, last, count, turns = 0.0, 0.0, 0, 0
    for i in range(max(start, 0), min(stop, len(row)) - 1):
        slope = row[i + 1] - row[i]
        if absolute(slope) < np.inf:
            total, count = total + absolute(slope), count + 1
            turns += (slope < 0 < last) or (last < 0 < slope)
            last = slope if slope else last
    return total, count, turns


@inline
def _is_cliff(row: NDArray, value: float, beside: int, step: int) -> bool:
    """Whether the jump to `value` is far steeper than the noise `beside` it.

    A signal with no noise may really jump, as a square wave does.
    """
    other_end = beside + 2 * step * _NEIGHBOURS
    total, count, turns = _roughness(row, min(beside, other_end), max(beside, other_end) + 1)
    return turns >= 4 and absolute(row[beside] - value) * count > _CLIFF * total


@inline
def _is_remote(row: NDArray, value: float, factor: float) -> bool:
    """Whether `value` lies outside all others, by `factor` times their range."""
    low, high = np.inf, -np.inf
    for i in range(len(row)):
        is_other = (row[i] != value) & (absolute(row[i]) < np.inf)
        low = minimum(low, where(is_other, row[i], np.inf))
        high = maximum(high, where(is_other, row[i], -np.inf))
    return max(low - value, value - high) > factor * (high - low) > 0


@inline
def _survey_runs(row: NDArray, survey: np.record, counting: bool) -> None:
    """Choose the run at the steepest jump as the outage, or if `counting`, count that one's."""
    # Zero, the usual filler, need not lie as far off as another value.
    is_remote = counting and _is_remote(row, survey.outage, 10.0 if survey.outage else 0.9)
    start, steepest = 0, 0.0
    for stop in range(1, len(row) + 1):
        if stop < len(row) and row[stop] == row[start]:
            continue
        value = row[start]
        if stop - start >= _LEAST_RUN and (value == survey.outage or not counting):
            survey.held += counting * (stop - start)
            for beside, step in ((start - 1, -1), (stop, 1)):
                if not (0 <= beside < len(row) and absolute(row[beside] - value) < np.inf):
                    continue
                if counting:
                    survey.ends += 1
                    survey.far += is_remote or _is_cliff(row, value, beside, step)
                    continue
                # Of two runs that meet, the one farther from the mean is the outage.
                away = absolute(value - survey.centre) > absolute(row[beside] - survey.centre)
                steepness = absolute(row[beside] - value) * (1 + away)
                if steepness > steepest:
                    steepest, survey.outage = steepness, value
        start = stop


@inline
def _survey(row: NDArray, survey: np.record) -> None:
    start = next_sample(row, 0)
    first = row[start] if start < len(row) else 0.0
    count = total = peak = squares = repeats = 0.0
    for i in range(len(row)):
        present = absolute(row[i]) < np.inf
        step = where(present, row[i] - first, 0.0)
        count, total = add(count, where(present, 1.0, 0.0)), add(total, step)
        peak = maximum(peak, absolute(step))
    shift, gain = total / max(count, 1.0), unit_gain(peak)
    for i in range(len(row)):
        step = where(absolute(row[i]) < np.inf, ((row[i] - first) - shift) * gain, 0.0)
        squares = add(squares, step * step)
    second, third = row[1:], row[_LEAST_RUN - 1 :]
    for i in range(len(third)):
        repeats = add(repeats, where((row[i] == second[i]) & (row[i] == third[i]), 1.0, 0.0))
    survey.count, survey.centre = count, first + shift
    survey.deviation = sqrt(squares / max(count, 1.0)) / gain
    survey.outage, survey.far, survey.ends, survey.held = np.nan, 0.0, 0.0, 0.0
    if repeats:
        _survey_runs(row, survey, False)
        _survey_runs(row, survey, True)
    # Even alone, a fill value such as 1e37 would leave the rest no digits once they are centred.
    least = peak
    for i in range(start, min(start + _NEIGHBOURS, len(row)) - 1):
        least = min(least, absolute(row[i + 1] - row[i])) if row[i + 1] == row[i + 1] else least
    if least < peak / _FILL:
        farthest = first
        for i in range(len(row)):
            farthest = row[i] if absolute(farthest) < absolute(row[i]) < np.inf else farthest
        if _is_remote(row, farthest, _FILL):
            survey.outage, survey.far, survey.ends, survey.held = farthest, 1.0, 1.0, 1.0


@kernel
def survey(rows: NDArray, out: NDArray) -> None:
    for index in range(len(rows)):
        _survey(rows[index], out[index])


def is_outage(runs: NDArray | dict[str, NDArray], count: NDArray) -> NDArray:
    """A value that the signal keeps returning to, as a pump does to 0, is one of its states."""
    is_state = (runs["ends"] >= 10) & (runs["held"] > 0.15 * count)
    return (runs["far"] > runs["ends"] / 2) & ~is_state


@inline
def _standard(value: Value, mean: float, gain: float, gap: float) -> Value:
    return where(absolute(value) < np.inf, (value - mean) * gain, gap)


@kernel
def standardise(rows: NDArray, means: NDArray, gains: NDArray, gap: float, out: NDArray) -> None:
    """Centre and scale each row. Its gaps, and the rest of a longer `out`, become `gap`."""
    for index in range(len(rows)):
        row, target, mean, gain = rows[index], out[index], means[index], gains[index]
        whole = len(row) - len(row) % LANES  # the compiler does not vectorise a change in place
        for i in range(0, whole, LANES):
            store(target, (i,), _standard(load(row, (i,)), mean, gain, gap))
        for i in range(whole, len(row)):
            target[i] = _standard(row[i], mean, gain, gap)
        fill(target[len(row) :], gap)


@kernel
def means(rows: NDArray, out: NDArray) -> None:
    """Each row's mean, or a gap if most of it is missing."""
    for index in range(len(rows)):
        row, total, count = rows[index], 0.0, 0.0
        for i in range(len(row)):
            total = add(total, where(row[i] == row[i], row[i], 0.0))
            count = add(count, where(row[i] == row[i], 1.0, 0.0))
        out[index] = total / count if 2 * count > len(row) else np.nan


@inline
def _remove_spike(row: NDArray, slopes: NDArray, start: int) -> tuple[float, float]:
    """Bridge the next few samples if they lie far from both sides.

    Return the energy that they had, and that of the largest if it had nearly all.
    """
    for stop in range(start + 2, min(start + _WIDEST_SPIKE + 2, len(row))):
        low, high = min(row[start], row[stop]), max(row[start], row[stop])
        least, most, energy = np.inf, 0.0, 0.0
        for i in range(start + 1, stop):
            excursion = max(row[i] - high, low - row[i])
            least, most = min(least, excursion), max(most, excursion**2)
            energy += excursion**2
        before, many, _ = _roughness(row, start - _NEIGHBOURS, start + 1)
        after, more, _ = _roughness(row, stop, stop + _NEIGHBOURS + 1)
        is_far = least * (many + more) > _LONE * (before + after + high - low)
        if is_far and energy + row[start] + row[stop] < np.inf:
            fill(slopes[start:stop], (row[stop] - row[start]) / (stop - start))
            return 2 * energy, 2 * most * (most > 0.9 * energy)
    return 0.0, 0.0


@kernel
def to_slopes(rows: NDArray, despike: bool, out: NDArray, spikes: NDArray) -> None:
    """out[i] = rows[i + 1] − rows[i], with short gaps bridged, and spikes too if `despike`.

    `spikes` gets each row's energy in its slopes, in its spikes, and in the largest lone sample.
    """
    for index in range(len(rows)):
        row, later, slopes = rows[index], rows[index, 1:], out[index]
        for i in range(len(later)):
            slopes[i] = later[i] - row[i]
        slopes[-1] = np.nan
        gap = next_gap(row, next_sample(row, 0))
        while gap < len(row):
            end = next_sample(row, gap)
            for i in range(gap - 1, end if end <= min(gap + BRIDGED, len(row) - 1) else 0):
                slopes[i] = (row[end] - row[gap - 1]) / (end - gap + 1)
            gap = next_gap(row, end)
        energy = removed = largest = 0.0
        for first in range(0, len(row) if despike else 0, _STRETCH):
            stretch, total, peak = slopes[first : first + _STRETCH], 0.0, 0.0
            for i in range(len(stretch)):
                size = where(stretch[i] == stretch[i], absolute(stretch[i]), 0.0)
                total, peak = add(total, size), maximum(peak, size)
                energy = add(energy, size * size)
            steep = 0.7 * _LONE * (total - peak) / _STRETCH
            for i in range(len(stretch) if peak > steep else 0):
                if absolute(stretch[i]) > steep:
                    spike, lone = _remove_spike(row, slopes, first + i)
                    removed, largest = removed + spike, max(largest, lone)
        spikes[index, 0], spikes[index, 1], spikes[index, 2] = energy, removed, largest


@kernel
def hold_of(slopes: NDArray) -> int:
    """For how many samples a slow sensor's values are repeated, or 0 if they are not."""
    last, hold, regular, changes = 0, len(slopes), 0, 0
    for i in range(len(slopes)):
        if absolute(slopes[i]) > 0:
            hold, changes = min(hold, i - last) if 0 < changes < 9 else hold, changes + 1
            if hold == 1:
                return 0
            # The edges of a square wave are as regular, but all of one size.
            regular += i - last == hold and abs(slopes[i]) != abs(slopes[last])
            last = i
    return hold if regular > max(0.4 * len(slopes) / max(hold, 1), 8) else 0
