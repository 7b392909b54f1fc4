"""The search for the best filter bank of each size, and the banks' validation losses.

The cost is dominated by the class covariances of the nodes' log energies: O(rows · nodes²) per
channel.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from mpesr import _core
from mpesr._base.execution import ExecutionContext
from mpesr._base.typing import FloatArray, RowIndices
from mpesr._data.targets import ClassificationDataset
from mpesr._model_selection import Fold, Loss
from mpesr.gaussian import compute_fold_losses, fit_plug_in_model
from mpesr.tree import Tree
from mpesr.wavelet._filter_bank import FilterBank
from mpesr.wavelet._packets import compute_band_edges, list_nodes

#: Channels are scored jointly in groups of this size, so the cost is linear in the channel count.
CHANNELS_PER_GROUP = 4
#: Additive gains are rounded to multiples of this, in nats, so that their sums are exact.
GAIN_RESOLUTION = 1e-9

#: The leaf nodes of a pruned packet tree.
type Bands = list[int]


def ensure_search_memory(class_count: int, channel_count: int, max_level: int) -> None:
    """Raise TooLargeError if the covariances of all nodes would exceed the available memory."""
    node_count = len(list_nodes(max_level))
    entry_count = node_count**2 * channel_count * min(channel_count, CHANNELS_PER_GROUP)
    _core.ensure_memory(
        40.0 * (class_count + 3) * entry_count,
        f"the covariances of the {node_count} bands of max_level={max_level}",
    )


def _list_split_nodes(bands: Bands) -> list[int]:
    """Return the ancestors of `bands` in ascending order, so parents precede children."""
    return sorted({band >> shift for band in bands for shift in range(1, band.bit_length())})


def _split_band(bands: tuple[int, ...], node: int) -> tuple[int, ...]:
    return tuple(sorted({*bands, 2 * node, 2 * node + 1} - {node}))


class BankSearch:
    """`data.matrix` holds log energies, of shape (n_rows, n_channels, n_nodes)."""

    def __init__(
        self, context: ExecutionContext, data: ClassificationDataset, max_level: int
    ) -> None:
        self._context, self._data, self._max_level = context, data, max_level
        row_count, channel_count, _ = data.matrix.shape
        group_count = -(-channel_count // CHANNELS_PER_GROUP)
        self._channel_groups = [
            data._replace(matrix=np.ascontiguousarray(group).reshape(row_count, -1))
            for group in np.array_split(data.matrix, group_count, axis=1)
        ]

    def _score_banks(self, rows: RowIndices, banks: list[Bands]) -> FloatArray:
        context = self._context.without_progress()
        return np.array(
            _core.wavelet.score_banks(context, self._channel_groups, rows, self._max_level, banks)
        )

    def search_joint(self, train_rows: list[RowIndices], max_bands: int) -> list[list[Bands]]:
        """For each item of `train_rows`, return the banks of 1 to `max_bands` bands."""
        return _core.wavelet.search_banks(
            self._context, self._channel_groups, train_rows, self._max_level, max_bands
        )

    def search_additive(self, train_rows: list[RowIndices], max_bands: int) -> list[list[Bands]]:
        """Like `search_joint`, but score each split independently and prune exactly."""
        trees = (self._build_gain_tree(rows) for rows in train_rows)
        return [
            [_get_bands(tree.prune(n_leaves=size)) for size in range(1, max_bands + 1)]
            for tree in trees
        ]

    def _build_gain_tree(self, rows: RowIndices) -> Tree:
        """Return the packet tree in which a node's risk is the total gain of its subtree."""
        leaf_count = 1 << self._max_level
        internal_nodes = range(1, leaf_count)
        banks = [bands for node in internal_nodes for bands in ([node], [2 * node, 2 * node + 1])]
        scores = self._score_banks(rows, banks)
        risk = np.zeros(2 * leaf_count)
        for node in reversed(internal_nodes):
            gain = max(scores[2 * node - 1] - scores[2 * node - 2], 0)
            # Adding 1 makes every gain positive, so a pruning has exactly the requested size.
            risk[node] = round(gain / GAIN_RESOLUTION) + 1 + risk[2 * node] + risk[2 * node + 1]
        # Tree numbers its nodes from 0.
        left = np.r_[2 * np.array(internal_nodes, int) - 1, np.full(leaf_count, -1)]
        return Tree(left, left + (left > 0), risk[1:])

    def create_filter_banks(self, rows: RowIndices, banks: list[Bands]) -> list[FilterBank]:
        """Compute each bank's information, and the gain of each split given the earlier ones."""
        root: tuple[int, ...] = (1,)
        paths = [
            list(accumulate(_list_split_nodes(bands), _split_band, initial=root)) for bands in banks
        ]
        distinct = list(dict.fromkeys(step for path in paths for step in path))
        values = self._score_banks(rows, list(map(list, distinct))).tolist()
        scores = dict(zip(distinct, values, strict=True))
        return [
            FilterBank(
                bands=np.array(bands)[compute_band_edges(bands)[:, 0].argsort()],
                split_nodes=np.array(_list_split_nodes(bands), int),
                split_gains=np.diff([scores[step] for step in path]),
                information=scores[path[-1]],
            )
            for bands, path in zip(banks, paths, strict=True)
        ]

    def compute_losses(self, fold: Fold, banks: Sequence[Bands], loss: Loss) -> FloatArray:
        """Return the loss sums on `fold.test` of the plug-in classifier on each bank's features."""
        losses, context = [], self._context.without_progress()
        for bands in banks:
            features = self._data.matrix.take(np.array(bands) - 1, axis=2)
            data = self._data._replace(matrix=features.reshape(len(features), -1))
            model = fit_plug_in_model(context, data, fold.train)
            losses += compute_fold_losses(context, data, [[model]], [fold.test], loss)
        return np.concatenate(losses)


def _get_bands(pruned: Tree) -> Bands:
    bands: Bands = (pruned.node_ids[pruned.left < 0] + 1).tolist()
    return bands
