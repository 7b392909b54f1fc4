"""The first pass over the blocks, which finds the classes and draws the sample."""

from typing import Any, NamedTuple

import numpy as np

from mpesr._base.errors import MAX_CLASSES, check_limit
from mpesr._base.typing import Array, FloatArray
from mpesr._data.targets import encode_labels
from mpesr._data.weights import are_frequencies, count_independent_rows
from mpesr._distributed.plan import Block, BlockPlan


def _add_by_label(first: dict[Any, float], second: dict[Any, float]) -> dict[Any, float]:
    return first | {label: first.get(label, 0) + value for label, value in second.items()}


class DatasetSummary(NamedTuple):
    """Class weights, fold totals and sampled rows of one or more blocks."""

    weight_by_label: dict[Any, float]
    fold_row_counts: Array
    fold_weights: Array
    samples: list[Block]
    has_frequency_weights: bool
    #: Regression has the single key None.
    squared_weight_by_label: dict[Any, float]

    @classmethod
    def from_block(
        cls,
        plan: BlockPlan,
        first_row: int,
        X: Array | None,
        y: Array,
        *weights_and_groups: Array | None,
    ) -> DatasetSummary:
        block, row_indices = plan.read_block(
            first_row, np.empty((len(y), 0)) if X is None else X, y, *weights_and_groups
        )
        squares = np.ones(len(row_indices)) if block.weights is None else block.weights**2
        weight_by_label, squared_weight_by_label = {}, {None: float(squares.sum())}
        if plan.has_classes:
            classes, labels = encode_labels(y, len(y))
            labels = labels[row_indices - first_row]
            totals = (np.bincount(labels, each, len(classes)) for each in (block.weights, squares))
            weight_by_label, squared_weight_by_label = (
                dict(zip(classes.tolist(), each.tolist(), strict=True)) for each in totals
            )
        row_counts = np.bincount(block.fold_indices, minlength=plan.n_folds)
        weights = np.bincount(block.fold_indices, block.weights, plan.n_folds)
        return cls(
            weight_by_label,
            row_counts,
            weights,
            [block.take_rows(plan.select_sample_rows(row_indices))],
            are_frequencies(block.weights),
            squared_weight_by_label,
        )

    def merge_with(self, other: DatasetSummary) -> DatasetSummary:
        weight_by_label = _add_by_label(self.weight_by_label, other.weight_by_label)
        check_limit("classes in y", len(weight_by_label), MAX_CLASSES, "; is y a row identifier?")
        row_counts, weights = (
            self.fold_row_counts + other.fold_row_counts,
            self.fold_weights + other.fold_weights,
        )
        return DatasetSummary(
            weight_by_label,
            row_counts,
            weights,
            self.samples + other.samples,
            self.has_frequency_weights and other.has_frequency_weights,
            _add_by_label(self.squared_weight_by_label, other.squared_weight_by_label),
        )

    def count_independent_rows(self) -> float:
        """Return the effective sample size of the rarest class, or of all rows in regression."""
        weights = self.weight_by_label or {None: float(self.fold_weights.sum())}
        squares = [self.squared_weight_by_label[label] for label in weights]
        return count_independent_rows(np.array([*weights.values()], float), np.array(squares))

    def compute_class_totals(self, dtype: np.dtype[Any]) -> tuple[Array, FloatArray]:
        """Return the sorted classes and the total weight of each."""
        labels = np.array(list(self.weight_by_label), dtype)
        classes, class_indices = encode_labels(labels, len(labels))
        totals = np.bincount(class_indices, list(self.weight_by_label.values()))
        return classes, totals.astype(float)

    def concatenate_samples(self) -> Block:
        fields: list[Any] = [
            None if arrays[0] is None else np.concatenate(arrays)
            for arrays in zip(*self.samples, strict=True)
        ]
        return Block(*fields)
