"""Size selection on held-out rows: class weights, paired differences and leaked training rows."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight

import mpesr

RNG = np.random.default_rng(0)
Y = (RNG.random(6000) < 0.04).astype(int)
X = RNG.normal(size=(6000, 4)) + 0.6 * Y[:, None]
TRAIN, TEST = slice(3000), slice(3000, None)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 20}])
def test_class_weight_of_the_model_applies_to_held_out_rows(class_weight):
    model = DecisionTreeClassifier(class_weight=class_weight, random_state=0).fit(
        X[TRAIN], Y[TRAIN]
    )
    actual = mpesr.pruning_frontier(model, X[TEST], Y[TEST])
    weights = compute_sample_weight(class_weight, Y[TEST])
    model.set_params(class_weight=None)
    expected = mpesr.pruning_frontier(model, X[TEST], Y[TEST], sample_weight=weights)
    assert actual.cv_loss == pytest.approx(expected.cv_loss)


def test_one_standard_error_rule_keeps_a_ranking_under_a_rare_class():
    forest = RandomForestClassifier(20, random_state=0).fit(X[TRAIN], Y[TRAIN])
    pruned = mpesr.prune(forest, X[TEST], Y[TEST], rule="1se")
    assert roc_auc_score(Y[TEST], pruned.predict_proba(X[TEST])[:, 1]) > 0.7


@pytest.mark.parametrize("rows", [TRAIN, slice(2999, None, -1), slice(None)])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeRegressor(),
        RandomForestClassifier(10),
    ],
    ids=repr,
)
def test_training_rows_raise(model, rows):
    model.set_params(random_state=0).fit(X[TRAIN], Y[TRAIN])
    with pytest.raises(ValueError, match="rows that the model was fitted on"):
        mpesr.prune(model, X[rows], Y[rows])


def test_same_design_with_new_targets_is_accepted():
    grid, noise = np.arange(200.0)[:, None], np.random.default_rng(0).normal(size=(2, 200))
    model = DecisionTreeRegressor().fit(grid, noise[0])
    assert mpesr.prune(model, grid, noise[1]).get_n_leaves() < 20
