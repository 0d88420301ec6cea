"""A float32 matrix product that keeps only the places where it passes a bar."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ...runtime.compiler import inline, kernel
from ...simd.lanes import PANEL_BYTES, Value, lane_bits, load_like, panel_zeros

ROWS = 6
"""That meet a panel at a time. Their sums fill three quarters of the registers."""
_ALL_LANES = np.uint64((1 << PANEL_BYTES // 4) - 1).astype(np.int64)


@inline
def _passed(sums: Value, bar: float) -> int:
    """A bit for each lane that is not below the bar. NaN is not."""
    return lane_bits(sums < bar) ^ _ALL_LANES


@kernel
def list_passes(
    left: NDArray, panels: NDArray, starts: NDArray, bars: NDArray, pairs: NDArray
) -> int:
    """List each (i, j) for which `starts[j]` + left[i]·right[j] is not below `bars[i]`.

    Returns how many there are, or −1 as soon as `pairs` may be too short for them.
    """
    zero, last, width, found = panel_zeros(panels), len(left) - 1, panels.shape[2], 0
    for panel in range(len(panels)):
        for i in range(0, len(left), ROWS):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            i4, i5 = min(i + 4, last), min(i + 5, last)
            x0, x1, x2, x3, x4, x5 = left[i], left[i1], left[i2], left[i3], left[i4], left[i5]
            a = b = c = d = e = f = load_like(starts, (panel * width,), zero)
            for n in range(np.uint64(left.shape[1])):
                y = load_like(panels, (panel, n, 0), zero)
                a, b, c = a + x0[n] * y, b + x1[n] * y, c + x2[n] * y
                d, e, f = d + x3[n] * y, e + x4[n] * y, f + x5[n] * y
            masks = (
                _passed(a, bars[i]),
                _passed(b, bars[i1]),
                _passed(c, bars[i2]),
                _passed(d, bars[i3]),
                _passed(e, bars[i4]),
                _passed(f, bars[i5]),
            )
            if not masks[0] | masks[1] | masks[2] | masks[3] | masks[4] | masks[5]:
                continue
            if found + ROWS * width > pairs.shape[1]:
                return -1
            for row in range(min(ROWS, len(left) - i)):
                lanes = masks[row]
                while lanes:
                    pairs[0, found] = i + row
                    pairs[1, found] = panel * width + trailing_zeros(lanes)
                    found, lanes = found + 1, lanes & (lanes - 1)
    return found
