"""The curves of the cross-energy methods: Σ Ψ, and SimilB of each overlap."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..aligned import energy
from ..aligned.stencil import Stencil
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..simd.lanes import whole_lanes
from . import blocks, passes
from .correlation import correlate
from .lag_range import LagRange, overlap
from .options import Options
from .signals import Signal
from .spectra import Band

MOST_ROOTS = 10**12
"""The limit on samples times lags under SimilB, whose denominator takes a root for each."""
_LONGEST_FILTER = 1025
_LOST = 1e-11  # of the largest denominator: below it, the numerator is only the FFT's rounding
_HIGHEST_SIMILB = 1.25  # beyond, the ratio tells of a vanishing denominator and not of a match
_ROOTS_A_TASK = 1 << 26


def band_passed(x: Signal, y: Signal, band: Band | None) -> tuple[Signal, Signal]:
    if band is None:
        return x, y
    if x.is_complex:
        raise ValueError("The methods psi and similb take no band on complex signals.")
    half = min(_LONGEST_FILTER, min(x.length, y.length) // 4, int(8 / (band[1] - band[0]))) // 2
    time = np.arange(-half, half + 1)
    low, high = (2 * edge * np.sinc(2 * edge * time) for edge in band)
    taps = (high - low) * np.blackman(2 * half + 3)[1:-1]
    return replace(x, taps=taps), replace(y, taps=taps)


@dataclass(frozen=True)
class PsiFactors:
    """Rows whose products with those of the other `side` add up to Ψ, for each stencil's start."""

    signal: Signal
    stencil: Stencil
    side: int
    is_complex = False

    def with_series(self, series: Any) -> "PsiFactors":
        return PsiFactors(self.signal.with_series(series), self.stencil, self.side)

    @property
    def series(self) -> Any:
        return self.signal.series

    @property
    def reach(self) -> int:
        return self.signal.reach + self.stencil.reach

    @property
    def length(self) -> int:
        return self.signal.length

    @property
    def rows(self) -> int:
        return 4 * len(self.stencil.shares) * self.signal.series.parts

    def read(self, start: int, stop: int, scratch: Scratch) -> NDArray:
        k, count = self.stencil.spacing, stop - start
        samples = self.signal.levels(start, stop + self.stencil.reach, scratch)
        at = samples[:, k:-k]
        up, down = samples[:, 2 * k :] - at, samples[:, : -2 * k] - at
        factors = np.concatenate(
            (up + down, at, down, up) if self.side else (at, up + down, up, down)
        )
        rows = np.concatenate(
            [
                factors[:, index * k : index * k + count] * (-share / 2 if self.side else 1.0)
                for index, share in enumerate(self.stencil.shares)
            ]
        )
        rows[:, np.isnan(rows.sum(axis=0))] = 0
        return rows


def psi_sums(x: Signal, y: Signal, stencil: Stencil, span: LagRange, pool: Pool) -> NDArray:
    return correlate(PsiFactors(x, stencil, 0), PsiFactors(y, stencil, 1), span, pool)


def _self_energy(
    signal: Signal, stencil: Stencil, start: int, stop: int, scratch: Scratch
) -> NDArray:
    samples = signal.levels(start, stop + stencil.reach, scratch)
    return stencil.psi(samples, samples)


def scale(x: Signal, y: Signal, options: Options, lag: int, pool: Pool) -> float:
    """The geometric mean of the signals' own Σ Ψ where they overlap. SimilB needs none."""
    if options.method == "similb":
        return 1.0
    (start, stop), stencil = overlap(x, y, lag), options.stencil

    def task(x: Signal, y: Signal, first: int, last: int, scratch: Scratch) -> list[float]:
        own = (
            _self_energy(s, stencil, at + first, at + last, scratch)
            for s, at in ((x, start), (y, start + lag))
        )
        return [energy.sum_defined(terms, terms)[0] for terms in own]

    reads = [(x, start, start + stencil.reach), (y, start + lag, start + lag + stencil.reach)]
    edges = spans(max(stop - start - stencil.reach, 1), tiling.TILE_LENGTH)
    return math.sqrt(abs(math.prod(passes.summed(task, reads, edges, pool.quiet()))))


def similb_curve(x: Signal, y: Signal, stencil: Stencil, span: LagRange, pool: Pool) -> NDArray:
    """Equation 16 at each lag. It sees offsets and relative scale, so both are put back."""
    if x.length > y.length:
        return similb_curve(y, x, stencil, LagRange(-span.high, -span.low), pool)[::-1].copy()
    if x.length * span.size > MOST_ROOTS:
        raise ValueError(
            f'method="similb" takes a root for each of {x.length:,} samples at each of '
            f"{span.size:,} lags, and the limit is {MOST_ROOTS:.0e}. Set a smaller max_lag."
        )
    size = max(s.deviation + math.hypot(*s.mean) for s in (x, y))
    x, y = (replace(s, mean=np.zeros_like(s.mean), deviation=size) for s in (x, y))
    curve = psi_sums(x, y, stencil, span, pool)
    firsts = range(span.low, span.high + 1, tiling.TILE_LENGTH)
    roots = np.concatenate(
        [
            _root_sums(x, y, stencil, low, min(tiling.TILE_LENGTH, span.high + 1 - low), pool)
            for low in firsts
        ]
    )
    roots[roots < _LOST * roots.max()] = 0
    energy.similb_ratios(curve, roots, curve)
    return curve


def _root_sums(x: Signal, y: Signal, stencil: Stencil, low: int, count: int, pool: Pool) -> NDArray:
    size = whole_lanes(count)

    def task(x: Signal, y: Signal, start: int, stop: int, scratch: Scratch) -> list:
        sums = np.zeros(size)
        if stop + low + size > 0 and start + low < y.length:
            left = _self_energy(x, stencil, start, stop, scratch)
            blocks.add_root_sums(
                left, _self_energy(y, stencil, start + low, stop + low + size, scratch), sums
            )
        return [sums]

    reads = [(x, 0, stencil.reach), (y, low, low + size + stencil.reach)]
    step = min(max(_ROOTS_A_TASK // size, 1), tiling.TILE_LENGTH)
    return passes.summed(task, reads, spans(x.length, step), pool)[0][:count]


def curve(x: Signal, y: Signal, options: Options, span: LagRange, pool: Pool) -> NDArray:
    formula = psi_sums if options.method == "psi" else similb_curve
    return formula(x, y, options.stencil, span, pool)


def ranking(ratios: NDArray, span: LagRange, x: Signal, y: Signal, options: Options) -> NDArray:
    """SimilB times the count of its terms, since a ratio of a few can be anything."""
    lags = np.arange(span.low, span.high + 1)
    terms = np.minimum(x.length, y.length - lags) - np.maximum(0, -lags) - options.stencil.reach
    return np.where(np.abs(ratios) > _HIGHEST_SIMILB, 0, ratios) * np.maximum(terms, 0)
