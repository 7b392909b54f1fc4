"""Growth, pruning and prediction for binary trees.

A tree is a set of arrays with one entry per node. Node 0 is the root; `left` and `right` hold child
indices, or -1 at a leaf. Arrays are C-contiguous. Rust reads protocol arguments by attribute, and
result classes cannot be pickled. Loss sums have shape (n, 4); see `_model_selection.losses`.
"""

from collections.abc import Sequence
from typing import Literal, Protocol, Self, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import Array, BoolArray, FloatArray, IntArray, RowIndices
from mpesr._data.schema import TreeMatrix

__all__ = [
    "ClassStatistics",
    "DecisionPaths",
    "FittedTree",
    "FittedTrees",
    "NodeEstimates",
    "NodeRisks",
    "PrunedNodes",
    "Pruner",
    "PruningFrontier",
    "PruningPath",
    "RegressionStatistics",
    "Splits",
    "TreePredictor",
    "compute_contributions",
    "compute_depths",
    "compute_feature_importances",
    "compute_forest_losses",
    "compute_node_losses",
    "compute_node_risks",
    "compute_node_statistics",
    "compute_smoothed_risks",
    "estimate_nodes",
    "fit_trees",
    "list_paths",
    "merge_node_statistics",
    "select_smoothing",
]

@type_check_only
class ClassificationTaskLike(Protocol):
    """Classification: `y` holds uint16 class indices."""

    @property
    def criterion(self) -> Literal["gini", "entropy"]: ...
    @property
    def risk(self) -> Literal["error", "gini", "entropy", "error+brier", "error+log_loss"]: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def loss_matrix(self) -> FloatArray | None:
        """Shape (n_classes, n_classes), indexed by (true, predicted). None is the 0-1 loss."""

@type_check_only
class RegressionTaskLike(Protocol):
    """Regression: `y` holds float64 values. The `criterion` distinguishes the two tasks."""

    @property
    def criterion(self) -> Literal["squared_error", "poisson"]: ...

@type_check_only
class ClassStatisticsLike(Protocol):
    @property
    def n_rows(self) -> IntArray: ...
    @property
    def class_weights(self) -> FloatArray:
        """Shape (n_nodes, n_classes), in the unit of the sample weights."""

@type_check_only
class RegressionStatisticsLike(Protocol):
    @property
    def n_rows(self) -> IntArray: ...
    @property
    def weight(self) -> FloatArray: ...
    @property
    def mean(self) -> FloatArray: ...
    @property
    def deviance(self) -> FloatArray:
        """The weighted sum of the criterion's deviance from `mean` over each node's rows."""

@type_check_only
class FoldStatisticsLike(Protocol):
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...
    @property
    def train(self) -> _Statistics: ...
    @property
    def test(self) -> _Statistics: ...

@type_check_only
class GrowthOptionsLike(Protocol):
    @property
    def task(self) -> _Task: ...
    @property
    def loss(self) -> _Loss: ...
    @property
    def strengths(self) -> Sequence[float]:
        """The smoothing strengths among which the folds select. Without folds, the first."""
    @property
    def max_depth(self) -> int: ...
    @property
    def min_samples_leaf(self) -> int: ...
    @property
    def min_leaf_fraction(self) -> float:
        """Raises `min_samples_leaf` to this fraction of a tree's training rows."""
    @property
    def discount_all_categorical(self) -> bool:
        """Whether every categorical gain is discounted for chance, at any cardinality."""
    @property
    def max_leaves(self) -> int:
        """Growth may omit the nodes that no optimal pruning within this size contains."""
    @property
    def bound_strengths(self) -> Sequence[float]:
        """The smoothing strengths under which those prunings must be preserved."""
    @property
    def search(self) -> Literal["greedy", "lookahead", "thorough"]:
        """Other than "greedy", it finds trees up to `max_leaves`, under the first strength."""

@type_check_only
class SplitsLike(Protocol):
    """The arrays of `Splits` that prediction reads."""

    @property
    def split_kind(self) -> NDArray[np.int8]: ...
    @property
    def feature(self) -> IntArray: ...
    @property
    def threshold(self) -> FloatArray: ...
    @property
    def missing_left(self) -> BoolArray: ...
    @property
    def n_categories(self) -> IntArray: ...
    @property
    def categories(self) -> RowIndices: ...

@type_check_only
class WeightedTreeLike(Protocol):
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...
    @property
    def splits(self) -> SplitsLike: ...
    @property
    def weight(self) -> FloatArray: ...

@type_check_only
class RowSubsetLike(Protocol):
    @property
    def rows(self) -> RowIndices:
        """Indices of rows with positive weight."""
    @property
    def class_weight(self) -> FloatArray | None:
        """Shape (n_classes,): multiplies `sample_weight`."""

@type_check_only
class FoldLike(Protocol):
    @property
    def train(self) -> RowSubsetLike: ...
    @property
    def test(self) -> RowSubsetLike: ...

@type_check_only
class ForestMemberLike(Protocol):
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...
    @property
    def first_alpha_index(self) -> IntArray:
        """The first alpha index at which each node is split; at least that of its parent."""
    @property
    def value(self) -> FloatArray:
        """Shape (n_nodes, n_classes) of probabilities, or (n_nodes,) of means."""
    @property
    def leaves(self) -> IntArray:
        """The leaf index of each validation row."""

type _Task = ClassificationTaskLike | RegressionTaskLike
type _Statistics = ClassStatisticsLike | RegressionStatisticsLike
type _Loss = Literal[
    "error", "log_loss", "brier", "error+brier", "error+log_loss", "squared_error", "poisson"
]

@final
class Splits:
    @property
    def split_kind(self) -> NDArray[np.int8]:
        """-1 leaf, 0 threshold, 1 categories, 2 missing-only (non-missing values go left)."""
    @property
    def feature(self) -> IntArray:
        """-1 at a leaf."""
    @property
    def threshold(self) -> FloatArray:
        """Values <= threshold go left. NaN for kinds -1 and 1; infinity for kind 2."""
    @property
    def neighbors(self) -> FloatArray:
        """Shape (n_nodes, 2): the training values on either side of the threshold."""
    @property
    def missing_left(self) -> BoolArray: ...
    @property
    def saw_missing(self) -> BoolArray:
        """Whether `missing_left` was learned from rows with a missing value."""
    @property
    def n_categories(self) -> IntArray:
        """The number of entries of `categories` that belong to each node."""
    @property
    def categories(self) -> RowIndices:
        """The sorted category codes that go left, concatenated in node order."""

@final
class ClassStatistics:
    @property
    def n_rows(self) -> IntArray: ...
    @property
    def class_weights(self) -> FloatArray: ...

@final
class RegressionStatistics:
    @property
    def n_rows(self) -> IntArray: ...
    @property
    def weight(self) -> FloatArray: ...
    @property
    def mean(self) -> FloatArray: ...
    @property
    def deviance(self) -> FloatArray: ...

@final
class NodeRisks:
    @property
    def risk(self) -> FloatArray:
        """Each node's risk as a leaf; `risk / scale` is per unit of training weight."""
    @property
    def scale(self) -> float: ...
    @property
    def impurity(self) -> FloatArray:
        """The split criterion times the node's fraction of the root's weight."""

@final
class NodeEstimates:
    @property
    def value(self) -> FloatArray:
        """Shape (n_nodes, n_classes) of probabilities, or (n_nodes,) of means."""
    @property
    def predicted_class(self) -> IntArray | None:
        """The class index of minimum expected loss; None for regression."""

@final
class FittedTree:
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...
    @property
    def splits(self) -> Splits: ...
    @property
    def statistics(self) -> ClassStatistics | RegressionStatistics: ...
    @property
    def risks(self) -> NodeRisks: ...
    @property
    def smoothing(self) -> float: ...

@final
class FittedTrees:
    @property
    def trees(self) -> list[FittedTree]: ...
    @property
    def fold_frontiers(self) -> list[list[PruningFrontier]]:
        """For each tree of each fold, the training risks and the test rows' loss sums."""

@final
class PrunedNodes:
    @property
    def node_indices(self) -> IntArray:
        """The index, in the unpruned tree, of each remaining node."""
    @property
    def left(self) -> IntArray: ...
    @property
    def right(self) -> IntArray: ...

@final
class PruningPath:
    @property
    def alphas(self) -> FloatArray: ...
    @property
    def n_leaves(self) -> IntArray: ...
    @property
    def risk(self) -> FloatArray: ...

@final
class PruningFrontier:
    @property
    def risk(self) -> FloatArray:
        """The minimum risk within 1, 2, ... leaves, divided by `scale`."""
    @property
    def losses(self) -> FloatArray:
        """The loss sums of each size that lowers the risk; no rows without `node_losses`."""

@final
class Pruner:
    def __new__(cls, left: IntArray, right: IntArray, risk: FloatArray, scale: float) -> Self: ...
    def prune_at_alpha(self, alpha: float) -> PrunedNodes: ...
    def prune_to_size(self, context: ExecutionContext, max_leaves: int) -> PrunedNodes: ...
    def prune_by_mask(self, keep_split: BoolArray) -> PrunedNodes: ...
    def compute_priorities(self, salt: int) -> FloatArray: ...
    def compute_path(self) -> PruningPath: ...
    def compute_frontier(
        self, context: ExecutionContext, max_leaves: int, node_losses: FloatArray | None = None
    ) -> PruningFrontier: ...

@final
class TreePredictor:
    def __new__(cls, left: IntArray, right: IntArray, splits: SplitsLike) -> Self: ...
    def find_leaves(self, context: ExecutionContext, x: TreeMatrix) -> IntArray:
        """Return each row's leaf index, with shape (n_rows,)."""
    def predict_values(
        self, context: ExecutionContext, x: TreeMatrix, value: FloatArray
    ) -> FloatArray:
        """Return `value[find_leaves(x)]`, for a two-dimensional `value`."""

def fit_trees(
    context: ExecutionContext,
    x: TreeMatrix,
    y: Array,
    *,
    options: GrowthOptionsLike,
    is_categorical: BoolArray,
    is_temporal: BoolArray,
    is_ordinal: BoolArray,
    sample_weight: FloatArray | None,
    has_frequency_weights: bool,
    train: RowSubsetLike,
    folds: Sequence[FoldLike],
) -> FittedTrees:
    """Grow or search trees on `train`, and on each fold."""

def compute_node_statistics(
    context: ExecutionContext,
    left: IntArray,
    right: IntArray,
    leaves: IntArray,
    y: Array,
    *,
    task: _Task,
    sample_weight: FloatArray | None,
    frequencies: FloatArray | None,
) -> ClassStatistics | RegressionStatistics:
    """Aggregate rows, given their leaf indices, in every node. Rows of weight 0 are skipped."""

def merge_node_statistics(
    task: _Task, first: _Statistics, second: _Statistics
) -> ClassStatistics | RegressionStatistics:
    """Combine the statistics of two disjoint sets of rows in the same tree."""

def compute_node_risks(task: _Task, statistics: _Statistics) -> NodeRisks: ...
def compute_smoothed_risks(
    left: IntArray, right: IntArray, *, task: _Task, statistics: _Statistics, smoothing: float
) -> NodeRisks:
    """Return the risks of the estimates that `estimate_nodes` gives."""

def estimate_nodes(
    left: IntArray, right: IntArray, *, task: _Task, statistics: _Statistics, smoothing: float
) -> NodeEstimates:
    """Pull each node's estimate towards its parent's by `smoothing` rows of mean weight."""

def select_smoothing(
    task: _Task, folds: Sequence[FoldStatisticsLike], strengths: Sequence[float]
) -> float:
    """Return the strength whose prunings attain the least risk on the folds' test rows."""

def compute_node_losses(
    context: ExecutionContext,
    left: IntArray,
    right: IntArray,
    leaves: IntArray,
    y: Array,
    *,
    task: _Task,
    loss: _Loss,
    sample_weight: FloatArray | None,
    value: FloatArray,
    predicted_class: IntArray | None,
) -> FloatArray:
    """Return the loss sums that each node would have as a leaf. "error" uses the loss matrix."""

def compute_forest_losses(
    context: ExecutionContext,
    members: Sequence[ForestMemberLike],
    y: Array,
    *,
    task: _Task,
    loss: _Loss,
    sample_weight: FloatArray,
    tree_counts: list[int],
    n_alphas: int,
) -> FloatArray:
    """Return the loss sums of each (tree count, alpha index) pair, in row-major order."""

def compute_contributions(
    context: ExecutionContext,
    x: TreeMatrix,
    tree: WeightedTreeLike,
    value: FloatArray,
    points: FloatArray,
    weights: FloatArray,
) -> FloatArray:
    """Return Shapley values of shape (n_rows, (n_columns + 1) * width), given a rule on [0, 1]."""

@final
class DecisionPaths:
    nodes: NDArray[np.int32]
    starts: NDArray[np.int32]

def list_paths(
    context: ExecutionContext, left: IntArray, right: IntArray, leaves: IntArray
) -> DecisionPaths: ...
def compute_depths(left: IntArray, right: IntArray) -> IntArray: ...
def compute_feature_importances(
    left: IntArray, right: IntArray, feature: IntArray, impurity: FloatArray, n_features: int
) -> FloatArray: ...
