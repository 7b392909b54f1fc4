"""Embedded sequences of representations (definitions 1 and 3).

Converts the `maps` argument of `tradeoff` to arguments of `transform`, and checks that each map is
a function of the next: one QR factorisation or one sort of the cells per map.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from mpesr._base.errors import check_limit
from mpesr._base.typing import Array, IntArray
from mpesr.bayes._discrete import CellMapping, DiscreteModel
from mpesr.bayes._gaussian import GaussianModel
from mpesr.bayes._model import Model
from mpesr.tree import DecisionTree, Tree

#: The default sequence has one map per cell, so its memory is quadratic in the cell count.
MAX_DEFAULT_CELLS = 10_000

#: Matrices, cell mappings or trees; one tree for its pruning path; or None for the default.
type MapsArgument = Iterable[CellMapping | Tree] | Tree | None


class EmbeddedSequence(NamedTuple):
    #: Arguments of `Model.transform`, in increasing order of size.
    maps: list[Array]
    sizes: list[int]
    size_name: Literal["dimensions", "cells", "leaves"]


def _check_embedding(sizes: list[int], is_nested: list[bool], relation: str) -> None:
    """`is_nested[i]` states whether maps[i] is `relation` maps[i + 1]."""
    for index, (size, next_size) in enumerate(pairwise(sizes)):
        if size >= next_size:
            raise ValueError(
                f"maps must increase in size, but maps[{index}] has size {size} and "
                f"maps[{index + 1}] has size {next_size}"
            )
    if not all(is_nested):
        index = is_nested.index(False)
        raise ValueError(
            f"maps is not embedded: maps[{index}] is not {relation} maps[{index + 1}], so theorems "
            f"2 and 3 do not apply; use transform and bayes_error on each map instead"
        )


def _build_linear_sequence(model: GaussianModel, maps: list[Any] | None) -> EmbeddedSequence:
    if maps is None:
        identity = np.eye(model.n_features)
        sizes = list(range(1, model.n_features + 1))
        return EmbeddedSequence([identity[:size] for size in sizes], sizes, "dimensions")
    projections = [model._check_projection(matrix) for matrix in maps]
    # Row spaces are compared after whitening, so the tolerance is independent of feature scales.
    factor = model._mixture.cholesky_factors[0]
    bases = [np.linalg.qr((projection @ factor).T).Q for projection in projections]
    is_nested = [
        bool(np.abs(basis - next_basis @ (next_basis.T @ basis)).max() < 1e-6)
        for basis, next_basis in pairwise(bases)
    ]
    sizes = [len(projection) for projection in projections]
    _check_embedding(sizes, is_nested, "a linear function of")
    return EmbeddedSequence(projections, sizes, "dimensions")


def _find_cell_leaves(model: DiscreteModel, full_tree: Tree) -> IntArray:
    """Return the leaf of `full_tree` for each cell. Cells are leaf ranks or node indices."""
    leaves = np.flatnonzero(full_tree.left < 0)
    if len(model.cells) == len(leaves):
        return leaves
    support = {cell for cell, row in zip(model.cells, model.joint, strict=True) if row.any()}
    if not support <= set(leaves.tolist()) or model.cells != list(range(len(model.cells))):
        raise ValueError(
            f"true.cells must be the {len(leaves)} leaves of the largest tree in order, or their "
            f"node indices, or rows that the trees can route"
        )
    # The index of an internal node has probability 0, so any leaf can represent it.
    nodes = np.arange(len(model.cells))
    nodes[~np.isin(nodes, leaves)] = leaves[0]
    return nodes


def _route_cells(model: DiscreteModel, tree: Tree, full_tree: Tree) -> IntArray:
    """Return an identifier of each cell's leaf in `tree`, which is a pruning of `full_tree`."""
    if isinstance(tree, DecisionTree) and isinstance(model.cells[0], tuple):
        return tree.apply([list(cell) for cell in model.cells])
    leaves = _find_cell_leaves(model, full_tree)
    if not np.isin(tree.node_ids, full_tree.node_ids).all():
        raise ValueError("maps is not embedded: each tree must be a pruning of the last")
    # A kept node points to itself and a pruned node to its parent. Pointer jumping then finds
    # the nearest kept ancestor in O(log depth) passes.
    ancestors = np.arange(full_tree.n_nodes)
    internal_nodes = np.flatnonzero(full_tree.left >= 0)
    ancestors[full_tree.left[internal_nodes]] = internal_nodes
    ancestors[full_tree.right[internal_nodes]] = internal_nodes
    kept_nodes = np.flatnonzero(np.isin(full_tree.node_ids, tree.node_ids))
    ancestors[kept_nodes] = kept_nodes
    for _ in range(full_tree.depth.bit_length()):
        ancestors = ancestors[ancestors]
    return ancestors[leaves]


def _build_quantizer_sequence(model: DiscreteModel, maps: list[Any] | None) -> EmbeddedSequence:
    n_cells = len(model.cells)
    if maps is None:
        check_limit("cells for the default maps", n_cells, MAX_DEFAULT_CELLS, "; pass maps")
        maps = [np.minimum(np.arange(n_cells), max_code) for max_code in range(n_cells)]
    are_trees = all(isinstance(item, Tree) for item in maps)
    if are_trees:
        cell_labels = [_route_cells(model, tree, maps[-1]) for tree in maps]
    else:
        cell_labels = [model._map_cells(mapping).codes for mapping in maps]
    quantizers = [np.unique(labels[:n_cells], return_inverse=True)[1] for labels in cell_labels]
    # `coarse` is a function of `fine` if pairing them creates no additional distinct values.
    is_nested = [
        len(np.unique(fine * n_cells + coarse)) == fine.max() + 1
        for coarse, fine in pairwise(quantizers)
    ]
    if are_trees:
        sizes = [tree.n_leaves for tree in maps]
        _check_embedding(sizes, is_nested, "a pruning of")
        return EmbeddedSequence(quantizers, sizes, "leaves")
    sizes = [int(codes.max()) + 1 for codes in quantizers]
    _check_embedding(sizes, is_nested, "a coarsening of")
    return EmbeddedSequence(quantizers, sizes, "cells")


def _list_prunings(tree: Tree) -> list[Tree]:
    """Return the trees of the pruning path in increasing order of size, ending with `tree`."""
    prunings: list[Tree] = [tree.prune(alpha) for alpha in tree.pruning_path().alphas[::-1]]
    return [*prunings, tree] if tree.prune(0).n_leaves < tree.n_leaves else prunings


def build_sequence(model: Model, maps: MapsArgument) -> EmbeddedSequence:
    """Validate `maps`, and convert it to arguments of `model.transform`."""
    if isinstance(maps, Tree):
        maps = _list_prunings(maps)
    if maps is not None and (not np.iterable(maps) or not (maps := list(maps))):
        raise ValueError(f"maps must be a sequence with at least one map, not {maps!r}")
    if isinstance(model, GaussianModel):
        return _build_linear_sequence(model, maps)
    return _build_quantizer_sequence(cast(DiscreteModel, model), maps)
