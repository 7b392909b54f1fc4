"""A fit with `max_leaves` equals the beginning of the fit without it."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mpesr

CLASSIFIER_OPTIONS = [
    {},
    {"criterion": "entropy"},
    {"risk": "error"},
    {"risk": "gini"},
    {"risk": "entropy"},
    {"loss": [[0, 1, 4], [2, 0, 1], [1, 3, 0]]},
    {"class_weight": "balanced"},
]
REGRESSOR_OPTIONS = [{}, {"criterion": "poisson"}]
ESTIMATOR_TYPES = [mpesr.PrunedTreeClassifier, mpesr.PrunedTreeRegressor]


def create_table(seed=0, row_count=300, missing_fraction=0.0):
    """Return X, whose last column holds category codes, and labels from 0 to 2."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, 4))
    X[:, 2], X[:, 3] = X[:, 2].round(), generator.integers(6, size=row_count)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 2 + generator.normal(0, 0.5, row_count)
    X[generator.random(X.shape) < missing_fraction] = np.nan
    return X, np.digitize(signal, np.quantile(signal, [0.5, 0.8]))


@st.composite
def draw_inputs(draw):
    """Return X, y and sample_weight. Histogram splitting starts below 5,000 rows."""
    seed, row_count = draw(st.integers(0, 1000)), draw(st.sampled_from([40, 300, 5000]))
    X, y = create_table(seed, row_count, draw(st.sampled_from([0.0, 0.1])))
    generator = np.random.default_rng(seed + 1)
    weights = [None, generator.integers(4, size=row_count), generator.uniform(0.1, 2, row_count)]
    return X, y, weights[draw(st.integers(0, 2))]


def assert_same_tree(actual, expected, X):
    for name in ("left", "right", "feature", "threshold"):
        assert_array_equal(getattr(actual, name), getattr(expected, name))
    assert_array_equal(actual.apply(X), expected.apply(X))
    assert_allclose(actual.value, expected.value, rtol=1e-9, atol=1e-12)


def assert_capped_fit_is_prefix(estimator, max_leaves, inputs):
    capped = clone(estimator).set_params(max_leaves=max_leaves).fit(*inputs)
    uncapped = estimator.fit(*inputs)
    assert capped.smoothing_ == pytest.approx(uncapped.smoothing_)
    expected_columns = uncapped.frontier_.to_dict()
    assert capped.frontier_.to_dict().keys() == expected_columns.keys()
    for name, values in capped.frontier_.to_dict().items():
        assert_allclose(values, expected_columns[name][:max_leaves], rtol=1e-9, atol=1e-12)
    assert capped.n_leaves_ <= max_leaves
    for size in range(1, max_leaves + 1):
        assert_same_tree(capped.resize(size).tree_, uncapped.resize(size).tree_, inputs[0])


@pytest.mark.parametrize(
    ("estimator_type", "options"),
    [(mpesr.PrunedTreeClassifier, options) for options in CLASSIFIER_OPTIONS]
    + [(mpesr.PrunedTreeRegressor, options) for options in REGRESSOR_OPTIONS],
)
@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    inputs=draw_inputs(),
    max_leaves=st.sampled_from([8, 1, 2, 3, 5, 20]),
    smoothing=st.sampled_from([0.0, 2.0, 32.0, "auto"]),
    categorical_features=st.sampled_from([None, [3]]),
)
def test_capped_fit_is_prefix_of_uncapped_fit(
    estimator_type, options, inputs, max_leaves, smoothing, categorical_features
):
    # Validation selects an automatic strength on the grown nodes, which depend on max_leaves.
    n_leaves = max_leaves if smoothing == "auto" else "cv"
    estimator = estimator_type(
        n_leaves, smoothing=smoothing, categorical_features=categorical_features, cv=3, **options
    )
    assert_capped_fit_is_prefix(estimator, max_leaves, inputs)


@pytest.mark.parametrize("estimator_type", ESTIMATOR_TYPES)
def test_capped_fit_on_dask_is_prefix_of_uncapped_fit(estimator_type):
    dask_array = pytest.importorskip("dask.array")
    X, y = create_table()
    inputs = dask_array.from_array(X, chunks=(150, 4)), dask_array.from_array(y, chunks=150)
    capped = estimator_type(max_leaves=4, smoothing=2, cv=3).fit(*inputs)
    uncapped = estimator_type(smoothing=2, cv=3).fit(*inputs)
    assert_allclose(capped.frontier_.cv_loss, uncapped.frontier_.cv_loss[:4])
    assert_same_tree(capped.resize(4).tree_, uncapped.resize(4).tree_, X)
    assert capped.full_tree_.n_leaves <= 2**3


@pytest.mark.parametrize("estimator_type", ESTIMATOR_TYPES)
def test_integer_n_leaves_raises_max_leaves(estimator_type):
    model = estimator_type(6, max_leaves=3).fit(*create_table())
    assert model.n_leaves_ == 6
    for each in (model, model.resize(2), pickle.loads(pickle.dumps(model))):
        assert each.frontier_.sizes[-1] == each.resize(6).n_leaves_ == 6
        with pytest.raises(ValueError, match=r"ends at 6.*fit again with a larger max_leaves"):
            each.resize(7)


def test_resize_uses_max_leaves_of_fit():
    model = mpesr.PrunedTreeClassifier(max_leaves=4).fit(*create_table())
    with pytest.raises(ValueError, match="larger max_leaves"):
        model.set_params(max_leaves=None).resize(5)


def test_alpha_applies_before_max_leaves():
    X, y = create_table()
    uncapped = mpesr.PrunedTreeClassifier(alpha=0.004).fit(X, y)
    capped = mpesr.PrunedTreeClassifier(alpha=0.004, max_leaves=5).fit(X, y)
    assert uncapped.n_leaves_ > 5
    assert_same_tree(capped.tree_, uncapped.tree_.prune(n_leaves=5), X)
    assert capped.frontier_.sizes[-1] == 5


@pytest.mark.parametrize("max_leaves", [0, -1, 2.5, True, "cv"])
def test_invalid_max_leaves_is_rejected(max_leaves):
    with pytest.raises(ValueError, match="max_leaves must be None or an integer of at least 1"):
        mpesr.PrunedTreeClassifier(max_leaves=max_leaves).fit(*create_table())
