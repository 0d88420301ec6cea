"""A figure for each kind of result.

Each function draws on `ax`, or on a new pyplot figure, and returns the Axes. A long series or curve
is read in pieces and drawn as its envelope, so no peak is lost and little memory is needed.
"""

from .canvas import panels
from .comparisons import alignment, matrix, similarity
from .delays import delay, pairs, sync, track
from .detections import detections
from .repeats import motifs, shapes
from .searches import distances, matches, matrix_profile, overlay, profile

__all__ = [
    "alignment",
    "delay",
    "detections",
    "distances",
    "matches",
    "matrix",
    "matrix_profile",
    "motifs",
    "overlay",
    "pairs",
    "panels",
    "profile",
    "shapes",
    "similarity",
    "sync",
    "track",
]
