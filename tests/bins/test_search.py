"""The search against brute force and against scikit-learn's greedy tree."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from benches.baselines.info import compute_mutual_information
from mpesr import MIDiscretizer, info

MAX_BINS = 8


def search_brute_force(groupings, y, weights, min_bin_size, monotonic=False):
    """Return the maximum information of a feasible grouping with at most 1, 2, ... bins."""
    information = np.zeros(MAX_BINS)
    for grouping in groupings:
        bins, labels = np.repeat(grouping, weights), np.repeat(y, weights)
        row_counts = np.bincount(bins)
        if len(row_counts) > 1 and row_counts.min() < min_bin_size:
            continue
        rate_changes = np.diff(np.bincount(bins, labels) / row_counts)
        if monotonic and rate_changes.min(initial=0) < 0 < rate_changes.max(initial=0):
            continue
        index = len(row_counts) - 1
        value = compute_mutual_information(bins.tolist(), labels.tolist())
        information[index] = max(information[index], value)
    return np.maximum.accumulate(information)


def fit_information(x, y, weights, **parameters):
    """Return the discretizer's maximum information with at most 1, 2, ... bins."""
    model = MIDiscretizer(MAX_BINS, **parameters).fit(x[:, None], y, weights)
    assert model.exact_.all()
    resized_models = [model.resize(size) for size in range(1, MAX_BINS + 1)]
    for resized in resized_models:
        bins = resized.transform(x[:, None])[:, 0]
        expected = info.mutual_information(bins, y, sample_weight=weights)
        assert resized.information_[0] == pytest.approx(expected, abs=1e-12)
    return np.maximum.accumulate([resized.information_[0] for resized in resized_models])


@pytest.mark.parametrize("seed", range(60))
def test_cuts_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    monotonic, min_bin_size = seed % 3 == 0, int(rng.choice([1, 1, 4, 9]))
    x = rng.integers(0, 8, 14)
    y = rng.integers(0, 2 if monotonic else 4, 14)
    weights = rng.integers(1, 5, 14)
    groupings = (
        np.searchsorted(cuts, x)
        for cut_count in range(MAX_BINS)
        for cuts in combinations(np.unique(x)[:-1], cut_count)
    )
    expected = search_brute_force(groupings, y, weights, min_bin_size, monotonic)
    actual = fit_information(x, y, weights, min_bin_size=min_bin_size, monotonic=monotonic)
    assert actual == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_category_groups_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    x, y, weights = np.arange(20) % 5, rng.integers(0, 2 + seed % 3, 20), rng.integers(1, 5, 20)
    min_bin_size = int(rng.choice([1, 13]))
    groupings = (
        np.array(bins)[x] for bins in product(range(5), repeat=5) if len(set(bins)) == max(bins) + 1
    )
    expected = search_brute_force(groupings, y, weights, min_bin_size)
    actual = fit_information(x, y, weights, min_bin_size=min_bin_size, categorical_features=[0])
    assert actual == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("class_count", [2, 5])
def test_search_recovers_true_groups_of_60_categories(class_count):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 60, 60_000)
    group = x % 4
    y = np.where(
        rng.random(len(x)) < 0.3 * group,
        1 if class_count == 2 else group,
        rng.integers(0, class_count, len(x)),
    )
    model = MIDiscretizer(4, min_bin_size=1, categorical_features=[0]).fit(x[:, None], y)
    assert sorted(model.cuts_[0]) == [list(range(first, 60, 4)) for first in range(4)]
    assert model.exact_[0] == (class_count == 2)


@pytest.mark.parametrize("seed", range(12))
def test_approximate_search_is_between_greedy_tree_and_exact_search(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 1)).round(rng.choice([2, 5])).astype(np.float32)
    ranks = (np.sin(3 * X[:, 0]) * (seed % 4) + rng.normal(size=3000)).argsort().argsort()
    y = ranks * (2 + seed % 3) // 3000
    weights = rng.random(3000) if seed % 2 else None
    approximate = MIDiscretizer(12, min_bin_size=1, max_candidates=30).fit(X, y, weights)
    exact = MIDiscretizer(12, min_bin_size=1, max_candidates=3000).fit(X, y, weights)
    assert exact.exact_[0]
    assert not approximate.exact_[0]
    for size in (2, 3, 7, 12):
        tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=size).fit(X, y, weights)
        lower_bound = info.mutual_information(tree.apply(X), y, sample_weight=weights)
        upper_bound = exact.resize(size).information_[0]
        assert (
            lower_bound - 1e-12 <= approximate.resize(size).information_[0] <= upper_bound + 1e-12
        )


@pytest.mark.parametrize("seed", range(5))
def test_isotonic_candidates_give_same_risk_as_all_cuts(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 1))
    y = X[:, 0] * (-1) ** seed > rng.normal(size=200)
    isotonic = MIDiscretizer(4, monotonic=True, min_bin_size=1, max_candidates=60).fit(X, y)
    exhaustive = MIDiscretizer(4, monotonic=True, min_bin_size=1, max_candidates=200).fit(X, y)
    assert isotonic.exact_[0]
    assert isotonic.frontier_.risk == pytest.approx(exhaustive.frontier_.risk)
