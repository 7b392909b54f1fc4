"""Repeated rows, frequency tables, the scale of weights, and rows sorted by date."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import mpesr
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection.folds import FoldOptions, create_folds

ESTIMATORS = [
    mpesr.PrunedTreeClassifier(),
    mpesr.PrunedTreeRegressor(),
    mpesr.MIDiscretizer(max_bins=4),
    mpesr.MIFeatureSelector(max_features=2),
    mpesr.MIProjection(max_components=2, objective="pairwise"),
    mpesr.Selection(["passthrough"], size=[1]),
]


def split_table(X, y, cv="auto", weights=None):
    schema, matrix = FeatureSchema.fit_for_trees(InputTable(X), None)
    data = TrainingSet(schema, matrix, np.asarray(y, float), weights)
    return create_folds(FoldOptions(cv, 5, 0), data, (X, y, None))


def get_test_folds(folds):
    fold_indices = np.empty(sum(len(fold.test) for fold in folds), int)
    for index, fold in enumerate(folds):
        fold_indices[fold.test] = index
    return fold_indices


@pytest.mark.parametrize("container", [np.array, np.asfortranarray, sparse.csr_array])
def test_copies_of_continuous_rows_share_a_fold(container):
    X = np.random.default_rng(0).normal(size=(100, 3)).clip(0)[np.r_[:100, :50]]
    X[100:] = np.where(X[100:] == 0, -0.0, X[100:])
    y = np.r_[:100, :50]
    fold_indices = get_test_folds(split_table(container(X), y)[1])
    assert fold_indices[100:].tolist() == fold_indices[:50].tolist()
    assert np.bincount(fold_indices[:100]).tolist() == [20] * 5


def test_explicit_splitter_is_used_as_given():
    X = np.arange(50.0)[np.r_[:50, :50], None]
    folds = split_table(X, X[:, 0], KFold(2))[1]
    assert get_test_folds(folds).tolist() == [0] * 50 + [1] * 50


@pytest.mark.parametrize("category_count", [3, 60])
@pytest.mark.parametrize("is_one_hot", [False, True])
def test_frequency_table_is_spread_over_folds(category_count, is_one_hot):
    y = np.arange(category_count).repeat(30)
    X = np.eye(category_count)[y] if is_one_hot else pd.DataFrame({"a": y // 8, "b": y % 8})
    assert mpesr.PrunedTreeClassifier(cv=3).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("count", [100, 10**8])
def test_spread_weights_keep_their_totals(count):
    data, folds = split_table([[0], [1]], [0, 1], weights=np.array([count, 2.0 * count]))
    assert np.bincount(data.target.astype(int), data.weights).tolist() == [count, 2 * count]
    assert [data.weights[fold.test].sum() for fold in folds] == pytest.approx(
        [0.6 * count] * 5, 0.01
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("is_discrete", [False, True])
def test_whole_number_weights_equal_repeated_rows(estimator, is_discrete):
    rng = np.random.default_rng(0)
    X = np.indices((4, 3, 2)).reshape(3, -1).T if is_discrete else rng.normal(size=(120, 3))
    y, counts = (X[:, 0] + rng.normal(size=len(X)) > 1).astype(int), rng.integers(1, 9, len(X))
    actual = clone(estimator).fit(X, y, counts).frontier_
    expected = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts)).frontier_
    assert actual.best_size == expected.best_size
    assert_allclose(actual.cv_loss, expected.cv_loss, 1e-4)
    assert_allclose(actual.cv_se, expected.cv_se, 1e-4)


@pytest.mark.parametrize("estimator", ESTIMATORS[:-1], ids=repr)
@pytest.mark.parametrize("container", [np.asarray, da.from_array])
def test_scale_of_fractional_weights_has_no_effect(estimator, container):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 3)), rng.uniform(0.5, 2, 600)
    y = (X[:, 0] + rng.normal(size=600) > 0).astype(int)
    expected, actual = (
        clone(estimator)
        .set_params(rule="1se", cv=3)
        .fit(container(X), y, weights * scale)
        .frontier_
        for scale in (1, 1000.1)
    )
    assert actual.best_size == expected.best_size
    assert actual.cv_se[0] == pytest.approx(expected.cv_se[0])


@pytest.mark.parametrize("step", [1, -1])
def test_auto_uses_contiguous_folds_for_rows_sorted_by_date(step):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=50).repeat(2)[::step]})
    y, contiguous = np.arange(100), np.arange(5).repeat(20).tolist()
    assert get_test_folds(split_table(X, y)[1]).tolist() == contiguous
    assert get_test_folds(split_table(X, y, 5)[1]).tolist() != contiguous
    assert get_test_folds(split_table(X.iloc[np.r_[50:100, :50]], y)[1]).tolist() != contiguous


def test_repeated_rows_do_not_leak_in_select_or_error_bounds():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(500, 4)), np.r_[:500, :500]
    y = X[:, 0] + rng.normal(size=500) > 0
    classifier = KNeighborsClassifier(1)
    selection = mpesr.select(["passthrough"], X[rows], y[rows], size=[4], classifier=classifier)
    assert selection.frontier_.cv_error[0] > 0.25
    lower, upper = mpesr.bayes.bayes_error_bounds(X[rows], y[rows])
    assert lower < 0.25 < upper
