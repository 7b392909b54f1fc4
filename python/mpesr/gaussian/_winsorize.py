"""Limits the influence of extreme values on class moments.

The quantiles cost one sort of at most `MAX_SAMPLE_ROWS` rows. X is copied only if a value changes.
"""

from typing import NamedTuple

import numpy as np

from mpesr._base.typing import Array, FloatArray, Matrix, RowIndices
from mpesr._data.targets import ClassificationDataset

#: Quantiles and calibrations use at most about this many rows, as the "sample" objective does.
MAX_SAMPLE_ROWS = 2**15
#: The sample is copied in blocks of columns with about this many values, to bound its memory.
BLOCK_VALUES = 2**14
#: One cache line of a row-major float32 table.
MIN_BLOCK_COLUMNS = 16
#: The fraction of each class's weight, and at least one row, that is outside each quantile.
TAIL_FRACTION = 0.01
#: A class of fewer rows has no tails: all its values are within the quantiles.
MIN_TRIMMED_ROWS = 10
#: A value is extreme beyond this multiple of the range between the quantiles. For a normal
#: distribution that is 16 standard deviations from the mean.
THRESHOLD_RANGES = 3.0
#: Larger values are kept, so that the moments report them as too large to square.
MAX_REPLACED_MAGNITUDE = np.float64(1e145)


class ColumnLimits(NamedTuple):
    """Per column, the minimum lower quantile and the maximum upper quantile over the classes."""

    lower: FloatArray
    upper: FloatArray

    def clip_rows(self, data: ClassificationDataset) -> ClassificationDataset:
        """Return `data` with each extreme value replaced by the nearer quantile."""
        matrix: Matrix = data.matrix
        with np.errstate(over="ignore"):
            margins = THRESHOLD_RANGES * (self.upper - self.lower)
            # Equal quantiles, as in a rare indicator, give no scale to compare a value with.
            margins[margins == 0] = np.inf
            minima, maxima = self.lower - margins, self.upper + margins
        has_extremes = (matrix.min(axis=0) < minima) | (matrix.max(axis=0) > maxima)
        if not has_extremes.any():
            return data
        matrix = matrix.copy(order="K")
        for column in np.flatnonzero(has_extremes):
            values = matrix[:, column]
            is_extreme = (values < minima[column]) | (values > maxima[column])
            is_extreme &= np.abs(values) < MAX_REPLACED_MAGNITUDE
            values[is_extreme] = values[is_extreme].clip(self.lower[column], self.upper[column])
        return data._replace(matrix=matrix)


def subsample_rows(rows: RowIndices, fraction: float) -> RowIndices:
    """Return a reproducible random `fraction` of `rows`; a stride could match a period in y."""
    if fraction >= 1:
        return rows
    count = int(np.ceil(fraction * len(rows)))
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def _compute_lower_quantiles(values: Array, weights: FloatArray, tail_weight: float) -> Array:
    """Return each column's least value whose cumulative weight exceeds `tail_weight`."""
    if np.all(weights == 1):
        quantiles: Array = np.partition(values, int(tail_weight), axis=0)[int(tail_weight)]
        return quantiles
    order, columns = np.argsort(values, axis=0), np.arange(values.shape[1])
    # The tolerance makes ties independent of the rounding of normalized weights.
    positions = np.argmax(weights[order].cumsum(axis=0) > tail_weight * (1 + 1e-9), axis=0)
    return np.asarray(values[order[positions, columns], columns])


def compute_column_limits(data: ClassificationDataset, rows: RowIndices) -> ColumnLimits:
    """Quantiles are per class, so that the values of a rare, distant class are not extreme."""
    lower, upper = np.full((2, data.matrix.shape[1]), [[np.inf], [-np.inf]])
    labels = data.labels[rows]
    counts = np.bincount(labels)
    counts = counts[counts > 0]
    for class_rows in np.split(rows[np.argsort(labels, kind="stable")], counts.cumsum()[:-1]):
        sample = subsample_rows(class_rows, MAX_SAMPLE_ROWS / len(counts) / len(class_rows))
        weights = np.ones(len(sample)) if data.weights is None else data.weights[sample]
        total = weights.sum()
        tail_weight = max(1.0, TAIL_FRACTION * total) if total >= MIN_TRIMMED_ROWS else 0.0
        width = max(MIN_BLOCK_COLUMNS, BLOCK_VALUES // len(sample))
        for start in range(0, len(lower), width):
            block = slice(start, start + width)
            values = data.matrix[sample, block]
            class_lower = _compute_lower_quantiles(values, weights, tail_weight)
            class_upper = -_compute_lower_quantiles(-values, weights, tail_weight)
            lower[block] = np.minimum(lower[block], class_lower)
            upper[block] = np.maximum(upper[block], class_upper)
    return ColumnLimits(lower, upper)
