"""A digest of all that goes into a kernel's machine code.

Numba freezes callees and global values into a kernel, but its own cache watches only the kernel's
file. Here the names in the bytecode are followed instead, through every function of the package
that they reach. So an edit recompiles the kernels that depend on it, and no others.
"""

import functools
import hashlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

_LOADED = time.time()


@functools.cache
def _file_digest(module: str) -> str:
    path = Path(str(sys.modules[module].__file__))
    source, status = path.read_bytes(), path.stat()
    if _LOADED < max(status.st_mtime, status.st_ctime) <= time.time():
        return os.urandom(16).hex()  # after an upgrade or an edit, it may not be the code that runs
    return hashlib.sha256(source).hexdigest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_inside(module: str, package: str) -> bool:
    return str(module).partition(".")[0] == package


def _reached(function: FunctionType, package: str) -> Iterator[Any]:
    """The values that the function's names stand for, as `name` or as `module.name`."""
    names = dict.fromkeys(_names(function.__code__))
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    for value in values:
        yield value
        if isinstance(value, ModuleType) and _is_inside(value.__name__, package):
            members = (vars(value)[name] for name in names if name in vars(value))
            values += [member for member in members if all(member is not v for v in values)]


def _parts(value: Any, package: str) -> tuple[Any, list]:
    """What describes the value itself, alike in every process, and the values that it holds."""
    match value:
        case None | int() | float() | complex() | str() | bytes() | np.generic() | np.dtype():
            return value, []
        case tuple() | list():
            return getattr(value, "_fields", ()), list(value)
        case frozenset():
            return "set", sorted(value, key=repr)
        case np.ndarray():
            return (value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()), []
        case CodeType():
            return (value.co_code, value.co_names, value.co_varnames), list(value.co_consts)
        case FunctionType() if _is_inside(value.__module__, package):
            return "function", [value.__code__, value.__defaults__, *_reached(value, package)]
        case Dispatcher():
            return "kernel", [value.py_func]
        case _Intrinsic():  # its file also defines the types and operators that no name leads to
            return _file_digest(value.__module__), [value.__wrapped__]
        case types.BaseNamedTuple():
            return "named", [value.instance_class, *value.types]
        case types.BaseTuple():
            return "tuple", list(value.types)
        case types.Type():
            return value.name, []
    named = value if hasattr(value, "__name__") else type(value)
    module = getattr(named, "__module__", None) or named.__name__
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", None)
    return (module, named.__name__, version, getattr(value, "_fields", ())), []


def fingerprint(function: Any, *context: Any) -> str:
    """It changes with the function, with all of its package that it uses, and with `context`."""
    package = str(function.__module__).partition(".")[0]
    values, descriptions = [function, *context], []
    places: dict[int, int] = {}
    for place, value in enumerate(values):
        if isinstance(value, FunctionType) and places.setdefault(id(value), place) != place:
            descriptions.append(("as", places[id(value)]))
            continue
        description, held = _parts(value, package)
        descriptions.append((description, len(held)))
        values += held
    return hashlib.sha256(repr(descriptions).encode()).hexdigest()[:32]
