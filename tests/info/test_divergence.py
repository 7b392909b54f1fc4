import mpmath
import numpy as np
import pytest
from scipy import stats

from benches.baselines import info as baseline
from mpesr import info


def compute_exact_kl(p, q):
    with mpmath.workdps(80):
        p, q = ([mpmath.mpf(float(x)) for x in counts] for counts in (p, q))
        p_total, q_total = sum(p), sum(q)
        return float(
            sum(
                x / p_total * mpmath.log(x / p_total / (y / q_total))
                for x, y in zip(p, q, strict=True)
                if x
            )
        )


@pytest.mark.parametrize("bin_count", [1, 2, 17, 300, 70_000])
def test_entropy_and_divergence_match_scipy(bin_count):
    rng = np.random.default_rng(bin_count)
    p, q = rng.gamma(0.5, size=(2, 3, bin_count)) * [[[1]], [[37]]]
    p[:, 1::3] = 0
    p[0, 1:40_000] = 0
    assert info.entropy(p) == pytest.approx(stats.entropy(p, axis=1), rel=1e-11)
    assert info.kl_divergence(p, q) == pytest.approx(stats.entropy(p, q, axis=1), rel=1e-11)
    assert info.kl_divergence(p.T, q.T, axis=0, base=2) == pytest.approx(
        stats.entropy(p, q, 2, axis=1)
    )
    assert info.kl_divergence(p, q, axis=None) == pytest.approx(
        baseline.compute_kl_divergence(p.ravel(), q.ravel())
    )
    assert np.array_equal(info.kl_divergence(p, q[1])[1], info.kl_divergence(p[1], q[1]))
    assert info.kl_divergence(p[:, None], q) == pytest.approx(info.pairwise_kl(p, q), rel=1e-9)


def test_divergence_with_empty_bins():
    p = np.arange(1, 272)
    q = np.r_[0, p[1:]]
    assert info.kl_divergence(p, q) == np.inf
    assert info.kl_divergence(q, p) == pytest.approx(2.713299e-5, rel=1e-6)
    assert info.kl_divergence(p, q, smoothing=1) == pytest.approx(stats.entropy(p + 1, q + 1))
    assert info.kl_divergence(q, q) == info.entropy([0, 3, 0]) == 0


@pytest.mark.parametrize("bin_count", [50, 20_000])
@pytest.mark.parametrize("perturbation", [1e-3, 1e-8, 1e-13])
def test_divergence_accuracy_for_nearly_equal_histograms(bin_count, perturbation):
    rng = np.random.default_rng(0)
    p = rng.random(bin_count)
    q = p * (1 + perturbation * rng.normal(size=bin_count))
    expected = pytest.approx(compute_exact_kl(p, q), rel=1e-8, abs=0)
    assert info.kl_divergence(p, q) == expected
    assert info.pairwise_kl([p], [q])[0, 0] == expected


@pytest.mark.parametrize(
    ("p", "q"),
    [
        ([1e300, 1], [1e-300, 1]),
        ([1, 1], [5e-324, 1]),
        ([1e-310, 3e-310], [1e300, 1e300]),
        ([1e-200, 1], [1, 1e-200]),
    ],
)
def test_divergence_with_extreme_counts(p, q):
    assert info.kl_divergence(p, q) == pytest.approx(compute_exact_kl(p, q), rel=1e-10)
    assert info.pairwise_kl([p], [q])[0, 0] == pytest.approx(compute_exact_kl(p, q), rel=1e-10)


def test_entropy_accuracy_for_probability_near_one():
    assert info.entropy([1, 1e-20]) == pytest.approx(1e-20 * (1 + np.log(1e20)), rel=1e-12, abs=0)


def test_pairwise_kl_with_empty_bins():
    rng = np.random.default_rng(1)
    p = rng.random((130, 150)) * (rng.random((130, 150)) < 0.995)
    actual = info.pairwise_kl(p)
    assert 0.2 < np.isinf(actual).mean() < 0.8
    assert actual == pytest.approx(stats.entropy(p[:, None], p[None], axis=2), rel=1e-10)
    assert not actual.diagonal().any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.entropy([1, -1, 3]), "p contains a negative"),
        (lambda: info.kl_divergence([1, 1], [1, np.nan]), "q contains NaN"),
        (lambda: info.kl_divergence([1, -0.5], [1, 1], smoothing=1), "p contains a negative"),
        (lambda: info.kl_divergence([1, np.inf], [1, 1]), "p contains infinity"),
        (
            lambda: info.kl_divergence([1, 1], [[1, 1], [0, 0]]),
            "q has a histogram that is all zero",
        ),
        (lambda: info.kl_divergence([1, 1], [1]), "p has 2 bins but q has 1"),
        (lambda: info.kl_divergence(np.ones((2, 2)), np.ones((3, 2))), "cannot be broadcast"),
        (lambda: info.pairwise_kl([1, 1]), r"p has shape \(2,\); expected"),
        (lambda: info.entropy([]), "p has no bins"),
        (lambda: info.entropy([1], base=1), "base must be greater than 1"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
