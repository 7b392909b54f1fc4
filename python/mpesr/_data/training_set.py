"""The encoded inputs of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mpesr._base.typing import Array, FloatArray, RowIndices
from mpesr._data.schema import FeatureSchema
from mpesr._data.targets import ClassificationDataset
from mpesr._data.weights import compute_effective_row_count, get_weighted_rows


@dataclass(frozen=True, eq=False)
class TrainingSet:
    schema: FeatureSchema
    #: The encoded X, in the type that the family's `_read_features` returns.
    matrix: Any
    #: Indices into `classes`, or float64 values if `classes` is None.
    target: Array
    weights: FloatArray | None
    classes: Array | None = None
    #: A factor for each class's `weights`.
    class_weights: FloatArray | None = None
    #: `weights` is in rows: it is `sample_weight` divided by this. See `compute_weight_scale`.
    weight_scale: float = 1.0
    #: Whether a weight is a count of rows, as opposed to relative.
    has_frequency_weights: bool = True

    @cached_property
    def combined_weights(self) -> FloatArray | None:
        """The product of each row's sample weight and class weight."""
        if self.class_weights is None:
            return self.weights
        factors: FloatArray = self.class_weights[self.target]
        return factors if self.weights is None else factors * self.weights

    @cached_property
    def rows(self) -> RowIndices:
        """The indices of the rows whose combined weight is positive."""
        return get_weighted_rows(len(self.target), self.combined_weights)

    @cached_property
    def effective_row_count(self) -> float:
        """The number of observations, which class weights do not change."""
        total_weight = len(self.rows) if self.weights is None else self.weights[self.rows].sum()
        return compute_effective_row_count(len(self.rows), total_weight)

    def to_classification_dataset(self) -> ClassificationDataset:
        assert self.classes is not None
        return ClassificationDataset(self.matrix, self.target, self.weights, len(self.classes))
