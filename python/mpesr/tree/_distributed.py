"""Trees on Dask: grown on a sample, with statistics and validation losses from every row.

One pass over the blocks computes the node statistics, which select the smoothing strength, and
another the validation losses.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.parameters import UNLIMITED
from mpesr._base.typing import FloatArray, IntArray
from mpesr._data.training_set import TrainingSet
from mpesr._distributed.dataset import WORKER_CONTEXT, DistributedDataset
from mpesr._distributed.plan import Block
from mpesr.tree._decision_tree import DecisionTree
from mpesr.tree._growth import GrowthOptions, grow_trees
from mpesr.tree._smoothing import replace_estimates
from mpesr.tree._statistics import NodeStatistics, convert_statistics
from mpesr.tree._tasks import RegressionTask, Task

#: The fold index of the tree that is trained on all folds.
NO_FOLD = -1


class _FoldStatistics(NamedTuple):
    left: IntArray
    right: IntArray
    train: NodeStatistics
    test: NodeStatistics


class _FoldTrees(NamedTuple):
    """What a worker needs to summarize a block."""

    #: By the index of the fold that the tree is not trained on.
    trees: dict[int, DecisionTree]
    options: GrowthOptions
    class_weights: FloatArray | None
    has_frequency_weights: bool

    def _compute_weights(self, block: Block) -> FloatArray:
        weights = np.ones(len(block.X)) if block.weights is None else block.weights
        return weights if self.class_weights is None else weights * self.class_weights[block.target]

    def compute_statistics(self, block: Block) -> list[NodeStatistics]:
        """Return for each tree the statistics of its training rows, and then of its test rows."""
        matrix, weights = (
            self.trees[NO_FOLD].schema.encode_matrix(block.X),
            self._compute_weights(block),
        )
        if isinstance(self.options.task, RegressionTask):
            self.options.task.check_targets(block.target)
        statistics = []
        for fold, tree in self.trees.items():
            leaves = tree._find_leaves(matrix, WORKER_CONTEXT)
            is_held_out = block.fold_indices == np.int16(fold)
            for mask in (~is_held_out, is_held_out):
                result = _core.tree.compute_node_statistics(
                    WORKER_CONTEXT,
                    tree.left,
                    tree.right,
                    leaves,
                    block.target,
                    task=self.options.task,
                    sample_weight=weights * mask,
                    frequencies=block.weights if self.has_frequency_weights else None,
                )
                statistics.append(convert_statistics(result))
        return statistics

    def compute_losses(self, block: Block) -> list[FloatArray]:
        return [
            self._compute_node_losses(tree, block.take_rows(block.get_rows(fold, held_out=True)))
            for fold, tree in self.trees.items()
        ]

    def _compute_node_losses(self, tree: DecisionTree, test: Block) -> FloatArray:
        if not len(test.X):
            return np.zeros((tree.n_nodes, 4))
        predicted_class = tree.predicted_class
        return _core.tree.compute_node_losses(
            WORKER_CONTEXT,
            tree.left,
            tree.right,
            tree._find_leaves(tree.schema.encode_matrix(test.X), WORKER_CONTEXT),
            test.target,
            task=self.options.task,
            loss=self.options.loss,
            sample_weight=self._compute_weights(test),
            value=tree.value,
            predicted_class=None if predicted_class is None else predicted_class.astype(np.int64),
        )


def _merge_statistics(
    task: Task, first: list[NodeStatistics], second: list[NodeStatistics]
) -> list[NodeStatistics]:
    return [
        convert_statistics(_core.tree.merge_node_statistics(task, *pair))
        for pair in zip(first, second, strict=True)
    ]


def grow_distributed_tree(
    data: DistributedDataset, sample: TrainingSet, options: GrowthOptions, context: ExecutionContext
) -> tuple[DecisionTree, list[FloatArray]]:
    """Return the unpruned tree, and the loss sums by number of leaves for each of `data.folds`."""
    trees, class_weights, task = {}, sample.class_weights, options.task
    # The sample's risks are not the final ones, so only the depth can bound growth.
    growth_options = options._replace(
        strengths=(0.0,),
        max_depth=min(options.max_depth, max(1, options.max_leaves - 1)),
        max_leaves=UNLIMITED,
        bound_strengths=(0.0,),
    )
    for fold in (NO_FOLD, *data.folds):
        rows = data.sample.get_rows(fold, held_out=False)
        if class_weights is not None:
            rows = rows[class_weights[sample.target[rows]] > 0]
        [trees[fold]], _ = grow_trees(sample, rows, [], growth_options, context)
    fold_trees = _FoldTrees(trees, options, class_weights, sample.has_frequency_weights)
    statistics = data.map_reduce(fold_trees.compute_statistics, partial(_merge_statistics, task))
    train, test = statistics[::2], statistics[1::2]
    smoothing = options.strengths[0]
    if len(options.strengths) > 1:
        folds = [
            _FoldStatistics(tree.left, tree.right, train[index], test[index])
            for index, tree in enumerate(trees.values())
        ]
        smoothing = _core.tree.select_smoothing(task, folds[1:], options.strengths)
    trees = {
        fold: replace_estimates(tree, each, task, smoothing)
        for (fold, tree), each in zip(trees.items(), train, strict=True)
    }
    full_tree = trees.pop(NO_FOLD)
    if not trees:
        return full_tree, []
    node_losses = data.map_reduce(fold_trees._replace(trees=trees).compute_losses)
    return full_tree, [
        tree.compute_frontier(options.max_leaves, each)[1]
        for tree, each in zip(trees.values(), node_losses, strict=True)
    ]
