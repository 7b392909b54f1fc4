"""The node table of a fitted scikit-learn tree."""

import copy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mpesr import _core
from mpesr._base.typing import Array, FloatArray, IntArray
from mpesr.tree._tree import Tree

NODE_FIELDS = {
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
    "left_cat_bitset",
    "split_kind",
}
STATE_FIELDS = {"max_depth", "node_count", "nodes", "values"}
#: scikit-learn's feature and threshold at a leaf.
UNDEFINED = -2
#: The values of the node field `split_kind`.
LEAF, NUMERIC_SPLIT, BITSET_SPLIT, HASH_SPLIT = -1, 0, 1, 2


def get_tree_state(model: Any) -> dict[str, Any]:
    """Return the pickled state of `model.tree_`, whose arrays are views of that tree."""
    state: dict[str, Any] = model.tree_.__reduce__()[2]
    if unknown := (set(state) - STATE_FIELDS) | (set(state["nodes"].dtype.names) ^ NODE_FIELDS):
        raise ValueError(
            f"this scikit-learn's trees have fields that mpesr does not know: {sorted(unknown)}"
        )
    kinds = state["nodes"]["split_kind"]
    if (unknown_kinds := kinds[(kinds < LEAF) | (kinds > HASH_SPLIT)]).size:
        raise ValueError(f"mpesr cannot route a node with split_kind={unknown_kinds[0]}")
    return state


def check_supported(model: Any) -> None:
    """Check that a scikit-learn model can be pruned.

    Parameters
    ----------
    model : scikit-learn tree or forest

    Raises
    ------
    ValueError
        If `model` is not fitted, has several outputs, or has monotonic constraints.
    """
    name = type(model).__name__
    check_is_fitted(model)
    if model.n_outputs_ != 1:
        raise ValueError(f"this {name} is multi-output; only models of one target can be pruned")
    if model.monotonic_cst is not None and np.any(model.monotonic_cst):
        raise ValueError(
            f"this {name} has monotonic constraints (monotonic_cst): its nodes hold clipped "
            f"values, which differ from the values that they would have as leaves"
        )


def export_pruning(model: Any, tree: Tree) -> Any:
    """Return a copy of a fitted scikit-learn tree that has only the nodes of a pruning.

    Parameters
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
    tree : Tree
        A pruning of ``import_structure(model, risk)``.

    Returns
    -------
    pruned : estimator
        Of the same type as `model`.
    """
    state, indices = get_tree_state(model), tree.node_ids
    nodes, values = state["nodes"].take(indices), state["values"].take(indices, axis=0)
    return copy_with_nodes(model, nodes, values, tree.left, tree.right)


def copy_with_nodes(
    model: Any, nodes: Array, values: FloatArray, left: IntArray, right: IntArray
) -> Any:
    """Return a copy of a fitted tree estimator with these nodes. It modifies `nodes`."""
    is_leaf = left < 0
    nodes["left_child"], nodes["right_child"] = left, right
    nodes["feature"][is_leaf] = nodes["threshold"][is_leaf] = UNDEFINED
    nodes["missing_go_to_left"][is_leaf] = nodes["left_cat_bitset"][is_leaf] = 0
    nodes["split_kind"][is_leaf] = LEAF
    tree_type, arguments, _ = model.tree_.__reduce__()
    tree = tree_type(*arguments)
    depth = int(_core.tree.compute_depths(left, right).max())
    tree.__setstate__(
        {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    return copy.deepcopy(model, {id(model.tree_): tree})
