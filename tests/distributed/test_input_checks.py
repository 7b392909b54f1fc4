"""Dask arrays get the checks and conversions that arrays in memory get."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import mpesr


def test_score_checks_labels_and_weights(iris):
    X, y = iris
    model, X_dask = mpesr.PrunedTreeClassifier(3).fit(X, y), da.from_array(X, (40, 4))
    weights = (np.arange(150) >= 40) * (1 + y)
    assert model.score(X_dask, y, weights) == pytest.approx(model.score(X, y, weights))
    with pytest.raises(ValueError, match="but the classes are"):
        model.score(X_dask, y.astype(str))
    with pytest.raises(ValueError, match="negative weight"):
        model.score(X_dask, y, y - 1)
    with pytest.raises(ValueError, match="all zero"):
        model.score(X_dask, y, 0 * y)


def test_r2_of_constant_target(iris):
    X, y = iris[0], np.full(150, 0.1)
    model, X_dask = mpesr.PrunedTreeRegressor(1).fit(X, y), da.from_array(X, (40, 4))
    assert (model.score(X_dask, y), model.score(X_dask, y + 1)) == (1, 0)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.score(X_dask, y * np.nan)


@pytest.mark.parametrize(
    "model",
    [mpesr.PrunedTreeClassifier(4), mpesr.MIProjection(2), mpesr.MIDiscretizer(3)],
    ids=repr,
)
def test_sparse_blocks_equal_dense_blocks(iris, model):
    dense = da.from_array(iris[0], (40, 2))
    method = "predict" if hasattr(model, "predict") else "transform"
    expected, actual = (
        getattr(model.fit(X, iris[1]), method)(X).compute()
        for X in (dense, dense.map_blocks(sparse.csr_array))
    )
    assert_array_equal(actual, expected)


def test_masked_values_are_missing(iris):
    X, y = np.ma.masked_greater(iris[0], 4.5), iris[1]
    X_dask = da.from_array(X, (40, 4))
    expected = mpesr.PrunedTreeClassifier(4).fit(X, y).tree_.to_text()
    assert mpesr.PrunedTreeClassifier(4).fit(X_dask, y).tree_.to_text() == expected


def test_inverse_transform_returns_dask_array(iris):
    selector = mpesr.MIFeatureSelector(2).fit(*iris)
    selected = selector.transform(iris[0])
    restored = selector.inverse_transform(da.from_array(selected, (40, 2)))
    assert isinstance(restored, da.Array)
    assert_array_equal(restored.compute(), selector.inverse_transform(selected))
