import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import kl_div
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from mpesr import PrunedTreeRegressor


def make_counts(row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 3)).astype(np.float32)
    return X, rng.poisson(np.exp(X[:, 0] - X[:, 1] / 2))


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_validation_loss_equals_refitting(criterion):
    X, y = (
        make_counts(200) if criterion == "poisson" else make_friedman1(200, noise=1, random_state=0)
    )
    model = PrunedTreeRegressor(criterion=criterion, cv=KFold(4)).fit(X, y)
    assert model.smoothing_ > 0
    for size in [1, 2, 7, 40, model.frontier_.sizes[-1]]:
        refit = PrunedTreeRegressor(size, criterion=criterion, smoothing=model.smoothing_)
        means = cross_val_predict(refit, X, y, cv=KFold(4))
        losses = 2 * kl_div(y, means) if criterion == "poisson" else (means - y) ** 2
        assert model.frontier_.cv_loss[size - 1] == pytest.approx(losses.mean())
        assert model.frontier_.cv_se[size - 1] == pytest.approx(losses.std() / np.sqrt(200))


@pytest.mark.parametrize("smoothing", [0, 10])
def test_poisson_risk_is_the_training_deviance(smoothing):
    X, y = make_counts(300)
    model = PrunedTreeRegressor(10, criterion="poisson", smoothing=smoothing).fit(X, y)
    assert model.frontier_.risk_name == "Poisson deviance"
    assert model.tree_.total_risk == pytest.approx(mean_poisson_deviance(y, model.predict(X)))


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_tree_with_fractional_min_samples_leaf_matches_sklearn(criterion):
    X, y = make_counts(300)
    parameters = {"criterion": criterion, "min_samples_leaf": 0.085}
    model = PrunedTreeRegressor(alpha=0, **parameters).fit(X, y)
    expected, exported = DecisionTreeRegressor(**parameters).fit(X, y), model.to_sklearn()
    assert_allclose(model.predict(X), expected.predict(X))
    assert exported.criterion == criterion
    assert_allclose(np.sort(exported.tree_.impurity), np.sort(expected.tree_.impurity))


@pytest.mark.parametrize(("y", "message"), [([1, -2], "contains -2"), ([0, 0], "positive sum")])
def test_invalid_poisson_targets_raise(y, message):
    with pytest.raises(ValueError, match=message):
        PrunedTreeRegressor(criterion="poisson").fit([[0], [1]], y)


def test_poisson_loss_is_finite_if_a_fold_has_only_zeros():
    model = PrunedTreeRegressor(criterion="poisson").fit(np.arange(20)[:, None], [0] * 19 + [3])
    assert np.isfinite(model.frontier_.cv_loss).all()


def test_fit_is_invariant_to_target_offset():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    y = (y + 1e9) - 1e9
    unshifted, shifted = PrunedTreeRegressor().fit(X, y), PrunedTreeRegressor().fit(X, y + 1e9)
    assert_array_equal(shifted.apply(X), unshifted.apply(X))
    assert_allclose(shifted.predict(X) - 1e9, unshifted.predict(X), atol=1e-5)
    assert_allclose(shifted.frontier_.cv_loss, unshifted.frontier_.cv_loss, rtol=1e-5)
    assert "-> 10000000" in shifted.tree_.to_text()


def test_constant_target_gives_one_leaf():
    model = PrunedTreeRegressor().fit(np.arange(30)[:, None], np.full(30, 0.1))
    assert (model.full_tree_.n_leaves, model.predict([[3]])[0]) == (1, 0.1)


@pytest.mark.parametrize(
    ("y", "message"), [([1, np.nan], "NaN"), (["a", "b"], "numbers"), ([0, 1e200], "scale")]
)
def test_invalid_targets_raise(y, message):
    with pytest.raises(ValueError, match=message):
        PrunedTreeRegressor().fit([[0], [1]], y)
