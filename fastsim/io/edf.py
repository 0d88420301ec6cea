"""EDF and BDF recordings in their physical units, read by edfio."""

from pathlib import Path
from typing import Any

import edfio
import numpy as np
from numpy.typing import NDArray

from ..data.lazy import LazySeries
from ..data.recording import Recording
from . import damage, signals
from .options import Reading

_RECORD_COUNT = slice(236, 244)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        header = file.read(256)
    read = edfio.read_bdf if header.startswith(b"\xff") else edfio.read_edf
    with damage.reported("EDF or BDF"), damage.warnings_of(UserWarning):
        edf, declared = read(path, header_encoding="latin-1"), int(header[_RECORD_COUNT])
    # edfio puts the count that it finds in place of the header's, which is −1 if unknown.
    if edf.num_data_records < max(declared, 1):
        raise damage.truncated(f"it holds {edf.num_data_records} of {declared} records")
    return edf


class Signals(LazySeries):
    """Signals of one rate, scaled as they are read."""

    def __init__(self, path: Path, chosen: list[int], edf: Any = None) -> None:
        edf = _open(path) if edf is None else edf
        self._path, self._chosen = path, chosen
        self._signals = [edf.signals[at] for at in chosen]
        length = edf.num_data_records * self._signals[0].samples_per_data_record
        super().__init__((len(chosen), length)[len(chosen) == 1 :], np.float64)

    def __reduce__(self) -> tuple:
        return Signals, (self._path, self._chosen)

    def _read(self, start: int, stop: int) -> NDArray:
        block = np.empty((len(self._signals), stop - start))
        for row, signal in zip(block, self._signals, strict=True):
            rate = signal.sampling_frequency
            row[:] = signal.get_data_slice(start / rate, stop / rate)
        return block if self.ndim == 2 else block[0]


def read(path: Path, reading: Reading) -> Recording:
    edf = _open(path)
    with damage.reported("EDF or BDF"):
        names = [signal.label for signal in edf.signals]
        rates = [signal.sampling_frequency for signal in edf.signals]
        has_pauses = edf.reserved.endswith("+D") and not edf.is_continuous
    if has_pauses and reading.time is not False:
        raise ValueError(
            "The recording was paused, so its records do not follow each other. "
            "To join them as if they did, pass time=False."
        )
    chosen = signals.of_one_rate(names, rates, reading.column)
    try:
        with damage.warnings_of(UserWarning):
            start = edf.startdatetime
    except ValueError:  # the date is anonymised or malformed
        start = None
    data = Signals(path.absolute(), chosen, edf)
    return signals.recording(data, rates[chosen[0]], [names[at] for at in chosen], start)
