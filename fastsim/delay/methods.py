"""The six methods: whose peaks the pipeline judges, and what is reported of its choice."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import choice, pipeline, proposal, scoring
from .lag_range import LagRange
from .pairs import Curves, Pairs
from .proposal import EXCESS, FLAT, PHASE, PLAIN

RESULT = np.dtype(
    [("lag", float), ("score", float), ("found", bool), ("stderr", float), ("period", float)]
)
NOTHING = np.nan, 0.0, False, np.nan, np.nan
_DEFAULT = FLAT, EXCESS, PLAIN
_WEIGHTINGS = {"phat": PHASE, "scot": FLAT, "cc": PLAIN}
_RANKS, _MOST_PEAKS = 2, 100


class Estimate(NamedTuple):
    """Each pair's result, with the match and the signals that it came from."""

    results: NDArray
    matches: NDArray
    pairs: Pairs
    curves: Curves | None


def _has_formula(pairs: Pairs) -> bool:
    return pairs.options.is_energy or (pairs.options.method == "cc" and not pairs.options.band)


def _own_curves(pairs: Pairs) -> Curves | None:
    if pairs.options.method == "coherence":
        return None
    if _has_formula(pairs):
        return pairs.defined()
    return pairs.weighted(_WEIGHTINGS[pairs.options.method], pairs.options.band)


def _peaks(pairs: Pairs, curves: Curves | None, ranks: int, smooth: bool = False) -> NDArray:
    if curves:
        return pairs.own_peaks(curves, ranks)
    weightings = _DEFAULT if pairs.despiked else (EXCESS,)  # a brief look, or a second one
    return np.concatenate(
        [pairs.best_fits(ranks), pairs.propose(weightings, ranks, smooth)], axis=1
    )


def _on_curves(curves: Curves, lags: NDArray, signs: NDArray) -> NDArray:
    peaks = np.empty(len(lags), proposal.PEAKS)
    peaks["lag"] = lags + curves.origin
    first, last = (lag + curves.origin for lag in curves.known)
    proposal.climb(
        curves.values, first, last, signs.copy(), np.empty(2 * proposal.REACH + 1), peaks
    )
    peaks["lag"] -= curves.origin
    return peaks


def _results(pairs: Pairs, matches: NDArray, period: NDArray, curves: Curves | None) -> NDArray:
    out = np.empty(len(matches), RESULT)
    out["lag"] = np.minimum(np.maximum(matches["lag"], pairs.searched.low), pairs.searched.high)
    out["score"], out["found"] = matches["sign"] * matches["coherence"], matches["found"]
    out["stderr"], out["period"] = matches["stderr"], period
    if curves:
        # A magnitude cannot be interpolated, so there the refined lag stands.
        peaks = _on_curves(curves, out["lag"], matches["sign"] * (not pairs.envelope))
        out["lag"] = np.clip(peaks["lag"], *pairs.searched)
        # A method's own peak is as far from the truth as it is from the likeliest lag.
        miss = np.abs(out["lag"] - matches["lag"])
        out["stderr"] = np.hypot(matches["stderr"], miss)
        out["found"] &= miss <= np.maximum(matches["width"], 1)
        if _has_formula(pairs):
            scales = pairs.scale(np.rint(out["lag"]).astype(np.int64))
            out["score"] = peaks["height"] / np.where(scales > 0, scales, np.inf)
    out[pairs.shorter == 0] = NOTHING
    return out


def estimate(pairs: Pairs) -> Estimate:
    curves = _own_curves(pairs)
    peaks = _peaks(pairs, curves, _RANKS)
    matches, period = pipeline.best_matches(pairs, peaks)
    found = matches["found"]
    if curves and not found.all():  # with nothing to prefer, a method's answer is its highest peak
        highest = ~found & np.isnan(period) & (peaks["height"][:, 0, 0] != 0)
        matches["lag"][highest] = peaks["lag"][highest, 0, 0]
        matches["sign"][highest] = np.sign(peaks["height"][highest, 0, 0])
    first = Estimate(_results(pairs, matches, period, curves), matches, pairs, curves)
    # Spikes may be all that the signals share, as with a clap or a train of events.
    is_settled = found & ((matches["evidence"] > 2 * pairs.chance) | pairs.has_lone_spike)
    which = (pairs.is_spiky & ~is_settled).nonzero()[0]
    if not len(which):
        return first
    second = estimate(pairs.with_spikes(which))
    taken = wins(first, second, which)
    if len(found) == 1:
        return second if taken[0] else first
    first.results[which[taken]] = second.results[taken]
    first.matches[which[taken]] = second.matches[taken]
    return first


def wins(first: Estimate, second: Estimate, which: NDArray | int) -> NDArray:
    """Whether a `second` look at some pairs tells more. A clean match never ousts a proven one."""
    was_found, is_found = first.results["found"][which], second.results["found"]
    is_higher = second.matches["score"] > first.matches["score"][which]
    was_beyond = first.matches["evidence"][which] >= first.pairs.chance[which]
    is_higher &= ~was_beyond | (second.matches["evidence"] >= second.pairs.chance)
    return np.where(was_found == is_found, is_higher, is_found & (is_higher | ~was_beyond))


def curve(one: Estimate, lags: LagRange) -> NDArray:
    """The curve of a single pair, which passes through its score."""
    (result,), (match,), pairs, curves = one
    if curves is None and match["is_plain"]:
        curves = pairs.weighted(PLAIN, pairs.options.band)
    elif curves is None:
        curves = pairs.weighted(FLAT, pairs.grid.band_of(match["low"], match["high"]))
    first, stop = lags.low + curves.origin, lags.high + curves.origin + 1
    values = curves.values[0, first:stop]
    if first < 0:
        values = curves.values[0].take(np.arange(first, stop), mode="wrap")
    if np.isnan(result["lag"]):
        return np.zeros(lags.size)
    height = _on_curves(curves, one.results["lag"], np.zeros(1))["height"][0]
    if _has_formula(pairs):
        scale = pairs.scale(np.rint(one.results["lag"]).astype(np.int64))[0]
    elif result["found"] and height * result["score"] > 0:
        scale = height / result["score"]
    else:
        scale = max(values.max(), -values.min()) / (abs(result["score"]) or 1)
    return values * (1 / (scale or 1))


def _is_lobe(match: np.void, listed: np.void, shift: float) -> bool:
    is_near = abs(match["lag"] - listed["lag"] - shift) < 6 * match["blur"]
    is_faint = match["product"] < 0.15 * listed["product"]
    return bool(choice.is_same(match, listed, shift) or (is_near and is_faint))


def _passes(match: np.void) -> bool:
    """One of several echoes cannot account for the rest, so it need only match its pulse."""
    is_echo = match["echo"] > scoring.ECHO and match["lead"] >= choice.LEAD and match["is_within"]
    return bool(match["found"] or (is_echo and match["score"] > 0.3))


def several(one: Estimate, most: int) -> NDArray:
    """The results for up to `most` distinct delays of a single pair, its best lag first."""
    pairs, curves, period = one.pairs, one.curves, one.results["period"]
    ranks = 2 * min(most, _MOST_PEAKS) + 1
    peaks = _peaks(pairs, curves, ranks, smooth=True)
    agenda = pipeline.Agenda(pairs, peaks)
    agenda.judge(np.array([ranks]), every=True)
    matches, listed = agenda.of_first_pair(), [one.matches[0]]
    # Among several, the best need not lead the others.
    twins = [match for match in matches if choice.is_same(match, listed[0])]
    listed[0]["found"] |= any(map(_passes, twins))
    for match in matches[np.argsort(-matches["rank"], kind="stable")]:
        # A listed delay stands for its repeat that lies nearest to this match.
        gaps = match["lag"] - np.array([other["lag"] for other in listed])
        shifts = np.nan_to_num(period * np.rint(gaps / period))
        is_new = not any(map(_is_lobe, [match] * len(listed), listed, shifts))
        is_beyond = match["evidence"] >= pairs.chance[0]
        # Flattening an echo makes ghosts of it, which the signals as given do not show.
        is_real = match["unflattened"] > 0.5 * match["agreement"]
        if is_new and is_real and _passes(match) and (is_beyond or np.isnan(period[0])):
            listed.append(match)
            match["found"] = True
    results = [_results(pairs, np.array([match]), period, curves) for match in listed[:most]]
    return np.concatenate(results)
