"""LightGBM's boosters and their scikit-learn wrappers, through the model text.

LightGBM compares in float64, and sends a value left if it is <= the threshold. At a categorical
split, missing, negative and unseen codes go right.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from mpesr._base.typing import Array, ArrayInput, FloatArray, IntArray, Matrix
from mpesr._data.table import InputTable
from mpesr.ensemble._adapter import EnsembleAdapter, Link, encode_table, expand_probabilities
from mpesr.ensemble._trees import EnsembleTree, create_tree, pack_codes, unpack_codes
from mpesr.tree import SplitKind

LINKS: dict[str, Link] = {
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], "sigmoid"),
    "multiclass": "softmax",
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "sum"),
    **dict.fromkeys(["poisson", "gamma", "tweedie", "cross_entropy_lambda"], "sum"),
}
#: The bits of `decision_type`. Without either of the last two, NaN is read as zero.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
#: LightGBM reads smaller magnitudes as zero.
ZERO_THRESHOLD = float(np.float32(1e-35))


def _parse_fields(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _format_values(values: Array) -> str:
    return " ".join(map(repr, values.tolist()))


class LightGBMAdapter(EnsembleAdapter):
    def __init__(self, model: Any) -> None:
        self.model, self._is_wrapper = model, hasattr(type(model), "booster_")
        self._booster = model.booster_ if self._is_wrapper else model
        # By default the text ends at the best iteration, as prediction does.
        self._text = self._booster.model_to_string()
        body, self._footer = self._text.split("\nend of trees\n", 1)
        self._header, *blocks = re.split(r"\nTree=\d+\n", body)
        self._trees, fields = list(map(_parse_fields, blocks)), _parse_fields(self._header)
        parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", self._footer, re.MULTILINE))
        objective, *options = fields.get("objective", "custom").split()
        self._check_supported(fields, parameters, objective)
        self.link, output_count = LINKS[objective], int(fields["num_tree_per_iteration"])
        self._slope = float(dict(each.partition(":")[::2] for each in options).get("sigmoid", 1))
        self._is_averaged = "average_output" in fields
        self._zero_is_missing = parameters.get("zero_as_missing") == "1"
        self.offsets = np.zeros(output_count)
        self.classes = getattr(model, "classes_", None)
        if not self._is_wrapper and self.link != "sum" and objective != "cross_entropy":
            self.classes = np.arange(max(2, output_count))
        self.leaf_counts = [int(tree["num_leaves"]) for tree in self._trees]
        self.is_categorical = np.array(
            [info != "none" and info[0] != "[" for info in fields["feature_infos"].split()]
        )

    def _check_supported(
        self, fields: dict[str, str], parameters: dict[str, str], objective: str
    ) -> None:
        if fields["version"] != "v4":
            self._reject_model(f"its model text has version {fields['version']}; expected v4")
        if objective not in LINKS:
            kind = "ranking" if "rank" in objective else "custom"
            self._reject_model(f"it has a {kind} objective ({objective})")
        if any(tree.get("is_linear", "0") != "0" for tree in self._trees):
            self._reject_model("it has linear leaves (linear_tree)")
        if "1" in fields.get("monotone_constraints", ""):
            self._reject_model("it has monotone constraints")
        if parameters.get("interaction_constraints"):
            self._reject_model("it has interaction constraints")

    def _compute_scale(self, tree_count: int) -> float:
        """Return the factor from the stored leaf values to their part of the margin."""
        return self._slope / (tree_count / len(self.offsets) if self._is_averaged else 1)

    def import_trees(self) -> Iterator[EnsembleTree]:
        scale = self._compute_scale(len(self._trees))
        for index, fields in enumerate(self._trees):
            yield self._import_tree(fields, scale, index % len(self.offsets))

    def _import_tree(self, fields: dict[str, str], scale: float, output: int) -> EnsembleTree:
        """The splits come first, and then the leaves, which the text numbers from -1 down."""
        leaf_count = int(fields["num_leaves"])

        def read_values(key: str, dtype: type = int, padding: int = 0) -> Array:
            return np.array(fields[key].split() + [padding] * leaf_count, dtype)

        left, right = (
            np.r_[np.where(each < 0, leaf_count - 2 - each, each), np.full(leaf_count, -1)]
            for each in (read_values(key)[:-leaf_count] for key in ("left_child", "right_child"))
        )
        threshold, decision = read_values("threshold", float), read_values("decision_type")
        has_direction = decision & (ZERO_IS_MISSING | NAN_IS_MISSING) != 0
        missing_left = np.where(has_direction, decision & DEFAULT_LEFT != 0, threshold >= 0)
        codes = {}
        if categorical_nodes := np.flatnonzero(decision & CATEGORICAL).tolist():
            bounds, words = read_values("cat_boundaries"), read_values("cat_threshold")
            for node in categorical_nodes:
                index = int(threshold[node])
                codes[node] = unpack_codes(words[bounds[index] : bounds[index + 1]])
            missing_left[categorical_nodes] = False
        value = np.r_[np.zeros(leaf_count - 1), read_values("leaf_value", float)[:leaf_count]]
        conditions = read_values("split_feature"), threshold, missing_left
        return create_tree((left, right), conditions, codes, scale * value, output)

    def _format_tree(self, index: int, tree: EnsembleTree, scale: float) -> str:
        splits, is_split = tree.splits, tree.left >= 0
        numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
        is_categorical = splits.split_kind == SplitKind.CATEGORIES
        missing_type = ZERO_IS_MISSING if self._zero_is_missing else NAN_IS_MISSING
        decision = np.where(
            is_categorical,
            CATEGORICAL | NAN_IS_MISSING,
            missing_type | DEFAULT_LEFT * splits.missing_left,
        )
        threshold = np.where(is_categorical, np.cumsum(is_categorical) - 1, splits.threshold)
        bitsets = [pack_codes(codes) for codes in splits.list_left_codes().values()]
        by_node = {
            "value": tree.value[:, 0] / scale,
            "weight": tree.weight,
            "count": tree.count_rows(),
        }
        fields = {
            "split_feature": splits.feature[is_split],
            "split_gain": tree.compute_gains()[is_split],
            "threshold": threshold[is_split],
            "decision_type": decision[is_split],
            "left_child": numbers[tree.left[is_split]],
            "right_child": numbers[tree.right[is_split]],
            **{f"leaf_{key}": values[~is_split] for key, values in by_node.items()},
            **{f"internal_{key}": values[is_split] for key, values in by_node.items()},
        }
        if bitsets:
            fields["cat_boundaries"] = np.cumsum([0, *map(len, bitsets)])
            fields["cat_threshold"] = np.concatenate(bitsets)
        lines = "".join(f"{key}={_format_values(values)}\n" for key, values in fields.items())
        sizes = f"num_leaves={tree.n_leaves}\nnum_cat={len(bitsets)}"
        return f"Tree={index}\n{sizes}\n{lines}is_linear=0\nshrinkage=1\n\n\n"

    def export_trees(self, trees: Sequence[EnsembleTree]) -> Any:
        scale = self._compute_scale(len(trees))
        blocks = [self._format_tree(index, tree, scale) for index, tree in enumerate(trees)]
        sizes = " ".join(str(len(block)) for block in blocks)
        header = re.sub(r"(?m)^tree_sizes=.*", f"tree_sizes={sizes}", self._header)
        return self._load_text(f"{header}\n{''.join(blocks)}end of trees\n{self._footer}")

    def copy_model(self) -> Any:
        return self._load_text(self._text)

    def _load_text(self, text: str) -> Any:
        booster = type(self._booster)(model_str=text)
        if not self._is_wrapper:
            return booster
        model = copy.deepcopy(self.model, {id(self._booster): booster})
        model.n_estimators, model._best_iteration = booster.current_iteration(), 0
        model._evals_result, model._best_score = {}, {}
        return model

    def encode_rows(self, X: ArrayInput) -> Any:
        table, names = InputTable(X), self._booster.feature_name()
        if table.is_sparse and table.shape[1] == len(names):
            return sparse.csr_array(X)
        categories = {}
        if table.names and (stored := self._booster.pandas_categorical):
            columns = map(table.get_column, range(table.shape[1]))
            indices = [
                index
                for index, column in enumerate(columns)
                if str(column.dtype).startswith(("Categorical", "Enum"))
            ]
            if len(indices) != len(stored):
                raise ValueError(
                    f"X has {len(indices)} columns of a categorical dtype, but the model was "
                    f"fitted on {len(stored)}"
                )
            categories = dict(zip(indices, stored, strict=True))
        has_names = names[0] != "Column_0"
        matrix = encode_table(table, names if has_names else None, len(names), categories)
        return self._mark_missing(matrix, self.is_categorical)

    def convert_to_dense(self, rows: Any, columns: IntArray) -> Matrix:
        return self._mark_missing(rows.toarray(), self.is_categorical[columns])

    def _mark_missing(self, matrix: Matrix, is_categorical: Array) -> Matrix:
        if not (self._zero_is_missing or is_categorical.any()):
            return matrix
        is_zero = (np.abs(matrix) <= ZERO_THRESHOLD) & self._zero_is_missing
        is_missing = np.where(is_categorical, matrix < 0, is_zero)
        return np.where(is_missing, np.nan, np.where(is_categorical, np.trunc(matrix), matrix))

    def predict_outputs(self, model: Any, X: ArrayInput) -> FloatArray:
        if self._is_wrapper or self.classes is None:
            return super().predict_outputs(model, X)
        return expand_probabilities(model.predict(X))
