import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import log_loss

from mpesr import MIFeatureSelector
from mpesr.bayes import GaussianModel


def create_bound_selector(size):
    return MIFeatureSelector(size, objective="gaussian_bound", shrinkage=0)


def test_subsets_and_information_on_iris(iris):
    model = create_bound_selector(4).fit(*iris)
    assert [subset.tolist() for subset in model.subsets_] == [[2], [2, 3], [1, 2, 3], [0, 1, 2, 3]]
    assert_allclose(
        np.log(3) - model.frontier_.risk, [1.608491, 1.953826, 2.277628, 2.375539], atol=1e-6
    )


def test_subsets_need_not_be_nested():
    subsets = create_bound_selector(2).fit(*datasets.load_breast_cancer(return_X_y=True)).subsets_
    assert [subset.tolist() for subset in subsets] == [[13], [20, 23]]


@pytest.mark.parametrize("objective", ["pairwise", "gaussian_bound", "fisher", "sample"])
@pytest.mark.parametrize("seed", range(3))
def test_small_search_equals_brute_force(objective, seed):
    X, y = datasets.make_classification(
        90, 7, n_informative=5, n_redundant=0, n_classes=3, random_state=seed
    )
    selector = MIFeatureSelector(7, objective=objective, shrinkage=0).fit(X, y)

    def compute_objective(subset):
        model = GaussianModel.from_data(X[:, subset], y)
        if objective == "sample":
            return -model.priors @ np.log(model.priors) - log_loss(
                y, model.predict_proba(X[:, subset])
            )
        return model.information(objective=objective)

    for size, subset in enumerate(selector.subsets_, 1):
        best = max(itertools.combinations(range(7), size), key=compute_objective)
        assert tuple(subset) == best
        assert selector.resize(size).information_ == pytest.approx(compute_objective(best))


@pytest.mark.parametrize("objective", ["sample", "fisher"])
def test_swap_removes_redundant_column_with_30000_features(objective):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30_000)).astype(np.float32)
    total = X[:, 5] + X[:, 77] + X[:, 20_000]
    X[:, 9] = total + 1.3 * rng.normal(size=300)
    subsets = MIFeatureSelector(4, objective=objective).fit(X, total > 0).subsets_
    assert subsets[0] == [9]
    assert {5, 77, 20_000} <= set(subsets[3])


@pytest.mark.parametrize("objective", ["sample", "gaussian_bound", "fisher"])
def test_on_demand_covariances_equal_full_moments(objective, monkeypatch):
    X, y = datasets.load_digits(return_X_y=True)
    selector = MIFeatureSelector(6, objective=objective)
    expected = clone(selector).fit(X + 1e8, y, y % 3 + 0.5)
    monkeypatch.setattr(MIFeatureSelector, "_uses_moments", lambda *_: False)
    selector.fit(X + 1e8, y, y % 3 + 0.5)
    assert_array_equal(selector.get_support(), expected.get_support())
    assert_allclose(selector.frontier_.risk, expected.frontier_.risk, atol=1e-6)


def test_dependent_columns_are_never_added(iris):
    X, y = iris
    model = MIFeatureSelector(7).fit(np.c_[X, X[:, 2], X[:, 0] + X[:, 1], np.ones(150)], y)
    assert model.n_features_ == 4
