"""PhysioNet's WFDB records in their physical units, read by wfdb."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import wfdb

from ..data.recording import Recording
from . import damage, formats, signals
from .options import Reading


@contextlib.contextmanager
def _record_name(path: Path) -> Iterator[str]:
    """The name that wfdb takes. It adds `.hea` itself, so another spelling needs a link."""
    header = (formats.beside(path, ".hea") if path.suffix.lower() == ".dat" else None) or path
    header = header.absolute()
    if header.with_suffix(".hea").exists():
        yield str(header.with_suffix(""))
        return
    with tempfile.TemporaryDirectory() as folder:
        for each in header.parent.iterdir():
            Path(folder, f"{each.stem}.hea" if each == header else each.name).symlink_to(each)
        yield str(Path(folder, header.stem))


def read(path: Path, reading: Reading) -> Recording:
    with _record_name(path) as name, damage.reported("a WFDB record"):
        # The uniform layout would average the faster signals down to the slowest one's rate.
        record = wfdb.read_record(name, layout="expanded")
    header = record.metadata
    names = [signal.name or str(at) for at, signal in enumerate(header.signals)]
    rates = [header.fs * count for count in record.signals.samples_per_frame]
    chosen = signals.of_one_rate(names, rates, reading.column)
    rows = [record.signals.values[at] for at in chosen]
    data = rows[0] if len(rows) == 1 else np.stack(rows)
    names = [names[at] for at in chosen]
    return signals.recording(data, rates[chosen[0]], names, header.base_datetime)
