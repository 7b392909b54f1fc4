"""Feature inference and encoding, for every supported container."""

import datetime
import io

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mpesr import MIDiscretizer, MIProjection, PrunedTreeClassifier
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable
from mpesr._data.values import factorize_column


def fit_tree(X, y, **parameters):
    return PrunedTreeClassifier(alpha=0, **parameters).fit(X, y)


@pytest.fixture(scope="module")
def csv_bytes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": rng.choice(["Ely", "Bath", "York", "Åre", "ayr"], 300),
            "member": rng.choice([True, False], 300),
            "visits": rng.integers(0, 9, 300),
            "spend": rng.random(300).round(2),
        }
    ).astype(object)
    table = table.mask(rng.random(table.shape) < 0.1).assign(
        empty=None, label=rng.choice(["a", "b", "c"], 300)
    )
    return table.to_csv(index=False).encode()


READERS = {
    "pandas": lambda file: pd.read_csv(file),
    "object": lambda file: pd.read_csv(file).astype(object),
    "nullable": lambda file: pd.read_csv(file, dtype_backend="numpy_nullable"),
    "arrow": lambda file: pd.read_csv(file, dtype_backend="pyarrow"),
    "categorical": lambda file: pd.read_csv(
        file,
        dtype={
            "town": pd.CategoricalDtype(["York", "unused", "ayr", "Åre", "Ely", "Bath"]),
            "label": "category",
        },
    ),
    "polars": lambda file: pl.read_csv(file),
    "polars categorical": lambda file: pl.read_csv(
        file, schema_overrides={"town": pl.Categorical, "label": pl.Categorical}
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_tree_is_independent_of_csv_reader(csv_bytes, reader):
    features = ["town", "member", "visits", "spend", "empty"]
    reference_frame, frame = (READERS[name](io.BytesIO(csv_bytes)) for name in ("pandas", reader))
    expected, model = (
        fit_tree(reference_frame[features], reference_frame["label"]),
        fit_tree(frame[features], frame["label"]),
    )
    assert model.tree_.to_text() == expected.tree_.to_text()
    assert_array_equal(
        expected.predict(frame[features]), expected.predict(reference_frame[features])
    )
    assert_array_equal(
        model.compact().predict(reference_frame[features]),
        expected.predict(reference_frame[features]),
    )


@pytest.mark.filterwarnings("ignore:.*did not occur in training")
def test_unseen_category_goes_to_child_with_larger_weight():
    for towns in (["a", "a", "b"], ["b", "b", "a"]):
        model = fit_tree(pd.DataFrame({"town": towns}), [0, 0, 1])
        assert_array_equal(model.predict(pd.DataFrame({"town": ["new", None]})), [0, 0])


def test_ordered_categories_split_in_order():
    categories = ["low", "mid", "high"]
    for X in (
        pd.DataFrame({"x": pd.Categorical(categories, categories, ordered=True)}),
        pl.DataFrame({"x": pl.Series(categories, dtype=pl.Enum(categories))}),
    ):
        assert fit_tree(X, [0, 1, 0]).n_leaves_ == 3
    assert fit_tree(pd.DataFrame({"x": categories}), [0, 1, 0]).n_leaves_ == 2


@pytest.mark.parametrize("categorical_features", [["code"], [0], [True], "code"])
def test_categorical_features_accepts_numeric_column(categorical_features):
    model = fit_tree(
        pd.DataFrame({"code": [10, 20, 30]}), [0, 1, 0], categorical_features=categorical_features
    )
    assert model.tree_.left_categories(0) == [20]
    assert model.predict(pl.DataFrame({"code": [20.0]})) == [1]


def test_date_encoding_is_independent_of_dtype():
    days = [datetime.date(1500, 1, 1), datetime.date(2020, 6, 1), None, datetime.date(2020, 6, 2)]
    timestamps = pd.Series(np.array(days, "M8[s]"))
    frames = [
        pd.DataFrame({"day": days}),
        pl.DataFrame({"day": days}),
        pd.DataFrame({"day": timestamps}),
    ]
    for training_frame in frames:
        model = fit_tree(training_frame, [0, 0, 1, 1])
        assert model.tree_.rules()[0]["rule"] == "day <= 2020-06-01"
        assert all(model.predict(frame).tolist() == [0, 0, 1, 1] for frame in frames)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        sparse.csr_array,
        lambda X: X.astype(object),
        lambda X: X.astype(np.uint8),
        np.ma.masked_invalid,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    ],
)
def test_tree_is_independent_of_container_type(iris, convert):
    X, y = (iris[0] * 10).round(), iris[1]
    assert fit_tree(convert(X), y).tree_.to_text() == fit_tree(X, y).tree_.to_text()


def test_lists_and_masked_arrays_preserve_strings_and_missing_values():
    assert fit_tree([[1, "a"], [1, "b"], [None, "a"]], [0, 1, 2]).n_leaves_ == 3
    assert fit_tree(np.ma.masked_equal([[1], [9]], 9), [0, 1]).predict([[9]]) == [0]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [0, np.inf]}), "column 'b' of X contains infinity"),
        (pd.DataFrame({"a": [1, "two"]}), "column 'a'.*mixes number and text"),
        (np.array([["1"], ["2"]]), "array of strings"),
        (np.zeros((2, 0)), "empty"),
        (np.zeros(2), "2-dimensional"),
        (np.zeros((3, 1)), "3 rows but y has 2"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_fit_rejects_invalid_table(X, message):
    with pytest.raises(ValueError, match=message):
        fit_tree(X, [0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"b": ["x"], "a": [1]}), "order"),
        (pd.DataFrame({"a": [np.inf], "b": ["x"]}), "'a' of X contains infinity"),
        (pd.DataFrame({"a": ["one"], "b": ["x"]}), "needs number values there, not text"),
        (pd.DataFrame({"a": [1], "b": [0]}), "needs text values there, not number"),
    ],
)
def test_predict_rejects_schema_mismatch(X, message):
    model = fit_tree(pd.DataFrame({"a": [1, 2, 2], "b": ["x", "x", "y"]}), [0, 1, 2])
    for predict in (model.predict, model.tree_.predict):
        with pytest.raises(ValueError, match=message):
            predict(X)


def test_predict_rejects_reordered_integer_column_names(iris):
    X = pd.DataFrame(iris[0])
    with pytest.raises(ValueError, match="order"):
        fit_tree(X, iris[1]).predict(X[[1, 0, 2, 3]])


@pytest.mark.parametrize("library", ["numpy dtypes", "nullable", "polars", "pyarrow"])
def test_bulk_encoding_of_numeric_and_boolean_columns(library):
    def create_frame(flags, nullable_flags):
        table = pd.DataFrame(
            {
                "n": [3, 1, 2],
                "flags": flags,
                "x": [0.5, np.nan, 2],
                "both": [True, False, True],
                "text": list("aba"),
                "negated_flags": [not flag for flag in flags],
                "nullable_flags": nullable_flags,
            }
        )
        if library == "numpy dtypes":
            return table
        return {
            "nullable": pd.DataFrame.convert_dtypes,
            "polars": pl.from_pandas,
            "pyarrow": pa.table,
        }[library](table)

    schema, matrix = FeatureSchema.fit(InputTable(create_frame([True] * 3, [True, None, False])))
    assert [schema[index].categories for index in (1, 3, 5, 6)] == [
        [True],
        [False, True],
        [False],
        [False, True],
    ]
    assert_array_equal(
        matrix, [[3, 0, 0.5, 1, 0, 0, 1], [1, 0, np.nan, 0, 1, 0, np.nan], [2, 0, 2, 1, 0, 0, 0]]
    )
    encoded = schema.encode_matrix(create_frame([False, True, False], [False, True, None]))
    assert_array_equal(encoded[:, [1, 5, 6]], [[-1, -1, 0], [0, 0, 1], [-1, -1, np.nan]])


@pytest.mark.parametrize("n_rows", [10, 6000])
def test_polars_string_encoding_is_independent_of_length(n_rows):
    text = ["b", None, "a", "c", "a"] * (n_rows // 5)
    matrix = FeatureSchema.fit(InputTable(pl.DataFrame({"text": text})))[1]
    assert_array_equal(matrix[-5:, 0], [1, np.nan, 0, 2, 0])


@pytest.mark.parametrize("names", [["a", 1], [0.5, "b"]])
@pytest.mark.parametrize("estimator_class", [PrunedTreeClassifier, MIDiscretizer, MIProjection])
def test_fit_rejects_mixed_column_name_types(iris, estimator_class, names):
    X = pd.DataFrame(iris[0][:, :2], columns=names)
    with pytest.raises(TypeError, match="only supported if all input features have string names"):
        estimator_class().fit(X, iris[1])


@pytest.mark.parametrize("repeat_count", [1, 2000])
@pytest.mark.parametrize(
    "values", [["b", None, "a"], [3, -1, 3], [2**40, 0, 7], [True, False, True], [None] * 3]
)
@pytest.mark.parametrize(
    "create_column",
    [np.array, pd.Series, pl.Series, lambda values: pa.chunked_array([values])],
    ids=["numpy", "pandas", "polars", "pyarrow"],
)
def test_factorize_round_trip(create_column, values, repeat_count):
    expected = values * repeat_count
    column = nw.from_native(create_column(expected), series_only=True, pass_through=True)
    distinct, codes = factorize_column(column)
    assert sorted(distinct) == sorted(set(values) - {None})
    assert [None if code == -1 else distinct[code] for code in codes] == expected
