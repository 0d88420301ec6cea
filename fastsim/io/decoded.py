"""Sound that can only be decoded from its start, kept in a temporary file and not in memory."""

import tempfile
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def _interleaved(block: NDArray, channels: list[int]) -> NDArray:
    """For a few long channels, this is much faster than a transposed copy."""
    frames = np.empty((len(block), len(channels)), block.dtype)
    for place, channel in enumerate(channels):
        frames[:, place] = block[:, channel]
    return frames


def mapped(blocks: Iterable[NDArray], channels: list[int]) -> NDArray:
    """Some channels of `(time, channels)` blocks, as a map of a file that lasts as long as it."""
    length, dtype = 0, np.dtype(np.float32)
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            is_ready = block.flags.c_contiguous and channels == list(range(block.shape[1]))
            file.write((block if is_ready else _interleaved(block, channels)).data)
            length, dtype = length + len(block), block.dtype
        if not length:
            raise ValueError("It holds no samples.")
        file.flush()
        data = np.memmap(file, dtype, "r", shape=(length, len(channels))).T
    return data[0] if len(channels) == 1 else data
