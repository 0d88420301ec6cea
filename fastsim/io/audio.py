"""Audio files, read by libsndfile: a block at a time where it can seek to the exact sample."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from ..data.lazy import LazySeries
from ..data.recording import Recording, numbered
from ..extras import extra
from . import columns, damage, decoded
from .options import Reading

_FINER_THAN_FLOAT32 = ("PCM_32", "ALAC_32", "DOUBLE")
# These decoders carry state from frame to frame, so after a seek they give other values.
_INEXACT_SEEKS = ("MPEG", "OPUS")
_BLOCK = 1 << 16
_ID3V1_BYTES = 128
_LONGEST_MP3_PADDING = 3 * 1441  # bytes, in frames that a decoder may leave unread
_LONGEST_OGG_PAGE = 255 * 2048
# As libsndfile logs them, each with the size from which it may only mean "written to a pipe".
_SIZES = {
    re.compile(r"(?:data|SSND|BODY|Data Size) +: (\d+) \(should be (\d+)\)"): 0x7F000000,
    re.compile(r"(?:Riff size|riff) : (\d+) \(should be (\d+)\)"): 1 << 60,
}
_CUT = re.compile(r"lacks an end-of-stream bit.\nOgg ?: Junk after|Seems to be a truncated file")


def _dtype(subtype: str) -> str:
    return "float64" if subtype in _FINER_THAN_FLOAT32 else "float32"


class Audio(LazySeries):
    """Some channels of an audio file, with full scale at ±1."""

    def __init__(self, path: Path, channels: list[int], length: int, subtype: str) -> None:
        super().__init__((len(channels), length)[len(channels) == 1 :], _dtype(subtype))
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
        rows = block[start - first :].T
        if isinstance(self._channels, int):
            return np.ascontiguousarray(rows[self._channels])
        return rows if self._channels == list(range(len(rows))) else rows[self._channels]


def _is_truncated(log: str) -> bool:
    return bool(_CUT.search(log)) or any(
        int(present) + 1 < int(declared) < open_ended
        for sizes, open_ended in _SIZES.items()
        for declared, present in sizes.findall(log)
    )


class _Forwards(soundfile.SoundFile):
    """A file that is read straight through. soundfile would else seek after every block."""

    def seekable(self) -> bool:
        return False

    def all_blocks(self) -> Iterator[NDArray]:
        while len(block := self.read(_BLOCK, _dtype(self.subtype), always_2d=True)):
            yield block


def _counts_its_frames(path: Path) -> bool:
    """Whether an MP3 starts with the frame that gives its length. If not, libsndfile guesses."""
    with path.open("rb") as file:
        start = file.read(10)
        tag_size = sum(byte << 7 * at for at, byte in enumerate(start[:5:-1])) + 10
        file.seek(tag_size if start.startswith(b"ID3") else 0)
        return bool(re.search(b"Xing|Info", file.read(64)))


def _decode(path: Path, channels: list[int]) -> NDArray | None:
    """The whole sound, or None for an MP3 that goes on past the length that libsndfile sees."""
    with path.open("rb", buffering=0) as file, _Forwards(file.fileno(), closefd=False) as sound:
        data = decoded.mapped(sound.all_blocks(), channels)
        unread = os.fstat(file.fileno()).st_size - file.tell()
        is_mp3, declared = sound.format == "MP3", sound.frames
    is_counted = not is_mp3 or _counts_its_frames(path)
    if is_counted and data.shape[-1] < declared:
        raise damage.truncated(f"it holds {data.shape[-1]} of {declared} samples")
    is_short = is_mp3 and unread > _ID3V1_BYTES + _LONGEST_MP3_PADDING * is_counted
    return None if is_short else data


def _inspect(path: Path) -> tuple[soundfile.SoundFile, bool]:
    """The closed file, which still tells its header, and whether it can be read lazily."""
    with soundfile.SoundFile(path) as sound:
        is_lazy = sound.seekable() and not sound.subtype.startswith(_INEXACT_SEEKS)
        log = sound.extra_info
    if not sound.frames:
        raise ValueError("It holds no samples.")
    if sound.frames == np.iinfo(np.int64).max:
        raise ValueError("Its header gives no length, as when written to a pipe. Save it anew.")
    if _is_truncated(log):
        raise damage.truncated(f"it ends at sample {sound.frames}, and part is missing")
    return sound, is_lazy


def read(path: Path, reading: Reading) -> Recording:
    data: Audio | NDArray | None
    try:
        sound, is_lazy = _inspect(path)
        names = numbered(sound.channels)
        chosen = columns.find(reading.column, [names], range(sound.channels))
        if is_lazy:
            data = Audio(path.absolute(), chosen, sound.frames, sound.subtype)
        else:
            data = _decode(path, chosen)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"This cannot be read as audio. {error.error_string}") from error
    if data is None:
        with extra("video", f"{path} does not state its true length. Reading all of it"):
            from . import video
        return video.read(path, reading, demuxer="mp3")
    return Recording(data, float(sound.samplerate), tuple(names[index] for index in chosen))
