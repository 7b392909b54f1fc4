"""The default trees on rare classes, repeated rows, weights, outliers and noise categories."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from mpesr import PrunedTreeClassifier, PrunedTreeRegressor


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_rare_class_is_ranked(criterion):
    scores = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.random(25000) < 0.01
        X = rng.normal(size=(25000, 10)) + 0.5 * y[:, None]
        model = PrunedTreeClassifier(criterion=criterion).fit(X[:5000], y[:5000])
        scores.append(roc_auc_score(y[5000:], model.predict_proba(X[5000:])[:, 1]))
    # The single leaf of risk="error" scores 0.5.
    assert np.median(scores) >= 0.6


@pytest.mark.parametrize("n_leaves", ["cv", 20])
@pytest.mark.parametrize("risk", ["auto", "gini", "entropy"])
def test_pure_leaves_have_no_probability_of_zero_or_one(iris, risk, n_leaves):
    probabilities = PrunedTreeClassifier(n_leaves, risk=risk).fit(*iris).predict_proba(iris[0])
    assert 0 < probabilities.min() < probabilities.max() < 1


@pytest.mark.parametrize("min_samples_leaf", [1, 800, 0.5])
def test_frequency_table_equals_its_repeated_rows(min_samples_leaf):
    X, y, counts = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1]), [700, 100, 150, 650]
    size = "cv" if min_samples_leaf == 1 else 2
    weighted, repeated = (
        PrunedTreeClassifier(size, min_samples_leaf=min_samples_leaf).fit(*arguments)
        for arguments in [(X, y, counts), (X.repeat(counts, axis=0), y.repeat(counts))]
    )
    assert weighted.n_leaves_ == 2
    assert weighted.tree_.to_text() == repeated.tree_.to_text()
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


def test_min_samples_leaf_ignores_class_weight():
    model = PrunedTreeClassifier(2, min_samples_leaf=3, class_weight={0: 100, 1: 100})
    assert model.fit([[0], [0], [1], [1]], [0, 0, 1, 1]).n_leaves_ == 1


def test_repeated_rows_do_not_leak_across_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5500, 8))
    y = X[:, 0] + rng.normal(size=5500)
    rows = np.r_[:500, :250]
    model = PrunedTreeRegressor().fit(X[rows], y[rows])
    assert model.score(X[500:], y[500:]) > 0.4
    test_loss = np.mean((model.predict(X[500:]) - y[500:]) ** 2)
    assert model.frontier_.cv_loss.min() == pytest.approx(test_loss, rel=0.2)


def test_scale_of_fractional_weights_changes_only_the_displayed_weights():
    X, y = make_classification(600, 6, flip_y=0.3, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 600)
    first, second = (
        PrunedTreeClassifier(rule="1se").fit(X, y, scale * weights).tree_ for scale in (1, 1000.1)
    )
    assert_array_equal(first.node_ids, second.node_ids)
    assert_allclose(first.value, second.value)
    assert_allclose(first.weight * 1000.1, second.weight)


def test_one_outlier_does_not_ruin_regression():
    scores = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(4000, 5))
        y = 3 * (X[:, 0] > 0) + 2 * X[:, 1] + rng.normal(size=4000)
        y[0] += 100
        scores.append(PrunedTreeRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]))
    assert np.median(scores) >= 0.8
    assert min(scores) >= 0.6


@pytest.mark.parametrize("category_count", [8, 32, 33])
def test_noise_categories_cost_little(category_count):
    differences = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=(6000, 4)), rng.integers(category_count, size=6000)]
        y = X[:, 0] + X[:, 1] * X[:, 2] + 0.7 * rng.normal(size=6000)
        with_noise = PrunedTreeRegressor(categorical_features=[4]).fit(X[:3000], y[:3000])
        without_noise = PrunedTreeRegressor().fit(X[:3000, :4], y[:3000])
        differences.append(
            without_noise.score(X[3000:, :4], y[3000:]) - with_noise.score(X[3000:], y[3000:])
        )
    assert np.mean(differences) < 0.04
