"""The table of measures. It drives dispatch, error messages, tests and benchmarks."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..engine import checks
from . import dot, elementwise, similb
from .base import Layout, Measure


@dataclass(frozen=True)
class Metric:
    name: str
    build: Callable[..., Measure]
    parameters: tuple[str, ...] = ()
    takes_complex: bool = False
    triangle: bool = True
    """Whether the distance obeys the triangle inequality."""

    def bind(self, layout: Layout, normalize: bool, params: Mapping[str, Any]) -> Measure:
        for name, value in params.items():
            if name not in self.parameters:
                takes = ", ".join(self.parameters) or "no parameters"
                raise TypeError(
                    f"{self.name} does not take {name}={value!r:.40}. It takes {takes}."
                )
        return self.build(layout, checks.flag("normalize", normalize), **params)


_ROWS = (
    Metric("euclidean", dot.Euclidean, takes_complex=True),
    Metric("manhattan", functools.partial(elementwise.Minkowski, p=1)),
    Metric("chebyshev", functools.partial(elementwise.Minkowski, p=math.inf)),
    Metric("minkowski", dot.minkowski, ("p",)),
    Metric("cosine", dot.cosine, triangle=False),
    Metric("correlation", dot.Correlation, triangle=False),
    Metric("similb", similb.SimilB, ("scheme", "spacing"), takes_complex=True, triangle=False),
    Metric("similb_kernel", dot.SimilBKernel, ("spacing",), takes_complex=True),
    Metric("linear", dot.Euclidean),
    Metric("polynomial", dot.polynomial, ("degree", "gamma", "coef0")),
    Metric("rbf", dot.Rbf, ("gamma",)),
    Metric("sigmoid", dot.sigmoid, ("gamma", "coef0"), triangle=False),
)
METRICS = {metric.name: metric for metric in _ROWS}
_BY_ANY_NAME = METRICS | {"cityblock": METRICS["manhattan"]}


def find_metric(name: str) -> Metric:
    return _BY_ANY_NAME[checks.choice("metric", name, _BY_ANY_NAME)]
