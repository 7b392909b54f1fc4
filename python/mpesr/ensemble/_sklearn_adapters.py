"""scikit-learn's forests, single trees and `GradientBoosting` models, which share a node table.

They round X to float32, and send a value left if it is <= a float64 threshold.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from mpesr._base.typing import ArrayInput
from mpesr.ensemble._adapter import EnsembleAdapter
from mpesr.ensemble._forest import replace_estimators
from mpesr.ensemble._trees import EnsembleTree, create_tree, pack_codes
from mpesr.tree.sklearn import (
    BITSET_SIZE,
    BITSET_SPLIT,
    check_supported,
    copy_with_nodes,
    get_tree_state,
    import_left_codes,
)

OUT_OF_BAG_ATTRIBUTES = ("oob_improvement_", "oob_scores_", "oob_score_")


def _import_tree(estimator: Any, scale: float = 1.0, output: int = 0) -> EnsembleTree:
    state = get_tree_state(estimator)
    nodes = state["nodes"]
    return create_tree(
        (nodes["left_child"], nodes["right_child"]),
        (nodes["feature"], nodes["threshold"], nodes["missing_go_to_left"]),
        import_left_codes(estimator, nodes),
        state["values"][:, 0] * scale,
        output,
    )


def _export_tree(estimator: Any, tree: EnsembleTree, scale: float = 1.0) -> Any:
    """`impurity` is the refitting risk per unit of weight, shifted so that its minimum is 0."""
    nodes, splits = np.zeros(len(tree.left), get_tree_state(estimator)["nodes"].dtype), tree.splits
    nodes["feature"], nodes["threshold"] = splits.feature, splits.threshold
    nodes["missing_go_to_left"] = splits.missing_left
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = np.rint(tree.weight), tree.weight
    impurity = tree.risk / tree.weight
    nodes["impurity"] = impurity - impurity.min()
    for node, codes in splits.list_left_codes().items():
        nodes["left_cat_bitset"][node] = pack_codes(codes, nodes["left_cat_bitset"].shape[1])
        nodes["split_kind"][node], nodes["threshold"][node] = BITSET_SPLIT, -np.inf
    return copy_with_nodes(estimator, nodes, tree.value[:, None] / scale, tree.left, tree.right)


class ForestAdapter(EnsembleAdapter):
    """A single tree is a forest of one."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes = model, getattr(model, "classes_", None)
        check_supported(model)
        self._estimators = getattr(model, "estimators_", [model])
        self.link = "mean" if self.classes is None else "mean_probability"
        self.offsets = np.zeros(1)
        self.leaf_counts = [(each.tree_.node_count + 1) // 2 for each in self._estimators]
        mask = getattr(model, "is_categorical_", None)
        self.is_categorical = np.zeros(model.n_features_in_, bool) if mask is None else mask
        if mask is not None and max(self._estimators[0]._categorical_counts) > BITSET_SIZE:
            self._reject_model(
                f"refitted splits hold at most {BITSET_SIZE} categories of a column; omit X_train"
            )

    def import_trees(self) -> Iterator[EnsembleTree]:
        return map(_import_tree, self._estimators)

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        estimators = list(map(_export_tree, self._estimators, trees, strict=False))
        if hasattr(self.model, "estimators_"):
            return replace_estimators(self.model, estimators)
        return estimators[0]

    def encode_rows(self, X: ArrayInput) -> Any:
        arguments = () if hasattr(self.model, "estimators_") else (True,)
        return self.model._validate_X_predict(X, *arguments)


class GradientBoostingAdapter(EnsembleAdapter):
    def __init__(self, model: Any) -> None:
        self.model = model
        check_is_fitted(model)
        if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier | DummyRegressor):
            self._reject_model("its init estimator is not a constant")
        self.classes, self.link = getattr(model, "classes_", None), "sum"
        if is_classifier(model):
            self.link = "sigmoid" if model.n_trees_per_iteration_ == 1 else "softmax"
        # Under the exponential loss, the log-odds are twice the sum of the trees.
        factor = 2.0 if model.loss == "exponential" else 1.0
        self._scale = factor * model.learning_rate
        self.offsets = factor * model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
        self.is_categorical = np.zeros(model.n_features_in_, bool)
        self.leaf_counts = [(each.tree_.node_count + 1) // 2 for each in model.estimators_.flat]

    def import_trees(self) -> Iterator[EnsembleTree]:
        for (_, output), estimator in np.ndenumerate(self.model.estimators_):
            yield _import_tree(estimator, self._scale, output)

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        originals = self.model.estimators_
        estimators = np.empty((len(trees) // len(self.offsets), len(self.offsets)), object)
        for index, tree in enumerate(trees):
            estimators.flat[index] = _export_tree(originals.flat[index], tree, self._scale)
        model = copy.deepcopy(self.model, {id(originals): estimators})
        model.n_estimators = model.n_estimators_ = len(estimators)
        model.train_score_ = np.full(len(estimators), np.nan)
        for name in OUT_OF_BAG_ATTRIBUTES:
            vars(model).pop(name, None)
        return model

    def encode_rows(self, X: ArrayInput) -> Any:
        return validate_data(self.model, X, dtype=np.float32, accept_sparse="csr", reset=False)
