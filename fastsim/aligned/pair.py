"""Runs a local function of two aligned signals over their tiles."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..data.numbers import result_type
from ..data.pairing import at_rate_of, match_channels
from ..data.series import Series
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch

Fill = Callable[[NDArray, NDArray, Scratch, NDArray], object]


class Pair:
    """Two signals of one shape. A *position* is where a span of `reach + 1` samples starts."""

    def __init__(self, x: Series, y: Series, pool: Pool) -> None:
        x.refuse_transposed()
        match_channels(y, x)
        if x.has_header_rate and y.has_header_rate:
            y = at_rate_of(x, y)
        if x.length != y.length:
            raise ValueError(
                f"x and y must have the same length, not {x.length} and {y.length}. "
                "Cut them to their overlap."
            )
        self.x, self.y, self._pool = x, y, pool
        self.length, self.dtype = x.length, result_type(x, y)

    def _run(
        self, task: Callable[..., Any], reach: int, collect: Callable[[Any], object] | None = None
    ) -> None:
        def read_and_run(start: int, stop: int, scratch: Scratch) -> Any:
            x = self.x.look(start, stop + reach, scratch, "x")
            y = x if self.y is self.x else self.y.look(start, stop + reach, scratch, "y")
            return task(start, stop, x, y, scratch)

        count = self.length - reach
        step = tiling.tile_length(count, self.x.rows, reach)
        self._pool.run(read_and_run, spans(count, step), collect)

    def curve(self, fill: Fill, reach: int, lead: int) -> NDArray:
        """What `fill(x, y, scratch, out)` gives each position, `lead` samples on, in NaN."""
        out = checks.allocate((self.length,), self.dtype, "Work on a slice at a time.")
        out[:lead] = out[lead + self.length - reach :] = np.nan

        def task(start: int, stop: int, x: NDArray, y: NDArray, scratch: Scratch) -> None:
            target = out[lead + start : lead + stop]
            if self.dtype is np.float64:
                fill(x, y, scratch, target)
            else:
                values = scratch.array("values", target.shape)
                fill(x, y, scratch, values)
                with np.errstate(over="ignore"):
                    target[...] = values

        self._run(task, reach)
        return out

    def partials(self, summarise: Callable[[NDArray, NDArray, Scratch], Any], reach: int) -> list:
        """What `summarise(x, y, scratch)` gives for each tile of positions."""
        results: list = []
        self._run(
            lambda start, stop, x, y, scratch: summarise(x, y, scratch), reach, results.append
        )
        return results
