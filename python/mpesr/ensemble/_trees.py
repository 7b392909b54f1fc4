"""The form in which the trees of every library are imported and exported.

A value goes left if it is <= the threshold in float64, or if it is among the node's category codes.
NaN follows `missing_left`. Children come after their parent in an exported tree.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mpesr._base.typing import Array, BoolArray, FloatArray, IntArray, RowIndices
from mpesr.tree import SplitKind

WORD_BITS = 32


class SplitArrays(NamedTuple):
    split_kind: NDArray[np.int8]
    feature: IntArray
    threshold: FloatArray
    missing_left: BoolArray
    n_categories: IntArray
    categories: RowIndices

    def list_left_codes(self) -> dict[int, RowIndices]:
        """Return the codes that go left, by categorical node."""
        ends = np.cumsum(self.n_categories)
        return {
            node: self.categories[ends[node] - self.n_categories[node] : ends[node]]
            for node in np.flatnonzero(self.split_kind == SplitKind.CATEGORIES).tolist()
        }


class EnsembleTree(NamedTuple):
    left: IntArray
    right: IntArray
    splits: SplitArrays
    #: Of shape (n_nodes, n_outputs) in a forest, and otherwise (n_nodes, 1). Import needs it only
    #: at the leaves.
    value: FloatArray
    #: The output that a boosted tree adds to.
    output: int
    #: For export: each node's weight of rows, and its risk up to a multiple of that weight.
    weight: FloatArray
    risk: FloatArray

    @property
    def n_leaves(self) -> int:
        return (len(self.left) + 1) // 2

    def compute_gains(self) -> FloatArray:
        gains = self.risk - self.risk[self.left] - self.risk[self.right]
        return np.where(self.left >= 0, gains.clip(0), 0.0)

    def count_rows(self) -> IntArray:
        """Return whole-number weights that are positive, and add up from the leaves."""
        counts = np.rint(self.weight).clip(1).astype(np.int64).tolist()
        left, right = self.left.tolist(), self.right.tolist()
        for node in np.flatnonzero(self.left >= 0)[::-1].tolist():
            counts[node] = counts[left[node]] + counts[right[node]]
        return np.array(counts)


def create_tree(
    children: tuple[ArrayLike, ArrayLike],
    conditions: tuple[ArrayLike, ArrayLike, ArrayLike],
    left_codes: Mapping[int, ArrayLike],
    value: ArrayLike,
    output: int = 0,
) -> EnsembleTree:
    """`conditions` holds each node's feature, threshold and `missing_left`."""
    left, right = (np.array(each, np.int64) for each in children)
    kinds = np.where(left >= 0, SplitKind.THRESHOLD.value, SplitKind.LEAF.value).astype(np.int8)
    counts, codes = np.zeros(len(left), np.int64), [np.empty(0, np.uint32)]
    for node in sorted(left_codes):
        codes.append(np.unique(np.asarray(left_codes[node], np.uint32)))
        kinds[node], counts[node] = SplitKind.CATEGORIES, len(codes[-1])
    feature, threshold, missing_left = conditions
    splits = SplitArrays(
        kinds,
        np.where(left >= 0, np.asarray(feature, np.int64), -1),
        np.array(threshold, float),
        np.array(missing_left, bool),
        counts,
        np.concatenate(codes),
    )
    values = np.array(value, float, order="C").reshape(len(left), -1)
    return EnsembleTree(
        left, right, splits, values, output, np.ones(len(left)), np.zeros(len(left))
    )


def unpack_codes(words: ArrayLike) -> Array:
    """Return the indices of the set bits of a bitset of 32-bit words."""
    bits = np.unpackbits(np.ascontiguousarray(words, "<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits)


def pack_codes(codes: RowIndices, word_count: int | None = None) -> Array:
    """Return the bitset of `codes`, by default in as few words as they need."""
    bits = np.zeros(WORD_BITS * (word_count or int(codes.max(initial=0)) // WORD_BITS + 1), bool)
    bits[codes] = True
    return np.packbits(bits, bitorder="little").view("<u4")
