"""Checks on scalar arguments and output arrays. Each error names the argument and its value."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .runtime.machine import usable_bytes


def count(name: str, value: Any, least: float = 1, hint: str = "") -> int:
    """A whole number. The `hint` is for a float."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        if not isinstance(value, float):
            hint = ""
        raise TypeError(f"{name} must be an integer, not {value!r}.{hint}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def duration(name: str, value: Any, least: float = 1) -> int:
    """A count of samples."""
    return count(name, value, least, " If that is in seconds, pass round(seconds * rate).")


def number(name: str, value: Any, least: float = -math.inf, *, infinite: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    real = float(value)
    if math.isnan(real) or (math.isinf(real) and not infinite):
        raise ValueError(f"{name} must be a {'' if infinite else 'finite '}number, not {value}.")
    if real < least:
        raise ValueError(f"{name} must be at least {least:g}, not {value}.")
    return real


def positive(name: str, value: Any) -> float:
    real = number(name, value)
    if real <= 0:
        raise ValueError(f"{name} must be above 0, not {value}.")
    return real


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, valid: Collection[str]) -> Any:
    if not isinstance(value, str) or value not in valid:
        kind = ValueError if isinstance(value, str) else TypeError
        raise kind(f"{name} must be one of {', '.join(valid)}; not {value!r:.60}.")
    return value


def allocate(shape: tuple[int, ...], dtype: DTypeLike, instead: str) -> NDArray:
    """An empty array, or at once a MemoryError that says what to do `instead`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        if size <= usable_bytes():
            return np.empty(shape, dtype)
    except MemoryError:
        pass
    raise MemoryError(
        f"A result of shape {shape} needs {size / 1e9:,.1f} GB, more than there is. {instead}"
    )


def output(
    out: Any, shape: tuple[int, ...], dtype: DTypeLike, instead: str, *inputs: Any
) -> NDArray:
    """The user's `out` if it can take the result, or a new array if there is none."""
    if out is None:
        return allocate(shape, dtype, instead)
    if not (hasattr(out, "shape") and hasattr(out, "dtype") and hasattr(out, "__setitem__")):
        raise TypeError(f"out must be an array, not {type(out).__name__}.")
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have the result's shape {shape}, not {tuple(out.shape)}.")
    if np.dtype(out.dtype).kind != "f" or np.dtype(out.dtype).itemsize < 4:
        raise TypeError(f"out must be float32 or float64, not {out.dtype}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only. Pass a writable array.")
    for each in inputs:
        both_arrays = isinstance(each, np.ndarray) and isinstance(out, np.ndarray)
        if each is out or (both_arrays and np.shares_memory(each, out)):
            raise ValueError("out overlaps an input, which it would destroy. Pass another array.")
    return out
