"""A binary tree with an additive node risk, and its optimal prunings (section 5.1).

Pruning at one alpha is O(nodes). The frontier up to k leaves is O(nodes · k) at most.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mpesr import _core
from mpesr._base import parameters
from mpesr._base.execution import get_context
from mpesr._base.typing import Array, BoolArray, FloatArray, IntArray
from mpesr._model_selection import Frontier
from mpesr._serialization import Record, array_of, replace_fields, stored


class PruningPath(Record, tag="pruning_path"):
    """The prunings that are optimal as alpha increases (eq. 17).

    Attributes
    ----------
    alphas : ndarray of shape (n_trees,)
        Strictly increasing from 0. Tree i is optimal from ``alphas[i]`` up to the next value, and
        ``prune(alpha=alphas[i])`` returns it.
    n_leaves, risk : ndarray of shape (n_trees,)

    See Also
    --------
    Tree.pruning_path : Compute the path.

    Examples
    --------
    >>> mpesr.Tree([1, -1, -1], [2, -1, -1], [5, 1, 1]).pruning_path().alphas
    array([0., 3.])
    """

    alphas: FloatArray = stored("alphas", array_of(np.float64))
    n_leaves: IntArray = stored("n_leaves", array_of(np.int64))
    risk: FloatArray = stored("risk", array_of(np.float64))

    def __post_init__(self) -> None:
        self._set_attributes(**{name: np.array(values) for name, values in vars(self).items()})

    def _validate_fields(self) -> None:
        check_shapes(self.alphas.shape, n_leaves=self.n_leaves, risk=self.risk)


def check_shapes(expected: tuple[int, ...], **arrays: Array | None) -> None:
    """Raise ValueError unless each array that is not None has the `expected` shape."""
    for name, array in arrays.items():
        if array is not None and array.shape != expected:
            raise ValueError(f"{name} has shape {array.shape}; expected {expected}")


def _check_children(name: str, children: ArrayLike) -> IntArray:
    values = parameters.check_floats(name, children, 1)
    if np.any(np.abs(values) > 2**53) or np.any((indices := values.astype(np.int64)) != values):
        raise ValueError(f"{name} must hold integer node indices, or -1 for a leaf")
    return indices


class Tree(Record, tag="tree"):
    """A binary tree in which a pruning's risk is the sum of its leaves' risks.

    Parameters
    ----------
    left, right : array-like of shape (n_nodes,)
        Each node's children, or -1 for a leaf. Node 0 is the root; the others have any order.
    risk : array-like of shape (n_nodes,)
        Each node's risk as a leaf. It may be negative, and need not decrease with depth.

    Attributes
    ----------
    risk_name : str
        What the risk measures.

    Raises
    ------
    ValueError
        If the arrays do not describe one binary tree, or a risk is not finite.

    See Also
    --------
    DecisionTree : A tree that also has splits and predictions.

    Examples
    --------
    >>> tree = mpesr.Tree([1, -1, 3, -1, -1], [2, -1, 4, -1, -1], [9, 1, 3, 1, 1])
    >>> tree.frontier().risk
    array([9., 4., 3.])
    >>> tree.prune(n_leaves=2).node_ids
    array([0, 1, 2])
    """

    left: IntArray = stored("left", array_of(np.int64))
    right: IntArray = stored("right", array_of(np.int64))
    #: None until the tree is pruned.
    _node_ids: IntArray | None = stored("node_ids", array_of(np.int64), None)
    #: Not divided by `_scale`, so that counts remain integers and compare exactly.
    _unscaled_risk: FloatArray = stored("risk", array_of(np.float64))
    _scale: float = stored("scale", float)
    risk_name: str = stored("risk_name", str)

    def __init__(self, left: ArrayLike, right: ArrayLike, risk: ArrayLike) -> None:
        children = _check_children("left", left), _check_children("right", right)
        risk = parameters.check_floats("risk", risk, 1).copy()
        self._set_attributes(**vars(Tree.from_arrays(*children, risk, 1.0, "risk")))
        self._validate_fields()

    @staticmethod
    def from_arrays(
        left: IntArray, right: IntArray, risk: FloatArray, scale: float, risk_name: str
    ) -> Tree:
        """Return a tree of these arrays, which become read-only and are neither checked nor copied.

        Parameters
        ----------
        left, right : int64 ndarray of shape (n_nodes,)
        risk : float64 ndarray of shape (n_nodes,)
        scale : float
            The tree's risks and alphas are in units of ``risk / scale``.
        risk_name : str

        Returns
        -------
        tree : Tree
        """
        return Tree._from_attributes(
            left=left,
            right=right,
            _node_ids=None,
            _unscaled_risk=risk,
            _scale=float(scale),
            risk_name=risk_name,
        )

    def _validate_fields(self) -> None:
        self._pruner  # noqa: B018 (its constructor validates the children and the risks)
        check_shapes(self.left.shape, node_ids=self._node_ids)

    @cached_property
    def _pruner(self) -> _core.tree.Pruner:
        return _core.tree.Pruner(self.left, self.right, self._unscaled_risk, self._scale)

    @cached_property
    def node_ids(self) -> IntArray:
        """Each node's index in the original tree, through any number of prunings."""
        return set_read_only(np.arange(self.n_nodes)) if self._node_ids is None else self._node_ids

    @cached_property
    def node_depths(self) -> IntArray:
        """The number of splits between the root and each node."""
        return set_read_only(_core.tree.compute_depths(self.left, self.right))

    @property
    def risk(self) -> FloatArray:
        """Each node's risk as a leaf."""
        return self._unscaled_risk / self._scale

    @property
    def n_nodes(self) -> int:
        """The number of splits and leaves."""
        return len(self.left)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (self.n_nodes + 1) // 2

    @property
    def total_risk(self) -> float:
        """The sum of the leaves' risks."""
        return float(self._unscaled_risk[self.left < 0].sum() / self._scale)

    @property
    def depth(self) -> int:
        """The maximum number of splits between the root and a leaf."""
        return int(self.node_depths.max())

    def prune(self, alpha: float | None = None, n_leaves: int | None = None) -> Self:
        """Return the smallest optimal pruning.

        Among equally good prunings of one size, the left child gets the fewest leaves.

        Parameters
        ----------
        alpha : float, optional
            Minimize ``risk + alpha * leaves`` (eq. 16). It applies before `n_leaves`.
        n_leaves : int, optional
            Minimize the risk with at most this many leaves (eq. 18).

        Returns
        -------
        tree : Tree
            Of the same type as this tree.

        Raises
        ------
        ValueError
            If both arguments are None, `alpha` is negative, or `n_leaves` is less than 1.

        See Also
        --------
        frontier, pruning_path : The risks of all optimal prunings.
        """
        if alpha is None and n_leaves is None:
            raise ValueError("prune requires alpha or n_leaves")
        tree = self
        if alpha is not None:
            nodes = tree._pruner.prune_at_alpha(parameters.check_number("alpha", alpha))
            tree = tree._create_pruning(nodes.node_indices, nodes.left, nodes.right)
        if n_leaves is not None:
            max_leaves = parameters.check_integer("n_leaves", n_leaves)
            nodes = tree._pruner.prune_to_size(get_context(1), max_leaves)
            tree = tree._create_pruning(nodes.node_indices, nodes.left, nodes.right)
        return tree

    def keep_splits(self, mask: BoolArray) -> Self:
        """Return the pruning that splits a node if `mask` is true for it and for its ancestors.

        Parameters
        ----------
        mask : bool ndarray of shape (n_nodes,)

        Returns
        -------
        tree : Tree
        """
        nodes = self._pruner.prune_by_mask(mask)
        return self._create_pruning(nodes.node_indices, nodes.left, nodes.right)

    def compute_split_priorities(self, seed: int) -> FloatArray:
        """Return, for each node, the alpha at which its split is pruned.

        Parameters
        ----------
        seed : int
            Determines the small perturbation that breaks ties between splits.

        Returns
        -------
        priorities : ndarray of shape (n_nodes,)

        See Also
        --------
        keep_splits : Prune at a threshold on the priorities.
        """
        return self._pruner.compute_priorities(seed)

    def pruning_path(self) -> PruningPath:
        """Return every pruning that is optimal for some alpha.

        Returns
        -------
        path : PruningPath
        """
        path = self._pruner.compute_path()
        return PruningPath(path.alphas, path.n_leaves, path.risk)

    def frontier(self, max_leaves: int | None = None) -> Frontier:
        """Return the minimum risk with at most 1, 2, … leaves.

        Parameters
        ----------
        max_leaves : int, optional
            The last size. By default it is `n_leaves`.

        Returns
        -------
        frontier : Frontier

        Raises
        ------
        TooLargeError
            If the tree is too deep for `max_leaves`.
        """
        return self.compute_frontier(parameters.check_optional_integer("max_leaves", max_leaves))[0]

    def compute_frontier(
        self, max_leaves: int, node_losses: FloatArray | None = None
    ) -> tuple[Frontier, FloatArray]:
        """Return the frontier, and the validation losses of its prunings.

        Parameters
        ----------
        max_leaves : int
        node_losses : ndarray of shape (n_nodes, 4), optional
            Each node's weighted sums of the loss and of its square, as a leaf. They do not affect
            the prunings.

        Returns
        -------
        frontier : Frontier
        losses : ndarray of shape (n_sizes, 4)
            The sums of `node_losses` over the leaves, up to the last size that lowers the risk.
        """
        result = self._pruner.compute_frontier(get_context(1), max_leaves, node_losses)
        sizes = np.arange(1, len(result.risk) + 1)
        frontier = Frontier(sizes, result.risk, size_name="leaves", risk_name=self.risk_name)
        return frontier, result.losses

    def compute_min_risks(self, max_leaves: int) -> FloatArray:
        """Return the `risk` of ``frontier(max_leaves)``.

        Parameters
        ----------
        max_leaves : int

        Returns
        -------
        risks : ndarray of shape (n_sizes,)
        """
        return self._pruner.compute_frontier(get_context(1), max_leaves).risk

    @cached_property
    def _full_frontier(self) -> Frontier:
        return self.frontier()

    def _select_nodes(self, indices: IntArray) -> Self:
        """Return the pruning that consists of the nodes at `indices`, in that order."""
        # The extra entry maps a child index of -1 to -1.
        new_indices = np.full(self.n_nodes + 1, -1)
        new_indices[indices] = np.arange(len(indices))
        left, right = new_indices[self.left[indices]], new_indices[self.right[indices]]
        return self._create_pruning(indices, left, right)

    def _create_pruning(self, indices: IntArray, left: IntArray, right: IntArray) -> Self:
        # Trees are immutable, so a pruning with the same nodes needs no copy.
        if len(indices) == self.n_nodes and np.array_equal(indices, np.arange(len(indices))):
            return self
        return replace_fields(self, left=left, right=right, **self._take_nodes(indices, left < 0))

    def _take_nodes(self, indices: IntArray, is_leaf: BoolArray) -> dict[str, Any]:
        """Return the per-node fields of a pruning, other than `left` and `right`."""
        return {
            "_node_ids": indices if self._node_ids is None else self._node_ids[indices],
            "_unscaled_risk": self._unscaled_risk[indices],
        }

    def __repr__(self) -> str:
        risk = f"{self.risk_name} {self.total_risk:.4g}"
        return f"<{type(self).__name__}: {self.n_leaves} leaves, {risk}>"


def set_read_only[A: Array](array: A) -> A:
    array.setflags(write=False)
    return array
