"""Measures that users write: a function of two series, or a `Measure`."""

import contextlib
import copy
import functools
import numbers
import threading
import timeit
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.pool import checkpoint
from .base import BoundMeasure, Layout
from .compiled import CompiledCall, is_compiled

_PYTHON_SECONDS = 5e-6  # for one pair, which only sets the size of tasks
_TRIAL_SECONDS = 2e-4


class Measure:
    """A measure of your own. Write `compare`, and if they help, `features` and `fit`.

    Pass the class or an instance as `metric`. A class gets the call's other keywords. Series are
    float64: `(time,)` for one channel and else `(channels, time)`, z-normalised if that was asked.
    Their lengths may differ in a collection.

    Examples
    --------
    >>> import numpy as np, fastsim as fs
    >>> class Spread(fs.Measure):
    ...     def features(self, x):
    ...         return np.ptp(x)
    ...
    ...     def compare(self, x, y):
    ...         return abs(x - y)
    >>> fs.profile([0, 5], [1, 2, 7, 7], Spread()).tolist()
    [4.0, 0.0, 5.0]
    """

    symmetric = False
    """Set it if the order of the two series does not matter. `pairwise(X)` then does half."""

    def fit(self, series: Iterator[NDArray]) -> None:
        """Learn from the reference series: the cases of `Y`, or the windows of a long series.

        It is called on a deep copy, before any `features`, and can go through `series` once.
        `distance` and `watch` have no reference series, and use the measure as it is.
        """

    def features(self, x: NDArray) -> Any:
        """What `compare` needs of one series, of any type. The default is the series itself."""
        return x

    def compare(self, x: Any, y: Any) -> float:
        """The distance from a query, or a case of `X`, to a window, or a case of `Y`."""
        raise NotImplementedError(f"{type(self).__name__} must define compare(self, x, y).")


def name_of(metric: Any) -> str:
    metric = metric.func if isinstance(metric, functools.partial) else metric
    return getattr(metric, "__name__", type(metric).__name__)


class _OnePass(Iterator[NDArray]):
    """The series for `fit`, which may not fit in memory. A second pass would silently be empty."""

    def __init__(self, series: Iterator[NDArray]) -> None:
        self._series, self._is_spent = series, False

    def __iter__(self) -> "_OnePass":
        if self._is_spent:
            raise RuntimeError("fit can go through its series once. Keep them with list(series).")
        return self

    def __next__(self) -> NDArray:
        if (each := next(self._series, None)) is None:
            self._is_spent = True
            raise StopIteration
        return each

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(list(self), dtype)


class _Turn:
    """Lets one thread at a time into a measure's Python code, which may not be safe in several.

    Each call has its own, so that the code can itself call fastsim.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return _Turn, ()


def _unpadded(rows: NDArray) -> NDArray:
    rows = rows[:, ~np.isnan(rows[0])]
    return rows[0] if len(rows) == 1 else rows


class OwnMeasure(BoundMeasure):
    """Runs a user's measure on many series: in one loop if it is compiled, else pair by pair."""

    least = -np.inf

    def __init__(
        self, metric: Callable | Measure, layout: Layout, normalize: bool, params: Mapping[str, Any]
    ) -> None:
        super().__init__(layout, normalize)
        self._name, self._is_swapped, self._turn = name_of(metric), False, _Turn()
        if isinstance(metric, type) and issubclass(metric, Measure):
            metric, params = metric(**params), {}
        if isinstance(metric, functools.partial) and not metric.args:
            params, metric = {**metric.keywords, **params}, metric.func
        self._measure = metric if isinstance(metric, Measure) else Measure()
        if type(self._measure).fit is not Measure.fit:
            self._measure, self.unfitted = copy.deepcopy(self._measure), "its own fit"
        function = self._measure.compare if isinstance(metric, Measure) else metric
        self._compare: functools.partial = functools.partial(function, **params)
        self._call, self.is_compiled = None, False
        if is_compiled(function) and type(self._measure).features is Measure.features:
            # A parameter that numba has no type for is left to the function's own call.
            with contextlib.suppress(ValueError), self._in_user_code():
                self._call = CompiledCall(function, dict(params))
        self.is_compiled = self._call is not None
        self.seconds_a_pair = 0.0 if self.is_compiled else _PYTHON_SECONDS

    @property
    def is_symmetric(self) -> bool:
        return self._measure.symmetric

    def swapped(self) -> "OwnMeasure":
        """The same with the sides of `compare` exchanged, since it need not be symmetric."""
        other = copy.copy(self)
        other._is_swapped = not self._is_swapped
        return other

    @contextlib.contextmanager
    def _in_user_code(self) -> Iterator[None]:
        try:
            with contextlib.nullcontext() if self.is_compiled else self._turn.lock:
                yield
        except Exception as error:
            error.add_note(f"This came from the metric {self._name}.")
            raise

    def _each(self, cases: NDArray) -> Iterator[NDArray]:
        """Each series as the user gets it: a copy, which they may keep or change."""
        for rows in self.normalized(cases):
            checkpoint()
            yield (rows[0] if len(rows) == 1 else rows).copy()

    def fit(self, batches: Iterator[NDArray]) -> None:
        with self._in_user_code():
            self._measure.fit(_OnePass(each for batch in batches for each in self._each(batch)))
        self.unfitted = None

    def features(self, cases: NDArray) -> NDArray:
        if self.is_compiled:
            return self.normalized(cases)
        with self._in_user_code():
            return np.fromiter(map(self._measure.features, self._each(cases)), object, len(cases))

    def compare(self, left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
        if self._is_swapped:
            left, i, right, j = right, j, left, i
        with self._in_user_code():
            keys = self._call(left, i, right, j) if self._call else None
            if keys is None:
                pick = _unpadded if self.is_compiled else lambda features: features
                values = (
                    self._one_pair(pick(left[a]), pick(right[b])) for a, b in zip(i, j, strict=True)
                )
                keys = np.fromiter(values, float, len(i))
        if np.isnan(keys).any():
            raise ValueError(
                f"The metric {self._name} returned NaN, which cannot be ranked. Return inf for a "
                "pair that has no distance."
            )
        return keys

    def _one_pair(self, x: Any, y: Any) -> float:
        checkpoint()
        # Each series meets many others, so a change to it must not last.
        x, y = (each.copy() if isinstance(each, np.ndarray) else each for each in (x, y))
        value = self._compare(x, y)
        if isinstance(value, np.ndarray | np.generic) and not value.ndim:
            value = np.nan if np.ma.is_masked(value) else value.item()
        if not isinstance(value, numbers.Real):
            found = f"an array of shape {value.shape}" if hasattr(value, "shape") else repr(value)
            raise TypeError(
                f"The metric {self._name} must return one real number, not {found:.60}."
            )
        return float(value)

    def time_on(self, features: NDArray) -> None:
        """Learn what a compiled function costs, which may be anything from nanoseconds up."""
        if self.seconds_a_pair:
            return
        self.seconds_a_pair = 1e-9

        def seconds(pairs: int) -> float:
            first = np.zeros(pairs, np.int64)
            return timeit.timeit(lambda: self.compare(features, first, features, first), number=1)

        with contextlib.suppress(Exception):  # nobody asked for this pair, so it may fail
            one = min(seconds(1), seconds(1))  # the first call may compile
            more = int(_TRIAL_SECONDS / one)
            self.seconds_a_pair += max(seconds(1 + more) - one, 0) / more if more else one
