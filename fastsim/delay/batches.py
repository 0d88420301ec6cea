"""Many pairs at once. Short ones of like lengths share each step, which spreads Python's cost."""

import itertools
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ..data.numbers import copy_as_rows
from ..data.series import Series
from ..runtime.pool import SERIAL, Pool
from ..runtime.scratch import Scratch
from . import estimator, methods
from .options import Options
from .pairs import ShortPairs, room
from .spectra import capacity

_BATCH = 1 << 17  # samples


def batch_size(x_length: int, y_length: int) -> int:
    """The FFT takes rows four at a time, and a batch has two for each pair."""
    return 2 * -(-_BATCH // (2 * (x_length + y_length)))


class Side:
    """One side of all pairs: a `(pairs, time)` array, a list of series, or one series for all."""

    def __init__(self, rows: NDArray | list[Series], name: str) -> None:
        self.name, self._rows = name, rows
        if isinstance(rows, list):
            self.dtype = np.result_type(*{each.dtype for each in rows})
            self.lengths = np.array([each.length for each in rows])
        else:
            self.dtype, self.lengths = rows.dtype, np.full(len(rows), rows.shape[1])

    def series(self, pair: int, parts: int) -> Series:
        pair %= len(self.lengths)
        if isinstance(self._rows, list):
            series = self._rows[pair]
        else:
            series = Series(self._rows[pair], f"{self.name}[{pair}]", allow_complex=True)
        series.parts = parts
        return series

    def read(self, pairs: NDArray, parts: int, scratch: Scratch) -> NDArray:
        lengths = self.lengths[pairs % len(self.lengths)]
        rows = room(scratch, self.name, len(pairs), parts, int(lengths.max()))
        if isinstance(self._rows, list):
            for pair, length, out in zip(pairs, lengths, rows, strict=True):
                self.series(pair, parts).read(0, length, out[:, :length])
                out[:, length:] = np.nan
        else:
            is_run = len(self._rows) > 1 and pairs[-1] - pairs[0] == len(pairs) - 1
            block = self._rows[
                slice(pairs[0], pairs[-1] + 1) if is_run else pairs % len(self._rows)
            ]
            copy_as_rows(block[:, None], rows[..., : lengths[0]], parts)
        return rows


def of_pairs(x: Side, y: Side, parts: int, options: Options, pool: Pool) -> NDArray:
    """Each pair's result."""
    x_lengths, y_lengths = np.broadcast_arrays(x.lengths, y.lengths)
    # One number for each pair of lengths, since NumPy is slow to find unique rows.
    base = int(y_lengths.max()) + 1
    keys, kinds = np.unique(x_lengths * base + y_lengths, return_inverse=True)
    groups = defaultdict(list)
    for kind, key in enumerate(keys.tolist()):
        options.searched(*divmod(key, base))  # raises if the limits leave no lag
        groups[capacity(key // base), capacity(key % base)].append(kind)
    batches = []
    for sizes, members in groups.items():
        pairs = np.isin(kinds, members).nonzero()[0]
        size = batch_size(*sizes) if estimator.is_short(*sizes, options) else 1
        batches += np.array_split(pairs, -(-len(pairs) // size))
    results = np.empty(len(kinds), methods.RESULT)
    edges = [0, *itertools.accumulate(map(len, batches))]
    starting = dict(zip(edges, batches, strict=False))
    inner = pool.quiet() if len(batches) == 1 else SERIAL

    def task(start: int, _: int, scratch: Scratch) -> None:
        pairs = starting[start]
        if len(pairs) == 1:
            both = x.series(pairs[0], parts), y.series(pairs[0], parts)
            results[pairs] = estimator.delays(*both, options, inner).results
            return
        sides = x.read(pairs, parts, scratch), y.read(pairs, parts, scratch)
        estimate = methods.estimate(ShortPairs(*sides, options, scratch))
        results[pairs] = estimate.results
        for pair in pairs[estimator.may_move(estimate)]:
            both = x.series(pair, parts), y.series(pair, parts)
            estimator.widen_for_movement(*both, results[pair], options)

    pool.run(task, edges, unit="pairs")
    results["lag"] = np.clip(results["lag"], 1 - x_lengths, y_lengths - 1)
    return results
