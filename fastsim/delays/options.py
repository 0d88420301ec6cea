"""What a delay estimate is asked to do."""

from dataclasses import dataclass
from typing import Literal

from ..engine.series import Series
from ..measures.stencil import Stencil
from .lag_range import LagRange, all_lags
from .peaks import REACH
from .signals import Signal
from .spectra import SHORT, Band, segment_size

Method = Literal["coherence", "cc", "phat", "scot", "psi", "similb"]
Polarity = Literal["auto", "positive", "negative"]


@dataclass(frozen=True)
class Options:
    method: Method
    limits: LagRange | None
    band: Band | None
    polarity: Polarity
    stencil: Stencil

    def searched(self, x: Series | Signal, y: Series | Signal) -> LagRange:
        possible = all_lags(x, y)
        searched = possible.within(self.limits or possible)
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
        margin = REACH
        if self.whitens:
            margin = max(segment_size(min(x.length, y.length), self.band), 2 * margin)
        return self.searched(x, y).widened(margin).within(all_lags(x, y))
