"""Divergences between two Gaussian distributions, in O(n_features³)."""

from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import FloatArray
from mpesr._data.labelled import UNLABELLED_TYPES, align_features
from mpesr.info._units import convert_to_base


def _align_gaussians(
    mean0: ArrayLike, cov0: ArrayLike, mean1: ArrayLike, cov1: ArrayLike
) -> list[ArrayLike]:
    """Put the features of labelled arguments, such as ``frame.mean()``, in one order."""
    arguments = {"mean0": mean0, "cov0": cov0, "mean1": mean1, "cov1": cov1}
    return align_features(arguments, ("cov0", "cov1"))


def _subtract_means(mean0: ArrayLike, mean1: ArrayLike) -> FloatArray:
    """Validate both means, and return mean0 - mean1 as a vector."""
    mean0, mean1 = parameters.check_floats("mean0", mean0), parameters.check_floats("mean1", mean1)
    if mean0.ndim > 1 or mean1.ndim > 1 or not 0 < mean0.size == mean1.size:
        raise ValueError(
            f"mean0 and mean1 have shapes {mean0.shape} and {mean1.shape}; expected non-empty "
            f"vectors of equal length"
        )
    return (mean0 - mean1).ravel()


def _check_covariance(name: str, covariance: ArrayLike, n_features: int) -> FloatArray:
    """Validate the shape, and return the flattened matrix."""
    matrix, shape = parameters.check_floats(name, covariance), (n_features, n_features)
    if matrix.shape != shape and not (matrix.ndim < 2 and matrix.size == n_features == 1):
        raise ValueError(f"{name} must have shape {shape} to match the means, not {matrix.shape}")
    return matrix.ravel()


def gaussian_kl(
    mean0: ArrayLike,
    cov0: ArrayLike,
    mean1: ArrayLike,
    cov1: ArrayLike,
    *,
    base: float | None = None,
) -> float:
    """Compute the Kullback-Leibler divergence between two Gaussian distributions.

    Parameters
    ----------
    mean0 : array-like of shape (n_features,)
        The mean of the first distribution; a scalar in one dimension.
    cov0 : array-like of shape (n_features, n_features)
        Its covariance matrix; a scalar variance in one dimension.
    mean1, cov1 : array-like
        The mean and covariance matrix of the second distribution.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float
        D(N(mean0, cov0) ‖ N(mean1, cov1)).

    Raises
    ------
    ValueError
        If the shapes differ, or a covariance matrix is not symmetric positive definite.

    See Also
    --------
    gaussian_bhattacharyya : A symmetric distance.

    Examples
    --------
    >>> mpesr.info.gaussian_kl(0, 1, 2, 1)
    2.0
    """
    if not (
        isinstance(mean1, UNLABELLED_TYPES)
        and isinstance(cov0, UNLABELLED_TYPES)
        and isinstance(cov1, UNLABELLED_TYPES)
    ):
        mean0, cov0, mean1, cov1 = _align_gaussians(mean0, cov0, mean1, cov1)
    difference = _subtract_means(mean0, mean1)
    nats = _core.gauss.compute_kl_divergence(
        get_context(),
        difference,
        _check_covariance("cov0", cov0, len(difference)),
        _check_covariance("cov1", cov1, len(difference)),
    )
    return convert_to_base(nats, base)


def gaussian_bhattacharyya(
    mean0: ArrayLike,
    cov0: ArrayLike,
    mean1: ArrayLike,
    cov1: ArrayLike,
    *,
    base: float | None = None,
) -> float:
    """Compute the Bhattacharyya distance between two Gaussian distributions.

    Parameters
    ----------
    mean0 : array-like of shape (n_features,)
        The mean of the first distribution; a scalar in one dimension.
    cov0 : array-like of shape (n_features, n_features)
        Its covariance matrix; a scalar variance in one dimension.
    mean1, cov1 : array-like
        The mean and covariance matrix of the second distribution.
    base : float, optional
        The base of the logarithm, such as 2 for bits. The default is e.

    Returns
    -------
    float
        −log ∫ √(p·q), where p and q are the two densities.

    Raises
    ------
    ValueError
        If the shapes differ, or a covariance matrix is not symmetric positive definite.

    See Also
    --------
    gaussian_kl : The Kullback-Leibler divergence.

    Examples
    --------
    >>> mpesr.info.gaussian_bhattacharyya(0, 1, 2, 1)
    0.5
    """
    if not (
        isinstance(mean1, UNLABELLED_TYPES)
        and isinstance(cov0, UNLABELLED_TYPES)
        and isinstance(cov1, UNLABELLED_TYPES)
    ):
        mean0, cov0, mean1, cov1 = _align_gaussians(mean0, cov0, mean1, cov1)
    difference = _subtract_means(mean0, mean1)
    nats = _core.gauss.compute_bhattacharyya_distance(
        get_context(),
        difference,
        _check_covariance("cov0", cov0, len(difference)),
        _check_covariance("cov1", cov1, len(difference)),
    )
    return convert_to_base(nats, base)
