"""The table of measures. It drives dispatch, error messages, tests and benchmarks."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .. import checks
from . import dot, elastic, elementwise, mahalanobis, multivariate, similb
from .base import Layout, Measure

_MEANT = {
    "metric": " gram takes its name as kernel=.",
    "kernel": " Only gram takes kernel=; the other calls take metric=.",
    "VI": " Its inverse is cov=.",
    "n_jobs": " The threads are workers=.",
}


@dataclass(frozen=True)
class Metric:
    name: str
    build: Callable[..., Measure]
    parameters: tuple[str, ...] = ()
    takes_complex: bool = False
    takes_unequal: bool = False
    """Whether it compares series of different lengths."""
    triangle: bool = True
    """Whether the distance obeys the triangle inequality, with its default parameters."""
    kernel: bool = False
    """Whether `gram` takes it."""
    definite: bool = False
    """Whether its Gram matrices are positive semi-definite, with its default parameters."""

    def bind(self, layout: Layout, normalize: bool, params: Mapping[str, Any]) -> Measure:
        for name, value in params.items():
            if name not in self.parameters:
                takes = ", ".join(self.parameters) or "no parameters"
                shown = "..." if getattr(value, "ndim", 0) else f"{value!r:.40}"
                raise TypeError(
                    f"{self.name} does not take {name}={shown}. It takes {takes}."
                    + _MEANT.get(name, "")
                )
        return self.build(layout, checks.flag("normalize", normalize), **params)


_ROWS = (
    Metric("euclidean", dot.Euclidean, takes_complex=True),
    Metric("manhattan", functools.partial(elementwise.Minkowski, p=1)),
    Metric("chebyshev", functools.partial(elementwise.Minkowski, p=math.inf)),
    Metric("minkowski", dot.minkowski, ("p",)),
    Metric("cosine", dot.cosine, triangle=False),
    Metric("correlation", dot.Correlation, triangle=False),
    Metric(
        "similb",
        similb.SimilB,
        ("scheme", "spacing"),
        takes_complex=True,
        triangle=False,
        kernel=True,
    ),
    Metric(
        "similb_kernel",
        dot.SimilBKernel,
        ("spacing",),
        takes_complex=True,
        kernel=True,
        definite=True,
    ),
    Metric("linear", dot.Euclidean, kernel=True, definite=True),
    Metric("polynomial", dot.Polynomial, ("degree", "gamma", "coef0"), kernel=True, definite=True),
    Metric("rbf", dot.Rbf, ("gamma",), kernel=True, definite=True),
    Metric("sigmoid", dot.Sigmoid, ("gamma", "coef0"), triangle=False, kernel=True),
    Metric("mahalanobis", mahalanobis.Mahalanobis, ("cov", "shrinkage")),
    Metric("matrix", multivariate.matrix, ("ord",)),
    Metric("covariance", multivariate.Covariance, ("ord",), takes_unequal=True),
    Metric("eigenvectors", multivariate.Eigenvectors, ("ord",), takes_unequal=True),
    Metric("eros", multivariate.Eros, ("weights",), takes_unequal=True),
    Metric("dtw", elastic.Dtw, ("radius",), takes_unequal=True, triangle=False),
)
METRICS = {metric.name: metric for metric in _ROWS}
KERNELS = {metric.name: metric for metric in _ROWS if metric.kernel}
_BY_ANY_NAME = METRICS | {"cityblock": METRICS["manhattan"]}


def find_metric(name: str) -> Metric:
    return _BY_ANY_NAME[checks.choice("metric", name, _BY_ANY_NAME)]
