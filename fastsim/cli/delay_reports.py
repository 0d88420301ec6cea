"""The report of each kind of delay result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import inputs
from .report import Report, Table

if TYPE_CHECKING:
    from ..api.results import Delay, DelayMatrix, DelayPeaks, Delays, DelayTrack
    from ..data.series import Series

_FIELDS = "lag", "seconds", "score", "found", "stderr", "method"


def periods(result: Any) -> np.ndarray:
    """The periods that are set in any delay result."""
    values = np.array(result.period, float)  # None becomes NaN
    return values[np.isfinite(values)]


def _columns(result: "Delays") -> dict[str, Any]:
    columns = result.columns()
    if not periods(result).size:
        del columns["period"]
    return columns


def single(result: "Delay") -> Report:
    fields = {name: getattr(result, name) for name in (*_FIELDS, "period")}
    return Report(Table({name: v for name, v in fields.items() if v is not None}), fields)


def peaks(result: "DelayPeaks") -> Report:
    table = Table(_columns(result))
    return Report(table, {"peaks": table, "method": result.method})


def pairs(result: "Delays", x_names: Sequence[str], y_names: Sequence[str]) -> Report:
    x, y = np.broadcast_arrays(np.array(x_names), np.array(y_names))
    table = Table({"x": x, "y": y} | _columns(result))
    return Report(table, {"pairs": table, "method": result.method})


def track(result: "DelayTrack", clock: "Series") -> Report:
    when = inputs.times(clock, result.center, "center_")
    table = Table({"center": result.center} | when | inputs.untimed(result))
    return Report(table, {"track": table, "drift_ppm": result.drift_ppm, "method": result.method})


def matrix(result: "DelayMatrix", names: tuple[str, ...]) -> Report:
    doubts = np.where(result.found, "", "?")

    def square(corner: str, values: Any, digits: int, marks: Any) -> Table:
        numbers = np.char.mod(f"%.{digits}f", values.round(digits) + 0.0)  # adding 0 clears "-0"
        return Table([(corner, names), *zip(names, np.char.add(numbers, marks).T, strict=True)])

    document = {"channels": names} | {name: getattr(result, name) for name in _FIELDS}
    squares = [square("lag", result.lag, 3, doubts)]
    if result.seconds is not None:
        squares.append(square("seconds", result.seconds, 6, doubts))
    if result.period is not None:
        squares.append(square("period", result.period, 3, ""))
        document["period"] = result.period
    columns = result.columns()
    table = Table(columns | {side: np.array(names)[columns[side]] for side in "xy"})
    return Report(table, document, result.lag, squares)
