"""How much each frequency counts, under the methods that weight the cross-spectrum."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..jit import welch
from .evidence import turn
from .peaks import Peak
from .spectra import REDUNDANCY, Spectra, band_mask

Weighting = Callable[[Spectra, Peak], NDArray]

_SIGNIFICANT = 12.0  # times the chance level of a band's squared coherence
_TRUSTED = 0.3  # squared coherence: the cap that keeps one band from outvoting all others
_ECHOES = 1.5  # times the chance level of the power that is out of phase
_WIDTHS = 5, 15, 45, 135, 405, 1215, 3645


def _box(values: NDArray, used: NDArray, width: int) -> tuple[NDArray, NDArray]:
    sums, counts = np.empty_like(values), np.empty(len(values))
    welch.band_sums(values, used, width, sums, counts)
    return sums, counts


def coherent(spectra: Spectra, peak: Peak) -> NDArray:
    """The maximum-likelihood weights γ / (1 − γ²) on the whitened cross-spectrum, without tones.

    Each bin takes the coherence γ of the narrowest band round it in which that is beyond chance.
    Bins leave the wider bands once they have a value, so a strong band lends its neighbours none.
    """
    whitening = spectra.levels[welch.FLAT] * spectra.levels[welch.FRESH]
    cross = (
        (spectra.sums[welch.REAL] + 1j * spectra.sums[welch.IMAGINARY])
        * turn(spectra, peak)
        * whitening
    )
    free, squared = whitening > 0, np.zeros(len(cross))
    widths = [*(width for width in _WIDTHS if width < len(cross)), 2 * len(cross)]

    def stands_out(values: NDArray, width: int) -> tuple[NDArray, NDArray]:
        sums, bins = _box(values, free, width)
        power = sums.real**2 + sums.imag**2
        return free & (power > _SIGNIFICANT * REDUNDANCY * bins / spectra.count), power / bins**2

    # Echoes are coherent too, but at any phase, so under them γ says nothing of the direct path.
    local = _box(cross, free, _WIDTHS[2])[0]
    scatter = (cross * local.conj()).imag / (np.abs(local) + 1e-300)
    echoes = 2 * spectra.count * (scatter @ scatter) > _ECHOES * free.sum()
    uneven = cross - cross.real.sum() / max(free.sum(), 1)
    if echoes or not any(stands_out(uneven, width)[0].any() for width in widths):
        return whitening
    for width in widths:
        taken, values = stands_out(cross, width)
        squared[taken] = np.minimum(values[taken], _TRUSTED)
        free &= ~taken
    return whitening * (np.sqrt(squared) / (1 - squared) if squared.any() else 1.0)


def scot(spectra: Spectra, peak: Peak) -> NDArray:
    return spectra.levels[welch.FLAT]


def phat(spectra: Spectra, peak: Peak) -> NDArray:
    """1 / |cross-spectrum|, held back where averaging has left only noise to blow up."""
    size = np.hypot(spectra.sums[welch.REAL], spectra.sums[welch.IMAGINARY])
    coherence = size / (np.sqrt(spectra.sums[welch.XX] * spectra.sums[welch.YY]) + 1e-300)
    return spectra.levels[welch.FLAT] / np.maximum(coherence, 0.5)


def in_band(spectra: Spectra) -> NDArray:
    """Undoes the whitening inside the band."""
    return band_mask(spectra.size, spectra.is_complex, spectra.band) / spectra.colour


def plain(spectra: Spectra, peak: Peak) -> NDArray:
    return in_band(spectra)
