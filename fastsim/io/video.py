"""The sound in MP4, M4A and MOV files, decoded by FFmpeg through PyAV.

Sample 0 is the start of the movie, so a delay between two files holds for their pictures too.
FFmpeg applies the edit list, which drops the encoder's delay and may start the sound late.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ..data.recording import Recording, numbered
from . import columns, damage, decoded
from .options import Reading

_BLOCK = 1 << 15
_SHORTEST_HOLE = 0.015  # seconds: under one AAC frame, and over most cameras' jitter


def _on_the_timeline(container: Any, stream: Any) -> Iterator[tuple[int, Any]]:
    """Each frame, after the count of silent samples that come before it."""
    rate, origin = (
        stream.codec_context.sample_rate,
        max(container.start_time or 0, 0) / av.time_base,
    )
    scale, count, due = float(stream.time_base) * rate, 0, None
    for frame in container.decode(stream):
        start = count if frame.pts is None else round(frame.pts * scale - origin * rate)
        # A hole shows both against the last frame and against the count. Drift shows only in the
        # count, and a frame that is merely late has been made up for in it.
        silence = start if due is None else min(start - due, start - count)
        if silence < (0 if due is None else _SHORTEST_HOLE * rate):
            silence = 0
        yield silence, frame
        count, due = count + silence + frame.samples, start + frame.samples


def _full_scale(samples: NDArray) -> NDArray:
    if samples.dtype.kind == "f":
        return samples
    half = 2.0 ** (8 * samples.itemsize - 1)
    scaled = np.divide(samples, half, dtype=np.float64 if samples.itemsize > 2 else np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def _blocks(container: Any, stream: Any, channels: int) -> Iterator[NDArray]:
    """The sound as `(time, channels)` blocks of many frames, since a frame is very short."""
    rate = stream.codec_context.sample_rate
    parts: list[NDArray] = []
    for silence, frame in _on_the_timeline(container, stream):
        samples = frame.to_ndarray()
        if frame.sample_rate != rate or samples.size != channels * frame.samples:
            raise ValueError("its rate or its channels change on the way")
        if parts and (silence or len(parts) * frame.samples >= _BLOCK):
            yield _full_scale(np.concatenate(parts, axis=1).T)
            parts = []
        for done in range(0, silence, _BLOCK):
            yield np.zeros((min(silence - done, _BLOCK), channels), _full_scale(samples).dtype)
        parts.append(samples if len(samples) == channels else samples.reshape(-1, channels).T)
    if parts:
        yield _full_scale(np.concatenate(parts, axis=1).T)


def _choose(tracks: list[Any], column: columns.Columns) -> tuple[Any, list[int]]:
    """The first track, or the one that `column` names as in `track1/0`, and its channels."""
    owners = [
        (number, channel)
        for number, track in enumerate(tracks)
        for channel in range(track.codec_context.layout.nb_channels)
    ]
    paths = [f"track{number}/{channel}" for number, channel in owners]
    first = [at for at, (number, _) in enumerate(owners) if number == 0]
    chosen = first if column is None else columns.find(column, [paths], range(len(paths)))
    if len({owners[at][0] for at in chosen}) > 1:
        raise ValueError("column names channels of several tracks. Load one track at a time.")
    return tracks[owners[chosen[0]][0]], [owners[at][1] for at in chosen]


def read(path: Path, reading: Reading, demuxer: str = "mov") -> Recording:
    with damage.reported("a movie or its sound"):
        # Left to guess, FFmpeg would also take a playlist, and open whatever that names.
        container = av.open(f"file:{path.absolute()}", format=demuxer)
    with container:
        tracks = [each for each in container.streams.audio if each.codec_context is not None]
        if not tracks:
            raise ValueError("It has no sound track that FFmpeg can decode.")
        stream, chosen = _choose(tracks, reading.column)
        for other in container.streams:
            if other.index != stream.index:
                other.discard = av.stream.Discard.all  # so that the pictures are not even read
        if demuxer == "mov":
            _check_whole(stream, path.stat().st_size)
        rate, count = stream.codec_context.sample_rate, stream.codec_context.layout.nb_channels
        with damage.reported("a movie or its sound"):
            data = decoded.mapped(_blocks(container, stream, count), chosen)
    return Recording(data, float(rate), tuple(numbered(count)[at] for at in chosen))


def _check_whole(stream: Any, size: int) -> None:
    """Raise if the track's index points past the end of the file. FFmpeg would just stop there."""
    index = stream.index_entries
    last = index[len(index) - 1] if len(index) else None
    if last is not None and last.pos + last.size > size:
        raise damage.truncated(f"it has {size} bytes, and its sound ends at {last.pos + last.size}")
