"""Removal of the categories that a tree does not need, so that storing it does not reveal them.

A category that no split sends left is routed like an unseen one. The cost is O(columns + codes),
plus O(nodes) for a column whose printed conditions have to be examined.
"""

from copy import replace

import numpy as np

from mpesr._data.feature import Feature
from mpesr._serialization import replace_fields
from mpesr.tree._conditions import is_printed_as_complement
from mpesr.tree._predictive_tree import PredictiveTree


def drop_unused_categories[T: PredictiveTree](tree: T, *, keep_printed: bool) -> T:
    """Return a tree that predicts the same. With `keep_printed`, it also prints the same."""
    features = {
        column: feature
        for column, feature in tree.schema.typed_features.items()
        # False and True reveal nothing, and their codes allow a faster encoding.
        if feature.categories and feature.value_types != {"boolean"}
    }
    if not features:
        return tree
    splits, split_columns = tree.splits, set(np.unique(tree.feature).tolist())
    codes, code_columns = splits.categories.copy(), np.repeat(tree.feature, splits.n_categories)
    reduced: dict[int, Feature] = {}
    for column, feature in features.items():
        if column not in split_columns:
            reduced[column] = feature.without_categories()
        # Otherwise an unseen category is routed as missing, unlike one that no split lists.
        elif feature.kind == "category" and not feature.unseen_is_missing:
            is_own = code_columns == column
            used_codes, new_codes = np.unique(codes[is_own], return_inverse=True)
            if not (keep_printed and _prints_complement(tree, column, len(used_codes))):
                reduced[column] = feature.select_categories(used_codes.tolist())
                codes[is_own] = new_codes
    if splits.category_sets is not None:
        splits = replace(splits, category_sets=replace(splits.category_sets, codes=codes))
    schema = replace(tree.schema, typed_features=tree.schema.typed_features | reduced)
    return replace_fields(tree, splits=splits, schema=schema)


def _prints_complement(tree: PredictiveTree, column: int, used_count: int) -> bool:
    """Return whether a split or a rule lists the categories of `column` that go right."""
    feature = tree.schema[column]
    if not feature.has_all_categories or 2 * used_count < len(feature.categories):
        return False
    counts = np.unique(tree.splits.n_categories[tree.feature == column]).tolist()
    if any(is_printed_as_complement(count, feature) for count in counts):
        return True
    # A rule accumulates the excluded codes until its path goes left at a split on the column.
    stack: list[tuple[int, frozenset[int]]] = [(0, frozenset())]
    while stack:
        node, excluded = stack.pop()
        if tree.feature.item(node) == column:
            excluded = excluded.union(tree.splits.get_left_codes(node))
            if is_printed_as_complement(len(excluded), feature):
                return True
            stack.append((tree.right.item(node), excluded))
        elif tree.left.item(node) >= 0:
            stack += [(tree.left.item(node), excluded), (tree.right.item(node), excluded)]
    return False
