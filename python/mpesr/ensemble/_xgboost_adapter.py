"""XGBoost's boosters and their scikit-learn wrappers, through the JSON model.

XGBoost rounds X to float32, and sends a value left if it is < a float32 threshold. A categorical
split lists the codes that go right. The implicit entries of a sparse matrix are missing.
"""

import copy
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from mpesr._base.typing import ArrayInput, FloatArray, IntArray, Matrix
from mpesr._data.table import InputTable
from mpesr.ensemble._adapter import EnsembleAdapter, Link, encode_table, expand_probabilities
from mpesr.ensemble._trees import EnsembleTree, create_tree
from mpesr.tree import SplitKind

#: Under any other objective, the margins are matched by squared error.
LINKS: dict[str, Link] = {
    **dict.fromkeys(["binary:logistic", "binary:logitraw", "reg:logistic"], "sigmoid"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
}
ROOT_PARENT = 2**31 - 1
MAX_FLOAT32 = np.finfo(np.float32).max


def _decode_categories(encoding: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoding:
        return list(encoding["values"])
    text = bytes(value % 256 for value in encoding["utf8_bytes"])
    return [text[start:end].decode() for start, end in pairwise(encoding["offsets"])]


def _import_tree(fields: dict[str, Any], scale: float, output: int) -> EnsembleTree:
    """Nodes are renumbered from the root, which omits those that XGBoost marks as deleted."""
    left, right = fields["left_children"], fields["right_children"]
    nodes = [0]
    for node in nodes:
        if left[node] >= 0:
            nodes += [left[node], right[node]]
    # The extra entry maps a child index of -1 to -1.
    new_indices = np.full(len(left) + 1, -1)
    new_indices[nodes] = np.arange(len(nodes))
    left, right = (new_indices[np.take(each, nodes)] for each in (left, right))
    conditions = np.array(fields["split_conditions"], np.float32)[nodes]
    missing_left, codes = np.take(fields["default_left"], nodes) != 0, {}
    keys = "categories_nodes", "categories_segments", "categories_sizes"
    for old_index, start, size in zip(*(fields[key] for key in keys), strict=True):
        if (node := int(new_indices[old_index])) >= 0 and left[node] >= 0:
            codes[node] = fields["categories"][start : start + size]
            left[node], right[node], missing_left[node] = (
                right[node],
                left[node],
                ~missing_left[node],
            )
    threshold = np.nextafter(conditions, np.float32(-np.inf))
    splits = np.take(fields["split_indices"], nodes), threshold, missing_left
    value = np.where(left < 0, conditions, 0).astype(float) * scale
    return create_tree((left, right), splits, codes, value, output)


def _export_tree(index: int, tree: EnsembleTree, feature_count: int) -> dict[str, Any]:
    """XGBoost's predictor assumes that a right child directly follows its sibling."""
    splits, codes = tree.splits, tree.splits.list_left_codes()
    children, nodes = list(zip(tree.left.tolist(), tree.right.tolist(), strict=True)), [0]
    for node in nodes:
        if children[node][0] >= 0:
            nodes += children[node][:: -1 if node in codes else 1]
    is_split, is_categorical = tree.left >= 0, splits.split_kind == SplitKind.CATEGORIES
    threshold = np.nan_to_num(splits.threshold).clip(-MAX_FLOAT32, np.nextafter(MAX_FLOAT32, 0))
    nearest = threshold.astype(np.float32)
    above = np.where(nearest > threshold, nearest, np.nextafter(nearest, MAX_FLOAT32))
    by_node = {
        "base_weights": tree.value[:, 0],
        "default_left": (splits.missing_left != is_categorical).astype(int),
        "loss_changes": tree.compute_gains(),
        "split_conditions": np.where(is_split, above, tree.value[:, 0]),
        "split_indices": splits.feature.clip(0),
        "split_type": is_categorical.astype(int),
        "sum_hessian": tree.weight,
    }
    is_split = is_split[nodes]
    left = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)
    listed = {new: codes[old].tolist() for new, old in enumerate(nodes) if old in codes}
    sizes = list(map(len, listed.values()))
    return {key: values[nodes].tolist() for key, values in by_node.items()} | {
        "id": index,
        "left_children": left.tolist(),
        "right_children": (left + is_split).tolist(),
        "parents": [ROOT_PARENT, *np.flatnonzero(is_split).repeat(2).tolist()],
        "categories": [code for each in listed.values() for code in each],
        "categories_nodes": list(listed),
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories_sizes": sizes,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(feature_count),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
    }


class XGBoostAdapter(EnsembleAdapter):
    def __init__(self, model: Any) -> None:
        self.model, self._is_wrapper = model, hasattr(model, "get_booster")
        self._original = self._booster = model.get_booster() if self._is_wrapper else model
        self._check_configuration(json.loads(self._booster.save_config())["learner"])
        # A wrapper predicts with the trees up to the best iteration, and a Booster with all.
        if self._is_wrapper and (best := self._booster.attr("best_iteration")) is not None:
            self._booster = self._booster[: int(best) + 1]
        self._document = json.loads(self._booster.save_raw("json"))
        learner = self._document["learner"]
        self._forest = learner["gradient_booster"]["model"]
        trees, sizes = self._forest["trees"], learner["learner_model_param"]
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
            self._reject_model("its leaves hold vectors (multi_strategy)")
        if int(sizes["num_target"]) > 1:
            self._reject_model("it is multi-output; only models of one target can be pruned")
        objective, output_count = learner["objective"]["name"], max(1, int(sizes["num_class"]))
        self.link, self.classes = LINKS.get(objective, "sum"), getattr(model, "classes_", None)
        if not self._is_wrapper and self.link != "sum" and objective != "reg:logistic":
            self.classes = np.arange(max(2, output_count))
        self.leaf_counts = [
            (len(tree["parents"]) - int(tree["tree_param"]["num_deleted"]) + 1) // 2
            for tree in trees
        ]
        types = learner["feature_types"] or ["float"] * int(sizes["num_feature"])
        self.is_categorical = np.array(types) == "c"
        self._missing = getattr(model, "missing", np.nan)
        self.offsets = self._compute_offsets(output_count)

    def _check_configuration(self, learner: dict[str, Any]) -> None:
        booster, objective = learner["gradient_booster"], learner["objective"]["name"]
        if booster["name"] != "gbtree":
            self._reject_model(f"its booster is {booster['name']}; expected gbtree")
        if objective.startswith("rank:"):
            self._reject_model(f"it has a ranking objective ({objective})")
        if callable(getattr(self.model, "objective", None)):
            self._reject_model("it has a custom objective")
        if "1" in booster["tree_train_param"]["monotone_constraints"]:
            self._reject_model("it has monotone constraints")
        if booster["tree_train_param"]["interaction_constraints"].strip("[] "):
            self._reject_model("it has interaction constraints")

    def _compute_offsets(self, output_count: int) -> FloatArray:
        """Return the margins of a model whose trees are 0, since `base_score` is not a margin."""
        leaves = [
            create_tree(([-1], [-1]), ([0], [0], [0]), {}, [0], output)
            for output in range(output_count)
        ]
        row = np.full((1, len(self.is_categorical)), np.nan)
        margins = self._create_booster(leaves).inplace_predict(
            row, predict_type="margin", validate_features=False
        )
        return np.asarray(margins, float).ravel()

    def import_trees(self) -> Iterator[EnsembleTree]:
        trees, booster = self._forest["trees"], self._document["learner"]["gradient_booster"]
        scales = self._forest.get("weight_drop") or booster.get("weight_drop") or [1.0] * len(trees)
        return map(_import_tree, trees, scales, self._forest["tree_info"], strict=True)

    def _create_booster(self, trees: Sequence[EnsembleTree]) -> Any:
        outputs, learner = [tree.output for tree in trees], self._document["learner"]
        feature_count = len(self.is_categorical)
        forest = {key: value for key, value in self._forest.items() if key == "cats"} | {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(0, len(trees) + 1, max(outputs) + 1)),
            "tree_info": outputs,
            "trees": [_export_tree(index, tree, feature_count) for index, tree in enumerate(trees)],
        }
        attributes = learner["attributes"].items()
        learner = learner | {
            "attributes": {key: value for key, value in attributes if not key.startswith("best_")},
            "gradient_booster": {"name": "gbtree", "model": forest},
        }
        document = json.dumps(self._document | {"learner": learner}, ensure_ascii=False)
        return type(self._booster)(model_file=bytearray(document, "utf-8"))

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        return self._wrap_booster(self._create_booster(trees))

    def copy_model(self) -> Any:
        return self._wrap_booster(self._booster.copy())

    def _wrap_booster(self, booster: Any) -> Any:
        if not self._is_wrapper:
            return booster
        model = copy.deepcopy(self.model, {id(self._original): booster})
        vars(model).pop("evals_result_", None)
        # In forest mode this is the number of parallel trees, which a refit still needs.
        if "RF" not in type(model).__name__:
            model.n_estimators = booster.num_boosted_rounds()
        return model

    def encode_rows(self, X: ArrayInput) -> Any:
        table, column_count = InputTable(X), len(self.is_categorical)
        if table.is_sparse and table.shape[1] == column_count:
            return sparse.csr_array(X, dtype=np.float32)
        encodings = map(_decode_categories, self._forest.get("cats", {}).get("enc", []))
        categories = {index: values for index, values in enumerate(encodings) if values}
        matrix = encode_table(table, self._booster.feature_names, column_count, categories)
        return self._mark_missing(matrix.astype(np.float32))

    def convert_to_dense(self, rows: Any, columns: IntArray) -> Matrix:
        entries, matrix = rows.tocoo(), np.full(rows.shape, np.nan, np.float32)
        matrix[entries.coords] = entries.data
        return self._mark_missing(matrix)

    def _mark_missing(self, matrix: Matrix) -> Matrix:
        matrix[matrix == self._missing] = np.nan
        return matrix

    def predict_outputs(self, model: Any, X: ArrayInput) -> FloatArray:
        if self._is_wrapper:
            return super().predict_outputs(model, X)
        if self.classes is None:
            return np.asarray(model.inplace_predict(X), float)
        margins = model.inplace_predict(X, predict_type="margin")
        return expand_probabilities(
            expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)
        )
