"""Selects the rows of positive weight, and computes effective sample sizes. O(rows)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mpesr._base.typing import FloatArray, RowIndices


def get_weighted_rows(row_count: int, weights: FloatArray | None) -> RowIndices:
    """Return the indices of the rows with a positive weight."""
    rows = np.arange(row_count, dtype=np.uint32)
    return rows if weights is None else rows[weights > 0]


def compute_effective_row_count(row_count: float, total_weight: float) -> float:
    """Return the sample size that standard errors and priors use: the larger of the arguments."""
    return float(max(row_count, total_weight))


def count_independent_rows(weight_sums: FloatArray, squared_weight_sums: FloatArray) -> float:
    """Return the minimum over the nonempty classes of Kish's effective sample size."""
    is_nonempty = weight_sums > 0
    sums, squares = weight_sums[is_nonempty], squared_weight_sums[is_nonempty]
    # The squares of tiny weights underflow; such a class counts as 0 rows.
    return float((sums**2 / np.where(squares > 0, squares, np.inf)).min())


def are_frequencies(weights: FloatArray | None) -> bool:
    """Return whether the weights are row counts. Above 2**53 every float is a whole number."""
    return weights is None or bool(np.all((weights == np.rint(weights)) & (weights < 2**53)))


def compute_weight_scale(weights: FloatArray | None) -> float:
    """Return the weight of one row: 1 for frequencies, and otherwise the mean positive weight."""
    if weights is None or are_frequencies(weights):
        return 1.0
    return float(weights.sum() / np.count_nonzero(weights))


class ValidationTotals(NamedTuple):
    """The test rows of the folds."""

    #: Including class weights.
    fold_weights: FloatArray
    #: The effective count of the distinct rows, which class weights do not change.
    row_count: float
    #: The mean number of folds that test a row.
    repeat_count: float = 1.0

    @property
    def weight(self) -> float:
        return float(self.fold_weights.sum())

    @classmethod
    def from_rows(
        cls,
        test_rows: Sequence[RowIndices],
        weights: FloatArray | None,
        combined_weights: FloatArray | None,
    ) -> Self:
        rows = np.concatenate(test_rows)
        is_tested = np.zeros(rows.max() + 1, bool)
        is_tested[rows] = True
        distinct_count = int(np.count_nonzero(is_tested))
        total_weight = (
            distinct_count if weights is None else weights[: len(is_tested)][is_tested].sum()
        )
        fold_weights = [
            len(test) if combined_weights is None else combined_weights[test].sum()
            for test in test_rows
        ]
        row_count = compute_effective_row_count(distinct_count, total_weight)
        return cls(np.array(fold_weights, float), row_count, len(rows) / distinct_count)
