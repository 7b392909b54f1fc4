"""The split of each node of a decision tree. Selecting nodes is O(nodes + their categories)."""

from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mpesr import _core
from mpesr._base.typing import Array, BoolArray, FloatArray, IntArray, RowIndices
from mpesr._serialization import Record, array_of, replace_fields, stored
from mpesr.tree._tree import check_shapes


class SplitKind(IntEnum):
    """The values of `DecisionTree.split_kind`. At any split, `missing_left` routes missing values.

    Attributes
    ----------
    LEAF
        The node has no split.
    THRESHOLD
        A value goes left if it is <= `threshold`.
    CATEGORIES
        A value goes left if it is in `left_categories(node)`.
    MISSING
        Every value that is not missing goes left.

    Examples
    --------
    >>> tree = mpesr.PrunedTreeClassifier(2).fit([[0], [1]], [0, 1]).tree_
    >>> mpesr.tree.SplitKind(tree.split_kind[0])
    <SplitKind.THRESHOLD: 0>
    """

    LEAF = -1
    THRESHOLD = 0
    CATEGORIES = 1
    MISSING = 2


class CategorySets(Record, tag="category_sets"):
    """The category codes that go left at each node."""

    #: The number of codes of each node.
    counts: IntArray = stored("counts", array_of(np.int64))
    #: Sorted within a node, and concatenated in node order.
    codes: RowIndices = stored("codes", array_of(np.uint32))

    @cached_property
    def _ends(self) -> IntArray:
        return np.cumsum(self.counts)

    def get_codes(self, node: int) -> RowIndices:
        return self.codes[self._ends[node] - self.counts[node] : self._ends[node]]

    def take_nodes(self, indices: IntArray, is_leaf: BoolArray) -> CategorySets | None:
        counts = np.where(is_leaf, 0, self.counts[indices])
        offsets = np.repeat(self._ends[indices] - np.cumsum(counts), counts)
        return create_category_sets(counts, self.codes[offsets + np.arange(len(offsets))])


def create_category_sets(counts: IntArray, codes: RowIndices) -> CategorySets | None:
    """Return None if there are no codes, so that a tree on numbers stores neither array."""
    return CategorySets(counts, codes) if len(codes) else None


class Splits(Record, tag="splits"):
    """Arrays with one entry per node."""

    split_kind: NDArray[np.int8] = stored("split_kind", array_of(np.int8))
    feature: IntArray = stored("feature", array_of(np.int64))
    threshold: FloatArray = stored("threshold", array_of(np.float64))
    missing_left: BoolArray = stored("missing_left", array_of(np.bool_))
    #: Whether `missing_left` was learned from rows with a missing value.
    saw_missing: BoolArray = stored("saw_missing", array_of(np.bool_))
    category_sets: CategorySets | None = stored("category_sets", CategorySets, None)
    #: Of shape (n_nodes, 2): the training values on either side of the threshold, which the export
    #: to scikit-learn needs. Compaction replaces them by `float32_thresholds`.
    neighbors: FloatArray | None = stored("neighbors", array_of(np.float64, 2), None)
    #: See `sklearn.exporter.compute_float32_thresholds`.
    float32_thresholds: FloatArray | None = stored(
        "float32_thresholds", array_of(np.float64), None, default=None
    )

    @classmethod
    def from_kernel(cls, result: _core.tree.Splits) -> Self:
        return cls(
            result.split_kind,
            result.feature,
            result.threshold,
            result.missing_left,
            result.saw_missing,
            create_category_sets(result.n_categories, result.categories),
            result.neighbors,
        )

    @property
    def n_categories(self) -> IntArray:
        sets = self.category_sets
        return np.zeros(len(self.feature), np.int64) if sets is None else sets.counts

    @property
    def categories(self) -> RowIndices:
        return np.empty(0, np.uint32) if self.category_sets is None else self.category_sets.codes

    def get_left_codes(self, node: int) -> list[int]:
        return [] if self.category_sets is None else self.category_sets.get_codes(node).tolist()

    def take_nodes(self, indices: IntArray, is_leaf: BoolArray) -> Self:
        """Return the splits at `indices`, cleared where `is_leaf` is true."""

        def take_values(values: Array, leaf_value: object) -> Array:
            result: Array = values.take(indices, axis=0)
            result[is_leaf] = leaf_value
            return result

        sets, float32 = self.category_sets, self.float32_thresholds
        return replace_fields(
            self,
            split_kind=take_values(self.split_kind, SplitKind.LEAF.value),
            feature=take_values(self.feature, -1),
            threshold=take_values(self.threshold, np.nan),
            missing_left=take_values(self.missing_left, False),
            saw_missing=take_values(self.saw_missing, False),
            category_sets=None if sets is None else sets.take_nodes(indices, is_leaf),
            neighbors=None if self.neighbors is None else take_values(self.neighbors, np.nan),
            float32_thresholds=None if float32 is None else take_values(float32, np.nan),
        )

    def _validate_fields(self) -> None:
        """Check the arrays that the constructor of TreePredictor does not read."""
        shape = self.feature.shape
        if (self.neighbors is None) == (self.float32_thresholds is None):
            raise ValueError("the splits must have either neighbors or float32_thresholds")
        check_shapes(
            shape, saw_missing=self.saw_missing, float32_thresholds=self.float32_thresholds
        )
        check_shapes((*shape, 2), neighbors=self.neighbors)
