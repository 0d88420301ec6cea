"""The loop that calls a user's numba function on many pairs, without the GIL."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

from ..runtime.fingerprint import fingerprint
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


def _signature(function: Any, series: types.Array, extra_types: tuple) -> Any:
    """What to compile for. Numbers keep the types that the user declared, who relies on them."""
    given = (series.copy(readonly=False),) * 2 + extra_types
    choices = [] if function._can_compile else function.nopython_signatures
    declared = function.typingctx.resolve_overload(function.py_func, choices, given, {})
    if declared is None:
        return series, series, *extra_types
    pairs = zip(declared.args[2:], extra_types, strict=True)
    extra = (wanted if isinstance(wanted, types.Number) else found for wanted, found in pairs)
    return declared.return_type(series, series, *extra)


def _loop(function: Any, is_single: bool, is_careful: bool, extra_types: tuple) -> Callable | None:
    """A careful loop checks bounds, and hands over copies without their padding.

    A quick one hands over the memory itself. It stops, and returns False, at a padded series.
    """
    options = {name: v for name, v in function.targetoptions.items() if name in _KEPT_OPTIONS}
    options |= {"boundscheck": True} if is_careful else {}
    inner = numba.njit(locals=function.locals, **options)(function.py_func)
    series = types.Array(types.float64, 1 if is_single else 2, "C", readonly=not is_careful)
    inner.compile(_signature(function, series, extra_types))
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
def _cached_loop(
    function: Any, digest: str, is_single: bool, is_careful: bool, kinds: tuple
) -> Callable | None:
    """The `digest` changes with the globals, which numba freezes into the loop."""
    # A function that writes to its arguments fails as a quick loop, with errors of many types.
    with contextlib.suppress(Exception):
        return _loop(function, is_single, is_careful, kinds)
    return None


def _side(series: NDArray) -> Side:
    return series.ctypes.data, series.strides[0], series.shape[1:]


class CompiledCall:
    """A compiled function of two series, with the values of its further parameters."""

    def __init__(self, function: Any, keywords: dict[str, Any]) -> None:
        bound = inspect.signature(function.py_func).bind(None, None, **keywords)
        bound.apply_defaults()
        self._function, self._extra = function, bound.args[2:]
        self._kinds = tuple(map(numba.typeof, self._extra))
        self._digest = fingerprint(function.py_func)

    def __call__(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray | None:
        """Its value for `left[i]` and `right[j]`, which must each be contiguous.

        It is None if numba cannot call the function in a loop, or it may not return a number.
        """
        keys = np.empty(len(i))

        def run(is_careful: bool, x: NDArray, i: NDArray, y: NDArray, j: NDArray, out: Any) -> bool:
            is_single = x.shape[1] == 1
            loop = _cached_loop(self._function, self._digest, is_single, is_careful, self._kinds)
            return loop is not None and loop(_side(x), i, _side(y), j, self._extra, out)

        if left.shape[1:] == right.shape[1:]:
            # Numba lets some writes through to a read-only array, so the first pair is copied.
            x, y, zero = left[i[:1]], right[j[:1]], i[:1] * 0
            before = x.tobytes(), y.tobytes()
            if (
                run(False, x, zero, y, zero, keys[:1])
                and before == (x.tobytes(), y.tobytes())
                and run(False, left, i[1:], right, j[1:], keys[1:])
            ):
                return keys
        return keys if run(True, left, i, right, j, keys) else None
