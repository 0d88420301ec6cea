"""The table of measures. It drives dispatch, error messages, tests and benchmarks."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .. import checks
from . import angles, covariance, kernels, matrix_norms
from .base import BoundMeasure, Layout
from .elastic import Dtw
from .mahalanobis import Mahalanobis
from .norms import Minkowski
from .own import Measure, OwnMeasure, name_of
from .rbf import Rbf
from .similb import SimilB

MetricLike = str | Callable[..., float] | Measure | type[Measure]

_MEANT = {
    "metric": " gram takes its name as kernel=.",
    "kernel": " Only gram takes kernel=; the other calls take metric=.",
    "VI": " Its inverse is cov=.",
    "n_jobs": " The threads are workers=.",
}


@dataclass(frozen=True)
class Metric:
    name: str
    build: Callable[..., BoundMeasure]
    parameters: tuple[str, ...] | None = ()
    """None if it takes any."""
    takes_complex: bool = False
    takes_unequal: bool = False
    """Whether it compares series of different lengths."""
    triangle: bool = True
    """Whether the distance obeys the triangle inequality, with its default parameters."""
    kernel: bool = False
    """Whether `gram` takes it."""
    definite: bool = False
    """Whether its Gram matrices are positive semi-definite, with its default parameters."""

    def bind(self, layout: Layout, normalize: bool, params: Mapping[str, Any]) -> BoundMeasure:
        for name, value in params.items():
            if self.parameters is not None and name not in self.parameters:
                takes = ", ".join(self.parameters) or "no parameters"
                shown = "..." if getattr(value, "ndim", 0) else f"{value!r:.40}"
                raise TypeError(
                    f"{self.name} does not take {name}={shown}. It takes {takes}."
                    + _MEANT.get(name, "")
                )
        return self.build(layout, checks.flag("normalize", normalize), **params)


def pair_by_pair(definition: Callable | Measure) -> Callable[..., BoundMeasure]:
    """The `build` of a measure that is written for one pair of series, as users write theirs."""
    return lambda layout, normalize, /, **params: OwnMeasure(definition, layout, normalize, params)


_ROWS = (
    Metric("euclidean", Minkowski, takes_complex=True),
    Metric("manhattan", functools.partial(Minkowski, p=1)),
    Metric("chebyshev", functools.partial(Minkowski, p=math.inf)),
    Metric("minkowski", Minkowski, ("p",)),
    Metric("cosine", angles.cosine, triangle=False),
    Metric("correlation", angles.Correlation, triangle=False),
    Metric(
        "similb",
        SimilB,
        ("scheme", "spacing"),
        takes_complex=True,
        triangle=False,
        kernel=True,
    ),
    Metric(
        "similb_kernel",
        kernels.SimilBKernel,
        ("spacing",),
        takes_complex=True,
        kernel=True,
        definite=True,
    ),
    Metric("linear", Minkowski, kernel=True, definite=True),
    Metric(
        "polynomial", kernels.Polynomial, ("degree", "gamma", "coef0"), kernel=True, definite=True
    ),
    Metric("rbf", Rbf, ("gamma",), kernel=True, definite=True),
    Metric("sigmoid", kernels.Sigmoid, ("gamma", "coef0"), triangle=False, kernel=True),
    Metric("mahalanobis", Mahalanobis, ("cov", "shrinkage")),
    Metric("matrix", matrix_norms.matrix, ("ord",)),
    Metric("covariance", covariance.Covariance, ("ord",), takes_unequal=True),
    Metric("eigenvectors", covariance.Eigenvectors, ("ord",), takes_unequal=True),
    Metric("eros", covariance.Eros, ("weights",), takes_unequal=True),
    Metric("dtw", Dtw, ("radius",), takes_unequal=True, triangle=False),
)
METRICS = {metric.name: metric for metric in _ROWS}
KERNELS = {metric.name: metric for metric in _ROWS if metric.kernel}
_BY_ANY_NAME = METRICS | {"cityblock": METRICS["manhattan"]}


def find_metric(metric: MetricLike, argument: str = "metric") -> Metric:
    if callable(metric) or isinstance(metric, Measure):
        return Metric(name_of(metric), pair_by_pair(metric), None, takes_unequal=True)
    table = KERNELS if argument == "kernel" else _BY_ANY_NAME
    if not isinstance(metric, str):
        raise TypeError(
            f"{argument} must be a function, a Measure or one of {', '.join(table)}; "
            f"not {metric!r:.60}."
        )
    return table[checks.choice(argument, metric, table)]


def require_fitted(measure: BoundMeasure, call: str) -> None:
    """For a call that has no reference series. A user's measure may have been fitted by hand."""
    if measure.unfitted and not isinstance(measure, OwnMeasure):
        raise ValueError(
            f"{call} has no reference set to fit this metric to. Pass {measure.unfitted}=."
        )
