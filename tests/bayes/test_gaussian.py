import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from benches.baselines.gaussian import evaluate_objective
from benches.peers import batched_numpy
from mpesr.bayes import GaussianModel


def create_random_model(rng, n_classes, n_features):
    factors = rng.normal(size=(n_classes, n_features, 2 * n_features)) / np.sqrt(n_features)
    return GaussianModel(
        rng.dirichlet(np.full(n_classes, 5)),
        rng.normal(size=(n_classes, n_features)) / n_features**0.5,
        factors @ factors.transpose(0, 2, 1),
    )


@pytest.mark.parametrize("objective", ["pairwise", "gaussian_bound", "fisher"])
@pytest.mark.parametrize("seed", range(6))
def test_information_matches_baseline_and_finite_differences(objective, seed):
    rng = np.random.default_rng(seed)
    model, A = create_random_model(rng, 2 + seed, 6), rng.normal(size=(1 + seed % 4, 6))
    value, gradient = model.information(A, objective=objective, gradient=True)
    expected = evaluate_objective(
        objective,
        model.priors.tolist(),
        model.means.tolist(),
        model.covariances.tolist(),
        A.tolist(),
    )
    assert value == pytest.approx(expected[0])
    assert_allclose(gradient, expected[1], atol=1e-10)
    step = 1e-6 * rng.normal(size=A.shape)
    difference = model.information(A + step, objective=objective) - model.information(
        A - step, objective=objective
    )
    assert difference == pytest.approx(2 * (gradient * step).sum(), rel=1e-5)
    assert model.transform(A).information(objective=objective) == pytest.approx(value)


@pytest.mark.parametrize(("n_classes", "size"), [(3, 70), (100, 30)])
def test_pairwise_information_with_many_components_or_classes(n_classes, size):
    rng = np.random.default_rng(0)
    model, A = create_random_model(rng, n_classes, size + 5), rng.normal(size=(size, size + 5))
    value, gradient = model.information(A, objective="pairwise", gradient=True)
    expected = batched_numpy.evaluate_pairwise(model.priors, model.means, model.covariances, A)
    assert value == pytest.approx(expected[0])
    assert_allclose(gradient, expected[1], atol=1e-9)


def test_posterior_matches_scipy_and_fit_recovers_parameters():
    model = create_random_model(np.random.default_rng(0), 3, 4)
    X, y = model.sample(60_000, random_state=0)
    joint = (
        model.priors
        * np.array(
            [
                multivariate_normal(*pair).pdf(X)
                for pair in zip(model.means, model.covariances, strict=True)
            ]
        ).T
    )
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=1e-12)
    fitted = GaussianModel.from_data(X + 1e8, np.array(list("abc"))[y])
    assert_allclose(fitted.covariances[1], np.cov(X[y == 1].T, ddof=0), atol=1e-7)
    assert_allclose(fitted.covariances, model.covariances, atol=0.15)
    assert set(fitted.predict(X + 1e8)) == set("abc")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"priors": [0.5, 0.6]}, "priors must sum"),
        ({"priors": [1.5, -0.5]}, "priors contains a negative"),
        ({"priors": [1]}, "priors must have shape"),
        ({"means": [[0, np.nan], [0, 0]]}, "means contains NaN"),
        ({"covariances": np.eye(3)}, "covariances must have shape"),
        ({"covariances": np.ones((2, 2))}, "covariances.*not positive definite"),
        ({"covariances": [[1, 0.5], [0, 1]]}, "covariances.*not symmetric"),
    ],
)
def test_invalid_parameters_raise(overrides, message):
    with pytest.raises(ValueError, match=message):
        GaussianModel(
            **{"priors": [0.5, 0.5], "means": np.eye(2), "covariances": np.eye(2)} | overrides
        )


def test_rank_deficient_projection_raises():
    model = create_random_model(np.random.default_rng(0), 2, 3)
    for call in (model.transform, lambda A: model.information(A, objective="pairwise")):
        with pytest.raises(ValueError, match="independent"):
            call([[1, 2, 3], [2, 4, 6]])


def test_subclass_inherits_constructor():
    class CustomModel(GaussianModel):
        pass

    projected = CustomModel([0.5, 0.5], np.eye(2), np.eye(2)).transform([1, 0])
    assert type(projected) is CustomModel
    assert projected.means.tolist() == [[1], [0]]
