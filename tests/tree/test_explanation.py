"""Shapley values, decision paths and leaf statistics, against brute force and other libraries."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mpesr import PrunedTreeClassifier, PrunedTreeRegressor


def make_table(seed, row_count=200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=list("abc"))
    X["plan"] = rng.choice(list("uvwx"), row_count)
    y = X.a * X.b + X.plan.isin(["u", "x"]) + rng.normal(size=row_count) / 2
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy(), rng.uniform(0.5, 2, row_count)


def compute_expectation(tree, row, known_columns, node=0):
    left, right, column = tree.left[node], tree.right[node], tree.feature[node]
    if left < 0:
        return tree.value[node]
    if column not in known_columns:
        children = [left, right]
        values = [compute_expectation(tree, row, known_columns, child) for child in children]
        return np.average(values, axis=0, weights=tree.weight[children])
    value = row[column]
    if pd.isna(value):
        is_left = tree.missing_left[node]
    elif tree.split_kind[node] == 1:
        is_left = value in tree.left_categories(node)
    else:
        is_left = value <= tree.threshold[node]
    return compute_expectation(tree, row, known_columns, left if is_left else right)


def compute_shapley_values(tree, row):
    count = len(row)
    values = [
        sum(
            (
                compute_expectation(tree, row, {*known, column})
                - compute_expectation(tree, row, known)
            )
            / (count * math.comb(count - 1, size))
            for size in range(count)
            for known in combinations(set(range(count)) - {column}, size)
        )
        for column in range(count)
    ]
    return [*values, compute_expectation(tree, row, ())]


@pytest.mark.parametrize("n_leaves", [1, 2, 7, 25])
@pytest.mark.parametrize("is_classifier", [False, True])
def test_contributions_equal_brute_force(n_leaves, is_classifier):
    X, y, weights = make_table(n_leaves)
    model = (PrunedTreeClassifier if is_classifier else PrunedTreeRegressor)(n_leaves)
    model.fit(X, np.digitize(y, [0, 1]) if is_classifier else y, weights)
    X_test = make_table(99, 19)[0]
    expected = [compute_shapley_values(model.tree_, row) for row in X_test.to_numpy()]
    assert_allclose(model.predict_contributions(X_test), expected, atol=1e-12)
    assert_array_equal(
        model.tree_.predict_contributions(X_test), model.predict_contributions(X_test)
    )


@pytest.mark.filterwarnings("ignore:::shap")
def test_contributions_and_paths_equal_those_of_shap_and_scikit_learn():
    import shap

    rng = np.random.default_rng(0)
    X = (rng.normal(size=(3000, 25)) * (rng.random((3000, 25)) < 0.5)).astype(np.float32)
    model = PrunedTreeClassifier(400).fit(X, rng.integers(3, size=3000))
    exported, contributions = model.to_sklearn(), model.predict_contributions(X[:100])
    assert model.tree_.depth > 20
    assert_allclose(
        contributions[:, :-1], shap.TreeExplainer(exported).shap_values(X[:100]), atol=1e-9
    )
    assert_allclose(contributions.sum(axis=1), model.predict_proba(X[:100]), atol=1e-12)
    assert_array_equal(model.predict_contributions(sparse.csr_array(X[:100])), contributions)
    assert_array_equal(model.decision_path(X).toarray(), exported.decision_path(X).toarray())
    explanation = shap.Explanation(contributions[:, :-1, 1], contributions[:, -1, 1], X[:100])
    assert shap.plots.waterfall(explanation[0], show=False).get_yticklabels()


def test_leaf_statistics_equal_a_group_by():
    (X, y, _), (X_test, y_test, weights) = make_table(0), make_table(1, 40)
    classifier, regressor = (
        PrunedTreeClassifier(20).fit(X, y > 1),
        PrunedTreeRegressor(20).fit(X, y),
    )
    records = pd.DataFrame(classifier.evaluate_leaves(X_test, y_test > 1)).set_index("node")
    groups = pd.Series(y_test > 1).groupby(classifier.apply(X_test))
    assert list(records["rule"]) == [record["rule"] for record in classifier.tree_.rules()]
    assert_array_equal(records["rows"], groups.size().reindex(records.index, fill_value=0))
    assert_allclose(
        records["lift(True)"], groups.mean().reindex(records.index) / np.mean(y_test > 1)
    )
    leaves = regressor.apply(X_test)
    for record in regressor.evaluate_leaves(X_test, y_test, weights):
        values, leaf_weights = (each[leaves == record["node"]] for each in (y_test, weights))
        assert record["rows"] == pytest.approx(leaf_weights.sum())
        if len(values):
            assert record["std"] ** 2 == pytest.approx(
                np.cov(values, aweights=leaf_weights, ddof=0)
            )


def test_records_show_as_an_escaped_table():
    X = pd.DataFrame({"<b>": [0, 1]})
    page = PrunedTreeClassifier(2).fit(X, [0, 1]).evaluate_leaves(X, [0, 1])._repr_html_()
    assert "<td>&lt;b&gt; &lt;= 0.5</td>" in page


def test_plot_aligns_bars_scales_text_and_highlights_a_path():
    X, y, _ = make_table(0)
    tree = PrunedTreeClassifier(6).fit(X, y > 1).tree_
    ax = tree.plot(highlight=X.iloc[3])
    bar_starts = {bars.get_paths()[0].vertices[:, 0].min() for bars in ax.collections[:6]}
    assert len(bar_starts) == 1
    bold = [text for text in ax.texts if text.get_fontweight() == "bold"]
    assert len(bold) == tree.decision_path(X.iloc[[3]]).sum() + 1
    sizes = []
    for factor in (1, 2):
        ax.figure.set_size_inches(factor * ax.figure.get_size_inches())
        ax.figure.canvas.draw()
        sizes.append(ax.texts[0].get_fontsize())
    assert sizes[1] == pytest.approx(2 * sizes[0])
    with pytest.raises(ValueError, match="one row"):
        tree.plot(highlight=X)
