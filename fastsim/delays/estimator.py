"""From signals and options to an estimate for each pair."""

from collections.abc import Iterator, Sequence

from ..engine.pool import Pool
from ..engine.series import Series
from . import methods, overlaps, weighted, weights
from .correlation import correlate
from .judge import Judge
from .lag_range import LagRange, new_curve
from .methods import Estimate
from .options import Options
from .peaks import Curve
from .second_opinion import second_opinion
from .signals import Signal

_SURELY_FITS = 1 << 24  # lags
_WEIGHTINGS = {
    "coherence": weights.coherent,
    "phat": weights.phat,
    "scot": weights.scot,
    "cc": weights.plain,
}


def estimate_pairs(
    series: Sequence[Series], pairs: Sequence[tuple[int, int]], options: Options, pool: Pool
) -> Iterator[Estimate]:
    """Each pair's delay. Each series is prepared and transformed once, whatever it meets."""
    for i, j in pairs:
        if (searched := options.searched(series[i], series[j])).size > _SURELY_FITS:
            new_curve(searched, float)  # raises before any work is done
    signals = [Signal(each, pool) for each in series]
    estimates = _estimates(signals, pairs, options, pool)
    if options.method != "coherence":
        return estimates
    calm = [signal.despiked(pool) for signal in signals]

    def without_spikes(i: int, j: int, estimate: Estimate) -> Estimate:
        """Two spikes always match each other, so they count only if nothing else does."""
        if calm[i] is signals[i] and calm[j] is signals[j]:
            return estimate
        other = next(_estimates([calm[i], calm[j]], [(0, 1)], options, pool))
        return other if other.found else estimate

    return (without_spikes(*pair, each) for pair, each in zip(pairs, estimates, strict=True))


def _estimates(
    signals: Sequence[Signal], pairs: Sequence[tuple[int, int]], options: Options, pool: Pool
) -> Iterator[Estimate]:
    usable = [(i, j) for i, j in pairs if signals[i].deviation and signals[j].deviation]
    spans = {(i, j): options.span(signals[i], signals[j]) for i, j in usable}
    spectral = dict.fromkeys(
        (i, j) for i, j in usable if options.by_spectra(signals[i], signals[j])
    )
    if spectral:
        tested = [s.whitened() if options.whitens and s.deviation else s for s in signals]
        lows, highs = zip(*[spans[pair] for pair in spectral], strict=True)
        whole = LagRange(min(lows), max(highs))
        curves = correlate(tested, list(spectral), whole, pool)
    for i, j in pairs:
        plain = signals[i], signals[j]
        if (i, j) not in spans:
            yield methods.nothing(options.searched(*plain))
        elif (i, j) in spectral:
            judge = Judge(plain, (tested[i], tested[j]), options, pool)
            yield _by_spectra(
                Curve(next(curves)[whole.part(spans[i, j])], spans[i, j], judge.searched), judge
            )
        else:
            judge = Judge(overlaps.band_passed(*plain, options.band), plain, options, pool)
            method = methods.by_pearson if options.method == "coherence" else methods.by_energy
            yield method(spans[i, j], judge)


def _by_spectra(curve: Curve, judge: Judge) -> Estimate:
    method = judge.options.method
    if not judge.options.whitens:
        return methods.by_correlation(curve, judge)
    coarse, z = weighted.coarse_peak(curve, judge)
    estimate = methods.by_weights(curve, coarse, _WEIGHTINGS[method], judge)
    return second_opinion(estimate, curve, coarse, z, judge) if method == "coherence" else estimate
