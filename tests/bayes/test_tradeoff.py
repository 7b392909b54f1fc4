"""The paper's theorems and propositions, on seeded random problems."""

import numpy as np
import pytest

import mpesr
from mpesr import bayes
from mpesr.bayes import DiscreteModel, GaussianModel

pytestmark = pytest.mark.parametrize("seed", range(10))


def create_gaussian_problem(rng, n_classes=2):
    factors = rng.normal(size=(n_classes, 5, 8)) / 3
    true = GaussianModel(
        rng.dirichlet([9] * n_classes),
        rng.normal(size=(n_classes, 5)) / 2,
        factors @ factors.transpose(0, 2, 1),
    )
    X, y = true.sample(rng.choice([120, 3000]), rng)
    return true, X, y


def create_discrete_problem(rng):
    true = DiscreteModel(rng.dirichlet(np.ones(36)).reshape(12, 3))
    return true, *true.sample(rng.choice([60, 3000]), rng)


def create_nested_mappings(rng):
    order = rng.permutation(12)
    return [order // group_size for group_size in (12, 6, 3, 1)]


def fit_estimate(true, X, y):
    return true.from_data(X, y, priors=true.priors)


def assert_valid_tradeoff(result):
    assert np.all(np.diff(result.bayes_error) <= 1e-12)
    assert np.all(np.diff(result.estimation_bound) >= -1e-12)
    assert np.all(
        (result.bayes_error <= result.plugin_error + 1e-12)
        & (result.plugin_error <= result.total + 1e-12)
    )
    assert result.best_size == result.sizes[result.total.argmin()]


def test_theorem_1(seed):
    rng = np.random.default_rng(seed)
    for true, X, y in (
        create_gaussian_problem(rng),
        create_gaussian_problem(rng, 3),
        create_discrete_problem(rng),
    ):
        estimate = fit_estimate(true, X, y)
        excess = bayes.plugin_error(true, estimate) - bayes.bayes_error(true)
        assert -1e-12 <= excess <= bayes.estimation_bound(true, estimate)


def test_theorem_2(seed):
    rng = np.random.default_rng(seed)
    true, X, y = create_gaussian_problem(rng)
    basis = rng.normal(size=(5, 5))
    for maps in (None, [rng.normal(size=(size, size)) @ basis[:size] for size in (1, 3, 4)]):
        assert_valid_tradeoff(bayes.tradeoff(true, fit_estimate(true, X, y), maps))


def test_theorem_3(seed):
    rng = np.random.default_rng(seed)
    true, X, y = create_discrete_problem(rng)
    for maps in (None, create_nested_mappings(rng)):
        assert_valid_tradeoff(bayes.tradeoff(true, fit_estimate(true, X, y), maps))


def test_proposition_1(seed):
    rng = np.random.default_rng(seed)
    true, X, y = create_discrete_problem(rng)
    mapping = rng.permutation(12) % 3
    assert fit_estimate(true, X, y).transform(mapping).joint == pytest.approx(
        fit_estimate(true, mapping[X], y).joint
    )


def test_proposition_2(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (3000, 3))
    y = (X @ rng.normal(size=3) + rng.normal(size=3000)).argsort().argsort() // 1000
    tree = mpesr.PrunedTreeClassifier(30, risk="gini").fit(X[:300], y[:300]).tree_
    results = []
    for cells in (X, tree.apply(X)):
        true = DiscreteModel.from_data(cells, y)
        results.append(bayes.tradeoff(true, fit_estimate(true, cells[:300], y[:300]), tree))
        assert_valid_tradeoff(results[-1])
    assert results[0].sizes.tolist() == tree.pruning_path().n_leaves[::-1].tolist()
    assert results[0].total == pytest.approx(results[1].total)


def test_proposition_3(seed):
    rng = np.random.default_rng(seed)
    true, X, y = create_gaussian_problem(rng)
    A = rng.normal(size=(3, 5))
    induced, refitted = fit_estimate(true, X, y).transform(A), fit_estimate(true, X @ A.T, y)
    assert induced.means == pytest.approx(refitted.means)
    assert induced.covariances == pytest.approx(refitted.covariances)


def test_non_embedded_sequences_raise(seed):
    rng = np.random.default_rng(seed)
    gaussian, discrete = create_gaussian_problem(rng)[0], create_discrete_problem(rng)[0]
    with pytest.raises(ValueError, match="not embedded"):
        bayes.tradeoff(gaussian, gaussian, [rng.normal(size=(size, 5)) for size in (1, 2)])
    with pytest.raises(ValueError, match="not embedded"):
        bayes.tradeoff(discrete, discrete, [np.arange(12) // 6, np.arange(12) // 4])
    with pytest.raises(ValueError, match="must increase in size"):
        bayes.tradeoff(discrete, discrete, create_nested_mappings(rng)[::-1])
