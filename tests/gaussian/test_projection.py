import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.optimize import minimize
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from mpesr import MIProjection, TooLargeError
from mpesr.bayes import GaussianModel

IRIS, WINE, CANCER = (
    load(return_X_y=True)
    for load in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer)
)
OBJECTIVES = ["sample", "pairwise", "gaussian_bound", "fisher"]


def create_bound_projection(size):
    return MIProjection(size, objective="gaussian_bound", shrinkage=0)


def test_projection_detects_variance_difference():
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    X, y = np.vstack([corners, corners * [1, 3]]), np.repeat([0, 1], 4)
    model = create_bound_projection(1).fit(X, y)
    assert model.information_ == pytest.approx(np.log(5 / 3) / 2)
    assert model.components_[0, 0] == pytest.approx(0, abs=1e-9)
    assert create_bound_projection(2).fit_transform(X, y).shape == (8, 2)


@pytest.mark.parametrize(
    ("data", "expected"), [(IRIS, 2.375539), (WINE, 4.162788), (CANCER, 7.340141)]
)
def test_gaussian_bound_at_full_rank(data, expected):
    model = create_bound_projection(data[0].shape[1]).fit(*data)
    assert model.information_ == pytest.approx(expected, abs=1e-6)
    assert "upper bound" in model.information_kind_


def test_gaussian_bound_exceeds_that_of_lda():
    assert create_bound_projection(1).fit(*IRIS).information_ >= 1.762963
    assert create_bound_projection(2).fit(*IRIS).information_ >= 2.036080


@pytest.mark.parametrize("objective", ["pairwise", "gaussian_bound"])
def test_search_reaches_scipy_optimum(objective):
    X, y = scale(WINE[0]), WINE[1]
    projection, model = (
        MIProjection(3, objective=objective, shrinkage=0).fit(X, y),
        GaussianModel.from_data(X, y),
    )
    assert projection.information_ == pytest.approx(
        model.information(projection.components_, objective=objective)
    )

    def compute_negated_objective(flat_components):
        value, gradient = model.information(
            flat_components.reshape(3, -1), objective=objective, gradient=True
        )
        return -value, -gradient.ravel()

    for start in np.random.default_rng(0).normal(size=(4, 39)):
        assert (
            -minimize(compute_negated_objective, start, jac=True, method="L-BFGS-B").fun
            < projection.information_ + 1e-5
        )


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("data", [IRIS, WINE])
def test_fisher_objective_equals_lda(data, size):
    projection, lda = (
        MIProjection(size, objective="fisher").fit(*data),
        LinearDiscriminantAnalysis(solver="eigen").fit(*data),
    )
    assert subspace_angles(projection.components_.T, lda.scalings_[:, :size]).max() < 1e-7
    if size == 2:
        assert_allclose(projection.predict_proba(data[0]), lda.predict_proba(data[0]), atol=1e-8)


def test_sample_risk_equals_training_log_loss():
    model = MIProjection(1).fit(*WINE)
    assert model.frontier_.risk[0] == pytest.approx(log_loss(WINE[1], model.predict_proba(WINE[0])))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_invariance_to_scale_offset_and_redundant_columns(objective):
    X, y = IRIS
    expected = MIProjection(3, objective=objective).fit_transform(X, y)
    for table in (
        X / 100,
        X * [1e-9, 1, 1e9, 3],
        X + 1e8,
        np.c_[X, np.full(150, 0.1)],
        np.asfortranarray(X),
    ):
        assert_allclose(
            MIProjection(3, objective=objective).fit_transform(table, y), expected, atol=1e-3
        )
    for original, modified, labels in [
        (X, np.c_[X, X[:, 0] + X[:, 1], X[:, 2]], y),
        (WINE[0], scale(WINE[0]), WINE[1]),
    ]:
        first, second = (
            MIProjection(objective=objective).fit(table, labels).predict(table)
            for table in (original, modified)
        )
        assert_array_equal(first, second)


def test_components_are_whitened_and_determine_predictions():
    X, y = WINE
    model = MIProjection(3, shrinkage=0).fit(X, y)
    Z = model.transform(X)
    assert_allclose(Z, (X - model.mean_) @ model.components_.T, atol=1e-10)
    refitted = GaussianModel.from_data(Z, y)
    assert_allclose(np.tensordot(refitted.priors, refitted.covariances, 1), np.eye(3), atol=1e-8)
    assert_allclose(model.predict_proba(X), refitted.predict_proba(Z), atol=1e-7)


def test_row_span_search_equals_moment_search(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 3
    X = rng.normal(size=(40, 90)) + y[:, None]
    span_components = MIProjection(3).fit(X, y).components_
    monkeypatch.setattr(MIProjection, "_uses_moments", lambda *_: True)
    assert_allclose(MIProjection(3).fit(X, y).components_, span_components, atol=1e-6)


def test_fit_accuracy_with_20000_features():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = rng.normal(size=(120, 20_000)) + 0.3 * y[:, None]
    assert MIProjection(max_components=3).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.filterwarnings("ignore:y has .* distinct numbers:UserWarning")
def test_oversized_covariances_raise_too_large_error():
    with pytest.raises(TooLargeError, match="GB"):
        MIProjection().fit(np.zeros((6000, 6000), np.float32), np.arange(6000) % 1500)


@pytest.mark.parametrize("size", [1, 2])
def test_plot_has_one_curve_per_class(size):
    labels = np.array([r"$\a$", "_b", "c"])[IRIS[1]]
    ax = MIProjection(size).fit(IRIS[0], labels).plot(IRIS[0], labels)
    ax.figure.canvas.draw()
    assert len(ax.lines) == len(ax.get_legend().texts) == 3


@pytest.mark.parametrize("feature_count", [60, 300])
@pytest.mark.parametrize("objective", ["sample", "fisher"])
def test_accuracy_on_weak_spectral_peak_with_100_rows(feature_count, objective):
    rng, y, wavelengths = (
        np.random.default_rng(0),
        np.arange(1100) % 2,
        np.linspace(0, 1, feature_count),
    )
    backgrounds = rng.normal(size=(1100, 8)) @ np.cos(np.outer(np.arange(8), 3 * wavelengths))
    peak = np.exp(-(((wavelengths - 0.4) / 0.1) ** 2))
    X = backgrounds + 0.03 * np.outer(y, peak) + 1e-4 * rng.normal(size=(1100, feature_count))
    assert MIProjection(objective=objective).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.98
