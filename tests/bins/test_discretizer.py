"""Size selection, encodings, display and parameter checks of MIDiscretizer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import KFold

from mpesr import MIDiscretizer


@pytest.fixture
def mixed_data():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    columns = {
        "size": np.where(rng.random(600) < 0.2 * y, np.nan, rng.normal(size=600) + 2 * y),
        "$kind$": np.array(["a", "b", "c", "<d>"])[rng.integers(0, 3, 600) + y].tolist(),
        "day": np.datetime64("2020-01-01", "us")
        + (rng.integers(0, 50, 600) + 30 * y) * np.timedelta64(1, "D"),
    }
    return columns, y


def test_informative_constant_and_missing_columns(iris):
    X, y = iris
    model = MIDiscretizer(3).fit(np.c_[X[:, 2], np.ones(150), np.full(150, np.nan)], y)
    assert model.cuts_[0] == pytest.approx([2.5, 4.75])
    assert model.information_[0] == pytest.approx(0.940285, abs=1e-6)
    assert model.n_bins_.tolist() == [3, 1, 1]
    assert not model.information_[1:].any()


def test_single_class_gives_zero_information(iris):
    X, y = iris
    model = MIDiscretizer(3).fit(X, y * 0)
    assert model.n_bins_.tolist() == [3] * 4
    assert not model.information_.any()


def test_uninformative_columns_get_one_bin():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 61))
    sizes = MIDiscretizer().fit(X, (np.abs(X[:, 0]) > 1) ^ (rng.random(1000) < 0.1)).n_bins_
    assert sizes[0] == 3
    assert np.mean(sizes[1:] == 1) > 0.9


@pytest.mark.parametrize("column", ["size", "$kind$", "day"])
def test_validation_loss_equals_loss_of_refits(mixed_data, column):
    columns, y = mixed_data
    X, losses = pd.DataFrame(columns)[[column]], []
    for train, test in KFold(3).split(X):
        bins = MIDiscretizer(3).fit(X.iloc[train], y[train]).transform(X)[:, 0].astype(int)
        totals = np.bincount(y[train])
        counts = np.zeros((4, 2)) + 2 * totals / totals.min()
        np.add.at(counts, (bins[train], y[train]), 1)
        losses.extend(-np.log(counts[bins[test], y[test]] / counts[bins[test]].sum(axis=1)))
    frontier = MIDiscretizer(cv=KFold(3)).fit(X, y).frontiers_[0]
    assert frontier.cv_loss[2] == pytest.approx(np.mean(losses))


def test_frontier_is_mean_of_column_frontiers(iris):
    model = MIDiscretizer(max_bins=4).fit(*iris)
    assert len(model.frontiers_) == 4
    for name in ("risk", "cv_loss"):
        expected = np.mean([getattr(frontier, name) for frontier in model.frontiers_], axis=0)
        assert getattr(model.frontier_, name) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.*did not occur in training")
def test_encodings_are_consistent(mixed_data):
    columns, y = mixed_data
    X = pd.DataFrame(columns)
    ordinal, onehot, woe = (
        MIDiscretizer([3, 2, 2], encode=name).fit(X, y) for name in ("ordinal", "onehot", "woe")
    )
    bins = ordinal.transform(X)[:, 0].astype(int)
    assert np.array_equal(bins == 3, X["size"].isna())
    assert np.array_equal(onehot.transform(X)[:, :4], np.eye(4)[bins])
    assert onehot.get_feature_names_out()[2:5].tolist() == ["size_2", "size_missing", "$kind$_0"]
    counts, totals = pd.crosstab(bins, y).to_numpy(), np.bincount(y)
    fractions = (counts + 2 * totals / totals.min()) / totals
    expected = np.log(fractions[:, 0] / fractions[:, 1])[bins]
    assert woe.transform(X)[:, 0] == pytest.approx(expected)

    for value in ("unseen", None):
        row = X[:1].assign(**{"$kind$": value})
        assert (ordinal.transform(row)[0, 1], woe.transform(row)[0, 1]) == (2, 0)
        assert not onehot.transform(row)[0, 4:6].any()


def test_polars_equals_pandas(mixed_data):
    columns, y = mixed_data
    expected = MIDiscretizer([3, 2, 2]).fit_transform(pd.DataFrame(columns), y)
    actual = MIDiscretizer([3, 2, 2]).fit_transform(pl.DataFrame(columns), y)
    assert np.array_equal(actual, expected)


def test_table_and_plot(mixed_data):
    columns, y = mixed_data
    model = MIDiscretizer(3).fit(pd.DataFrame(columns), y).compact()
    records = pd.DataFrame(model.table()).groupby("column")
    assert records["rows"].sum().tolist() == [600] * 3
    assert records.get_group("$kind$")["values"].tolist() == ["{a}", "{b, c}", "{<d>}"]
    assert model.table("day")[0]["values"].startswith("<= 2020-01-30")
    assert model.table(0)[-1]["values"] == "missing"
    assert model.plot("$kind$").get_title() == r"\$kind\$"


def test_resize(iris):
    model = MIDiscretizer(max_bins=5).fit(*iris)
    assert model.resize([1, 2, 3, 4]).n_bins_.tolist() == [1, 2, 3, 4]
    assert np.array_equal(model.resize(4).transform(iris[0]), MIDiscretizer(4).fit_transform(*iris))
    with pytest.raises(ValueError, match="larger max_bins"):
        model.resize(6)
    with pytest.raises(ValueError, match="size has length 2"):
        model.resize([2, 2])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"encode": "woe"}, "requires two classes"),
        ({"monotonic": True}, "requires two classes"),
        ({"n_bins": [2, 2]}, "n_bins has length 2; .* one for each of 4"),
        ({"n_bins": []}, "n_bins has length 0"),
        ({"n_bins": 10**6}, "too many bins"),
        ({"min_bin_size": -1}, "min_bin_size must be"),
        ({"min_bin_size": "large"}, 'min_bin_size must be "auto" or a number'),
    ],
)
def test_invalid_parameters_raise(iris, parameters, message):
    with pytest.raises(ValueError, match=message):
        MIDiscretizer(**parameters).fit(*iris)
