"""SQL engines and onnxruntime route every row as `predict` does."""

import datetime
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

import mpesr

TABLE = 'my "table"; DROP TABLE x --'
TEXT, NUMBER = 'it\'s "text"; --', "prediction ) /* ? \\"
CATEGORIES = ["a'b", 'c"d', "back\\slash", "'); DROP TABLE x; --", "naïve %s", "NULL", "two\nlines"]
GRADES = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)


def make_table(seed, row_count=300):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-03-30")
    X = pd.DataFrame(
        {
            NUMBER: rng.normal(size=row_count) * 10.0 ** rng.integers(-9, 9, row_count),
            "single": (rng.integers(20, size=row_count) / 10).astype("float32"),
            TEXT: rng.choice(CATEGORIES, row_count),
            "grade": pd.Categorical.from_codes(rng.integers(4, size=row_count), dtype=GRADES),
            "code": rng.integers(5, size=row_count) / 2,
            "flag": pd.array(rng.random(row_count) < 0.5, "boolean"),
            "day": start + pd.to_timedelta(rng.integers(30, size=row_count), "D"),
            "moment": start + pd.to_timedelta(rng.integers(10**6, size=row_count), "us"),
            "zoned": start.tz_localize("Europe/Paris")
            + pd.to_timedelta(rng.integers(200, size=row_count), "h"),
            "wait": pd.to_timedelta(rng.integers(-(10**10), 10**10, row_count), "us"),
            "clock": [
                datetime.time(*divmod(int(each), 60)) for each in rng.integers(1440, size=row_count)
            ],
        }
    )
    # Half of the seeds train without missing values.
    return X.mask(rng.random(X.shape) < 0.15 * (seed % 2)), rng


@cache
def fit_random_tree(seed):
    """Return a tree, and rows with missing and unseen values, and at and beside its thresholds."""
    X, rng = make_table(seed)
    options = {"n_leaves": 90, "categorical_features": ["code"]}
    model = mpesr.PrunedTreeRegressor(**options)
    y = rng.normal(size=len(X))
    if seed % 3:
        y = np.array(["o'k", 'b"ad', "x"])[rng.integers(3, size=len(X))]
        model = mpesr.PrunedTreeClassifier(**options, loss={("x", "o'k"): 2})
    tree = model.fit(X, y).tree_
    rows = [X, make_table(101)[0]]
    visits = tree.decision_path(X).toarray().argmax(axis=0)
    for node in np.flatnonzero(tree.split_kind == 0):
        name, threshold = X.columns[tree.feature[node]], tree.threshold[node]
        column, copies = X[name], X.iloc[[visits[node]] * 3].copy()
        if column.dtype.kind == "f":
            value = column.dtype.type(threshold)
            copies[name] = [np.nextafter(value, -np.inf), value, np.nextafter(value, np.inf)]
        elif column.dtype.kind in "mM":
            step = 1000 if name == "zoned" else 1
            values = pd.to_timedelta(round(threshold * 1e6) + step * np.arange(-1, 2), "us")
            epoch = (
                pd.Timestamp(0, tz=column.dt.tz).as_unit("us")
                if name != "wait"
                else pd.Timedelta(0)
            )
            copies[name] = epoch + values
        rows.append(copies)
    X_test = pd.concat(rows, ignore_index=True).astype({"grade": "str"})
    for name, value in ((TEXT, "unseen"), (TEXT, ""), ("grade", "XXL"), ("code", 7.25)):
        X_test.loc[rng.random(len(X_test)) < 0.05, name] = value
    return model, X_test


def assert_sql_equals_predict(engine, tree, X):
    engine.load_table(TABLE, X)
    result = engine.run_query(tree.to_sql(TABLE, dialect=engine.dialect, keep=["row"]))
    assert_array_equal(result["leaf"], tree.apply(X))
    assert_array_equal(result["prediction"], tree.predict(X))
    if tree.classes is not None:
        names = [f"proba_{label}" for label in tree.classes]
        assert list(result) == ["prediction", *names, "leaf"]
        assert_array_equal(result[names], tree.predict_proba(X))


def convert_column(column):
    if column.dtype == "str":
        return column.fillna("").to_numpy(object)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz).as_unit("us")
    if column.dtype == object:
        column = pd.to_timedelta(column.map(str, na_action="ignore"))
    if column.dtype.kind == "m":
        return column.to_numpy("m8[us]") / np.timedelta64(1, "s")
    return column.to_numpy(float, na_value=np.nan)


def assert_onnx_equals_predict(tree, X):
    model = tree.to_onnx()
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    inputs = {"X": X}
    if isinstance(X, pd.DataFrame):
        inputs = {each.name: convert_column(X[each.name])[:, None] for each in session.get_inputs()}
    predictions, *probabilities, leaves = session.run(None, inputs)
    assert_array_equal(leaves, tree.apply(X))
    assert_array_equal(predictions, tree.predict(X))
    assert_array_equal(probabilities, [] if tree.classes is None else [tree.predict_proba(X)])


@pytest.mark.parametrize("seed", range(6))
def test_sql_of_random_trees(engine, seed):
    model, X = fit_random_tree(seed)
    assert_sql_equals_predict(engine, model.tree_, X)


@pytest.mark.parametrize("seed", range(6))
def test_onnx_of_random_trees(seed):
    model, X = fit_random_tree(seed)
    assert_onnx_equals_predict(model.tree_, X)
    assert model.compact().to_onnx().graph.input == model.to_onnx().graph.input


def create_special_trees():
    """Yield a chain of 1,200 splits, a single leaf, date categories, and an imported tree."""
    X = pd.DataFrame({"x": np.arange(1200.0)})
    yield mpesr.PrunedTreeClassifier(alpha=0).fit(X, np.arange(1200) % 2 == 0).tree_, X
    X = make_table(1)[0][[TEXT, "day", "single"]]
    y = np.arange(len(X)) % 2
    yield mpesr.PrunedTreeClassifier(1).fit(X, y).tree_, X
    yield (
        mpesr.PrunedTreeClassifier(9, risk="error", categorical_features=["day"]).fit(X, y).tree_,
        X,
    )
    X = X.drop(columns="day")
    imported = DecisionTreeClassifier(categorical_features=[TEXT], random_state=0).fit(X, y)
    yield mpesr.DecisionTree.from_sklearn(imported), X.replace({TEXT: {"NULL": "unseen"}})


def test_sql_of_special_trees(engine):
    for tree, X in create_special_trees():
        assert_sql_equals_predict(engine, tree, X)


def test_onnx_of_special_trees_and_arrays(iris):
    for tree, X in create_special_trees():
        assert_onnx_equals_predict(tree, X)
    X = np.where(np.random.default_rng(0).random(iris[0].shape) < 0.2, np.nan, iris[0])
    assert_onnx_equals_predict(mpesr.PrunedTreeClassifier(20).fit(X, iris[1]).tree_, X)


@pytest.mark.parametrize("encode", ["ordinal", "onehot", "woe"])
@pytest.mark.parametrize("n_bins", [1, 3])
def test_sql_of_bins(engine, encode, n_bins):
    (X, rng), X_test = make_table(n_bins // 3), fit_random_tree(1)[1]
    model = mpesr.MIDiscretizer(n_bins, encode=encode, categorical_features=["code"])
    model.fit(X, rng.random(len(X)) < 0.4)
    engine.load_table(TABLE, X_test)
    result = engine.run_query(model.to_sql(TABLE, dialect=engine.dialect, keep="row"))
    assert list(result) == list(model.get_feature_names_out())
    assert_array_equal(result, model.transform(X_test))


def test_invalid_arguments_raise(iris):
    model = mpesr.PrunedTreeClassifier(3).fit(*iris)
    assert 'FROM "sales"."loans"' in model.to_sql(("sales", "loans"), dialect="postgres")
    for table, options, message in [
        ("t", {"dialect": "postgre"}, "dialect"),
        ("t", {"dialect": "sqlite", "keep": ["Leaf"]}, "keep has 'leaf'"),
        ("t\0", {"dialect": "sqlite"}, "NUL"),
        (None, {"dialect": "sqlite"}, "table must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.to_sql(table, **options)
    y = np.random.default_rng(0).normal(size=17_000)
    with pytest.raises(mpesr.TooLargeError, match="16,384"):
        mpesr.PrunedTreeRegressor(alpha=0).fit(y[:, None], y).to_sql("t", dialect="duckdb")
