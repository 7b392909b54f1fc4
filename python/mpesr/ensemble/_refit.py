"""Shrinks an ensemble by refitting it to its own outputs on the training rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import ArrayInput, BoolArray, FloatArray, IntArray
from mpesr._data.table import convert_to_matrix
from mpesr._data.targets import count_rows
from mpesr._data.weights import compute_weight_scale, get_weighted_rows
from mpesr._model_selection import Frontier
from mpesr.ensemble._adapter import EnsembleAdapter, Link
from mpesr.ensemble._trees import EnsembleTree, SplitArrays
from mpesr.ensemble._validation_set import ValidationSet

#: X_train is sampled down to this many rows per leaf of the budget, but to no fewer than MIN_ROWS.
ROWS_PER_LEAF, MIN_ROWS = 32, 2**16
#: The ratio of consecutive sizes on a frontier.
SIZE_RATIO = 0.7
RISK_NAMES: dict[Link, str] = {
    **dict.fromkeys(["mean", "mean_probability", "sum"], "squared distance from the model"),
    **dict.fromkeys(["sigmoid", "softmax"], "divergence from the model"),
}


class ShrinkOptions(NamedTuple):
    link: Link
    offsets: FloatArray
    is_categorical: BoolArray
    weights: FloatArray
    budgets: Sequence[int]
    max_trees: int


class Candidate(NamedTuple):
    n_leaves: int
    #: The loss of matching the large model on the training rows.
    risk: float
    create_model: Callable[[], Any]


def _renumber_features(splits: Any, new_indices: IntArray) -> SplitArrays:
    arrays = SplitArrays(*(getattr(splits, name) for name in SplitArrays._fields))
    return arrays._replace(feature=np.where(arrays.feature < 0, -1, new_indices[arrays.feature]))


class Refitter:
    def __init__(
        self,
        adapter: EnsembleAdapter,
        X_train: ArrayInput,
        train_weight: ArrayInput,
        max_trees: int,
    ) -> None:
        self._adapter, self._X, self._max_trees = adapter, X_train, max_trees
        row_count = count_rows(X_train)
        weights = parameters.check_weights(train_weight, row_count, "train_weight")
        self._weights = (
            np.ones(row_count) if weights is None else weights / compute_weight_scale(weights)
        )
        self.encoded = adapter.encode_rows(X_train)

    def _shrink_trees(self, budgets: list[int]) -> list[Candidate]:
        adapter, matrix = self._adapter, self.encoded
        rows = get_weighted_rows(len(self._weights), self._weights)
        if len(rows) > (max_rows := max(MIN_ROWS, ROWS_PER_LEAF * budgets[0])):
            rows = np.sort(np.random.default_rng(0).choice(rows, max_rows, replace=False))
        if len(rows) < matrix.shape[0]:
            matrix = matrix[rows]
        columns = np.arange(matrix.shape[1])
        if sparse.issparse(matrix):
            # Only the columns that the model splits on become dense.
            features = [tree.splits.feature.clip(0) for tree in adapter.import_trees()]
            columns = np.unique(np.concatenate(features))
            _core.ensure_memory(8.0 * len(rows) * len(columns), "the used columns of X_train")
            matrix = adapter.convert_to_dense(matrix[:, columns], columns)
        matrix = convert_to_matrix(matrix)
        if np.isinf(matrix).any():
            matrix = np.nan_to_num(matrix, nan=np.nan)
        new_indices = np.searchsorted(columns, np.arange(len(adapter.is_categorical)))
        trees = (
            tree._replace(splits=_renumber_features(tree.splits, new_indices))
            for tree in adapter.import_trees()
        )
        options = ShrinkOptions(
            adapter.link,
            adapter.offsets,
            adapter.is_categorical[columns],
            self._weights[rows],
            budgets,
            self._max_trees,
        )
        return [
            Candidate(
                sum((len(tree.left) + 1) // 2 for tree in result.trees),
                result.loss,
                partial(self._export_trees, result.trees, columns),
            )
            for result in _core.ensemble.shrink_ensemble(get_context(), matrix, trees, options)
        ]

    def _export_trees(self, trees: list[_core.ensemble.SmallTree], columns: IntArray) -> Any:
        return self._adapter.export_trees(
            [
                EnsembleTree(
                    tree.left,
                    tree.right,
                    _renumber_features(tree.splits, columns),
                    tree.value,
                    tree.output,
                    tree.weight,
                    tree.risk,
                )
                for tree in trees
            ]
        )

    def list_candidates(self, max_leaves: int, *, has_every_size: bool) -> list[Candidate]:
        """Return the model within `max_leaves` and, with `has_every_size`, smaller ones too."""
        counts, min_size = self._adapter.leaf_counts, len(self._adapter.offsets)
        for name, limit in (("n_leaves", max_leaves), ("max_trees", self._max_trees)):
            if limit < min_size:
                raise ValueError(
                    f"{name} allows {limit}, but the model needs at least {min_size}: one tree of "
                    f"one leaf for each class"
                )
        candidates, budgets = [], [min(max_leaves, sum(counts))]
        while has_every_size and budgets[-1] > min_size:
            budgets.append(max(min_size, int(SIZE_RATIO * budgets[-1])))
        if max_leaves >= sum(counts) and self._max_trees >= len(counts):
            candidates.append(Candidate(budgets.pop(0), 0.0, self._adapter.copy_model))
        return candidates + (self._shrink_trees(budgets) if budgets else [])

    def create_forest_candidate(self, forest: Any) -> Candidate:
        """Describe a forest that was pruned without refitting."""
        adapter = self._adapter
        expected, actual = (
            adapter.predict_outputs(each, self._X) for each in (adapter.model, forest)
        )
        distances = ((actual - expected) ** 2).reshape(len(actual), -1).sum(axis=1)
        leaf_count = sum(tree.get_n_leaves() for tree in getattr(forest, "estimators_", [forest]))
        risk = float(np.average(distances, weights=self._weights))
        return Candidate(int(leaf_count), risk, lambda: forest)

    def compare_candidates(
        self, candidates: list[Candidate], X: ArrayInput, validation: ValidationSet | None
    ) -> tuple[Frontier, list[Candidate]]:
        """Return the frontier, and the best candidate of each of its sizes."""
        losses, scores = np.empty(0), [candidate.risk for candidate in candidates]
        if validation is not None:
            outputs = (self._adapter.predict_outputs(each.create_model(), X) for each in candidates)
            losses = np.array([validation.sum_losses(each) for each in outputs])
            scores = losses[:, :, 0].sum(axis=1).tolist()
        sizes = np.array([candidate.n_leaves for candidate in candidates])
        order = np.lexsort((scores, sizes))
        order = order[np.unique(sizes[order], return_index=True)[1]]
        candidates = [candidates[index] for index in order]
        frontier = Frontier(
            sizes[order],
            np.array([candidate.risk for candidate in candidates]),
            size_name="leaves",
            risk_name=RISK_NAMES[self._adapter.link],
        )
        if validation is not None:
            frontier = validation.select_size(frontier, list(losses[order].swapaxes(0, 1)))
        return frontier, candidates
