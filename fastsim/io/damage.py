"""Turning a library's complaints about a file into errors that a user can act on."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

MEND = "Copy it again, or save what is there anew."

# Python's warning filters are global, so two threads must not swap them at once.
_LISTENING = threading.Lock()


def truncated(found: str) -> ValueError:
    return ValueError(f"It is truncated: {found}. {MEND}")


@contextlib.contextmanager
def reported(kind: str, *others: type[BaseException]) -> Iterator[None]:
    """Wrap a library's parser, which may raise anything on bytes that it does not expect."""
    caught: tuple[type[BaseException], ...] = Exception, *others
    try:
        yield
    except (MemoryError, ImportError, PermissionError):
        raise
    except caught as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ValueError(
            f"This cannot be read as {kind} ({cause:.200}). It may be damaged or truncated."
        ) from error


@contextlib.contextmanager
def warnings_of(category: type[Warning]) -> Iterator[list[warnings.WarningMessage]]:
    """Collect the warnings of a library that reads on past damage, and only warns of it."""
    with _LISTENING, warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", category)
        yield heard
