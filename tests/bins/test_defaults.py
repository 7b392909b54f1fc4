"""The defaults on rare classes, small tables, repeated rows and columns of many categories."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, kruskal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from mpesr import MIDiscretizer
from mpesr._serialization import to_state


def compute_test_auc(X, y, train_count, **parameters):
    pipeline = make_pipeline(MIDiscretizer(encode="woe", **parameters), LogisticRegression())
    pipeline.fit(X[:train_count], y[:train_count])
    return roc_auc_score(y[train_count:], pipeline.decision_function(X[train_count:]))


def expand_counts(row_counts, event_counts):
    """Return a column of group indices, and labels with `event_counts` ones in each group."""
    x = np.repeat(np.arange(len(row_counts), dtype=float), row_counts)
    labels = [
        np.arange(rows) < events for rows, events in zip(row_counts, event_counts, strict=True)
    ]
    return x[:, None], np.concatenate(labels)


@pytest.mark.parametrize(("rate", "train_count", "min_auc"), [(0.01, 5000, 0.75), (0.5, 200, 0.7)])
def test_auc_with_weak_columns(rate, train_count, min_auc):
    scores = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.random(25000) < rate
        X = rng.normal(size=(25000, 10)) + 0.5 * y[:, None]
        scores.append(compute_test_auc(X, y, train_count))
    assert np.median(scores) >= min_auc


@pytest.mark.parametrize(("rate", "row_count"), [(0.01, 5000), (0.5, 200)])
def test_noise_columns_usually_get_one_bin(rate, row_count):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(row_count, 40)), rng.integers(0, [5, 100] * 20, (row_count, 40))]
    model = MIDiscretizer(categorical_features=np.arange(40, 80))
    sizes = model.fit(X, rng.random(row_count) < rate).n_bins_
    assert np.mean(sizes[:40] == 1) >= 0.85
    assert np.mean(sizes[40:] == 1) >= 0.9


@pytest.mark.parametrize("class_count", [2, 4])
def test_trend_equals_kruskal_wallis_test_per_distinct_row(class_count):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, class_count, 100), rng.integers(0, 3, 100)
    X = (rng.normal(size=(100, 100)) + 0.1 * y[:, None]).round()
    samples = [np.repeat(X, weights * (y == label), axis=0) for label in range(class_count)]
    paths = to_state(MIDiscretizer().fit(X, y, weights))[1]["fit"].candidates.paths
    statistics = kruskal(*samples).statistic / weights[weights > 0].mean()
    expected = chi2.sf(statistics, class_count - 1) < 0.05
    assert [path.has_trend for path in paths] == expected.tolist()


def test_frequency_table_equals_repeated_rows():
    X, y, weights = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1]), [700, 100, 150, 650]
    weighted = MIDiscretizer(encode="woe").fit(X, y, weights)
    repeated = MIDiscretizer(encode="woe").fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert weighted.n_bins_.tolist() == repeated.n_bins_.tolist() == [2]
    assert weighted.transform(X) == pytest.approx(repeated.transform(X))


def test_repeated_rows_do_not_give_bins_to_noise():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(500, 100)), np.r_[:500, :250]
    y = X[:, 0] + rng.normal(size=500) > 0
    for groups in (None, rows):
        sizes = MIDiscretizer(max_bins=4).fit(X[rows], y[rows], groups=groups).n_bins_
        assert sizes[0] > 1
        assert np.mean(sizes[1:] == 1) >= 0.85


def test_scale_of_fractional_weights_has_no_effect():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(600, 3)), rng.uniform(0.5, 2, 600)
    y = X[:, 0] + rng.normal(size=600) > 0
    expected = MIDiscretizer(encode="woe").fit_transform(X, y, weights)
    for scale in (1e-6, 1000.1):
        actual = MIDiscretizer(encode="woe").fit_transform(X, y, weights * scale)
        assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_auc_with_1000_informative_categories(seed):
    rng = np.random.default_rng(seed)
    rates, codes = rng.uniform(0.15, 0.85, 1000), rng.integers(0, 1000, 13000)
    X, y = pd.DataFrame({"kind": pd.Categorical(codes)}), rng.random(13000) < rates[codes]
    assert compute_test_auc(X, y, 3000) >= 0.6


@pytest.mark.parametrize("seed", range(3))
def test_auc_with_1000_noise_categories(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 8000)
    X = pd.DataFrame({"size": rng.normal(size=8000) + 1.2 * y})
    expected = compute_test_auc(X, y, 3000, n_bins=5)
    X["kind"] = pd.Categorical(rng.integers(0, 1000, 8000))
    assert compute_test_auc(X, y, 3000, n_bins=5) == pytest.approx(expected, abs=0.01)


def test_identifiers_have_zero_woe():
    X, y = pd.DataFrame({"key": pd.Categorical(np.arange(300))}), np.arange(300) % 3 == 0
    assert MIDiscretizer().fit(X, y).n_bins_.tolist() == [1]
    assert not MIDiscretizer(2, encode="woe").fit(X, y).transform(X).any()


def test_default_has_no_bin_of_17_rows():
    X, y = expand_counts([2000, 17, 2400], [700, 0, 750])
    unconstrained = MIDiscretizer(3, min_bin_size=1).fit(X, y)
    assert [record["rows"] for record in unconstrained.table()] == [2000, 17, 2400]
    assert min(record["rows"] for record in MIDiscretizer(3).fit(X, y).table()) >= 2000


@pytest.mark.parametrize(
    ("row_count", "event_count", "expected"), [(1000, 500, 50), (10000, 5000, 200), (1000, 80, 63)]
)
def test_automatic_min_bin_size(row_count, event_count, expected):
    # The best unconstrained cut isolates the first 20 rows, and the rest have a constant rate.
    y = np.zeros(row_count, int)
    y[:20] = 1
    y[np.linspace(row_count - 1, 20, event_count - 20, endpoint=False).astype(int)] = 1
    model = MIDiscretizer(2).fit(np.arange(row_count)[:, None], y)
    assert expected <= model.table()[0]["rows"] < expected + row_count / event_count + 5


@pytest.mark.parametrize("sign", [1, -1])
def test_monotonic_woe_pools_adjacent_violators(sign):
    X, y = expand_counts([10, 200, 100], [0, 4, 20])
    model = MIDiscretizer(3, encode="woe", monotonic=True, min_bin_size=1).fit(sign * X, y)
    first, second, third = model.transform(sign * np.arange(3.0)[:, None])[:, 0]
    assert model.n_bins_.tolist() == [3]
    assert first == second > 0 > third


@pytest.mark.parametrize("missing_events", [0, 2])
def test_woe_of_two_missing_rows_is_small(missing_events):
    X, y = expand_counts([3000, 1450, 2], [600, 650, missing_events])
    X[-2:] = np.nan
    missing = MIDiscretizer(encode="woe", min_bin_size=0.05).fit(X, y).table()[-1]
    assert missing["values"] == "missing"
    assert 0 < abs(missing["woe"]) < 0.7
