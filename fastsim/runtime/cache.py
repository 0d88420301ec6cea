"""Compiled kernels on disk. Whatever goes wrong here costs a compilation, and no more.

Each file is one kernel for one signature and one kind of CPU, and is named by its fingerprint.
There is no index for processes to race on, and a name never stands for other code.
"""

import contextlib
import functools
import os
import pickle
import sys
import zlib
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

from .drafts import replacing
from .fingerprint import fingerprint


@functools.cache
def _folders() -> list[Path]:
    """Where to look: the usual places, up to the first that can be written."""
    places = [Path(config.CACHE_DIR, "fastsim")] if config.CACHE_DIR else []
    places.append(Path(__file__).parents[1] / "__pycache__")
    places.append(Path(AppDirs("numba", appauthor=False).user_cache_dir, "fastsim"))
    for count, folder in enumerate(places, 1):
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return places[:count]
    return places


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4)


class KernelCache(caching.NullCache):
    """Takes the place of numba's cache in one kernel's dispatcher."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        kernel = function.__module__, function.__qualname__, signature, repr(self._options)
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        switches = repr((config.BOUNDSCHECK, config.OPT, config.DEBUGINFO_DEFAULT))
        digest = fingerprint(function, kernel, tools, switches, codegen.magic_tuple())
        return f"{function.__name__}-{digest}.nbc"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(Exception):  # unpickling can raise anything
                stored = (folder / name).read_bytes()
                if stored[:4] == _checksum(payload := stored[4:]):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold in this process only
            return
        path = _folders()[-1] / self._file_name(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError), replacing(path) as file:
            file.write(_checksum(payload) + payload)
