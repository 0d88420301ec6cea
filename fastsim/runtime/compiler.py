"""The one place that sets numba's options."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numba
from numba import extending

from .cache import KernelCache

Kernel = Callable[..., Any]
Function = TypeVar("Function", bound=Kernel)

# Kernels never allocate, so they need no reference counts, which slow both compiler and loops.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_KERNEL_OPTIONS = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}


def _refuse(*arguments: Any) -> NoReturn:
    raise OSError("fastsim's kernels have no form in plain Python. Unset NUMBA_DISABLE_JIT.")


def kernel(function: Kernel, *variant: object) -> Kernel:
    """Compile `function` at its first call, without the GIL, and cache it on disk if possible.

    A factory names each of its products by `variant`, since the linker tells them apart by name.
    """
    if numba.config.DISABLE_JIT:
        return _refuse
    labels = [getattr(part, "__name__", str(part)) for part in variant]
    function.__qualname__ = "_".join([function.__name__, *labels])
    compiled = numba.njit(**_KERNEL_OPTIONS)(function)
    compiled._cache = KernelCache(function, _KERNEL_OPTIONS)
    return compiled


def inline(function: Function) -> Function:
    """Make `function` callable from kernels, and from a factory's closure with a warm cache."""
    return extending.register_jitable(forceinline=True, **_OPTIONS)(function)
