"""Rules pairs out by a lower bound on their distance, first from sketches and then in full.

With X and Y the squares of two centred vectors, their squared distance is X + Y − 2·x·y. A pair is
out if an upper bound P on x·y gives (X + Y)(1 − m) − 2P > limit²·(1 + m), where the margin m covers
all rounding. That is a product beside one term for each side, which `list_passes` tests.

A vector's *sketch* is its first K coefficients c of the orthonormal DCT, and the norm r of the
rest. The transform keeps products, so by Cauchy and Schwarz, x·y ≤ c(x)·c(y) + r(x)·r(y).

Let ρ bound the error of a float32 sum, relative to its terms' magnitudes. A row of the transform
has norm 1, so each coefficient errs by at most ρ‖x‖, and all K by δ‖x‖ with δ = ρ√K. Then
- r² = X − ‖c‖² errs by under 3δX, which is added to it, so that r is never too small;
- 2·c(x)·c(y) errs by under 5δ‖x‖‖y‖, and so by under 3δ(X + Y);
- the sum in `list_passes`, which starts from one side's term, errs by under ρ(X + Y + limit²).
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ...measures import formulas
from ...runtime.scratch import Scratch
from ...simd import blocks
from ...simd.lanes import whole_lanes
from ...simd.special import SAFE_RANGE, TINY
from ...simd.vectors import Panels
from ...traverse.grid import Held, Rows, ToVectors
from ..products.grids import ProductGrid
from ..products.kernels import CENTRED
from .kernels import ROWS, list_passes

_SINGLE_TINY, _SINGLE_HUGE = SAFE_RANGE[np.float32]
_DIRECT_COST = 32  # of a pair by the definition, in pairs of the full product
_LONGEST_REST = 32  # blocks


def _cosines(count: int, length: int) -> NDArray:
    """The first rows of the orthonormal DCT-II."""
    angles = np.outer(np.arange(count), np.arange(length) + 0.5) * (math.pi / length)
    rows = np.cos(angles) * math.sqrt(2 / length)
    rows[0] /= math.sqrt(2)
    return rows


class SieveGrid(ProductGrid):
    """Sifts for the key `gain`·‖x − y‖, by sketches of so many `coefficients`, and `in_full`."""

    sifts = True

    def __init__(
        self, job: Held, gain: float, to_vectors: ToVectors, coefficients: int, in_full: bool
    ) -> None:
        super().__init__(job, np.float32, formulas.euclidean, (gain * gain, 0.0, 0.0), to_vectors)
        assert isinstance(self._held, Panels)
        length, self._panels = len(self._centre), self._held
        self._key_gain, self._in_full = gain, in_full
        self._full_margin = 4 * blocks.rounding(length, np.float32, length)
        self._drift = self._held.rounding * math.sqrt(coefficients)  # δ
        self._sketch_margin = 3 * self._drift + 4 * blocks.rounding(coefficients + 1, np.float32)
        self._underflow = _SINGLE_TINY + TINY * self._gain**2
        self._basis = _cosines(coefficients, length)
        self._basis_panels = Panels(self._basis, np.float32)
        self._held_squares = self._scaled(self._norms)
        self._rest = self._next_rest = 0

    def _scaled(self, squares: NDArray) -> NDArray:
        """The squares of the float32 vectors, or NaN, which passes, where products may overflow."""
        scaled = squares[CENTRED] * self._gain**2
        return np.where(scaled < _SINGLE_HUGE, scaled, np.nan)

    def _sketches(self, coefficients: NDArray, squares: NDArray) -> NDArray:
        rest = squares * (1 + 3 * self._drift) - np.einsum("ij,ij->i", coefficients, coefficients)
        return np.column_stack([coefficients, np.sqrt(rest + self._underflow)])

    @functools.cached_property
    def _held_sketches(self) -> Panels:
        out = np.empty((len(self._basis), self.count + -self.count % self.grain))
        self._panels.sums(self._basis.astype(np.float32), 0, out)
        held = slice(self.count)
        return Panels(self._sketches(out.T[held], self._held_squares[held]), np.float32)

    def _row_sketches(self, centred: NDArray, squares: NDArray, scratch: Scratch) -> NDArray:
        out = scratch.array("coefficients", (len(centred), whole_lanes(len(self._basis))))
        self._basis_panels.sums(centred, 0, out)
        return self._sketches(out[:, : len(self._basis)], squares).astype(np.float32)

    def sift(
        self, rows: Rows, first: int, last: int, limits: NDArray, by_column: bool
    ) -> NDArray | None:
        if not (limits < np.inf).any():
            return None
        centred, squares = rows.prepared[0], self._scaled(rows.prepared[1])
        reach = np.square(limits * (self._gain / self._key_gain)) + self._underflow
        width = last - first
        room = len(centred) * width // _DIRECT_COST + ROWS * self.grain
        pairs = rows.scratch.array("passes", (2, room), np.int64)

        def passes(left: NDArray, right: Panels, margin: float) -> NDArray | None:
            bars = squares * (1 - margin)
            starts = np.full(whole_lanes(width), np.inf)  # no spare lane passes
            starts[:width] = self._held_squares[first:last] * (1 - margin)
            (starts[:width] if by_column else bars)[:] -= reach * (1 + margin)
            terms = (-starts / 2).astype(np.float32), (bars / 2).astype(np.float32)
            found = list_passes(left, right.part(first, width), *terms, pairs)
            return None if found < 0 else pairs[:, :found][:, pairs[1, :found] < width]

        # Threads share the rest, in any order. It changes only which bound is tried.
        self._rest -= 1
        if self._rest < 0:
            if rows.sketches is None:
                rows.sketches = self._row_sketches(centred, squares, rows.scratch)
            found = passes(rows.sketches, self._held_sketches, self._sketch_margin)
            if found is not None:
                self._next_rest = 0
                return found
            self._rest, self._next_rest = (
                self._next_rest,
                min(2 * self._next_rest + 1, _LONGEST_REST),
            )
        return passes(centred, self._panels, self._full_margin) if self._in_full else None
