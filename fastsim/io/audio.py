"""Audio files, read a block at a time."""

import re
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from ..data.lazy import LazySeries
from ..data.recording import Recording, numbered
from . import columns

_FINER_THAN_FLOAT32 = ("PCM_32", "DOUBLE")
_LONGEST_OGG_PAGE = 255 * 2048
# As libsndfile logs them, each with the size from which it may only mean "written to a pipe".
_SIZES = {
    re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)"): 0x7F000000,
    re.compile(r"(?:Riff size|riff) : (\d+) \(should be (\d+)\)"): 1 << 60,
}
_CUT_PAGE = "Last page lacks an end-of-stream bit.\nOgg: Junk after the last page"


class Audio(LazySeries):
    """Some channels of an audio file, with full scale at ±1."""

    def __init__(self, path: Path, channels: list[int], length: int, subtype: str) -> None:
        dtype = np.float64 if subtype in _FINER_THAN_FLOAT32 else np.float32
        super().__init__((len(channels), length)[len(channels) == 1 :], dtype)
        self._path, self._channels = path, channels[0] if len(channels) == 1 else channels
        # libsndfile lands on the wrong sample when it seeks into the last page of a Vorbis file.
        self._last_seek = max(length - _LONGEST_OGG_PAGE, 0) if subtype == "VORBIS" else length

    def _read(self, start: int, stop: int) -> NDArray:
        first = min(start, self._last_seek)
        # Each read opens the file anew, so threads and processes share no position in it.
        try:
            block, _ = soundfile.read(
                self._path, start=first, stop=stop, dtype=self.dtype.name, always_2d=True
            )
        except soundfile.LibsndfileError as error:
            raise OSError(f"{self._path} is damaged: {error.error_string}") from error
        if len(block) < stop - first:
            raise OSError(f"{self._path} is damaged: it ends at sample {first + len(block)}.")
        return np.ascontiguousarray(block[start - first :].T[self._channels])


def _is_truncated(log: str) -> bool:
    return _CUT_PAGE in log or any(
        int(present) + 1 < int(declared) < open_ended
        for sizes, open_ended in _SIZES.items()
        for declared, present in sizes.findall(log)
    )


def read(path: Path, column: columns.Columns) -> Recording:
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"This cannot be read as audio. {error.error_string}") from error
    if not info.frames:
        raise ValueError("It holds no samples.")
    if info.frames == np.iinfo(np.int64).max:
        raise ValueError("Its header gives no length, as when written to a pipe. Save it anew.")
    if _is_truncated(info.extra_info):
        raise ValueError(
            f"It is truncated: it ends at sample {info.frames}, and part is missing. "
            "Copy it again, or save what is there anew."
        )
    names = numbered(info.channels)
    chosen = columns.find(column, [names], range(info.channels))
    data = Audio(path.absolute(), chosen, info.frames, info.subtype)
    return Recording(data, float(info.samplerate), tuple(names[index] for index in chosen))
