"""The call to the kernel that grows or searches trees on all rows, and on each fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import BoolArray, FloatArray, RowIndices
from mpesr._data.schema import FeatureSchema
from mpesr._data.training_set import TrainingSet
from mpesr.tree._decision_tree import DecisionTree
from mpesr.tree._lookahead import Search
from mpesr.tree._predictive_tree import TreeComponents
from mpesr.tree._splits import Splits
from mpesr.tree._statistics import convert_statistics
from mpesr.tree._tasks import Task, ValidationLoss


class GrowthOptions(NamedTuple):
    """An estimator's checked parameters."""

    task: Task
    loss: ValidationLoss
    #: The smoothing strengths among which the folds select. Without folds, the first is used.
    strengths: tuple[float, ...]
    max_depth: int
    min_samples_leaf: int
    #: Raises `min_samples_leaf` to this fraction of a tree's training rows.
    min_leaf_fraction: float
    discount_all_categorical: bool
    #: Growth may omit the nodes that no optimal pruning of at most this many leaves contains.
    max_leaves: int
    #: The smoothing strengths under which those prunings must be preserved.
    bound_strengths: tuple[float, ...]
    search: Search = "greedy"


class RowSubset(NamedTuple):
    rows: RowIndices
    #: A factor for each class's sample weights.
    class_weight: FloatArray | None


class WeightedFold(NamedTuple):
    train: RowSubset
    test: RowSubset


def _get_kind_mask(schema: FeatureSchema, kinds: tuple[str, ...]) -> BoolArray:
    mask = np.zeros(schema.n_features, bool)
    mask[[index for index, feature in schema.typed_features.items() if feature.kind in kinds]] = (
        True
    )
    return mask


def grow_trees(
    data: TrainingSet,
    rows: RowIndices,
    folds: Sequence[WeightedFold],
    options: GrowthOptions,
    context: ExecutionContext,
) -> tuple[list[DecisionTree], list[list[_core.tree.PruningFrontier]]]:
    """Return the unpruned trees of `rows`, and the frontiers of each fold's trees.

    The greedy search gives exactly one tree per training set.
    """
    with data.schema.label_errors():
        result = _core.tree.fit_trees(
            context,
            data.matrix,
            data.target,
            options=options,
            is_categorical=data.schema.get_categorical_mask(),
            is_temporal=_get_kind_mask(data.schema, ("date", "duration", "time")),
            is_ordinal=_get_kind_mask(data.schema, ("ordered",)),
            sample_weight=data.weights,
            has_frequency_weights=data.has_frequency_weights,
            train=RowSubset(rows, data.class_weights),
            folds=folds,
        )
    return [_convert_tree(tree, data, options.task) for tree in result.trees], result.fold_frontiers


def _convert_tree(tree: _core.tree.FittedTree, data: TrainingSet, task: Task) -> DecisionTree:
    splits, statistics = Splits.from_kernel(tree.splits), convert_statistics(tree.statistics)
    components = TreeComponents(
        tree.left, tree.right, splits, statistics, task, data.schema, data.classes
    )
    return DecisionTree._from_components(components, tree.risks, tree.smoothing)
