"""Step 4, score: one number for how much knowing x at a lag tells about y. From 1 up, it passes.

A spectrum cannot tell a thousand small agreements from one large one, which chance often brings.
So both signals go back into time, flattened and limited to their best bands, to be counted there.
"""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from ..simd.lanes import absolute, add, sqrt, where
from .spectra import load_cell, phasor, store_cell, times_i
from .weights import FREQUENCY, GAIN, TURNED, information

TONE = 0.97
"""The plain correlation of a clean wave. With less, it may be hum on unrelated signals."""
ECHO = 0.98
"""The correlation of a pulse with a clean echo of it."""
_LEAST_MOVING = 768  # samples. With fewer, the parts are too short to show a lag that moves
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
        match.loud, match.echo, match.unsteady = 0.0, 0.0, False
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
def _is_unsteady(u: NDArray, v: NDArray, rho: float, freedom: float, least: tuple) -> bool:
    """Whether in this part of the overlap, if it is loud enough, v is off or not like u at all."""
    uu = vv = uv = skew = steps = 0.0
    later_u, later_v = u[1:], v[1:]
    for i in range(len(later_u)):
        uu, vv, uv = add(uu, u[i] * u[i]), add(vv, v[i] * v[i]), add(uv, u[i] * v[i])
        skew = add(skew, u[i] * later_v[i] - later_u[i] * v[i])
        steps = add(steps, (later_u[i] - u[i]) ** 2)
    spread = sqrt(uu * vv * (1.01 - rho**2) / freedom)
    is_off = abs(skew) > 8 * sqrt(steps / uu) * spread
    return (
        uu > least[0] and vv > least[1] and (is_off or uv < 0.6 * rho * sqrt(uu * vv) - 2 * spread)
    )


@kernel
def _where_loud(
    sides: tuple[NDArray, NDArray, NDArray],
    u_floor: float,
    v_floor: float,
    blur: float,
    doubt: float,
    noise: float,
    energies: tuple[float, float],
) -> float:
    """The correlation, less the `noise` in each sample, where either signal is above its floor."""
    uu = vv = uv = count = 0.0
    for piece in range(len(sides[0])):
        u, v, depths = sides[0][piece], sides[1][piece], sides[2][piece]
        for i in range(len(u)):
            stands_out = (u[i] * u[i] > u_floor) | (v[i] * v[i] > v_floor)
            loud = where(stands_out & (depths[i] > -np.inf), 1.0, 0.0)
            uu, vv = add(uu, loud * u[i] * u[i]), add(vv, loud * v[i] * v[i])
            # The ends of any two signals look alike, as far in as filtering spreads them.
            uv = add(uv, where(depths[i] >= blur / 2 - 1, loud * u[i] * v[i], 0.0))
            count = add(count, loud)
    uu, vv = uu / energies[0], vv / energies[1]
    rest = max(uu * vv - noise * count * max(uu, vv), 0.7 * uu * vv) + doubt * (uu + vv + doubt)
    return min(uv / sqrt(energies[0] * energies[1] * rest + 1e-300), 0.9999)


@kernel
def count_evidence(waves: NDArray, depths: NDArray, chance: NDArray, matches: NDArray) -> None:
    """Complete each match from its isolated signals, which are (side, match, piece, time)."""
    for index in range(len(matches)):
        match, pieces = matches[index], waves.shape[2]
        if match.evidence < _HOPE * chance[index]:
            continue
        count = uu = vv = uuvv = uuuu = vvvv = u_size = v_size = 0.0
        for piece in range(pieces):
            u, v, marks = waves[0, index, piece], waves[1, index, piece], depths[index, piece]
            for i in range(len(u)):
                a, b, present = u[i] * u[i], v[i] * v[i], where(marks[i] > -np.inf, 1.0, 0.0)
                count, uu, vv = add(count, present), add(uu, a), add(vv, b)
                uuvv, uuuu, vvvv = add(uuvv, a * b), add(uuuu, a * a), add(vvvv, b * b)
                u_size = add(u_size, present * absolute(u[i]))
                v_size = add(v_size, present * absolute(v[i]))
        match.evidence, match.unsteady = 0.0, pieces > 1
        if not (uu > 0 and vv > 0):
            continue

        # How many times fewer values carry the agreement than in Gaussian noise.
        rho = min(max(match.agreement, 0.0), 1.0)
        crowding = max(count * uuvv / (uu * vv) / (1 + rho**2), 1.0)
        freedom = match.freedom / crowding - _LONE_PULSE
        match.evidence = information(min(rho, _LUCK), freedom)
        # The same for the error, which grows where the signals disagree just as they are loud.
        clash = count * (uuuu / uu**2 + vvvv / vv**2 - 2 * uuvv / (uu * vv))
        clash = min(max(clash / (4 * (1 - rho**2) + 1e-9), 1.0), 3 * crowding)
        match.stderr, match.lead = match.stderr * sqrt(clash), match.lead / clash

        # A sample stands out if Gaussian noise of the signal's mean size would not reach it.
        reach = 2 * np.log(match.freedom + 2) + 3
        u_floor = reach * np.pi / 2 * (u_size / count) ** 2
        v_floor = reach * np.pi / 2 * (v_size / count) ** 2
        # Some noise does come near that, and is not explained.
        doubt = 0.5 * reach * (1 - rho**2) / (match.freedom + 1)
        sides = waves[0, index], waves[1, index], depths[index]
        noise, scale = (1 - rho**2) / count, (uu, vv)
        match.loud = _where_loud(sides, u_floor, v_floor, match.blur, doubt, noise, scale)
        match.echo = match.loud
        if 0.2 < match.loud < 0.99:
            only_x = _where_loud(sides, u_floor, np.inf, match.blur, doubt, noise, scale)
            only_y = _where_loud(sides, np.inf, v_floor, match.blur, doubt, noise, scale)
            match.echo = max(only_x, only_y)

        if match.evidence < _LONE_PULSE and match.width < 1.1 and match.plain < _CLEAN:
            match.loud = match.echo = 0.0  # one spike among others, as heavy tails bring

        span, least = int(count) // _PARTS, (uu / (2 * _PARTS), vv / (2 * _PARTS))
        for part in range(_PARTS if pieces == 1 and count >= _LEAST_MOVING else 0):
            some, share = slice(part * span, (part + 1) * span), match.freedom / clash / _PARTS
            u, v = waves[0, index, 0, some], waves[1, index, 0, some]
            match.unsteady |= _is_unsteady(u, v, rho, share, least)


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
    if beyond >= 1:
        # Among those that pass, breadth counts for more than it does as evidence: in a room, one
        # narrow band agrees closely at some lag or other, but only the direct path holds for all.
        breadth = 0.5 * match.freedom * match.agreement**1.5 / chance
        closeness = 1 + 0.3 * information(match.agreement, 1.0)
        beyond = max(breadth * closeness * sqrt(beyond / total), 1.0)
    clean = information(match.loud, 1.0) / information(_CLEAN, 1.0)
    clean = max(clean, fit / information(TONE, 1.0))
    if match.echo > ECHO and match.loud > 0.8:
        clean = max(clean, 1.0)
    clean = max(clean if total >= 1 else min(clean, 1.0) * total, fit / information(_EXACT, 1.0))
    if clean >= 1 and overlap >= 1 and may_be_clean:
        return max(beyond, 1 + 0.3 * np.log(clean) + 0.1 * fit)
    # Short of passing, it still matters which match is the likeliest.
    likely = max(
        clean, fit / information(0.85 if match.is_plain else TONE, 1.0), 0.7 * min(total / 3, 1.0)
    )
    return max(beyond, (min(likely, 0.9) + 0.01 * fit) * min(overlap, 1.0))
