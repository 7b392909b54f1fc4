import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold, ShuffleSplit

from mpesr import PrunedTreeClassifier


@pytest.fixture
def noisy_data():
    X, y = make_classification(
        300, 5, n_informative=3, n_classes=3, flip_y=0.3, weights=[0.6, 0.3], random_state=0
    )
    return X.round(1), y


def compute_row_losses(model, X, y, loss_name):
    probabilities, one_hot = model.predict_proba(X), np.eye(3)[y]
    if loss_name == "error":
        return model.predict(X) != y
    if loss_name == "expected loss":
        return np.array(model.loss)[y, model.predict(X)]
    errors = (model.predict(X) != y) * loss_name.startswith("error +")
    if "Brier" in loss_name:
        return errors + ((probabilities - one_hot) ** 2).sum(axis=1)
    return errors - np.log((probabilities * one_hot).sum(axis=1))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"criterion": "entropy", "min_samples_leaf": 0.02},
        {"risk": "error"},
        {"risk": "gini"},
        {"risk": "entropy", "criterion": "entropy"},
        {"loss": [[0, 1, 2], [3, 0, 1], [5, 1, 0]]},
        {"class_weight": "balanced", "min_samples_leaf": 3},
        {"categorical_features": [1], "max_depth": 6},
    ],
    ids=str,
)
@pytest.mark.parametrize("fold_kind", ["plain", "weighted", "partial", "bootstrap"])
def test_validation_loss_equals_refitting_at_each_size(noisy_data, parameters, fold_kind):
    X, y = noisy_data
    rng = np.random.default_rng(0)
    X[rng.random(X.shape) < 0.05] = np.nan
    weights = rng.choice([0, 0.4, 1, 1.7], len(y)) if fold_kind == "weighted" else np.ones(len(y))
    folds = list(
        (
            ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)
            if fold_kind == "partial"
            else KFold(3)
        ).split(X)
    )
    if fold_kind == "bootstrap":
        folds = [(rng.choice(train, 250), test) for train, test in folds]
    model = PrunedTreeClassifier(cv=folds, **parameters).fit(X, y, weights)

    validation_weights = (
        weights / np.bincount(y, weights)[y] if "class_weight" in parameters else weights
    )
    test_rows = np.concatenate([test for _, test in folds])
    refits = [
        clone(model)
        .set_params(n_leaves=1, smoothing=model.smoothing_)
        .fit(X[train], y[train], weights[train])
        for train, _ in folds
    ]
    for size in model.frontier_.sizes[::2]:
        losses = [
            compute_row_losses(refit.resize(size), X[test], y[test], model.frontier_.loss_name)
            for refit, (_, test) in zip(refits, folds, strict=True)
        ]
        assert model.frontier_.cv_loss[size - 1] == pytest.approx(
            np.average(np.concatenate(losses), weights=validation_weights[test_rows])
        )


def test_min_and_1se_rules_select_expected_sizes(noisy_data):
    minimum, one_se = (
        PrunedTreeClassifier(risk="error", rule=rule).fit(*noisy_data).frontier_
        for rule in ("min", "1se")
    )
    best_index = np.argmin(minimum.cv_loss)
    assert minimum.best_size == best_index + 1
    assert_allclose(minimum.cv_se, np.sqrt(minimum.cv_loss * (1 - minimum.cv_loss) / 300))
    assert 1 < one_se.best_size < minimum.best_size


def test_minimum_at_largest_fold_size_selects_full_tree():
    X, y = (
        np.repeat(np.arange(4), [20, 20, 20, 1])[:, None],
        np.repeat([0, 1, 0, 1], [20, 20, 20, 1]),
    )
    folds = [(np.arange(0, 60, 2), np.arange(1, 61, 2))]
    assert PrunedTreeClassifier(risk="error", rule="min", cv=folds).fit(X, y).n_leaves_ == 4


def test_size_alpha_resize_and_compact(noisy_data):
    X, y = noisy_data
    model = PrunedTreeClassifier(12, alpha=0.01).fit(X, y)
    assert_array_equal(
        model.tree_.node_ids, model.full_tree_.prune(alpha=0.01).prune(n_leaves=12).node_ids
    )
    assert model.frontier_.cv_loss is None
    assert len(model.frontier_.sizes) == model.full_tree_.n_leaves

    original_size, larger = model.n_leaves_, model.resize(30)
    assert (larger.n_leaves, larger.alpha, model.n_leaves_) == (30, None, original_size)
    assert_array_equal(larger.predict_proba(X), clone(larger).fit(X, y).predict_proba(X))

    compacted = pickle.loads(pickle.dumps(larger.compact()))
    assert_array_equal(compacted.apply(X), larger.apply(X))
    assert not hasattr(compacted, "full_tree_")
    assert not hasattr(compacted, "frontier_")
    with pytest.raises(ValueError, match="compact"):
        compacted.resize(3)


def test_feature_importances_match_sklearn():
    from sklearn.tree import DecisionTreeClassifier

    X, y = make_classification(500, 5, random_state=0)
    model = PrunedTreeClassifier(alpha=0, risk="gini", max_depth=2).fit(X, y)
    assert_allclose(
        model.feature_importances_,
        DecisionTreeClassifier(max_depth=2).fit(X, y).feature_importances_,
    )


@pytest.mark.parametrize("loss", [[[0, 1], [4, 0]], {("sick", "fine"): 4}])
def test_loss_matrix_rows_are_true_classes(loss):
    model = PrunedTreeClassifier(risk="error", loss=loss).fit(
        np.zeros((81, 1)), ["fine"] * 64 + ["sick"] * 17
    )
    assert model.predict([[0]]) == ["sick"]
    assert_allclose(model.predict_proba([[0]]), [[64 / 81, 17 / 81]])
    assert_allclose([model.frontier_.risk[0], model.frontier_.cv_loss[0]], 64 / 81)


def test_loss_matrix_grows_same_tree_as_altered_priors(noisy_data):
    with_loss = PrunedTreeClassifier(5, loss=[[0, 1, 1], [2, 0, 4], [9, 1, 0]]).fit(*noisy_data)
    weighted = PrunedTreeClassifier(5, class_weight={0: 2, 1: 6, 2: 10}).fit(*noisy_data)
    assert_array_equal(with_loss.full_tree_.threshold, weighted.full_tree_.threshold)


@pytest.mark.parametrize("risk", ["gini", "entropy"])
def test_impurity_risk_keeps_splits_for_rare_class(risk):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 5, (5000, 3))
    y = rng.random(5000) < np.where(X[:, 0] == 4, 0.2, 0.01)
    assert PrunedTreeClassifier(risk="error").fit(X, y).n_leaves_ == 1
    model = PrunedTreeClassifier(risk=risk).fit(X, y)
    assert np.isfinite(model.frontier_.cv_loss).all()
    assert_allclose(model.predict_proba([[4, 2, 2], [1, 2, 2]])[:, 1], [0.2, 0.01], atol=0.04)


@pytest.mark.parametrize("risk", ["auto", "error", "gini", "entropy"])
@pytest.mark.parametrize("scoring", ["error", "log_loss", "brier"])
def test_scoring_does_not_change_node_estimates(noisy_data, risk, scoring):
    expected = PrunedTreeClassifier(risk=risk, cv=2).fit(*noisy_data).full_tree_
    model = PrunedTreeClassifier(risk=risk, scoring=scoring, cv=2).fit(*noisy_data)
    assert_array_equal(model.full_tree_.value, expected.value)
    assert_array_equal(model.full_tree_.node_predictions, expected.node_predictions)
    assert np.isfinite(model.frontier_.cv_loss).all()


@pytest.mark.parametrize("y", [[0], [0, 0, 0], [0, 1, 1, 2, 0], ["a"] * 30 + ["b"] * 2])
def test_fit_with_few_rows_per_class(y):
    model = PrunedTreeClassifier(risk="error").fit(np.arange(len(y))[:, None], y)
    assert (
        PrunedTreeClassifier().fit(np.arange(len(y))[:, None], y).full_tree_.n_leaves
        == model.full_tree_.n_leaves
    )
    assert_array_equal(model.full_tree_.predict(np.arange(len(y))[:, None]), y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_leaves": 0}, "n_leaves"),
        ({"n_leaves": "best"}, "n_leaves"),
        ({"alpha": -1}, "alpha"),
        ({"criterion": "error"}, "criterion"),
        ({"risk": "gain"}, "risk"),
        ({"rule": "2se"}, "rule"),
        ({"scoring": "f1"}, "scoring"),
        ({"max_depth": 0}, "max_depth"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf"),
        ({"smoothing": -1}, "smoothing"),
        ({"smoothing": np.inf}, "smoothing"),
        ({"smoothing": "cv"}, "smoothing"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"loss": [[0, 1], [1, 0]]}, "shape"),
        ({"loss": {(0, 7): 2}}, "label 7"),
        ({"loss": -np.ones((3, 3))}, "negative"),
        ({"class_weight": {"0": 2}}, "label '0'"),
        ({"class_weight": {0: -1}}, "negative"),
        ({"categorical_features": ["colour"]}, "colour"),
    ],
)
def test_invalid_parameters_raise_and_preserve_previous_fit(iris, parameters, message):
    model = PrunedTreeClassifier(3).fit(*iris)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(iris[0][:, :2], iris[1])
    assert model.n_features_in_ == 4
    assert model.tree_.n_leaves == 3
