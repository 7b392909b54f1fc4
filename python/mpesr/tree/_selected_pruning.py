"""The fitted model of a tree estimator."""

from functools import cached_property

import numpy as np

from mpesr._base import parameters
from mpesr._base.typing import IntArray
from mpesr._model_selection import Frontier
from mpesr._serialization import Record, array_of, stored
from mpesr.tree._decision_tree import DecisionTree


class SelectedPruning(Record, tag="selected_pruning"):
    """A pruning, stored as indices so that an estimator stores each node once."""

    #: The estimator's full tree, a searched tree or, after `compact`, the pruning itself.
    source: DecisionTree = stored("source", DecisionTree)
    #: None after `compact`.
    node_indices: IntArray | None = stored("node_indices", array_of(np.int64), None)
    #: The size at which the fit's frontier ends, or None if `source` is fully grown.
    max_leaves: int | None = stored("max_leaves", int, None, default=None)

    @cached_property
    def frontier(self) -> Frontier:
        return self.source.frontier(self.max_leaves)

    @cached_property
    def tree(self) -> DecisionTree:
        indices = self.node_indices
        return self.source if indices is None else self.source._select_nodes(indices)

    @cached_property
    def used_columns(self) -> list[int]:
        """The sorted indices of the columns that `tree` splits on."""
        indices: list[int] = np.unique(self.tree.feature[self.tree.left >= 0]).tolist()
        return indices

    def _validate_fields(self) -> None:
        indices, node_count = self.node_indices, self.source.n_nodes
        parameters.check_optional_integer("max_leaves", self.max_leaves)
        if indices is None:
            return
        if not len(indices) or indices[0] or indices.min() < 0 or indices.max() >= node_count:
            raise ValueError(f"node_indices must start with 0 and be in range({node_count})")
        self.tree._validate_fields()
