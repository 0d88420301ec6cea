"""Nearest-neighbour classification of time series, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .api.collection import neighbors
from .api.results import Neighbors
from .data.cases import Cases, is_array_of_series, is_uneven
from .data.frames import is_table
from .data.objects import is_labelled, time_last
from .extras import extra
from .measures.table import MetricLike, find_metric

with extra("learn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )

_CHECKED_AT_ONCE = 256  # cases


def _is_irregular(X: Any) -> bool:
    """Whether scikit-learn would refuse `X` or misread it: uneven lengths, labels or masks."""
    if isinstance(X, list | tuple):
        return is_uneven(X) or any(map(np.ma.isMaskedArray, X))
    is_masked = isinstance(X, np.ndarray) and np.ma.is_masked(X)
    return is_masked or is_array_of_series(X) or (is_labelled(X) and not is_table(X))


class KNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """Labels a series by the vote of its nearest training series, under any of fastsim's metrics.

    `X` is `(cases, time)`, `(cases, channels, time)` or a list of series, whose lengths may differ
    where the metric allows it. The earlier training series wins a tie in distance, and the first
    of `classes_` a tie in the vote.

    Parameters
    ----------
    n_neighbors
        How many series vote.
    metric
        A name from the table of measures, a function of two series, or a `Measure`. One that is
        fitted, such as `mahalanobis`, is fitted to the training series alone.
    normalize
        Z-normalise each series first, channel by channel, so that only shape counts.
    metric_params
        The metric's parameters, such as `{"p": 3}`.
    workers
        How many threads to use. The default is all usable cores.

    Attributes
    ----------
    classes_
        The labels, sorted.
    n_features_in_
        `X.shape[1]` in `fit`, unless the lengths differed.

    Examples
    --------
    >>> model = KNeighborsClassifier(normalize=True).fit([[1, 2, 3], [3, 2, 1]], ["up", "down"])
    >>> model.predict([[10, 30, 40]]).tolist()
    ['up']
    """

    def __init__(
        self,
        n_neighbors: int = 1,
        *,
        metric: MetricLike = "euclidean",
        normalize: bool = False,
        metric_params: dict[str, Any] | None = None,
        workers: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.normalize = normalize
        self.metric_params = metric_params
        self.workers = workers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Keep the training series `X` and their labels `y`."""
        checks.count("n_neighbors", self.n_neighbors)
        if not isinstance(self.metric_params, dict | None):
            raise TypeError(f"metric_params must be a dict, not {self.metric_params!r:.60}.")
        if is_irregular := _is_irregular(X):
            y = column_or_1d(y, warn=True)
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
        else:
            X, y = validate_data(self, X, y, **self._array_rules())
        check_classification_targets(y)
        cases = Cases(X, "X", allow_complex=False, padded=find_metric(self.metric).takes_unequal)
        cases.refuse_transposed()
        check_consistent_length(range(cases.count), y)
        if is_irregular or cases.padded:
            for _ in cases.batches(_CHECKED_AT_ONCE):
                pass  # reading raises at a gap
        # One query now, so that a wrong option or a singular covariance fails here, not later.
        self._nearest(time_last(cases.excerpt(0, 1)), X, 1)
        self._series = X
        self.classes_, self._labels = np.unique(y, return_inverse=True)
        return self

    def _array_rules(self) -> dict[str, Any]:
        """For scikit-learn's checks. Where lengths may differ, NaN may be padding."""
        may_pad = find_metric(self.metric).takes_unequal
        return {"allow_nd": True, "ensure_all_finite": not may_pad}

    def _nearest(self, X: Any, Y: Any, k: int) -> Neighbors:
        params = self.metric_params or {}
        return neighbors(
            X, Y, self.metric, k=k, normalize=self.normalize, workers=self.workers, **params
        )

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[NDArray, NDArray] | NDArray:
        """The distances and indices of each series' nearest training series, nearest first.

        Without `X`, the queries are the training series, and none is its own neighbour.
        """
        check_is_fitted(self, "classes_")
        k = checks.count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if k > (available := len(self._labels) - (X is None)):
            raise ValueError(f"n_neighbors={k} is more than the {available} series to choose from.")
        if X is None:
            found = self._nearest(self._series, None, k)
        else:
            # scikit-learn would insist on the training length.
            is_free = find_metric(self.metric).takes_unequal and not is_table(X)
            if not (_is_irregular(X) or is_free):
                X = validate_data(self, X, reset=False, **self._array_rules())
            found = self._nearest(X, self._series, k)
        return (found.distance, found.index) if return_distance else found.index

    def predict_proba(self, X: Any) -> NDArray:
        """Each class's share of the votes, as `(cases, classes)`. `None` gives leave-one-out."""
        index = self.kneighbors(X)[1]
        votes = np.zeros((len(index), len(self.classes_)))
        np.add.at(votes, (np.arange(len(index))[:, None], self._labels[index]), 1)
        return votes / index.shape[1]

    def predict(self, X: Any) -> NDArray:
        """The label with the most votes for each series. `None` gives leave-one-out."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
