"""Step 4, score: one number for how much knowing x at a lag tells about y. From 1 up, it passes.

A spectrum cannot tell a thousand small agreements from one large one, which chance often brings.
So both signals go back into time, flattened and limited to their best bands, to be counted there.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import inline, kernel
from ..jit.lanes import absolute, add, sqrt, where
from .fitting import FREQUENCY, GAIN, TURNED, information, phasor
from .spectra import load_cell, store_cell, times_i

TONE = 0.97
"""The plain correlation of a clean wave. With less, it may be hum on unrelated signals."""
_PARTS = 4
_HOPE = 0.7  # of the chance level
# Two-level signals agree exactly by luck, at about 1.4 in log odds for each edge. No value may
# count for more, which it does at this correlation.
_LUCK = 0.97
_LONE_PULSE = 3.0  # the independent values that one pulse passes for, and which prove nothing
_CLEAN, _EXACT = 0.9, 0.99995  # correlations: of what stands out in time, and of everything


@kernel
def isolate(spectra: NDArray, fits: NDArray, chance: NDArray, matches: NDArray) -> bool:
    """Flatten the spectra, as floats, keep each match's best bands, and move y onto x.

    Return whether any match has enough evidence to be worth counting.
    """
    any_hope = False
    for index in range(len(matches)):
        match, fit = matches[index], fits[index]
        match.loud, match.unsteady = 0.0, False
        if match.evidence < _HOPE * chance[index]:
            continue
        any_hope = True
        for cell in range(fit.shape[1]):
            kept = match.low <= cell < match.high
            cosine, sine = phasor(fit[FREQUENCY, cell] * (match.lag - match.cut) + match.phase)
            fit[GAIN, cell] *= kept
            fit[TURNED, cell] = cosine * fit[GAIN + 1, cell] * kept
            fit[TURNED + 1, cell] = sine * fit[GAIN + 1, cell] * kept
        for piece in range(spectra.shape[2]):
            x, y = spectra[0, index, piece], spectra[1, index, piece]
            x[0] = x[1] = y[0] = y[1] = 0.0
            for cell in range(fit.shape[1]):
                store_cell(x, cell, load_cell(x, cell) * fit[GAIN, cell])
                value = load_cell(y, cell)
                store_cell(
                    y, cell, value * fit[TURNED, cell] + times_i(value) * fit[TURNED + 1, cell]
                )
    return any_hope


@inline
def _products(u: NDArray, v: NDArray) -> tuple[float, float, float, float]:
    """Σu², Σv², Σuv, and a sum that is not 0 if v is a little early or late."""
    uu = vv = uv = skew = 0.0
    later_u, later_v = u[1:], v[1:]
    for i in range(len(later_u)):
        uu, vv, uv = add(uu, u[i] * u[i]), add(vv, v[i] * v[i]), add(uv, u[i] * v[i])
        skew = add(skew, u[i] * later_v[i] - later_u[i] * v[i])
    return uu, vv, uv, skew


@kernel
def count_evidence(
    waves: NDArray, depths: NDArray, size: int, chance: NDArray, matches: NDArray
) -> None:
    """Complete each match from its isolated signals, which are (side, match, piece, time)."""
    for index in range(len(matches)):
        match, pieces = matches[index], waves.shape[2]
        if match.evidence < _HOPE * chance[index]:
            continue
        blur = match.blur / 2 - 1  # how far filtering spreads an end
        count = inner = inner_uv = uu = vv = uuvv = uuuu = vvvv = u_size = v_size = 0.0
        for piece in range(pieces):
            u, v, marks = waves[0, index, piece], waves[1, index, piece], depths[index, piece]
            for i in range(len(u)):
                a, b, present = u[i] * u[i], v[i] * v[i], where(marks[i] > -np.inf, 1.0, 0.0)
                count, uu, vv = add(count, present), add(uu, a), add(vv, b)
                uuvv, uuuu, vvvv = add(uuvv, a * b), add(uuuu, a * a), add(vvvv, b * b)
                # The ends of any two signals look alike, so they count for nothing.
                inner = add(inner, where(marks[i] >= blur, 1.0, 0.0))
                inner_uv = add(inner_uv, where(marks[i] >= blur, u[i] * v[i], 0.0))
                u_size = add(u_size, present * absolute(u[i]))
                v_size = add(v_size, present * absolute(v[i]))
        match.evidence, match.unsteady = 0.0, pieces > 1
        if not (uu > 0 and vv > 0):
            continue

        # How many times fewer values carry the agreement than in Gaussian noise.
        rho = min(max(match.agreement, 0.0), 1.0)
        crowding = max(count * uuvv / (uu * vv) / (1 + rho**2), 1.0)
        freedom = match.freedom / crowding - _LONE_PULSE
        inner_rho = inner_uv / sqrt(uu * vv) * count / (inner + 0.3 * (count - inner))
        match.evidence = information(min(rho, inner_rho, _LUCK), freedom)
        # The same for the error, which grows where the signals disagree just as they are loud.
        clash = count * (uuuu / uu**2 + vvvv / vv**2 - 2 * uuvv / (uu * vv))
        clash = min(max(clash / (4 * (1 - rho**2) + 1e-9), 1.0), 3 * crowding)
        match.stderr, match.lead = match.stderr * sqrt(clash), match.lead / clash

        # A sample stands out if Gaussian noise of the signal's mean size would not reach it.
        reach = 2 * np.log(match.freedom + 2) + 3
        u_floor, v_floor = (
            reach * np.pi / 2 * (u_size / count) ** 2,
            reach * np.pi / 2 * (v_size / count) ** 2,
        )
        # Some noise does come near that, and is not explained.
        doubt = 0.5 * reach * (1 - rho**2) / (match.freedom + 1)
        loud_uu, loud_vv, loud_uv = doubt * uu, doubt * vv, 0.0
        for piece in range(pieces):
            u, v, marks = waves[0, index, piece], waves[1, index, piece], depths[index, piece]
            for i in range(len(u)):
                a, b = u[i] * u[i], v[i] * v[i]
                loud = where((a > u_floor) | (b > v_floor), 1.0, 0.0)
                loud_uu, loud_vv = add(loud_uu, loud * a), add(loud_vv, loud * b)
                loud_uv = add(loud_uv, where(marks[i] >= blur, loud * u[i] * v[i], 0.0))
        match.loud = loud_uv / (sqrt(loud_uu * loud_vv) + 1e-300)

        span = int(count / pieces) // _PARTS
        slope = 2 * np.sin(np.pi / 2 / max(match.width, 1.0) * size / len(u))
        for part in range(_PARTS if pieces == 1 else 0):
            some = slice(part * span, (part + 1) * span)
            a, b, product, skew = _products(waves[0, index, 0, some], waves[1, index, 0, some])
            spread = sqrt(a * b * (1 - rho**2) * clash * _PARTS / (match.freedom + 1e-9))
            if abs(skew) > 4 * slope * spread or product < 0.6 * rho * sqrt(a * b) - 2 * spread:
                match.unsteady = True


def chance_level(lags: NDArray) -> NDArray:
    """The evidence that unrelated signals pass well under once in 100 times, at any of the lags."""
    return np.log(lags) + 8.0


@inline
def score(match: np.record, chance: float, overlap: float, may_be_clean: bool) -> float:
    """A match passes if it is beyond chance, or clean. Being clean never counts for much more.

    Clean means that it explains all that stands out in both signals, as with a pulse or an edge,
    or that it is exact. Any two signals can be so if `overlap`, as a share of enough, is small.
    """
    total, fit = information(match.agreement, match.freedom) / chance, information(match.plain, 1.0)
    beyond = match.evidence / chance
    if beyond >= 1:  # among those that pass, the closer and sharper match is the better one
        beyond = sqrt(beyond * total)
    clean = information(match.loud, 1.0) / information(_CLEAN, 1.0)
    clean = max(clean if total >= 1 else min(clean, 1.0) * total, fit / information(_EXACT, 1.0))
    if clean >= 1 and overlap >= 1 and may_be_clean:
        return max(beyond, 1 + 0.3 * np.log(clean) + 0.1 * fit)
    # Short of passing, it still matters which match is the likeliest.
    likely = max(clean, fit / information(TONE, 1.0), 0.7 * min(total / 3, 1.0))
    return max(beyond, (min(likely, 0.9) + 0.01 * fit) * min(overlap, 1.0))
