"""The options that limit a delay's lags, and their meaning in the library's terms."""

import math
from dataclasses import dataclass
from typing import Any

_BEYOND_ANY_SIGNAL = 10**12


@dataclass(frozen=True)
class LagLimits:
    """A high limit alone bounds the lag both ways. A low one alone leaves it open above."""

    low: float | None
    high: float | None
    in_seconds: bool

    @classmethod
    def checked(
        cls,
        min_lag: int | None,
        max_lag: int | None,
        min_seconds: float | None,
        max_seconds: float | None,
    ) -> "LagLimits":
        in_seconds = min_seconds is not None or max_seconds is not None
        if in_seconds and (min_lag is not None or max_lag is not None):
            raise ValueError(
                "Limit the lag in samples (--min-lag, --max-lag) or in seconds "
                "(--min-seconds, --max-seconds), not both."
            )
        low, high = (min_seconds, max_seconds) if in_seconds else (min_lag, max_lag)
        unit = "seconds" if in_seconds else "lag"
        for end, value in ("min", low), ("max", high):
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"--{end}-{unit} must be finite, not {value}.")
        if low is None and high is not None and high < 0:
            raise ValueError(
                f"--max-{unit} {high} needs --min-{unit}: alone it bounds the lag both ways, "
                "and cannot be negative."
            )
        if low is not None and high is not None and low > high:
            raise ValueError(f"--min-{unit} {low} is above --max-{unit} {high}.")
        return cls(low, high, in_seconds)

    def option(self) -> dict[str, Any]:
        """`max_lag` or `max_seconds`."""
        name = "max_seconds" if self.in_seconds else "max_lag"
        if self.low is None:
            return {name: self.high}
        return {name: (self.low, _BEYOND_ANY_SIGNAL if self.high is None else self.high)}
