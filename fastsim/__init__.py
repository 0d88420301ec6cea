"""Fast, exact time-series similarity: subsequence search, time delay and distance matrices."""

import importlib
from typing import TYPE_CHECKING, Any

from .runtime import polars_guard  # it must be in place before any fork

# Python binds a subpackage's name at its first import, which would hide the call of that name.
for _name in "delay", "motifs", "sync":
    importlib.import_module(f".{_name}", __name__)
    del globals()[_name]

if TYPE_CHECKING:
    from .aligned.settings import Settings, suggest
    from .api.across import search_across
    from .api.collection import distance, dtw_path, gram, neighbors, pairwise
    from .api.detection import Detections, detect
    from .api.energy import correlation, psi, similb, similb_kernel
    from .api.results import (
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
    from .api.selfjoin import discords, matrix_profile, motifs
    from .api.subsequence import profile, search, search_many, watch
    from .api.sync import Jumps, Sync, sync
    from .api.timedelay import align, delay, delay_matrix, delay_pairs, delay_peaks, track_delay
    from .api.transforms import transform
    from .data.objects import time_last
    from .data.storage import transposed
    from .io import Recording, load
    from .measures.own import Measure

_PUBLIC = {
    "api.across": "search_across",
    "api.collection": "distance dtw_path gram neighbors pairwise",
    "api.detection": "Detections detect",
    "api.energy": "correlation psi similb similb_kernel",
    "api.results": "Delay DelayMatrix DelayPeaks Delays DelayTrack Match Matches MatrixProfile "
    "Neighbors WarpingPath WindowPairs",
    "data.objects": "time_last",
    "data.storage": "transposed",
    "io": "Recording load",
    "measures.own": "Measure",
    "api.selfjoin": "discords matrix_profile motifs",
    "aligned.settings": "Settings suggest",
    "api.subsequence": "profile search search_many watch",
    "api.sync": "Jumps Sync sync",
    "api.timedelay": "align delay delay_matrix delay_pairs delay_peaks track_delay",
    "api.transforms": "transform",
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
