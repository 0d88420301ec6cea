"""Reading recordings from files. Each format's library is imported only when it is needed."""

from .loading import load, load_collection
from .recording import Recording

__all__ = ["Recording", "load", "load_collection"]
