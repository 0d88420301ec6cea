"""Reading recordings from files. Each format's library is imported only when it is needed."""

from ..data.recording import Recording
from .loading import load, load_collection

__all__ = ["Recording", "load", "load_collection"]
