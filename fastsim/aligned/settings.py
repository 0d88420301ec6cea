"""Choosing the window, scheme and spacing of the energy measures from the signals."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.series import Series
from ..simd import fft, scaling
from .stencil import Scheme, Stencil

Floats = NDArray[np.float64]

# The most that is read of a signal, whatever its length.
SEGMENT_LENGTH = 32_768
SEGMENT_COUNT = 8

# In a shorter signal there are too few bins to tell a peak from its floor.
SHORTEST_SPECTRUM = 16
# With fewer cycles in a segment, an oscillation cannot be told from a trend.
FEWEST_CYCLES = 3
# The bins that the Hann taper spreads a tone over, on each side of its peak.
LOBE = 2
# How many times a peak must exceed the median power at higher and at lower frequencies. Chance
# peaks of white noise fail the first test, and those of a drifting signal the second.
OVER_HIGHER = 25.0
OVER_LOWER = 16.0
# Variation below this fraction of a signal's magnitude is rounding error, which can be periodic.
ROUNDING = 1e-14

# Ψ(x, x) is "often" negative above this fraction of the samples.
OFTEN = 0.01
# Boudraa et al.'s window, for signals with no time scale of their own.
DEFAULT_WINDOW = 17


@dataclass(frozen=True)
class Settings:
    """Settings for the energy measures, as chosen by `suggest`.

    Attributes
    ----------
    window : int
        The number of values of Ψ in a window. It is odd, so that the window is centred.
    scheme : {"discrete", "backward", "forward", "symmetric"}
        The discretisation of Ψ.
    spacing : int
        The distance in samples between the points of the stencil.
    reason : str
        Why these were chosen, in one line.
    """

    window: int
    scheme: Scheme
    spacing: int
    reason: str


def suggest(x: ArrayLike, y: ArrayLike | None = None) -> Settings:
    """Choose the window, scheme and spacing that ``"auto"`` stands for.

    With P the period of the strongest spectral peak that clears the noise around it, the spacing
    is P/4, where a tone's Ψ is largest, and the window is 2P. The scheme is ``"symmetric"``, which
    smooths Ψ, if Ψ(x, x) is negative at over 1% of the samples, and ``"discrete"`` otherwise.
    Signals without such a peak get a spacing of 1 and a window of 17. All three are reduced to
    fit a short signal.

    Parameters
    ----------
    x, y : array_like, shape (time,) or (channels, time)
        Real or complex signals of at least 3 samples. NaN and inf are gaps. Each is analysed
        alone: tuning to their similarity would favour false matches. If their periods differ,
        the shorter sets the spacing and the longer the window.

    Returns
    -------
    Settings
        The ``window``, ``scheme`` and ``spacing``, and the ``reason`` for them.

    Raises
    ------
    ValueError
        If a signal has fewer than 3 samples.

    Notes
    -----
    At most 8 evenly spread segments of 32,768 samples are read from each signal, so the cost is
    bounded. A period is found only if about three cycles fit in the signal and in a segment.

    Examples
    --------
    >>> import numpy as np
    >>> import fastsim as fs
    >>> settings = fs.suggest(np.sin(2 * np.pi * np.arange(2000) / 40))
    >>> settings.window, settings.scheme, settings.spacing
    (81, 'discrete', 10)
    """
    given = {"x": x} if y is None else {"x": x, "y": y}
    signals = [_checked(values, name) for name, values in given.items()]
    length = min(signal.length for signal in signals)
    raw = [_segments(signal) for signal in signals]

    periods = [period for period in map(_dominant_period, raw) if period is not None]
    if periods:
        # A quarter of the longer period could be half of the shorter, where its Ψ vanishes.
        spacing, window = round(min(periods) / 4), round(2 * max(periods))
        found = f"dominant period {' and '.join(dict.fromkeys(f'{p:.1f}' for p in periods))}"
    else:
        spacing, window = 1, DEFAULT_WINDOW
        found = "no period stands above the noise"

    # The widest stencil covers 4 spacings. It gets at most half of the signal, and the window
    # about half of the rest, so that the window has room to slide.
    fitted_spacing = max(1, min(spacing, length // 8))
    negative = max(_negative_fraction(segments, fitted_spacing) for segments in raw)
    stencil = Stencil(
        "symmetric" if negative > OFTEN and length >= 8 else "discrete", fitted_spacing
    )
    energies = length - stencil.reach
    fitted_window = min(window, energies // 2) | 1

    reason = f"{found}; self-energy is negative at {negative:.1%} of the samples"
    if fitted_window < window or fitted_spacing < spacing:
        reason += f"; reduced to fit {length} samples"
    return Settings(fitted_window, stencil.scheme, stencil.spacing, reason)


def _checked(values: ArrayLike, name: str) -> Series:
    signal = Series(values, name, allow_complex=True)
    signal.refuse_transposed()
    if signal.length < 3:
        raise ValueError(f"{name} has length {signal.length}; pass at least 3 samples")
    return signal


def _segments(signal: Series) -> list[Floats]:
    """Evenly spread segments of one length."""
    size = min(signal.length, SEGMENT_LENGTH)
    count = min(SEGMENT_COUNT, -(-signal.length // size))
    starts = np.linspace(0, signal.length - size, count, dtype=np.int64).tolist()
    return [signal.read(start, start + size) for start in starts]


def _cleaned(raw: Floats) -> Floats | None:
    """A copy without gaps, spikes, offset or slope, at unit power; None if nothing is left."""
    time = np.arange(raw.shape[1]) - (raw.shape[1] - 1) / 2
    rows = np.zeros(raw.shape)
    for row, values in zip(rows, raw, strict=True):
        valid = np.isfinite(values)
        if valid.any():
            # Quartered, so that differences of the largest floats stay finite.
            row[:] = np.interp(time, time[valid], _without_spikes(values[valid] / 4))

    # One scale serves all rows, because Ψ weights the channels by their energy too.
    magnitude = np.abs(rows).max()
    if magnitude == 0:
        return None
    rows /= magnitude
    rows -= rows.mean(axis=1, keepdims=True)
    rows -= (rows * time).sum(axis=1, keepdims=True) / (time**2).sum() * time
    deviation = rows.std()
    return rows / deviation if deviation > ROUNDING else None


def _without_spikes(values: Floats) -> Floats:
    """Clip far outliers: a spike's flat spectrum would bury every peak."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    span = high - low
    return np.clip(values, low - span, high + span) if span > 0 else values


def _dominant_period(raw: list[Floats]) -> float | None:
    """The period, in samples, of the strongest peak that clears its floor, if there is one."""
    segments = [segment for segment in map(_cleaned, raw) if segment is not None]
    if not segments or (size := segments[0].shape[1]) < SHORTEST_SPECTRUM:
        return None
    taper = np.hanning(size)
    power = np.zeros(size // 2 + 1)
    for segment in segments:
        power += (np.abs(fft.forward(segment * taper)) ** 2).sum(axis=0)

    # One candidate a half octave: drift may be stronger than the tone that rides on it.
    steps = int(2 * np.log2(power.size))
    edges = np.unique(np.geomspace(FEWEST_CYCLES, power.size, steps).round().astype(int))
    candidates = [int(low + power[low:high].argmax()) for low, high in pairwise(edges)]
    for peak in sorted(candidates, key=lambda peak: -power[peak]):
        if _stands_out(power, peak):
            # The lobe's centre of mass places a tone between two bins.
            lobe = np.arange(peak - LOBE, min(peak + LOBE + 1, power.size))
            return float(size / np.average(lobe, weights=power[lobe]))
    return None


def _stands_out(power: Floats, peak: int) -> bool:
    """Whether a bin is well above the spectrum on both of its sides."""
    lower = power[1 : peak - LOBE + 1]
    # Near the Nyquist frequency, the top 16 bins stand in for the higher side.
    higher = power[max(0, min(peak + LOBE + 1, power.size - 16)) : 4 * peak + 32]
    return bool(power[peak] > max(OVER_LOWER * np.median(lower), OVER_HIGHER * np.median(higher)))


def _negative_fraction(segments: list[Floats], spacing: int) -> float:
    """The fraction of samples at which Ψ(x, x) is negative, offset and all."""
    stencil = Stencil("discrete", spacing)
    scaled = (rows / (scaling.peak(rows) or 1) for rows in segments)
    energies = np.concatenate([stencil.psi(rows, rows) for rows in scaled])
    defined = energies[~np.isnan(energies)]
    return float(np.mean(defined < -ROUNDING)) if len(defined) else 0.0
