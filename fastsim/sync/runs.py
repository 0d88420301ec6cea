"""Measured lags as runs between jumps, which share one drift."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..delay import drift

LEAST_RUN = 3  # points
_LEAST_JUMP = 0.75  # samples of a window
_INDEPENDENT = 9  # points. Averaging more leaves what all share, such as a room's bias
_KNOT = 10  # points for each knot of a clock that wanders


class Run(NamedTuple):
    """Points with no jump between them, and their lag as a line through knots."""

    points: NDArray
    knots: NDArray
    lags: NDArray
    slope: float
    """Beyond the outer knots."""

    def lag_at(self, time: NDArray | float) -> NDArray:
        beyond = time - np.clip(time, self.knots[0], self.knots[-1])
        return np.interp(time, self.knots, self.lags) + self.slope * beyond

    def start_of_y(self, slope_error: float) -> tuple[float, float]:
        """The time at which this run would meet y's first sample, and its error."""
        time = 0.0
        for _ in range(8):  # each round gains as many digits as the drift has zeros
            time = -float(self.lag_at(time))
        times, stderr = self.points["time"], self.points["stderr"]
        scatter = max(drift.deviation(self.points["lag"] - self.lag_at(times)), np.median(stderr))
        carried = 0 if math.isnan(slope_error) else slope_error * (times.mean() - time)
        return time, math.hypot(scatter / math.sqrt(min(len(times), _INDEPENDENT)), carried)


class Fit(NamedTuple):
    runs: list[Run]
    drift: float
    stderr: float


def _labels(points: NDArray, slope: float, least: float, most: float) -> NDArray:
    """The same number for points that continue one another, or −1 for one that is stray."""
    time, level = points["time"], points["lag"] - slope * points["time"]
    # The lower quartile, as a normal deviation, holds even if most steps go between two talkers.
    usual_gap, scatter = np.median(np.diff(time)), np.quantile(np.abs(np.diff(level)), 0.25) / 0.32
    tracks: list[list[int]] = []
    recent = np.empty((len(points), 2))  # each track's last time, and its level of late
    labels = np.empty(len(points), int)
    for at in range(len(points)):
        then, levels = recent[: len(tracks)].T
        room = 5 * scatter * np.sqrt(np.maximum((time[at] - then) / usual_gap, 1))
        room = np.minimum(room + 3 * points["stderr"][at] + least, most)
        near = np.flatnonzero(np.abs(level[at] - levels) < room)
        labels[at] = label = max(near, key=lambda each: len(tracks[each]), default=len(tracks))
        if label == len(tracks):
            tracks.append([])
        tracks[label].append(at)
        recent[label] = time[at], np.median(level[tracks[label][-3:]])
    kept: list[list[int]] = []
    for track in sorted(tracks, key=len, reverse=True):
        if len(track) >= LEAST_RUN and not any(_take_turns(track, other) for other in kept):
            kept.append(track)
        else:
            labels[track] = -1
    return labels


def _take_turns(track: list[int], other: list[int]) -> bool:
    """Tracks that alternate are two sources or two paths, and not a clock's doing."""
    return bool(np.count_nonzero(np.diff(np.isin(sorted(track + other), track))) > 2)


def _run(points: NDArray, slope: float, is_wandering: bool) -> Run:
    groups = np.array_split(points, max(len(points) // _KNOT, 1) if is_wandering else 1)
    knots, lags = np.array(
        [drift.centre(g["time"], g["lag"], g["stderr"], slope) for g in groups]
    ).T
    if len(knots) > 1:  # the drift at either end is the local one
        ends = points["time"][[0, -1]]
        outer = lags[[0, -1]] + (np.diff(lags) / np.diff(knots))[[0, -1]] * (ends - knots[[0, -1]])
        knots, lags = np.r_[ends[0], knots, ends[1]], np.r_[outer[0], lags, outer[1]]
    return Run(points, knots, lags, slope)


def _wanders(groups: list[NDArray], slope: float) -> bool:
    """Whether the lag strays from straight lines by clearly more than between points."""
    misses = [each["lag"] - _run(each, slope, False).lag_at(each["time"]) for each in groups]
    steps = np.concatenate([np.diff(each) for each in misses])
    return drift.deviation(np.concatenate(misses)) > 1.5 * drift.deviation(steps)


def fit(points: NDArray, step: int, reach: float) -> Fit | None:
    """The runs among the points that were found, in windows of that `step` and `reach`."""
    points = points[points["found"]]
    if len(points) < LEAST_RUN:
        return None
    slope = float(np.median(np.diff(points["lag"]) / np.diff(points["time"])))
    for _ in range(2):
        labels = _labels(points, slope, _LEAST_JUMP * step, reach / 2)
        kept, labels = points[labels >= 0], labels[labels >= 0]
        groups = np.split(kept, np.flatnonzero(np.diff(labels)) + 1)
        if not (groups := [each for each in groups if len(each) >= LEAST_RUN]):
            return None
        kept = np.concatenate(groups)
        labels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        slope, stderr = drift.of_runs(kept["time"], kept["lag"], kept["stderr"], labels, slope)
    if not math.isfinite(slope):
        return None
    is_wandering = _wanders(groups, slope)
    return Fit([_run(each, slope, is_wandering) for each in groups], slope, stderr)
