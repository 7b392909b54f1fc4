"""Refitting forests and boosted models, scored by their own libraries."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import mpesr
from mpesr.ensemble._libraries import find_adapter_type

LGBM = {"n_estimators": 25, "num_leaves": 12, "verbose": -1, "n_jobs": 1, "min_data_per_group": 10}
XGB = {"n_estimators": 25, "max_depth": 4, "enable_categorical": True, "n_jobs": 1}
SKLEARN = {"n_estimators": 25, "random_state": 0}
HIST = {"max_iter": 25, "max_leaf_nodes": 12}
#: Each model, and its number of classes.
MODELS = {
    "forest": (RandomForestClassifier(**SKLEARN, categorical_features=["plan"]), 2),
    "multiclass forest": (RandomForestClassifier(**SKLEARN), 3),
    "extra trees": (ExtraTreesRegressor(**SKLEARN, categorical_features=["plan"]), None),
    "boosting": (GradientBoostingClassifier(**SKLEARN, loss="exponential"), 2),
    "multiclass boosting": (GradientBoostingClassifier(**SKLEARN), 3),
    "boosting regressor": (GradientBoostingRegressor(**SKLEARN, loss="huber"), None),
    "hist": (HistGradientBoostingClassifier(**HIST), 3),
    "hist regressor": (HistGradientBoostingRegressor(**HIST, loss="poisson"), None),
    "lightgbm": (LGBMClassifier(**LGBM, sigmoid=2.0), 2),
    "multiclass lightgbm": (LGBMClassifier(**LGBM, zero_as_missing=True), 3),
    "lightgbm forest": (LGBMClassifier(**LGBM, boosting_type="rf", colsample_bytree=0.8), 3),
    "lightgbm regressor": (LGBMRegressor(**LGBM, use_missing=False), None),
    "xgboost": (XGBClassifier(**XGB, gamma=1, rate_drop=0.2), 2),
    "multiclass xgboost": (XGBClassifier(**XGB), 3),
    "xgboost forest": (
        XGBClassifier(**XGB | {"n_estimators": 2}, num_parallel_tree=12, subsample=0.7),
        2,
    ),
    "xgboost regressor": (XGBRegressor(**XGB, missing=0.0), None),
}
# scikit-learn's forests warn in their own fit if a frame has categorical columns.
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def make_rows(model, class_count, seed=0, row_count=1200):
    """Return a frame with the missing values and categories that `model` supports."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 4)).round(1), columns=["a", "b", "c c", "d"])
    plan = rng.integers(7, size=row_count)
    score = X.a + X.b * X["c c"] + 1.5 * (plan % 3 == 1) + rng.normal(size=row_count) / 3
    if not type(model).__name__.startswith("Gradient"):
        X = X.mask((rng.random(X.shape) < 0.1) & (X.columns != "b"))
        if getattr(model, "categorical_features", True):
            X["plan"] = pd.Categorical.from_codes(plan - (plan == 0), list("tüvwxyz"))
    if class_count is None:
        return X, np.exp(score.to_numpy() / 3)
    return X, pd.qcut(score, class_count, labels=False).to_numpy()


def predict_outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def count_leaves(model):
    """Return the leaf count of each tree, from the library's own description."""
    if hasattr(model, "booster_"):
        return [tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"]]
    if hasattr(model, "get_booster"):
        return [text.count("leaf=") for text in model.get_booster().get_dump()]
    if hasattr(model, "_predictors"):
        return [tree.get_n_leaf_nodes() for trees in model._predictors for tree in trees]
    return [tree.get_n_leaves() for tree in np.ravel(model.estimators_)]


@pytest.fixture(scope="module", params=MODELS)
def fitted_ensemble(request):
    model, class_count = MODELS[request.param]
    X, y = make_rows(model, class_count)
    return clone(model).fit(X, y), X, *make_rows(model, class_count, seed=1)


def test_import_and_export_reproduce_the_library_at_thresholds(fitted_ensemble):
    model, _, X, _ = fitted_ensemble
    adapter = find_adapter_type(model)(model)
    trees = list(adapter.import_trees())
    thresholds = np.concatenate([tree.splits.threshold[tree.left >= 0] for tree in trees])
    values = np.random.default_rng(0).choice(thresholds[np.abs(thresholds) < 9], (400, 4))
    X = X.copy()
    rounded = values.astype(np.float32)
    X.iloc[:, :4] = np.r_[values, np.nextafter(rounded, np.float32(9)), X.iloc[800:, :4]]
    expected = predict_outputs(model, X)
    assert_allclose(predict_outputs(adapter.export_trees(trees), X), expected, 1e-5, 1e-6)


def test_pruned_model_meets_the_budget_and_matches_the_large_one(fitted_ensemble):
    model, X_train, X, y = fitted_ensemble
    before, budget = pickle.dumps(model), int(0.2 * sum(count_leaves(model)))
    small = mpesr.prune(model, n_leaves=0.2, X_train=X_train)
    assert pickle.dumps(model) == before
    assert type(small) is type(model)
    assert 0.9 * budget <= sum(count_leaves(small)) <= budget
    assert b"mpesr" not in pickle.dumps(small)
    outputs = predict_outputs(pickle.loads(pickle.dumps(small)), X)
    assert small.score(X, y) > model.score(X, y) - 0.06
    if is_classifier(model):
        assert outputs.min() >= 0
        assert_allclose(outputs.sum(axis=1), 1, 1e-6)
    if hasattr(model, "feature_importances_"):
        assert small.feature_importances_[0] > small.feature_importances_[3]


def test_frontier_risk_is_the_loss_of_the_exported_model(fitted_ensemble):
    """This fails unless the kernel routes the training rows as the library does."""
    model, X_train, _, _ = fitted_ensemble
    frontier = mpesr.pruning_frontier(model, X_train=X_train, max_trees=6)
    small = mpesr.prune(model, X_train=X_train, max_trees=6)
    assert len(count_leaves(small)) <= 6
    assert frontier.sizes[-1] == sum(count_leaves(small))
    expected, actual = (predict_outputs(each, X_train).astype(float) for each in (model, small))
    if getattr(model, "loss", None) == "poisson":
        expected, actual = np.log(expected), np.log(actual)
    is_divergence = frontier.risk_name.startswith("divergence")
    terms = expected * np.log(expected / actual) if is_divergence else (expected - actual) ** 2
    assert frontier.risk[-1] == pytest.approx(terms.sum() / len(terms), rel=1e-3)
    assert frontier.risk[0] > frontier.risk[-1]


@pytest.mark.parametrize("name", ["forest", "multiclass lightgbm", "xgboost regressor"])
def test_held_out_rows_select_the_size_of_least_loss(name):
    model, class_count = MODELS[name]
    (X_train, y_train), (X, y) = (make_rows(model, class_count, seed, 400) for seed in (0, 1))
    model = clone(model).fit(X_train, y_train)
    frontier = mpesr.pruning_frontier(model, X, y, X_train=X_train)
    small = mpesr.prune(model, X, y, X_train=X_train)
    assert sum(count_leaves(small)) == frontier.best_size
    targets = y if class_count is None else np.eye(class_count)[y]
    for each, loss in ((small, frontier.cv_loss.min()), (model, frontier.cv_loss[-1])):
        assert ((predict_outputs(each, X) - targets) ** 2).sum() / 400 == pytest.approx(loss, 1e-5)
    with pytest.raises(ValueError, match="X equals X_train"):
        mpesr.prune(model, X_train.copy(), y_train, X_train=X_train)


@pytest.mark.parametrize("class_count", [2, 3])
def test_native_boosters_explain_their_predictions(class_count):
    X, y = make_rows(LGBMClassifier(), class_count)
    X_held, y_held = make_rows(LGBMClassifier(), class_count, seed=1)
    arguments = {"X": X_held, "y": y_held, "n_leaves": 60, "X_train": X}
    small = mpesr.prune(LGBMClassifier(**LGBM).fit(X, y).booster_, **arguments)
    assert type(small) is lightgbm.Booster
    contributions = small.predict(X, pred_contrib=True).reshape(len(X), -1, 6).sum(axis=2)
    assert_allclose(contributions.squeeze(), small.predict(X, raw_score=True), atol=1e-9)
    small = mpesr.prune(XGBClassifier(**XGB).fit(X, y).get_booster(), **arguments)
    matrix = xgboost.DMatrix(X, enable_categorical=True)
    contributions = small.predict(matrix, pred_contribs=True).sum(axis=-1)
    assert_allclose(contributions, small.predict(matrix, output_margin=True), atol=1e-4)


@pytest.mark.parametrize("model", [LGBMRegressor(**LGBM), XGBRegressor(**XGB)], ids=type)
def test_trees_after_the_best_iteration_are_dropped(model):
    (X, y), (X_held, y_held) = (make_rows(model, None, seed, 300) for seed in (0, 1))
    model = clone(model).set_params(n_estimators=300, learning_rate=0.5, early_stopping_rounds=9)
    is_xgboost = isinstance(model, XGBRegressor)
    held_out = {"eval_X": X_held, "eval_y": y_held}
    model.fit(X, y, **{"eval_set": [(X_held, y_held)], "verbose": 0} if is_xgboost else held_out)
    whole = mpesr.prune(model, n_leaves=1.0, X_train=X)
    assert len(count_leaves(whole)) == (
        model.best_iteration + 1 if is_xgboost else model.best_iteration_
    )
    assert_array_equal(whole.predict(X_held), model.predict(X_held))
    assert mpesr.prune(model, n_leaves=0.5, X_train=X).score(X, model.predict(X)) > 0.9


@pytest.mark.parametrize(
    "model",
    [LGBMRegressor(**LGBM), XGBRegressor(**XGB), RandomForestRegressor(**SKLEARN)],
    ids=type,
)
def test_sparse_rows_and_pipelines(model):
    rng = np.random.default_rng(0)
    # LightGBM does not read sparse arrays.
    X = sparse.csr_matrix(rng.normal(size=(900, 30)) * (rng.random((900, 30)) < 0.3))
    y = 1e3 + np.sign(X[:, [7, 20]].toarray()) @ [1, 2]
    pipeline = make_pipeline(StandardScaler(with_mean=False), clone(model)).fit(X, y)
    small = mpesr.prune(pipeline, n_leaves=30, X_train=X)
    assert small.score(X, pipeline.predict(X)) > 0.98


def test_train_weight_focuses_the_small_model():
    model = LGBMRegressor(**LGBM)
    X, y = make_rows(model, None)
    model, is_kept = model.fit(X, y), (X.b > 1).to_numpy()
    weighted = mpesr.prune(model, n_leaves=20, X_train=X, train_weight=is_kept)
    assert_allclose(
        weighted.predict(X), mpesr.prune(model, n_leaves=20, X_train=X[is_kept]).predict(X)
    )


def test_max_trees_without_training_rows(iris):
    forest = RandomForestClassifier(**SKLEARN).fit(*iris)
    assert len(mpesr.prune(forest, max_trees=4).estimators_) == 4
    small = mpesr.prune(forest, n_leaves=0.5, max_trees=4)
    assert len(small.estimators_) == 4
    assert sum(count_leaves(small)) <= sum(count_leaves(forest)) / 2


@pytest.mark.parametrize("n_leaves", [3, 4, 7])
def test_smallest_budgets(iris, n_leaves):
    for model in (LGBMClassifier(**LGBM), XGBClassifier(**XGB), RandomForestClassifier(**SKLEARN)):
        small = mpesr.prune(model.fit(*iris), n_leaves=n_leaves, X_train=iris[0])
        assert n_leaves - 2 <= sum(count_leaves(small)) <= n_leaves
    with pytest.raises(ValueError, match="at least 3"):
        mpesr.prune(XGBClassifier(**XGB).fit(*iris), n_leaves=2, X_train=iris[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LGBMRegressor(**LGBM, linear_tree=True), "linear leaves"),
        (LGBMRegressor(**LGBM, monotone_constraints=[1, 0, 0, 0]), "monotone"),
        (LGBMRegressor(**LGBM, interaction_constraints=[[0, 1]]), "interaction"),
        (LGBMRegressor(**LGBM, objective=lambda y, p: (p - y, np.ones(len(y)))), "custom"),
        (LGBMRanker(**LGBM), "ranking"),
        (XGBRegressor(**XGB, monotone_constraints=(0, -1, 0, 0)), "monotone"),
        (XGBRegressor(**XGB, interaction_constraints="[[0, 1]]"), "interaction"),
        (XGBRegressor(**XGB, objective=lambda y, p: (p - y, np.ones(len(y)))), "custom"),
        (XGBRegressor(**XGB, objective="rank:pairwise"), "ranking"),
        (HistGradientBoostingRegressor(**HIST, monotonic_cst=[1, 0, 0, 0]), "monotone"),
        (HistGradientBoostingRegressor(**HIST, interaction_cst="pairwise"), "interaction"),
        (GradientBoostingRegressor(**SKLEARN, init=LinearRegression()), "init"),
    ],
)
def test_what_cannot_be_preserved_is_refused_by_name(iris, model, message):
    model.fit(*iris, **{"group": [150]} if isinstance(model, LGBMRanker) else {})
    with pytest.raises(ValueError, match=message):
        mpesr.prune(model, n_leaves=0.5, X_train=iris[0])


def test_invalid_arguments_raise():
    model = XGBRegressor(**XGB)
    X, y = make_rows(model, None)
    model.fit(X, y)
    for arguments, message in [
        ({"n_leaves": 9}, "requires X_train"),
        ({"n_leaves": 1.5, "X_train": X}, "fraction"),
        ({"alpha": 0.1, "X_train": X}, "alpha"),
        ({"n_leaves": 9, "X_train": X.iloc[:, ::-1]}, "the model expects"),
        ({"n_leaves": 9, "X_train": X.assign(a="text")}, "'a' of X is not numeric"),
    ]:
        with pytest.raises(ValueError, match=message):
            mpesr.prune(model, **arguments)
    with pytest.raises(TypeError, match="CatBoost's"):
        mpesr.prune(type("CatBoostClassifier", (), {})(), n_leaves=9, X_train=X)
