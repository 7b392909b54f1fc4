"""One frontier from the greedy tree and the trees that `search` finds. O(trees · sizes)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from mpesr._base import parameters
from mpesr._base.typing import FloatArray, IntArray
from mpesr._model_selection import LOSS, Frontier, stack_fold_losses
from mpesr._serialization import Record, list_of, stored
from mpesr.tree._decision_tree import DecisionTree

type Search = Literal["greedy", "lookahead", "thorough"]

SEARCHES: tuple[Search, ...] = ("greedy", "lookahead", "thorough")
#: The largest searched size without `max_leaves` or an integer `n_leaves`, and with them.
DEFAULT_SEARCH_LEAVES, MAX_SEARCH_LEAVES = 64, 256
#: Risks within this fraction of the root's are tied, because their sums round differently.
TIE_TOLERANCE = 1e-11


class FoldFrontier(Protocol):
    """A fold's training risk and validation loss sums, by number of leaves."""

    @property
    def risk(self) -> FloatArray: ...
    @property
    def losses(self) -> FloatArray: ...


class _MergedFrontier(NamedTuple):
    risk: FloatArray
    losses: FloatArray


class _Envelope(NamedTuple):
    """By size limit: the minimum risk, and the tree and the smallest size that attain it."""

    risk: FloatArray
    tree_indices: IntArray
    sizes: IntArray


def _compute_envelope(risks: Sequence[FloatArray]) -> _Envelope:
    """The first tree wins ties."""
    indices = np.arange(max(map(len, risks)))
    padded = np.array([risk.take(indices, mode="clip") for risk in risks])
    min_risks, tolerance = padded.min(axis=0), TIE_TOLERANCE * abs(risks[0][0])
    is_lower = np.diff(min_risks, prepend=np.inf) < -tolerance
    size_indices = np.maximum.accumulate(np.where(is_lower, indices, 0))
    tree_indices = (padded <= min_risks + tolerance).argmax(axis=0)[size_indices]
    return _Envelope(padded[tree_indices, size_indices], tree_indices, size_indices + 1)


def _merge_frontiers(frontiers: Sequence[FoldFrontier]) -> FoldFrontier:
    """Return at each size the losses of the tree of least training risk, as a refit has them."""
    risk, tree_indices, sizes = _compute_envelope([each.risk for each in frontiers])
    losses = stack_fold_losses([each.losses for each in frontiers], sizes[-1])
    return _MergedFrontier(risk, losses[tree_indices, sizes - 1][: sizes[-1]])


def _truncate_frontier(frontier: FoldFrontier, max_size: int) -> FoldFrontier:
    return _MergedFrontier(frontier.risk[:max_size], frontier.losses[:max_size])


def validate_search(
    greedy: Sequence[FoldFrontier], searched: Sequence[Sequence[FoldFrontier]], max_size: int
) -> tuple[int, list[FloatArray]]:
    """Return the size up to which searched trees are used, and each fold's losses under it.

    It minimizes the validation loss averaged over the logarithm of the size, which is less noisy
    than a choice at each size. A result of 1 keeps the greedy tree throughout.
    """
    merged = [
        _merge_frontiers(trees) if trees else _truncate_frontier(first, 1)
        for first, trees in zip(greedy, searched, strict=True)
    ]

    def compute_losses(limit: int, greedy_limit: int) -> list[FloatArray]:
        return [
            _merge_frontiers(
                [_truncate_frontier(first, greedy_limit), _truncate_frontier(second, limit)]
            ).losses
            for first, second in zip(greedy, merged, strict=True)
        ]

    def compute_mean_loss(limit: int) -> float:
        sums = stack_fold_losses(compute_losses(limit, max_size), max_size)[:, :, LOSS].sum(axis=0)
        return float(sums @ (1 / np.arange(1, max_size + 1)))

    limits = sorted({min(2**exponent, max_size) for exponent in range(max_size.bit_length() + 1)})
    limit = min(limits, key=compute_mean_loss)
    return limit, compute_losses(limit, parameters.UNLIMITED)


class SearchedTrees(Record, tag="searched_trees"):
    """The best tree of a size is the pruning of least risk among those of all these trees."""

    greedy: DecisionTree = stored("greedy", DecisionTree)
    trees: list[DecisionTree] = stored("trees", list_of(DecisionTree))
    #: Only prunings of `trees` with at most this many leaves take part.
    max_size: int = stored("max_size", int)
    #: The size at which the frontier ends, or None.
    max_leaves: int | None = stored("max_leaves", int, None)

    def _compute_envelope(self, max_leaves: int) -> _Envelope:
        risks = [tree.compute_min_risks(min(max_leaves, self.max_size)) for tree in self.trees]
        return _compute_envelope([self.greedy.compute_min_risks(max_leaves), *risks])

    @cached_property
    def frontier(self) -> Frontier:
        risk = self._compute_envelope(self.max_leaves or parameters.UNLIMITED).risk
        sizes = np.arange(1, len(risk) + 1)
        return Frontier(sizes, risk, size_name="leaves", risk_name=self.greedy.risk_name)

    def find_source(self, alpha: float | None, max_leaves: int | None) -> tuple[DecisionTree, int]:
        """Return the tree that holds the best pruning, and the size of that pruning."""
        size = max_leaves or parameters.UNLIMITED
        if alpha is not None:
            size = min(size, self.frontier.select(alpha))
        envelope = self._compute_envelope(size)
        return [self.greedy, *self.trees][envelope.tree_indices[-1]], int(envelope.sizes[-1])

    def _validate_fields(self) -> None:
        parameters.check_integer("max_size", self.max_size)
        parameters.check_optional_integer("max_leaves", self.max_leaves)
