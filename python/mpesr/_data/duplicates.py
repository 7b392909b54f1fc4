"""Detection of repeated rows, and of frequency tables. O(values + rows · log rows).

Copies of a continuous row are one observation, and leak if they are in different folds. In a
frequency table they are independent observations, and one fold must not get them all.
"""

from typing import NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, FloatArray, IntArray, Matrix
from mpesr._data.table import SparseRows, convert_to_matrix
from mpesr._data.training_set import TrainingSet

#: A column with more distinct values than this, and than half the distinct rows, is continuous.
MAX_DISCRETE_VALUES = 32
#: The distinct rows of a frequency table fill at least this fraction of the grid of its values.
MIN_GRID_FILL = 0.2
#: A table of at most MAX_DISCRETE_VALUES distinct rows is a frequency table, whatever its grid, if
#: the rows are repeated this often on average. Its columns may then all encode one category.
MIN_MEAN_COPIES = 8
#: So is a table of categories in which this fraction of the distinct rows repeat the X of another
#: with a different target. A few labelling errors stay below it.
MIN_CONFLICT_FRACTION = 0.05
#: Odd, so that multiplication is a bijection of 64-bit integers.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class DistinctRows(NamedTuple):
    """Indices are positions in `TrainingSet.rows`."""

    #: The first occurrence of each distinct (X, y) row, in increasing order.
    first_indices: IntArray
    #: For each row, an index into `first_indices`.
    codes: IntArray


def _flatten_features(matrix: Array | SparseRows) -> Matrix | SparseRows:
    if isinstance(matrix, SparseRows):
        return matrix
    return convert_to_matrix(matrix.reshape(len(matrix), -1))


def _hash_features(matrix: Matrix | SparseRows) -> Array:
    if not isinstance(matrix, SparseRows):
        return _core.hash_rows(get_context(), matrix)
    entries = _core.hash_rows(get_context(), np.column_stack([matrix.values, matrix.indices]))
    sums = np.r_[np.uint64(0), np.cumsum(entries * (matrix.values != 0))]
    return np.diff(sums[matrix.starts])


def find_distinct_rows(data: TrainingSet) -> DistinctRows:
    """Compare rows by a 64-bit hash. A collision only puts two rows in the same fold."""
    target_hashes = _core.hash_rows(get_context(), data.target.astype(float)[:, None])
    target_hashes *= HASH_MULTIPLIER
    hashes = _hash_features(_flatten_features(data.matrix))
    hashes += target_hashes
    if len(data.rows) < len(hashes):
        hashes = hashes[data.rows]
    sorted_hashes = np.sort(hashes)
    is_run_start = sorted_hashes[1:] != sorted_hashes[:-1]
    if is_run_start.all():
        indices = np.arange(len(hashes))
        return DistinctRows(indices, indices)
    # np.unique would find first occurrences with a stable sort, which is not vectorized.
    order, run_starts = np.argsort(hashes), np.flatnonzero(np.r_[True, is_run_start])
    run_first_indices = np.minimum.reduceat(order, run_starts)
    is_first = np.zeros(len(hashes), bool)
    is_first[run_first_indices] = True
    run_codes = np.cumsum(is_first)[run_first_indices] - 1
    codes = np.empty(len(hashes), np.int64)
    codes[order] = np.repeat(run_codes, np.diff(run_starts, append=len(hashes)))
    return DistinctRows(np.flatnonzero(is_first), codes)


def _count_values(values: FloatArray, row_count: int) -> IntArray:
    """Return the count of each distinct value. Rows beyond `values` hold zero."""
    counts = np.unique(values[values != 0], return_counts=True)[1]
    zero_count = row_count - counts.sum()
    return np.append(counts, zero_count) if zero_count else counts


def is_frequency_table(data: TrainingSet, distinct: DistinctRows) -> bool:
    """Return whether the rows are repeated, and are cells of a small grid of discrete values."""
    row_count = len(distinct.first_indices)
    if data.effective_row_count < row_count + 0.5:
        return False
    rows = data.rows[distinct.first_indices]
    if row_count <= MAX_DISCRETE_VALUES and data.effective_row_count >= MIN_MEAN_COPIES * row_count:
        return True
    max_values = max(MAX_DISCRETE_VALUES, row_count / 2)
    if data.classes is None and len(np.unique(data.target[rows])) > max_values:
        return False
    matrix = _flatten_features(data.matrix)
    if data.schema.get_categorical_mask().all():
        # Copies have the same target, so equal X with different targets are separate observations.
        feature_count = len(np.unique(_hash_features(matrix)[rows]))
        if row_count - feature_count >= MIN_CONFLICT_FRACTION * row_count:
            return True
    if isinstance(matrix, SparseRows):
        by_column = matrix.to_scipy()[rows].tocsc()
        columns = iter(np.split(by_column.data, by_column.indptr[1:-1]))
    else:
        columns = (matrix[rows, index] for index in range(matrix.shape[1]))
    # A column's size in the grid is its perplexity, so that one-hot columns count as one.
    log_grid_size = 0.0
    for values in columns:
        fractions = _count_values(values, row_count) / row_count
        log_grid_size -= fractions @ np.log(fractions)
        if len(fractions) > max_values or log_grid_size > np.log(row_count / MIN_GRID_FILL):
            return False
    return True
