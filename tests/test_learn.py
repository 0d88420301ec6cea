"""The scikit-learn classifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("sklearn")

from sklearn import neighbors
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import fastsim as fs
from fastsim.datasets import cbf
from fastsim.learn import KNeighborsClassifier

X, LABELS = cbf(15, seed=0)
QUERIES = cbf(30, seed=1)[0]


def uneven(count=20):
    """Series of different lengths, labelled by which of their two channels is the louder."""
    rng, labels = np.random.default_rng(0), np.arange(count) % 2
    gains = np.array([[[5], [1]], [[1], [5]]])[labels]
    return [gain * rng.normal(size=(2, 30 + i)) for i, gain in enumerate(gains)], labels


def test_it_passes_scikit_learns_checks():
    check_estimator(KNeighborsClassifier(), on_skip=None)


@pytest.mark.parametrize("k", [1, 2, 6])
@pytest.mark.parametrize("how", [{}, {"metric": "manhattan"}, {"metric": "cosine"}])
def test_it_agrees_with_scikit_learn_even_on_tied_votes(k, how):
    names = np.array([7, -1, 3])[LABELS]
    ours = KNeighborsClassifier(k, **how).fit(X, names)
    theirs = neighbors.KNeighborsClassifier(k, **how).fit(X, names)
    for queries in (QUERIES, None):
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
        assert_allclose(ours.kneighbors(queries, 3), theirs.kneighbors(queries, 3))
    assert_array_equal(ours.kneighbors(X, 1, return_distance=False)[:, 0], np.arange(len(X)))


@pytest.mark.parametrize("shape", [(45, 128), (45, 2, 64)])
def test_a_pipeline_in_a_grid_search(shape):
    shorten = FunctionTransformer(fs.transform, kw_args={"keep": 8})
    pipeline = make_pipeline(shorten, KNeighborsClassifier(metric="minkowski"))
    grid = {"kneighborsclassifier__metric_params": [{"p": 1}, {"p": 3}]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X.reshape(shape), LABELS)
    assert search.best_score_ > 0.7


def test_unequal_lengths():
    series, labels = uneven()
    model = KNeighborsClassifier(3, metric="eros")
    assert cross_val_score(model, series, labels, cv=2, error_score="raise").min() == 1
    stacked = np.array([case[:, :25] for case in series])
    assert model.fit(stacked, labels).score(series, labels) == 1
    assert model.fit(series, labels).score(stacked, labels) == 1
    assert not hasattr(model, "n_features_in_")


def test_a_fitted_metric_never_sees_the_queries():
    model = KNeighborsClassifier(metric="mahalanobis", metric_params={"shrinkage": 0.2})
    model.fit(X, LABELS)
    assert_allclose(model.kneighbors(QUERIES[:1])[0], model.kneighbors(QUERIES)[0][:1])


@pytest.mark.parametrize(
    ("options", "series", "error", "message"),
    [
        ({"metric": "euclid"}, X, ValueError, "manhattan"),
        ({"metric_params": {"p": 3}}, X, TypeError, "p=3"),
        ({"metric_params": 3}, X, TypeError, "metric_params"),
        ({"n_neighbors": 0}, X, ValueError, "n_neighbors"),
        ({"metric": "mahalanobis"}, X, ValueError, "singular"),
        ({}, uneven(45)[0], ValueError, "one length"),
        ({"metric": "eros"}, uneven(44)[0], ValueError, "inconsistent"),
        ({}, np.ma.masked_equal(X, X[3, 5]), ValueError, r"X\[3\] has a gap"),
    ],
)
def test_fit_refuses(options, series, error, message):
    with pytest.raises(error, match=message):
        KNeighborsClassifier(**options).fit(series, LABELS)


def test_too_many_neighbours():
    with pytest.raises(ValueError, match="n_neighbors=46"):
        KNeighborsClassifier(46).fit(X, LABELS).predict(X)
