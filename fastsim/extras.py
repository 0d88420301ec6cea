"""Optional dependencies."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def extra(name: str, purpose: str = "This") -> Iterator[None]:
    """Turn a failed import into an error that says how to install the extra `name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}, from fastsim's extra {name!r}. "
            f'In the fastsim folder, run: pip install ".[{name}]"',
            name=error.name,
        ) from error
