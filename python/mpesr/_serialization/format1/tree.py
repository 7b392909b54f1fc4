"""Format 1 migrations of `mpesr.tree`."""

from typing import Any

import numpy as np

from mpesr._serialization.format1.common import create_fit_result, migrate_estimator
from mpesr._serialization.state import Fields, from_state, register_migration

#: The values of `split_kind` in format 2.
LEAF, THRESHOLD, CATEGORIES, MISSING = -1, 0, 1, 2


def _get_array(attributes: Fields, name: str, dtype: type[np.generic], ndim: int = 1) -> Any:
    """Check an array that the migration converts or omits, so that no field check would see it."""
    array = attributes[name]
    if type(array) is not np.ndarray or array.dtype != dtype or array.ndim != ndim:
        raise ValueError(f"the format 1 attribute {name!r} has the wrong type")
    return array


@register_migration("pruning_path")
def migrate_path(attributes: Fields) -> Fields:
    return attributes


@register_migration("tree")
def migrate_tree(attributes: Fields) -> Fields:
    return {
        "left": attributes["left"],
        "right": attributes["right"],
        "node_ids": _get_array(attributes, "node_ids", np.int64),
        "risk": attributes["_risk"],
        "scale": attributes["_scale"],
        "risk_name": attributes["_risk_name"],
    }


def _migrate_splits(attributes: Fields) -> Any:
    # Format 1 encoded the kind of a split in its threshold.
    feature = _get_array(attributes, "feature", np.int64)
    threshold = _get_array(attributes, "threshold", np.float64)
    kinds = np.select(
        [feature < 0, np.isnan(threshold), threshold == np.inf],
        [LEAF, CATEGORIES, MISSING],
        THRESHOLD,
    )
    category_sets = {"counts": attributes["n_categories"], "codes": attributes["categories"]}
    fields = {
        "split_kind": kinds.astype(np.int8),
        "feature": feature,
        "threshold": threshold,
        "missing_left": attributes["missing_left"],
        "saw_missing": attributes["saw_missing"],
        "category_sets": from_state("category_sets", category_sets),
        "neighbors": attributes["neighbours"],
        "float32_thresholds": None,
    }
    return from_state("splits", fields)


def _migrate_estimates(contents: Fields, is_classifier: bool) -> Fields:
    totals = _get_array(contents, "totals", np.float64, 2)
    prediction = _get_array(contents, "prediction", np.float64)
    pseudo_counts = _get_array(contents, "pseudo_counts", np.float64)
    fields = {"n_rows": contents["n_rows"]}
    if not is_classifier:
        weight, _, squared_error = (column.copy() for column in totals.T)
        fields |= {"weight": weight, "mean": prediction, "deviance": squared_error}
        return {
            "statistics": from_state("regression_statistics", fields),
            "predicted_class": None,
            "pseudo_counts": pseudo_counts if len(pseudo_counts) else None,
        }
    if not np.array_equal(prediction, prediction.clip(0, np.iinfo(np.uint16).max).round()):
        raise ValueError("the format 1 attribute 'prediction' does not hold class indices")
    return {
        "statistics": from_state("class_statistics", fields | {"class_weights": totals}),
        "predicted_class": prediction.astype(np.uint16),
        "pseudo_counts": pseudo_counts,
    }


@register_migration("decision_tree")
def migrate_decision_tree(attributes: Fields) -> Fields:
    contents, classes = attributes["_contents"], attributes["classes"]
    return {
        **migrate_tree(attributes),
        **_migrate_estimates(contents, classes is not None),
        "splits": _migrate_splits(attributes["_splits"]),
        "schema": attributes["_columns"],
        "criterion": attributes["_criterion"],
        "impurity": contents["impurity"],
        "has_loss_matrix": attributes["_has_loss_matrix"],
        "smoothing": 0.0,
        "classes": classes,
    }


def _migrate_fit(attributes: Fields) -> Any:
    tree, full_tree = attributes["tree_"], attributes.get("full_tree_")
    fields = {"source": tree, "node_indices": None}
    if full_tree is not None:
        fields = {"source": full_tree, "node_indices": tree.node_ids}
    frontier = attributes.get("_validated_")
    frontiers = [] if frontier is None else [frontier]
    return create_fit_result(
        attributes,
        from_state("selected_pruning", fields | {"max_leaves": None}),
        full_tree,
        frontiers,
    )


@register_migration("pruned_tree_classifier")
def migrate_classifier(attributes: Fields) -> Fields:
    # Format 1 added one row to each leaf under risk="entropy", and otherwise did not smooth.
    smoothing = float(attributes.get("risk") == "entropy")
    return migrate_estimator(
        "pruned_tree_classifier", attributes | {"smoothing": smoothing}, _migrate_fit
    )


@register_migration("pruned_tree_regressor")
def migrate_regressor(attributes: Fields) -> Fields:
    return migrate_estimator("pruned_tree_regressor", attributes | {"smoothing": 0.0}, _migrate_fit)
