"""What the searches return."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import checks

if TYPE_CHECKING:
    import pandas


class Table:
    """A dataclass whose array fields are the columns of a table."""

    def columns(self: Any) -> dict[str, NDArray]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: v.ravel() for name, v in values.items() if isinstance(v, np.ndarray)}

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def to_frame(self) -> "pandas.DataFrame":
        """The columns as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.columns())


@dataclass(frozen=True)
class Match:
    """One match: `series[..., start:stop]` lies at `distance` from the query."""

    start: int
    stop: int
    distance: float
    metric: str
    normalized: bool
    time: Any = None
    """The time stamp of `start`, if the series carries time."""
    source: Any = None
    """From `search_across`: the position or key of the series."""


@dataclass(frozen=True, eq=False)
class Matches(Table):
    """Matches, best first. An index gives one `Match`, and a slice gives `Matches`."""

    start: NDArray
    stop: NDArray
    distance: NDArray
    metric: str
    normalized: bool
    time: NDArray | None = None
    """The time stamp of each `start`, if the series carries time."""
    max_distance: float | None = None
    """The limit that was given, or where `"auto"` cut."""
    source: NDArray | None = None
    """From `search_across`: the position or key of each match's series."""
    unread: dict[Any, Exception] = field(default_factory=dict, repr=False)
    """From `search_across`: the error of each source that could not be searched."""
    _beyond: NDArray | None = field(default=None, repr=False)
    """With `"auto"`: the distances of the best picks that were cut off."""

    def columns(self) -> dict[str, NDArray]:
        first = {} if self.source is None else {"source": self.source}
        return first | {name: each for name, each in super().columns().items() if name != "_beyond"}

    def __getitem__(self, index: int | slice | NDArray) -> Any:
        taken: dict[str, Any] = {name: each[index] for name, each in self.columns().items()}
        if isinstance(taken["start"], np.ndarray):
            return replace(self, **taken, _beyond=None)
        window = int(taken["start"]), int(taken["stop"]), float(taken["distance"])
        source = None if self.source is None else self.source.item(index)  # type: ignore[arg-type]
        return Match(*window, self.metric, self.normalized, taken.get("time"), source)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))


class Curve(NamedTuple):
    """A method's values at successive lags."""

    values: NDArray
    first_lag: int
    whole: "Callable[[], Curve] | None" = None
    """If these are only the lags near the answer, it computes all that were searched."""


class _OverLags:
    _curve: Curve

    @functools.cached_property
    def _whole(self) -> Curve:
        return self._curve.whole() if self._curve.whole else self._curve

    @property
    def curve(self) -> NDArray:
        """The method's function of `lags`. After a coarse search, the first read computes it."""
        return self._whole.values

    @functools.cached_property
    def lags(self) -> NDArray:
        """The whole lags that were searched."""
        return self._whole.first_lag + np.arange(len(self.curve))


@dataclass(frozen=True, eq=False)
class Delay(_OverLags):
    """How much later y is than x: `y[n] ≈ g·x[n − lag]`."""

    lag: float
    """In samples, fractional. NaN if there is nothing to estimate from."""
    seconds: float | None
    """`lag / rate`, or None without a rate."""
    score: float
    """The curve at `lag`: about 1 for a clean copy, and negative for an inverted one."""
    found: bool
    """Whether to use `lag`: the match is beyond chance or clean, and no other is about as good."""
    stderr: float
    """One standard deviation of `lag` in samples. It also covers a lag that moves."""
    method: str
    _curve: Curve = field(repr=False)
    period: float | None = None
    """The samples between equally good repeats. If set, `lag` is the upright one nearest 0."""
    movement: float = 0.0
    """The samples by which the lag was seen to move, as between two clocks. Then use `sync`."""


@dataclass(frozen=True, eq=False)
class Delays(Table):
    """A `Delay`'s scalars as arrays. `period` is NaN where there is none."""

    lag: NDArray
    seconds: NDArray | None
    score: NDArray
    found: NDArray
    stderr: NDArray
    period: NDArray
    method: str


@dataclass(frozen=True, eq=False)
class DelayPeaks(Delays, _OverLags):
    """The distinct delays of one pair, the strongest first, and the strongest one's `curve`."""

    _curve: Curve = field(repr=False)


@dataclass(frozen=True, eq=False)
class DelayTrack(Table):
    """A `Delay`'s scalars for each window, whose `center` is a sample of x."""

    center: NDArray
    lag: NDArray
    seconds: NDArray | None
    score: NDArray
    found: NDArray
    stderr: NDArray
    drift_ppm: float
    """The samples that the lag gains in a million of x. NaN if under two windows were found."""
    method: str
    period: NDArray | None = None
    """None if no window repeats, and else NaN for those that do not."""
    time: NDArray | None = None
    """The time stamp of each `center`, if x carries time."""
    drift_stderr: float = math.nan
    """One standard deviation of `drift_ppm`. It covers a swing. For two windows it is inf."""


@dataclass(frozen=True, eq=False)
class DelayMatrix(Table):
    """A `Delay`'s scalars as square arrays: `[i, j]` is how much later signal j is than i."""

    lag: NDArray
    seconds: NDArray | None
    score: NDArray
    found: NDArray
    stderr: NDArray
    method: str
    period: NDArray | None = None
    """None if no pair repeats, and else NaN for those that do not."""

    @functools.cached_property
    def arrivals(self) -> NDArray:
        """Each signal's lag behind the first, fitted to all found pairs. A few may be wrong.

        It is NaN for a signal that no found pairs link to the first.
        """
        from ..delay import arrivals

        return arrivals.fitted(self.lag, self.found, self.stderr, self.score)

    def columns(self) -> dict[str, NDArray]:
        x, y = np.indices(self.lag.shape).reshape(2, -1)
        return {"x": x, "y": y} | super().columns()


@dataclass(frozen=True, eq=False)
class Neighbors(Table):
    """Row i holds the cases nearest to query i, nearest first."""

    index: NDArray
    distance: NDArray
    metric: str
    normalized: bool

    def __len__(self) -> int:
        return len(self.index)

    def columns(self) -> dict[str, NDArray]:
        query, rank = np.indices(self.index.shape).reshape(2, -1)
        return {"query": query, "rank": rank} | super().columns()


@dataclass(frozen=True, eq=False)
class WarpingPath(Table):
    """An alignment: at each step, sample `x` of the one series meets sample `y` of the other."""

    x: NDArray
    y: NDArray
    distance: float
    metric: str
    normalized: bool


@dataclass(frozen=True, eq=False)
class WindowPairs(Table):
    """Windows by their `start`, each with its nearest `neighbor`."""

    start: NDArray
    neighbor: NDArray
    distance: NDArray
    metric: str
    normalized: bool
    time: NDArray | None = None
    """The time stamp of each `start`, if the series carries time."""
    neighbor_time: NDArray | None = None
    window: int | NDArray = 0
    """The windows' length. It is a column if a list of lengths was given."""
    _repeats: bool = field(default=False, repr=False)
    """Whether these are motifs within one series, so that each neighbour is an occurrence."""

    def _pair(self, i: int, samples: int) -> tuple[int, int, int]:
        """Pair i's start, neighbour and length, which must fit in a series of so many samples."""
        if checks.count("i", i, 0) >= len(self):
            raise ValueError(f"i must be below the number of pairs, {len(self)}, not {i}.")
        length = int(np.broadcast_to(self.window, len(self))[i])
        if self.start[i] + length > samples:
            raise ValueError(
                f"series has {samples} samples, but pair {i} needs {self.start[i] + length}. "
                "Pass the series that gave the pairs."
            )
        return int(self.start[i]), int(self.neighbor[i]), length

    def occurrences(
        self, series: ArrayLike, i: int = 0, *, workers: int | None = None, progress: bool = False
    ) -> Matches:
        """Where the window at `start[i]` occurs in the `series` that gave these pairs.

        It is a `search` with the pairs' own normalisation, and `max_distance="auto"`. If that
        would leave out a motif's own neighbour, the limit is the motif's distance.
        """
        from .selfjoin import occurrences  # which imports this module

        return occurrences(self, series, i, workers, progress)


@dataclass(frozen=True, eq=False)
class MatrixProfile(Table):
    """For each window, the `distance` to its nearest neighbour, and where that starts."""

    distance: NDArray
    index: NDArray
    window: int
    self_join: bool
    metric: str
    normalized: bool
    _straight: tuple[NDArray, NDArray] | None = field(default=None, repr=False)
    """Which windows lie mostly in a straight run: of the series, and of the neighbours' series."""
    _clocks: tuple[Any, Any] = field(default=(None, None), repr=False)

    @functools.cached_property
    def time(self) -> NDArray | None:
        """The time stamp of each window's start, if the series carries time."""
        return self._clocks[0] and self._clocks[0].at(slice(len(self.index)))

    def columns(self) -> dict[str, NDArray]:
        return super().columns() | ({} if self.time is None else {"time": self.time})

    def motifs(self, k: int = 1) -> WindowPairs:
        """Up to `k` closest pairs. No two of their windows overlap.

        A window that lies mostly in a constant or exactly straight run is in no pair.
        """
        allowed = self.index >= 0
        if self.self_join:
            allowed &= np.abs(self.index - np.arange(len(self.index))) >= self.window
        if self._straight is not None:
            own, others = self._straight
            allowed &= ~own & ~others[self.index]
        return self._picks(self.distance, allowed, k, both=True)

    def discords(self, k: int = 1) -> WindowPairs:
        """Up to `k` windows that are farthest from any other, and do not overlap each other."""
        return self._picks(-self.distance, self.index >= 0, k, both=False)

    def _picks(self, ranking: NDArray, allowed: NDArray, k: int, *, both: bool) -> WindowPairs:
        k, picks = checks.count("k", k), []
        taken = np.zeros(len(self.index), bool)
        others = taken if self.self_join else np.zeros(self.index.max() + 1, bool)
        order = np.argsort(ranking, kind="stable")
        for start in order[allowed[order]].tolist():
            if taken[start] or (both and others[self.index[start]]):
                continue
            picks.append(start)
            if len(picks) == k:
                break
            for marks, at in [(taken, start), (others, self.index[start])][: 1 + both]:
                marks[max(at - self.window + 1, 0) : at + self.window] = True
        starts = np.array(picks, np.int64)
        rows = starts, self.index[starts]
        time, other = (each and each.at(at) for each, at in zip(self._clocks, rows, strict=True))
        described = self.metric, self.normalized, time, other, self.window, both and self.self_join
        return WindowPairs(rows[0], rows[1], self.distance[starts], *described)
