"""Weka's `.arff` files, read by SciPy. The UCR and UEA archives keep a case in each row."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from scipy.io.arff import loadarff

from ..data.recording import Recording
from . import cases, containers, damage
from .contents import Contents, DataSet
from .options import Reading


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    with damage.reported("ARFF"), path.open(encoding="utf-8-sig", errors="replace") as file:
        table, header = loadarff(file)
    if not len(table):
        raise ValueError("It holds no cases.")
    kinds = dict(zip(header.names(), header.types(), strict=True))
    nominal = [name for name, kind in kinds.items() if kind == "nominal"]
    label = next(iter([*filter(cases.is_label, kinds), *nominal[::-1]]), None)
    if labels and label is None:
        label = header.names()[-1]
    classes = None if label is None or labels is False else table[label]
    if bags := [name for name, kind in kinds.items() if kind == "relational"]:
        # Each row of a bag is a channel.
        with damage.reported("series of one shape"):
            data = np.stack([structured_to_unstructured(bag, float) for bag in table[bags[0]]])
        return cases.of_channels(data, classes, reading.column)
    is_log = "date" in kinds.values() or reading.column is not None or bool(reading.times)
    if by == "columns" or (by is None and not labels and is_log):
        held = Contents()
        held.add(DataSet("", table))
        return containers.read(held, reading)
    cases.refuse_column(reading)
    numeric = [name for name, kind in kinds.items() if kind == "numeric" and name != label]
    if not numeric:
        raise ValueError("Its rows hold no samples.")
    data = np.ascontiguousarray(structured_to_unstructured(table[numeric], float))
    return cases.of_channels(data[:, None], classes, None)


def read(path: Path, reading: Reading) -> Recording:
    return read_collection(path, reading, None, None)
