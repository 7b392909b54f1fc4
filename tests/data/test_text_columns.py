"""Numbers and dates that arrive as text, and categories that are spelt differently."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from mpesr import MIDiscretizer, MIProjection, PrunedTreeClassifier
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable

NUMBERS = np.random.default_rng(0).permutation(400) * 12.5
DATES = pd.Timestamp("2024") + pd.to_timedelta(NUMBERS // 12.5, "D")
Y = NUMBERS > 2000


def encode_column(values, **options):
    schema, matrix = FeatureSchema.fit(InputTable(pd.DataFrame({"x": values})), **options)
    return schema[0], matrix[:, 0]


@pytest.mark.parametrize(
    "clean", [pd.Series(NUMBERS), pd.Series(DATES), pd.Series(DATES.tz_localize("UTC"))]
)
@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("estimator_type", [PrunedTreeClassifier, MIDiscretizer])
def test_text_gives_the_model_of_the_parsed_column(clean, library, estimator_type):
    text = library.DataFrame({"x": [" ", *clean.astype(str)[1:]]})
    clean = pd.DataFrame({"x": clean.mask(clean.index == 0)})
    models = [estimator_type(2).fit(X, Y) for X in (clean, text)]
    method = "predict_proba" if estimator_type is PrunedTreeClassifier else "transform"
    outputs = [getattr(model, method)(X) for model in models for X in (clean, text)]
    assert len(np.unique(outputs[0])) > 1
    for output in outputs[1:]:
        assert_array_equal(output, outputs[0])


def test_projection_parses_numeric_text():
    frames = [pd.DataFrame({"x": values}) for values in (NUMBERS, NUMBERS.astype(str))]
    assert_array_equal(*(MIProjection(1).fit(X, Y).components_ for X in frames))


@pytest.mark.parametrize(
    "values",
    [
        [str(row % 12) for row in range(400)],
        [f"{row:05}" for row in range(400)],
        [str(10**17 + row) for row in range(400)],
        [f"user-{row:x}" for row in range(400)],
        [f"{row + 2000}_1" for row in range(400)],
        pd.Categorical(NUMBERS.astype(str)),
    ],
)
def test_codes_and_identifiers_stay_categories(values):
    assert encode_column(values)[0].kind == "category"


@pytest.mark.parametrize(
    ("values", "example"),
    [
        (["?", *NUMBERS.astype(str)], "'?'"),
        (["#N/A", *DATES.astype(str)], "'#N/A'"),
        ([str(value).replace(".", ",") for value in NUMBERS], "'0,0'"),
        ([f"${value + 1200:,.0f}" for value in NUMBERS], "'$1,200'"),
        ([f"{value}%" for value in NUMBERS[:12]], "%'"),
        (DATES.strftime("%d/%m/%Y"), "'01/01/2024'"),
        (DATES.strftime("%d %b %Y"), "'01 Apr 2024'"),
    ],
)
def test_ambiguous_text_names_column_value_and_remedies(values, example):
    with pytest.raises(
        ValueError, match=r"column 'x'.*Convert the column.*categorical_features"
    ) as error:
        encode_column(values)
    assert example in str(error.value)
    assert encode_column(values, categorical_features=["x"])[0].kind == "category"


def test_padded_csv_gives_the_clean_tree():
    table = pd.DataFrame({"plan": np.where(Y, "basic", "pro"), "spend": NUMBERS % 70})
    table.loc[::7] = None
    lines = table.to_csv(index=False).splitlines()
    padded = [line.replace(",", " , ") if row % 2 else line for row, line in enumerate(lines)]
    frames = (pd.read_csv(io.StringIO("\n".join(each))) for each in (lines, padded))
    expected, actual = (PrunedTreeClassifier(4).fit(X, Y).tree_.to_text() for X in frames)
    assert actual == expected


@pytest.mark.parametrize(
    ("categories", "values", "expected"),
    [
        (["basic", "pro"], [" basic", "PRO ", "other", ""], [0, 1, -1, np.nan]),
        (["Aa", "aa"], [" aa", "AA"], [1, -1]),
        (["10", "20"], [20, 10, 30], [1, 0, -1]),
        (["10", "20"], ["010"], [-1]),
        (["010", "10"], [10], [-1]),
        ([10, 20], ["20", " 10.0"], [1, 0]),
        ([0.1, 0.2], np.float32([0.2, 0.1, 0.3]), [1, 0, -1]),
        (np.float32([0.1, 0.2]), [0.2, 0.1], [1, 0]),
        ([False, True], ["TRUE", "false"], [1, 0]),
    ],
)
def test_value_matches_the_only_similar_category(categories, values, expected):
    feature = encode_column(categories, categorical_features=[0])[0]
    assert_array_equal(feature.encode_values(list(values)), expected)


@pytest.mark.parametrize("categories", [["a", "A", "b"], ["1", "01", "2"]])
def test_compaction_does_not_change_matching(categories):
    X = pd.DataFrame({"x": categories * 10})
    model = PrunedTreeClassifier(2).fit(X, [1, 0, 0] * 10)
    compacted = pickle.loads(pickle.dumps(model.compact()))
    assert compacted.predict(X[:3]).tolist() == [1, 0, 0]
    if categories[0] == "1":
        assert compacted.predict(pd.DataFrame({"x": [1, 2]})).tolist() == [0, 0]
