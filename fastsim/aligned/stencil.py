"""Where Ψ's stencil lies under each scheme."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from .. import checks
from . import energy

Scheme = Literal["discrete", "backward", "forward", "symmetric"]
SCHEMES = get_args(Scheme)


class Stencil(NamedTuple):
    scheme: Scheme
    spacing: int

    @classmethod
    def checked(cls, scheme: object, spacing: object) -> "Stencil":
        return cls(checks.choice("scheme", scheme, SCHEMES), checks.duration("spacing", spacing))

    @property
    def symmetric(self) -> bool:
        return self.scheme == "symmetric"

    @property
    def shares(self) -> tuple[float, ...]:
        """The weights of the values of Ψd, one spacing apart, that make one value."""
        return (0.25, 0.5, 0.25) if self.symmetric else (1.0,)

    @property
    def reach(self) -> int:
        """From the stencil's first sample to its last."""
        return (4 if self.symmetric else 2) * self.spacing

    @property
    def lead(self) -> int:
        """From the stencil's first sample to the time that its value belongs to."""
        return {"forward": 0, "discrete": 1}.get(self.scheme, 2) * self.spacing

    def require(self, length: int) -> None:
        if length <= self.reach:
            raise ValueError(
                f"spacing={self.spacing} with the {self.scheme} scheme needs at least "
                f"{self.reach + 1} samples, but the series is too short: it has {length}."
            )

    def psi(
        self, x: NDArray, y: NDArray, out: NDArray | None = None, factor: float = 1.0
    ) -> NDArray:
        """Ψ of two sets of rows, summed over them, wherever the stencil fits."""
        if out is None:
            out = np.empty(x.shape[1] - self.reach)
        energy.cross_energy(x, y, self.spacing, self.symmetric, factor, out)
        return out

    def weights(self, x: NDArray) -> NDArray:
        """The w for which Σ Ψ(x, y) is Σ w·y whatever y is. Time is the last axis."""
        k, length = self.spacing, x.shape[-1]
        uses = np.zeros(length)  # how much of Ψd[n] the sum holds
        for index, share in enumerate(self.shares, 1):
            uses[index * k : index * k + length - self.reach] += share
        balance = uses.copy()
        balance[k:] -= uses[:-k] / 2
        balance[:-k] -= uses[k:] / 2
        rise = (x[..., 2 * k :] - x[..., : -2 * k]) * (uses[k:-k] / 2)
        weights = np.zeros(x.shape)
        weights[..., 2 * k :] += rise
        weights[..., : -2 * k] -= rise
        return weights + balance * x
