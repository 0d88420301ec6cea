"""All pairs of windows under a limit that falls as they are found, for lengths that are alike.

The distance matrix goes by in rounds of blocks. `means` leaves a few runs of a block, which `runs`
scores. A block in which too much is left is scored whole. Each round tries the steps of the means
on a sample, since a finer one pays only while it prunes more than it costs.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..fast import plan
from ..runtime import tiling
from ..runtime.pool import Pool
from ..runtime.scratch import Scratch
from ..simd.lanes import whole_lanes
from . import runs
from .join import Block, Join, Nearest, Windows, block_shape, blocks, pairs_in, reach
from .means import WIDE, Means
from .pairs import MARGIN, NO_PAIRS, Pairs, Units

# In pairs of a whole block: a cell, a pair of a run, a run's start, and each sample of that.
_CELL_COST, _PAIR_COST, _RUN_COST, _SAMPLE_COST = 0.35, 3.0, 200.0, 0.5
_FEWEST_MEANS, _MOST_MEANS = 3, 64  # in a window's inner part
_SLOW_START, _LARGEST_ROUND, _SAMPLES = 3, 2048, 8  # blocks
_GOLDEN = (math.sqrt(5) - 1) / 2


def _steps(length: int) -> list[int]:
    """From coarse to fine. They are powers of two, so that lanes start at anchors."""
    steps = (1 << bit for bit in range(WIDE.bit_length() - 1, -1, -1))
    fitting = [step for step in steps if (length - step + 1) // step >= _FEWEST_MEANS]
    return fitting[:1] + [step for step in fitting[1:] if length // step <= _MOST_MEANS]


def nearest_only(pairs: Pairs) -> Pairs:
    """Those pairs that are the closest of one of their windows, which are at most as many."""
    order = np.argsort(pairs.distance, kind="stable")
    names = np.column_stack(pairs[:2]) + (pairs.window[:, None] << 40)
    return pairs.take(order[np.unique(np.unique(names[order], return_index=True)[1] // 2)])


class Sieve:
    """One pass for a group of lengths, the shortest first."""

    def __init__(self, group: list[Windows], units: Units) -> None:
        self._group, self._units, self._count = group, units, group[0].count
        self._prepared = {each.length: each.prepare(units.exponent) for each in group}
        self._joins = [Join(self._prepared[w.length] * 2, w.length, w.count) for w in group]
        self._sketches = [runs.sketch(*each) for each in self._prepared.values()]
        self._means = functools.cache(functools.partial(Means, self._prepared, self._count))
        self._lags = range(group[0].length // WIDE * WIDE, self._count)
        self._steps = _steps(group[0].length)
        self._step = self._steps[0] if self._steps else 0

    def _blocks(self) -> list[Block]:
        """In an order that visits all parts early, so that the limit soon fits the whole series."""
        length, count = self._group[0].length, self._count
        side = min(max(count // 16, 64), tiling.TILE_LENGTH // 8)
        height = whole_lanes(max(side, min(8 * length, count)))
        width = whole_lanes(max(2 * side * side // height // len(self._group[0].rows), 1))
        found = list(blocks(count, count, self._lags, height, width))
        if not found:
            return []
        (first, last, start, stop), *rest = (
            found[at] for at in np.argsort(np.arange(len(found)) * _GOLDEN % 1)
        )
        # The first block meets no limit, and is scored whole. So it goes in parts that grow.
        edges = [
            start,
            *(start + (WIDE << bit) for bit in range(0, 20, 2) if start + (WIDE << bit) < stop),
            stop,
        ]
        return [(first, last, *band) for band in itertools.pairwise(edges)] + rest

    def _score_whole(self, at: int, block: Block, limit: float, scratch: Scratch) -> Pairs:
        windows, join = self._group[at], self._joins[at]
        length, count = windows.length, windows.count
        block = block[0], min(block[1], count), max(block[2], length), min(block[3], count)
        if block[0] >= block[1] or block[2] >= block[3]:
            return NO_PAIRS
        spans, score = reach(block), self._units.score(limit, length)
        if not all(windows.usable[start:stop].any() for start, stop in spans):
            return NO_PAIRS
        sides = [Nearest.of(stop - start, score) for start, stop in spans]
        for side, (start, _) in zip(sides, spans, strict=True):
            usable = windows.usable[start:][: len(side.bars)]
            side.bars[len(usable) :] = side.bars[: len(usable)][~usable] = -np.inf
        rows, lags = block[1] - block[0], range(*block[2:])
        shape = block_shape(64 * rows * len(lags), rows, length, join.channels)
        for first, last, *band in blocks(rows, count - block[0], lags, *shape):
            part = block[0] + first, block[0] + last, band[0], band[1]
            views = (
                side.part(start - origin, stop - origin)
                for side, (start, stop), (origin, _) in zip(sides, reach(part), spans, strict=True)
            )
            join.score(part, next(views), next(views), scratch)
        found = []
        for side, (start, _) in zip(sides, spans, strict=True):
            kept = np.flatnonzero(side.indices >= 0)
            distance = self._units.distance(side.scores[kept], length)
            found.append(Pairs.of(length, start + kept, side.indices[kept], distance))
        return Pairs.joined(found)

    def _survivors(
        self, step: int, anchors: NDArray, block: Block, scratch: Scratch
    ) -> tuple[NDArray | None, float]:
        """The block's runs and the cost of scoring them, or None and the cost of the whole."""
        whole = (block[1] - block[0]) * (block[3] - block[2])
        run_cost = _RUN_COST + _SAMPLE_COST * self._group[0].length
        most = whole if plan.means_cost_nothing() else whole / _PAIR_COST
        room = min(int(most * _PAIR_COST / run_cost), 4 * tiling.TILE_LENGTH) + 4 * WIDE
        found = scratch.array("runs", (room, 3), np.int64)
        state = scratch.array("cells", (len(self._group[0].rows), WIDE), np.float32)
        count, pairs = self._means(step).survivors(anchors, block, state, found, int(most))
        if count < 0:
            return None, whole
        return found[:count], count * run_cost + pairs * _PAIR_COST

    def _score(
        self, block: Block, limit: float, anchors: NDArray | None, scratch: Scratch
    ) -> Pairs:
        left = None if anchors is None else self._survivors(self._step, anchors, block, scratch)[0]
        room, parts = 2 * (block[1] - block[0] + block[3] - block[2]), []
        works = (
            scratch.array("work", runs.WORK_SHAPE),
            scratch.array("rough", (runs.LONGEST,), np.float32),
        )
        for at, windows in enumerate(self._group):
            length, count = windows.length, -1
            if left is not None:
                found, scores = np.empty((2, room), np.int64), np.empty(room)
                job = self._prepared[length], length, windows.count, left
                score, sift = self._units.score(limit, length), runs.pairs_below(windows.normalize)
                count = sift(*job, score, self._sketches[at], works, found, scores)
            if count < 0:
                parts.append(self._score_whole(at, block, limit, scratch))
            elif count:
                distance = self._units.distance(scores[:count], length)
                parts.append(Pairs.of(length, found[0, :count], found[1, :count], distance))
        return Pairs.joined(parts)

    def _choose_step(self, batch: list[Block], limit: float) -> NDArray | None:
        """Set the step that is cheapest on thin strips of some blocks, and return its anchors."""
        if limit == math.inf:
            return None
        strips = [
            (*each[:3], min(each[3], each[2] + max((each[3] - each[2]) // 16, WIDE)))
            for each in batch[:_SAMPLES]
        ]
        whole = sum((last - first) * (stop - start) for first, last, start, stop in strips)
        rank = limit if self._units.normalize else math.ldexp(limit, -self._units.exponent)
        least, best = math.inf if plan.means_cost_nothing() else whole * len(self._group), None
        with Scratch.borrow() as scratch:
            for step in self._steps:
                if (cost := whole * _CELL_COST / step) >= least:
                    break
                anchors = self._means(step).anchors_within(rank)
                for strip in strips:
                    cost += self._survivors(step, anchors, strip, scratch)[1] * len(self._group)
                if cost < least:
                    least, best, self._step = cost, anchors, step
        return best

    def run(
        self, limit: float, tighten: Callable[[Pairs], float], pool: Pool
    ) -> tuple[Pairs, float]:
        """Each window's closest pair, if its rank is within the last limit; and that limit.

        `tighten` gives a limit from the pairs so far. At a perfect one, it stops.
        """
        waiting, done, size, found = iter(self._blocks()), 0, 1, NO_PAIRS
        parts: list[Pairs] = []

        def task(index: int, _: int, scratch: Scratch) -> tuple[Pairs, Block]:
            return self._score(batch[index], bar, anchors, scratch), batch[index]

        def collect(result: tuple[Pairs, Block]) -> None:
            parts.append(result[0])
            if sum(each.size for each in parts[1:]) > self._count * len(self._group):
                parts[:] = [nearest_only(Pairs.joined(parts))]
            advance(pairs_in(result[1], self._count))

        # A round sees the limit at its start, so that the workers' timing cannot change the result.
        with pool.meter(len(self._lags) * (len(self._lags) + 1) // 2, "pairs") as advance:
            while limit > self._units.perfect and (batch := list(itertools.islice(waiting, size))):
                bar = limit * (1 + MARGIN)
                anchors, parts[:] = self._choose_step(batch, bar), [found]
                pool.quiet().run(task, range(len(batch) + 1), collect)
                limit = min(limit, tighten(found := Pairs.joined(parts)))
                found = found.take(found.rank <= limit * (1 + MARGIN))
                done += len(batch)
                size = min(max(done - _SLOW_START, 1), _LARGEST_ROUND)
        return nearest_only(found), limit
