"""Expectations under a mixture with one Gaussian per class.

The error rate of a two-class rule is exact, in O(n_features³). Other expectations use
quasi-Monte Carlo integration, in O(n_points · n_features²) plus the cost of the integrand.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.errors import check_limit
from mpesr._base.execution import get_context
from mpesr._base.typing import FloatArray, IntArray
from mpesr.bayes._model import Estimate, Seed

#: Independent digital shifts of the points. The variance among them gives the standard error.
REPLICATE_COUNT = 16
#: The resolution of a Sobol' coordinate; SciPy's default.
SOBOL_BITS = 30
#: Points are processed in blocks of up to twice this many values, to bound memory.
BLOCK_VALUES = 2**20


class GaussianMixture(NamedTuple):
    priors: FloatArray
    means: FloatArray
    #: Lower triangular, of shape (n_classes, n_features, n_features).
    cholesky_factors: FloatArray

    def transform_normals(self, normals: FloatArray, labels: IntArray) -> FloatArray:
        """Map C-ordered standard normal rows, in place, to rows of the classes `labels`."""
        _core.gauss.apply_class_distributions(
            get_context(),
            normals.ravel(),
            labels,
            self.means.ravel(),
            self.cholesky_factors.ravel(),
        )
        return normals


def compute_two_class_error(true: GaussianMixture, classifier: GaussianMixture) -> Estimate:
    """Return the exact error rate under `true` of the Bayes rule of `classifier`.

    In the whitened coordinates of a true class, the log posterior odds of the other class are a
    quadratic form in standard normal variables. A row is misclassified where it is positive.
    """
    factors, identity = classifier.cholesky_factors, np.eye(true.means.shape[1])
    inverse_factors = [solve_triangular(factor, identity, lower=True) for factor in factors]
    with np.errstate(divide="ignore"):
        half_log_determinants = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        log_weights = np.log(classifier.priors) - half_log_determinants
    error = 0.0
    for label, prior in enumerate(true.priors):
        other_label = 1 - label
        scale, other_scale = (
            inverse_factors[index] @ true.cholesky_factors[label] for index in (label, other_label)
        )
        offset, other_offset = (
            inverse_factors[index] @ (true.means[label] - classifier.means[index])
            for index in (label, other_label)
        )
        quadratic, eigenvectors = np.linalg.eigh(
            (scale.T @ scale - other_scale.T @ other_scale) / 2
        )
        linear = (offset @ scale - other_offset @ other_scale) @ eigenvectors
        constant = (
            (offset @ offset - other_offset @ other_offset) / 2
            + log_weights[other_label]
            - log_weights[label]
        )
        if constant or quadratic.any() or linear.any():
            error += prior * _core.gauss.compute_positive_probability(
                quadratic.tolist(), linear.tolist(), constant
            )
        elif label == 1:
            # The posteriors are equal everywhere, and a tie predicts class 0.
            error += prior
    return Estimate(error)


def estimate_expectation(
    mixture: GaussianMixture,
    integrand: Callable[[FloatArray], FloatArray],
    n_points: int,
    random_state: Seed,
) -> Estimate:
    """Estimate E[integrand(X)] from scrambled Sobol' points, which all classes share."""
    from scipy.stats import qmc

    n_classes, n_features = mixture.means.shape
    rng = parameters.create_generator(random_state)
    check_limit("features for quasi-Monte Carlo", n_features, qmc.Sobol.MAXDIM)
    # Sobol' points are balanced only in powers of two.
    sequence_length = 1 << ((n_points - 1) // (REPLICATE_COUNT * n_classes)).bit_length()
    values_per_point = n_classes * (n_features + n_classes)
    block_size = min(sequence_length, 1 << (BLOCK_VALUES // values_per_point).bit_length())
    engine = qmc.Sobol(n_features, bits=SOBOL_BITS, rng=rng)
    shifts = rng.integers(2**SOBOL_BITS, size=(REPLICATE_COUNT, n_features))
    labels = np.arange(n_classes).repeat(block_size)
    replicate_means = np.zeros(REPLICATE_COUNT)
    for _ in range(sequence_length // block_size):
        digits = (engine.random(block_size) * 2**SOBOL_BITS).astype(np.int64)
        for replicate, shift in enumerate(shifts):
            normals = np.tile(ndtri(((digits ^ shift) + 0.5) / 2**SOBOL_BITS), (n_classes, 1))
            values = integrand(mixture.transform_normals(normals, labels))
            class_sums = values.reshape(n_classes, block_size).sum(axis=1)
            replicate_means[replicate] += mixture.priors @ class_sums / sequence_length
    return Estimate(replicate_means.mean(), replicate_means.std(ddof=1) / np.sqrt(REPLICATE_COUNT))
