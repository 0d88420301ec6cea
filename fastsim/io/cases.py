"""What the formats' collections share: padding short cases, and telling labels from samples."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..data.recording import Recording, numbered
from . import columns
from .options import Reading

_LABEL_NAMES = ("label", "labels", "class", "classes", "target", "targets")


def is_label(name: str, *others: str) -> bool:
    """Whether the name, or its part before an underscore, says that it holds labels."""
    return name.casefold().partition("_")[0] in (*_LABEL_NAMES, *others)


def refuse_column(reading: Reading) -> None:
    if reading.column is not None:
        raise ValueError("column picks series that are columns, but these series are rows.")


def padded(cases: Sequence[NDArray]) -> NDArray:
    """The cases in one array, with NaN after the end of the short ones."""
    shape = len(cases), *cases[0].shape[:-1], max(case.shape[-1] for case in cases)
    data = np.full(shape, np.nan, np.result_type(np.float32, *{case.dtype for case in cases}))
    for row, case in zip(data, cases, strict=True):
        row[..., : case.shape[-1]] = case
    return data


def as_labels(values: NDArray) -> NDArray:
    """Integers if all are whole, other numbers as they are, and the rest as text."""
    if values.dtype.kind in "OS":
        values = np.array([v.decode() if isinstance(v, bytes) else str(v) for v in values])
    try:
        numbers = values.astype(np.float64) if values.dtype.kind not in "iuM" else values
    except (TypeError, ValueError):
        return values.astype(str)
    if numbers.dtype.kind == "f" and np.isfinite(numbers).all() and not (numbers % 1).any():
        return numbers.astype(np.int64)
    return values


def of_rows(table: Mapping[str, NDArray], labels: bool | None) -> Recording:
    """The rows of a table as cases. A column of text, or one that is called so, labels them."""
    numeric = [name for name, column in table.items() if column.dtype.kind in "biufc"]
    marks = [*filter(is_label, table), *(name for name in table if name not in numeric)]
    label = None if labels is False else next(iter(marks or numeric[: bool(labels)]), None)
    samples = [table[name] for name in numeric if name != label]
    if not samples:
        raise ValueError("Its rows hold no samples.")
    data = np.stack(samples, axis=1)
    classes = None if label is None else as_labels(table[label])
    return Recording(data, None, numbered(len(data)), labels=classes)


def of_channels(data: NDArray, labels: NDArray | None, column: columns.Columns) -> Recording:
    """A `(cases, channels, time)` array as a collection, with the channels that `column` picks."""
    count = data.shape[1]
    chosen = columns.find(column, [numbered(count)], range(count))
    if column is not None or count == 1:
        data = data[:, chosen[0] if len(chosen) == 1 else chosen]
    classes = None if labels is None else as_labels(labels)
    return Recording(data, None, numbered(len(data)), labels=classes)
