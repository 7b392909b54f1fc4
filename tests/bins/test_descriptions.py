"""A value that satisfies the printed description of a bin is encoded as that bin."""

import operator

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mpesr import MIDiscretizer

QUICK = settings(derandomize=True, max_examples=25, deadline=None, database=None)
OPERATORS = {"<=": operator.le, ">": operator.gt}


def fit_bins(column, is_lazy=False):
    X = da.from_array(np.array(column)[:, None], 5) if is_lazy else pd.DataFrame({"x": column})
    return MIDiscretizer(4, min_bin_size=1).fit(X, np.arange(len(column)) % 3)


def get_descriptions(model):
    return [record["values"] for record in model.table()]


def parse_conditions(description, parse_cut):
    if description in ("any value", "missing"):
        return []
    parts = (part.split(" ", 1) for part in description.split(" and "))
    return [(OPERATORS[symbol], parse_cut(cut)) for symbol, cut in parts]


def assert_descriptions_match(model, parse_cut, get_neighbors, other_values, create_table):
    descriptions = [text for text in get_descriptions(model) if text != "missing"]
    conditions = [parse_conditions(text, parse_cut) for text in descriptions]
    cuts = [cut for bin_conditions in conditions for _, cut in bin_conditions]
    values = [*other_values, *cuts, *(value for cut in cuts for value in get_neighbors(cut))]
    for value, actual in zip(values, model.transform(create_table(values))[:, 0], strict=True):
        expected = [
            index
            for index, bin_conditions in enumerate(conditions)
            if all(compare(value, cut) for compare, cut in bin_conditions)
        ]
        assert [actual] == expected, (value, descriptions)


def create_frame(values):
    return pd.DataFrame({"x": values})


@pytest.mark.parametrize("is_lazy", [False, True])
@QUICK
@given(
    st.lists(st.floats(), min_size=3, max_size=12)
    | st.lists(st.integers(0, 9).map(lambda step: 14.66 + step * 2.0**-49), min_size=3)
)
def test_numbers_match_descriptions(is_lazy, column):
    model = fit_bins(column, is_lazy)
    create_table = (lambda values: np.array(values)[:, None]) if is_lazy else create_frame
    assert_descriptions_match(
        model,
        float,
        lambda cut: (np.nextafter(cut, -np.inf), np.nextafter(cut, np.inf)),
        [-np.inf, np.inf, *(value for value in column if not np.isnan(value))],
        create_table,
    )
    missing_bin = int(model.transform(create_table([np.nan]))[0, 0])
    assert get_descriptions(model)[missing_bin:] == ["missing"] * int(np.isnan(column).any())


@pytest.mark.parametrize("time_zone", [None, "America/New_York", "Asia/Kolkata"])
@QUICK
@given(
    st.lists(st.integers(0, 3000), min_size=3, max_size=12), st.sampled_from([*"Dhms", "ms", "us"])
)
def test_dates_match_descriptions(time_zone, offsets, unit):
    # Daylight saving time ends in New York one hour after this instant.
    dates = pd.to_datetime(
        np.datetime64("2021-11-07T05:00", "us") + np.array(offsets, f"m8[{unit}]")
    )
    dates = dates if time_zone is None else dates.tz_localize("UTC").tz_convert(time_zone)
    model, step = fit_bins([*dates, pd.NaT]), pd.Timedelta(1, "us")

    def parse_date(text):
        return pd.Timestamp(text).tz_convert(time_zone) if time_zone else pd.Timestamp(text)

    assert_descriptions_match(
        model, parse_date, lambda cut: (cut - step, cut + step), dates, create_frame
    )
    missing_bin = int(model.transform(create_frame([dates[0], pd.NaT]))[1, 0])
    assert get_descriptions(model)[missing_bin] == "missing"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_ordered", [False, True])
@QUICK
@given(st.lists(st.sampled_from([*"abcdef", None]), max_size=30))
def test_categories_match_descriptions(is_ordered, values):
    model = fit_bins(pd.Categorical(["a", "b", *values], ordered=is_ordered))
    descriptions, size = get_descriptions(model), model.n_bins_[0]
    for index, description in enumerate(descriptions[:size]):
        assert (model.transform(create_frame(description[1:-1].split(", "))) == index).all()
    assert descriptions[size:] == ["missing"] * (None in values)
    missing_bin, unseen_bin = model.transform(create_frame([None, "unseen"]))[:, 0]
    assert (missing_bin, unseen_bin) == (size, 0 if size == 1 else size)


@pytest.mark.parametrize(
    ("column", "is_lazy", "expected"),
    [
        ([14.47, 14.84], False, "<= 14.7"),
        ([14.47, 14.84], True, "<= 14.7"),
        (pd.to_datetime(["2024-03-01 07:13", "2024-03-04 19:45"]), False, "<= 2024-03-03"),
    ],
)
def test_cuts_are_short(column, is_lazy, expected):
    assert get_descriptions(fit_bins(column, is_lazy))[0] == expected
