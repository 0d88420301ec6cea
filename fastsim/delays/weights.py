"""How much each frequency counts, under the methods that weight the cross-spectrum."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..jit import coherence, welch
from .evidence import turn
from .peaks import Peak
from .spectra import Spectra, band_mask

Weighting = Callable[[Spectra, Peak], NDArray]


def coherent(spectra: Spectra, peak: Peak) -> NDArray:
    bins = len(spectra.colour)
    out = np.empty(bins)
    work = np.empty((coherence.ROWS, bins)), np.empty((coherence.ROWS - 1, 3 * bins + 1))
    coherence.likelihood_weights(
        spectra.sums, spectra.count, turn(spectra, peak), spectra.levels, work, out
    )
    return out


def scot(spectra: Spectra, peak: Peak) -> NDArray:
    return spectra.levels[welch.FLAT]


def phat(spectra: Spectra, peak: Peak) -> NDArray:
    """1 / |cross-spectrum|, held back where averaging has left only noise to blow up."""
    size = np.hypot(spectra.sums[welch.REAL], spectra.sums[welch.IMAGINARY])
    agreement = size / (np.sqrt(spectra.sums[welch.XX] * spectra.sums[welch.YY]) + 1e-300)
    return spectra.levels[welch.FLAT] / np.maximum(agreement, 0.5)


def in_band(spectra: Spectra) -> NDArray:
    """Undoes the whitening inside the band."""
    return band_mask(spectra.size, spectra.is_complex, spectra.band) / spectra.colour


def plain(spectra: Spectra, peak: Peak) -> NDArray:
    return in_band(spectra)
