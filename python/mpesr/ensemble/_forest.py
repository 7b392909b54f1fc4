"""Pruning of a scikit-learn forest: the number of trees, and the size of each.

A candidate keeps the first `tree_count` trees and prunes them all at one alpha. Trees are
exchangeable, so selecting among them would only overfit the held-out rows. Validating the grid of
candidates costs O(rows · trees · alphas · classes).
"""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mpesr import _core
from mpesr._base.execution import get_context
from mpesr._base.parameters import UNLIMITED
from mpesr._base.typing import FloatArray, IntArray, RowIndices
from mpesr._model_selection import LOSS, Frontier
from mpesr.ensemble._validation_set import ValidationSet
from mpesr.tree import Tree
from mpesr.tree.sklearn import export_pruning, import_structure

#: The dimensions of the grid of candidates.
GRID_TREE_COUNTS, GRID_ALPHAS = 48, 96
#: The alphas are quantiles of the split priorities of this many trees.
SAMPLED_TREES = 16
#: The number of sizes on a frontier without held-out rows.
UNVALIDATED_SIZES = 32
MIN_LEAVES_PER_TREE = 8
OUT_OF_BAG_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class Candidate(NamedTuple):
    tree_count: int
    #: A split is kept if its priority exceeds this.
    alpha: float


class ForestMember(NamedTuple):
    """One tree, as `compute_forest_losses` reads it."""

    left: IntArray
    right: IntArray
    first_alpha_index: IntArray
    value: FloatArray
    leaves: IntArray


def _create_power_grid(maximum: int, count: int, power: float) -> IntArray:
    """Return up to `count` integers from 1 to `maximum`, whose `power`-th roots are equidistant."""
    values = np.linspace(1, maximum ** (1 / power), count) ** power
    return np.unique(np.rint(values).astype(np.int64))


def replace_estimators(model: Any, estimators: list[Any]) -> Any:
    """Return a copy of a forest with other trees, and without its out-of-bag results."""
    forest = copy.deepcopy(model, {id(model.estimators_): estimators})
    forest.n_estimators = len(estimators)
    for name in OUT_OF_BAG_ATTRIBUTES:
        vars(forest).pop(name, None)
    return forest


class ForestPruner:
    def __init__(self, model: Any, risk: str | None, max_trees: int) -> None:
        self._model = model
        self._trees = [import_structure(each, risk) for each in model.estimators_[:max_trees]]
        self._tree_counts = _create_power_grid(len(self._trees), GRID_TREE_COUNTS, 2)

    def prune_at_alpha(self, alpha: float) -> Any:
        return self._export_forest([tree.prune(alpha=alpha) for tree in self._trees])

    def prune_to_size(self, max_leaves: int, validation: ValidationSet | None) -> Any:
        if validation is None:
            candidate = self._choose_without_data(max_leaves)
        else:
            frontier, candidates = self._validate_grid(max_leaves, validation)
            candidate = candidates[frontier.sizes.tolist().index(frontier.best_size)]
        return self._export_forest(self._prune_trees(candidate))

    def compute_frontier(self, validation: ValidationSet | None) -> Frontier:
        if validation is not None:
            return self._validate_grid(UNLIMITED, validation)[0]
        leaf_count = sum(tree.n_leaves for tree in self._trees)
        sizes = _create_power_grid(leaf_count, UNVALIDATED_SIZES, 4)
        forests = (self._prune_trees(self._choose_without_data(size)) for size in sizes.tolist())
        risks = [np.mean([tree.total_risk for tree in trees]) for trees in forests]
        return self._create_frontier(sizes, np.array(risks))

    @cached_property
    def _priorities(self) -> list[FloatArray]:
        """For each tree and node, the alpha at which its split is pruned; 0 at leaves."""
        return [tree.compute_split_priorities(seed) for seed, tree in enumerate(self._trees)]

    @cached_property
    def _alphas(self) -> FloatArray:
        """Decreasing, from inf, which keeps no split, to -inf, which keeps every split."""
        sample = self._priorities[:SAMPLED_TREES]
        priorities = np.sort(np.concatenate([each[each > 0] for each in sample]))[::-1]
        splits_per_tree = _create_power_grid(len(priorities) // len(sample) + 1, GRID_ALPHAS, 3)
        quantiles = priorities[(splits_per_tree[1:-1] - 1) * len(sample)]
        return np.unique([np.inf, *quantiles, 0, -np.inf])[::-1]

    @cached_property
    def _first_alpha_indices(self) -> list[IntArray]:
        """For each tree and node, the index of the first alpha at which the node is split."""
        alphas = self._alphas
        return [
            np.where(tree.left < 0, len(alphas), np.searchsorted(-alphas, -each, side="right"))
            for tree, each in zip(self._trees, self._priorities, strict=True)
        ]

    def _prune_trees(self, candidate: Candidate) -> list[Tree]:
        pairs = zip(self._trees[: candidate.tree_count], self._priorities, strict=False)
        return [
            tree.keep_splits((priorities > candidate.alpha) & (tree.left >= 0))
            for tree, priorities in pairs
        ]

    def _export_forest(self, trees: list[Tree]) -> Any:
        originals = self._model.estimators_
        estimators = list(map(export_pruning, originals[: len(trees)], trees, strict=True))
        return replace_estimators(self._model, estimators)

    def _create_frontier(self, sizes: IntArray, risks: FloatArray) -> Frontier:
        risk_name = f"{self._trees[0].risk_name} per tree"
        return Frontier(sizes, risks, size_name="leaves", risk_name=risk_name)

    def _choose_without_data(self, max_leaves: int) -> Candidate:
        """Keep t + 6·t^0.3 trees, where t is the number of unpruned trees that fit in `max_leaves`.

        The constants minimised test loss over sixteen classification and regression problems.
        """
        mean_leaves = 1 + np.mean([np.count_nonzero(each) for each in self._priorities])
        unpruned_count = max_leaves / mean_leaves
        # More trees do not help if each has too few leaves to predict every class.
        class_count = len(getattr(self._model, "classes_", ()))
        min_leaves = min(mean_leaves, max(MIN_LEAVES_PER_TREE, 2 * class_count))
        estimate = min(unpruned_count + 6 * unpruned_count**0.3 + 0.5, max_leaves / min_leaves)
        tree_count = int(np.clip(estimate, 1, len(self._trees)))
        priorities = np.concatenate(self._priorities[:tree_count])
        split_count = max_leaves - tree_count
        if split_count >= len(priorities):
            return Candidate(tree_count, 0.0)
        index = -1 - split_count
        return Candidate(tree_count, float(np.partition(priorities, index)[index]))

    def _compute_grid_totals(self) -> tuple[IntArray, FloatArray]:
        """Return total leaves and mean training risk, flattened from (tree counts, alphas)."""
        bin_count, leaf_counts, risks = len(self._alphas) + 1, [], []
        for tree, first_indices in zip(self._trees, self._first_alpha_indices, strict=True):
            risk = tree.risk
            gains = risk - risk[tree.left] - risk[tree.right]
            leaf_counts.append(1 + np.bincount(first_indices, minlength=bin_count)[:-1].cumsum())
            risks.append(risk[0] - np.bincount(first_indices, gains, bin_count)[:-1].cumsum())
        last_trees = self._tree_counts - 1
        mean_risks = np.cumsum(risks, axis=0)[last_trees].clip(0) / self._tree_counts[:, None]
        return np.cumsum(leaf_counts, axis=0)[last_trees].ravel(), mean_risks.ravel()

    def _validate_grid(
        self, max_leaves: int, validation: ValidationSet
    ) -> tuple[Frontier, list[Candidate]]:
        """Return the sizes at which the least validation loss falls, and the unpruned forest's."""
        leaf_counts, risks = self._compute_grid_totals()
        batch_losses = [
            self._compute_grid_losses(validation, rows) for rows in validation.split_rows()
        ]
        losses = np.sum(batch_losses, axis=0)[:, LOSS]
        order = np.lexsort((losses, leaf_counts))
        order = order[leaf_counts[order] <= max_leaves]
        running_min = np.minimum.accumulate(losses[order])
        cells = order[np.r_[True, running_min[1:] < running_min[:-1]]]
        # The last cell of the grid is the unpruned forest.
        if leaf_counts[cells[-1]] < leaf_counts[-1] <= max_leaves:
            cells = np.r_[cells, len(leaf_counts) - 1]
        candidates = [
            Candidate(int(self._tree_counts[row]), float(self._alphas[column]))
            for row, column in zip(*np.divmod(cells, len(self._alphas)), strict=True)
        ]
        frontier = self._create_frontier(leaf_counts[cells], risks[cells])
        return validation.select_size(
            frontier, [batch[cells] for batch in batch_losses]
        ), candidates

    def _compute_grid_losses(self, validation: ValidationSet, rows: RowIndices) -> FloatArray:
        members = [
            ForestMember(
                tree.left,
                tree.right,
                first_indices,
                validation.get_node_values(estimator),
                validation.leaves[rows, index],
            )
            for index, (tree, first_indices, estimator) in enumerate(
                zip(self._trees, self._first_alpha_indices, self._model.estimators_, strict=False)
            )
        ]
        return _core.tree.compute_forest_losses(
            get_context(),
            members,
            validation.target[rows],
            task=validation.task,
            loss=validation.loss,
            sample_weight=validation.combined_weights[rows],
            tree_counts=self._tree_counts.tolist(),
            n_alphas=len(self._alphas),
        )
