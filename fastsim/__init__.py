"""Fast, exact time-series similarity: subsequence search, time delay and distance matrices."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .energy import correlation as correlation
    from .energy import psi as psi
    from .energy import similb as similb
    from .energy import similb_kernel as similb_kernel
    from .results import Match as Match
    from .results import Matches as Matches
    from .settings import Settings as Settings
    from .settings import suggest as suggest
    from .subsequence import profile as profile
    from .subsequence import search as search

_PUBLIC = {
    "energy": "correlation psi similb similb_kernel",
    "results": "Delay DelayMatrix DelayTrack Match Matches",
    "settings": "Settings suggest",
    "subsequence": "profile search",
    "timedelay": "align delay delay_matrix track_delay",
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command line's help starts without numba.
    if name not in _HOME:
        raise AttributeError(f"module 'fastsim' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
