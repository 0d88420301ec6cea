"""The dot-product family: measures that are a function of a few sums over a pair.

Each measure is one function from `Sums` to its squared distance and that value's error. It is
written in the squared difference, which is exact for near twins where the plain products cancel.

The errors are of first order, in terms of E, the error of `apart`. The fast paths sum about a
centre, so E is at least rounding·R, with R the two sums of squares about that centre. With
S = ‖x‖ + ‖y‖, `gap` is at most √(2R)·S and errs by at most 2·rounding·√R·S. So its size times its
error is under 3·E·S², and gap² / S² errs by at most 6E.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.compiler import inline
from ..simd.lanes import Value, absolute, every, maximum, minimum, sqrt, where
from ..simd.special import TINY, hypot, tanh

Parameters = tuple[float, float, float]
Estimate = tuple[Value, Value]


class Sums(NamedTuple):
    apart: Value  # Σ (x − y)²
    xy: Value
    xx: Value
    yy: Value
    gap: Value  # xx − yy, without the cancellation
    error: Value  # of apart
    xy_error: Value
    rounding: float  # the relative error of a sum with no cancellation


@inline
def euclidean(sums: Sums, params: Parameters) -> Estimate:
    """The parameter is the square of a factor on the distance."""
    return sums.apart * params[0], sums.error * params[0]


@inline
def cosine(sums: Sums, params: Parameters) -> Estimate:
    """1 − cos, in whichever of two forms errs less.

    (apart − gap² / S²) / 2‖x‖‖y‖ is accurate on a shared offset, and its numerator errs by 7E.
    1 − xy / ‖x‖‖y‖ is accurate when the scales differ.
    """
    x_norm, y_norm = sqrt(sums.xx), sqrt(sums.yy)
    inverse = where(minimum(sums.xx, sums.yy) > TINY, 1.0 / (x_norm * y_norm), np.nan)
    stretch = sums.gap / (x_norm + y_norm)
    near, near_error = 0.5 * (sums.apart - stretch * stretch) * inverse, 4.0 * sums.error * inverse
    far = 1.0 - sums.xy * inverse
    far_error = sums.xy_error * inverse + sums.rounding + sums.error * 0.0  # NaN if E is unknown
    return where(near_error < far_error, near, far), minimum(near_error, far_error)


@inline
def similb_kernel(sums: Sums, params: Parameters) -> Estimate:
    """2 − 2K of two differenced series: 2·(excess + apart) / norm.

    `excess` is gap² over at least S², so it errs by 6E, and the whole by 14E / norm.
    """
    norm = np.sqrt(2.0) * hypot(sums.xx, sums.yy)
    excess = sums.gap * (sums.gap / (norm + sums.xx + sums.yy))  # norm − xx − yy
    inverse = 1.0 / norm
    square = where(norm > 0.0, 2.0 * (excess + sums.apart) * inverse, 0.0)
    return square, where(norm > TINY, 16.0 * sums.error * inverse, np.nan)


@inline
def _kernel_arguments(sums: Sums, gamma: float, coef0: float) -> tuple[Value, ...]:
    """u, v and w of the pairs xx, yy and xy, then u − w and v − w."""
    u, v, w = gamma * sums.xx + coef0, gamma * sums.yy + coef0, gamma * sums.xy + coef0
    near = sums.apart < minimum(sums.xx, sums.yy)
    u_step = gamma * where(near, 0.5 * (sums.apart + sums.gap), sums.xx - sums.xy)
    v_step = gamma * where(near, 0.5 * (sums.apart - sums.gap), sums.yy - sums.xy)
    return u, v, w, u_step, v_step


@inline
def polynomial(sums: Sums, params: Parameters) -> Estimate:
    """uᵈ + vᵈ − 2wᵈ, built up by degree from the differences.

    With L the largest argument, it is about d·Lᵈ⁻¹·γ·apart + d²·Lᵈ⁻²·γ²·gap² / 4. Since γ·S² is at
    most 4L, that errs by (d + 6d²)·Lᵈ⁻¹·γ·E.
    """
    gamma, coef0, degree = params
    u, v, w, u_step, v_step = _kernel_arguments(sums, gamma, coef0)
    largest_argument = gamma * maximum(sums.xx, sums.yy) + abs(coef0)
    square, u_excess, v_excess, w_power = gamma * sums.apart, u_step, v_step, w
    error = (8.0 * degree * degree * gamma) * sums.error
    for _ in range(int(degree) - 1):
        square = w * square + u_step * u_excess + v_step * v_excess + w_power * gamma * sums.apart
        u_excess = u * u_excess + u_step * w_power
        v_excess = v * v_excess + v_step * w_power
        w_power = w_power * w
        error = error * largest_argument
    return where(sums.apart == 0.0, 0.0, square), error


@inline
def sigmoid(sums: Sums, params: Parameters) -> Estimate:
    """tanh u + tanh v − 2·tanh w.

    For near arguments, tanh u − tanh w is tanh(u − w)·(1 − tanh u·tanh w), which does not cancel.
    The error is then as for `polynomial`, with tanh's slope for the first derivative and twice
    that for the second: (1 + 12·γ·xy)·γ·E·slope. For far ones, it is each argument's error times
    its slope, with room for that slope to change. The rounding of tanh itself is left out, since
    the definition has it too.
    """
    gamma, coef0, _ = params
    u, v, w, u_step, v_step = _kernel_arguments(sums, gamma, coef0)
    tu, tv, tw = tanh(u), tanh(v), tanh(w)
    steps = absolute(u_step) + absolute(v_step)
    is_near = steps < 1.0
    near = tw
    if not every(steps >= 1.0):
        near = tanh(u_step) * (1.0 - tu * tw) + tanh(v_step) * (1.0 - tv * tw)
    v_slope, w_slope = 1.0 - tv * tv, 1.0 - tw * tw
    near_error = 8.0 * gamma * sums.error * (1.0 + absolute(w - coef0)) * (v_slope + w_slope)
    v_error, w_error = gamma * (sums.rounding * sums.yy + sums.error), gamma * sums.xy_error
    u_error = gamma * sums.rounding * sums.xx
    far_error = 4.0 * (u_error * (1.0 - tu * tu) + v_error * v_slope + w_error * w_slope)
    # A slope read at a value that is far off says nothing.
    usable = (w_error < 0.01 * (1.0 + absolute(w))) & (v_error < 0.01 * (1.0 + absolute(v)))
    error = where(usable, where(is_near, near_error, far_error), np.nan)
    return where(is_near, near, (tu - tw) + (tv - tw)), error
