"""Rules out windows by a lower bound on their Euclidean distance, in float32.

A tile is cut into overlapping blocks. Each loses its least-squares line and is scaled to a norm of
at most 1, in float64, so that float32 sees neither an offset, a trend nor the data's range. The
blocks' spectra and their windows' `lines` parts serve every query of one length.

In a row, the squared distance is that of the levels, that of the slopes, the two rests' squares,
and less twice the rests' product. Rounding touches it in three ways:

- The product errs as `fft_rounding` says. Two blocks share a transform, so their norm is √2.
- Adding the terms errs by under 16·ε of the rests' squares, where ε is float32's epsilon.
- The rest moves a vector. Casting a block moves it by ε, its float64 running sums by under 2⁻³⁰,
  and the arithmetic moves a level or a slope by 8·ε of the query's. A distance d that moves by x
  has (d + x)² ≤ (1 + η)·d² + (1 + 1/η)·x². With η = 2⁻¹⁰, that gives the constants below.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ...runtime.compiler import Kernel, inline, kernel
from ...simd import lane_fft
from ...simd.lane_fft import BLOCKS, block_zeros
from ...simd.lanes import (
    absolute,
    add,
    fill,
    lane_bits,
    load_like,
    maximum,
    sqrt,
    store,
    where,
    widen,
)
from ...simd.scaling import is_sound
from ...simd.special import EPSILON, SINGLE_EPSILON, TINY
from ...traverse.brackets import list_start, next_lane
from ...traverse.tiles import Tile
from .lines import FIRST, LEVEL, REST, SLOPE, Split, ramp_norm
from .overlap_save import fft_rounding

_SLACK = 1 + 2.0**-9  # 1 + η, and as much again for the sum over the rows
_SHRINK = 1 - 32 * SINGLE_EPSILON
_BLOCK_ERROR = 2.0**-20  # in a window's squares, where its block's are 1
_LINE_ERROR = 2.0**11 * (8 * SINGLE_EPSILON) ** 2
_LARGEST = 1e15  # in limits, so that squares and their sums stay within float32
_ALONG, _SQUARES, _THIRD = range(3)
"""A window's slope part; its rest's squares less their error; and its level or inverse norm."""


@inline
def _detrend(source: NDArray, out: NDArray) -> tuple[float, float, float]:
    """Write the scaled rest. Returns the LEVEL, the scaled slope, and the REST or a little more.

    That is 0 for a flat block, and NaN where its squares leave float64's range.
    """
    size, first = len(source), source[0]
    middle, ramp = (size - 1) / 2, ramp_norm(size)
    total = moment = squares = spread = 0.0
    for i in range(size):
        step = source[i] - first
        total, moment = add(total, step), add(moment, step * (i - middle))
        squares, spread = add(squares, step * step), add(spread, absolute(step))
    level, slope = total / size, moment / (ramp * ramp)
    norm = sqrt(squares * (1.0 + 4 * size * EPSILON) - total * level - moment * slope)
    gain = where(is_sound(squares), 1.0 / norm, 0.0)
    for i in range(size):
        out[i] = ((source[i] - first) - (level + slope * (i - middle))) * gain
    return level, slope * gain, where(is_sound(squares), norm, where(spread == 0.0, 0.0, np.nan))


@inline
def _describe_windows(blocks: NDArray, fits: NDArray, normalized: bool, planes: NDArray) -> None:
    size, hop, zero = len(blocks), len(planes), block_zeros()
    length = size - hop + 1
    middle, ramp, root = (length - 1) / 2, ramp_norm(length), sqrt(float(length))
    slope = load_like(fits, (SLOPE, 0), zero)
    # With nothing known of a window, its term must come out as no more than 0.
    unknown = where(load_like(fits, (REST, 0), zero) == 0.0, zero, -2.0)
    total = moment = squares = leaving = widen(zero)
    for i in range(length - 1):
        sample = widen(load_like(blocks, (i, 0), zero))
        total, squares = total + sample, squares + sample * sample
        moment += sample * (i + 1 - middle)
    for i in range(hop):
        sample = widen(load_like(blocks, (i + length - 1, 0), zero))
        total += sample - leaving
        squares += (sample - leaving) * (sample + leaving)
        moment += (leaving * middle + sample * (middle + 1.0)) - total
        leaving = widen(load_like(blocks, (i, 0), zero))
        level, tilt = total * (1.0 / root), moment * (1.0 / ramp)
        along = fill(zero, tilt + slope * ramp)
        rest = fill(zero, squares - level * level - tilt * tilt)
        least = rest * _SHRINK - _BLOCK_ERROR
        if normalized:
            spread = rest + along * along
            known = spread > _BLOCK_ERROR
            third = where(known, 1.0 / sqrt(spread), 0.0)
            along, least = along * third, where(known, least * third * third, unknown)
        else:
            third = fill(zero, level + slope * (root * (i - (hop - 1) / 2)))
        store(planes, (i, _ALONG, 0), along)
        store(planes, (i, _SQUARES, 0), least)
        store(planes, (i, _THIRD, 0), third)


@inline
def _origin(block: int, hop: int, count: int) -> int:
    """Blocks that would reach past the last window are moved back to end with it."""
    return min(block * hop, count - hop)


@kernel
def _prepare(
    rows: NDArray,
    count: int,
    normalized: bool,
    roots: NDArray,
    work: NDArray,
    spectra: NDArray,
    fits: NDArray,
    planes: NDArray,
) -> None:
    size, hop = spectra.shape[2], planes.shape[2]
    for group in range(len(spectra)):
        for row in range(len(rows)):
            fit, blocks = fits[group, row], spectra[group, row]
            for lane in range(BLOCKS):
                origin = _origin(group * BLOCKS + lane, hop, count)
                source = rows[row, origin : origin + size]
                fit[FIRST, lane] = source[0]
                fit[LEVEL, lane], fit[SLOPE, lane], fit[REST, lane] = _detrend(source, work[lane])
            lane_fft.into_lanes(work, blocks)
            _describe_windows(blocks, fit, normalized, planes[group, row])
            lane_fft.transform(blocks, roots)


@functools.cache
def _sift(normalized: bool) -> Kernel:
    """A kernel that lists the windows whose bound is not past `reach`, or gives −1 if too many.

    Plain terms are in units of `reach`. A term that is NaN counts as 0.
    """

    def sift(
        spectra: NDArray,
        fits: NDArray,
        planes: NDArray,
        weights: NDArray,
        query: NDArray,
        roots: NDArray,
        scalars: tuple[float, float, float],
        count: int,
        blocked: NDArray,
        work: NDArray,
        starts: NDArray,
    ) -> int:
        reach, product_error, lone = scalars
        (groups, rows, hop), zero, found = planes.shape[:3], block_zeros(), 0
        products, totals, root = work[0], work[1], sqrt(spectra.shape[2] - hop + 1.0)
        bar = _SLACK * reach * reach if normalized else _SLACK
        for group in range(groups):
            for row in range(rows):
                lane_fft.dot_products(spectra[group, row], weights[row], roots, products)
                fit, windows = fits[group, row], planes[group, row]
                slope, rest = query[row, SLOPE], query[row, REST]
                norm = load_like(fit, (REST, 0), zero)
                if normalized:
                    # Under correlation a row that is flat on one side counts twice, and one that
                    # is flat on both is left out, as if it lay at the limit.
                    if slope == 0.0 and rest == 0.0:
                        fixed = where(norm == 0.0, zero + lone * reach * reach / rows, lone)
                    else:
                        fixed = where(norm == 0.0, zero + lone, 0.0)
                    fixed += rest * rest * _SHRINK - _LINE_ERROR
                else:
                    slope, rest, norm = slope / reach, rest / reach, norm / reach
                    step = query[row, FIRST] - load_like(fit, (FIRST, 0), zero)
                    step += query[row, LEVEL] - load_like(fit, (LEVEL, 0), zero)
                    step = step * root / reach
                    in_range = absolute(step) + norm + (absolute(slope) + rest) < _LARGEST
                    error = _LINE_ERROR * (step * step + slope * slope)
                    fixed = fill(zero, where(in_range, rest * rest * _SHRINK - error, np.nan))
                    level, unit = fill(zero, step), fill(zero, norm)
                for i in range(hop):
                    along = load_like(windows, (i, _ALONG, 0), zero)
                    squares = load_like(windows, (i, _SQUARES, 0), zero)
                    third = load_like(windows, (i, _THIRD, 0), zero)
                    product = (load_like(products, (i, 0), zero) + product_error) * (2.0 * rest)
                    if normalized:
                        tilt = slope - along
                        term = tilt * tilt + ((squares + fixed) - third * product)
                    else:
                        tilt, lift = slope - unit * along, level - unit * third
                        term = (unit * squares - product) * unit + fixed
                        term += tilt * tilt + lift * lift
                    total = maximum(term, 0.0)
                    if row:
                        total += load_like(totals, (i, 0), zero)
                    if row + 1 < rows:
                        store(totals, (i, 0), total)
                        continue
                    out = lane_bits(total > bar)
                    while out != (1 << BLOCKS) - 1:
                        lane, out = next_lane(out)
                        block = group * BLOCKS + lane
                        start = _origin(block, hop, count) + i
                        if start >= block * hop:
                            found = list_start(start, blocked, starts, found)
                    if found > len(starts):
                        return -1
        return found

    return kernel(sift, normalized)


def windows_a_group(size: int, length: int) -> int:
    """How many windows the lanes take at once, in blocks of `size`."""
    return BLOCKS * (size - length + 1)


class Sieve:
    """A query's features, ready for blocks of `size`. `lone` is 1 for correlation, or else 0."""

    def __init__(self, query: NDArray, normalized: bool, size: int, lone: float) -> None:
        self._normalized, self._size, self._lone = normalized, size, lone
        self._length, (self._parts, rests) = query.shape[1], Split.of(query, normalized)
        norms, self._roots = self._parts[:, REST], lane_fft.roots_of_unity(size)
        with np.errstate(all="ignore"):
            units = np.divide(rests, norms[:, None], np.zeros_like(rests), where=norms[:, None] > 0)
            self._weights = lane_fft.filter_spectra(units, size)
            norms[(norms * norms < TINY) & rests.any(axis=1)] = np.nan  # its squares underflowed

    def __call__(
        self, tile: Tile, count: int, reach: float, blocked: NDArray, starts: NDArray
    ) -> int:
        """List the windows that may be within `reach`. There must be a whole block of them."""
        size, hop = self._size, self._size - self._length + 1

        def prepare() -> tuple[NDArray, NDArray, NDArray]:
            shape = -(-count // (BLOCKS * hop)), len(tile.rows)
            # Rows a power of two apart would compete for the same places in the cache.
            work = tile.array("sieve blocks", BLOCKS, size + 16, dtype=np.float32)
            prepared = (
                tile.array("sieve spectra", *shape, size, BLOCKS, dtype=np.float32),
                tile.array("sieve fits", *shape, 4, BLOCKS),
                tile.array("sieve planes", *shape, hop, 3, BLOCKS, dtype=np.float32),
            )
            _prepare(tile.rows, count, self._normalized, self._roots, work, *prepared)
            return prepared

        prepared = tile.derive("sieve", (size, hop, count, self._normalized), prepare)
        work = tile.array("sieve work", 2, size, BLOCKS, dtype=np.float32)
        error = math.sqrt(2) * fft_rounding(size) / EPSILON * SINGLE_EPSILON
        query = self._weights, self._parts, self._roots, (reach, error, self._lone)
        return _sift(self._normalized)(*prepared, *query, count, blocked, work, starts)
