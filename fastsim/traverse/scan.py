"""Slides a query along a series, tile by tile, and keeps every distance or only the matches."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.series import Series
from ..data.storage import shared_output
from ..runtime.pool import Pool, checkpoint, spans
from ..runtime.scratch import Scratch
from ..simd.lanes import LANES
from . import brackets, windows
from .brackets import HIGH, LOW
from .probe import Probe
from .selection import NO_CANDIDATES, Candidates, Selector, join
from .stretch import StretchedProbe
from .ties import Feeder
from .tiles import Tile

_MANY_QUERIES = 32
_FIRST_SIFTED = 2  # the first tiles with a limit are this many times shorter than the rest
_WORTH_A_TILE = 1 << 19  # sample comparisons


def _reread(probe: Probe, starts: NDArray, read: Callable) -> NDArray:
    """A value for each of the rising `starts`, from `read(start, stop, starts in that span)`."""
    values = np.empty(len(starts))
    first = 0
    while first < len(starts):
        origin = int(starts[first])
        last = int(starts.searchsorted(origin + probe.tile_length))
        values[first:last] = read(origin, int(starts[last - 1]) + 1, starts[first:last] - origin)
        first = last
    return values


def _reread_tiles(probe: Probe, series: Series, starts: NDArray, compute: Callable) -> NDArray:
    def read(start: int, stop: int, within: NDArray) -> NDArray:
        with Scratch.borrow() as scratch:
            return compute(Tile.read(series, start, stop, probe.overlap, scratch), within)

    return _reread(probe, starts, read)


def reread_keys(probe: Probe, series: Series, starts: NDArray) -> NDArray:
    """The keys, by the definition, of windows whose tiles are gone."""
    if isinstance(probe, StretchedProbe):
        return _reread_tiles(probe, series, starts, probe.keys_in)

    def read(start: int, stop: int, within: NDArray) -> NDArray:
        return probe.keys(series.read(start, stop + probe.length - 1), within)

    return _reread(probe, starts, read)


def stops(probe: Probe, series: Series, starts: NDArray) -> NDArray:
    """Where the matches at `starts` end."""
    if not isinstance(probe, StretchedProbe):
        return starts + probe.length
    order, lengths = starts.argsort(), np.empty_like(starts)
    lengths[order] = _reread_tiles(probe, series, starts[order], probe.lengths_in)
    return starts + lengths


def _bounds(probe: Probe, tile: Tile, limit: float) -> NDArray:
    if isinstance(probe, StretchedProbe):
        return probe.least_bounds(_sifted, _bounds, tile, limit)
    bounds = tile.array("bounds", 2, tile.span)
    blocked = tile.blocked(probe.length)
    if blocked is None and windows.is_flat(tile.rows):
        bounds[...] = probe.keys(tile.rows, np.zeros(1, np.int64))
    elif blocked is None or not blocked.all():
        probe.bracket(tile, limit, bounds)
    if blocked is not None:
        brackets.exclude(blocked, bounds)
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
        keys[loose] = probe.keys(tile.rows, loose)
    return keys


def tile_profile(probe: Probe, tile: Tile, count: int) -> NDArray:
    """The distances of the tile's first `count` windows, in a scratch array."""
    return probe.measure.distances(_tile_keys(probe, tile, count, retry=True))


def _settled(
    probe: Probe, tile: Tile, start: int, limit: float, candidates: Candidates
) -> Candidates:
    """Those that are below `limit` for sure, counted from the series' start and not the tile's."""
    if not len(candidates.start):
        return NO_CANDIDATES
    candidates.refine(candidates.high >= limit, functools.partial(probe.keys_in, tile))
    candidates = candidates.take(candidates.low < limit)
    np.add(candidates.start, start, out=candidates.start)
    return candidates


def _sifted(probe: Probe, tile: Tile, start: int, count: int, limit: float) -> Candidates | None:
    if count <= 0 or limit <= probe.measure.least:
        return NO_CANDIDATES
    if limit == math.inf or windows.is_flat(tile.rows):  # whose windows all have one key
        return None
    found = probe.sift(tile, count, limit)
    return None if found is None else _settled(probe, tile, start, limit, found)


def _bracketed(probe: Probe, tile: Tile, start: int, count: int, selector: Selector) -> Candidates:
    if count <= 0:
        return NO_CANDIDATES
    limit = selector.limit
    bounds = _bounds(probe, tile, limit)
    starts = tile.array("starts", tile.span, dtype=np.int64)
    bar = selector.first_limit(bounds[HIGH, :count]) if limit == math.inf else limit
    found = brackets.shortlist(bounds, count, bar, selector.k == 1, starts)
    candidates = Candidates(starts[:found], bounds[LOW, :found], bounds[HIGH, :found])
    return _settled(probe, tile, start, limit, selector.thinned(candidates))


def tile_candidates(
    probe: Probe, tile: Tile, start: int, count: int, selector: Selector
) -> Candidates:
    """Those of the tile's first `count` windows that may yet be picked."""
    found = _sifted(probe, tile, start, count, selector.limit)
    return _bracketed(probe, tile, start, count, selector) if found is None else found


def _pieces(tile: Tile, count: int, probe: Probe) -> Iterator[tuple[Tile, int, int]]:
    """Tiles whose brackets stay in cache, each with the first of its windows, and their end."""
    if count <= probe.tile_length:
        yield tile, 0, count
        return
    with Scratch.borrow() as scratch:
        for first, last in itertools.pairwise(spans(count, probe.tile_length)):
            yield tile.part(first, last - first, probe.overlap, scratch), first, last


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
    feeders = [Feeder(selector, probe.length) for probe, selector in jobs]
    sifts = longest.sifted_length != longest.tile_length

    def task(start: int, stop: int, scratch: Scratch) -> list[tuple[Candidates, float]]:
        tile = Tile.read(series, start, stop, longest.overlap, scratch, copy=not sifts)
        first = start + (origin or 0)
        frontier = math.inf if origin is None and stop == total else first + stop - start
        found: list[list[Candidates]] = [[] for _ in jobs]
        unsifted = []
        for (probe, selector), parts in zip(jobs, found, strict=True):
            checkpoint()
            count = min(stop, series.length - probe.length + 1) - start
            if (candidates := _sifted(probe, tile, first, count, selector.limit)) is None:
                unsifted.append((probe, selector, count, parts))
            else:
                parts.append(candidates)
        for piece, begin, end in _pieces(tile, stop - start, longest) if unsifted else ():
            for probe, selector, count, parts in unsifted:
                checkpoint()
                left = min(count, end) - begin
                parts.append(_bracketed(probe, piece, first + begin, left, selector))
        return [(join(parts), frontier) for parts in found]

    def collect(found: list[tuple[Candidates, float]]) -> None:
        for feeder, (candidates, frontier) in zip(feeders, found, strict=True):
            feeder.feed(candidates, frontier)

    # Small first tiles find a limit early, so that few windows are computed with none.
    first_step = longest.first_tile if any(selector.k for selector in selectors) else None
    if len(jobs) > _MANY_QUERIES:  # each may have a tile's worth of candidates waiting
        first_step = max((first_step or longest.tile_length) * _MANY_QUERIES // len(jobs), 1024)
    total = total or series.length - jobs[0][0].length + 1
    if total * len(jobs) <= longest.tile_length:  # quicker than to wake a thread
        pool = Pool(1, pool.progress)
    step, done = longest.sifted_length, 0
    if sifts and first_step and 2 * first_step < min(step, total):
        # Sifting needs a limit and long tiles, so one short tile goes ahead of all others.
        pool.quiet().run(task, [0, first_step], collect)
        done, first_step = first_step, max(first_step, step // _FIRST_SIFTED)
    pool.run(task, [done + edge for edge in spans(total - done, step, first_step)], collect)
    for feeder in feeders:
        feeder.flush()
