import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

from mpesr import MIFeatureSelector, MIProjection, _core
from mpesr._base.execution import get_context
from mpesr._data.targets import ClassificationDataset

for_each_estimator = pytest.mark.parametrize("estimator_class", [MIProjection, MIFeatureSelector])


def create_wide_noise():
    return np.random.default_rng(0).normal(size=(260, 3000)), np.arange(260) % 4


def compute_between_class_fraction(groups):
    within = sum(((points - points.mean(axis=0)) ** 2).sum() for points in groups)
    return 1 - within / (np.vstack(groups).var(axis=0).sum() * sum(map(len, groups)))


def get_plotted_points(model, X, y):
    return [np.asarray(collection.get_offsets()) for collection in model.plot(X, y).collections]


@pytest.mark.parametrize("seed", range(3))
def test_calibration_kernel_equals_grid_search(seed):
    rng = np.random.default_rng(seed)
    priors, means = np.array([0.6, 0.3, 0.1]), rng.normal(size=(3, 2))
    labels, weights = rng.choice(3, 300, p=priors).astype(np.uint16), rng.uniform(0.5, 2, 300)
    X = means[labels] + rng.standard_t(3, size=(300, 2))
    log_likelihoods = np.transpose([multivariate_normal(mean).logpdf(X) for mean in means])

    def compute_probabilities(power, prior_weight):
        posterior = softmax(power * log_likelihoods + np.log(priors), axis=1)
        return (1 - prior_weight) * posterior + prior_weight * priors

    arguments = np.arange(2), np.zeros(2), priors, means.ravel(), np.eye(2).ravel()
    [fit] = _core.gauss.fit_calibrations(
        get_context(),
        ClassificationDataset(X, labels, weights, 3),
        [[_core.gauss.GaussianClassifier(*arguments)]],
        [np.arange(300, dtype=np.uint32)],
        0.0,
    )
    losses = [
        log_loss(labels, compute_probabilities(2 ** (-step / 2), weight), sample_weight=weights)
        for step in range(8)
        for weight in (1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
    ]
    assert fit.log_loss == pytest.approx(min(losses), abs=1e-6)
    classifier = _core.gauss.GaussianClassifier(*arguments, fit.likelihood_power, fit.prior_weight)
    expected = compute_probabilities(fit.likelihood_power, fit.prior_weight)
    assert_allclose(classifier.predict_proba(get_context(), X), expected, atol=1e-9)
    assert_array_equal(classifier.predict(get_context(), X).ravel(), expected.argmax(axis=1))


def test_selector_ranks_rare_class():
    scores = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.random(25000) < 0.01
        X = rng.normal(size=(25000, 10)) + 0.5 * y[:, None]
        model = MIFeatureSelector().fit(X[:5000], y[:5000])
        scores.append(roc_auc_score(y[5000:], model.predict_proba(X[5000:])[:, 1]))
    assert np.median(scores) >= 0.78


def test_projection_keeps_variance_difference_among_noise_columns():
    X, y = np.random.default_rng(0).normal(size=(4000, 20)), np.arange(4000) % 2
    X[:, :2] *= 1 + 3 * y[:, None]
    automatic, unshrunk = (
        MIProjection(2, shrinkage=shrinkage).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for shrinkage in ("auto", 0)
    )
    assert automatic >= max(0.875, unshrunk - 0.005)


@for_each_estimator
def test_probabilities_on_wide_noise_are_near_priors(estimator_class):
    X, y = create_wide_noise()
    model = estimator_class(2).fit(X[:60], y[:60])
    probabilities = model.predict_proba(X[60:])
    assert probabilities.max(axis=1).mean() < 0.35
    assert log_loss(y[60:], probabilities) < np.log(4) + 0.05
    assert model.frontier_.best_size is None


def test_plot_of_wide_noise_shows_training_rows_out_of_fold():
    X, y = create_wide_noise()
    model = pickle.loads(pickle.dumps(MIProjection(2).fit(X[:60], y[:60])))
    projected = model.transform(X[:60])
    assert compute_between_class_fraction([projected[y[:60] == c] for c in range(4)]) > 0.9
    training_points = get_plotted_points(model, X[:60], y[:60])
    assert compute_between_class_fraction(training_points) < 0.25
    new_points = get_plotted_points(model, X[60:], y[60:])
    assert_allclose(new_points[0], model.transform(X[60::4]))
    assert 0.5 < np.vstack(training_points).std() / np.vstack(new_points).std() < 2


def test_plot_of_wide_signal_shows_separate_classes():
    X, y = create_wide_noise()
    X[:, :200] += 2 * (y % 2)[:, None]
    X[:, 200:400] += 2 * (y // 2)[:, None]
    model = MIProjection(2).fit(X[:60], y[:60])
    assert compute_between_class_fraction(get_plotted_points(model, X[:60], y[:60])) > 0.9
    assert log_loss(y[60:], model.predict_proba(X[60:])) < 0.1


@for_each_estimator
def test_log_loss_on_skewed_columns_is_below_that_of_priors(estimator_class):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 4000, p=[0.5, 0.3, 0.13, 0.07])
    X = np.exp(2 * rng.normal(size=(4000, 5)) + 0.7 * y[:, None])
    model = estimator_class().fit(X[:2000], y[:2000])
    assert model.information_ > 0
    prior_loss = log_loss(y[2000:], np.tile(model.priors_, (2000, 1)))
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < prior_loss


@for_each_estimator
def test_calibrated_cv_loss_approximates_refit_per_fold(estimator_class):
    X, y = load_wine(return_X_y=True)
    cv = KFold(5, shuffle=True, random_state=0)
    model = estimator_class(cv=cv, scoring="brier").fit(X, y)
    for size in (1, 2, 5):
        probabilities = np.empty((len(y), 3))
        for train, test in cv.split(X):
            probabilities[test] = (
                estimator_class(size, cv=cv).fit(X[train], y[train]).predict_proba(X[test])
            )
        expected = ((probabilities - np.eye(3)[y]) ** 2).sum(axis=1).mean()
        assert model.frontier_.cv_loss[size - 1] == pytest.approx(expected, abs=0.015)
        assert_allclose(
            model.resize(size).predict_proba(X),
            estimator_class(size, cv=cv).fit(X, y).predict_proba(X),
            atol=1e-6,
        )


@for_each_estimator
def test_frequency_weights_equal_repeated_rows(estimator_class):
    X, y = load_wine(return_X_y=True)
    X[3], counts = 1e6, 1 + np.arange(len(y)) % 3
    weighted = estimator_class(2).fit(X, y, counts)
    repeated = estimator_class(2).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)
