"""`search` against the greedy tree, exhaustive search and refits."""

import pickle
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import mpesr
from mpesr import PrunedTreeClassifier, PrunedTreeRegressor

SEARCHES = ["lookahead", "thorough"]


def make_mixed_table(row_count, seed=0):
    """Return a frame and a score in which a weak column hides an interaction from greedy growth."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd"))
    X["plan"] = rng.choice(list("uvwxyz"), row_count)
    score = 2 * np.sign(X.a * X.b) + X.c + X.plan.isin(["u", "x"]) + rng.normal(size=row_count) / 2
    return X.mask(rng.random(X.shape) < 0.05), score.to_numpy()


def compute_optimal_risks(X, y, weights, categorical_column, max_leaves, min_rows, compute_risk):
    """Return the minimum risk over all trees with at most 1, 2, ... leaves."""
    masks = []
    for index, column in enumerate(X.T):
        values = np.unique(column[~np.isnan(column)])
        subsets = [values[: count + 1] for count in range(len(values))]
        if index == categorical_column:
            subsets = [each for count in (1, 2, 3) for each in combinations(values, count)]
        masks += [
            np.isin(column, subset) | (np.isnan(column) & missing_left)
            for subset in subsets
            for missing_left in (False, True)
        ]

    @cache
    def find_min_risk(rows, leaf_count):
        indices = np.array(rows)
        risks = [compute_risk(y[indices], weights[indices])]
        for mask in masks if leaf_count > 1 else []:
            left, right = tuple(indices[mask[indices]]), tuple(indices[~mask[indices]])
            if min(len(left), len(right)) >= min_rows:
                risks += [
                    find_min_risk(left, count) + find_min_risk(right, leaf_count - count)
                    for count in range(1, leaf_count)
                ]
        return min(risks)

    sizes = range(1, max_leaves + 1)
    return [find_min_risk(tuple(range(len(y))), size) / weights.sum() for size in sizes]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_frontier_equals_exhaustive_search(search, is_regression, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(40, 3)).astype(float), rng.integers(3, size=40)
    X[rng.random(40) < 0.2, 1] = np.nan
    weights, min_rows = rng.uniform(0.5, 2, 40), 1 + 3 * (seed % 2)
    options = {"max_leaves": 5, "search": search, "smoothing": 0, "min_samples_leaf": min_rows}
    loss = rng.integers(1, 4, (3, 3)) * (1 - np.eye(3))

    def compute_risk(y, weights):
        if is_regression:
            return weights @ (y - np.average(y, weights=weights)) ** 2
        return (weights @ loss[y]).min()

    model = PrunedTreeRegressor(5) if is_regression else PrunedTreeClassifier(5, loss=loss)
    model.set_params(**options, categorical_features=[2]).fit(X, y, weights)
    expected = compute_optimal_risks(X, y, weights, 2, 5, min_rows, compute_risk)
    assert_allclose(model.frontier_.risk.take(range(5), mode="clip"), expected)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "model",
    [
        PrunedTreeClassifier(),
        PrunedTreeClassifier(criterion="entropy", class_weight="balanced", min_samples_leaf=40),
        PrunedTreeClassifier(risk="error", loss={(2, 0): 4}, max_depth=3),
        PrunedTreeRegressor(min_samples_leaf=0.03),
        PrunedTreeRegressor(criterion="poisson"),
    ],
    ids=repr,
)
def test_every_size_is_a_valid_tree_no_worse_than_greedy(model, search):
    X, score = make_mixed_table(1500)
    y, model = np.digitize(score, [-1, 2]), clone(model).set_params(n_leaves=12, max_leaves=12)
    greedy, searched = (
        clone(model).set_params(search=each).fit(X, y) for each in ("greedy", search)
    )
    assert searched.full_tree_.to_text() == greedy.full_tree_.to_text()
    assert searched.tree_.total_risk < greedy.tree_.total_risk
    for size, risk in zip(searched.frontier_.sizes, searched.frontier_.risk, strict=True):
        tree = searched.resize(size).tree_
        assert tree.total_risk == pytest.approx(risk)
        assert risk <= greedy.resize(size).tree_.total_risk + 1e-12
        assert tree.n_leaves <= size
        assert tree.depth <= (model.max_depth or size)
        assert tree.n_rows.min() >= {0.03: 45}.get(model.min_samples_leaf, model.min_samples_leaf)
        counts = np.bincount(tree.apply(X), minlength=tree.n_nodes)
        assert_array_equal(counts, np.where(tree.left < 0, tree.n_rows, 0))


def test_long_table_gets_counts_and_thresholds_from_all_rows():
    X, score = make_mixed_table(80_000)
    tree = PrunedTreeClassifier(6, max_leaves=6, search="lookahead").fit(X, score > 0).tree_
    counts = np.bincount(tree.apply(X), minlength=tree.n_nodes)
    assert_array_equal(counts, np.where(tree.left < 0, tree.n_rows, 0))
    assert X.columns[tree.feature[0]] in "ab"
    parents_of_leaves = (tree.left >= 0) & (tree.left[tree.left] < 0) & (tree.left[tree.right] < 0)
    assert abs(tree.threshold[parents_of_leaves]).max() < 0.002


@pytest.mark.xfail(strict=True, reason="the root split is off-center where no cut has a gain")
def test_root_threshold_of_a_pure_interaction_is_centered():
    X, score = make_mixed_table(80_000)
    tree = PrunedTreeClassifier(6, max_leaves=6, search="lookahead").fit(X, score > 0).tree_
    assert abs(tree.threshold[0]) < 0.02


def test_sparse_and_dense_wide_tables_give_one_tree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 100)) * (rng.random((600, 100)) < np.linspace(1, 0.1, 100))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0.5) ^ (X[:, 2] > 1)
    model = PrunedTreeClassifier(8, search="lookahead")
    assert_allclose(*(model.fit(each, y).frontier_.risk[:8] for each in (X, sparse.csr_array(X))))


def test_result_is_independent_of_the_thread_count():
    X, score = make_mixed_table(3000)
    weights = np.random.default_rng(0).uniform(0.5, 2, 3000)
    model = PrunedTreeRegressor(max_leaves=16, search="thorough", cv=2)
    fits = [clone(model).set_params(n_jobs=count).fit(X, score, weights) for count in (1, 3)]
    assert_array_equal(*(each.frontier_.cv_loss for each in fits))
    assert fits[0].tree_.to_text() == fits[1].tree_.to_text()


def test_validation_loss_equals_that_of_refits():
    (X, score), cv = make_mixed_table(1500), KFold(3)
    model = PrunedTreeRegressor(max_leaves=8, search="lookahead", smoothing=4, cv=cv)
    sums = np.zeros(8)
    for train, test in cv.split(X):
        refit = clone(model).set_params(n_leaves=8).fit(X.iloc[train], score[train])
        for index in range(8):
            sums[index] += (
                (refit.resize(index + 1).predict(X.iloc[test]) - score[test]) ** 2
            ).sum()
    assert_allclose(model.fit(X, score).frontier_.cv_loss, sums / len(X))


def test_validation_prefers_the_greedy_tree_where_search_overfits():
    greedy_count = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 10))
        y = X[:, 0] + rng.normal(size=150)
        model = PrunedTreeRegressor(max_leaves=16, search="lookahead", smoothing=0).fit(X, y)
        searched = clone(model).set_params(n_leaves=16).fit(X, y)
        greedy_count += model.resize(16).tree_.total_risk > searched.tree_.total_risk
    assert greedy_count >= 3


def test_alpha_selects_on_the_searched_frontier():
    X, score = make_mixed_table(800)
    model = PrunedTreeClassifier(alpha=0.02, search="lookahead").fit(X, score > 0)
    assert model.n_leaves_ == model.frontier_.select(0.02)
    assert model.tree_.total_risk == pytest.approx(model.frontier_.risk[model.n_leaves_ - 1])


def test_every_member_is_saved_and_exported(tmp_path):
    X, score = make_mixed_table(800)
    X = X[list("abcd")].astype("float32")
    model = PrunedTreeClassifier(8, search="lookahead").fit(X, score > 0)
    mpesr.save(model, tmp_path / "model")
    for loaded in (mpesr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for size in (2, 5, 8, 30):
            expected = model.resize(size).predict_proba(X)
            assert_array_equal(loaded.resize(size).compact().predict_proba(X), expected)
            assert_allclose(loaded.resize(size).to_sklearn().predict_proba(X), expected)


@pytest.mark.parametrize("X", [[[0], [0], [0]], [[np.nan], [1], [np.nan]], [[0], [1], [2]]])
@pytest.mark.parametrize("y", [[0, 0, 0], [0, 1, 0]])
@pytest.mark.parametrize("n_leaves", ["cv", 1, 3])
def test_degenerate_tables_equal_greedy(X, y, n_leaves):
    greedy, searched = (
        PrunedTreeRegressor(n_leaves, search=each).fit(X, y) for each in ("greedy", "lookahead")
    )
    assert_allclose(searched.predict(X), greedy.predict(X))


def test_unknown_search_raises(iris):
    with pytest.raises(ValueError, match=r"search.*'exact'"):
        PrunedTreeClassifier(search="exact").fit(*iris)
