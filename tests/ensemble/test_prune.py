import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, metrics, tree
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from mpesr import PrunedTreeClassifier, prune, pruning_frontier

X, Y = make_classification(900, 8, n_informative=5, n_classes=3, flip_y=0.15, random_state=0)
TRAIN, TEST = slice(0, 600), slice(600, None)
MODELS = [
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeClassifier(criterion="log_loss", class_weight="balanced", max_leaf_nodes=80),
    tree.ExtraTreeClassifier(),
    tree.DecisionTreeRegressor(),
    tree.DecisionTreeRegressor(criterion="absolute_error"),
    ensemble.RandomForestClassifier(12),
    ensemble.ExtraTreesClassifier(12),
    ensemble.RandomForestRegressor(12),
    ensemble.ExtraTreesRegressor(12),
]


def get_target(model):
    return np.array(["x", "y", "z"])[Y] if hasattr(model, "predict_proba") else Y + X[:, 0]


def fit_model(model, **settings):
    return (
        clone(model).set_params(random_state=0, **settings).fit(X[TRAIN], get_target(model)[TRAIN])
    )


def count_leaves(model):
    return sum(member.get_n_leaves() for member in getattr(model, "estimators_", [model]))


def predict_output(model):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_alpha_equals_refit_with_ccp_alpha(model):
    full = fit_model(model)
    before = pickle.dumps(full)
    for alpha in (0.00123, 0.0071, 0.033):
        pruned, refit = prune(full, alpha=alpha), fit_model(model, ccp_alpha=alpha)
        assert (type(pruned), count_leaves(pruned)) == (type(model), count_leaves(refit))
        assert_allclose(predict_output(pickle.loads(pickle.dumps(pruned))), predict_output(refit))
        assert_allclose(pruned.feature_importances_, refit.feature_importances_)
    assert pickle.dumps(full) == before


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_leaf_count_is_within_ten_percent_below_n_leaves(model):
    full = fit_model(model)
    for max_leaves in (1, 2, 30, count_leaves(full) // 3):
        assert 0.9 * max_leaves <= count_leaves(prune(full, n_leaves=max_leaves)) <= max_leaves
    assert_allclose(predict_output(prune(full, n_leaves=10**9)), predict_output(full))
    assert count_leaves(prune(full, alpha=0.001, n_leaves=20)) <= 20
    assert pruning_frontier(full).sizes[-1] == count_leaves(full)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_held_out_rows_select_least_loss_within_n_leaves(model):
    full, y = fit_model(model), get_target(model)[TEST]
    weights = np.arange(300) % 4
    loss = metrics.zero_one_loss if hasattr(model, "predict_proba") else metrics.mean_squared_error
    options = {"sample_weight": weights, "scoring": "error" if y.dtype.kind == "U" else "auto"}
    combined_weights = weights * compute_sample_weight(getattr(model, "class_weight", None), y)
    frontier = pruning_frontier(full, X[TEST], y, **options)
    for max_leaves in [*frontier.sizes[:: len(frontier.sizes) // 4].tolist(), None]:
        pruned = prune(full, X[TEST], y, n_leaves=max_leaves, **options)
        assert count_leaves(pruned) <= (max_leaves or frontier.best_size)
        best = frontier.cv_loss[frontier.sizes <= (max_leaves or np.inf)].min()
        assert loss(y, pruned.predict(X[TEST]), sample_weight=combined_weights) == pytest.approx(
            best
        )


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5]], ids=repr)
def test_brier_and_log_loss_match_sklearn(model):
    full, y = fit_model(model), get_target(model)[TEST]
    brier = prune(full, X[TEST], y, scoring="brier").predict_proba(X[TEST]) - np.eye(3)[Y[TEST]]
    assert (brier**2).sum(axis=1).mean() == pytest.approx(
        pruning_frontier(full, X[TEST], y, scoring="brier").cv_loss.min()
    )
    probabilities = prune(full, X[TEST], y, scoring="log_loss").predict_proba(X[TEST])
    assert metrics.log_loss(y, probabilities) == pytest.approx(
        pruning_frontier(full, X[TEST], y, scoring="log_loss").cv_loss.min()
    )


def test_pruned_forest_is_smaller_and_has_no_oob_attributes():
    full = fit_model(ensemble.RandomForestClassifier(60, oob_score=True))
    pruned = prune(full, n_leaves=count_leaves(full) // 10)
    assert pruned.n_estimators == len(pruned.estimators_) < 60
    assert not hasattr(pruned, "oob_score_")
    assert len(pickle.dumps(pruned)) < 0.13 * len(pickle.dumps(full))


def test_pipeline_steps_are_copied():
    full = make_pipeline(StandardScaler(), "passthrough", make_pipeline(MODELS[0])).fit(
        X[TRAIN], Y[TRAIN]
    )
    pruned = prune(full, X[TEST], Y[TEST], n_leaves=9)
    expected = prune(full[-1][-1], full[0].transform(X[TEST]), Y[TEST], n_leaves=9)
    assert pruned[0] is not full[0]
    assert_array_equal(pruned.predict(X), expected.predict(full[0].transform(X)))


@pytest.mark.parametrize(
    ("model", "y", "error", "message"),
    [
        (
            ensemble.GradientBoostingClassifier(n_estimators=2),
            Y,
            ValueError,
            "GradientBoostingClassifier.*X_train",
        ),
        (ensemble.BaggingClassifier(), Y, TypeError, "BaggingClassifier"),
        (PrunedTreeClassifier(3), Y, TypeError, "resize"),
        (tree.DecisionTreeRegressor(), X[:, :2], ValueError, "multi-output"),
        (
            ensemble.RandomForestRegressor(2, monotonic_cst=[1] + [0] * 7),
            Y,
            ValueError,
            "monotonic",
        ),
        (ensemble.RandomForestClassifier(), None, NotFittedError, "RandomForestClassifier"),
    ],
)
def test_unsupported_models_raise(model, y, error, message):
    with pytest.raises(error, match=message):
        prune(model if y is None else model.fit(X, y), n_leaves=2)


@pytest.mark.parametrize(
    ("arguments", "message"), [((), "needs n_leaves"), ((X,), "both"), ((X, Y), "label 0")]
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        prune(fit_model(MODELS[0]), *arguments)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5]], ids=repr)
@pytest.mark.parametrize("class_weight", [None, {"x": 1}])
def test_unseen_class_is_misclassified_at_every_size(model, class_weight):
    full, y = fit_model(model, class_weight=class_weight), get_target(model)[TEST]
    y[:30] = ["a", "b"] * 15
    frontier = pruning_frontier(full, X[TEST], y, scoring="error")
    known = pruning_frontier(full, X[TEST][30:], y[30:], scoring="error")
    assert_allclose(frontier.cv_loss, 0.1 + 0.9 * known.cv_loss)
    probabilities = prune(full, X[TEST], y, scoring="brier").predict_proba(X[TEST])
    squared_errors = ((probabilities - (y[:, None] == full.classes_)) ** 2).sum(axis=1)
    assert pruning_frontier(full, X[TEST], y, scoring="brier").cv_loss.min() == pytest.approx(
        squared_errors.mean() + 0.1
    )
    with pytest.raises(ValueError, match="no label of y"):
        prune(full, X[TEST], np.full(300, "a"))


def test_unseen_class_has_weight_one_under_balanced_class_weight():
    full, y = fit_model(MODELS[1]), get_target(MODELS[1])[TEST]
    y[:30] = "a"
    known = pruning_frontier(full, X[TEST][30:], y[30:])
    assert_allclose(pruning_frontier(full, X[TEST], y).cv_loss, 0.1 + 0.9 * known.cv_loss)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"date": pd.to_datetime((1000 * X[:, 0]).astype(int), unit="D")}),
        pd.DataFrame(X.round(3).astype(str)),
        X.round(3).astype(str).astype(object),
    ],
    ids=["dates", "string frame", "string array"],
)
def test_held_out_rows_may_be_anything_that_the_model_accepts(table):
    full = tree.DecisionTreeClassifier(random_state=0).fit(table[TRAIN], Y[TRAIN])
    pruned = prune(full, table[TEST], Y[TEST])
    assert count_leaves(pruned) < count_leaves(full)
    assert 1 - pruned.score(table[TEST], Y[TEST]) == pytest.approx(
        pruning_frontier(full, table[TEST], Y[TEST]).cv_loss.min()
    )


@pytest.mark.parametrize("risk", [None, "error"])
def test_forest_frontier_ends_with_the_unpruned_loss(risk):
    y = Y == 0
    full = ensemble.RandomForestClassifier(8, min_samples_leaf=2, random_state=0)
    full.fit(X[TRAIN], y[TRAIN])

    def compute_brier(model):
        return 2 * metrics.brier_score_loss(y[TEST], model.predict_proba(X[TEST])[:, 1])

    frontier = pruning_frontier(full, X[TEST], y[TEST], risk=risk)
    assert frontier.sizes[-1] == count_leaves(full)
    assert frontier.cv_loss[-1] == pytest.approx(compute_brier(full))
    assert frontier.cv_loss.min() < frontier.cv_loss[-1]
    pruned = prune(full, X[TEST], y[TEST], n_leaves=count_leaves(full), risk=risk)
    assert compute_brier(pruned) == pytest.approx(frontier.cv_loss.min())
