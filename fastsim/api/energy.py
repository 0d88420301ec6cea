"""Two aligned signals: the cross-energy operator Ψ, SimilB, its kernel, and correlation.

Signals are `(time,)` or `(channels, time)`. A curve has the signals' length, so index n is time n,
with NaN where the stencil or the window does not fit or meets a gap. A window holds `window`
values and starts at n − window // 2.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..aligned import curves as aligned
from ..aligned.pair import Pair
from ..aligned.settings import suggest
from ..aligned.stencil import Scheme, Stencil
from ..data.numbers import is_single
from ..data.series import Series
from ..runtime.pool import Pool

Auto = Literal["auto"]


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _signal(data: ArrayLike, name: str, analytic: bool) -> Series:
    series = Series(data, name, allow_complex=True)
    if not checks.flag("analytic", analytic):
        return series
    if series.is_complex:
        raise ValueError(f"analytic=True needs real signals, but {name} is complex already.")
    series.refuse_transposed()
    result = series.with_samples(aligned.analytic_signal(series.read(0, series.length)))
    result.parts = 2
    if is_single(series.dtype):
        result.dtype = np.dtype(np.complex64)  # sets the result's type; the samples stay double
    return result


def _settings(x: ArrayLike, y: ArrayLike | None, **given: Any) -> dict[str, Any]:
    """The given settings, with each "auto" replaced by the suggested value."""
    if any(map(_is_auto, given.values())):
        suggested = suggest(x, y)
        given = {k: getattr(suggested, k) if _is_auto(v) else v for k, v in given.items()}
    if given["window"] is not None:
        given["window"] = checks.duration("window", given["window"])
    return given


def _prepare(
    x: ArrayLike, y: ArrayLike | None, analytic: bool, pool: Pool, **given: Any
) -> tuple[Pair, Stencil, int | None]:
    first = _signal(x, "x", analytic)
    pair = Pair(first, first if y is None else _signal(y, "y", analytic), pool)
    settings = _settings(x, y, **given)
    stencil = Stencil.checked(settings["scheme"], settings["spacing"])
    stencil.require(pair.length)
    window = settings["window"]
    if _is_auto(given["window"]):  # it was suggested for the suggested stencil, not the user's
        window = min(window, pair.length - stencil.reach)
    return pair, stencil, window


def psi(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    window: int | Auto | None = None,
    scheme: Scheme | Auto = "discrete",
    spacing: int | Auto = 1,
    dt: float = 1.0,
    analytic: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> NDArray:
    """The cross-energy operator Ψ of Boudraa et al. (2008), at every sample.

    With spacing k, `Ψd[n] = x[n]·y[n] − (x[n+k]·y[n−k] + x[n−k]·y[n+k]) / 2` (equation 10),
    divided by `(k·dt)²`. Channels, and real and imaginary parts, are summed.

    Parameters
    ----------
    x, y
        Signals of one shape. Without `y` the result is the Teager-Kaiser energy of `x`.
    window
        Return the mean of this many values.
    scheme
        `"discrete"` is Ψd[n], `"backward"` is Ψd[n−k], `"forward"` is Ψd[n+k], and
        `"symmetric"` is (Ψd[n−k] + 2·Ψd[n] + Ψd[n+k]) / 4.
    spacing
        k, in samples. More than 1 suits oversampled or noisy signals.
    dt
        The time between samples.
    analytic
        First take each signal's analytic signal, by the Hilbert transform.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    numpy.ndarray
        As long as the signals, with NaN where the stencil or window does not fit or meets a gap.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.psi([1, 3, 2, 5, 4, 0], [2, 1, 4, 3, 5, 1]).tolist()
    [nan, -1.0, 1.0, 2.0, 17.5, nan]
    """
    pool = Pool(workers, progress)
    pair, stencil, width = _prepare(
        x, y, analytic, pool, window=window, scheme=scheme, spacing=spacing
    )
    step = stencil.spacing * checks.positive("dt", dt)
    return aligned.psi_curve(pair, stencil, width or 1, 1 / step / step)


def similb(
    x: ArrayLike,
    y: ArrayLike,
    *,
    window: int | Auto | None = None,
    scheme: Scheme | Auto = "discrete",
    spacing: int | Auto = 1,
    analytic: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """SimilB as published: `√2·Σ Ψ(x,y) / Σ √(Ψ(x,x)² + Ψ(y,y)²)` (equation 16).

    It suits clean narrow-band oscillations. On noise or drift a signal's SimilB with itself is
    below 1, and SimilB can exceed 1; `similb_kernel` has neither fault. The options are `psi`'s.

    Returns
    -------
    float or numpy.ndarray
        Without a window, one value over all times but the gaps. With one, a curve like `psi`'s.

    Examples
    --------
    >>> import fastsim as fs
    >>> round(fs.similb([1, 3, 2, 5, 4, 0], [2, 1, 4, 3, 5, 1]), 6)
    0.370759
    """
    pool = Pool(workers, progress)
    pair, stencil, width = _prepare(
        x, _given(y), analytic, pool, window=window, scheme=scheme, spacing=spacing
    )
    measure = aligned.AlignedSimilB(stencil)
    return measure.overall(pair) if width is None else measure.curve(pair, width)


def similb_kernel(
    x: ArrayLike,
    y: ArrayLike,
    *,
    window: int | Auto | None = None,
    spacing: int | Auto = 1,
    analytic: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """The SimilB kernel: `√2·E(x,y) / √(E(x,x)² + E(y,y)²)`, with E the sum of slope products.

    The slope is `x[n+k] − x[n−k]`. The kernel agrees with SimilB on long sinusoids, but on every
    signal it lies in [−1, 1], is 1 for a copy, and ignores offsets. The options are `psi`'s.

    Returns
    -------
    float or numpy.ndarray
        Without a window, one value over all times but the gaps. With one, a curve like `psi`'s.

    Examples
    --------
    >>> import fastsim as fs
    >>> round(fs.similb_kernel([1, 3, 2, 5, 4, 0], [2, 1, 4, 3, 5, 1]), 6)
    0.699326
    """
    pool = Pool(workers, progress)
    pair, stencil, width = _prepare(
        x, _given(y), analytic, pool, window=window, scheme="discrete", spacing=spacing
    )
    measure = aligned.AlignedKernel(stencil)
    return measure.overall(pair) if width is None else measure.curve(pair, width)


def correlation(
    x: ArrayLike,
    y: ArrayLike,
    *,
    window: int | Auto | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Pearson's correlation, averaged over the channels. The options are `psi`'s.

    Two flat stretches give 1, and a flat one against any other gives 0.

    Returns
    -------
    float or numpy.ndarray
        Without a window, one value over all times but the gaps. With one, a curve like `psi`'s.

    Examples
    --------
    >>> import fastsim as fs
    >>> round(fs.correlation([1, 2, 3, 4], [1, 3, 2, 4]), 6)
    0.8
    """
    pair = Pair(Series(x, "x"), Series(y, "y"), Pool(workers, progress))
    width = _settings(x, y, window=window)["window"]
    if width is None:
        return aligned.overall_correlation(pair)
    return aligned.correlation_curve(pair, width)


def _given(y: ArrayLike | None) -> ArrayLike:
    if y is None:
        raise TypeError("y must be an array of numbers, not None.")
    return y
