"""The cross-energy operator Ψ, and the terms that SimilB and its kernel sum."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import absolute, add, where
from ..simd.special import hypot


@inline
def _psi_at(x: NDArray, y: NDArray, first: int, spacing: int) -> float:
    """Equation 10 on the stencil that starts at `first`, in differences so no offset cancels."""
    before, at, after = np.uint64(first), np.uint64(first + spacing), np.uint64(first + 2 * spacing)
    x_up, x_down = x[after] - x[at], x[before] - x[at]
    y_up, y_down = y[after] - y[at], y[before] - y[at]
    level = x[at] * (y_up + y_down) + y[at] * (x_up + x_down)
    return -0.5 * (level + (x_up * y_down + x_down * y_up))


@kernel
def cross_energy(
    x: NDArray, y: NDArray, spacing: int, symmetric: bool, factor: float, out: NDArray
) -> None:
    """`factor` times Ψ, summed over the rows, for each stencil in turn. A gap gives NaN."""
    for row in range(len(x)):
        u, v = x[row], y[row]
        for i in range(len(out)):
            value = _psi_at(u, v, i, spacing)
            if symmetric:
                middle = _psi_at(u, v, i + spacing, spacing)
                value = 0.25 * (value + _psi_at(u, v, i + 2 * spacing, spacing)) + 0.5 * middle
            value = value * factor + value * 0.0  # the last term turns ±inf into NaN
            out[i] = value if row == 0 else out[i] + value


@kernel
def combine_energies(first: NDArray, second: NDArray) -> None:
    """Replace `first` by the terms of SimilB's denominator."""
    for i in range(len(first)):
        first[i] = hypot(first[i], second[i])


@kernel
def slope_products(
    x: NDArray, y: NDArray, spacing: int, xy: NDArray, xx: NDArray, yy: NDArray
) -> None:
    """The products of the SimilB kernel's slopes, summed over the rows. A gap gives NaN."""
    for row in range(len(x)):
        u, v = x[row], y[row]
        u_later, v_later = u[2 * spacing :], v[2 * spacing :]
        for i in range(len(xy)):
            a, b = u_later[i] - u[i], v_later[i] - v[i]
            product = a * b + (a + b) * 0.0  # the last term turns ±inf into NaN
            if row:
                xy[i], xx[i], yy[i] = xy[i] + product, xx[i] + a * a, yy[i] + b * b
            else:
                xy[i], xx[i], yy[i] = product, a * a, b * b


@kernel
def slope_sums(x: NDArray, y: NDArray, spacing: int) -> tuple[float, float, float]:
    """The totals of what `slope_products` gives."""
    xy = xx = yy = 0.0
    for row in range(len(x)):
        u, v = x[row], y[row]
        u_later, v_later = u[2 * spacing :], v[2 * spacing :]
        for i in range(len(u_later)):
            a, b = u_later[i] - u[i], v_later[i] - v[i]
            xy, xx, yy = add(xy, a * b), add(xx, a * a), add(yy, b * b)
    return xy, xx, yy


@kernel
def sum_defined(terms: NDArray, guide: NDArray) -> tuple[float, float]:
    """The sum of `terms` where `guide` is not NaN, and how many those are."""
    total = count = 0.0
    for i in range(len(terms)):
        defined = absolute(guide[i]) < np.inf
        total = add(total, where(defined, terms[i], 0.0))
        count = add(count, where(defined, 1.0, 0.0))
    return total, count


@inline
def similb_ratio(numerator: float, denominator: float) -> float:
    return where(denominator == 0.0, 0.0, np.sqrt(2.0) * numerator / denominator)


@kernel
def similb_ratios(numerators: NDArray, denominators: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        out[i] = similb_ratio(numerators[i], denominators[i])


@inline
def _kernel_ratio(xy: float, xx: float, yy: float) -> float:
    norm = hypot(xx, yy)
    ratio = np.sqrt(2.0) * xy / norm
    # Twins give exactly 1, and rounding never leaves the kernel's range.
    return where((norm == 0.0) | (ratio > 1.0 - 1e-14), 1.0, where(ratio < -1.0, -1.0, ratio))


@kernel
def kernel_ratios(xy: NDArray, xx: NDArray, yy: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        out[i] = _kernel_ratio(xy[i], xx[i], yy[i])


@kernel
def kernel_matrix(xy: NDArray, xx: NDArray, yy: NDArray) -> None:
    """`kernel_ratios` in place, with `xx` by row and `yy` by column."""
    for i in range(len(xy)):
        row, square = xy[i], xx[i]
        for j in range(len(row)):
            row[j] = _kernel_ratio(row[j], square, yy[j])
