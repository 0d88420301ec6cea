"""Fast, exact time-series similarity: subsequence search, time delay and distance matrices."""

import importlib
from typing import TYPE_CHECKING, Any

# Python binds a subpackage's name at its first import, which here would hide the call `delay`.
importlib.import_module(".delay", __name__)
del globals()["delay"]

if TYPE_CHECKING:
    from .collection import distance, dtw_path, gram, neighbors, pairwise
    from .data.objects import time_last
    from .data.storage import transposed
    from .energy import correlation, psi, similb, similb_kernel
    from .io import Recording, load
    from .results import (
        Delay,
        DelayMatrix,
        DelayPeaks,
        Delays,
        DelayTrack,
        Match,
        Matches,
        MatrixProfile,
        Neighbors,
        WarpingPath,
        WindowPairs,
    )
    from .selfjoin import matrix_profile
    from .settings import Settings, suggest
    from .subsequence import profile, search, search_many, watch
    from .timedelay import align, delay, delay_matrix, delay_pairs, delay_peaks, track_delay
    from .transforms import transform

_PUBLIC = {
    "collection": "distance dtw_path gram neighbors pairwise",
    "energy": "correlation psi similb similb_kernel",
    "results": "Delay DelayMatrix DelayPeaks Delays DelayTrack Match Matches MatrixProfile "
    "Neighbors WarpingPath WindowPairs",
    "data.objects": "time_last",
    "data.storage": "transposed",
    "io": "Recording load",
    "selfjoin": "matrix_profile",
    "settings": "Settings suggest",
    "subsequence": "profile search search_many watch",
    "timedelay": "align delay delay_matrix delay_pairs delay_peaks track_delay",
    "transforms": "transform",
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command line's help starts without numba.
    if name in ("datasets", "io", "learn", "plot"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOME:
        raise AttributeError(f"module 'fastsim' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
