"""Weights of evidence from the class counts of a column's bins. O(bins)."""

import numpy as np
from scipy.optimize import isotonic_regression

from mpesr._base.typing import FloatArray

#: Format 1 added this to each class's count in each bin.
FORMAT_1_PSEUDO_COUNT = 0.5
#: A smaller weight of evidence is a rounding error, which a scaler would turn into a feature.
WOE_TOLERANCE = 1e-10


def compute_format_1_woe(bin_counts: FloatArray) -> FloatArray:
    has_rows = bin_counts.any(axis=1)
    smoothed_counts = bin_counts[has_rows] + FORMAT_1_PSEUDO_COUNT
    log_fractions = np.log(smoothed_counts / smoothed_counts.sum(axis=0))
    woe = np.zeros(len(bin_counts))
    woe[has_rows] = log_fractions[:, 0] - log_fractions[:, -1]
    return woe


def compute_woe(
    bin_counts: FloatArray, pseudo_counts: FloatArray, monotonic_count: int
) -> FloatArray:
    """Return each bin's smoothed log odds of the first class, minus those of all rows.

    An empty bin gets 0. Smoothing moves small bins furthest, which can break their order, so
    adjacent violators among the first `monotonic_count` bins are then pooled.
    """
    counts = bin_counts + pseudo_counts
    if monotonic_count > 1:
        first_rate, last_rate = (
            bin_counts[index, 0] / bin_counts[index].sum() for index in (0, monotonic_count - 1)
        )
        weights = counts[:monotonic_count].sum(axis=1)
        rates = isotonic_regression(
            counts[:monotonic_count, 0] / weights,
            weights=weights,
            increasing=first_rate <= last_rate,
        ).x
        counts[:monotonic_count] = np.column_stack([rates, 1 - rates])
    totals = bin_counts.sum(axis=0) + pseudo_counts
    woe: FloatArray = np.log(counts[:, 0] / counts[:, -1]) - np.log(totals[0] / totals[-1])
    return np.where(bin_counts.any(axis=1) & (np.abs(woe) > WOE_TOLERANCE), woe, 0.0)
