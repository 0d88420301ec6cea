"""Slides a query along a series, tile by tile, and keeps every distance or only the matches."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..data.storage import shared_output
from ..runtime.pool import Pool, checkpoint, spans
from ..runtime.scratch import Scratch
from ..simd import samples
from ..simd.lanes import LANES
from . import brackets
from .brackets import HIGH, LOW
from .selection import NO_CANDIDATES, Candidates, Selector
from .tiles import Tile

_MANY_QUERIES = 32
_WORTH_A_TILE = 1 << 19  # sample comparisons


class Probe(Protocol):
    """A query under a measure. It works in *keys*, which rank as the distances do."""

    length: int
    tile_length: int
    first_tile: int
    tolerance: float
    batch: int
    """How many windows `keys` should take at a time."""
    leaves_windows: bool
    """Whether `keys` does not overwrite them."""

    def bracket(self, tile: Tile, limit: float, bounds: NDArray) -> None:
        """Bound every window's key, or set LOW to at least `limit` where it is no lower."""

    def keys(self, windows: NDArray) -> NDArray:
        """The keys of `(count, rows, length)` windows, directly."""

    def distances(self, keys: NDArray) -> NDArray: ...


def direct_keys(probe: Probe, rows: NDArray, starts: NDArray) -> NDArray:
    distinct, origin = np.empty((2, len(starts)), np.int64)
    count = samples.find_repeats(rows, starts, probe.length, distinct, origin)
    keys, batch = np.empty(count), min(probe.batch, count)
    # A long window of one row is contiguous as it lies.
    needs_copy = probe.batch > 1 or len(rows) > 1 or not probe.leaves_windows
    windows = np.empty((batch * needs_copy, len(rows), probe.length))
    for first in range(0, count, batch):
        checkpoint()
        chosen = distinct[first : min(first + batch, count)]
        if needs_copy:
            samples.gather(rows, chosen, windows)
        else:
            windows = rows[None, :, chosen[0] : chosen[0] + probe.length]
        keys[first : first + batch] = probe.keys(windows[: len(chosen)])
    return keys if count == len(starts) else keys[origin]


def reread_keys(probe: Probe, series: Series, starts: NDArray) -> NDArray:
    """`direct_keys` of windows whose tiles are gone."""
    keys = np.empty(len(starts))
    first = 0
    while first < len(starts):
        origin = int(starts[first])
        last = int(starts.searchsorted(origin + probe.tile_length))
        rows = series.read(origin, int(starts[last - 1]) + probe.length)
        keys[first:last] = direct_keys(probe, rows, starts[first:last] - origin)
        first = last
    return keys


def _bounds(probe: Probe, tile: Tile, limit: float) -> NDArray:
    bounds = tile.array("bounds", 2, tile.span)
    if samples.is_flat(tile.rows):
        bounds[...] = direct_keys(probe, tile.rows, np.zeros(1, np.int64))
    else:
        probe.bracket(tile, limit, bounds)
    if tile.gaps_before is not None:
        brackets.exclude_gaps(tile.gaps_before, probe.length, bounds)
    if tile.holes:
        bounds[:, tile.holes.spanned(probe.length, tile.span)] = np.inf
    return bounds


def _tile_keys(probe: Probe, tile: Tile, count: int, *, retry: bool) -> NDArray:
    bounds = _bounds(probe, tile, np.inf)
    loose = tile.array("starts", tile.span, dtype=np.int64)
    keys = bounds[LOW, :count]
    loose = loose[: brackets.midpoints(keys, bounds[HIGH], probe.tolerance, loose)]
    if retry and len(loose) * probe.length > _WORTH_A_TILE:
        # A spike or a step loosens all of its FFT block. The windows beside it do well without it.
        firsts = np.flatnonzero(np.diff(loose, prepend=-2) > 1)
        sizes = np.diff(firsts, append=len(loose))
        long = (sizes * probe.length > _WORTH_A_TILE) & (sizes > LANES) & (sizes < count)
        for first, size in zip(loose[firsts[long]].tolist(), sizes[long].tolist(), strict=True):
            with Scratch.borrow() as scratch:
                keys[first : first + size] = _tile_keys(
                    probe, tile.part(first, size, probe.length - 1, scratch), size, retry=False
                )
        loose = loose[~np.repeat(long, sizes)]
    if len(loose):
        keys[loose] = direct_keys(probe, tile.rows, loose)
    return keys


def tile_profile(probe: Probe, tile: Tile, count: int) -> NDArray:
    """The distances of the tile's first `count` windows, in a scratch array."""
    return probe.distances(_tile_keys(probe, tile, count, retry=True))


def tile_candidates(
    probe: Probe, tile: Tile, start: int, count: int, selector: Selector
) -> Candidates:
    """Those of the tile's first `count` windows that may yet be picked."""
    if count <= 0:
        return NO_CANDIDATES
    limit = selector.limit
    bounds = _bounds(probe, tile, limit)
    starts = tile.array("starts", tile.span, dtype=np.int64)
    bar = selector.first_limit(bounds[HIGH, :count]) if limit == math.inf else limit
    found = brackets.shortlist(bounds, count, bar, selector.k == 1, starts)
    if not found:
        return NO_CANDIDATES
    candidates = selector.thinned(
        Candidates(starts[:found], bounds[LOW, :found], bounds[HIGH, :found])
    )
    candidates.refine(candidates.high >= limit, functools.partial(direct_keys, probe, tile.rows))
    candidates = candidates.take(candidates.low < limit)
    np.add(candidates.start, start, out=candidates.start)
    return candidates


def fill_profile(probe: Probe, series: Series, out: Any, pool: Pool) -> None:
    out = shared_output(out)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        tile = Tile.read(series, start, stop, probe.length - 1, scratch)
        out[start:stop] = tile_profile(probe, tile, stop - start)

    pool.run(task, spans(series.length - probe.length + 1, probe.tile_length))


def select(
    probes: Sequence[Probe],
    selectors: Sequence[Selector],
    series: Series,
    pool: Pool,
    total: int | None = None,
    origin: int | None = None,
) -> None:
    """Feed each selector its probe's candidates, in one pass over the first `total` starts.

    With an `origin`, the series is the part from there of one that goes on.
    """
    # Probes of one length come together, and so share the tile's statistics and transforms.
    jobs = sorted(zip(probes, selectors, strict=True), key=lambda job: job[0].length)
    longest = jobs[-1][0]

    def task(start: int, stop: int, scratch: Scratch) -> list[tuple[Candidates, float]]:
        tile = Tile.read(series, start, stop, longest.length - 1, scratch)
        found, first = [], start + (origin or 0)
        frontier = math.inf if origin is None and stop == total else first + stop - start
        for probe, selector in jobs:
            checkpoint()
            count = min(stop, series.length - probe.length + 1) - start
            candidates = tile_candidates(probe, tile, first, count, selector)
            found.append((candidates, frontier))
        return found

    def collect(found: list[tuple[Candidates, float]]) -> None:
        for (_, selector), (candidates, frontier) in zip(jobs, found, strict=True):
            selector.feed(candidates, frontier)

    # Small first tiles find a limit early, so that few windows are computed with none.
    first_step = longest.first_tile if any(selector.k for selector in selectors) else None
    if len(jobs) > _MANY_QUERIES:  # each may have a tile's worth of candidates waiting
        first_step = max((first_step or longest.tile_length) * _MANY_QUERIES // len(jobs), 1024)
    total = total or series.length - jobs[0][0].length + 1
    if total * len(jobs) <= longest.tile_length:  # quicker than to wake a thread
        pool = Pool(1, pool.progress)
    pool.run(task, spans(total, longest.tile_length, first_step), collect)
