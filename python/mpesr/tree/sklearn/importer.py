"""Import of a fitted scikit-learn tree, in O(nodes · (classes + categories)).

Precision: scikit-learn rounds X to float32, and mpesr compares in float64. Each threshold becomes
the largest float64 that scikit-learn sends left, so every finite value is routed identically.
Comparison: both send a value left if it is <= the threshold.
Missing values: NaN follows `missing_go_to_left`. scikit-learn's threshold of infinity, which
separates missing values from all others, becomes `SplitKind.MISSING`.
"""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.typing import Array, FloatArray, IntArray
from mpesr._data.schema import FeatureSchema
from mpesr.tree._predictive_tree import TreeComponents
from mpesr.tree._splits import CategorySets, SplitKind, Splits
from mpesr.tree._statistics import ClassStatistics, NodeStatistics, RegressionStatistics
from mpesr.tree._tasks import (
    RISKS,
    ClassificationTask,
    Criterion,
    RegressionTask,
    Task,
)
from mpesr.tree._tree import Tree
from mpesr.tree.sklearn.categories import import_categories
from mpesr.tree.sklearn.nodes import NUMERIC_SPLIT, check_supported, get_tree_state

#: scikit-learn stores no training values, so the neighbors are set this far from the threshold,
#: relative to it. It is a few float32 steps.
NEIGHBOR_DISTANCE = 4e-7


def _floor_to_float32(values: FloatArray) -> Array:
    nearest = values.astype(np.float32)
    return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _convert_thresholds(threshold: FloatArray) -> FloatArray:
    """Return the largest float64 whose float32 rounding is <= `threshold`."""
    with np.errstate(over="ignore"):
        below = _floor_to_float32(threshold)
        midpoint = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_up = midpoint.astype(np.float32) > below
    return np.asarray(np.where(rounds_up, np.nextafter(midpoint, -np.inf), midpoint))


def _get_children(nodes: Array) -> tuple[IntArray, IntArray]:
    return nodes["left_child"].astype(np.int64), nodes["right_child"].astype(np.int64)


def _compute_weighted_impurity(nodes: Array) -> FloatArray:
    return np.asarray(np.maximum(nodes["impurity"], 0) * nodes["weighted_n_node_samples"])


def _create_task(model: Any, risk: str | None) -> Task:
    if isinstance(model, DecisionTreeClassifier):
        criterion: Criterion = "gini" if model.criterion == "gini" else "entropy"
        checked_risk = parameters.check_option("risk", "error" if risk is None else risk, RISKS)
        return ClassificationTask(int(model.n_classes_), criterion, checked_risk)
    if risk not in (None, model.criterion):
        raise ValueError(
            f"a regressor's risk is its own criterion, {model.criterion!r}, not {risk!r}"
        )
    return RegressionTask()


def _import_statistics(state: dict[str, Any], task: Task) -> NodeStatistics:
    nodes, values = state["nodes"], state["values"][:, 0]
    n_rows, weight = nodes["n_node_samples"].astype(np.int64), nodes["weighted_n_node_samples"]
    if isinstance(task, RegressionTask):
        deviance = _compute_weighted_impurity(nodes)
        return RegressionStatistics(n_rows, weight.copy(), values[:, 0].copy(), deviance)
    # scikit-learn stores fractions. Integer counts are restored, so that they compare exactly.
    class_weights = values * weight[:, None]
    counts = np.rint(class_weights)
    are_integers = np.all(np.abs(class_weights - counts) <= 1e-15 * weight[:, None])
    return ClassStatistics(n_rows, counts if are_integers else np.maximum(class_weights, 0))


def _import_splits(nodes: Array, category_sets: CategorySets | None) -> Splits:
    left, right = _get_children(nodes)
    is_split, n_rows = left >= 0, nodes["n_node_samples"]
    is_numeric = is_split & (nodes["split_kind"] == NUMERIC_SPLIT)
    is_missing_only = is_numeric & (nodes["threshold"] == np.inf)
    kinds = np.select(
        [is_missing_only, is_numeric, is_split],
        [SplitKind.MISSING, SplitKind.THRESHOLD, SplitKind.CATEGORIES],
        SplitKind.LEAF,
    )
    threshold = _convert_thresholds(np.where(is_numeric, nodes["threshold"], np.nan))
    with np.errstate(invalid="ignore"):
        offsets = np.abs(threshold)[:, None] * [-NEIGHBOR_DISTANCE, NEIGHBOR_DISTANCE]
        neighbors = threshold[:, None] + offsets
    missing_left = is_split & (nodes["missing_go_to_left"] != 0)
    # If training had no missing value, scikit-learn sends them to the child with more rows.
    is_default_direction = missing_left == (n_rows[left] > n_rows[right])
    return Splits(
        split_kind=kinds.astype(np.int8),
        feature=np.where(is_split, nodes["feature"], -1).astype(np.int64),
        threshold=threshold,
        missing_left=missing_left,
        saw_missing=is_missing_only | (is_split & ~is_default_direction),
        category_sets=category_sets,
        neighbors=neighbors,
    )


def import_components(model: Any, risk: str | None) -> TreeComponents:
    if not isinstance(model, DecisionTreeClassifier | DecisionTreeRegressor):
        raise TypeError(
            f"model must be a scikit-learn decision tree or extra tree, not {type(model).__name__}"
        )
    check_supported(model)
    state, task = get_tree_state(model), _create_task(model, risk)
    nodes = state["nodes"]
    features, category_sets = import_categories(model, nodes)
    splits = _import_splits(nodes, category_sets)
    is_categorical = splits.split_kind == SplitKind.CATEGORIES
    if np.any(np.isin(splits.feature, list(features)) != is_categorical):
        raise ValueError("this tree's split_kind does not match its is_categorical_")
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    return TreeComponents(
        *_get_children(nodes),
        splits,
        _import_statistics(state, task),
        task,
        FeatureSchema(int(model.n_features_in_), names, features),
        getattr(model, "classes_", None),
    )


def import_predicted_classes(model: Any) -> IntArray | None:
    """Return each node's class index, with scikit-learn's tie-breaking; None for a regressor."""
    if not isinstance(model, DecisionTreeClassifier):
        return None
    return np.asarray(model.tree_.value[:, 0].argmax(axis=1), np.int64)


def import_structure(model: Any, risk: str | None) -> Tree:
    """Return the children and the node risks of a fitted tree, which suffice for pruning.

    Parameters
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
    risk : {"error", "gini", "entropy"} or None
        None is the model's own criterion, which is the only risk of a regressor.

    Returns
    -------
    tree : Tree
        With the node indices of `model`, and risks per unit of training weight.

    Raises
    ------
    ValueError
        If `risk` does not apply to `model`.

    See Also
    --------
    export_pruning : Apply a pruning of the result to `model`.
    """
    state = get_tree_state(model)
    nodes = state["nodes"]
    if risk is None:
        node_risks, scale = _compute_weighted_impurity(nodes), nodes["weighted_n_node_samples"][0]
    else:
        task = _create_task(model, risk)
        risks = _core.tree.compute_node_risks(task, _import_statistics(state, task))
        node_risks, scale = risks.risk, risks.scale
    return Tree.from_arrays(*_get_children(nodes), node_risks, scale, risk or model.criterion)
