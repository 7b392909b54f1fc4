import copy

import numpy as np
import pytest
from scipy import stats

from mpesr import bayes
from mpesr.bayes import DiscreteModel, GaussianModel


def compute_positive_probability(mean, variance, coefficients):
    """Return P(polynomial > 0) for a normal variable."""
    roots = np.roots(coefficients)
    breakpoints = np.r_[-np.inf, np.sort(roots[np.isreal(roots)].real), np.inf]
    signs = (
        np.sign(np.trim_zeros(coefficients, "f")[0]) * (-1) ** np.arange(len(breakpoints) - 1)[::-1]
    )
    return np.diff(stats.norm.cdf(breakpoints, mean, np.sqrt(variance)))[signs > 0].sum()


@pytest.mark.parametrize("seed", range(60))
def test_plugin_error_matches_univariate_closed_form(seed):
    rng = np.random.default_rng(seed)

    def create_random_model():
        variances = np.exp(rng.normal() + rng.normal(size=2) * rng.choice([0, 1e-7, 1e-2, 1, 5]))
        return GaussianModel(
            rng.dirichlet([1, 1]),
            rng.normal(size=(2, 1)) * rng.choice([1e-3, 1, 4]),
            variances[:, None, None],
        )

    true, estimate = create_random_model(), create_random_model()
    means, variances = estimate.means[:, 0], estimate.covariances[:, 0, 0]
    coefficients = np.array(
        [
            -0.5 / variances,
            means / variances,
            np.log(estimate.priors) - (means**2 / variances + np.log(variances)) / 2,
        ]
    ).T
    expected = sum(
        true.priors[c]
        * compute_positive_probability(
            true.means[c, 0], true.covariances[c, 0, 0], coefficients[1 - c] - coefficients[c]
        )
        for c in (0, 1)
    )
    assert bayes.plugin_error(true, estimate) == pytest.approx(expected, rel=1e-8, abs=1e-13)


@pytest.mark.parametrize("n_features", [2, 3, 40])
def test_concentric_gaussians_match_chi_squared(n_features):
    model = GaussianModel(
        [0.5, 0.5], np.zeros((2, n_features)), [np.eye(n_features), 4 * np.eye(n_features)]
    )
    squared_radius = n_features * np.log(4) / 0.75
    expected = (
        stats.chi2.sf(squared_radius, n_features) + stats.chi2.cdf(squared_radius / 4, n_features)
    ) / 2
    assert bayes.bayes_error(model) == pytest.approx(expected, rel=1e-10)


def test_bayes_error_known_values():
    model = GaussianModel([0.5, 0.5], [[-1, -1], [1, 1]], [[[2, 0.5], [0.5, 2]], np.eye(2)])
    assert float(bayes.bayes_error(model)) == pytest.approx(0.12984, abs=5e-6)
    separated = GaussianModel([0.5, 0.5], [[-20], [20]], [[1]])
    assert bayes.bayes_error(separated) == pytest.approx(stats.norm.sf(20), rel=1e-9, abs=0)
    for priors, expected in [([0.5, 0.5], 0.5), ([0.3, 0.7], 0.3), ([0, 1], 0)]:
        assert bayes.bayes_error(GaussianModel(priors, [[1], [1]], [[2]])) == expected


@pytest.mark.parametrize("seed", range(12))
def test_quasi_monte_carlo_matches_exact_integral(seed):
    """A third class with prior 0 selects quasi-Monte Carlo without changing the error."""
    rng = np.random.default_rng(seed)
    n_features = rng.integers(2, 7)
    factors = np.eye(n_features) + rng.normal(size=(2, 3, n_features, n_features)) * rng.choice(
        [0.01, 0.3, 1]
    )
    moments = list(
        zip(
            rng.normal(size=(2, 3, n_features)) / 2,
            factors @ factors.transpose(0, 1, 3, 2),
            strict=True,
        )
    )
    exact = bayes.plugin_error(
        *(GaussianModel([0.4, 0.6], means[:2], matrices[:2]) for means, matrices in moments)
    )
    actual = bayes.plugin_error(*(GaussianModel([0.4, 0.6, 0], *pair) for pair in moments))
    assert exact.standard_error == 0 < actual.standard_error < 1e-3
    assert abs(actual - exact) < 5 * actual.standard_error


def test_discrete_errors():
    true = DiscreteModel([[0.3, 0.1], [0.1, 0.2], [0.0, 0.3]])
    assert bayes.bayes_error(true) == pytest.approx(0.2)
    # Cell 2 is absent from the training data, so it is assigned the majority class.
    estimate = DiscreteModel.from_data([0, 1, 1], [1, 0, 0])
    assert bayes.plugin_error(true, estimate) == pytest.approx(0.3 + 0.2 + 0.3)
    assert estimate.predict([0, 1, 7]).tolist() == [1, 0, 0]


def test_discrete_model_with_tuple_cells():
    X, y = [["a", 1], ["b", 1], ["a", 2], ["a", 1]], ["no", "yes", "yes", "no"]
    model = DiscreteModel.from_data(X, y)
    assert model.cells == [("a", 1), ("a", 2), ("b", 1)]
    assert model.predict(X).tolist() == y
    cells, labels = model.sample(50, 0)
    assert np.array_equal(model.predict(cells), labels)
    assert bayes.bayes_error(model.transform(lambda cell: cell[0])) == 0.25


def test_fano_is_tight_for_a_symmetric_channel():
    model = DiscreteModel((0.7 * np.eye(4) + 0.1 * (1 - np.eye(4))) / 4)
    assert bayes.fano_bound(model) == pytest.approx(0.3)
    assert bayes.fano_bound(0.0, 5) == 0
    gaussians = GaussianModel([0.2, 0.3, 0.5], [[0], [1], [3]], [[1]])
    assert 0.1 < bayes.fano_bound(gaussians) < bayes.bayes_error(gaussians)


def test_expected_bound_and_required_samples():
    assert bayes.expected_estimation_bound(100, 10) ** 2 / 2 == pytest.approx(0.33831, abs=5e-6)
    assert bayes.expected_estimation_bound(10, 10) == np.inf
    assert bayes.expected_estimation_bound(1e15, 10) ** 2 == pytest.approx(65e-15, rel=1e-9, abs=0)
    row_count = bayes.required_samples(7, 0.05)
    assert (
        bayes.expected_estimation_bound(row_count, 7)
        <= 0.05
        < bayes.expected_estimation_bound(row_count - 1, 7)
    )


TWO_CLASS_MODEL = GaussianModel([0.5, 0.5], [[0, 0], [1, 1]], np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DiscreteModel([[0.5, 0.6]]), "joint must sum to 1"),
        (lambda: DiscreteModel([[1.5, -0.5]]), "joint contains a negative"),
        (
            lambda: bayes.estimation_bound(
                TWO_CLASS_MODEL, copy.replace(TWO_CLASS_MODEL, priors=np.array([0.4, 0.6]))
            ),
            "same priors",
        ),
        (
            lambda: bayes.plugin_error(TWO_CLASS_MODEL, TWO_CLASS_MODEL.transform([1, 0])),
            "true has 2 features",
        ),
        (
            lambda: bayes.plugin_error(TWO_CLASS_MODEL, DiscreteModel([[0.5, 0.5]])),
            "estimate must be a GaussianModel",
        ),
        (lambda: TWO_CLASS_MODEL.transform(np.ones((1, 2, 2))), r"A has shape \(1, 2, 2\)"),
        (
            lambda: DiscreteModel.from_data([0, 1], ["a", "b"], [0.5, 0.5], sample_weight=[1, 0]),
            "priors is positive for class 'b'",
        ),
        (lambda: bayes.bayes_error("model"), "model must be"),
        (lambda: bayes.required_samples(3, 0), "more than 1e18"),
        (lambda: bayes.fano_bound(1.0, 2), "conditional entropy"),
        (lambda: DiscreteModel(np.eye(3) / 3).transform([0, 1]), "mapping has 2 entries"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
