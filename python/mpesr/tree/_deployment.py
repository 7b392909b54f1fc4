"""A decision tree as SQL and as ONNX, from one predicate per split. O(nodes + categories)."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mpesr._base.errors import check_limit
from mpesr._base.typing import Array
from mpesr._export.onnx import ML_DOMAIN, OnnxBuilder
from mpesr._export.predicates import Predicate, select_categories
from mpesr._export.sql import Expression, SqlBuilder, TableName, check_keep
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._splits import SplitKind

#: CASE is nested at most log2(leaves) deep, and SQLite's parser accepts about 15 levels.
MAX_SQL_LEAVES = 16_384
#: The tree operator returns the leaf's index as a float32.
MAX_ONNX_NODES = 2**24


def create_left_predicate(tree: PredictiveTree, node: int) -> Predicate:
    """Return the condition under which a row goes left."""
    column, missing_left = tree.feature.item(node), tree.missing_left.item(node)
    feature, kind = tree.schema[column], tree.split_kind.item(node)
    codes: Iterable[int]
    if kind == SplitKind.CATEGORIES:
        codes = tree.splits.get_left_codes(node)
    elif feature.kind == "ordered" or feature.unseen_is_missing:
        is_threshold = kind == SplitKind.THRESHOLD
        codes = range(
            math.floor(tree.threshold.item(node)) + 1 if is_threshold else len(feature.categories)
        )
    else:
        threshold = tree.threshold.item(node) if kind == SplitKind.THRESHOLD else None
        return Predicate(column, missing_left, threshold)
    return select_categories(column, feature, codes, accepts_missing=missing_left)


def _create_leaf_case(
    tree: PredictiveTree, builder: SqlBuilder, sizes: list[int], node: int
) -> Expression:
    """One CASE follows the larger child of each split, and only the smaller child is nested."""
    branches = []
    while (left := tree.left.item(node)) >= 0:
        predicate, right = create_left_predicate(tree, node), tree.right.item(node)
        if sizes[left] > sizes[right]:
            predicate, left, right = predicate.create_complement(), right, left
        branches.append(
            (builder.create_condition(predicate), _create_leaf_case(tree, builder, sizes, left))
        )
        node = right
    return builder.create_case(branches, builder.create_literal(node))


def _get_plain_predictions(tree: PredictiveTree) -> Array:
    """Return each node's prediction as a boolean, an int64, a float64 or else text."""
    predictions = tree.node_predictions
    if predictions.dtype.kind in "biuf":
        return predictions.astype({"b": bool, "f": float}.get(predictions.dtype.kind, np.int64))
    return np.array([str(label) for label in predictions], object)


def convert_to_sql(
    tree: PredictiveTree, table: TableName, dialect: str, keep: Iterable[str]
) -> str:
    check_limit("leaves for SQL", tree.n_leaves, MAX_SQL_LEAVES, "; prune the tree first")
    builder, kept = SqlBuilder(tree.schema, dialect), check_keep(keep)
    sizes = [1] * tree.n_nodes
    for node in np.argsort(-tree.node_depths).tolist():
        if tree.left.item(node) >= 0:
            sizes[node] = sizes[tree.left.item(node)] + sizes[tree.right.item(node)]
    routed = builder.create_select(
        table, kept, [("leaf", _create_leaf_case(tree, builder, sizes, 0))]
    )
    leaves, by_name = np.flatnonzero(tree.left < 0), {"prediction": _get_plain_predictions(tree)}
    if tree.classes is not None:
        by_name |= {
            f"proba_{label}": tree.value[:, index] for index, label in enumerate(tree.classes)
        }
    outputs = [
        (
            name,
            builder.select_values(
                list(map(builder.create_literal, leaves[:-1].tolist())),
                values[leaves].tolist(),
                builder.create_column("leaf"),
            ),
        )
        for name, values in by_name.items()
    ]
    outputs.append(("leaf", builder.create_column("leaf")))
    return builder.format_query(builder.create_select(routed, kept, outputs))


def convert_to_onnx(tree: PredictiveTree) -> Any:
    """Each column with thresholds, and each category test, is one input of the tree operator."""
    check_limit("nodes for ONNX", tree.n_nodes, MAX_ONNX_NODES, "; prune the tree first")
    builder, is_leaf = OnnxBuilder(tree.schema), tree.left < 0
    children, thresholds = np.array([tree.left, tree.right]).clip(0), np.zeros(tree.n_nodes)
    slots, missing_passes = np.zeros((2, tree.n_nodes), np.int64)
    slot_by_test: dict[Any, int] = {}
    tensors: list[str] = []
    for node in np.flatnonzero(~is_leaf).tolist():
        predicate = create_left_predicate(tree, node)
        if predicate.is_negated:
            predicate, children[:, node] = (
                predicate.create_complement(),
                children[::-1, node].copy(),
            )
        column, threshold = predicate.column, predicate.threshold
        key = column if threshold is not None else (column, predicate.categories)
        if key not in slot_by_test:
            slot_by_test[key] = len(tensors)
            tensors.append(
                builder.add_test_values(predicate)
                if threshold is None
                else builder.get_column(column)
            )
        slots[node], missing_passes[node] = slot_by_test[key], predicate.accepts_missing
        thresholds[node] = 0.5 if threshold is None else threshold
    # A single leaf reads the first column only for the number of rows.
    features = builder.add_node(
        "Concat", *tensors or [builder.add_test_values(Predicate(0, True))], axis=1
    )
    leaves = np.flatnonzero(is_leaf).tolist()
    scores = builder.add_node(
        "TreeEnsembleRegressor",
        features,
        domain=ML_DOMAIN,
        n_targets=1,
        nodes_treeids=[0] * tree.n_nodes,
        nodes_nodeids=list(range(tree.n_nodes)),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=slots.tolist(),
        nodes_values_as_tensor=builder.onnx.numpy_helper.from_array(thresholds),
        nodes_truenodeids=children[0].tolist(),
        nodes_falsenodeids=children[1].tolist(),
        nodes_missing_value_tracks_true=missing_passes.tolist(),
        target_treeids=[0] * len(leaves),
        target_nodeids=leaves,
        target_ids=[0] * len(leaves),
        target_weights=list(map(float, leaves)),
    )
    indices = builder.add_node("Cast", scores, to=builder.onnx.TensorProto.INT64)
    indices = builder.add_node("Reshape", indices, builder.add_constant([-1]))
    builder.add_output("prediction", _get_plain_predictions(tree), indices)
    if tree.classes is not None:
        builder.add_output("probabilities", tree.value, indices)
    builder.add_output("leaf", np.arange(tree.n_nodes), indices)
    return builder.create_model()
