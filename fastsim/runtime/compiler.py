"""The one place that sets numba's options."""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import extending

Kernel = Callable[..., Any]
Function = TypeVar("Function", bound=Kernel)

# Kernels never allocate, so they need no reference counts, which slow both compiler and loops.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

# Numba's cache misses edits to a callee in another file, so every name carries a digest of all.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = [path for path in sorted(_PACKAGE.rglob("*.py")) if b"compiler " in path.read_bytes()]
_DIGEST = f"{zlib.crc32(b''.join(path.read_bytes() for path in _SOURCES)):08x}"


def kernel(function: Kernel, *variant: object) -> Kernel:
    """Compile `function` at its first call, without the GIL, and cache it on disk if possible.

    Call a kernel with one set of argument types only: processes that add two signatures to one
    cache index at once can mix them up. A factory names each of its products by `variant`.
    """
    labels = [getattr(part, "__name__", str(part)) for part in variant]
    function.__qualname__ = "_".join([function.__name__, *labels, _DIGEST])
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # raised where no cache folder is writable
        compiled.enable_caching()
    return compiled


def inline(function: Function) -> Function:
    """Make `function` callable from kernels, and from a factory's closure with a warm cache."""
    return extending.register_jitable(forceinline=True, **_OPTIONS)(function)
