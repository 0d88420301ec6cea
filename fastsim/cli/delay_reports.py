"""The report of each kind of delay result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import units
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


def _written(lags: Any, errors: Any, rate: float | None = None) -> Any:
    """Lags to the digits that their errors warrant: in samples, or with a `rate` as times."""
    write = np.vectorize(units.duration if rate else units.number, otypes=[str])
    lags, errors = np.asarray(lags, float), np.maximum(errors, units.FINEST_LAG, dtype=float)
    with np.errstate(invalid="ignore"):  # NumPy takes a comparison with NaN in there for an error
        return write(lags / (rate or 1), errors / (rate or 1))


def _report(table: Table, document: Any, rate: float | None) -> Report:
    """Files and JSON get every digit, and the screen those that mean something."""
    columns = dict(zip(table.names, table.columns, strict=True))
    lag, stderr = columns["lag"], columns["stderr"]
    columns |= {"lag": _written(lag, stderr), "stderr": _written(stderr, stderr)}
    columns["score"] = np.char.mod("%.3f", columns["score"])
    if "seconds" in columns:
        columns["seconds"] = _written(lag, stderr, rate)
    shown = Table({"delay" if name == "seconds" else name: v for name, v in columns.items()})
    return Report(table, document, summary=[shown])


def single(result: "Delay", rate: float | None) -> Report:
    fields = {name: getattr(result, name) for name in (*_FIELDS, "period")}
    table = Table({name: v for name, v in fields.items() if v is not None})
    return _report(table, fields, rate)


def peaks(result: "DelayPeaks", rate: float | None) -> Report:
    table = Table(_columns(result))
    return _report(table, {"peaks": table, "method": result.method}, rate)


def pairs(
    result: "Delays", x_names: Sequence[str], y_names: Sequence[str], rate: float | None
) -> Report:
    x, y = np.broadcast_arrays(np.array(x_names), np.array(y_names))
    table = Table({"x": x, "y": y} | _columns(result))
    return _report(table, {"pairs": table, "method": result.method}, rate)


def track(result: "DelayTrack", clock: "Series", rate: float | None) -> Report:
    when = inputs.times(clock, result.center, "center_")
    table = Table({"center": result.center} | when | inputs.untimed(result))
    fields = {name: getattr(result, name) for name in ("drift_ppm", "drift_stderr", "method")}
    return _report(table, {"track": table} | fields, rate)


def matrix(result: "DelayMatrix", names: Sequence[str], rate: float | None) -> Report:
    doubts = np.where(result.found, "", "?")

    def square(corner: str, values: Any, marks: Any, rate: float | None = None) -> Table:
        cells = np.char.add(_written(values, result.stderr, rate), marks)
        return Table([(corner, names), *zip(names, cells.T, strict=True)])

    document = {"channels": names} | {n: getattr(result, n) for n in (*_FIELDS, "arrivals")}
    squares = [square("lag", result.lag, doubts)]
    # An arrival is known about as well as the best pair that its signal is in.
    errors = np.where(result.found & ~np.eye(len(names), dtype=bool), result.stderr, np.inf).min(0)
    arrivals = {"signal": names, "arrival": _written(result.arrivals, errors)}
    if rate:
        squares.append(square("delay", result.lag, doubts, rate))
        arrivals["delay"] = _written(result.arrivals, errors, rate)
    if result.period is not None:
        squares.append(square("period", result.period, ""))
        document["period"] = result.period
    columns = result.columns()
    table = Table(columns | {side: np.array(names)[columns[side]] for side in "xy"})
    return Report(table, document, result.lag, [*squares, Table(arrivals)])
