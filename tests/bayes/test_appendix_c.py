import numpy as np
import pytest

from examples.tradeoff_figures import TRUE_MODEL, sample_estimate
from mpesr import bayes

SIZES = np.array([1, 2, 6, 10])


def test_bayes_errors_repr_and_plot():
    result = bayes.tradeoff(TRUE_MODEL, sample_estimate(100, np.random.default_rng(0)))
    assert result.bayes_error[SIZES - 1] == pytest.approx(
        [0.158655, 0.078650, 0.007153, 0.000783], abs=1e-6
    )
    assert repr(result).splitlines()[result.best_size].endswith("<- chosen")
    assert len(result.plot().get_lines()) == 5


@pytest.mark.parametrize(
    ("row_count", "frequencies", "bounds"),
    [
        (100, {1: 0.49, 2: 0.45, 3: 0.06}, [0.124, 0.209, 0.519, 0.819]),
        (10_000, {4: 0.18, 5: 0.57, 6: 0.24}, [0.0125, 0.0212, 0.0512, 0.0805]),
        (1_000_000, {8: 0.10, 9: 0.66, 10: 0.24}, [0.00125, 0.0021, 0.0052, 0.0081]),
    ],
)
def test_best_size_distribution_over_training_sets(row_count, frequencies, bounds):
    rng = np.random.default_rng(0)
    results = [bayes.tradeoff(TRUE_MODEL, sample_estimate(row_count, rng)) for _ in range(150)]
    best_sizes = np.array([result.best_size for result in results])
    # Three standard errors of 150 draws.
    assert {size: np.mean(best_sizes == size) for size in frequencies} == pytest.approx(
        frequencies, abs=0.125
    )
    means = np.mean([result.estimation_bound[SIZES - 1] for result in results], axis=0)
    assert means == pytest.approx(bounds, rel=0.1)
    assert np.all(
        means < [1.02 * bayes.expected_estimation_bound(row_count, size) for size in SIZES]
    )
