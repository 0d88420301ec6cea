"""The loop that calls a user's numba function on many pairs, without the GIL."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import NDArray

from .warping import unpadded_length

# Threads are ours to start, and numba's own do not survive being started from several.
_KEPT_OPTIONS = "fastmath", "error_model", "boundscheck"


def is_compiled(function: Callable) -> bool:
    return is_jitted(function) and not function.targetoptions.get("forceobj")  # type: ignore[attr-defined]


def _loop(function: Any, is_single: bool, is_careful: bool, extra_types: tuple) -> Callable | None:
    """A careful loop checks bounds, and hands over copies without their padding."""
    options = {name: v for name, v in function.targetoptions.items() if name in _KEPT_OPTIONS}
    options |= {"boundscheck": True} if is_careful else {}
    inner = numba.njit(locals=function.locals, **options)(function.py_func)
    series = numba.types.Array(numba.float64, 1 if is_single else 2, "C", readonly=not is_careful)
    inner.compile((series, series, *extra_types))
    returned = inner.nopython_signatures[0].return_type
    if not isinstance(returned, numba.types.Float | numba.types.Integer | numba.types.Boolean):
        return None
    inner.disable_compile()

    @numba.njit(forceinline=True)
    def argument(rows: NDArray) -> NDArray:
        if is_careful:
            length = unpadded_length(rows)
            return (rows[0, :length] if is_single else rows[:, :length]).copy()
        return np.ascontiguousarray(rows[0] if is_single else rows)

    @numba.njit(nogil=True)
    def loop(
        left: NDArray, i: NDArray, right: NDArray, j: NDArray, extra: tuple, out: NDArray
    ) -> None:
        for index in range(len(out)):
            out[index] = inner(argument(left[i[index]]), argument(right[j[index]]), *extra)

    return loop


@functools.lru_cache(maxsize=64)
def _cached_loop(
    function: Any, is_single: bool, is_uneven: bool, extra_types: tuple
) -> Callable | None:
    try:
        return _loop(function, is_single, is_uneven, extra_types)
    except TypingError:  # it may write to its arguments, which the quick loop does not allow
        return _loop(function, is_single, True, extra_types)


def compare(
    call: functools.partial, left: NDArray, i: NDArray, right: NDArray, j: NDArray
) -> NDArray | None:
    """`call(left[i], right[j])` for each listed pair of `(rows, length)` series.

    It is None if numba finds that the function does not always return a number.
    """
    bound = inspect.signature(call.func.py_func).bind(None, None, **call.keywords)  # type: ignore[attr-defined]
    bound.apply_defaults()
    extra, keys = bound.args[2:], np.empty(len(i))
    is_uneven = left.shape[2] != right.shape[2] or any(
        np.isnan(side[at.min() : at.max() + 1, 0, -1]).any()
        for side, at in ((left, i), (right, j))
        if len(at)
    )
    loop = _cached_loop(call.func, left.shape[1] == 1, is_uneven, tuple(map(numba.typeof, extra)))
    if loop is None:
        return None
    loop(left, i, right, j, extra, keys)
    return keys
