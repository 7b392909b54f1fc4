"""`fit_transform` with encode="woe", against a refit on each fold."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit

from mpesr import MIDiscretizer
from mpesr._distributed.dataset import WORKER_CONTEXT, DistributedDataset, DistributedOptions


@pytest.fixture
def dataset():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    columns = {
        "size": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300) + y),
        "kind": [f"kind {code}" for code in rng.integers(0, 30, 300) + 10 * y],
        "noise": rng.normal(size=300),
    }
    return pd.DataFrame(columns, index=np.arange(300)[::-1]), y


def encode_by_refits(model, X, y, folds, weights):
    sums, counts = np.zeros(X.shape), np.zeros((len(X), 1))
    for train, test in folds:
        refit = clone(model).set_params(n_bins=model.n_bins_)
        sums[test] += refit.fit(X.iloc[train], y[train], weights[train]).transform(X.iloc[test])
        counts[test] += 1
    return sums / counts


@pytest.mark.parametrize("n_bins", ["cv", 3, [2, 4, 1]])
@pytest.mark.parametrize("cv", [KFold(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)])
@pytest.mark.parametrize("monotonic", [False, True])
def test_output_equals_refits(dataset, n_bins, cv, monotonic):
    (X, y), weights = dataset, np.arange(300) % 3 + 1
    model = MIDiscretizer(n_bins, encode="woe", cv=cv, monotonic=monotonic)
    actual = model.fit_transform(X, y, weights)
    assert actual == pytest.approx(encode_by_refits(model, X, y, cv.split(X), weights))
    assert np.array_equal(model.transform(X), clone(model).fit(X, y, weights).transform(X))


def test_groups_are_folds(dataset):
    (X, y), groups = dataset, np.arange(300) % 3
    model = MIDiscretizer(3, encode="woe", cv=3)
    actual = model.fit_transform(X, y, groups=groups)
    folds = [(groups != group, groups == group) for group in range(3)]
    assert actual == pytest.approx(encode_by_refits(model, X, y, folds, np.ones(300)))


def test_untested_rows_are_encoded_by_tested_rows(dataset):
    X, y = dataset
    model = MIDiscretizer(3, encode="woe", cv=TimeSeriesSplit(2))
    actual = model.fit_transform(X, y)
    folds = [*model.cv.split(X), (np.arange(100, 300), np.arange(100))]
    assert actual == pytest.approx(encode_by_refits(model, X, y, folds, np.ones(300)))


def test_generator_of_folds(dataset):
    X, y = dataset
    actual = MIDiscretizer(encode="woe", cv=KFold(3).split(X)).fit_transform(X, y)
    assert np.array_equal(actual, MIDiscretizer(encode="woe", cv=KFold(3)).fit_transform(X, y))


def test_rows_of_zero_weight_equal_transform(dataset):
    (X, y), is_kept = dataset, np.arange(300) % 4 > 0
    model = MIDiscretizer(3, encode="woe")
    actual = model.fit_transform(X, y, is_kept)
    assert np.array_equal(actual[~is_kept], model.transform(X[~is_kept]))
    assert actual[is_kept] == pytest.approx(model.fit_transform(X[is_kept], y[is_kept]))


def test_frequency_table_gets_mean_of_repeated_rows():
    X, y = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1])
    weights = np.array([703, 101, 152, 654])
    rows, model = np.arange(4).repeat(weights), MIDiscretizer(encode="woe")
    expected = np.bincount(rows, model.fit_transform(X[rows], y[rows])[:, 0]) / weights
    assert model.fit_transform(X, y, weights)[:, 0] == pytest.approx(expected)


def test_pandas_output_keeps_index_and_names(dataset):
    X, y = dataset
    actual = MIDiscretizer(encode="woe").set_output(transform="pandas").fit_transform(X, y)
    expected = MIDiscretizer(encode="woe").fit_transform(X, y)
    pd.testing.assert_frame_equal(actual, pd.DataFrame(expected, X.index, X.columns))


@pytest.mark.parametrize("encode", ["ordinal", "onehot"])
def test_other_encodings_equal_transform(dataset, encode):
    model = MIDiscretizer(3, encode=encode)
    assert np.array_equal(model.fit_transform(*dataset), model.transform(dataset[0]))


@pytest.mark.parametrize("y", [[0], [0, 1], [1, 1, 1]])
def test_tables_without_evidence_give_zeros(y):
    X = np.arange(len(y))[:, None]
    assert not MIDiscretizer(2, encode="woe", monotonic=True).fit_transform(X, y).any()


def test_invalid_cv_leaves_estimator_unfitted(dataset):
    model = MIDiscretizer(3, encode="woe", cv=1)
    with pytest.raises(ValueError, match="cv must be"):
        model.fit_transform(*dataset)
    with pytest.raises(NotFittedError):
        model.transform(dataset[0])


@pytest.mark.parametrize("has_groups", [False, True])
def test_dask_output_equals_refits(has_groups):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 2, 600), rng.integers(1, 4, 600)
    X = np.c_[rng.integers(0, 8, 600) + 2 * y, rng.integers(0, 6, 600) + y].astype(float)
    X[rng.random(600) < 0.1, 0] = np.nan
    groups = np.arange(600) % 20 if has_groups else None
    model = MIDiscretizer([3, 2], encode="woe", cv=3, categorical_features=[1])
    lazy_X = da.from_array(X, ((250, 0, 349, 1), (1, 1)))
    actual = model.fit_transform(lazy_X, y, weights, groups)
    assert actual.chunks == (lazy_X.chunks[0], (2,))

    options = DistributedOptions(3, has_classes=True, samples=True)
    data = DistributedDataset((lazy_X, y, weights, groups), options, 0, WORKER_CONTEXT)
    fold_indices = data.sample.fold_indices
    folds = [(fold_indices != fold, fold_indices == fold) for fold in range(3)]
    expected = encode_by_refits(model, pd.DataFrame(X), y, folds, weights)
    assert actual.compute() == pytest.approx(expected)


def test_dask_output_does_not_leak_target():
    rng = np.random.default_rng(0)
    X, y = da.from_array(rng.random((1000, 1)), 300), rng.integers(0, 2, 1000)
    model = MIDiscretizer(20, encode="woe", min_bin_size=1)
    assert abs(np.corrcoef(model.fit_transform(X, y).compute()[:, 0], y)[0, 1]) < 0.1
    assert abs(np.corrcoef(model.transform(X).compute()[:, 0], y)[0, 1]) > 0.2


@pytest.mark.parametrize("y", [[0], [0, 1], [1, 1, 1]])
def test_dask_tables_without_evidence_give_zeros(y):
    X = da.arange(len(y))[:, None]
    assert not MIDiscretizer(2, encode="woe").fit_transform(X, y).compute().any()


def test_dask_output_rejects_data_frames():
    model = MIDiscretizer(2, encode="woe").set_output(transform="pandas")
    with pytest.raises(ValueError, match="gather every row"):
        model.fit_transform(da.arange(20)[:, None], np.arange(20) % 2)
