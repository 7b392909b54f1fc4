import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import mpesr


def make_table(seed):
    """Return columns of counts, signed values and missing values, and one with only or no zeros."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (300, 12)) * (rng.random((300, 12)) < 0.2).astype(float)
    y = (X[:, 0] + X[:, 1] + rng.integers(2, size=300)).astype(int) % 3
    X[:, 1] *= rng.choice([-1, 1], 300)
    X[rng.random(300) < 0.1, 2] = np.nan
    X[:, 3], X[:, 4], X[:, 5] = 0, rng.integers(1, 5, 300), -np.abs(X[:, 5])
    return X, y


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sparse_type", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize(
    "model",
    [
        mpesr.PrunedTreeClassifier(),
        mpesr.PrunedTreeRegressor(),
        mpesr.PrunedTreeClassifier(categorical_features=[0]),
    ],
)
def test_sparse_and_dense_inputs_give_same_tree(model, sparse_type, seed):
    X, y = make_table(seed)
    expected = model.fit(X, y).full_tree_
    expected_losses = model.frontier_.cv_loss
    actual = model.fit(sparse_type(X), y).full_tree_
    assert actual.to_text() == expected.to_text()
    assert_array_equal(model.frontier_.cv_loss, expected_losses)
    assert_array_equal(
        actual.apply(sparse_type(make_table(9)[0])), expected.apply(make_table(9)[0])
    )


def test_duplicate_entries_are_summed_without_modifying_input():
    X = sparse.csr_array(([1, 2, 3, 0, 4], [1, 0, 1, 0, 1], [0, 3, 4, 5]), (3, 2))
    model = mpesr.PrunedTreeClassifier(3).fit(X, [0, 1, 2])
    assert X.indices.tolist() == [1, 0, 1, 0, 1]
    assert model.predict([[2, 4], [0, 0], [0, 4]]).tolist() == [0, 1, 2]


def test_large_sparse_input_is_not_densified():
    y = np.arange(100_000) % 2
    X = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), 199_998 + y)))
    tracemalloc.start()
    model = mpesr.PrunedTreeClassifier(cv=2).fit(X, y)
    pruned = mpesr.prune(model.to_sklearn(), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(X, y) == 1
    assert pruned.get_n_leaves() == 2
    assert peak < 1e8


def test_infinite_values_and_invalid_indices_raise():
    X, y = make_table(0)
    model, invalid = mpesr.PrunedTreeClassifier(4).fit(X, y), sparse.csr_array(X)
    invalid.data[invalid.indices == 7] = np.inf
    for function in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="column 7 of X contains infinity"):
            function(invalid)
    invalid = sparse.csr_array(X)
    invalid.indices[-1] = 99
    with pytest.raises(ValueError, match="out of range"):
        model.predict(invalid)
