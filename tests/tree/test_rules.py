"""Printed rules, evaluated by an independent parser, against the routing of the tree."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from mpesr import DecisionTree, PrunedTreeRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*(unseen|not seen):UserWarning")

ROW_COUNT = 40
CATEGORIES = {"town": list("abcdef"), "grade": list("uvwxyz")}
UNSEEN = "new"
TIME_PARSERS = {"date": pd.Timestamp, "zoned": pd.Timestamp, "duration": pd.Timedelta}
INTERVAL = re.compile(r"(?:(?P<lower>.+) < )?\w+ (?:<= (?P<upper>.+)|> (?P<only_lower>.+))")


def make_table(rng, exponent, missing_fraction):
    def make_durations():
        unit = rng.choice(["D", "m", "s", "ms", "us"])
        return pd.Series(rng.integers(-300, 300, ROW_COUNT).astype(f"m8[{unit}]").astype("m8[us]"))

    grades = rng.choice(CATEGORIES["grade"], ROW_COUNT)
    X = pd.DataFrame(
        {
            "real": rng.normal(size=ROW_COUNT) * 10.0**exponent,
            "count": rng.integers(-9, 9, ROW_COUNT).astype(float),
            "town": rng.choice(CATEGORIES["town"], ROW_COUNT),
            "grade": pd.Categorical(grades, CATEGORIES["grade"], ordered=True),
            "date": pd.Timestamp("1970-01-01") + make_durations(),
            "zoned": pd.Timestamp("2024-03-31 03:00", tz="Europe/Paris") + make_durations(),
            "duration": make_durations(),
        }
    )
    return X.mask(rng.random(X.shape) < missing_fraction)


def split_rule(rule):
    """Return the column and the text of each condition."""
    parts = [] if rule == "all rows" else re.split(r"(?<!,) and ", rule)
    return [
        (re.search(r"(\w+) (<=|>|=|!=|in|not in|is) ", part)[1], part.strip("()")) for part in parts
    ]


def parse_bounds(name, text):
    """Return the lower and the upper bound, each of which may be None."""
    match = INTERVAL.fullmatch(text.partition(", or ")[0])
    parse = CATEGORIES[name].index if name in CATEGORIES else TIME_PARSERS.get(name, float)
    bounds = (match["lower"] or match["only_lower"], match["upper"]) if match else (None, None)
    return [None if bound is None else parse(bound) for bound in bounds]


def evaluate_condition(name, text, values):
    is_missing = values.isna()
    if "unseen" in text:
        is_missing |= values == UNSEEN
    if text.startswith(f"{name} is "):
        return is_missing if text.startswith(f"{name} is missing") else ~is_missing
    if match := re.match(r"\w+ (=|!=|in|not in) (?:\{(.*)\}|(\w+))", text):
        is_satisfied = values.isin((match[2] or match[3]).split(", ")) == (match[1] in ("=", "in"))
    else:
        if name in CATEGORIES:
            values = values.map({value: code for code, value in enumerate(CATEGORIES[name])})
        lower, upper = parse_bounds(name, text)
        is_satisfied = (lower is None or values > lower) & (upper is None or values <= upper)
    return is_satisfied.mask(is_missing, ", or missing" in text)


def create_boundary_values(name, conditions):
    """Return a missing value, and all categories or the values at and adjacent to each bound."""
    if name in CATEGORIES:
        return [None, UNSEEN, *CATEGORIES[name]]
    values = [None]
    for text in (text for column, text in conditions if column == name):
        for bound in (bound for bound in parse_bounds(name, text) if bound is not None):
            if name in TIME_PARSERS:
                bound = bound.tz_convert("Europe/Paris") if name == "zoned" else bound
                values += [bound + pd.Timedelta(step, "us") for step in (-1, 0, 1)]
            else:
                values += [np.nextafter(bound, -np.inf), bound, np.nextafter(bound, np.inf)]
    return list(dict.fromkeys(values))


def assert_rules_match_leaves(tree, X):
    rules = {record["node"]: split_rule(record["rule"]) for record in tree.rules(complete=True)}
    conditions = sorted({condition for rule in rules.values() for condition in rule})
    X = X.astype({name: "str" for name in CATEGORIES if name in X})
    # Each boundary value replaces its column in every training row, so it reaches every split.
    tables = []
    for name in X:
        values = pd.Series(create_boundary_values(name, conditions), dtype=X[name].dtype)
        table = X.iloc[np.tile(np.arange(len(X)), len(values))].reset_index(drop=True)
        tables.append(table.assign(**{name: values.repeat(len(X)).reset_index(drop=True)}))
    rows = pd.concat(tables, ignore_index=True)
    masks = {text: evaluate_condition(name, text, rows[name]) for name, text in conditions}
    leaves = tree.apply(rows)
    for node, rule in rules.items():
        is_satisfied = np.all(
            [np.ones(len(rows), bool), *(masks[text] for _, text in rule)], axis=0
        )
        assert_array_equal(is_satisfied, leaves == node, err_msg=str(rule))


@pytest.mark.parametrize("source", ["fitted", "compacted", "imported"])
@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    exponent=st.integers(-30, 30),
    missing_fraction=st.sampled_from([0, 0.2]),
)
def test_each_row_satisfies_only_the_rule_of_its_leaf(source, seed, exponent, missing_fraction):
    rng = np.random.default_rng(seed)
    X, y = make_table(rng, exponent, missing_fraction), rng.normal(size=ROW_COUNT)
    if source == "imported":
        X = X[["real", "count", "town"]]
        model_type = ExtraTreeRegressor if seed % 2 else DecisionTreeRegressor
        model = model_type(max_depth=5, categorical_features=["town"], random_state=0).fit(X, y)
        tree = DecisionTree.from_sklearn(model)
    else:
        model = PrunedTreeRegressor(alpha=0).fit(X, y).resize(15)
        tree = (model.compact() if source == "compacted" else model).tree_
    assert_rules_match_leaves(tree, X)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1, 2, 2], ["x <= 1.5", "x > 1.5, or missing"]),
        (["a", "b", "b"], ["x = a", "x != a, or missing"]),
        (pd.Categorical(["a", "b", "b"], ordered=True), ["x <= a", "x > a, or missing or unseen"]),
        ([None, "b", "b"], ["x is missing", "x is not missing"]),
    ],
)
def test_complete_rules_by_column_kind(column, expected):
    tree = PrunedTreeRegressor(alpha=0).fit(pd.DataFrame({"x": column}), [0, 1, 1]).tree_
    assert [record["rule"] for record in tree.rules(complete=True)] == expected


def test_complete_must_be_boolean():
    with pytest.raises(ValueError, match="complete must be True or False"):
        PrunedTreeRegressor(1).fit([[0], [1]], [0, 1]).tree_.rules(complete="no")
