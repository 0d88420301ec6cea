"""What a clean source allows: how closely its delay can be asked for, and under how much noise."""

import numpy as np
from scipy import fft

SURE = 7  # standard deviations by which the true lag beats its best rival


def lagged_products(samples):
    """The sum of s[n]·s[n + k], for each k up to half the length."""
    size = fft.next_fast_len(2 * len(samples), real=True)
    return fft.irfft(np.abs(fft.rfft(samples, size)) ** 2, size)[: len(samples) // 2]


def peak_widths(clean):
    """The half width of the autocorrelation's main peak, and the reach of its side lobes.

    It is the slope's autocorrelation, since a walk or a step is sharp however slowly it forgets.
    For a tone the half width is about a quarter of a cycle.
    """
    products = lagged_products(np.diff(clean))
    strong = 0.25 * products[0]
    half_width = max(int(np.argmax(products < strong)), 1)
    return half_width, int(np.flatnonzero(np.abs(products) >= strong)[-1]) + 1


def bearable_noise(clean, tolerance, period):
    """The deviation of white noise on both sides under which the true lag surely fits best."""
    clean = clean - clean.mean()
    products, energy = lagged_products(clean), np.r_[0, np.cumsum(clean**2)]
    lags = np.arange(tolerance, int(period / 2) + 1 if period else len(products))
    # Without a period, a rival may also be inverted.
    alike = products[lags] if period else np.abs(products[lags])
    lead = np.min((energy[-1 - lags] + energy[-1] - energy[lags]) / 2 - alike)
    # Under noise of variance v, the lead has a variance of 4·v·lead + 2·n·v².
    count = len(clean)
    return np.sqrt(max(lead, 0) * (np.sqrt(1 + count / (2 * SURE**2)) - 1) / count)
