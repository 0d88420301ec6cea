"""Samples that are too many to keep in memory, and too costly to unpack again."""

import mmap
import tempfile
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


class Spilled:
    """Groups of channels over one stretch of time, kept in a temporary file that has no name."""

    def __init__(self, groups: Iterable[NDArray], name: str) -> None:
        places: list[list[tuple]] = []
        with tempfile.TemporaryFile() as file:
            for group in groups:
                parts = (
                    [np.ma.getdata(group), np.ma.getmaskarray(group)]
                    if np.ma.is_masked(group)
                    else [group]
                )
                places.append([])
                for part in parts:
                    places[-1].append((part.shape, part.dtype, file.tell()))
                    try:
                        file.write(np.ascontiguousarray(part).data)
                        file.flush()
                    except OSError as error:
                        raise OSError(
                            f"The chunks of {name} are so long that they are unpacked into "
                            f"{tempfile.gettempdir()}, which failed: {error.strerror}. Set TMPDIR "
                            "to another folder, or store the array in shorter chunks."
                        ) from error
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._groups = [
            [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in parts]
            for parts in places
        ]

    def __getitem__(self, index: tuple[slice, slice]) -> NDArray:
        """All channels, over a slice of time."""
        groups = [[part[index] for part in parts] for parts in self._groups]
        if all(len(parts) == 1 for parts in groups):
            return np.concatenate([values for [values] in groups])
        return np.ma.concatenate(
            [np.ma.array(values, mask=mask[0] if mask else False) for values, *mask in groups]
        )
