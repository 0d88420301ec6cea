"""Made-up signals with a known truth, for demonstrations, tests and benchmarks."""

import numpy as np
from numpy.typing import NDArray

from . import checks


def planted_pattern(
    length: int, copies: int = 5, *, seed: int | None
) -> tuple[NDArray, NDArray, NDArray]:
    """A random walk that hides noisy copies of a chirp, each at its own level and scale.

    Returns the 256-sample chirp, the series, and the copies' starts in time order.
    """
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, 256)
    pattern = np.sin(2 * np.pi * (2 + 3 * time) * time) * np.sin(np.pi * time)
    room = checks.duration("length", length, len(time) * checks.count("copies", copies)) // copies
    series = rng.standard_normal(length).cumsum()
    starts = np.arange(copies) * room + rng.integers(0, room - len(time) + 1, copies)
    for start in starts:
        noisy = pattern + 0.05 * rng.standard_normal(len(time))
        series[start : start + len(time)] = series[start] + rng.uniform(5, 20) * noisy
    return pattern, series, starts


def echo(snr: float, *, seed: int | None, length: int = 65) -> tuple[NDArray, NDArray]:
    """A chirp, and 600 samples of noise that hold it 300 later at 0.7 of its size.

    This is the set-up of Boudraa et al.'s Figure 8 and Table 3. The paper does not give its pulses.

    Parameters
    ----------
    snr
        The power of the received pulse over that of the noise, in dB.
    length
        Of the pulse. The paper's two have 65 and 81 samples. All sweep the same band.

    Examples
    --------
    >>> [len(signal) for signal in echo(3, seed=0, length=81)]
    [81, 600]
    """
    if checks.duration("length", length, 2) > 300:
        raise ValueError(f"length must be at most 300, so that the echo fits, not {length}.")
    time = np.arange(length)
    pulse = np.sin(2 * np.pi * (0.05 + 0.16 / (length - 1) * time) * time)
    deviation = 0.7 * pulse.std() * 10 ** (-checks.number("snr", snr) / 20)
    received = deviation * np.random.default_rng(seed).standard_normal(600)
    received[300 : 300 + len(pulse)] += 0.7 * pulse
    return pulse, received


def cbf(per_class: int, *, seed: int | None) -> tuple[NDArray, NDArray]:
    """Saito's Cylinder-Bell-Funnel series, by Boudraa et al.'s equation 18.

    Each is unit noise plus one event of height about 6, at a random place and of a random width:
    a plateau (cylinder), a rising ramp (bell) or a falling one (funnel).

    Returns
    -------
    X : numpy.ndarray
        `(3 * per_class, 128)`, not normalised, class by class.
    labels : numpy.ndarray
        0 for a cylinder, 1 for a bell and 2 for a funnel.

    Examples
    --------
    >>> X, labels = cbf(2, seed=0)
    >>> X.shape, labels.tolist()
    ((6, 128), [0, 0, 1, 1, 2, 2])
    """
    labels = np.repeat(np.arange(3), checks.count("per_class", per_class))
    rng, column = np.random.default_rng(seed), (len(labels), 1)
    start = rng.integers(16, 32, column, endpoint=True)
    width = rng.integers(32, 96, column, endpoint=True)
    height = 6 + rng.standard_normal(column)
    ramp = (np.arange(1, 129) - start) / width  # time counts from 1, so the latest end is 128
    shape = np.choose(labels[:, None], [np.ones_like(ramp), ramp, 1 - ramp])
    event = height * shape * ((ramp >= 0) & (ramp <= 1))
    return event + rng.standard_normal(event.shape), labels


def three_shapes() -> tuple[NDArray, NDArray, NDArray]:
    """A late hump, a centred hump and a zigzag, in the manner of Boudraa et al.'s Figure 1.

    The first and the last have the same Euclidean distance and correlation to the middle one, but
    not the same SimilB. The paper does not list its samples, so these values are not its Table 1's.

    Examples
    --------
    >>> import fastsim as fs
    >>> f1, f2, f3 = three_shapes()
    >>> fs.distance(f2, f1) == fs.distance(f2, f3), fs.similb(f2, f1) == fs.similb(f2, f3)
    (True, False)
    """
    late = np.array([1, 1, 1.5, 2, 2.5, 3, 4, 4.5, 4, 3])
    centred = np.array([1, 2, 3, 4, 4.5, 4.5, 4, 3, 2, 1])
    # Swapping mirrored samples leaves the centred hump as it is, so a measure that is blind to
    # the order of time cannot see the swap.
    return late, centred, late[[0, 8, 2, 6, 4, 5, 3, 7, 1, 9]]


def crossing_chirps(*, phase: float = 0.0) -> tuple[NDArray, NDArray]:
    """A rising and a falling chirp whose frequencies meet at sample 125 of 250.

    They sweep between 0 and 0.25 cycles a sample, after Boudraa et al.'s Figure 4.

    Parameters
    ----------
    phase
        How far the second leads the first at the crossing, in radians. The paper does not say,
        yet SimilB peaks there only if they are in phase.

    Examples
    --------
    >>> rising, falling = crossing_chirps()
    >>> float(rising[125]), float(falling[125])
    (1.0, 1.0)
    """
    time = np.arange(250) - 125
    carrier, sweep = 2 * np.pi * 0.125 * time, np.pi * 0.001 * time**2
    return np.cos(carrier + sweep), np.cos(carrier - sweep + checks.number("phase", phase))


def discontinuity() -> tuple[NDArray, NDArray]:
    """Two sinusoids of 500 samples that differ only at sample 200, where the second jumps by 5.

    This follows Boudraa et al.'s Figure 7. The period of 50 samples and the jump's size are ours.

    Examples
    --------
    >>> smooth, broken = discontinuity()
    >>> np.flatnonzero(smooth != broken).tolist()
    [200]
    """
    smooth = np.sin(2 * np.pi * np.arange(500) / 50)
    broken = smooth.copy()
    broken[200] += 5
    return smooth, broken
