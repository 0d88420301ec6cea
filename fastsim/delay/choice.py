"""Step 5, choose: which proposals to judge, which match is the best, and whether it is found."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.compiler import inline, kernel
from . import scoring

LEAD = 3.0
"""The log odds by which a match must beat its neighbouring lobes, and any rival."""
RIVAL = 0.6
"""The share of a curve's highest peak that another must reach to be worth judging."""
_AS_GOOD = 0.85  # of the best score
_LEAST_ERROR = 1e-4  # samples
_PROMISING = 0.9  # a score


@kernel
def rate(
    matches: NDArray, chance: NDArray, enough: NDArray, is_lone: NDArray, low: int, high: int
) -> None:
    """Score each match, and put it to the part of the test that asks nothing of its rivals."""
    for index in range(len(matches)):
        match = matches[index]
        # Where no other peak comes near, the signals hold nothing else that could match.
        overlap = max(match.count / enough[index], match.is_alone * match.count / 32)
        match.score = scoring.score(match, chance[index], overlap, not is_lone[index])
        # Samples that are held line up best at a whole number of holds.
        match.stderr = np.hypot(match.stderr, max(match.hold / 3, _LEAST_ERROR))
        match.blur = max(match.blur, 1.5 * match.hold)
        doubt = min(2 * match.stderr, match.width / 2)
        match.has_moved = abs(match.lag - match.cut) > 0.6 + doubt / 4 and match.score > 0.5
        match.is_within = low - 0.5 - doubt <= match.lag <= high + 0.5 + doubt
        is_peak = match.is_within and match.lead >= 0
        # Of two that are equal but for their sign, the upright one is taken.
        match.rank = (match.score if is_peak else min(match.score, 0.9)) * (1 + 0.01 * match.sign)
        match.found = is_peak and match.score >= 1 and match.lead >= LEAD and match.stderr < np.inf


@kernel
def next_proposals(
    peaks: NDArray,
    ranks: NDArray,
    every: bool,
    fallback: tuple[float, float],
    matches: NDArray,
    progress: NDArray,
    which: NDArray,
    fresh: NDArray,
    judged: int,
) -> int:
    """File the `fresh` matches that were `judged`, and start each pair's next. Return how many.

    `peaks` is by pair, curve and rank. `progress` counts each pair's peaks tried, and its matches.
    Unless `every` peak is wanted, lesser ones are judged only where they could rival a match.
    """
    for index in range(judged):
        matches[which[index], progress[which[index], 1]] = fresh[index]
        progress[which[index], 1] += 1
    count, curves = 0, peaks.shape[1]
    for pair in range(len(peaks)):
        known = matches[pair, : progress[pair, 1]]
        while progress[pair, 0] < curves * ranks[pair]:
            rank, curve = divmod(progress[pair, 0], curves)
            progress[pair, 0] += 1
            peak, is_new = peaks[pair, curve, rank], True
            for index in range(len(known)):
                match = known[index]
                is_new &= abs(peak.lag - match.proposed) >= 1
                # A match that is found has already beaten its side lobes.
                reach = max(match.width, match.blur * match.found) * (match.score >= _PROMISING)
                is_new &= abs(peak.lag - match.lag) >= reach
            is_high = abs(peak.height) > RIVAL * abs(peaks[pair, curve, 0].height)
            if peak.height and is_new and (every or is_high):
                lag, sign = peak.lag, np.sign(peak.height)
            elif progress[pair, 0] == curves and not len(known):
                lag, sign = fallback
            else:
                continue
            which[count], match = pair, fresh[count]
            match.proposed, match.lag, match.sign = lag, lag, sign
            match.is_alone = abs(peaks[pair, curve, -1].height) < 0.4 * abs(peak.height)
            count += 1
            break
    return count


@inline
def is_same(weaker: np.void, stronger: np.void, shift: float = 0.0) -> bool:
    """Whether a match lies on another's peak, or has too narrow a band to tell the two apart."""
    return abs(weaker["lag"] - stronger["lag"] - shift) < max(
        weaker["width"], stronger["width"], weaker["blur"]
    )


@kernel
def choose(
    peaks: NDArray,
    matches: NDArray,
    progress: NDArray,
    chance: NDArray,
    is_limited: bool,
    zero: float,
    out: NDArray,
) -> None:
    """Each pair's best match, which stays `found` only if no other is about as good."""
    for pair in range(len(out)):
        known, strongest, loudest, slot = matches[pair, : progress[pair, 1]], 0.0, 0.0, 0
        for index in range(len(known)):
            loudest = max(loudest, known[index].product * (known[index].echo > 0.9))
            strongest = max(strongest, known[index].plain * (known[index].evidence > chance[pair]))
        for index in range(len(known)):
            # Flattening lets faint crosstalk win at lag 0, in a band that the source leaves empty.
            match = known[index]
            if abs(match.lag - zero) < 0.5 and strongest > max(0.8, 2 * match.plain):
                match.rank = min(match.rank, 0.5)
            # A faint echo of a pulse is clean too, on an overlap that leaves the stronger one out.
            if match.evidence < chance[pair] and match.echo > 0.9 and match.product < 0.8 * loudest:
                match.rank = min(match.rank, 0.9 * match.product / loudest)
            slot = index if match.rank > known[slot].rank else slot
        out[pair] = known[slot]
        best = out[pair]
        for index in range(len(known)):
            rival = known[index]
            if not is_same(rival, best):
                lead = (best.rank - rival.rank) * chance[pair]
                best.found &= rival.rank < _AS_GOOD * best.rank and lead > LEAD
                # A narrow band may fit anywhere near a far better match that is beyond the limits.
                if rival.score > 3 * best.score:
                    best.found &= best.blur < 3 * rival.blur or rival.is_within
                # Short of ample evidence, it must also leave far less of the signals unexplained.
                is_alike = rival.rank > 0.5 and (rival.loud > 0.6 or rival.plain > best.plain)
                if is_alike and best.evidence < 3 * chance[pair]:
                    best.found &= 1 - rival.plain > min(2 * (1 - best.plain), 0.1)
        second = 0.0  # the most that a curve's second peak reaches of its first
        for curve in range(peaks.shape[1] if peaks.shape[2] > 1 else 0):
            first = abs(peaks[pair, curve, 0].height)
            second = max(second, abs(peaks[pair, curve, 1].height) / first if first else 0.0)
        is_beyond = best.evidence >= chance[pair]
        # Where the limits hide the repeats, they still show as lines, which leave little freedom.
        has_lines = is_limited and best.freedom * best.blur < 1.2 * best.count
        is_one_pulse = best.loud > 0.9 and best.evidence < 4 and best.lead > 10 * LEAD
        is_doubtful = second > RIVAL or not best.found
        if is_beyond:
            best.may_repeat = is_doubtful or has_lines
        else:
            best.may_repeat = best.plain > 0.7 and (is_doubtful or not is_one_pulse)
        best.has_rivals = second > RIVAL and best.score >= _PROMISING
