"""Column lookup, unused columns and unseen categories, for every frame library."""

import datetime
import pickle
from copy import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

import mpesr
from mpesr import MIDiscretizer, MIFeatureSelector, MIProjection, PrunedTreeClassifier

CONVERTERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
}
for_each_library = pytest.mark.parametrize("create_frame", CONVERTERS.values(), ids=CONVERTERS)


def create_mixed_columns(row_count):
    """Return the columns, and a target that depends on "plan", "spend" and "member"."""
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "plus", "pro", "team", "trial"], row_count)
    spend, member = rng.random(row_count).round(2), rng.random(row_count) < 0.7
    days = rng.integers(1, 29, row_count).tolist()
    columns = {
        "town": rng.choice(np.array(["Ely", "Åre", None]), row_count).tolist(),
        "plan": plan.tolist(),
        "visits": rng.integers(0, 9, row_count),
        "spend": spend,
        "day": [datetime.date(2024, 2, day) for day in days],
        "member": member,
    }
    return columns, ((plan == "pro") | ((spend > 0.5) & member)).astype(int)


def create_numeric_columns():
    """Return the columns, and a target that depends on "count", "flag" and "score"."""
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    columns = {
        "noise": rng.normal(size=300),
        "count": 1_700_000_000_000_000_001 + (rng.integers(0, 9, 300) + 4 * y) * 10**15,
        "flag": rng.random(300) < 0.2 + 0.6 * y,
        "score": (rng.normal(size=300) + 2 * y).astype(np.float32),
    }
    return columns, y


def apply_model(model, X):
    return model.transform(X) if isinstance(model, MIDiscretizer) else model.predict(X)


@pytest.mark.parametrize("row_count", [50, 50_000])
def test_model_is_independent_of_frame_library(row_count):
    columns, y = create_mixed_columns(row_count)
    results = []
    for create_frame in CONVERTERS.values():
        X = create_frame(columns)
        tree, bins = PrunedTreeClassifier(6, max_depth=3).fit(X, y), MIDiscretizer(3).fit(X, y)
        results.append((tree.tree_.to_text(), tree.predict_proba(X), bins.transform(X)))
    for text, probabilities, codes in results[1:]:
        assert text == results[0][0]
        assert_array_equal(probabilities, results[0][1])
        assert_array_equal(codes, results[0][2])


@for_each_library
def test_compacted_tree_requires_only_used_columns(create_frame, tmp_path):
    columns, y = create_mixed_columns(300)
    model = PrunedTreeClassifier(alpha=0).fit(create_frame(columns), y)
    subset = {name: columns[name] for name in ("member", "spend", "plan")} | {"extra": [[1]] * 300}
    mpesr.save(model.compact(), tmp_path / "model.mpesr")
    for compacted in (mpesr.load(tmp_path / "model.mpesr"), model.compact().tree_):
        assert_array_equal(compacted.predict(create_frame(subset)), y)
        with pytest.raises(ValueError, match=r"missing the columns \['plan', 'member'\]"):
            compacted.predict(create_frame({"spend": columns["spend"]}))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(create_frame(subset))


@for_each_library
def test_compacted_selector_requires_only_used_columns(create_frame):
    columns, y = create_numeric_columns()
    X = create_frame(columns)
    model = MIFeatureSelector(3).fit(X, y)
    subset = create_frame(
        {"extra": ["text"] * 300} | {name: columns[name] for name in ("score", "flag", "count")}
    )
    compacted = pickle.loads(pickle.dumps(model.compact()))
    assert_array_equal(compacted.transform(subset), model.transform(X))
    assert_array_equal(compacted.predict_proba(subset), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"missing the columns \['count', 'flag'\]"):
        compacted.predict(create_frame({"score": columns["score"]}))
    with pytest.raises(ValueError, match="feature names should match"):
        model.transform(subset)


def test_required_column_out_of_range_is_invalid():
    model = PrunedTreeClassifier(2).fit([[0], [1]], [0, 1]).compact()
    with pytest.raises(ValueError, match="required_columns do not match n_features=1"):
        replace(model.tree_.schema, required_columns=[1])._validate_fields()


def test_tree_ignores_invalid_values_in_unused_columns():
    columns, y = create_mixed_columns(300)
    X = pd.DataFrame(columns)
    model = PrunedTreeClassifier(alpha=0).fit(X, y)
    assert_array_equal(model.predict(X.assign(visits="?", day=1, town="new")), y)


@pytest.mark.parametrize("model", [PrunedTreeClassifier(2), MIDiscretizer(2)])
def test_mostly_unseen_categories_warn(model):
    plans = ["a", "b", "c", "d", "e"] * 20
    model.fit(pd.DataFrame({"plan": plans}), [plan == "c" for plan in plans])
    expected = apply_model(model, pd.DataFrame({"plan": ["a", "b", "c", "new", None]}))
    apply_model(model, pd.DataFrame({"plan": ["a", "new"]}))
    with pytest.warns(UserWarning, match="67% of the values in column 'plan'"):
        actual = apply_model(model, pd.DataFrame({"plan": ["new", "new", "c", None]}))
    assert_array_equal(actual, expected[[3, 3, 2, 4]])


@pytest.mark.parametrize("missing_count", [0, 10])
def test_unseen_categories_in_one_bin_column_do_not_warn(missing_count):
    X = pd.DataFrame({"plan": ["a", "b"] * 20 + [None] * missing_count})
    model = MIDiscretizer(1).fit(X, np.arange(len(X)) % 2)
    assert model.transform(pd.DataFrame({"plan": ["new"]})).shape == (1, 1)


@pytest.mark.parametrize("row_count", [10, 6000])
@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_polars_column_names_are_not_patterns(name, row_count):
    y = np.arange(row_count) % 2
    X = pl.DataFrame({name: np.where(y, "u", "v"), "a1": y * 0, "a2": y * 0.0})
    model = PrunedTreeClassifier(2).fit(X, y)
    assert model.tree_.feature[0] == 0
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("model", [PrunedTreeClassifier(2), MIFeatureSelector(1)])
def test_polars_int128_column(model):
    X, y = pl.DataFrame({"a": pl.Series([1, 2, 3, 11, 12, 13], dtype=pl.Int128)}), [0] * 3 + [1] * 3
    assert_array_equal(model.fit(X, y).predict(X), y)


@pytest.mark.parametrize("model", [PrunedTreeClassifier(2), MIDiscretizer(2)])
@pytest.mark.parametrize("dtype", [float, object, "str", "category", "M8[s]"])
def test_column_empty_in_training_accepts_text(model, dtype):
    X = pd.DataFrame({"note": pd.Series([None] * 40, dtype=dtype), "x": np.arange(40)})
    model.fit(X, X["x"] >= 20)
    expected = apply_model(model, X.assign(note=[1.0, np.nan] * 20))
    trees = [model.tree_, model.full_tree_] if isinstance(model, PrunedTreeClassifier) else []
    for fitted in (model, model.compact(), *trees):
        assert_array_equal(apply_model(fitted, X.assign(note=["late", None] * 20)), expected)


@pytest.mark.parametrize("model", [PrunedTreeClassifier(2), MIDiscretizer(2)])
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_that_are_equal_as_float64_are_rejected(model, sign):
    values, y = [sign * 2**53, sign * (2**53 + 1)] * 10, [0, 1] * 10
    for create_frame in CONVERTERS.values():
        with pytest.raises(ValueError, match=r"column 'id' .* -?9007199254740993"):
            model.fit(create_frame({"x": [0.5] * 20, "id": values}), y)
    with pytest.raises(ValueError, match=r"column 0 .* equal as float64"):
        model.fit(np.array(values)[:, None], y)
    X = pd.DataFrame({"id": [sign * 2**53, sign * 2**54] * 10})
    assert len(np.unique(apply_model(model.fit(X, y), X))) == 2


def test_selector_accepts_integers_that_are_equal_as_float64():
    columns, y = create_numeric_columns()
    X = pd.DataFrame({"id": 2**53 + y, "score": columns["score"]})
    assert MIFeatureSelector(1).fit(X, y).get_feature_names_out().tolist() == ["score"]


@pytest.mark.parametrize("model", [PrunedTreeClassifier(3), MIDiscretizer(2), MIProjection(1)])
def test_other_column_labels_are_rejected(model, iris):
    first, second, y = iris[0][:, 2].copy(), iris[0][:, 3].copy(), iris[1]
    model.fit(pa.record_batch({"a": first, "b": second}), y)
    with pytest.raises(ValueError, match="same order"):
        apply_model(model, pa.record_batch({"b": second, "a": first}))
    X = pd.DataFrame({2020: first, 2021: second})
    expected = apply_model(model.fit(X, y), X)
    with pytest.raises(ValueError, match=r"\[2020, 2021\]"):
        apply_model(model, X.set_axis([2021, 2022], axis=1))
    assert_array_equal(apply_model(model, pd.DataFrame(X.to_numpy())), expected)


@pytest.mark.parametrize(
    "labels", [[0.5, 1.5], [("a", 1), ("a", 2)], pd.date_range("2024-01-01", periods=2)]
)
def test_non_string_labels_do_not_set_feature_names(labels, iris, tmp_path):
    X = pd.DataFrame(iris[0][:, 2:], columns=labels)
    original = PrunedTreeClassifier(3).fit(X, iris[1])
    mpesr.save(original, tmp_path / "model.mpesr")
    model = mpesr.load(tmp_path / "model.mpesr")
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X.to_numpy()), original.predict(X))
    assert_array_equal(model.compact().predict(X.iloc[:, ::-1]), original.predict(X))
    with pytest.raises(ValueError, match="order"):
        model.predict(X.iloc[:, ::-1])


@for_each_library
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_selector_output_frame_keeps_dtypes(create_frame, library):
    columns, y = create_numeric_columns()
    model = MIFeatureSelector(3).set_output(transform=library)
    expected = pd.DataFrame(columns).drop(columns="noise")
    outputs = [model.fit_transform(create_frame(columns), y)]
    outputs.append(model.compact().transform(create_frame(dict(reversed(columns.items())))))
    for output in outputs:
        assert_frame_equal(
            output.to_pandas() if library == "polars" else output, expected, check_exact=True
        )


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("method", ["transform", "predict", "predict_proba"])
def test_selector_ignores_nan_only_in_discarded_columns(convert, method, iris):
    X, y = iris[0].copy(), iris[1]
    apply = getattr(MIFeatureSelector(2).fit(convert(X), y), method)
    expected = apply(convert(X))
    X[5, 0] = np.nan
    assert_array_equal(apply(convert(X)), expected)
    X[5, 3] = np.nan
    with pytest.raises(ValueError, match=r"column (3|'column_3') of X contains NaN"):
        apply(convert(X))
