"""The blocks of a series that is still arriving: checked, and with their time stamps kept."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import objects
from .clock import Clock, Holes
from .numbers import as_numbers
from .pairing import order_by_name
from .recording import Recording
from .series import Series

_REMEMBERED = 256  # stamps, which show the usual step however short the blocks are


class Arrivals:
    """Rows count from the start of the first block."""

    def __init__(self, query: Series, clock: bool) -> None:
        self._query, self._heeds_clock, self._position = query, clock, 0
        self._clocks: collections.deque[tuple[int, Clock]] = collections.deque()
        self._recent: NDArray | None = None
        self.holes: Holes | None = None

    def checked(self, blocks: Iterator[Any]) -> Iterator[NDArray]:
        """The blocks that are not empty, as `(channels, time)`."""
        while True:
            try:
                block = next(blocks)
            except StopIteration:
                return
            except OSError as error:
                place = f"at sample {self._position}"
                raise OSError(f"blocks could not be read {place}: {error}") from error
            except Exception as error:
                error.add_note(f"This came from reading blocks, at sample {self._position}.")
                raise
            if type(block) is not np.ndarray or block.dtype.kind not in "iuf":
                block = self._samples(block, f"The block at sample {self._position}")
            if not block.size:
                continue
            channels = self._query.channels
            if block.shape[:-1] != (channels,) and (block.ndim > 1 or channels > 1):
                raise ValueError(
                    f"The block at sample {self._position} has shape {block.shape}, but the query "
                    f"has {channels} channel(s). Time is the last axis."
                )
            yield block.reshape(channels, -1)
            self._position += block.size // channels

    def _samples(self, block: Any, name: str) -> NDArray:
        is_empty = objects.is_labelled(block) and hasattr(block, "__len__") and not len(block)
        recording = None if is_empty else objects.unwrap(block, name)
        samples = as_numbers(recording.data if recording else [] if is_empty else block, name)
        if samples.dtype.kind == "c" and not self._query.is_complex:
            raise TypeError(f"{name} is complex, but the query is not. Pass query + 0j.")
        if recording and recording.time is not None and self._heeds_clock and samples.size:
            self._follow(Clock(recording, samples.shape[-1], name))
        order = recording and order_by_name(self._query.names, recording.channels, name)
        return samples[order] if order else samples

    def _follow(self, clock: Clock) -> None:
        """Keep the block's stamps, and find the holes before it and in it."""
        self._clocks.append((self._position, clock))
        ticks = np.asarray(clock.ticks)
        before = ticks[:0] if self._recent is None else self._recent
        ticks = np.concatenate([before, ticks])
        self._recent = ticks[-_REMEMBERED:]
        holes = Clock(Recording(None, None, (), ticks), len(ticks), clock.name).holes
        if holes:
            rows = holes.rows + self._position - len(before)
            known = self.holes or Holes(rows[:0], holes.lost[:0])
            rows, index = np.unique(np.append(known.rows, rows), return_index=True)
            self.holes = Holes(rows, np.append(known.lost, holes.lost)[index])

    def time(self, row: int) -> Any:
        for first, clock in self._clocks:
            if 0 <= row - first < len(clock.ticks):
                return clock.at(np.array([row - first]))[0]
        return None

    def forget_before(self, row: int) -> None:
        while self._clocks and self._clocks[0][0] + len(self._clocks[0][1].ticks) <= row:
            self._clocks.popleft()
        if self.holes:
            self.holes = Holes(*(each[self.holes.rows > row] for each in self.holes))
