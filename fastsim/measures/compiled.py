"""The loop that calls a user's numba function on many pairs, without the GIL."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

from .warping import unpadded_length

# Threads are ours to start, and numba's own do not survive being started from several.
_KEPT_OPTIONS = "fastmath", "error_model", "boundscheck"

Side = tuple[int, int, tuple[int, int]]
"""Series in memory: the address of the first, the bytes from one to the next, and their shape."""


def is_compiled(function: Any) -> bool:
    return is_jitted(function) and not function.targetoptions.get("forceobj")


@intrinsic
def _pointer(typing: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(address), lower


def _loop(function: Any, is_single: bool, is_careful: bool, extra_types: tuple) -> Callable | None:
    """A careful loop checks bounds, and hands over copies without their padding.

    A quick one hands over the memory itself. It stops, and returns False, at a padded series.
    """
    options = {name: v for name, v in function.targetoptions.items() if name in _KEPT_OPTIONS}
    options |= {"boundscheck": True} if is_careful else {}
    inner = numba.njit(locals=function.locals, **options)(function.py_func)
    series = types.Array(types.float64, 1 if is_single else 2, "C", readonly=not is_careful)
    inner.compile((series, series, *extra_types))
    inner.disable_compile()
    returned = inner.nopython_signatures[0].return_type
    if not isinstance(returned, types.Float | types.Integer | types.Boolean):
        return None

    @numba.njit(forceinline=True)
    def argument(rows: NDArray) -> NDArray:
        if is_careful:
            length = unpadded_length(rows)
            return (rows[0, :length] if is_single else rows[:, :length]).copy()
        return rows[0] if is_single else rows

    @numba.njit(nogil=True)
    def loop(left: Side, i: NDArray, right: Side, j: NDArray, extra: tuple, out: NDArray) -> bool:
        for index in range(len(out)):
            # Arrays that are made from a pointer have no reference count to keep.
            x = numba.carray(_pointer(left[0] + i[index] * left[1]), left[2])
            y = numba.carray(_pointer(right[0] + j[index] * right[1]), right[2])
            if not is_careful and np.isnan(x[0, -1] * 0.0 + y[0, -1]):
                return False
            out[index] = inner(argument(x), argument(y), *extra)
        return True

    return loop


@functools.lru_cache(maxsize=64)
def _cached_loop(function: Any, is_single: bool, is_careful: bool, kinds: tuple) -> Callable | None:
    try:
        return _loop(function, is_single, is_careful, kinds)
    except TypingError:  # it may write to its arguments, which the quick loop does not allow
        return _loop(function, is_single, True, kinds)


class CompiledCall:
    """A compiled function of two series, with the values of its further parameters."""

    def __init__(self, function: Any, keywords: dict[str, Any]) -> None:
        bound = inspect.signature(function.py_func).bind(None, None, **keywords)
        bound.apply_defaults()
        self._function, self._extra = function, bound.args[2:]
        self._kinds = tuple(map(numba.typeof, self._extra))

    def __call__(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray | None:
        """Its value for `left[i]` and `right[j]`, which must each be contiguous.

        It is None if numba finds that the function does not always return a number.
        """
        x, y = ((each.ctypes.data, each.strides[0], each.shape[1:]) for each in (left, right))
        keys = np.empty(len(i))
        for is_careful in x[2] != y[2], True:
            loop = _cached_loop(self._function, left.shape[1] == 1, is_careful, self._kinds)
            if loop and loop(x, i, y, j, self._extra, keys):
                return keys
        return None
