"""What a delay estimate is asked to do."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from .. import checks
from ..aligned.stencil import Stencil
from ..data.timeline import NO_CLOCK
from .lag_range import LagRange, all_lags
from .spectra import Band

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
    zero: float = 0
    """The lag that is preferred among equals. It is not 0 for excerpts that start apart."""

    def searched(self, x_length: int, y_length: int) -> LagRange:
        possible = all_lags(x_length, y_length)
        searched = possible.within(self.limits) if self.limits else possible
        if searched.size < 1:
            limit = f"below {searched.low}" if searched.low > 0 else f"above {searched.high}"
            raise ValueError(
                f"max_lag leaves no overlap: it allows no lag {limit}, and the signals overlap "
                f"from {possible.low} to {possible.high}."
            )
        return searched

    def for_start(self, offset: float, x_length: int, y_length: int) -> "Options":
        """The same options for a y whose first sample was taken `offset` samples after that of x.

        Lags then count from those first samples, so they are `offset` short of the true ones.
        """
        if not offset:
            return self
        whole = round(offset)
        reach = self.limits or LagRange(0, 0)
        limits = LagRange(reach.low - whole, reach.high - whole)
        if limits.within(all_lags(x_length, y_length)).size < 1:
            apart = max(offset - x_length, -offset - y_length) + 1
            raise ValueError(
                "By their time stamps the signals share no time"
                + " within the limits of the lag" * bool(self.limits)
                + f": they lie {apart:,.0f} steps apart" * (apart > 0)
                + f". {NO_CLOCK}"
            )
        return replace(self, limits=self.limits and limits, zero=-offset)

    @property
    def sign(self) -> float:
        """Of the gain, or 0 if it may be either."""
        return {"auto": 0.0, "positive": 1.0, "negative": -1.0}[self.polarity]

    @property
    def is_energy(self) -> bool:
        return self.method in ("psi", "similb")

    def envelope(self, is_complex: bool) -> bool:
        """Whether the gain may have any phase, so that curves are magnitudes."""
        return is_complex and self.polarity == "auto" and not self.is_energy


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
    is_complex: bool,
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
        _band(band, rate, is_complex),
        polarity,
        Stencil.checked(stencil.get("scheme", "discrete"), stencil.get("spacing", 1)),
    )
