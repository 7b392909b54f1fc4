import numpy as np
import pytest
import sklearn

from benches.data import make_waveform
from mpesr import bayes

SEGMENTS = [0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F]
GAUSSIANS = bayes.GaussianModel(
    [0.2, 0.3, 0.5], np.eye(3, 6) * 1.5, [np.eye(6), 2 * np.eye(6), np.eye(6)]
)


def sample_led_digits(n_rows, seed=0):
    """Return seven-segment digits, with each segment inverted with probability 0.1."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 10, n_rows)
    return (np.array(SEGMENTS)[y, None] >> np.arange(7) & 1) ^ (rng.random((n_rows, 7)) < 0.1), y


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (make_waveform, 0.135),
        (sample_led_digits, 0.26),
        (GAUSSIANS.sample, bayes.bayes_error(GAUSSIANS)),
    ],
)
def test_interval_contains_bayes_error_and_narrows_with_row_count(sample, expected):
    widths = []
    for n_rows in (300, 5000):
        X, y = sample(n_rows, 0)
        lower, upper = bayes.bayes_error_bounds(X[np.argsort(y)], np.sort(y))
        assert lower < expected < upper
        widths.append(upper - lower)
    assert widths[1] < min(0.8 * widths[0], 0.15)


def test_interval_for_classes_with_equal_means():
    model = bayes.GaussianModel([0.5, 0.5], np.zeros((2, 30)), [np.eye(30), 1.5 * np.eye(30)])
    lower, upper = bayes.bayes_error_bounds(*model.sample(1500, 0))
    assert lower < bayes.bayes_error(model) < upper


def test_uninformative_separable_and_too_small_samples():
    X = np.random.default_rng(0).normal(size=(400, 2))
    assert bayes.bayes_error_bounds(X, np.arange(400) % 2).upper == 0.5
    assert bayes.bayes_error_bounds(X, X[:, 0] > 0) == pytest.approx((0, 0), abs=0.03)
    with pytest.raises(ValueError, match="at least 20"):
        bayes.bayes_error_bounds(X[:5], [0, 1, 0, 1, 0])


def test_interval_is_independent_of_transform_output():
    X, y = GAUSSIANS.sample(100, 0)
    expected = bayes.bayes_error_bounds(X, y)
    with sklearn.config_context(transform_output="pandas"):
        assert bayes.bayes_error_bounds(X, y) == expected
