"""Optimal pruning of one scikit-learn tree. O(nodes · leaves) at worst, for every size."""

from typing import Any

from mpesr import _core
from mpesr._base.execution import get_context
from mpesr._base.parameters import UNLIMITED
from mpesr._model_selection import Frontier
from mpesr.ensemble._validation_set import ValidationSet
from mpesr.tree.sklearn import export_pruning, import_structure


class TreePruner:
    """It has the methods of `ForestPruner`."""

    def __init__(self, model: Any, risk: str | None) -> None:
        self._model, self._tree = model, import_structure(model, risk)

    def prune_at_alpha(self, alpha: float) -> Any:
        return export_pruning(self._model, self._tree.prune(alpha=alpha))

    def prune_to_size(self, max_leaves: int, validation: ValidationSet | None) -> Any:
        size = (
            max_leaves
            if validation is None
            else self.compute_frontier(validation, max_leaves).best_size
        )
        return export_pruning(self._model, self._tree.prune(n_leaves=size))

    def compute_frontier(
        self, validation: ValidationSet | None, max_leaves: int = UNLIMITED
    ) -> Frontier:
        if validation is None:
            return self._tree.frontier()
        values, batch_losses = validation.get_node_values(self._model), []
        for rows in validation.split_rows():
            node_losses = _core.tree.compute_node_losses(
                get_context(),
                self._tree.left,
                self._tree.right,
                validation.leaves[rows, 0],
                validation.target[rows],
                task=validation.task,
                loss=validation.loss,
                sample_weight=validation.combined_weights[rows],
                value=values,
                predicted_class=values.argmax(axis=1) if values.ndim == 2 else None,
            )
            frontier, losses = self._tree.compute_frontier(max_leaves, node_losses)
            batch_losses.append(losses)
        return validation.select_size(frontier, batch_losses)
