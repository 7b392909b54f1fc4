"""Encodes a block of rows, and assigns them to folds and to the sample. O(rows).

Assignments are hashes of global row indices or of groups, so they do not depend on the chunks.
"""

from typing import NamedTuple

import numpy as np

from mpesr._base import parameters
from mpesr._base.typing import Array, FloatArray, RowIndices
from mpesr._data.targets import check_regression_targets, encode_known_labels


class Block(NamedTuple):
    """The rows of positive weight in one chunk, with encoded targets and fold indices."""

    X: Array
    target: Array
    weights: FloatArray | None
    fold_indices: Array

    def get_rows(self, fold: int, *, held_out: bool) -> RowIndices:
        return np.flatnonzero((self.fold_indices == fold) == held_out).astype(np.uint32)

    def take_rows(self, rows: Array) -> Block:
        return Block(
            self.X[rows],
            self.target[rows],
            None if self.weights is None else self.weights[rows],
            self.fold_indices[rows],
        )


def _hash_integers(integers: Array, seed: int) -> Array:
    """Return a 32-bit hash of each integer, from SplitMix64's mixing function."""
    state = (integers.astype(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state >> np.uint64(32)


class BlockPlan(NamedTuple):
    """The settings with which every worker reads its blocks."""

    n_folds: int
    seed: int
    #: One row is sampled from each run of `stride` consecutive rows.
    stride: int
    has_classes: bool
    classes: Array | None = None
    #: Weights are divided by this.
    weight_scale: float = 1.0

    def read_block(
        self, first_row: int, X: Array, y: Array, weights: Array | None, groups: Array | None
    ) -> tuple[Block, Array]:
        """Return the block and its global row indices. Labels are encoded once `classes` is set."""
        row_indices = np.arange(first_row, first_row + len(X))
        # Each run of n_folds rows is assigned round-robin from a random fold, for equal fold sizes.
        hashes = (
            _hash_integers(groups, self.seed)
            if groups is not None
            else _hash_integers(row_indices // self.n_folds, self.seed).astype(np.int64)
            + row_indices
        )
        if not self.has_classes:
            y = check_regression_targets(y, len(X))
        elif self.classes is not None:
            y = encode_known_labels(y, len(X), self.classes)
        block = Block(np.asarray(X), y, None, (hashes % self.n_folds).astype(np.uint8))
        if weights is None:
            return block, row_indices
        weighted_rows = np.flatnonzero(np.asarray(weights) != 0)
        positive_weights = parameters.check_weights(
            np.asarray(weights)[weighted_rows], len(weighted_rows)
        )
        assert positive_weights is not None
        block = block.take_rows(weighted_rows)._replace(
            weights=positive_weights / self.weight_scale
        )
        return block, row_indices[weighted_rows]

    def select_sample_rows(self, row_indices: Array) -> Array:
        """Return the indices into `row_indices` of the rows that belong to the sample."""
        hashes = _hash_integers(row_indices // self.stride, self.seed + 2**40).astype(np.int64)
        return np.flatnonzero((hashes + row_indices) % self.stride == 0)
