"""Intervals, periods, times, time zones, ordered categories and Arrow dictionaries."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from mpesr import PrunedTreeClassifier
from mpesr._data.schema import FeatureSchema
from mpesr._data.table import InputTable

TIMES = [datetime.time(hour, 30) for hour in (2, 9, 11, 20)]
HOURS = pd.date_range("2024-01-01 10:00", periods=4, freq="h")


def fit_schema(frame):
    return FeatureSchema.fit(InputTable(frame))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.cut([1, 7, 15, 150], [0, 5, 10, 100, 200])}),
        pd.DataFrame({"x": pd.interval_range(5, 25, 4)}),
        pd.DataFrame({"x": pd.period_range("2023-11", periods=4, freq="M")}),
        pd.DataFrame({"x": TIMES}),
        pl.DataFrame({"x": TIMES}),
        pa.table({"x": TIMES}),
        pd.DataFrame({"x": np.array([100, 300, 600, 900], "m8[ns]")}),
    ],
)
def test_column_is_encoded_in_its_order(frame):
    schema, matrix = fit_schema(frame)
    assert schema[0].kind != "category"
    assert np.all(np.diff(matrix[:, 0]) > 0)
    assert PrunedTreeClassifier(2).fit(frame, [0, 0, 1, 1]).predict(frame).tolist() == [0, 0, 1, 1]


def test_dates_within_one_microsecond_raise():
    with pytest.raises(ValueError, match="less than the resolution"):
        fit_schema(pd.DataFrame({"x": np.array([100, 900], "M8[ns]")}))


def test_new_ordered_category_follows_the_declared_order():
    def create_frame(sizes):
        return pd.DataFrame({"size": pd.Categorical(sizes, sizes, ordered=True)})

    model = PrunedTreeClassifier(2).fit(create_frame(["S", "L"]), [0, 1])
    assert model.predict(create_frame(["XS", "S", "M", "L", "XL"])).tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("convert", [pd.Series, lambda dates: dates.astype(object)])
def test_zoned_and_naive_dates_do_not_mix(convert):
    naive, tokyo = HOURS, HOURS.tz_localize("Asia/Tokyo")
    schema, matrix = fit_schema(pd.DataFrame({"x": convert(tokyo)}))
    assert str(schema[0].get_tzinfo()) == "Asia/Tokyo"
    assert_array_equal(schema.encode_matrix(pd.DataFrame({"x": tokyo.tz_convert("UTC")})), matrix)
    for first, second in ((tokyo, naive), (naive, tokyo)):
        with pytest.raises(ValueError, match=r"column 'x'.*time zone"):
            fit_schema(pd.DataFrame({"x": first}))[0].encode_matrix(
                pd.DataFrame({"x": convert(second)})
            )


@pytest.mark.parametrize("repeat_count", [1, 2000])
def test_arrow_dictionary_is_read_alike_at_any_length(repeat_count):
    indices = pa.array([0, 2, None, 1] * repeat_count, pa.uint8())
    table = pa.table(
        {
            "integers": pa.DictionaryArray.from_arrays(indices, [10, 9, 100, 7]),
            "ordered": pa.DictionaryArray.from_arrays(indices, ["S", "M", "L"], ordered=True),
            "polars": pl.Series(
                ["b", "a", None, "c"] * repeat_count, dtype=pl.Categorical
            ).to_arrow(),
        }
    )
    for frame in (
        table,
        pa.concat_tables([table[:1], table[1:]]),
        table.to_pandas(types_mapper=pd.ArrowDtype),
    ):
        schema, matrix = fit_schema(frame)
        assert [schema[index].categories for index in range(3)] == [
            [9, 10, 100],
            ["S", "M", "L"],
            ["a", "b", "c"],
        ]
        assert [schema[index].kind for index in range(3)] == ["category", "ordered", "category"]
        assert_array_equal(matrix[-4:], [[1, 0, 1], [2, 2, 0], [np.nan] * 3, [0, 1, 2]])
