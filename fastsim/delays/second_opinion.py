"""Weighting by coherence needs noise to weigh, and segments to average.

Short, noiseless or tonal signals lack them, so there the default method asks the plain
correlation too, and takes the better answer. It also does so for a match at lag 0.
"""

from . import methods, overlaps, weighted, weights
from .correlation import correlate
from .judge import Judge
from .methods import Estimate
from .peaks import Curve, Peak
from .student import STRONG

_FEW_SEGMENTS = 2048  # samples
_MOST_IN_TIME = 1 << 17  # samples, for the test that holds a whole overlap
_MOST_PEARSON = 1 << 27  # samples times lags
_PREDICTABLE = 1e-3  # of a signal's power, left after whitening
_ALMOST = 0.75  # of the threshold: evidence that is still worth more than the plain peak
_LONE = 20.0  # a peak's square over the mean square of its curve
_CLEAN, _EXACT = 0.98, 0.9999  # scores


def _plain_curve(curve: Curve, judge: Judge) -> Curve:
    values = next(correlate(judge.plain, [(0, 1)], curve.span, judge.pool))
    return Curve(values, curve.span, curve.searched)


def _by_plain_curve(plain: Curve, judge: Judge, *, in_time: bool) -> Estimate:
    plain_judge = Judge(judge.plain, judge.plain, judge.options, judge.pool, in_time=in_time)
    return methods.by_correlation(plain, plain_judge)


def _past_crosstalk(first: Estimate, curve: Curve, judge: Judge) -> Estimate:
    """Whitening lets faint crosstalk win at lag 0, if it fills a band that the source leaves empty.

    So a match there yields to one elsewhere that holds most of the power.
    """
    if abs(first.lag) >= 0.5 or judge.band or judge.plain[0] is judge.plain[1]:
        return first
    plain = _plain_curve(curve, judge)
    powers = abs(plain.values) ** 2
    # Hum holds much power too, but it matches at every period, and drift at every lag.
    if powers.max() < max(_LONE * powers.mean(), 4 * powers[-curve.span.low]):
        return first
    second = _by_plain_curve(plain, judge, in_time=False)
    return second if second.found and abs(second.score) > STRONG else first


def second_opinion(first: Estimate, curve: Curve, coarse: Peak, z: float, judge: Judge) -> Estimate:
    (x, y), options, pool = judge.plain, judge.options, judge.pool
    shortest = min(x.length, y.length)
    is_short, in_time = shortest < _FEW_SEGMENTS, shortest <= _MOST_IN_TIME
    can_pearson = shortest * curve.span.size <= _MOST_PEARSON and not (
        options.band and x.is_complex
    )
    is_noiseless = all(signal.unpredictable < _PREDICTABLE for signal in judge.tested) or (
        abs(first.score) > _CLEAN and first.stderr > 0.01
    )
    if first.found and not (can_pearson and (is_noiseless or is_short)):
        return _past_crosstalk(first, curve, judge)
    is_tonal = not first.found and weighted.is_mostly_tones(judge)
    if can_pearson:
        plain = overlaps.band_passed(x, y, options.band)
        second = methods.by_pearson(curve.span, Judge(plain, plain, options, pool, in_time=True))
    elif not (is_tonal or in_time):
        return first
    elif options.band:
        second = methods.by_weights(curve, coarse, weights.plain, judge)
    else:
        second = _by_plain_curve(_plain_curve(curve, judge), judge, in_time=in_time)

    agree = abs(second.lag - first.lag) <= min(2 * (second.stderr + first.stderr), 1)
    is_strong = abs(second.score) > (STRONG if second.found else _EXACT)
    if first.found:
        return second if is_strong and not (agree and first.stderr <= second.stderr) else first
    has_nothing = z < judge.threshold * (1 if is_tonal or is_short else _ALMOST)
    is_fallback = has_nothing and (second.found or is_tonal or is_short)
    return second if is_strong or is_fallback or (agree and second.found) else first
