"""Arrays of numbers: making one of any input, and copying it into rows of float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGEST_EXACT = 1 << 53  # above this, float64 skips some whole numbers


def as_numbers(data: Any, name: str) -> NDArray:
    """`data` as a numeric array, not copied if it is one. Missing values become NaN."""
    if isinstance(data, np.ndarray):
        array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    else:
        try:
            has_masks = isinstance(data, list | tuple) and np.ma.MaskedArray in set(map(type, data))
            array = np.ma.asarray(data) if has_masks else np.asarray(data)
        except ValueError as error:
            raise ValueError(f"{name} must be rectangular: its rows differ in length.") from error
    if array.dtype.kind == "O" and array.ndim:
        if hasattr(data, "isna"):  # pandas' nullable types, whose NA is not a float
            array = np.where(np.asarray(data.isna()), np.nan, array)
        strangers = (v for v in array.flat if v is not None and not hasattr(v, "__float__"))
        if (stranger := next(strangers, None)) is not None:
            raise TypeError(f"{name} must hold numbers only, not {stranger!r:.40}.")
        array = array.astype(np.float64)
    if array.dtype.kind not in "biufc":
        found = f"{data!r:.40}" if array.ndim == 0 else f"values of type {array.dtype}"
        raise TypeError(f"{name} must be an array of numbers, not {found}.")
    return array


def check_type(dtype: np.dtype, name: str, allow_complex: bool) -> None:
    """Check that `dtype` holds numbers, and real ones unless `allow_complex`."""
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} must be an array of numbers, not of type {dtype}.")
    if dtype.kind == "c" and not allow_complex:
        raise TypeError(
            f"{name} is complex, which is not taken here. Pass its real part, its magnitude, or "
            "both parts as channels. The metrics euclidean, similb and similb_kernel take it as is."
        )


def is_single(dtype: np.dtype) -> bool:
    return dtype.char in "fF"


def result_type(*inputs: Any) -> type[np.floating]:
    """float32 if all inputs are in single precision, else float64."""
    return np.float32 if all(is_single(each.dtype) for each in inputs) else np.float64


def _refuse_rounding(integers: NDArray) -> None:
    """Raise if float64 would change one of these 64-bit integers."""
    if integers.min(initial=0) >= -_LARGEST_EXACT and integers.max(initial=0) <= _LARGEST_EXACT:
        return
    with np.errstate(invalid="ignore"):
        rounded = integers[integers.astype(np.float64).astype(integers.dtype) != integers]
    if rounded.size:
        raise ValueError(
            f"The integer {rounded[0]} is too large for float64 to hold exactly. Subtract a common "
            "offset, such as the first time stamp, or accept the rounding with astype(float)."
        )


def copy_as_rows(block: NDArray, rows: NDArray, parts: int) -> None:
    """Copy channels, on the last axis but one, into `parts` rows each. Masked samples are NaN."""
    values = block.data if isinstance(block, np.ma.MaskedArray) else block
    if parts == 1:
        rows[...] = values
    else:
        rows[..., 0::2, :], rows[..., 1::2, :] = np.real(values), np.imag(values)
    if values.dtype.kind in "iu" and values.itemsize == 8:
        _refuse_rounding(np.ma.filled(block, 0))
    if values is not block:
        for part in range(parts):
            rows[..., part::parts, :][np.ma.getmaskarray(block).reshape(values.shape)] = np.nan


def gap_error(name: str, rows: NDArray, parts: int, advice: str) -> ValueError:
    """The error for the first gap in a series' rows."""
    row, index = np.argwhere(~np.isfinite(rows))[0]
    channel = f" of channel {row // parts}" * (len(rows) > parts)
    return ValueError(f"{name} has a gap ({rows[row, index]}) at index {index}{channel}. {advice}")
