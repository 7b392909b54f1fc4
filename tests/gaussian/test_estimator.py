import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit

from mpesr import MIFeatureSelector, MIProjection

pytestmark = pytest.mark.parametrize("estimator_class", [MIProjection, MIFeatureSelector])


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=0),
        ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=0),
    ],
)
def test_uncalibrated_cv_loss_equals_refit_per_fold(estimator_class, cv):
    estimator_class = partial(estimator_class, shrinkage=0.1)
    X, y = load_wine(return_X_y=True)
    weights = np.arange(len(y)) % 3 * 0.7
    model = estimator_class(cv=cv, scoring="log_loss").fit(X, y, weights)
    test_rows = np.concatenate([test for _, test in cv.split(X)])
    for size in (1, 2, 5):
        probabilities = [
            estimator_class(size).fit(X[train], y[train], weights[train]).predict_proba(X[test])
            for train, test in cv.split(X)
        ]
        expected = log_loss(
            y[test_rows], np.vstack(probabilities), sample_weight=weights[test_rows]
        )
        assert model.frontier_.cv_loss[size - 1] == pytest.approx(expected, rel=1e-5)
        assert_allclose(
            model.resize(size).transform(X),
            estimator_class(size).fit(X, y, weights).transform(X),
            atol=1e-5,
        )


def test_result_is_independent_of_n_jobs(estimator_class):
    X, y = make_classification(4000, 12, n_informative=6, n_classes=4, random_state=0)
    serial, parallel = (estimator_class(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(serial.predict_proba(X), parallel.predict_proba(X))
    assert_array_equal(serial.frontier_.cv_loss, parallel.frontier_.cv_loss)


@pytest.mark.parametrize("objective", ["sample", "pairwise", "gaussian_bound", "fisher"])
def test_fit_on_degenerate_data(estimator_class, objective, iris):
    model = estimator_class(objective=objective)
    assert_array_equal(model.fit([[0], [1], [1]], [0, 1, 1]).predict([[0], [1], [1]]), [0, 1, 1])
    assert model.fit(iris[0][:101], iris[1][:101]).score(iris[0][:101], iris[1][:101]) > 0.97
    assert model.fit(np.ones((9, 2)), [0, 1, 1] * 3).information_ == pytest.approx(0, abs=1e-12)
    assert_array_equal(model.fit(iris[0], ["only"] * 150).predict(iris[0][:1]), ["only"])


@pytest.mark.parametrize("objective", ["pairwise", "fisher"])
def test_partial_fit_on_single_class_batches_equals_fit(estimator_class, objective, iris):
    X, y = iris[0] + 1e6, iris[1]
    model = estimator_class(2, objective=objective)
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    continued = (
        estimator_class(2, objective=objective).fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    )
    for batched in (model, continued):
        assert_allclose(
            batched.transform(X),
            estimator_class(2, objective=objective).fit_transform(X, y),
            atol=1e-5,
        )
    assert not hasattr(estimator_class(2), "partial_fit")
    assert not hasattr(estimator_class(objective=objective), "partial_fit")


def test_priors_shift_predictions(estimator_class, iris):
    model = estimator_class(1, priors=[0.01, 0.01, 0.98]).fit(*iris)
    assert np.mean(model.predict(iris[0]) == 2) > 0.38


def test_invalid_input_error_names_cause(estimator_class, iris):
    X, y = pd.DataFrame(iris[0], columns=list("abcd")), iris[1]
    model = estimator_class(2).fit(X, y)
    for method in (model.predict, model.transform, lambda X: estimator_class().fit(X, y)):
        with pytest.raises(ValueError, match="column 'c' of X contains NaN"):
            method(X.assign(c=np.nan))
    with pytest.raises(ValueError, match=r"'b'.*needs number values there, not text"):
        estimator_class().fit(X.assign(b="text"), y)
    with pytest.raises(ValueError, match=r"'d'.*too large"):
        estimator_class().fit(X.assign(d=X.d * 1e200), y)
    with pytest.raises(ValueError, match="not on the frontier"):
        model.resize(3)
    for parameters in ({"shrinkage": 2}, {"priors": [1, 1, 1]}, {"objective": "nca"}):
        with pytest.raises(ValueError, match=next(iter(parameters))):
            estimator_class(**parameters).fit(X, y)


@pytest.mark.parametrize("objective", ["pairwise", "fisher"])
def test_partial_fit_on_wide_data_equals_fit(estimator_class, objective):
    X, y = make_classification(40, 120, n_informative=6, n_classes=3, random_state=0)
    model = estimator_class(2, objective=objective).partial_fit(X[:25], y[:25], classes=[0, 1, 2])
    expected = estimator_class(2, objective=objective).fit(X, y)
    assert_allclose(
        model.partial_fit(X[25:], y[25:]).transform(X), expected.transform(X), atol=1e-4
    )


@pytest.mark.parametrize("order", ["C", "F"])
def test_predict_equals_argmax_of_predict_proba(estimator_class, order):
    X, y = make_classification(3000, 400, n_informative=8, n_classes=5, random_state=0)
    model, X = estimator_class(3, objective="gaussian_bound").fit(X, y), np.array(X, order=order)
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    # A selector reads only its selected columns.
    column = model.get_support(indices=True)[-1] if hasattr(model, "get_support") else 399
    X[2999, column] = np.nan
    with pytest.raises(ValueError, match=f"column {column} of X contains NaN"):
        model.predict(X)


def test_failed_partial_fit_leaves_estimator_unchanged(estimator_class, iris):
    X, y = iris
    model = estimator_class(2, objective="pairwise")
    with pytest.raises(ValueError, match="not among"):
        model.partial_fit(X, y, classes=[0, 1])
    assert not hasattr(model, "n_features_in_")
    expected = pickle.dumps(model.partial_fit(X, y, classes=[0, 1, 2]))
    with pytest.raises(ValueError, match="contains NaN"):
        model.partial_fit(X * np.nan, y)
    with pytest.raises(ValueError, match="classes is not the same"):
        model.partial_fit(X, y, classes=[0, 1, 2, 3])
    assert pickle.dumps(model) == expected


def test_compact_removes_moments_and_other_sizes(estimator_class):
    X, y = make_classification(200, 60, random_state=0)
    model = estimator_class(5, objective="gaussian_bound").fit(X, y).resize(1)
    compacted = model.compact()
    assert_array_equal(compacted.predict_proba(X), model.predict_proba(X))
    assert len(pickle.dumps(compacted)) < 3000 < 8 * 60**2 < len(pickle.dumps(model))
    with pytest.raises(ValueError, match="no class moments"):
        compacted.partial_fit(X, y)


def test_information_kind_is_that_of_the_fit(estimator_class, iris):
    model = estimator_class(1, objective="pairwise").fit(*iris).set_params(objective="fisher")
    assert model.information_kind_ == "lower bound under the Gaussian model"
