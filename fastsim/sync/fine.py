"""The lag in windows near a guess, by the delay estimator, with the drift resampled away."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.series import RowSeries
from ..delay import estimator
from ..delay.batches import batch_size
from ..delay.options import checked_options
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from .reading import Pair, resampled

POINT = np.dtype(
    [("time", float), ("lag", float), ("stderr", float), ("score", float), ("found", bool)]
)
LONGEST_WINDOW = 1 << 15
_LEAST_REACH = 24


class Gauge(NamedTuple):
    """Windows of `span` samples of x, searched within `reach` of a guess that moves by `drift`."""

    pair: Pair
    span: int
    reach: float
    drift: float

    @property
    def step(self) -> int:
        """The samples of x in one of a window, which is no finer than y."""
        longest = max(self.span, self.reach)
        return max(math.ceil(longest / LONGEST_WINDOW), int(1 / self.pair.ratio))

    def of_x(self, start: float, count: int) -> NDArray:
        return resampled(self.pair.x, start, self.step, count, True)[0]

    def of_y(self, start: float, lag: float, count: int) -> NDArray:
        """What meets `of_x`, if the lag at its start is `lag`."""
        _, y, ratio = self.pair
        step = self.step * ratio * (1 + self.drift)
        return resampled(y, (start + lag) * ratio, step, count, True)[0]

    def measure(self, times: NDArray, guesses: NDArray, pool: Pool) -> NDArray:
        """A point for each distinct time, from the best of the guesses for it."""
        step, points = self.step, np.zeros(len(times), POINT)
        if not len(times):
            return points
        window, reach = self.span // step, max(math.ceil(self.reach / step), _LEAST_REACH)
        width, options = window + 2 * reach, checked_options(False, max_lag=(0, 2 * reach))
        starts = np.rint(times - window * step / 2)

        def task(first: int, last: int, scratch: Scratch) -> None:
            left, right = np.zeros((2, last - first, width))
            for row, at in enumerate(range(first, last)):
                early = starts[at] - reach * step
                left[row, :window] = self.of_x(starts[at], window)
                right[row] = self.of_y(early, guesses[at] + self.drift * (early - times[at]), width)
            x, y = (RowSeries(side.reshape(1, -1), 1) for side in (left, right))
            each = np.arange(last - first) * width
            results, out = (
                estimator.windows(x, y, each, window, options, scratch),
                points[first:last],
            )
            out["lag"] = guesses[first:last] + (results["lag"] - reach) * step * (1 + self.drift)
            out["stderr"], out["score"] = results["stderr"] * step, results["score"]
            out["found"] = results["found"] & np.isnan(results["period"])

        pool.run(task, spans(len(times), batch_size(window, width)), unit="windows")
        points["time"] = times
        return distinct(points)


def distinct(points: NDArray) -> NDArray:
    """The best point at each time, in the order of time."""
    points = points[np.lexsort((-np.abs(points["score"]), ~points["found"], points["time"]))]
    return points[np.unique(points["time"], return_index=True)[1]]
