import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mpesr import MIFeatureSelector, MIProjection

pytestmark = pytest.mark.parametrize("estimator_class", [MIProjection, MIFeatureSelector])


def create_shifted_classes(row_count=4000):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=row_count)
    X = rng.normal(size=(row_count, 8))
    X[:, :2] += 1.5 * y[:, None]
    return X, y


@pytest.mark.parametrize("convert", [np.asarray, da.from_array])
def test_extreme_row_does_not_change_accuracy(estimator_class, convert):
    X, y = create_shifted_classes()
    expected = estimator_class().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    X[0] = 9999
    model = estimator_class().fit(convert(X[:2000]), y[:2000])
    assert model.score(X[2000:], y[2000:]) >= max(0.845, expected - 0.005)
    assert_array_equal(X[0], 9999)


def test_rare_distant_class_is_not_winsorized(estimator_class):
    X, y = create_shifted_classes()
    X[::200, 5] += 1000
    y[::200] = 2
    model = estimator_class(3).fit(X[:2000], y[:2000])
    assert_array_equal(model.predict(X[2000:]) == 2, y[2000:] == 2)


@pytest.mark.parametrize("objective", ["sample", "fisher"])
@pytest.mark.parametrize("shape", [(2000, 8), (40, 1100)])
def test_rounding_noise_equals_constant_column(estimator_class, objective, shape):
    rng, y = np.random.default_rng(0), np.arange(shape[0]) % 2
    X = rng.normal(size=shape) + 0.5 * y[:, None]
    noisy = np.c_[X, rng.choice([0.3, 0.1 + 0.2], len(y))]
    model = estimator_class(1, objective=objective).fit(noisy, y)
    expected = estimator_class(1, objective=objective).fit(np.c_[X, np.full(len(y), 0.3)], y)
    assert_allclose(
        model.predict_proba(noisy.astype("f4")), expected.predict_proba(noisy), atol=1e-4
    )


@pytest.mark.parametrize("shape", [(200, 8), (20, 1100)])
def test_underflowing_values_raise_error(estimator_class, shape):
    X = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(ValueError, match=r"column 0 .*too small"):
        estimator_class().fit(X * 1e-165, np.arange(len(X)) % 2)


@pytest.mark.parametrize("scale", [1e-6, 1, 1000.1])
@pytest.mark.parametrize("first_method", ["fit", "partial_fit"])
def test_partial_fit_with_fractional_weights_equals_fit(estimator_class, scale, first_method):
    X, y = create_shifted_classes(60)
    # The first batch alone has whole-number weights if scale is 1.
    weights = np.r_[np.full(20, 5.0), np.linspace(0, 2, 40)]
    model = estimator_class(2, objective="pairwise")
    options = {"classes": [0, 1]} if first_method == "partial_fit" else {}
    getattr(model, first_method)(X[:20], y[:20], sample_weight=scale * weights[:20], **options)
    for rows in (slice(20, 45), slice(45, 60)):
        model.partial_fit(X[rows], y[rows], sample_weight=scale * weights[rows])
    expected = estimator_class(2, objective="pairwise").fit(X, y, weights)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)
