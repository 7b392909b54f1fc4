"""scikit-learn's `HistGradientBoosting` models.

They compare in float64, and send a value left if it is <= the threshold. Their preprocessor moves
categorical columns to the front, and encodes an unseen category as missing.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mpesr import _core
from mpesr._base.typing import ArrayInput
from mpesr.ensemble._adapter import EnsembleAdapter
from mpesr.ensemble._trees import EnsembleTree, create_tree, pack_codes, unpack_codes

NODE_FIELDS = {
    *("value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"),
    *("gain", "depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx"),
}
BITSET_WORDS = 8


class HistBoostingAdapter(EnsembleAdapter):
    def __init__(self, model: Any) -> None:
        self.model = model
        check_is_fitted(model)
        constraints = model.monotonic_cst
        if np.any(list(constraints.values()) if isinstance(constraints, Mapping) else constraints):
            self._reject_model("it has monotone constraints (monotonic_cst)")
        if model.interaction_cst is not None:
            self._reject_model("it has interaction constraints (interaction_cst)")
        if not isinstance(model.loss, str):
            self._reject_model("it has a custom objective (loss)")
        self._predictors = [predictor for each in model._predictors for predictor in each]
        if unknown := set(self._predictors[0].nodes.dtype.names) ^ NODE_FIELDS:
            self._reject_model(f"its nodes have fields that mpesr does not know: {sorted(unknown)}")
        self.classes, self.link = getattr(model, "classes_", None), "sum"
        if self.classes is not None:
            self.link = "sigmoid" if model.n_trees_per_iteration_ == 1 else "softmax"
        self.offsets = model._baseline_prediction.astype(float).ravel()
        self.is_categorical = model._bin_mapper.is_categorical_.astype(bool)
        self.leaf_counts = [(len(each.nodes) + 1) // 2 for each in self._predictors]

    def import_trees(self) -> Iterator[EnsembleTree]:
        for index, predictor in enumerate(self._predictors):
            nodes = predictor.nodes
            is_split = nodes["is_leaf"] == 0
            left, right = (
                np.where(is_split, nodes[key].astype(int), -1) for key in ("left", "right")
            )
            codes = {
                node: unpack_codes(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
                for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist()
            }
            conditions = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"]
            output = index % len(self.offsets)
            yield create_tree((left, right), conditions, codes, nodes["value"], output)

    def _export_tree(self, tree: EnsembleTree) -> Any:
        template, splits = self._predictors[0], tree.splits
        nodes, codes = np.zeros(len(tree.left), template.nodes.dtype), splits.list_left_codes()
        nodes["is_leaf"], nodes["depth"] = (
            tree.left < 0,
            _core.tree.compute_depths(tree.left, tree.right),
        )
        nodes["left"], nodes["right"] = tree.left.clip(0), tree.right.clip(0)
        nodes["value"], nodes["count"] = tree.value[:, 0], tree.count_rows()
        nodes["feature_idx"], nodes["gain"] = splits.feature.clip(0), tree.compute_gains()
        nodes["num_threshold"] = np.where(np.isnan(splits.threshold), 0, splits.threshold)
        nodes["missing_go_to_left"] = splits.missing_left
        nodes["is_categorical"][list(codes)], nodes["bitset_idx"][list(codes)] = (
            1,
            range(len(codes)),
        )
        # Only a warm start reads the bins.
        edges = self.model._bin_mapper.bin_thresholds_
        for node in np.flatnonzero((tree.left >= 0) & (nodes["is_categorical"] == 0)).tolist():
            bin_index = edges[splits.feature[node]].searchsorted(splits.threshold[node])
            nodes["bin_threshold"][node] = bin_index
        bitsets = np.array([pack_codes(each, BITSET_WORDS) for each in codes.values()], np.uint32)
        bitsets = bitsets.reshape(-1, BITSET_WORDS)
        return type(template)(nodes, bitsets, bitsets.copy())

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        predictors, count = list(map(self._export_tree, trees)), len(self.offsets)
        rounds = [predictors[start : start + count] for start in range(0, len(trees), count)]
        model = copy.deepcopy(self.model, {id(self.model._predictors): rounds})
        model.max_iter = len(rounds)
        model.train_score_, model.validation_score_ = np.empty(0), np.empty(0)
        return model

    def encode_rows(self, X: ArrayInput) -> Any:
        return self.model._preprocess_X(X, reset=False)
