"""The estimator's results, shaped as the fields of the public ones."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.numbers import result_type
from ..delay import batches, estimator
from ..delay.inputs import Batch, OnePair
from ..delay.methods import RESULT
from ..runtime.pool import Pool
from .results import Curve


def of_batches(some: list[Batch], pool: Pool) -> tuple[NDArray, NDArray | None, type]:
    """The results of all pairs on their shared clocks, the rate of each, and their precision."""
    count = sum(max(len(each.x.lengths), len(each.y.lengths)) for each in some)
    results, rates = np.empty(count, RESULT), np.empty(count)
    sides = [side for each in some for side in (each.x, each.y)]
    for rows, x, y, options, offset, rate in some:
        parts = 2 if any(side.dtype.kind == "c" for side in (x, y)) else 1
        results[rows], rates[rows] = batches.of_pairs(x, y, parts, options, pool), rate
        results["lag"][rows] += offset
    return results, None if np.isnan(rates).all() else rates, result_type(*sides)


def columns(results: NDArray, rate: float | NDArray | None, dtype: type) -> dict[str, Any]:
    """The fields of a table of delays. Lags stay float64: they count samples."""
    lag = results["lag"].copy()
    return {
        "lag": lag,
        "seconds": None if rate is None else lag / rate,
        "score": results["score"].astype(dtype),
        "found": results["found"].copy(),
        "stderr": results["stderr"].astype(dtype),
        "period": results["period"].copy(),
    }


def without_empty_period(columns: dict[str, Any]) -> dict[str, Any]:
    return columns | {"period": None} if np.isnan(columns["period"]).all() else columns


def curve(pair: OnePair, pool: Pool, answer: estimator.Answer | None = None) -> Curve:
    """An answer's curve on the pair's shared clock, or with none that of every lag."""
    answer = answer or estimator.at_every_lag(pair.x, pair.y, pair.options, pool, with_curve=True)
    is_whole = answer.lags == pair.options.searched(pair.x.length, pair.y.length)
    return Curve(
        answer.curve.astype(result_type(pair.x, pair.y), copy=False),
        answer.lags.low + round(pair.offset),
        None if is_whole else functools.partial(curve, pair, pool.quiet()),
    )
