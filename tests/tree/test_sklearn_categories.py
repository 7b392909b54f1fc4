"""Import, pruning and export of trees with categorical splits."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import mpesr
from mpesr import DecisionTree, PrunedTreeClassifier, PrunedTreeRegressor

CATEGORICAL = ["town", "code"]


def make_table(seed, n_towns=12, library="pandas", n_classes=2):
    rng = np.random.default_rng(seed)
    towns, codes, sizes = (
        rng.integers(n_towns, size=600),
        rng.integers(9, size=600),
        rng.random(600),
    )
    y = (towns * 7 + codes // 3 + (sizes > 0.5) + (rng.random(600) < 0.1)) % n_classes
    is_missing = rng.random((3, 600)) < 0.1
    columns = {
        "town": np.where(is_missing[0], None, np.char.add("t", towns.astype(str))).tolist(),
        "size": np.where(is_missing[1], np.nan, sizes),
        "code": np.where(is_missing[2], np.nan, 10.0 * codes + seed),
    }
    if library == "object":
        columns["town"] = pd.Series(columns["town"], dtype=object)
    return (pl if library == "polars" else pd).DataFrame(columns), y


@pytest.mark.parametrize("library", ["pandas", "polars", "object"])
@pytest.mark.parametrize(
    "model_type", [DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier]
)
@pytest.mark.filterwarnings("ignore:.*did not occur in training")
def test_import_routes_seen_unseen_and_missing_values(model_type, library, tmp_path):
    model = model_type(categorical_features=CATEGORICAL, random_state=0)
    model.fit(*make_table(0, library=library))
    mpesr.save(DecisionTree.from_sklearn(model), tmp_path / "tree")
    tree = mpesr.load(tmp_path / "tree")
    assert {0, 2} <= set(tree.feature)
    for seed in (0, 1):
        # scikit-learn itself cannot apply a model fitted on polars to pandas.
        for test_library in ["polars"] if library == "polars" else ["pandas", "polars", "object"]:
            X, _ = make_table(seed, 15, test_library)
            assert_array_equal(tree.apply(X), model.apply(X))
            assert_array_equal(tree.to_sklearn().apply(X), model.apply(X))


def test_import_of_hash_splits_with_1000_categories():
    X, y = make_table(0, 1000)
    model = ExtraTreeClassifier(categorical_features=CATEGORICAL, random_state=0).fit(X, y)
    tree = DecisionTree.from_sklearn(model)
    assert_array_equal(tree.apply(X), model.apply(X))
    with pytest.raises(ValueError, match=r"'town' distinguish .* bitsets hold 254"):
        tree.to_sklearn()


def test_imported_rules_list_only_categories_that_reach_the_leaf():
    X = pd.DataFrame({"town": list("abcdefgh") * 5})
    model = ExtraTreeClassifier(categorical_features=["town"], random_state=0).fit(X, X["town"])
    for rule in DecisionTree.from_sklearn(model).rules():
        assert rule["rule"].startswith((f"town = {rule['prediction']}", "town not in", "town !="))


@pytest.mark.parametrize(
    "model_type",
    [DecisionTreeClassifier, ExtraTreeClassifier, RandomForestClassifier, ExtraTreesClassifier],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but .*(Forest|Trees)")
def test_prune_equals_refit_with_ccp_alpha(model_type):
    (X, y), (X_test, y_test) = make_table(0), make_table(0, 15)
    model = model_type(categorical_features=CATEGORICAL, random_state=0).fit(X, y)
    expected = clone(model).set_params(ccp_alpha=0.0041).fit(X, y)
    assert_allclose(
        mpesr.prune(model, alpha=0.0041).predict_proba(X_test), expected.predict_proba(X_test)
    )
    frontier = mpesr.pruning_frontier(model, X_test, y_test, scoring="error")
    pruned = mpesr.prune(model, X_test, y_test, scoring="error")
    assert 1 - pruned.score(X_test, y_test) == pytest.approx(frontier.cv_loss.min())


@pytest.mark.parametrize("library", ["pandas", "polars", "object"])
@pytest.mark.parametrize(
    ("model_type", "n_classes"),
    [(PrunedTreeClassifier, 2), (PrunedTreeClassifier, 4), (PrunedTreeRegressor, 4)],
)
@pytest.mark.filterwarnings("ignore:.*did not occur in training")
def test_export_routes_seen_unseen_and_missing_values(model_type, n_classes, library):
    model = model_type(40, categorical_features=["code"])
    model.fit(*make_table(0, library=library, n_classes=n_classes))
    for source in (model, model.compact()):
        exported = pickle.loads(pickle.dumps(source.to_sklearn()))
        for seed in (0, 1):
            X, _ = make_table(seed, 15, library)
            assert_array_equal(exported.apply(X), model.apply(X))
            assert_array_equal(exported.predict(X), model.predict(X))
            assert_array_equal(DecisionTree.from_sklearn(exported).apply(X), model.apply(X))


def test_export_of_ordered_and_unused_columns():
    grades = ["low", "medium", "high", "top"]
    X = pd.DataFrame(
        {"grade": pd.Categorical([*grades, None] * 6, grades, ordered=True), "note": "none"}
    )
    model = PrunedTreeClassifier(4).fit(X, [0, 1, 1, 0, 1] * 6)
    X_test = pd.DataFrame({"grade": [*grades, None, "unseen"], "note": "other"})
    assert_array_equal(model.to_sklearn().apply(X_test), model.apply(X_test))


def test_export_of_integer_codes_in_an_array():
    X = np.arange(60).reshape(-1, 1) % 6
    model = PrunedTreeClassifier(2, categorical_features=[0]).fit(X, X[:, 0] % 3 == 0)
    X_test = np.array([[0], [1], [3], [7], [np.nan]])
    assert_array_equal(model.to_sklearn().apply(X_test), model.apply(X_test))


def test_unknown_split_kind_raises():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    state = model.tree_.__getstate__()
    state["nodes"]["split_kind"][0] = 3
    model.tree_.__setstate__(state)
    for function in (DecisionTree.from_sklearn, mpesr.pruning_frontier):
        with pytest.raises(ValueError, match="split_kind=3"):
            function(model)
