"""miniSEED and SAC files, read by ObsPy."""

import glob
import os
import re
from pathlib import Path
from typing import Any

import obspy
from obspy.io.mseed import InternalMSEEDWarning

from ..data import traces
from ..data.recording import Recording
from . import columns, damage, formats
from .options import Reading

_BLANK = 120  # bytes that end the shortest blank record
# What libmseed says when it drops or misreads samples. Its other warnings are about headers.
_LOSSES = ("skip", "end of file", "last record", "integrity", "will not be read")


def _ends_whole(path: Path, record_length: int) -> bool:
    """Whether it ends with a whole record. Blank ones, which pad a file, may be shorter."""
    if not path.stat().st_size % record_length:
        return True
    with path.open("rb") as file:
        file.seek(-record_length, os.SEEK_END)
        last = file.read()
    return bool(re.match(formats.SEED_RECORD, last)) or last[-_BLANK:].isspace()


def stream_of(path: Path) -> Any:
    kind = "SAC" if formats.identify(path) is formats.SAC else "MSEED"
    # With no format named, ObsPy would try them all, and one of them is pickle.
    with damage.reported(kind), damage.warnings_of(InternalMSEEDWarning) as heard:
        stream = obspy.read(glob.escape(str(path.absolute())), kind, check_compression=False)
    for warning in heard:
        if any(loss in str(warning.message).lower() for loss in _LOSSES):
            raise ValueError(f"It is damaged or truncated ({warning.message}). {damage.MEND}")
    # It passes over a last record that is cut short without a word.
    lengths = [trace.stats.mseed.record_length for trace in stream if kind == "MSEED"]
    if lengths and not _ends_whole(path, min(lengths)):
        raise damage.truncated("its last record is not whole")
    return stream


def read(path: Path, reading: Reading) -> Recording:
    return joined(stream_of(path), reading.column, "The file")


def joined(stream: Any, column: columns.Columns, name: str) -> Recording:
    # A station's log is stored as a channel of text.
    stream = [each for each in stream if each.stats.sampling_rate and each.data.dtype != "S1"]
    ids = list(dict.fromkeys(trace.id for trace in stream))
    codes = [each.rpartition(".")[2] for each in ids]
    chosen = columns.find(column, [ids, codes], range(len(ids)))
    return traces.from_stream([t for at in chosen for t in stream if t.id == ids[at]], name)
