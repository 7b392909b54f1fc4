"""Export of a decision tree as a fitted scikit-learn tree, in O(nodes · (classes + categories)).

Precision: scikit-learn rounds X to float32. Thresholds are adjusted so that every training value is
routed as in float64; if float32 cannot separate a split's two neighbors, the export is refused.
Comparison: both send a value left if it is <= the threshold.
Missing values: NaN follows `missing_go_to_left`, and `SplitKind.MISSING` becomes a threshold of
infinity.
"""

import copy
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mpesr._base.typing import Array, FloatArray
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._splits import SplitKind
from mpesr.tree.sklearn.categories import (
    BITSET_SIZE,
    UNSEEN_CODE,
    collect_encoder_categories,
    export_bitsets,
)
from mpesr.tree.sklearn.nodes import copy_with_nodes, get_tree_state

ERROR_PREFIX = "scikit-learn cannot represent this tree"
ENCODER_ATTRIBUTES = (
    "categorical_features",
    "is_categorical_",
    "_preprocessor",
    "_categorical_encoder",
    "_categorical_counts",
)


def compute_float32_thresholds(tree: PredictiveTree) -> FloatArray:
    """Return thresholds that route the training values identically after rounding to float32.

    The result is NaN at a threshold split for which no such threshold exists.
    """
    splits, threshold = tree.splits, tree.threshold
    if splits.float32_thresholds is not None:
        return splits.float32_thresholds.copy()
    assert splits.neighbors is not None
    with np.errstate(over="ignore"):
        below, above = splits.neighbors.astype(np.float32).T
    is_separable = (below < above) & np.isfinite(below) & np.isfinite(above)
    # The neighbors of an imported threshold of 0 are both 0.
    is_separable |= (threshold == 0) & (splits.neighbors[:, 1] == 0)
    adjusted = np.where((threshold < below) | (threshold >= above), below, threshold)
    adjusted[~is_separable] = np.nan
    return np.where(tree.split_kind == SplitKind.THRESHOLD, adjusted, threshold)


def _check_representable(tree: PredictiveTree, float32_thresholds: FloatArray) -> None:
    schema = tree.schema
    if tree.has_loss_matrix:
        raise ValueError(f"{ERROR_PREFIX}: it has no loss matrix, so its predictions would differ")
    for index, feature in schema.typed_features.items():
        if not feature.has_categories and index in tree.feature:
            label = schema.get_label(index)
            raise ValueError(f"{ERROR_PREFIX}: it splits on the {feature.kind} column {label!r}")
    is_inseparable = (tree.split_kind == SplitKind.THRESHOLD) & np.isnan(float32_thresholds)
    if is_inseparable.any():
        node = int(is_inseparable.argmax())
        raise ValueError(
            f"{ERROR_PREFIX}: it compares in float32, which cannot separate the values on either "
            f"side of {tree.threshold.item(node)!r} in column "
            f"{schema.get_label(tree.feature.item(node))!r}; center or rescale that column"
        )


@lru_cache(maxsize=8)
def _fit_template(n_classes: int | None, criterion: str) -> Any:
    """Fit on two rows per class, which sets every attribute that the installed version expects."""
    model = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(criterion=criterion)
    y = 1 + np.arange(n_classes or 1).repeat(2)
    return model.fit(np.zeros((len(y), 1)), y)


def _attach_encoder(model: Any, categories: dict[int, list[Any]]) -> dict[int, Array]:
    """Give `model` an encoder of these categories, and return them in the order of their codes."""
    indices = sorted(categories)
    X = np.zeros((max(map(len, categories.values())) + 2, model.n_features_in_), object)
    is_text = [isinstance(categories[index][0], str | bytes) for index in indices]
    for index, has_none in zip(indices, is_text, strict=True):
        values = [*categories[index], *([None] if has_none else [])]
        X[:, index] = [*values, *[np.nan] * (len(X) - len(values))]
    # A regressor, because scikit-learn fits categories with at most two classes.
    template = DecisionTreeRegressor(categorical_features=indices).fit(X, np.zeros(len(X)))
    for name in ENCODER_ATTRIBUTES:
        setattr(model, name, getattr(template, name))
    encoder = template._categorical_encoder.set_params(unknown_value=UNSEEN_CODE)
    encoder.categories_ = [
        values if keeps_objects else values.astype(float)
        for values, keeps_objects in zip(encoder.categories_, is_text, strict=True)
    ]
    if hasattr(model, "feature_names_in_"):
        for _, transformer, mask in template._preprocessor.transformers_:
            if not isinstance(transformer, str):
                transformer.feature_names_in_ = model.feature_names_in_[mask]
    return dict(zip(indices, encoder.categories_, strict=True))


def _create_empty_model(tree: PredictiveTree) -> tuple[Any, dict[int, Array]]:
    """Return an estimator without nodes, and its encoder's categories by column."""
    schema, classes = tree.schema, tree.classes
    model = copy.copy(_fit_template(None if classes is None else len(classes), tree.criterion))
    model.n_features_in_ = model.max_features_ = schema.n_features
    if classes is not None:
        model.classes_ = classes.copy()
    if schema.feature_names is not None:
        model.feature_names_in_ = schema.feature_names.copy()
    try:
        categories = collect_encoder_categories(tree)
    except ValueError as error:
        raise ValueError(f"{ERROR_PREFIX}: {error}") from None
    encoded = _attach_encoder(model, categories) if categories else {}
    n_categories = np.full(schema.n_features, -1, np.intp)
    n_categories[list(encoded)] = BITSET_SIZE
    tree_type, (_, n_classes, n_outputs, _), _ = model.tree_.__reduce__()
    model.tree_ = tree_type(schema.n_features, n_classes, n_outputs, n_categories)
    return model, encoded


def export_tree(tree: PredictiveTree) -> Any:
    threshold = compute_float32_thresholds(tree)
    _check_representable(tree, threshold)
    model, encoded = _create_empty_model(tree)
    left, right, missing_left = tree.left.copy(), tree.right.copy(), tree.missing_left.copy()
    is_boolean = (tree.split_kind == SplitKind.CATEGORIES) & ~np.isin(tree.feature, list(encoded))
    for node in np.flatnonzero(is_boolean).tolist():
        # In scikit-learn False goes left, and missing values that are split off alone go right.
        categories = tree.left_categories(node)
        threshold[node] = 0.5 if len(categories) == 1 else np.inf
        if categories in ([], [True]):
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]

    weight = tree.weight
    nodes = np.zeros(
        tree.n_nodes, get_tree_state(_fit_template(None, "squared_error"))["nodes"].dtype
    )
    nodes["feature"], nodes["threshold"] = tree.feature, threshold
    nodes["missing_go_to_left"] = missing_left
    nodes["impurity"] = tree.impurity * weight[0] / weight
    if tree.criterion == "poisson":
        # scikit-learn stores half the deviance.
        nodes["impurity"] /= 2
    nodes["n_node_samples"], nodes["weighted_n_node_samples"] = tree.n_rows, weight
    export_bitsets(tree, nodes, encoded)
    return copy_with_nodes(
        model, nodes, np.array(tree.value).reshape(tree.n_nodes, 1, -1), left, right
    )
