"""A query at several lengths, which meets a series as one: each start counts with its best length.

So the lengths share the tiles, one selection and one limit, which the best of them lowers for all.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import kernel
from ..runtime.pool import checkpoint
from ..simd.lanes import LANES, every, load, minimum, store, where
from ..simd.special import EPSILON
from .brackets import HIGH, LOW
from .probe import Probe
from .tiles import Tile


@kernel
def _lower_to(bounds: NDArray, limit: float, gain: float, best: NDArray) -> None:
    """Take into `best` the brackets that begin below `limit`, times `gain`."""
    for i in range(0, bounds.shape[1], LANES):
        low = load(bounds, (LOW, i))
        if not every(low >= limit):
            for side in LOW, HIGH:
                scaled = where(low >= limit, np.inf, gain * load(bounds, (side, i)))
                store(best, (side, i), minimum(scaled, load(best, (side, i))))


class StretchedProbe(Probe):
    """Probes of rising length, whose keys count times their `gains`."""

    def __init__(self, probes: Sequence[Probe], gains: Sequence[float], own_length: int) -> None:
        super().__init__(probes[0].job)
        self._parts, self.overlap = list(zip(probes, gains, strict=True)), probes[-1].overlap
        self.tile_length = self.sifted_length = probes[-1].sifted_length
        self.first_tile = max(probes[-1].first_tile // 2, 8 * self.overlap)
        lengths = np.array([probe.length for probe in probes])
        self._preference = abs(lengths - own_length).argsort(kind="stable")
        self._preferred_lengths = lengths[self._preference]

    def least_bounds(
        self, sifted: Callable, bracketed: Callable, tile: Tile, limit: float
    ) -> NDArray:
        """A bracket on the least key at each start, from the scan's two ways to bound a length."""
        best = tile.array("stretched", 2, tile.span)
        best[...] = np.inf
        for probe, gain in self._parts:
            checkpoint()
            own_limit = math.nextafter(limit / gain * (1 + 2 * EPSILON), math.inf)
            count = min(tile.filled - probe.length + 1, tile.span)
            if (few := sifted(probe, tile, 0, count, own_limit)) is None:
                bounds = bracketed(probe, tile, own_limit)
                bounds[LOW, count:] = np.inf
                _lower_to(bounds, own_limit, gain, best)
            elif len(few.start):
                best[:, few.start] = np.minimum(best[:, few.start], gain * np.array(few[1:]))
        return best

    def keys(self, rows: NDArray, starts: NDArray) -> NDArray:
        return np.min([gain * probe.keys(rows, starts) for probe, gain in self._parts], axis=0)

    def _by_length(self, tile: Tile, starts: NDArray) -> NDArray:
        keys = np.full((len(self._parts), len(starts)), np.inf)
        for row, (probe, gain) in zip(keys, self._parts, strict=True):
            whole = starts + probe.length <= tile.filled
            if (blocked := tile.blocked(probe.length)) is not None:
                whole &= ~blocked[starts]
            row[whole] = gain * probe.keys(tile.rows, starts[whole])
        return keys

    def keys_in(self, tile: Tile, starts: NDArray) -> NDArray:
        return self._by_length(tile, starts).min(axis=0)

    def lengths_in(self, tile: Tile, starts: NDArray) -> NDArray:
        """The best length at each start. On a tie, it is the nearest to the query's own."""
        keys = self._by_length(tile, starts)[self._preference]
        return self._preferred_lengths[keys.argmin(axis=0)]
