"""Smoothed estimates, their risks and the selection of their strength, against slow oracles."""

import itertools
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import brier_score_loss, log_loss, mean_squared_error
from sklearn.model_selection import KFold

import mpesr
from mpesr import PrunedTreeClassifier, PrunedTreeRegressor


def make_problem(estimator_type, row_count=200):
    if estimator_type is PrunedTreeRegressor:
        return make_friedman1(row_count, 5, noise=3, random_state=0)
    return make_classification(
        row_count, 5, n_informative=3, n_classes=3, flip_y=0.3, random_state=0
    )


def compute_expected_values(tree, smoothing):
    prior_weight = smoothing * tree.weight[0] / tree.n_rows[0]
    if tree.classes is None:
        totals, root = tree.weight * tree.statistics.mean, tree.statistics.mean[0]
    else:
        totals, root_prior_weight = tree.statistics.class_weights, prior_weight / smoothing
        root = totals[0] + root_prior_weight / len(tree.classes)
        root /= root.sum()
    values = {0: root}
    for node in np.flatnonzero(tree.left >= 0):
        for child in (tree.left[node], tree.right[node]):
            total = totals[child] + prior_weight * values[node]
            values[child] = total / (tree.weight[child] + prior_weight)
    return [values[node] for node in range(tree.n_nodes)]


def list_prunings(tree, node=0):
    if tree.left[node] < 0:
        return [[node]]
    children = list_prunings(tree, tree.left[node]), list_prunings(tree, tree.right[node])
    return [[node], *(left + right for left, right in itertools.product(*children))]


with_both_estimators = pytest.mark.parametrize(
    "estimator_type", [PrunedTreeClassifier, PrunedTreeRegressor]
)


@with_both_estimators
def test_estimates_follow_the_recursion(estimator_type):
    X, y = make_problem(estimator_type)
    weights = np.random.default_rng(0).uniform(5, 20, len(y))
    tree = estimator_type(9, smoothing=6).fit(X, y, weights).full_tree_
    assert_allclose(tree.value, compute_expected_values(tree, 6), atol=1e-10)
    assert tree.weight[0] == pytest.approx(weights.sum())


@pytest.mark.parametrize(
    ("parameters", "error_factor", "compute_proper_loss"),
    [
        ({}, 1, brier_score_loss),
        ({"criterion": "entropy"}, 1, log_loss),
        ({"risk": "gini"}, 0, brier_score_loss),
        ({"risk": "entropy"}, 0, lambda *arguments: log_loss(*arguments) / np.log(2)),
        ({"risk": "error"}, 1, lambda *_: 0),
    ],
)
@pytest.mark.parametrize("smoothing", [0, 20])
def test_risk_is_the_training_loss(parameters, error_factor, compute_proper_loss, smoothing):
    X, y = make_problem(PrunedTreeClassifier)
    model = PrunedTreeClassifier(12, smoothing=smoothing, **parameters).fit(X, y)
    proper_loss = compute_proper_loss(y, model.predict_proba(X))
    expected = error_factor * (1 - model.score(X, y)) + proper_loss
    assert model.frontier_.risk[11] == pytest.approx(expected)


def test_pruning_minimizes_the_smoothed_training_loss():
    X, y = make_problem(PrunedTreeRegressor)
    model = PrunedTreeRegressor(1, smoothing=30, max_depth=4).fit(X, y)
    tree, leaves = model.full_tree_, model.full_tree_.apply(X)
    masks = {}
    for node in reversed(range(tree.n_nodes)):
        is_leaf = tree.left[node] < 0
        masks[node] = (
            leaves == node if is_leaf else masks[tree.left[node]] | masks[tree.right[node]]
        )
    losses = {node: ((y[mask] - tree.value[node]) ** 2).sum() for node, mask in masks.items()}
    prunings = [(len(nodes), sum(map(losses.get, nodes))) for nodes in list_prunings(tree)]
    for size in range(1, tree.n_leaves + 1):
        expected = min(loss for leaf_count, loss in prunings if leaf_count <= size) / len(y)
        assert mean_squared_error(y, model.resize(size).predict(X)) == pytest.approx(expected)


@pytest.mark.parametrize(("noise", "expected"), [(0, (0,)), (4, (32, 128))])
def test_validated_strength_follows_the_noise(noise, expected):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1000, 4)) + rng.uniform(0, 0.1, size=(1000, 4))
    y = np.floor(X[:, :3]).sum(axis=1) + noise * rng.normal(size=1000)
    assert PrunedTreeRegressor(cv=3).fit(X, y).smoothing_ in expected


@pytest.mark.parametrize("parameters", [{"risk": "error"}, {"alpha": 0.001}, {"smoothing": 0}])
def test_zero_strength_gives_raw_frequencies(parameters):
    model = PrunedTreeClassifier(**parameters).fit(*make_problem(PrunedTreeClassifier))
    tree = model.full_tree_
    assert model.smoothing_ == 0
    assert_array_equal(tree.value, tree.statistics.class_weights / tree.weight[:, None])


def test_probabilities_are_neither_zero_nor_one_on_a_deep_path():
    # Each split separates one class, whose probability then shrinks at every remaining level.
    X, y = np.arange(3000.0)[:, None], np.repeat(np.arange(150), 20)
    tree = PrunedTreeClassifier(150, smoothing=1e-30).fit(X, y).tree_
    assert tree.depth > 100
    assert tree.value.min() > 0
    assert tree.value.max() < 1
    assert_allclose(tree.value.sum(axis=1), 1, rtol=1e-13)


def test_class_of_zero_weight_has_a_positive_probability(iris):
    model = PrunedTreeClassifier(class_weight={0: 0}).fit(*iris)
    assert 0 < model.predict_proba(iris[0])[:, 0].min() < 0.01


def test_strength_ignores_the_scale_of_class_weights(iris):
    first, second = (
        PrunedTreeClassifier(class_weight={0: scale, 1: 2 * scale, 2: 5 * scale}).fit(*iris)
        for scale in (1, 1000)
    )
    assert_allclose(first.predict_proba(iris[0]), second.predict_proba(iris[0]))


@pytest.mark.parametrize("size", [7, 50])
def test_integer_size_fits_a_noiseless_target_exactly(size):
    X = np.arange(70)[:, None]
    y = (X[:, 0] // 10) ** 2 / 3
    assert_array_equal(PrunedTreeRegressor(size).fit(X, y).predict(X), y)


@with_both_estimators
def test_derived_models_keep_the_smoothed_values(estimator_type, tmp_path):
    X, y = make_problem(estimator_type)
    model = estimator_type(cv=KFold(3)).fit(X, y).resize(9)
    assert model.smoothing_ > 0
    expected = model.full_tree_.value[model.tree_.node_ids][model.apply(X)]
    mpesr.save(model.compact(), tmp_path / "model")
    copies = pickle.loads(pickle.dumps(model)), mpesr.load(tmp_path / "model")
    for each in (model, *copies, model.to_sklearn(), clone(model).fit(X, y)):
        assert_array_equal(getattr(each, "predict_proba", each.predict)(X), expected)
    assert [each.smoothing_ for each in copies] == [model.smoothing_] * 2


@with_both_estimators
def test_dask_fit_equals_the_fit_in_memory(estimator_type):
    X, y = make_problem(estimator_type, 600)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    chunks = [da.from_array(array, 200) for array in (X, y, weights)]
    for size in (8, "cv"):
        model = estimator_type(size, cv=3).fit(*chunks)
        smoothing = model.smoothing_ if size == "cv" else "auto"
        expected = estimator_type(model.n_leaves_, smoothing=smoothing).fit(X, y, weights)
        assert model.smoothing_ > 0
        assert_allclose(model.tree_.value, expected.tree_.value)
        assert_array_equal(model.tree_.n_rows, expected.tree_.n_rows)
