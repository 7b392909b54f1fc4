"""On a large table, cv="auto" evaluates only the first folds."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mpesr
from mpesr._data.duplicates import find_distinct_rows
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import SUFFICIENT_TEST_ROWS, driver
from mpesr._model_selection.folds import FoldOptions, create_folds

GENERATOR = np.random.default_rng(0)
Y = np.arange(1000) % 2
X = GENERATOR.normal(size=(1000, 2)) + Y[:, None]


def create_training_set(X, y, weights=None):
    schema, matrix = FeatureSchema.fit_for_trees(InputTable(X), None)
    return TrainingSet(schema, matrix, y.astype(np.uint16), weights, np.arange(y.max() + 1))


def split_table(X, y, weights=None, groups=None, cv="auto", test_rows=100):
    data = create_training_set(X, y, weights)
    return create_folds(FoldOptions(cv, 10, 0, test_rows), data, (X, y, groups))[1]


@pytest.mark.parametrize(("row_count", "expected"), [(30_000, None), (100_000, 3), (10**6, 1)])
def test_fold_limit_for_three_balanced_classes(row_count, expected):
    options = FoldOptions("auto", 10, 0, SUFFICIENT_TEST_ROWS)
    assert options.compute_fold_limit(row_count / 3) == expected


def test_evaluated_folds_are_first_folds_of_integer_cv():
    folds, all_folds = split_table(X, Y), split_table(X, Y, cv=10)
    assert (len(folds), len(all_folds)) == (2, 10)
    for actual, expected in zip(folds, all_folds, strict=False):
        assert_array_equal(actual.train, expected.train)
        assert_array_equal(actual.test, expected.test)


def test_rare_class_keeps_all_folds():
    assert len(split_table(X, np.arange(1000) < 90)) == 10


def test_copies_groups_and_unequal_weights_are_not_independent_rows():
    assert len(split_table(np.repeat(X, 5, axis=0), np.repeat(Y, 5))) == 2
    assert len(split_table(X, Y, np.full(1000, 5.0))) == 2
    assert len(split_table(X, Y, groups=np.arange(1000) // 5)) == 5
    assert len(split_table(X, Y, np.where(np.arange(1000) < 20, 1000.0, 1.0))) == 10


def test_counts_of_frequency_table_are_independent_rows():
    cells, labels, counts = np.array([[0.0], [0], [1], [1]]), Y[:4], np.full(4, 250)
    assert len(split_table(cells, labels, counts.astype(float))) == 2
    assert len(split_table(cells.repeat(counts, axis=0), labels.repeat(counts))) == 2


def test_contiguous_folds_are_all_kept():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"date": pandas.date_range("2020-01-01", periods=1000)})
    assert len(split_table(frame, Y)) == 10


@pytest.fixture
def small_threshold(monkeypatch):
    for module in (driver, mpesr.gaussian._estimator):
        monkeypatch.setattr(module, "SUFFICIENT_TEST_ROWS", 100)


@pytest.mark.usefixtures("small_threshold")
@pytest.mark.parametrize(
    ("estimator", "fold_count", "evaluated_count"),
    [
        (mpesr.PrunedTreeClassifier(), 10, 2),
        (mpesr.PrunedTreeClassifier(rule="1se"), 10, 10),
        (mpesr.MIDiscretizer(), 5, 5),
        (mpesr.MIFeatureSelector(), 5, 1),
        (mpesr.MIProjection(), 5, 1),
        (mpesr.Selection(["passthrough"], size=[1]), 5, 1),
    ],
)
def test_fit_equals_fit_on_first_folds(estimator, fold_count, evaluated_count):
    folds = create_folds(FoldOptions(fold_count, 0, 0), create_training_set(X, Y), (X, Y, None))[1]
    expected = clone(estimator).set_params(cv=folds[:evaluated_count]).fit(X, Y)
    assert_allclose(clone(estimator).fit(X, Y).frontier_.cv_loss, expected.frontier_.cv_loss)


@pytest.mark.usefixtures("small_threshold")
def test_whole_number_weights_equal_repeated_rows():
    counts = np.random.default_rng(1).integers(4, size=1000)
    weighted = mpesr.PrunedTreeClassifier().fit(X, Y, counts)
    repeated = mpesr.PrunedTreeClassifier().fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(weighted.frontier_.cv_loss, repeated.frontier_.cv_loss)
    assert_allclose(weighted.frontier_.cv_se, repeated.frontier_.cv_se)


@pytest.mark.usefixtures("small_threshold")
@pytest.mark.parametrize(
    ("estimator", "groups", "expected_row_count"),
    [
        (mpesr.PrunedTreeClassifier(), None, 200),
        (mpesr.PrunedTreeRegressor(), None, 100),
        (mpesr.MIFeatureSelector(), None, 200),
        (mpesr.PrunedTreeClassifier(cv=10), None, 1000),
        (mpesr.PrunedTreeClassifier(), np.arange(1000), 1000),
    ],
)
def test_tested_row_count_on_dask(estimator, groups, expected_row_count, monkeypatch):
    row_counts, select_size = [], driver.select_size

    def record_row_count(curve, totals, rule):
        row_counts.append(totals.row_count)
        return select_size(curve, totals, rule)

    monkeypatch.setattr(driver, "select_size", record_row_count)
    clone(estimator).fit(da.from_array(X, chunks=(300, 2)), Y, groups=groups)
    assert row_counts == [expected_row_count]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 1)), min_size=1, max_size=40))
def test_distinct_rows_are_numbered_by_first_occurrence(rows):
    table, unique_rows = np.array(rows), list(dict.fromkeys(rows))
    distinct = find_distinct_rows(create_training_set(table[:, :1].astype(float), table[:, 1]))
    assert distinct.first_indices.tolist() == [rows.index(row) for row in unique_rows]
    assert distinct.codes.tolist() == [unique_rows.index(row) for row in rows]
