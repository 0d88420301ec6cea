"""The command line. Each command is a module that registers itself on `app`.

The commands import NumPy, numba and polars only inside functions, so that help starts at once.
"""

import gc
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from typer.core import TyperGroup

from . import bench, delay, demo, detect, motifs, pairwise, search, similb, sync  # noqa: F401
from .application import BAD_INPUT, CRASHED, app, explained, note

__all__ = ["app", "main"]


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except EOFError as error:  # typer takes it for Ctrl-D, and exits as if nothing was found
            raise OSError(f"A file ends too soon: {error}") from error


app.info.cls = _Commands
# A warning is raised only where going on would crash, and its text says what to do.
_EXPLAINED = OSError, TypeError, ValueError, MemoryError, ModuleNotFoundError, RuntimeWarning


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its code."""
    try:
        app(args, prog_name="fastsim")
    except _EXPLAINED as error:
        note(explained(error))
        sys.exit(BAD_INPUT)
    except Exception:  # Python's own code for this, 1, would read as "nothing found"
        traceback.print_exc()
        sys.exit(CRASHED)


def run() -> None:
    """`main`, as the whole of a process."""
    # Importing numba makes so many objects that collecting them, then and at exit, is a third of
    # a short command's time.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
