"""The p-norms, each as three steps that a kernel can be built from."""

import functools
from typing import NamedTuple

import numpy as np

from ..runtime.compiler import Kernel, inline
from .lanes import Value, absolute, add, maximum, sqrt, where
from .special import power


class Norm(NamedTuple):
    """A distance that is `root` of the `merge` of each sample difference's `term`."""

    term: Kernel
    merge: Kernel
    root: Kernel


@inline
def _magnitude(difference: Value, p: float) -> Value:
    return absolute(difference)


@inline
def _square(difference: Value, p: float) -> Value:
    return difference * difference


@inline
def _cube(difference: Value, p: float) -> Value:
    return absolute(difference) * (difference * difference)


@inline
def _whole_power(difference: Value, p: float) -> Value:
    square = difference * difference
    result = absolute(difference) if int(p) & 1 else square
    for _ in range((int(p) - 1) >> 1):
        result = result * square
    return result


@inline
def _real_power(difference: Value, p: float) -> Value:
    size = absolute(difference)
    return where(size < np.inf, power(size, p), np.inf)


@inline
def _sum(total: Value, term: Value) -> Value:
    return add(total, term)


@inline
def _largest(total: Value, term: Value) -> Value:
    return maximum(total, term)


@inline
def _same(total: Value, p: float) -> Value:
    return total


@inline
def _square_root(total: Value, p: float) -> Value:
    return sqrt(total)


@inline
def _pth_root(total: Value, p: float) -> Value:
    return power(total, 1.0 / p)


PLAIN_SUM = Norm(_same, _sum, _same)
SUM_OF_ROOTS = Norm(_square_root, _sum, _same)


@functools.lru_cache(maxsize=32)
def norm_of_order(p: float) -> Norm:
    if p == np.inf:
        return Norm(_magnitude, _largest, _same)
    if p == 1:
        return Norm(_magnitude, _sum, _same)
    if p == 2:
        return Norm(_square, _sum, _square_root)
    term = _cube if p == 3 else _whole_power if p.is_integer() and p <= 24 else _real_power
    return Norm(term, _sum, _pth_root)
