"""The expected estimation error of Gaussian maximum likelihood, in O(n_features) per class.

It depends only on the row count and the feature count, not on the means or covariances.
"""

import bisect

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma

from mpesr._base import parameters
from mpesr._base.errors import MAX_COLUMNS, check_limit
from mpesr._data.labelled import check_priors, get_row_labels, strip_labels
from mpesr.bayes._model import Priors

#: `bisect` requires the length of its range to fit in 63 bits.
MAX_ROWS_PER_CLASS = 10**18


def _compute_expected_divergence(row_count: float, n_features: int) -> float:
    """Return E D(P̂‖P) = −½ Σ_i (ψ((N − i)/2) + ln(2/N)), rearranged to avoid cancellation."""
    if row_count <= n_features:
        return np.inf
    indices = np.arange(1, n_features + 1)
    half_dof = (row_count - indices) / 2
    # ln(x) − ψ(x) cancels for large x, where its asymptotic series is accurate.
    log_minus_digamma = np.where(
        half_dof < 1e3, np.log(half_dof) - digamma(half_dof), (0.5 + 1 / half_dof / 12) / half_dof
    )
    return float((log_minus_digamma - np.log1p(-indices / row_count)).sum() / 2)


def expected_estimation_bound(
    n_per_class: ArrayLike, n_features: int, priors: Priors | None = None
) -> float:
    """Compute an upper bound on the mean of `estimation_bound` over Gaussian training sets.

    Parameters
    ----------
    n_per_class : float or array-like of shape (n_classes,)
        The training row count of each class.
    n_features : int
    priors : array-like of shape (n_classes,), optional
        The default is proportional to `n_per_class`. A dict or a Series is read by the labels of
        `n_per_class`, which are 0, 1, … if it has none.

    Returns
    -------
    float
        It holds for all means and covariances. It is infinite if a class with a positive prior
        has at most `n_features` rows.

    Raises
    ------
    ValueError
        If a row count is not in [1, 1e18], or `priors` is not a distribution of the same shape.

    See Also
    --------
    required_samples : The inverse function.

    Examples
    --------
    >>> round(mpesr.bayes.expected_estimation_bound(100, 10), 4)
    0.8226
    """
    n_features = parameters.check_integer("n_features", n_features)
    check_limit("features", n_features, MAX_COLUMNS)
    classes = get_row_labels("n_per_class", n_per_class)
    n_per_class = strip_labels("n_per_class", n_per_class)
    counts = np.atleast_1d(parameters.check_floats("n_per_class", n_per_class))
    if counts.ndim != 1 or not counts.size or counts.min() < 1 or counts.max() > MAX_ROWS_PER_CLASS:
        raise ValueError(
            f"n_per_class must be one or more numbers from 1 to 1e18, not {n_per_class!r}"
        )
    if priors is None:
        class_priors = counts / counts.sum()
    else:
        class_priors = check_priors(priors, np.arange(len(counts)) if classes is None else classes)
    return float(
        sum(
            prior * np.sqrt(2 * _compute_expected_divergence(row_count, n_features))
            for prior, row_count in zip(class_priors, counts, strict=True)
            if prior
        )
    )


def required_samples(n_features: int, tolerance: float) -> int:
    """Compute the minimum row count per class for a given expected estimation bound.

    Parameters
    ----------
    n_features : int
    tolerance : float
        The maximum value of `expected_estimation_bound`.

    Returns
    -------
    int
        The bound is loose, so far fewer rows are often sufficient.

    Raises
    ------
    ValueError
        If `tolerance` is negative, or requires more than 1e18 rows per class.

    See Also
    --------
    expected_estimation_bound : The bound for a given row count.

    Examples
    --------
    >>> mpesr.bayes.required_samples(10, 0.1)
    6504
    """
    max_bound = parameters.check_number("tolerance", tolerance)
    row_counts = range(1, MAX_ROWS_PER_CLASS)
    index = bisect.bisect_left(
        row_counts,
        True,
        key=lambda count: expected_estimation_bound(count, n_features) <= max_bound,
    )
    if index == len(row_counts):
        raise ValueError(f"tolerance={tolerance!r} requires more than 1e18 rows per class")
    return row_counts[index]
