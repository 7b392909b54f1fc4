"""Categorical splits of scikit-learn's trees, in both directions.

scikit-learn encodes categories with an OrdinalEncoder, and a node sends a code left if its bit is
set in `left_cat_bitset`, or, in extra trees, if a seeded hash of the code is odd. The encoder maps
NaN to NaN and an unseen category to `unknown_value`. For it, None is an ordinary category.
"""

from typing import Any

import numpy as np

from mpesr import _core
from mpesr._base.typing import Array, BoolArray, RowIndices
from mpesr._data.feature import Feature, normalize_categories
from mpesr.tree._predictive_tree import PredictiveTree
from mpesr.tree._splits import CategorySets, create_category_sets
from mpesr.tree.sklearn.nodes import BITSET_SPLIT, HASH_SPLIT

BITSET_SIZE = 256
#: An exported encoder gives this code to unseen categories. Another code is reserved for None.
UNSEEN_CODE = BITSET_SIZE - 1
MAX_EXPORTED_CATEGORIES = BITSET_SIZE - 2


def _route_codes(nodes: Array, codes: RowIndices) -> BoolArray:
    """Return a (nodes, codes) mask of the codes that go left."""
    _core.ensure_memory(16.0 * len(nodes) * len(codes), "the categories of the imported splits")
    goes_left = np.empty((len(nodes), len(codes)), bool)
    is_hash, bitsets = nodes["split_kind"] == HASH_SPLIT, nodes["left_cat_bitset"]
    if not is_hash.all():
        goes_left[~is_hash] = bitsets[~is_hash][:, codes >> 5] >> (codes & 31) & 1
    # The "lowbias32" integer hash.
    hashes = bitsets[is_hash, :1] ^ codes
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        hashes = (hashes ^ hashes >> shift) * np.uint32(factor)
    goes_left[is_hash] = hashes & 1
    return goes_left


def import_left_codes(model: Any, nodes: Array) -> dict[int, RowIndices]:
    """Return the codes that go left, by categorical node."""
    left_codes: dict[int, RowIndices] = {}
    for index in np.flatnonzero(model.is_categorical_).tolist():
        split_nodes = np.flatnonzero((nodes["feature"] == index) & (nodes["left_child"] >= 0))
        codes = np.arange(model._categorical_counts[index], dtype=np.uint32)
        masks = _route_codes(nodes[split_nodes], codes)
        left_codes |= {
            node: codes[mask] for node, mask in zip(split_nodes.tolist(), masks, strict=True)
        }
    return left_codes


def import_categories(model: Any, nodes: Array) -> tuple[dict[int, Feature], CategorySets | None]:
    """Return the categorical columns, and the codes that each node sends left."""
    features, left_codes = {}, [np.empty(0, np.uint32)] * len(nodes)
    for node, codes in import_left_codes(model, nodes).items():
        left_codes[node] = codes
    indices = np.flatnonzero(model.is_categorical_).tolist()
    encoder: Any = getattr(model, "_categorical_encoder", None)
    for position, index in enumerate(indices):
        # The members of a forest have no encoder: they take the forest's codes.
        categories = list(range(model._categorical_counts[index]))
        if encoder is not None:
            categories = list(encoder.categories_[position][: len(categories)])
        split_nodes = np.flatnonzero((nodes["feature"] == index) & (nodes["left_child"] >= 0))
        unseen_is_missing = encoder is None or bool(np.isnan(encoder.unknown_value))
        if not unseen_is_missing:
            unseen_left = _route_codes(nodes[split_nodes], np.uint32([encoder.unknown_value]))[:, 0]
            unseen_is_missing = np.array_equal(
                unseen_left, nodes["missing_go_to_left"][split_nodes]
            )
            if not unseen_is_missing and unseen_left.any():
                raise ValueError(
                    f"cannot import the splits on column {index}: they send unseen categories "
                    f"(unknown_value={encoder.unknown_value!r}) both left and right"
                )
        features[index] = Feature(
            "category", normalize_categories(categories), unseen_is_missing=unseen_is_missing
        )
    counts = np.array(list(map(len, left_codes)))
    return features, create_category_sets(counts, np.concatenate(left_codes))


def is_boolean(feature: Feature) -> bool:
    """Return whether the column is exported as the numbers 0 and 1."""
    return feature.kind == "category" and feature.value_types == {"boolean"}


def collect_left_categories(tree: PredictiveTree, node: int) -> set[Any]:
    feature = tree.schema[int(tree.feature[node])]
    if feature.kind == "category":
        return set(tree.left_categories(node))
    return {value for code, value in enumerate(feature.categories) if code <= tree.threshold[node]}


def collect_encoder_categories(tree: PredictiveTree) -> dict[int, list[Any]]:
    """Return the categories that the exported encoder needs for each categorical column.

    A category that no split sends left is routed like an unseen one, so it needs no code.
    """
    by_column = {}
    for index, feature in tree.schema.typed_features.items():
        if not feature.has_categories or is_boolean(feature):
            continue
        split_nodes = np.flatnonzero(tree.feature == index).tolist()
        required = set().union(*(collect_left_categories(tree, node) for node in split_nodes))
        if split_nodes and (feature.kind == "ordered" or feature.unseen_is_missing):
            required = set(feature.categories)
        required.discard(None)
        value_types, label = feature.value_types, tree.schema.get_label(index)
        if split_nodes and value_types not in ({"text"}, {"number"}, {"boolean"}):
            raise ValueError(
                f"column {label!r} has {' and '.join(sorted(value_types))} categories; "
                "its encoder takes either text or numbers"
            )
        if len(required) > MAX_EXPORTED_CATEGORIES:
            raise ValueError(
                f"the splits on column {label!r} distinguish {len(required)} categories; "
                f"its bitsets hold {MAX_EXPORTED_CATEGORIES}"
            )
        by_column[index] = sorted(required) or [0 if value_types == {"number"} else ""]
    return by_column


def export_bitsets(tree: PredictiveTree, nodes: Array, encoded: dict[int, Array]) -> None:
    """Write the splits on the columns of `encoded`, which holds the encoder's categories."""
    for node in np.flatnonzero(np.isin(tree.feature, list(encoded))).tolist():
        index = int(tree.feature[node])
        feature, missing_left = tree.schema[index], bool(tree.missing_left[node])
        left = collect_left_categories(tree, node)
        if missing_left and None not in feature.categories:
            left.add(None)
        bits = np.zeros(BITSET_SIZE, bool)
        bits[: len(encoded[index])] = [value in left for value in encoded[index].tolist()]
        bits[UNSEEN_CODE] = missing_left and (
            feature.kind == "ordered" or feature.unseen_is_missing
        )
        nodes["left_cat_bitset"][node] = np.packbits(bits, bitorder="little").view("<u4")
        nodes["split_kind"][node], nodes["threshold"][node] = BITSET_SPLIT, -np.inf
