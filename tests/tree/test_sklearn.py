import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    export_text,
    plot_tree,
)

from mpesr import DecisionTree, PrunedTreeClassifier, PrunedTreeRegressor, prune
from mpesr.tree.sklearn import nodes


@pytest.fixture
def iris_tree(iris):
    return DecisionTreeClassifier(random_state=0).fit(*iris)


def make_data_with_missing_values(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)) * [1, 1e-3, 1e5, 1]
    X[rng.random(X.shape) < [0.2, 0.2, 0, 0]] = np.nan
    return X, rng.integers(0, 3, 400)


def test_pruning_paths_on_iris(iris_tree):
    tree = DecisionTree.from_sklearn(iris_tree, risk="error")
    assert_allclose(tree.pruning_path().alphas * 150, [0, 0.5, 1, 2, 44, 50])
    assert_array_equal(tree.pruning_path().n_leaves, [9, 7, 4, 3, 2, 1])
    assert_allclose(tree.frontier().risk * 150, [100, 50, 6, 4, 3, 2, 1, 1, 0])
    assert tree.prune(alpha=2 / 150).n_leaves == 3
    path = DecisionTree.from_sklearn(iris_tree, risk="gini").pruning_path()
    assert_allclose(path.alphas * 150, [0, 45 / 46, 4 / 3, 47 / 24, 961 / 216, 24200 / 621, 50])
    assert_array_equal(path.n_leaves, [9, 7, 5, 4, 3, 2, 1])
    assert DecisionTree.from_sklearn(iris_tree, risk="entropy").risk[0] == pytest.approx(np.log2(3))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(max_leaf_nodes=60),
        ExtraTreeClassifier(),
        DecisionTreeRegressor(),
    ],
    ids=repr,
)
def test_import_preserves_routing_at_thresholds(model):
    model.set_params(random_state=0).fit(*make_data_with_missing_values(0))
    tree = DecisionTree.from_sklearn(model)
    rng = np.random.default_rng(1)
    X = make_data_with_missing_values(1)[0].repeat(30, axis=0)
    X[rng.random(X.shape) < 0.05] = np.nan
    for column in range(4):
        nodes = (tree.feature == column) & np.isfinite(tree.threshold)
        boundaries = np.r_[model.tree_.threshold[nodes], tree.threshold[nodes]]
        boundaries = np.r_[
            boundaries, np.nextafter(boundaries, np.inf), np.nextafter(boundaries, -np.inf)
        ]
        X[::2, column] = rng.choice(boundaries, len(X) // 2)
    assert_array_equal(tree.apply(X), model.apply(X))
    assert_array_equal(tree.predict(X), model.predict(X))
    assert_array_equal(tree.to_sklearn().apply(X), model.apply(X))


def test_import_preserves_float32_comparison_and_infinite_threshold():
    model = DecisionTreeClassifier().fit([[0.1], [0.2]], [0, 1])
    assert DecisionTree.from_sklearn(model).predict([[0.15]]) == [1]
    model = DecisionTreeClassifier().fit([[np.nan], [np.nan], [1], [2]], [1, 1, 0, 0])
    exported = pickle.loads(pickle.dumps(DecisionTree.from_sklearn(model))).to_sklearn()
    assert exported.tree_.threshold[0] == np.inf
    assert_array_equal(exported.predict([[np.nan], [1e30]]), [1, 0])


def test_exported_pruning_has_no_unreachable_nodes(iris_tree):
    for pruned in (
        prune(iris_tree, n_leaves=2),
        DecisionTree.from_sklearn(iris_tree).prune(n_leaves=2).to_sklearn(),
    ):
        assert (pruned.tree_.node_count, pruned.get_depth()) == (3, 1)
        assert sorted(pruned.feature_importances_) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "model",
    [
        PrunedTreeClassifier(40),
        PrunedTreeClassifier(40, risk="entropy", criterion="entropy"),
        PrunedTreeRegressor(40),
    ],
    ids=repr,
)
def test_export_preserves_predictions_and_importances(model):
    X, y = make_data_with_missing_values(0)
    X = pd.DataFrame(X, columns=list("abcd")).assign(flag=y == 1)
    X.loc[::3, "flag"] = False
    model.fit(X, y, np.arange(400) % 3 + 0.5)
    exported = pickle.loads(pickle.dumps(model.to_sklearn()))
    assert_array_equal(exported.apply(X), model.apply(X))
    assert_array_equal(exported.predict(X), model.predict(X))
    if hasattr(model, "classes_"):
        assert_allclose(exported.predict_proba(X), model.predict_proba(X))
    assert_allclose(exported.feature_importances_, model.feature_importances_)
    paths = exported.decision_path(X).toarray()
    assert_array_equal(paths.sum(axis=1) - 1, model.tree_.node_depths[model.apply(X)])
    assert "flag" in export_text(exported, feature_names=list(X), max_depth=99)
    assert plot_tree(exported, max_depth=1)


def test_export_separates_adjacent_float32_values():
    X = 1 + np.array([[0.49], [0.9], [1.6], [2.51]]) * 2.0**-23
    y = [0, 1, 0, 1]
    model = PrunedTreeClassifier(4).fit(X, y)
    for source in (model, model.compact()):
        assert_array_equal(source.to_sklearn().predict(X), y)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        ([[16777216.0], [16777217.0]], {}, "float32"),
        ([[0], [1e300]], {}, "float32"),
        (np.array([["a"], [1]], object), {"categorical_features": [0]}, "number and text"),
        (pd.DataFrame({"day": pd.to_datetime(["2020", "2021"])}), {}, "date column 'day'"),
        ([[0], [1]], {"loss": [[0, 1], [2, 0]]}, "loss matrix"),
    ],
)
def test_export_of_unrepresentable_tree_raises(X, parameters, message):
    model = PrunedTreeClassifier(2, **parameters).fit(X, [0, 1])
    for source in (model, model.compact()):
        with pytest.raises(ValueError, match=message):
            source.to_sklearn()


def test_unknown_node_field_raises(iris_tree, monkeypatch):
    monkeypatch.setattr(nodes, "NODE_FIELDS", nodes.NODE_FIELDS - {"impurity"})
    with pytest.raises(ValueError, match="does not know"):
        prune(iris_tree, n_leaves=2)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_routing_matches_sklearn_at_depth_above_100(sign, order):
    rng = np.random.default_rng(0)
    X = sign * rng.random((1200, 150)) * (rng.random((1200, 150)) < 0.01)
    X[rng.random(X.shape) < 0.001] = np.nan
    model = DecisionTreeClassifier(random_state=0).fit(X[:800], rng.integers(3, size=800))
    tree = DecisionTree.from_sklearn(model)
    assert tree.depth > 100
    assert_array_equal(tree.apply(np.array(X, order=order)), model.apply(X))
    assert_allclose(tree.predict_proba(np.array(X, order=order)), model.predict_proba(X))
