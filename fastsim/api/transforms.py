"""Orthonormal transforms, which keep Euclidean distances and put most of them in few values."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks
from ..data.cases import unwrap_cases
from ..data.gaps import has_gaps
from ..data.numbers import as_numbers, copy_as_rows, gap_error, result_type
from ..data.series import refuse_time_first
from ..runtime import tiling
from ..runtime.pool import Pool, spans
from ..runtime.scratch import Scratch
from ..simd import fourier, wavelets


def _refuse_gaps(rows: NDArray, first_row: int, shape: tuple[int, ...]) -> None:
    if has_gaps(rows):
        row = int(np.isfinite(rows).all(axis=1).argmin())
        place = "".join(f"[{i}]" for i in np.unravel_index(first_row + row, shape[:-1]))
        raise gap_error(f"X{place}", rows[row, None], 1, "Fill it or cut it off.")


def transform(
    X: ArrayLike,
    kind: Literal["dft", "dwt"] = "dft",
    *,
    keep: int | None = None,
    wavelet: str = "haar",
    workers: int | None = None,
    progress: bool = False,
) -> NDArray:
    """Real, orthonormal Fourier or wavelet coefficients of each series, coarsest first.

    The Euclidean distance between two series equals that between their coefficients. Between the
    first `keep` of them it is a lower bound, so they can shortlist without losing a match.

    Parameters
    ----------
    X
        One, two or three axes, the last of which is time. It must be real, with no gaps.
    kind
        `"dft"` gives as many coefficients as samples: the constant term, then the real and the
        imaginary part at each rising frequency. `"dwt"` pads with zeros to a power of two, and
        gives that many: the last approximation, then the details from coarse to fine.
    keep
        How many coefficients to return. The default is all.
    wavelet
        For `"dwt"`: `"haar"`, or PyWavelets' name for a db, sym or coif wavelet, such as `"db4"`.
    workers
        How many threads to use. The default is all usable cores.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    numpy.ndarray
        The shape of `X`, with coefficients in place of time.

    Examples
    --------
    >>> import fastsim as fs
    >>> fs.transform([4, 2, 1, 1]).round(3).tolist()
    [4.0, 2.121, -0.707, 1.0]
    >>> fs.transform([4, 2, 1, 1], "dwt", keep=2).round(3).tolist()
    [4.0, 2.0]
    """
    is_dft = checks.choice("kind", kind, ("dft", "dwt")) == "dft"
    if is_dft and not (isinstance(wavelet, str) and wavelet == "haar"):
        raise ValueError(f"wavelet={wavelet!r:.60} has no use in a DFT. Pass kind='dwt' with it.")
    apply = fourier.coefficients if is_dft else wavelets.decomposition(wavelet)
    data, is_time_last = unwrap_cases(X, "X")
    data = as_numbers(data, "X")
    if data.ndim == 3 and not is_time_last:
        refuse_time_first("X", *data.shape[1:])
    if data.dtype.kind == "c":
        raise TypeError("X is complex. Transform its real and its imaginary part one at a time.")
    if not 1 <= data.ndim <= 3:
        raise ValueError(f"X must have 1, 2 or 3 axes, with time last, not shape {data.shape}.")
    if data.size == 0:
        raise ValueError(f"X is empty: its shape is {data.shape}.")
    length = data.shape[-1]
    size = length if is_dft else 1 << (length - 1).bit_length()
    keep = size if keep is None else checks.count("keep", keep)
    if keep > size:
        raise ValueError(f"keep must be at most the {size} coefficients there are, not {keep}.")

    out = checks.allocate((*data.shape[:-1], keep), result_type(data), "Lower keep, or split X.")
    cases, out_rows = data[None] if data.ndim == 1 else data, out.reshape(-1, keep)
    channels = len(out_rows) // len(cases)

    def task(start: int, stop: int, scratch: Scratch) -> None:
        block, first_row = cases[start:stop].reshape(-1, length), start * channels
        rows = scratch.array("rows", (len(block), size))
        rows[:, length:] = 0
        copy_as_rows(block, rows[:, :length], 1)
        _refuse_gaps(rows, first_row, data.shape)
        apply(rows, out_rows[first_row : first_row + len(rows)], scratch)

    step = max(tiling.TILE_LENGTH // 2 // (channels * size), 1)
    Pool(workers, progress).run(task, spans(len(cases), step), unit="cases")
    return out
