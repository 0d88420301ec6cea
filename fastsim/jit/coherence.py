"""The maximum-likelihood weights, from the coherence in bands of several widths."""

from numpy.typing import NDArray

from .compiler import inline, kernel
from .lanes import add, maximum, minimum, sqrt, where
from .welch import FLAT, FRESH, IMAGINARY, REAL, REDUNDANCY

_SIGNIFICANT = 12.0  # times the chance level of a band's squared coherence
_TRUSTED = 0.3  # squared coherence: the cap that keeps one band from outvoting all others
_ECHOES = 1.5  # times the chance level of the power that is out of phase
_FIRST_REACH, _ECHO_REACH, _MOST_REACH = 2, 22, 1822  # bins on each side

_RE, _IM, _FREE, _SQUARED = range(4)
ROWS = 4


@kernel
def _running_sums(bins: NDArray, sums: NDArray) -> None:
    """The sums of the free bins before each one, with as many steady values on each side."""
    size, real, imaginary, count = bins.shape[1], 0.0, 0.0, 0.0
    for i in range(size):
        free = bins[_FREE, i]
        real, imaginary = real + free * bins[_RE, i], imaginary + free * bins[_IM, i]
        count, at = count + free, size + 1 + i
        sums[_RE, at], sums[_IM, at], sums[_FREE, at] = real, imaginary, count
    for row in range(_SQUARED):
        after, total = sums[row, 2 * size :], sums[row, 2 * size]
        for i in range(size + 1):
            sums[row, i], after[i] = 0.0, total


@inline
def _band_edges(sums: NDArray, row: int, reach: int) -> tuple[NDArray, NDArray]:
    """The running sums just above and below the band round each bin."""
    size = sums.shape[1] // 3
    return sums[row, size + 1 + reach :], sums[row, size - reach :]


@kernel
def _take_bands(
    bins: NDArray, sums: NDArray, reach: int, level: float, chance: float, take: bool
) -> float:
    """Count the free bins whose band differs from `level` beyond `chance`. If they are to be
    taken, they get that band's squared coherence."""
    (re_high, re_low), (im_high, im_low) = (
        _band_edges(sums, _RE, reach),
        _band_edges(sums, _IM, reach),
    )
    (high, low), found = _band_edges(sums, _FREE, reach), 0.0
    for i in range(bins.shape[1]):
        count = maximum(high[i] - low[i], 1.0)
        real, imaginary = re_high[i] - re_low[i] - level * count, im_high[i] - im_low[i]
        power = real * real + imaginary * imaginary
        stands_out = where(power > chance * count, bins[_FREE, i], 0.0)
        found = add(found, stands_out)
        if take:
            bins[_SQUARED, i] += stands_out * minimum(power / (count * count), _TRUSTED)
            bins[_FREE, i] -= stands_out
    return found


@inline
def _wider(reach: int, size: int) -> int:
    """The reach of a band three times as wide, or else of one that holds all bins."""
    return 3 * reach + 1 if 6 * reach + 3 < size and reach < _MOST_REACH else size


@kernel
def likelihood_weights(
    welch: NDArray, count: int, turn: NDArray, levels: NDArray, work: tuple, out: NDArray
) -> None:
    """γ / (1 − γ²) on the whitened cross-spectrum of `count` segments, without tones.

    Each bin takes the coherence γ of the narrowest band round it in which that is beyond chance.
    Bins leave the wider bands once they have a value, so a strong band lends its neighbours none.
    `work` is (ROWS, bins) and (ROWS − 1, 3·bins + 1).
    """
    (bins, sums), size, chance = work, len(out), _SIGNIFICANT * REDUNDANCY / count
    for i in range(size):
        out[i] = levels[FLAT, i] * levels[FRESH, i]
        cross = complex(welch[REAL, i] * out[i], welch[IMAGINARY, i] * out[i]) * turn[i]
        bins[_RE, i], bins[_IM, i] = cross.real, cross.imag
        bins[_FREE, i], bins[_SQUARED, i] = out[i] > 0.0, 0.0
    _running_sums(bins, sums)
    free, scatter, reach = sums[_FREE, -1], 0.0, min(_ECHO_REACH, size)
    # Echoes are coherent too, but at any phase, so under them γ says nothing of the direct path.
    (re_high, re_low), (im_high, im_low) = (
        _band_edges(sums, _RE, reach),
        _band_edges(sums, _IM, reach),
    )
    for i in range(size):
        real, imaginary = re_high[i] - re_low[i], im_high[i] - im_low[i]
        across = bins[_IM, i] * real - bins[_RE, i] * imaginary
        scatter = add(scatter, across * across / (real * real + imaginary * imaginary + 1e-300))
    if 2 * count * scatter > _ECHOES * free:
        return
    # The first pass asks whether any band differs from the rest. If none does, all weigh the same.
    for take in (False, True):
        level = 0.0 if take else sums[_RE, -1] / maximum(free, 1.0)
        found, reach, last = 0.0, min(_FIRST_REACH, size), 0
        while last < size:
            more = _take_bands(bins, sums, reach, level, chance, take)
            found, reach, last = found + more, _wider(reach, size), reach
            if take and more:
                _running_sums(bins, sums)
        if not found:
            return
    for i in range(size):
        out[i] *= sqrt(bins[_SQUARED, i]) / (1.0 - bins[_SQUARED, i])
