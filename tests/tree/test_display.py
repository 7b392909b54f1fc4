import datetime
import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from mpesr import PrunedTreeClassifier, PrunedTreeRegressor, TooLargeError


def fit_tree(X, y, **parameters):
    return PrunedTreeClassifier(alpha=0, **parameters).fit(X, y).tree_


def test_text_has_names_classes_and_counts():
    X = pd.DataFrame(
        {"size": [1.0, 2, 3, 4, np.nan], "colour": ["red", "red", "red", "blue", "red"]}
    )
    assert fit_tree(X, ["no", "no", "yes", "no", "yes"]).to_text().splitlines() == [
        "all rows  (5 rows; no: 3 (60%), yes: 2 (40%))",
        "|-- size <= 2.5 -> no  (2 rows, 40%; no: 2 (100%))",
        "`-- size > 2.5, or missing  (3 rows, 60%; yes: 2 (67%), no: 1 (33%))",
        "    |-- colour = blue -> no  (1 row, 20%; no: 1 (100%))",
        "    `-- colour = red -> yes  (2 rows, 40%; yes: 2 (100%))",
    ]


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        ([16777216.0, 16777217.0], "x <= 16777216.5"),
        ([0.1, 0.2], "x <= 0.15"),
        ([14.47, 14.84], "x <= 14.7"),
        ([1.1e-40, 4.7e-40], "x <= 3e-40"),
        ([1, np.nextafter(1, 2)], "x <= 1"),
        ([1, np.nan], "x is not missing"),
        (pd.to_datetime(["2020-01-01", "2020-01-07"]), "x <= 2020-01-04"),
        (
            pd.to_datetime(["2020-07-01 10:00", "2020-07-01 11:00"]).tz_localize("Europe/Paris"),
            "x <= 2020-07-01 10:30+02:00",
        ),
        ([datetime.time(11), datetime.time(12)], "x <= 11:30"),
        (pd.to_datetime(["2020-01-01 10:00", "2020-01-01 11:00"]), "x <= 2020-01-01 10:30"),
        (pd.to_timedelta(["1D", "5D"]), "x <= 3 days"),
        (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), "x <= low"),
    ],
)
def test_threshold_format_by_column_kind(column, rule):
    assert fit_tree(pd.DataFrame({"x": column}), [0, 1]).rules()[0]["rule"] == rule


def test_ordered_threshold_is_the_midpoint_of_the_codes():
    X = pd.DataFrame({"x": pd.Categorical(["a", "d"], list("abcd"), ordered=True)})
    assert fit_tree(X, [0, 1]).rules()[0]["rule"] == "x <= b"


@pytest.mark.parametrize("means", [["14.4", "17.3", "100000"], ["1000000.1", "1000000.2"]])
def test_each_mean_has_its_own_significant_digits(means):
    X, y = np.arange(len(means))[:, None], list(map(float, means))
    text = PrunedTreeRegressor(alpha=0).fit(X, y).tree_.to_text()
    assert re.findall(r"-> (\S+)", text) == means


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "expected"),
    [
        ("balanced", None, "all rows  (4 rows; weights 0: 2 (50%), 1: 2 (50%))"),
        (None, [0.5, 1, 1, 1], "all rows  (4 rows; weights 0: 2.5 (71%), 1: 1 (29%))"),
        (None, [2, 1, 1, 1], "all rows  (5 rows; 0: 4 (80%), 1: 1 (20%))"),
    ],
)
def test_text_distinguishes_weights_from_row_counts(class_weight, sample_weight, expected):
    model = PrunedTreeClassifier(alpha=0, class_weight=class_weight)
    model.fit([[0], [1], [2], [3]], [0, 0, 0, 1], sample_weight)
    assert model.tree_.to_text().splitlines()[0] == expected


def test_each_rule_selects_rows_of_its_leaf(iris):
    X = pd.DataFrame(iris[0], columns=list("abcd"))
    tree = fit_tree(X, iris[1])
    rules = pd.DataFrame(tree.rules())
    assert len(rules) == tree.n_leaves
    for rule in rules.itertuples():
        rows = X.query(rule.rule).index
        assert_array_equal(rows, np.flatnonzero(tree.apply(X) == rule.node))
        assert (len(rows), set(iris[1][rows])) == (rule.rows, {rule.prediction})


def test_prune_print_pickle_and_export_at_depth_1499():
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    tree = pickle.loads(pickle.dumps(fit_tree(X, y)))
    assert (tree.depth, len(tree.to_text().splitlines()), len(tree.rules())) == (1499, 2999, 1500)
    assert tree.prune(n_leaves=700).n_leaves <= 700
    assert_array_equal(tree.to_sklearn().predict(X), y)
    assert len(tree._repr_html_()) < 30_000
    with pytest.raises(TooLargeError, match="max_depth"):
        tree.plot()
    assert len(tree.plot(max_depth=2).texts) == 5 + 2 + 3 + 2


def test_names_are_escaped_in_html_and_plots():
    X = pd.DataFrame({"<b>$x$": ["<i>", r"$\oops$"]})
    tree = fit_tree(X, ["<script>", "$y$\n"])
    markup = tree._repr_html_()
    assert "&lt;b&gt;$x$" in markup
    assert "<script>" not in markup
    assert "<i>" not in markup
    assert len(tree.to_text().splitlines()) == 3
    ax = tree.plot()
    ax.figure.canvas.draw()
    assert not any(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize("estimator", [PrunedTreeClassifier, PrunedTreeRegressor])
def test_plot_of_30_leaves_has_no_overlapping_labels(estimator):
    X, y = load_digits(return_X_y=True)
    names = [f"brightness of pixel {index}" + " in the scan" * (index % 4) for index in range(64)]
    ax = estimator(30).fit(X, y).tree_.plot(feature_names=names)
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 59 + 29 + 30 + 10 * (estimator is PrunedTreeClassifier)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
