"""The class moments of each training set: O(rows · n_features²) time per pass over the rows."""

from collections.abc import Sequence
from copy import replace
from functools import reduce
from typing import Self

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, RowIndices
from mpesr._data.targets import ClassificationDataset
from mpesr._data.training_set import TrainingSet
from mpesr._model_selection import Fold
from mpesr._serialization import Record, array_of, replace_fields, stored
from mpesr.gaussian._model import check_shape

type Moments = _core.gauss.Moments


class MomentsRecord(Record, tag="class_moments"):
    """The stored form of Moments."""

    #: Per class, the total sample weight and the number of rows.
    weights: FloatArray = stored("weights", array_of(np.float64))
    counts: FloatArray = stored("counts", array_of(np.float64))
    #: Of shape (n_classes, n_features).
    means: FloatArray = stored("means", array_of(np.float64, 2))
    #: About the class means, of shape (n_classes, or 1 if pooled, n_features, n_features).
    scatter: FloatArray = stored("scatter", array_of(np.float64, 3))
    #: As in TrainingSet: `weights` and `scatter` use `sample_weight` divided by `weight_scale`.
    weight_scale: float = stored("weight_scale", float, default=1.0)
    has_frequency_weights: bool = stored("has_frequency_weights", bool, default=True)

    @classmethod
    def from_moments(cls, moments: Moments) -> Self:
        means = moments.means.reshape(len(moments.weights), -1)
        scatter = moments.scatter.reshape(-1, means.shape[1], means.shape[1])
        return cls(moments.weights, moments.counts, means, scatter)

    @classmethod
    def from_training_set(cls, moments: Moments, data: TrainingSet) -> Self:
        """Record the `moments` of `data` with the scale of its weights."""
        return replace_fields(
            cls.from_moments(moments),
            weight_scale=float(data.weight_scale),
            has_frequency_weights=bool(data.has_frequency_weights),
        )

    def merge_with(self, other: Self) -> Self:
        """Return the moments of both sets of rows, with weights normalized as in one `fit`."""
        records, scale = (self, other), 1.0
        are_frequencies = self.has_frequency_weights and other.has_frequency_weights
        if not are_frequencies:
            total_weight = sum(each.weight_scale * each.weights.sum() for each in records)
            scale = float(total_weight / (self.counts.sum() + other.counts.sum()))
        moments = merge_moments(
            [each._scale_weights(each.weight_scale / scale) for each in records]
        )
        return replace_fields(
            self.from_moments(moments), weight_scale=scale, has_frequency_weights=are_frequencies
        )

    def _scale_weights(self, factor: float) -> Moments:
        scaled = replace(self, weights=factor * self.weights, scatter=factor * self.scatter)
        return scaled.to_moments()

    def to_moments(self) -> Moments:
        return _core.gauss.Moments(
            self.weights, self.counts, self.means.ravel(), self.scatter.ravel()
        )

    def _validate_fields(self) -> None:
        class_count, feature_count = self.means.shape
        check_shape("weights", self.weights, (class_count,))
        check_shape("counts", self.counts, (class_count,))
        matrix_shape = feature_count, feature_count
        check_shape("scatter", self.scatter, (class_count, *matrix_shape), (1, *matrix_shape))


def merge_moments(parts: Sequence[Moments]) -> Moments:
    return reduce(_core.gauss.Moments.merge_with, parts)


def ensure_moments_memory(
    training_set_count: int, class_count: int, feature_count: int, *, pooled: bool
) -> None:
    """Raise TooLargeError unless the moments and a working copy of each fit in memory."""
    matrix_count = 2 * training_set_count * (1 if pooled else class_count)
    _core.ensure_memory(
        8.0 * matrix_count * feature_count**2,
        f"{matrix_count} covariance matrices of {feature_count} × {feature_count}",
    )


def exclude_fold(test_moments: list[Moments], fold_index: int) -> list[Moments]:
    """Given the moments of each fold's test rows, return those of one fold's training rows."""
    return test_moments[:fold_index] + test_moments[fold_index + 1 :]


def compute_training_moments(
    context: ExecutionContext,
    data: ClassificationDataset,
    rows: RowIndices,
    folds: Sequence[Fold],
    *,
    pooled: bool,
) -> list[list[Moments]]:
    """For `rows` and then each fold's training rows, return the moments of a partition of them.

    If the test rows are disjoint and each fold partitions `rows`, one pass suffices for all folds.
    """
    ensure_moments_memory(len(folds) + 1, data.n_classes, data.matrix.shape[1], pooled=pooled)

    def is_partition(row_lists: Sequence[RowIndices]) -> bool:
        return bool(row_lists) and np.array_equal(np.sort(np.concatenate(row_lists)), rows)

    test_rows = [fold.test for fold in folds]
    is_tested = np.zeros(len(data.labels), bool)
    for test in test_rows:
        is_tested[test] = True
    untested_rows = rows[~is_tested[rows]]
    parts = [*test_rows, untested_rows] if len(untested_rows) else test_rows
    if folds and is_partition(parts) and all(map(is_partition, folds)):
        test_moments = _core.gauss.compute_moments(context, data, parts, pooled)
        return [test_moments, *(exclude_fold(test_moments, index) for index in range(len(folds)))]
    train_rows = [rows, *(fold.train for fold in folds)]
    return [[each] for each in _core.gauss.compute_moments(context, data, train_rows, pooled)]
