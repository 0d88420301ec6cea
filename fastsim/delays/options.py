"""What a delay estimate is asked to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..engine import checks
from ..engine.series import Series
from ..measures.stencil import Stencil
from .lag_range import LagRange, all_lags
from .peaks import REACH
from .signals import Signal
from .spectra import SHORT, Band, segment_size

Method = Literal["coherence", "cc", "phat", "scot", "psi", "similb"]
Polarity = Literal["auto", "positive", "negative"]
_METHODS, _POLARITIES = get_args(Method), get_args(Polarity)


@dataclass(frozen=True)
class Options:
    method: Method
    limits: LagRange | None
    band: Band | None
    polarity: Polarity
    stencil: Stencil

    def searched(self, x: Series | Signal, y: Series | Signal) -> LagRange:
        possible = all_lags(x, y)
        searched = possible.within(self.limits) if self.limits else possible
        if searched.size < 1:
            raise ValueError(
                f"max_lag allows only lags {tuple(self.limits or ())}, at which the signals do not "
                f"overlap. They do from {possible.low} to {possible.high}."
            )
        return searched

    @property
    def whitens(self) -> bool:
        return self.method in ("coherence", "phat", "scot") or (
            self.method == "cc" and bool(self.band)
        )

    def by_spectra(self, x: Signal, y: Signal) -> bool:
        """Whether the estimate starts from the cross-correlation."""
        if self.method == "coherence":
            return min(x.length, y.length) >= SHORT or bool(self.band and x.is_complex)
        return self.method not in ("psi", "similb")

    def span(self, x: Signal, y: Signal) -> LagRange:
        """The searched lags, and a margin to filter, interpolate and look for higher peaks in."""
        if not self.limits:
            return all_lags(x, y)
        margin = REACH
        if self.whitens:
            margin = max(segment_size(min(x.length, y.length), self.band), 2 * margin)
        return self.searched(x, y).widened(margin).within(all_lags(x, y))


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be a (low, high) pair, not {value!r}.")
    return value[0], value[1]


def _limits(max_lag: Any, max_seconds: Any, rate: float | None) -> LagRange | None:
    if max_seconds is not None:
        if max_lag is not None:
            raise ValueError("Give max_lag or max_seconds, not both.")
        if rate is None:
            raise ValueError(f"max_seconds={max_seconds} needs rate, the samples a second.")
        if np.ndim(max_seconds) == 0:
            max_seconds = -checks.number("max_seconds", max_seconds, 0), max_seconds
        first, last = (
            checks.number("max_seconds", v) * rate for v in _pair("max_seconds", max_seconds)
        )
        limits = LagRange(math.floor(first + 1e-9), math.ceil(last - 1e-9))
    elif max_lag is None:
        return None
    elif np.ndim(max_lag) == 0:
        limits = LagRange(0, 0).widened(checks.duration("max_lag", max_lag, 0))
    else:
        limits = LagRange(
            *(checks.duration("max_lag", v, -math.inf) for v in _pair("max_lag", max_lag))
        )
    if limits.size < 1:
        name, value = ("max_lag", max_lag) if max_seconds is None else ("max_seconds", max_seconds)
        raise ValueError(f"{name} must be (low, high) with low ≤ high, not {value}.")
    return limits


def _band(band: Any, rate: float | None, is_complex: bool) -> Band | None:
    if band is None:
        return None
    if rate is None:
        raise ValueError(f"band={band} is in Hz, and needs rate, the samples a second.")
    low, high = (checks.number("band", edge) for edge in _pair("band", band))
    least = -rate / 2 if is_complex else 0
    if not least <= low < high <= rate / 2:
        raise ValueError(
            f"band must have {least:g} ≤ low < high ≤ {rate / 2:g} Hz, half the rate; not {band}."
        )
    return low / rate, high / rate


def checked_options(
    series: Sequence[Series],
    method: Method = "coherence",
    max_lag: Any = None,
    rate: float | None = None,
    max_seconds: Any = None,
    band: Any = None,
    polarity: Polarity = "auto",
    **stencil: Any,
) -> Options:
    checks.choice("method", method, _METHODS)
    checks.choice("polarity", polarity, _POLARITIES)
    for name in stencil:
        if name not in ("scheme", "spacing"):
            raise TypeError(f"A delay has no option {name!r}.")
        if method not in ("psi", "similb"):
            raise TypeError(f'{name} belongs to the methods psi and similb, not to "{method}".')
    if rate is not None:
        rate = checks.positive("rate", rate)
    return Options(
        method,
        _limits(max_lag, max_seconds, rate),
        _band(band, rate, series[0].parts == 2),
        polarity,
        Stencil.checked(stencil.get("scheme", "discrete"), stencil.get("spacing", 1)),
    )
