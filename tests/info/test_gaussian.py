import mpmath
import numpy as np
import pytest

from mpesr import info


def compute_exact_divergences(mean0, cov0, mean1, cov1):
    with mpmath.workdps(60):
        a, b, difference = (
            mpmath.matrix(cov0),
            mpmath.matrix(cov1),
            mpmath.matrix(mean0) - mpmath.matrix(mean1),
        )
        ratio, average = b**-1 * a, (a + b) / 2
        trace = sum(ratio[i, i] - 1 for i in range(len(difference)))
        kl = (trace + (difference.T * b**-1 * difference)[0] - mpmath.log(mpmath.det(ratio))) / 2
        determinant_ratio = mpmath.det(average) / mpmath.sqrt(mpmath.det(a) * mpmath.det(b))
        return float(kl), float(
            (difference.T * average**-1 * difference)[0] / 8 + mpmath.log(determinant_ratio) / 2
        )


@pytest.mark.parametrize("perturbation", [1, 1e-4, 1e-9])
def test_divergences_match_mpmath(perturbation):
    rng = np.random.default_rng(0)
    scales, factor, mean = (
        10.0 ** rng.integers(-5, 5, (4, 1)),
        rng.normal(size=(4, 9)),
        rng.normal(size=4),
    )
    factors = [scales * factor, scales * (factor + perturbation * rng.normal(size=(4, 9)))]
    arguments = (
        mean * scales[:, 0],
        factors[0] @ factors[0].T,
        (mean + perturbation) * scales[:, 0],
        factors[1] @ factors[1].T,
    )
    actual = info.gaussian_kl(*arguments), info.gaussian_bhattacharyya(*arguments)
    assert actual == pytest.approx(
        compute_exact_divergences(*arguments), rel=1e-14 / perturbation, abs=0
    )


def test_kl_when_determinants_underflow():
    zero, identity = np.zeros(400), np.eye(400)
    assert info.gaussian_kl(zero, 0.01 * identity, zero, 0.02 * identity) == pytest.approx(
        38.629436
    )


@pytest.mark.parametrize(
    ("cov1", "message"),
    [
        (np.ones((2, 2)), "cov1 is not positive definite"),
        ([[1, 0.5], [0, 1]], "cov1 is not symmetric"),
        (np.eye(3), "cov1 must have shape"),
    ],
)
def test_invalid_covariance_raises(cov1, message):
    with pytest.raises(ValueError, match=message):
        info.gaussian_kl([0, 0], np.eye(2), [0, 0], cov1)
